"""What expires, and what outlives it."""

import pytest
from sqlalchemy import func, select

from collectors.model.times import DAY, parse_time
from monitor.config import load_config
from monitor.pipeline import retention
from monitor.queries import counters, evidence, versions
from monitor.service.backend import Backend
from monitor.store import datasets, schema
from monitor.store.migrations import whole_metadata
from tests.support.world import at

SHORT = {"window": "2d", "retention": {"raw": "1d", "runs": "5d", "versions": "30d"}}


def live(w, days, *, edited_on=10):
    """A job runs four times a day, and reads ods.y and not ods.x from one day on."""
    for day in days:
        for hours in range(day * 24, day * 24 + 24, 6):
            source = "ods.y" if day >= edited_on else "ods.x"
            w.log(hours, f"INSERT INTO dw.a PARTITION (dt = '{day}') SELECT id FROM {source}")
            w.hook(hours, [source], ["dw.a"])
            w.log(hours + 1, "SELECT id FROM dw.a")
        w.at(day * 24 + 23).collect()
    return w


def station_of(w):
    return Backend(load_config(w.config), lambda: parse_time(w.now))


def rows_in(w):
    with station_of(w) as backend, backend.view() as view:
        tables = whole_metadata().tables
        return {name: view.db.scalar(select(func.count()).select_from(table)) for name, table in tables.items()}


def lasting(w):
    with station_of(w) as backend:
        with backend.store.write() as db:
            datasets.make_due_afresh(db)
        backend.catch_up()
        with backend.view() as view:
            told = [(v.source, v.first_at, v.last_at, v.runs, v.upstreams) for v in versions.versions(view, "dw.a")]
            passes = counters.good_passes(view)
    then = [w.json("lineage", "dw.a", "--up", "--at", at(day * 24 + 3))["tables"] for day in (0, 3, 9, 13, 19)]
    report = w.run("report", "--week", "2026-W11", "--format", "json").out
    return told, passes, then, report, w.json("status"), w.json("tables")


def test_expiry_changes_no_figure_version_past_lineage_or_past_report(world, tmp_path):
    kept = live(world("hook", "log", window="2d", retention={"raw": "99d", "runs": "99d"}), range(20))
    expired = live(type(kept)(tmp_path / "other", "hook", "log", **SHORT), range(20))
    assert lasting(expired) == lasting(kept)
    assert lasting(expired)[2] == [[["ods.x", "dw.a"]]] * 3 + [[["ods.y", "dw.a"]]] * 2
    before, after = rows_in(kept), rows_in(expired)
    for table in ("runs", "seen", "raw_blocks", "partial_runs", "activity"):
        assert after[table] < before[table] / 2, table


def test_the_store_stops_growing(world):
    w = world("hook", "log", window="2d", retention={"raw": "1d", "runs": "5d", "versions": "8d"})

    def live_with_one_offs(days):
        for day in days:
            w.log(day * 24, f"CREATE TABLE dw.once{'x' * day} AS SELECT id FROM ods.x")
            w.log(day * 24 + 1, f"DROP TABLE dw.once{'x' * day}")
            w.log(day * 24 + 2, "SELEC 1")
            w.hook(day * 24, ["ods.x"], [f"/tmp/run{day}"], job=f"export {day}")
            live(w, [day], edited_on=99)
        weekly = ("week_reports", "week_standings", "hourly_figures")
        return {table: count for table, count in rows_in(w).items() if table not in (*weekly, "pulses")}

    assert live_with_one_offs(range(24)) == live_with_one_offs(range(24, 31))


def test_a_raw_record_expires_and_its_run_stays(world):
    w = live(world("hook", "log", **SHORT), range(3))
    with station_of(w) as backend, backend.view() as view:
        found = evidence.runs_of(view, "dw.a")
        assert len(found) == 24
        assert evidence.raw_record(view, found[0])
        assert evidence.raw_record(view, found[-1]) is None


def test_reading_expired_records_again_doubles_nothing(world):
    w = live(world("hook", "log", **SHORT), range(12))
    before = lasting(w)[0], [(source["records"], source["failures"]) for source in w.json("status")["sources"]]
    sources = w.collect("--reread").json("status")["sources"]
    assert (lasting(w)[0], [(source["records"], source["failures"]) for source in sources]) == before
    assert all(source["skipped"]["older than the retention of runs"] for source in sources)


def test_a_source_that_was_away_brings_what_it_never_delivered(world):
    w = world("hook", "log", **SHORT)
    w.hook(0, ["ods.x"], ["dw.a"])
    for day in range(12):
        w.log(day * 24, "INSERT INTO dw.a SELECT id FROM ods.x")
        w.at(day * 24 + 1).collect()
    w.hook(24, ["ods.x"], ["dw.old"])
    assert w.collect().verdict("dw.old") == "dormant"


def test_a_week_that_expired_before_linemon_came_has_no_report(world):
    w = world("log", **SHORT)
    for day in range(40):
        w.log(day * 24, "INSERT INTO dw.a SELECT id FROM ods.x")
    w.at(38 * 24).collect().at(40 * 24).collect()
    ran = w.run("report", "--week", "2026-W11")
    assert (ran.status, "the runs of 2026-W11 have expired" in ran.err) == (2, True)


def test_a_time_whose_runs_have_expired_shows_no_false_gap(world):
    w = world("hook", "log", "inventory", **SHORT)
    w.create("dw.a", keys=("dt",))
    for day in range(16):
        w.add_partition("dw.a", f"dt={day}", day * 24)
        live(w, [day])
    then = w.json("lineage", "dw.a", "--up", "--at", at(6 * 24 + 9))
    assert (then["tables"], then["blind_spots"]) == ([["ods.x", "dw.a"]], [])


def test_a_view_and_a_monthly_table_keep_their_lineage(world):
    w = world("hook", "log", **SHORT)
    w.log(0, "CREATE VIEW dw.v AS SELECT id FROM dw.a")
    for day in (0, 20, 40):
        w.log(day * 24, "INSERT INTO dw.rare SELECT id FROM dw.v")
        live(w, [day])
    live(w, [55])
    assert (w.upstreams("dw.v"), w.upstreams("dw.rare")) == (["dw.a"], ["dw.v"])


def test_a_clock_that_leaps_years_ahead_expires_nothing(world):
    w = live(world("hook", "log"), range(3))
    before = rows_in(w)
    with station_of(w) as backend:
        retention.Sweeper(backend.store, backend.config, lambda: backend.clock() + 3000 * DAY).tick()
    assert rows_in(w) == before
    w.at(3000 * 24).collect()
    assert (rows_in(w)["runs"], rows_in(w)["raw_blocks"]) == (before["runs"], before["raw_blocks"])
    assert live(w, [3]).table("dw.a")["methods"]["hook"]["runs"] == 16


@pytest.mark.one_store
def test_sqlite_gives_the_space_back(world):
    w = world("log", **SHORT)
    for number in range(300):
        w.log(number / 100, "INSERT INTO dw.a SELECT id FROM ods.x", note=str(hash((number,)) ** 200))
    size = (w.at(4).collect().folder / "linemon.db").stat().st_size
    assert (w.at(72).collect().folder / "linemon.db").stat().st_size < size - 400_000
    with station_of(w) as backend, backend.view() as view:
        assert view.db.scalar(select(func.count()).select_from(schema.runs)) == 300


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"runs": "7d"}, "runs: must be at least 8d"),
        ({"versions": "20d"}, "versions: must be at least as long as runs"),
        ({"raws": "1d"}, 'did you mean "raw"'),
    ],
)
def test_a_wrong_retention_is_refused(world, setting, message):
    ran = world("log", retention=setting).run("status")
    assert (ran.status, message in ran.err) == (2, True)
