"""The shapes of benchmarks/sick.py give the right results on the ways that make them cheap."""

import sqlite3
from contextlib import closing

import pytest

from collectors.model.times import parse_time
from monitor.collect.run_intake import RunIntake
from tests.support.world import World, at, event


def test_small_files_share_a_transaction_and_each_keeps_its_cursor(tmp_path, monkeypatch):
    world = World(tmp_path, "hook", hook={"path": "events"}).at(30)
    (tmp_path / "events").mkdir()
    for number in range(20):
        world.append(f"events/{number}.json", event(number, ["ods.a"], [f"dw.t{number % 2}"]))
    sizes, take = [], RunIntake.take_together
    monkeypatch.setattr(RunIntake, "take_together", lambda *given: sizes.append(len(given[1])) or take(*given))
    assert world.collect().table("dw.t0")["methods"]["hook"]["runs"] == 10
    assert max(sizes) == 20
    world.append("events/3.json", event(21, ["ods.a"], ["dw.t0"]))
    assert world.collect().json("status")["sources"][0]["records"] == 21


def test_files_in_one_transaction_keep_their_own_sessions(tmp_path):
    world = World(tmp_path, "log", log={"path": "logs"}).at(5)
    (tmp_path / "logs").mkdir()
    for name in "ab":
        rows = ({"sql": sql, "session_id": "1", "end_time": world.now} for sql in (f"USE {name}", "SELECT 1"))
        world.append(f"logs/{name}.jsonl", *rows)
    world.collect()
    for name in "ab":
        world.append(
            f"logs/{name}.jsonl",
            {"sql": f"INSERT INTO t SELECT * FROM s.{name}", "session_id": "1", "end_time": world.now},
        )
    assert [world.collect().upstreams(f"{name}.t") for name in "ab"] == [["s.a"], ["s.b"]]


def test_an_event_that_is_too_wide_is_kept_as_a_failure_that_says_why(tmp_path):
    world = World(tmp_path, "hook").at(5)
    world.hook(1, [f"ods.s{n}" for n in range(150)], [f"dw.t{n}" for n in range(150)])
    (failure,) = world.collect().json("failures")
    assert "inputs times its outputs are over 20,000" in str(failure)


def test_a_job_name_for_each_run_leaves_a_bounded_number_of_streams(tmp_path):
    world = World(tmp_path, "hook").at(5)
    for number in range(200):
        world.hook(number / 100, ["ods.a"], ["dw.t"], job=f"job{number}")
    assert world.collect().upstreams("dw.t") == ["ods.a"]
    assert 0 < len(world.json("alerts", "explain", "hook")["streams"]) <= 50


@pytest.fixture
def listed(tmp_path):
    world = World(tmp_path, "inventory", inventory={"tables": ["dw.*"]})
    for name in ("dw.t", "dw.idle", "other.t"):
        world.create(name, keys=["dt"])
        world.add_partition(name, "dt=1", 1)
    return world.at(5).collect()


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO PARTITIONS (CREATE_TIME, PART_NAME, TBL_ID) VALUES (1772430000, 'dt=2', 1)",
        "INSERT INTO PARTITION_PARAMS VALUES (1, 'totalSize', '5')",
        "UPDATE PARTITIONS SET PART_NAME = 'dt=3' WHERE TBL_ID = 1",
        "UPDATE COLUMNS_V2 SET COLUMN_NAME = 'key' WHERE CD_ID = 1",
    ],
)
def test_only_a_table_that_has_changed_is_read_again_and_none_is_lost(listed, change):
    assert listed.run("collect").out.split()[-3] == "0"
    with closing(sqlite3.connect(listed.folder / "metastore.db")) as db, db:
        db.execute(change)
    assert listed.run("collect").out.split()[-3] == "1"
    assert set(listed.tables()) == {"dw.t", "dw.idle"}


def test_an_unchanged_table_is_read_whole_once_the_config_asks_for_it(listed):
    listed.config.write_text(listed.config.read_text().replace('"dw.*"', '"*"'))
    assert listed.collect().table("other.t")["partitions"] == [{"partition": "dt=1", "methods": []}]


@pytest.fixture
def large(tmp_path):
    world = World(tmp_path, "inventory", inventory={"tables": ["dw.*"]})
    for name in ("dw.t", "other.t"):
        world.create(name, keys=["dt"])
    long_ago = parse_time(at(-20_000)) // 1000
    values = [(long_ago, f"dt={number}", table) for table in (1, 2) for number in range(2500)]
    with closing(sqlite3.connect(tmp_path / "metastore.db")) as db, db:
        db.executemany("INSERT INTO PARTITIONS (CREATE_TIME, PART_NAME, TBL_ID) VALUES (?, ?, ?)", values)
    return world.at(5).collect()


def written(world, table):
    return [one["partition"] for one in world.table(table)["partitions"]]


def test_a_large_table_that_is_read_in_slices_shows_each_write_once(large):
    large.add_partition("dw.t", "dt=new", 6)
    assert written(large.at(10).collect(), "dw.t") == ["dt=new"]
    with closing(sqlite3.connect(large.folder / "metastore.db")) as db, db:
        db.execute("INSERT INTO PARTITION_PARAMS VALUES (8, 'totalSize', '5')")
        db.execute("DELETE FROM PARTITIONS WHERE PART_NAME = 'dt=20'")
    large.at(11).collect().add_partition("dw.t", "dt=20", 12)
    assert written(large.at(20).collect(), "dw.t") == ["dt=20", "dt=7", "dt=new"]
    assert large.run("collect").out.split()[-3] == "0"


def test_a_partition_that_takes_the_name_of_a_renamed_one_in_a_large_table_is_a_write(large):
    with closing(sqlite3.connect(large.folder / "metastore.db")) as db, db:
        db.execute("UPDATE PARTITIONS SET PART_NAME = 'dt=old' WHERE PART_ID = 8")
    large.at(6).collect().add_partition("dw.t", "dt=7", 7)
    assert "dt=7" in written(large.at(20).collect(), "dw.t")


def test_a_large_table_is_read_whole_once_the_config_asks_for_it(large):
    large.add_partition("other.t", "dt=early", 3)
    large.collect().add_partition("other.t", "dt=late", 4)
    large.config.write_text(large.config.read_text().replace('"dw.*"', '"*"'))
    assert written(large.at(10).collect(), "other.t") == ["dt=early", "dt=late"]
