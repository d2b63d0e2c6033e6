"""No clock destroys history, or makes later records count as too old."""

import pytest
from sqlalchemy import func, select

from collectors.model.times import parse_time
from monitor.store import Store
from monitor.store.migrations import whole_metadata
from tests.support.world import at

SHORT = {"window": "2d", "retention": {"raw": "1d", "runs": "5d", "versions": "30d"}}
SQL = "INSERT INTO dw.a SELECT id FROM ods.x"
YEAR = 365 * 24


def live(w, days):
    for day in days:
        for hours in range(day * 24, day * 24 + 24, 6):
            w.log(hours, SQL)
        w.at(day * 24 + 23).collect()
    return w


def undated(w, name):
    w.append("log.jsonl", {"sql": f"INSERT INTO dw.{name} SELECT id FROM ods.x"})


def count(w, *names):
    with Store(w.url) as store, store.read() as db:
        return [db.scalar(select(func.count()).select_from(whole_metadata().tables[name])) for name in names]


def source(w, name="log"):
    return next(one for one in w.json("status")["sources"] if one["name"] == name)


TROUBLES = {
    "nothing": lambda w, hours: None,
    "an undated record": lambda w, hours: undated(w, f"t{abs(hours)}"),
    "a record of that time": lambda w, hours: w.log(hours - 1, "INSERT INTO dw.odd SELECT id FROM ods.x"),
    "an inventory of that time": lambda w, hours: w.write("dw.listed", hours - 1),
}


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("wrong", [(YEAR, YEAR + 24, YEAR + 48), (YEAR, 3 * YEAR, -20 * YEAR)], ids=str)
def test_passes_under_a_wrong_clock_lose_nothing(world, trouble, wrong):
    w = world("log", "inventory")
    w.create("dw.listed")
    tables = ("runs", "seen", "raw_blocks", "pulses", "actors")
    before = count(live(w, range(3)), *tables)
    for hours in wrong:
        TROUBLES[trouble](w, hours)
        w.at(hours).collect()
    assert all(now >= then for now, then in zip(count(w, *tables), before, strict=True))
    assert live(w, [3]).table("dw.a")["methods"]["log"]["runs"] == 16
    assert (source(w)["skipped"], parse_time(source(w)["last_event_at"])) == ({}, parse_time(at(90)))


def test_a_producer_that_is_a_year_ahead_does_not_vouch_for_a_mistyped_year(world):
    w = world("log")
    for hours in range(YEAR - 120, YEAR, 6):
        w.log(hours, "INSERT INTO dw.odd SELECT id FROM ods.x")
    live(w, range(3)).log(YEAR, SQL)
    assert live(w.at(YEAR).collect(), [3]).table("dw.a")["methods"]["log"]["runs"] == 16


def test_later_records_are_taken_though_every_clock_was_wrong_for_days(world):
    w = live(world("log", **SHORT), [0, 1, 365, 366, 367, 368, 2])
    assert source(w)["skipped"] == {}
    assert source(w)["records"] == 28


def test_raw_records_stored_under_a_clock_that_is_behind_stay(world):
    w = live(world("log"), range(3))
    w.log(72, SQL)
    blocks = count(w.at(-YEAR).collect(), "raw_blocks")
    assert count(w.at(73).collect(), "raw_blocks") == blocks


def test_a_repository_read_under_a_clock_that_is_ahead_counts_once_it_is_set_right(world):
    w = world("static")
    w.commit("a.sql", SQL)
    w.at(1).collect().commit("a.sql", SQL.replace("ods.x", "ods.other"))
    assert w.at(YEAR).collect().at(2).collect().upstreams("dw.a") == ["ods.other"]


def test_a_clock_that_is_behind_does_not_move_a_repositorys_history(world):
    w = world("static")
    w.commit("a.sql", SQL)
    w.at(1).collect().commit("a.sql", SQL.replace("ods.x", "ods.other"))
    w.at(48).collect().at(-YEAR).collect().at(2).collect().at(49).collect()
    assert w.json("lineage", "dw.a", "--up", "--at", at(24))["tables"] == [["ods.x", "dw.a"]]


def test_a_week_that_a_wrong_clock_closed_early_is_stored_whole(world):
    w = live(world("log", **SHORT), range(2))
    live(w.at(YEAR).collect(), range(2, 9))
    whole = w.run("report", "--week", "2026-W10", "--format", "json").out
    assert live(w, range(9, 15)).run("report", "--week", "2026-W10", "--format", "json").out == whole


def test_runs_expire_after_a_real_pause(world):
    w = live(world("log", **SHORT), range(3))
    for hours in range(YEAR, YEAR + 96, 6):
        w.log(hours, SQL)
    assert count(w.at(YEAR + 96).collect(), "seen") == [16]


def test_runs_expire_where_no_record_has_a_time(world):
    w = world("log", **SHORT)
    for day in range(0, 24, 2):
        for number in range(4):
            w.append("log.jsonl", {"sql": f"INSERT INTO dw.a SELECT {day}{number} AS id"})
        w.at(day * 24).collect()
    assert count(w, "runs") < [32]


def test_a_store_whose_horizon_is_in_the_future_takes_records_again(world):
    w = live(world("log"), range(3))
    w.log(YEAR / 2, "INSERT INTO dw.odd SELECT id FROM ods.x")
    w.collect()
    late = parse_time(at(YEAR))
    w.execute("DELETE FROM seen", f"UPDATE sources SET expired_until = {late}, last_event_at = {late}")
    assert live(w, [3]).collect("--reread").table("dw.a")["methods"]["log"]["runs"] == 16
    assert parse_time(source(w)["last_event_at"]) == parse_time(at(90))
