"""Verdicts and figures, from real files through the store."""

COPY = "INSERT OVERWRITE TABLE dw.t SELECT id FROM ods.a"
WEEK = 7 * 24


def test_a_table_with_lineage_and_no_gap_is_covered(world):
    w = world("log")
    w.log(1, COPY)
    assert w.at(2).collect().verdict("dw.t") == "covered"
    assert w.json("status")["coverage"]["tables"] == {"covered": 1, "total": 1}


def test_a_table_goes_dormant_when_its_last_write_leaves_the_window(world):
    w = world("log")
    w.log(1, COPY)
    assert w.at(WEEK).collect().verdict("dw.t") == "covered"
    assert w.at(WEEK + 2).verdict("dw.t") == "dormant"
    assert w.json("status")["coverage"]["tables"] == {"covered": 0, "total": 0}
    assert w.at(3).verdict("dw.t") == "covered"


def test_the_window_stretches_for_a_monthly_table(world):
    w = world("log")
    for month in range(3):
        w.log(month * 720, COPY)
    assert w.at(1440 + 600).collect().verdict("dw.t") == "covered"
    assert w.at(1440 + 1200).verdict("dw.t") == "dormant"


def test_a_table_that_reads_no_table_or_is_listed_is_a_root(world):
    w = world("log", "inventory", roots=["ods.fed"])
    w.create("ods.loaded"), w.create("ods.fed")
    w.log(1, "LOAD DATA INPATH '/in/x' INTO TABLE ods.loaded")
    w.write("ods.fed", 1)
    assert [w.at(5).collect().verdict(name) for name in ("ods.loaded", "ods.fed")] == ["root", "root"]
    assert w.gaps() == set()


def test_a_table_whose_events_lost_their_inputs_is_no_root(world):
    w = world("hook")
    w.hook(0, ["ods.a"], ["dw.t"])
    for day in range(1, 20):
        w.hook(day * 24, [], ["dw.t"])
    assert w.at(26).collect().verdict("dw.t") == "partial"
    assert w.gaps() == {("dw.t", "no_lineage", "hook")}
    assert w.at(19 * 24 + 2).verdict("dw.t") == "uncovered"


def test_a_write_without_lineage_is_pending_until_it_has_settled(world):
    w = world("log", "inventory", log={"settle": "30m"})
    w.create("dw.t")
    w.write("dw.t", 1)
    assert w.at(1.4).collect().verdict("dw.t") == "pending"
    assert w.gaps() == set()
    assert w.at(1.6).verdict("dw.t") == "uncovered"
    assert w.gaps() == {("dw.t", "no_lineage", None)}
    w.log(1, COPY)
    assert w.collect().verdict("dw.t") == "covered"
    assert w.gaps() == set()


def test_a_ddl_time_alone_is_no_write(world):
    w = world("log", "inventory")
    w.create("dw.empty", hours=1)
    w.create("dw.old")
    w.write("dw.old", -900)
    w.at(2).collect()
    w.touch("dw.old", 3)
    assert [w.at(5).collect().verdict(name) for name in ("dw.empty", "dw.old")] == ["dormant", "dormant"]
    w.write("dw.old", 6)
    assert w.at(8).collect().verdict("dw.old") == "uncovered"


def test_a_table_that_is_only_read_is_unknown_without_an_inventory(world):
    w = world("log")
    w.log(1, COPY)
    assert w.at(2).collect().verdict("ods.a") == "unknown"


def test_a_failed_query_is_no_write_and_no_parse_failure(world):
    w = world("log")
    w.log(1, COPY, "failed")
    w.log(1, "INSERT garbage (", "failed")
    assert w.at(2).collect().tables() == {}
    (source,) = w.json("status")["sources"]
    assert (source["records"], source["failures"]) == (2, 0)


def test_sql_that_never_ran_counts_in_no_figure(world):
    w = world("static", "log")
    w.commit("t.sql", COPY)
    assert w.at(2).collect().tables() == {}
    assert w.table("dw.t")["absence"] == "declared"
    assert w.table("dw.t")["methods"]["static"]["upstreams"] == ["ods.a"]


def test_where_a_repository_is_all_there_is_it_counts_and_edits_retire_its_edges(world):
    w = world("static")
    w.commit("t.sql", COPY)
    assert w.at(1).collect().verdict("dw.t") == "covered"
    w.commit("t.sql", COPY.replace("ods.a", "ods.other"))
    assert w.at(2).collect().upstreams("dw.t") == ["ods.other"]
    assert set(w.tables()) == {"dw.t", "ods.other"}
    (w.folder / "sql/t.sql").unlink()
    assert w.at(3).collect().tables() == {}
    assert w.json("status")["sources"][0]["records"] == 0


def test_an_excluded_table_is_an_upstream_and_no_more(world):
    w = world("log", exclude=["tmp.*"])
    w.log(1, "CREATE TABLE tmp.x AS SELECT id FROM ods.a")
    w.log(2, "INSERT INTO dw.t SELECT id FROM tmp.x")
    assert set(w.at(3).collect().tables()) == {"dw.t", "ods.a"}
    assert w.upstreams("dw.t") == ["tmp.x"]


def test_a_changed_config_is_applied_to_what_is_stored(world):
    w = world("log")
    w.log(1, COPY)
    w.at(2).collect()
    w.config.write_text('roots = ["dw.*"]\n' + w.config.read_text())
    assert w.verdict("dw.t") == "root"


def test_two_jobs_that_feed_one_table_are_both_current_until_one_retires(world):
    w = world("hook")
    for day in range(12):
        w.hook(day * 24, ["ods.a"], ["dw.t"], job="a")
        if day < 6:
            w.hook(day * 24 + 5, ["ods.b"], ["dw.t"], job="b")
    assert w.at(7 * 24).collect().upstreams("dw.t") == ["ods.a", "ods.b"]
    assert w.at(11 * 24 + 1).upstreams("dw.t") == ["ods.a"]


def test_a_monthly_job_stays_current_beside_a_daily_one(world):
    w = world("hook")
    for day in range(80):
        w.hook(day * 24, ["ods.a"], ["dw.t"], job="daily")
        if day % 30 == 0:
            w.hook(day * 24 + 5, ["ods.b"], ["dw.t"], job="monthly")
    assert w.at(80 * 24).collect().upstreams("dw.t") == ["ods.a", "ods.b"]


def test_a_new_version_of_a_job_retires_the_old_edges_in_every_method(world):
    w = world("hook", "log")
    for hours, source in ((1, "ods.a"), (25, "ods.b")):
        w.hook(hours, [source], ["dw.t"])
        w.log(hours, f"INSERT INTO dw.t SELECT id FROM {source}")
    assert w.at(27).collect().upstreams("dw.t") == ["ods.b"]
    assert w.gaps() == set()
    assert w.at(3).upstreams("dw.t") == ["ods.a"]


def test_columns_fill_in_when_a_schema_arrives_later(world):
    w = world("log", "inventory")
    w.create("dw.t", ("a", "b"))
    w.log(1, "CREATE TABLE mid.m AS SELECT * FROM ods.a")
    w.log(2, "INSERT INTO dw.t SELECT * FROM mid.m")
    assert w.at(5).collect().gaps() == {("dw.t", "missing_columns", None)}
    assert w.json("status")["coverage"]["columns"] == {"covered": 0, "total": 2}
    w.create("ods.a", ("x", "y"))
    assert w.collect().table("dw.t")["columns"] == [["mid.m.x", "dw.t.a"], ["mid.m.y", "dw.t.b"]]
    assert w.gaps() == set()


def test_a_constant_is_a_known_origin_only_when_sql_shows_it(world):
    w = world("hook", "log", "inventory")
    w.create("dw.t", ("id", "flag")), w.create("ods.a")
    field = {"namespace": "hive://metastore:9083", "name": "ods.a", "field": "id"}
    lineage = {"fields": {"id": {"inputFields": [field]}, "flag": {"inputFields": []}}}
    w.hook(1, ["ods.a"], [{"namespace": field["namespace"], "name": "dw.t", "facets": {"columnLineage": lineage}}])
    assert w.at(1.5).collect().table("dw.t")["columns_without_origin"] == ["flag"]
    w.log(1, "INSERT INTO dw.t SELECT id, 1 FROM ods.a")
    assert w.collect().table("dw.t")["columns_without_origin"] == []


def test_latency_leaves_out_the_first_read_and_backfills(world):
    w = world("log")
    w.log(1, COPY)
    assert w.at(48).collect().json("status")["sources"][0]["latency_p95_s"] is None
    w.log(2, COPY), w.log(49, COPY), w.log(49.55, COPY)
    (source,) = w.at(49.5).collect().json("status")["sources"]
    assert (source["latency_p95_s"], source["clock_skews"]) == (1800, 1)


def test_defining_a_procedure_is_no_write(world):
    w = world("log", log={"dialect": "bigquery"})
    procedure = "-- deploy\nCREATE OR REPLACE PROCEDURE dw.p() BEGIN INSERT dw.t (id) SELECT id FROM ods.a; END"
    w.log(1, procedure)
    assert w.at(2).collect().tables() == {}
    w.log(3, f"{procedure}; CALL dw.p();")
    assert w.at(4).collect().upstreams("dw.t") == ["ods.a"]
