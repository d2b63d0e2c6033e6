"""A command that reads shows the time that it is asked for, and leaves the store as it is."""

import asyncio

import pytest
from sqlalchemy import select

from collectors.model.times import parse_time
from linemon.cli import command_line
from monitor.config import load_config
from monitor.queries import figures
from monitor.service.backend import Backend
from monitor.store import Store
from monitor.store.migrations import whole_metadata
from tests.support.world import World, at
from tui.app import Dashboard

READING = [
    "status",
    "tables",
    "table dw.a",
    "gaps",
    "failures",
    "alerts",
    "alerts --all",
    "check",
    "lineage dw.a",
    "lineage dw.a --at 1d",
    "report",
    "report --week this",
    "report --week 2026-W10",
    "export openlineage",
    "doctor",
]
# These act, need no store, or have a test of their own.
OTHERS = {"collect", "run", "demo", "init", "parse", "hook", "grafana", "db", "tui", "review"}


def contents(w):
    with Store(w.url) as store, store.read() as db:
        return {name: set(db.execute(select(table))) for name, table in whole_metadata().tables.items()}


def states(w):
    return [incident["state"] for incident in w.json("alerts")]


@pytest.fixture
def silenced(tmp_path):
    """The hook stops after two days, and its incident is silenced from hour 60 to hour 64."""
    w = World(tmp_path, "static", "hook", "log", "inventory")
    w.create("dw.a")
    w.commit("a.sql", "INSERT INTO dw.a SELECT id FROM ods.x")
    w.log(1, "SELEC 1")
    for hours in range(60):
        w.log(hours, "INSERT INTO dw.a SELECT id FROM ods.x")
        if hours < 48:
            w.hook(hours, ["ods.x"], ["dw.a"])
    w.at(60).collect()
    assert w.run("alerts", "silence", "hook", "--for", "4h").status == 0
    return w


def test_every_command_is_known_to_read_or_not():
    assert set(command_line().commands) == {command.split()[0] for command in READING} | OTHERS


@pytest.mark.parametrize("now", [at(30), at(200), None])
def test_no_reading_command_changes_the_store(silenced, now):
    before, silenced.now = contents(silenced), now
    for command in READING:
        ran = silenced.run(*command.split())
        assert ran.status in (0, 1), (command, ran.err)
        assert contents(silenced) == before, command


def test_reading_under_an_edited_config_changes_nothing(silenced):
    before, text = contents(silenced), silenced.config.read_text()
    added = '[[source]]\nname = "new"\ntype = "openlineage"\npath = "new.jsonl"\n'
    silenced.config.write_text('exclude = ["dw.*"]\n' + text.replace("spark", "hive") + added)
    assert "dw.a" not in silenced.tables()
    assert all(silenced.run(*command.split()).out for command in ("status", "gaps", "report", "check"))
    assert contents(silenced) == before


def test_a_silence_shows_as_ended_and_is_not(silenced):
    assert (states(silenced.at(65)), silenced.run("check").status) == (["firing"], 1)
    assert (states(silenced.at(61)), silenced.run("check").status) == (["silenced"], 0)


def test_an_incident_whose_silence_has_run_out_can_be_acknowledged(silenced):
    silenced.at(65).run("alerts", "ack", "hook")
    assert states(silenced) == ["acknowledged"]


@pytest.mark.parametrize("hours", [30, 500])
def test_a_reader_sees_what_a_pass_at_that_time_would_store(silenced, hours):
    stored = silenced.json("tables"), silenced.gaps()
    read = silenced.at(hours).json("tables"), silenced.gaps()
    assert read != stored
    assert read == (silenced.collect().json("tables"), silenced.gaps())


def test_an_open_preview_holds_up_no_pass_and_then_follows_it(silenced):
    with Backend(load_config(silenced.config), lambda: parse_time(at(500))) as backend:
        backend.preview()
        with backend.view() as view:
            before = figures.status(view).coverage.tables.total
            silenced.log(499, "INSERT INTO dw.b SELECT id FROM ods.x")
            silenced.at(499.5).collect()
        backend.preview()
        with backend.view() as view:
            assert figures.status(view).coverage.tables.total == before + 1


def test_the_dashboard_changes_nothing(silenced):
    async def look(backend):
        dashboard = Dashboard(backend, refresh_seconds=None)
        async with dashboard.run_test() as pilot:
            await pilot.press(*"123456")
            while dashboard.workers:
                await pilot.pause(0.02)
            return dashboard.vitals.status.judged_at

    before = contents(silenced)
    with Backend(load_config(silenced.config), lambda: parse_time(at(500))) as backend:
        assert asyncio.run(look(backend)) == parse_time(at(500))
    assert contents(silenced) == before
