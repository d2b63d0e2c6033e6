"""In Berlin, 02:00 to 03:00 on 25 October 2026 is both 00:00 to 01:00 UTC and the hour after."""

import contextlib
import json
import random
import sqlite3
import uuid
from zoneinfo import ZoneInfo

import pytest

from collectors.model.times import MINUTE, format_time, other_reading, parse_time, to_datetime
from tests.support.site import Site

BERLIN = ZoneInfo("Europe/Berlin")
FIRST_PASS = parse_time("2026-10-25T00:00Z")
SQL = "INSERT INTO dw.t SELECT a, b FROM ods.s"
EVERY_TEN = range(-115, 180, 10)
HOOK = {"name": "hook", "type": "openlineage", "path": "hook"}


def moment(minute):
    return FIRST_PASS + minute * MINUTE


def local(minute):
    return f"{to_datetime(moment(minute)).astimezone(BERLIN):%Y-%m-%d %H:%M:%S}"


def append(path, lines):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


def query_rows(site, minutes, name="a", ids=True):
    rows = ({"query_id": f"q{minute}" if ids else "", "end_time": local(minute), "sql": SQL} for minute in minutes)
    append(site.folder / f"log/{name}.jsonl", map(json.dumps, rows))


def rows_without_ids(site, minutes):
    query_rows(site, minutes, ids=False)


def hive_lines(site, minutes):
    for minute in minutes:
        start = f"{local(minute).replace(' ', 'T')},000  INFO [pool-1] ql.Driver:"
        command = f"command(queryId=hive_20261025_{minute + 1000})"
        lines = [f"Compiling {command}: {SQL}", f"Completed compiling {command}; Time taken: 0.1 seconds"]
        lines += [f"Executing {command}: {SQL}", f"Completed executing {command}; Time taken: 0.1 seconds", "OK"]
        append(site.folder / "log/hive.log", (f"{start} {line}" for line in lines))


def events(site, minutes):
    for minute in minutes:
        event = {"eventType": "COMPLETE", "eventTime": format_time(moment(minute)), "producer": "https://example.com"}
        event |= {"run": {"runId": str(uuid.UUID(int=minute + 1000))}, "job": {"namespace": "etl", "name": "load"}}
        event |= {side: [{"namespace": "hive://ms:9083", "name": name}] for side, name in SIDES}
        append(site.folder / "hook/a.jsonl", [json.dumps(event)])


SIDES = (("inputs", "ods.s"), ("outputs", "dw.t"))


def site_of(folder, type="query-log", **keys):
    log = {"name": "log", "type": type, "dialect": "spark", "timezone": "Europe/Berlin", **(keys or {"path": "log"})}
    return Site(folder, log, HOOK, now=format_time(moment(240)), roots=["ods.*"])


def outcome(site):
    table = site.collect().json("table", "dw.t")
    return table["methods"]["log"]["runs"], [gap["detail"] for gap in site.json("gaps")]


@pytest.mark.parametrize(
    ("zone", "time", "minutes"),
    [
        ("Europe/Berlin", "2026-10-24T23:59:59Z", 0),
        ("Europe/Berlin", "2026-10-25T00:00:00Z", 60),
        ("Europe/Berlin", "2026-10-25T01:59:59Z", -60),
        ("Europe/Berlin", "2026-10-25T02:00:00Z", 0),
        ("Europe/Berlin", "2026-03-29T01:30:00Z", 0),
        ("America/New_York", "2026-11-01T05:30:00Z", 60),
        ("Australia/Lord_Howe", "2026-04-04T14:45:00Z", 30),
    ],
)
def test_only_a_repeated_local_time_has_another_reading(zone, time, minutes):
    assert other_reading(parse_time(time), ZoneInfo(zone)) == parse_time(time) + minutes * MINUTE


@pytest.mark.parametrize("minutes", [[-60, 30], [-60, 90], [-60, 30, 90], [-60, 10, 110], EVERY_TEN], ids=str)
@pytest.mark.parametrize(
    ("type", "write"), [("query-log", query_rows), ("query-log", rows_without_ids), ("hiveserver2-log", hive_lines)]
)
def test_each_run_finds_its_hour(tmp_path, type, write, minutes):
    site = site_of(tmp_path, type)
    write(site, minutes)
    events(site, minutes)
    assert outcome(site) == (len(minutes), [])
    assert parse_time(site.json("table", "dw.t")["last_written_at"]) == moment(minutes[-1])


def test_exports_may_overlap_and_be_in_any_order(tmp_path):
    site = site_of(tmp_path)
    query_rows(site, random.Random(1).sample(EVERY_TEN, len(EVERY_TEN)))
    query_rows(site, range(65, 120, 10), "b")
    events(site, EVERY_TEN)
    assert outcome(site) == (len(EVERY_TEN), [])


@pytest.mark.parametrize("write", [query_rows, rows_without_ids])
def test_no_pass_through_the_night_raises_anything(tmp_path, write):
    site = site_of(tmp_path, path="log", settle="5m", expect="25m", max_latency="20m")
    for minute in range(-50, 150, 20):
        write(site, [minute])
        # The hook's event is one pass behind the log's row.
        events(site, [minute - 20] if minute > -50 else [])
        site.now = format_time(moment(minute + 1))
        if minute > -50:
            assert (outcome(site)[1], site.json("alerts")) == ([], [])
    assert outcome(site)[0] == 10


@pytest.mark.parametrize(("logged", "hooked", "gap"), [([30, 90], [30], "hook"), ([90], [30, 90], "log")])
def test_a_run_that_was_really_missed_is_still_a_gap(tmp_path, logged, hooked, gap):
    site = site_of(tmp_path)
    query_rows(site, [-60, *logged])
    events(site, [-60, *hooked])
    (detail,) = outcome(site)[1]
    assert detail.startswith(f"{gap} missed 1 of 3 runs")


def test_a_database_is_read_on_when_its_times_step_back(tmp_path):
    site = site_of(tmp_path, url=f"sqlite:///{tmp_path}/log.db", table="log", lookback="10m")
    for minutes in ([-60, 5, 55], [65], [115, 120]):
        with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS log (end_time, sql)")
            db.executemany("INSERT INTO log VALUES (?, ?)", [(local(minute), SQL) for minute in minutes])
        events(site, minutes)
        site.collect()
    assert outcome(site) == (6, [])
