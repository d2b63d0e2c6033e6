"""Inventories and repositories are watched too, and no figure rises in silence when records go."""

import random

import pytest

from tests.monitor.alerts.test_alerts import alerts, kinds, work
from tests.support.world import World

TABLES = [f"dw.t{number}" for number in range(6)]


def night(site, hour, *, seen=TABLES, hooked=TABLES):
    for table in seen:
        site.touch(table, hour, numRows=int(hour) + 1, totalSize=int(hour) + 1)
    for table in hooked:
        work(site, [hour], table, log=False)
    return site.at(hour + 3).collect()


@pytest.fixture
def site(world):
    site = world("hook", "inventory")
    for table in TABLES:
        site.create(table)
    for hour in (2, 26, 50):
        night(site, hour)
    return site


def test_an_inventory_that_shows_none_of_the_reported_writes_has_frozen(site):
    assert night(site, 74, seen=[]).json("alerts") == []
    assert kinds(night(site, 98, seen=[]), 106) == [("source_quiet", "metastore")]
    assert night(site, 122).json("alerts") == []


def test_compaction_is_no_write(site):
    for hour in (62, 74, 86):
        for table in TABLES:
            site.touch(table, hour, totalSize=hour)
        assert [one for one in alerts(site, hour + 3) if one["severity"] == "critical"] == []
    assert "missed_runs" not in {kind for _, kind, _ in site.gaps()}


def test_many_tables_that_go_at_once_are_held_back_until_a_reread(site):
    site.create("keep.t")
    for table in TABLES:
        site.drop(table)
    assert kinds(site, 55) == [("coverage_dropped", "metastore")]
    assert set(TABLES) <= site.tables().keys()
    assert site.collect("metastore", "--reread").json("alerts") == []
    assert set(TABLES).isdisjoint(site.tables())


def test_tables_whose_drop_was_seen_go_at_once(world):
    site = world("log", "inventory")
    for table in (*TABLES, "keep.t"):
        site.create(table)
    site.at(1).collect()
    for table in TABLES:
        site.log(2, f"DROP TABLE {table}")
        site.drop(table)
    assert alerts(site, 3) == []
    assert list(site.collect().tables()) == ["keep.t"]


def test_tables_that_the_config_calls_scratch_go_in_numbers_without_an_alert(world):
    site = world("inventory", scratch=["dw.t*"])
    for table in (*TABLES, "keep.t"):
        site.create(table)
    site.at(1).collect()
    for table in TABLES:
        site.drop(table)
    assert alerts(site, 3) == []


def test_a_table_that_was_last_swapped_in_was_not_seen_to_go(world):
    site = world("log", "inventory")
    site.create("keep.t")
    for table in TABLES:
        site.create(table)
        site.log(0.5, f"ALTER TABLE {table}_new RENAME TO {table}")
    site.at(1).collect()
    for table in TABLES:
        site.drop(table)
    assert kinds(site, 3) == [("coverage_dropped", "metastore")]


@pytest.mark.parametrize(("are_moved", "expected"), [(False, [("coverage_dropped", "git")]), (True, [])])
def test_a_repository_that_loses_its_files_keeps_their_lineage_and_alerts(world, are_moved, expected):
    site = world("static")
    for table in TABLES:
        site.commit(f"{table}.sql", f"INSERT INTO {table} SELECT id FROM ods.a")
    site.at(1).collect()
    for file in list((site.folder / "sql").glob("dw.*")):
        file.rename(site.folder / ("sql" if are_moved else ".") / f"moved_{file.name}")
    assert kinds(site, 2) == kinds(site, 3) == expected
    assert site.upstreams("dw.t0") == ["ods.a"]


def shares(site):
    status = site.json("status")
    ratios = {"tables": status["coverage"]["tables"]}
    ratios |= {one["name"]: one["capture"]["window"] for one in status["sources"] if "capture" in one}
    return {name: ratio["covered"] / ratio["total"] for name, ratio in ratios.items() if ratio["total"]}


@pytest.mark.parametrize("seed", range(6))
def test_no_figure_rises_without_an_alert_when_a_sources_records_stop(tmp_path, seed):
    chance = random.Random(seed)
    lost, since = ("hook", "log", "inventory")[seed % 3], chance.randint(3, 4)
    # Each table is reported by the hook, the log, both or neither.
    reporters = {f"dw.t{n}": {*chance.sample(["hook", "log"], chance.randint(0, 2)), "inventory"} for n in range(8)}
    reporters["dw.both"] = {"hook", "log", "inventory"}
    sites = [World(tmp_path / name, "hook", "log", "inventory", window="2d") for name in ("whole", "short")]
    for site in sites:
        for table in reporters:
            site.create(table)
    for day in range(9):
        for site, taken in zip(sites, (set(), {lost} if day >= since else set()), strict=True):
            for number, (table, sources) in enumerate(reporters.items()):
                hour, told = 24 * day + number, sources - taken
                work(site, [hour], table, hook="hook" in told, log="log" in told)
                if "inventory" in told:
                    site.write(table, hour)
            site.at(24 * day + 12).collect()
        whole, short = map(shares, sites)
        risen = [name for name in short if short[name] > whole.get(name, 1)]
        # A source is given time to prove that it has stopped.
        assert not risen or sites[1].json("alerts") or day < since + 2, (day, risen)
    assert lost.replace("inventory", "metastore") in [one["source"] for one in sites[1].json("alerts")]
