"""One table has one name."""

import pytest

from monitor.model.naming import Scope, family_of, matches

LAKE = Scope(warehouse="lake", default_catalog="main", warehouses=(("hive", "default"), ("postgres://db:5432", "crm")))


@pytest.mark.parametrize(
    ("scope", "spelled", "name"),
    [
        (Scope(), "spark_catalog.db.t", "db.t"),
        (Scope(), "db.t@primary", "db.t"),
        (Scope(), "iceberg.db.t", "iceberg.db.t"),
        (Scope(), "hive://metastore:9083\x1fdb.t", "db.t"),
        (Scope(), "hdfs://namenode:8020/w/db.db/t/dt=1/h=2/part-0", "/w/db.db/t"),
        (Scope(), "file:/w//t/", "/w/t"),
        (Scope(), "s3a://bucket/t/*.parquet", "s3://bucket/t"),
        (LAKE, "db.t", "lake:main.db.t"),
        (LAKE, "hive.db.t", "db.t"),
        (LAKE, "postgres://db:5432\x1fapp.public.users", "crm:app.public.users"),
        (LAKE, "/w/t", "lake:/w/t"),
    ],
)
def test_spellings_become_one_name(scope, spelled, name):
    assert scope.name(spelled) == name


def test_patterns_without_a_catalog_or_warehouse_fit_any():
    assert matches("lake:main.ODS.t", ("ods.*",))
    assert not matches("dw.ods.t2", ("ods.t",))
    assert not matches("ods.t", ("lake:ods.*",))


def test_only_dates_make_a_family():
    assert [family_of(name) for name in ("a.t_20260102", "a.t_2026_01", "a.t_400", "a2026.t")] == [
        *("a.t_*", "a.t_*", None, None)
    ]


def test_an_inventory_that_comes_late_mends_paths(world):
    w = world("hook", "inventory")
    w.hook(1, ["/warehouse/ods.db/a/dt=1"], ["/warehouse/dw.db/t/dt=2"])
    assert w.at(2).collect().tables() == {}
    w.create("ods.a", ()), w.create("dw.t", (), keys=["dt"]), w.add_partition("dw.t", "dt=2", 1)
    table = w.collect().table("dw.t")
    assert table["upstreams"] == ["ods.a"]
    assert table["partitions"] == [{"partition": "dt=2", "methods": ["hook"]}]
    assert w.table("hdfs://namenode/warehouse/dw.db/t")["table"] == "dw.t"


def test_lineage_passes_through_a_plain_path(world):
    w = world("hook")
    w.hook(1, ["ods.a"], ["/tmp/stage"], job="out")
    w.hook(2, ["/tmp/stage"], ["dw.t"], job="in")
    assert w.at(3).collect().upstreams("dw.t") == ["ods.a"]
    assert set(w.tables()) == {"dw.t", "ods.a"}


def test_paths_that_feed_each_other_come_to_an_end(world):
    w = world("hook")
    w.hook(1, ["ods.a", "/p/two"], ["/p/one"], job="one")
    w.hook(2, ["/p/one"], ["/p/two"], job="two")
    w.hook(3, ["/p/two"], ["dw.t"], job="three")
    assert w.at(4).collect().upstreams("dw.t") == ["ods.a"]


def test_warehouses_never_merge(world):
    w = world("hook", "log", hook={"warehouse": "lake"})
    w.hook(1, ["ods.a"], ["dw.t"]), w.log(1, "INSERT INTO dw.t SELECT id FROM ods.b")
    assert w.at(3).collect().upstreams("lake:dw.t") == ["lake:ods.a"]
    assert (w.upstreams("DW.`T`"), w.gaps()) == (["ods.b"], set())


def test_lineage_and_readers_follow_a_rename(world):
    w = world("log")
    w.log(1, "CREATE TABLE dw.old AS SELECT id FROM ods.a")
    w.log(2, "INSERT INTO ads.r SELECT id FROM dw.old")
    w.at(3).collect()
    w.log(4, "ALTER TABLE dw.old RENAME TO dw.mid"), w.log(5, "ALTER TABLE dw.mid RENAME TO dw.new")
    tables = w.at(6).collect().tables()
    assert {name: table["upstreams"] for name, table in tables.items()} == {
        "dw.new": ["ods.a"],
        "ads.r": ["dw.new"],
        "ods.a": [],
    }


def test_in_a_swap_the_name_keeps_its_history_and_its_readers(world):
    w = world("log")
    w.log(0, "CREATE TABLE dw.x AS SELECT id FROM ods.a")
    for day in (1, 2):
        w.log(day * 24 - 2, "INSERT INTO ads.r SELECT id FROM dw.x")
        w.log(day * 24, "CREATE TABLE dw.x_new AS SELECT id FROM ods.a")
        w.log(day * 24 + 1, "ALTER TABLE dw.x RENAME TO dw.x_old; ALTER TABLE dw.x_new RENAME TO dw.x")
        w.log(day * 24 + 2, "DROP TABLE dw.x_old")
    tables = w.at(52).collect().tables()
    assert set(tables) == {"dw.x", "ads.r", "ods.a"}
    assert tables["dw.x"]["methods"]["log"] == {"upstreams": ["ods.a"], "runs": 3, "sources": ["log"]}
    assert tables["ads.r"]["upstreams"] == ["dw.x"]


def test_a_name_renamed_to_two_tables_gives_each_its_own_past(world):
    w = world("log")
    for hours, name in ((0, "a"), (2, "b")):
        w.log(hours, f"CREATE TABLE dw.tmp AS SELECT id FROM ods.{name}")
        w.log(hours + 1, f"ALTER TABLE dw.tmp RENAME TO dw.{name}")
    assert [w.at(5).collect().upstreams(name) for name in ("dw.a", "dw.b")] == [["ods.a"], ["ods.b"]]


def test_a_dropped_table_stays_an_upstream_with_no_verdict(world):
    w = world("log", "inventory")
    w.create("dw.t"), w.create("dw.stage")
    w.log(1, "INSERT INTO dw.stage SELECT id FROM ods.a"), w.log(2, "INSERT INTO dw.t SELECT id FROM dw.stage")
    w.at(3).collect()
    w.drop("dw.stage")
    assert "dw.stage" not in w.at(4).collect().tables()
    assert (w.upstreams("dw.t"), w.table("dw.stage")["absence"]) == (["dw.stage"], "dropped")


def test_a_table_newer_than_the_inventory_is_not_taken_for_dropped(world):
    w = world("log", "inventory")
    w.create("dw.other")
    w.log(1, "CREATE TABLE dw.t AS SELECT id FROM ods.a")
    assert w.at(3).collect().verdict("dw.t") == "covered"
    w.touch("dw.other", 4)
    assert w.at(5).collect().verdict("dw.t") is None


def test_temporary_tables_are_collapsed_across_passes(world):
    w = world("log")
    w.log(1, "USE dw", session_id="s"), w.log(1.1, "CREATE TEMPORARY VIEW t1 AS SELECT id FROM ods.a", session_id="s")
    w.at(2).collect()
    w.log(2, "INSERT INTO t SELECT id FROM t1", session_id="s")
    assert set(w.at(3).collect().tables()) == {"dw.t", "ods.a"}
    assert w.table("dw.t")["columns"] == [["ods.a.id", "dw.t.id"]]


def test_a_family_of_dated_tables_counts_once(world):
    w = world("log")
    for day in (2, 3, 4):
        w.log((day - 2) * 24, f"CREATE TABLE ads.day_2026030{day} AS SELECT id FROM ods.a")
        assert w.at(day * 24).collect().json("status")["coverage"]["tables"] == {"covered": 1, "total": 1}
    w.log(97, "DROP TABLE ads.day_20260304")
    assert w.at(98).collect().json("status")["coverage"]["tables"] == {"covered": 1, "total": 1}
    assert w.table("ads.day_20260302")["family"] == "ads.day_*"


def test_an_unknown_table_gets_near_matches(world):
    w = world("log")
    w.log(1, "INSERT INTO dw.orders SELECT id FROM ods.a")
    ran = w.at(2).collect().run("table", "dw.ordrs")
    assert (ran.status, ran.err) == (2, 'linemon: no table "dw.ordrs"; did you mean dw.orders?\n')


def test_an_export_that_is_cut_off_drops_no_table(world):
    w = world("log")
    w.config.write_text(
        w.config.read_text() + '[[source]]\nname = "i"\ntype = "information-schema"\npath = "t.jsonl"\n'
    )
    rows = [{"table_schema": "dw", "table_name": name, "table_type": "BASE TABLE"} for name in ("a", "b")]
    w.append("t.jsonl", *rows)
    assert set(w.at(1).collect().tables()) == {"dw.a", "dw.b"}
    (w.folder / "t.jsonl").write_text((w.folder / "t.jsonl").read_text()[:-20] + "\n")
    assert set(w.at(2).collect().tables()) == {"dw.a", "dw.b"}
    assert len(w.json("failures")) == 1
