"""Each kind of gap opens when it is true, and only then."""

import pytest

COPY = "INSERT OVERWRITE TABLE dw.t SELECT id FROM ods.a"
JOIN = "INSERT OVERWRITE TABLE dw.t SELECT a.id FROM ods.a a JOIN ods.b b ON a.id = b.id"


def both(w, hours, sql=COPY, inputs=("ods.a",), table="dw.t"):
    w.log(hours, sql.replace("dw.t", table))
    w.hook(hours, inputs, [table], job=table)


def test_a_method_with_nothing_on_a_table_is_missing_once_it_has_settled(world):
    w = world("hook", "log")
    both(w, 0, table="dw.other")
    w.log(1, COPY)
    assert w.at(1.2).collect().gaps() == set()
    assert w.at(1.3).gaps() == {("dw.t", "method_missing", "hook")}
    w.hook(1, ["ods.a"], ["dw.t"])
    assert w.collect().gaps() == set()


@pytest.mark.parametrize("hook", [{"tables": ["ads.*"]}, {"engine": "flink"}, {"warehouse": "other"}])
def test_a_source_is_not_blamed_outside_its_field(world, hook):
    w = world("hook", "log", hook=hook)
    w.log(1, COPY, engine="spark")
    assert w.at(5).collect().gaps() == set()


def test_a_source_is_not_blamed_for_what_another_of_its_method_reported(world):
    w = world("hook", "log")
    w.config.write_text(w.config.read_text() + '[[source]]\nname = "two"\ntype = "openlineage"\npath = "two.jsonl"\n')
    w.append("two.jsonl")
    both(w, 1)
    assert w.at(5).collect().gaps() == set()


def test_a_hook_is_not_blamed_for_runs_before_it_was_installed(world):
    w = world("hook", "log")
    for day in range(4):
        w.log(day * 24, COPY)
    both(w, 96)
    assert w.at(100).collect().gaps() == set()


def test_missed_runs_are_counted(world):
    w = world("hook", "log")
    both(w, 0), both(w, 1), w.log(2, COPY), both(w, 3)
    (gap,) = w.at(5).collect().json("gaps")
    assert (gap["kind"], gap["method"]) == ("missed_runs", "hook")
    assert "missed 1 of 4 runs that log saw" in gap["detail"]


def test_the_inventory_is_a_witness_against_a_source_that_used_to_report(world):
    w = world("hook", "inventory")
    w.create("dw.t", ()), w.create("ods.a")
    w.hook(1, ["ods.a"], ["dw.t"]), w.write("dw.t", 1)
    assert w.at(2).collect().gaps() == set()
    w.write("dw.t", 25)
    assert w.at(26).collect().gaps() == {("dw.t", "missed_runs", "hook")}


@pytest.mark.parametrize(("every", "gaps"), [(10, set()), (400, {("dw.t", "missed_runs", "hook")})])
def test_sampling_explains_only_so_many_missed_runs(world, every, gaps):
    w = world("hook", "log", hook={"sample_rate": 0.1})
    for run in range(400):
        both(w, run / 4) if run % every == 0 else w.log(run / 4, COPY)
    assert w.at(102).collect().gaps() == gaps


def test_runs_match_across_a_clock_that_is_minutes_off(world):
    w = world("hook", "log")
    for hours in range(4):
        w.log(hours, COPY), w.hook(hours + 0.05, ["ods.a"], ["dw.t"])
    assert w.at(6).collect().gaps() == set()


def test_executed_sql_outranks_the_hook_which_is_named(world):
    w = world("hook", "log")
    both(w, 1, JOIN, ("ods.a", "ods.z"))
    (gap,) = w.at(2).collect().json("gaps")
    assert (gap["kind"], gap["method"]) == ("edge_conflict", "hook")
    assert "lacks ods.b and adds ods.z" in gap["detail"]
    assert w.upstreams("dw.t") == ["ods.a", "ods.b"]


def test_a_conflict_stays_open_across_new_runs_and_closes_with_the_first_that_agrees(world):
    w = world("hook", "log")
    both(w, 1, JOIN), both(w, 2, JOIN)
    assert w.at(2.01).collect().gaps() == {("dw.t", "edge_conflict", "hook")}
    both(w, 3, JOIN, ("ods.a", "ods.b"))
    assert w.at(3.01).collect().gaps() == set()


def test_methods_that_disagree_on_a_column_conflict(world):
    w = world("hook", "log")
    w.log(1, "INSERT INTO dw.t (id) SELECT id FROM ods.a")
    field = {"namespace": "hive://metastore:9083", "name": "ods.a", "field": "other"}
    facets = {"columnLineage": {"fields": {"id": {"inputFields": [field]}}}}
    w.hook(1, ["ods.a"], [{"namespace": field["namespace"], "name": "dw.t", "facets": facets}])
    (gap,) = w.at(2).collect().json("gaps")
    assert "takes the column id from ods.a.other and not from ods.a.id" in gap["detail"]


def test_a_hook_that_expands_views_is_no_conflict(world):
    w = world("hook", "log")
    w.log(0, "CREATE VIEW dw.inner_v AS SELECT id FROM ods.a")
    w.log(0.1, "CREATE VIEW dw.v AS SELECT id FROM dw.inner_v")
    both(w, 1, COPY.replace("ods.a", "dw.v"))
    assert w.at(2).collect().gaps() == set()
    assert w.upstreams("dw.t") == ["dw.v"]
    w.log(3, "CREATE OR REPLACE VIEW dw.v AS SELECT id FROM ods.b")
    assert w.at(5).collect().gaps() == set()


@pytest.mark.parametrize(
    ("committed", "detail"),
    [
        (JOIN, "t.sql:1 adds ods.b"),
        (COPY.replace("ods.a", "ods.old"), "t.sql:1 lacks ods.a and adds ods.old"),
        (COPY.replace("id", "id + tax AS id"), "t.sql:1 takes the column id from ods.a.id and ods.a.tax"),
    ],
)
def test_sql_in_git_that_differs_from_what_runs_is_a_conflict(world, committed, detail):
    w = world("static", "log", "inventory")
    w.create("dw.t")
    w.commit("t.sql", committed)
    w.log(1, COPY)
    (gap,) = w.at(3).collect().json("gaps")
    assert (gap["kind"], gap["method"]) == ("edge_conflict", "static")
    assert detail in gap["detail"]
    assert w.upstreams("dw.t") == ["ods.a"]
    w.commit("t.sql", COPY)
    assert w.at(4).collect().gaps() == set()


def test_an_edit_is_no_conflict_unless_the_old_sql_goes_on_running(world):
    w = world("static", "log")
    w.commit("t.sql", COPY)
    w.log(1, COPY)
    w.at(2).collect()
    w.commit("t.sql", JOIN)
    assert w.at(10).collect().gaps() == set()
    assert w.at(24).gaps() == set()
    w.log(25, COPY)
    assert w.at(27).collect().gaps() == {("dw.t", "edge_conflict", "static")}
    w.log(49, JOIN)
    assert w.at(51).collect().gaps() == set()


def test_a_hot_fix_is_a_conflict_and_a_one_off_repair_is_not(world):
    w = world("static", "log")
    w.commit("t.sql", COPY)
    for day in range(4):
        w.log(day * 24, COPY)
    w.log(80, "INSERT INTO dw.t SELECT id FROM fix.rows")
    assert w.at(90).collect().gaps() == set()
    w.log(96, COPY), w.log(120, JOIN), w.log(144, JOIN)
    assert w.at(146).collect().gaps() == {("dw.t", "edge_conflict", "static")}


def test_a_backfill_script_that_never_ran_is_no_conflict(world):
    w = world("static", "log")
    w.commit("t.sql", COPY), w.commit("backfill.sql", COPY.replace("ods.a", "archive.a"))
    w.log(1, COPY)
    assert w.at(5).collect().gaps() == set()
    assert w.upstreams("dw.t") == ["ods.a"]


def test_a_table_whose_sql_is_not_in_git_lacks_the_static_method(world):
    w = world("static", "log")
    w.log(1, COPY)
    assert w.at(5).collect().gaps() == {("dw.t", "method_missing", "static")}


def test_a_run_time_target_is_a_gap_until_a_run_with_the_same_inputs_fits(world):
    w = world("static", "log", static={"tables": ["ads.day_20260302"]})
    w.commit("t.sql", "CREATE TABLE ads.day_${day} AS SELECT id FROM ods.a")
    w.log(1, "CREATE TABLE ads.day_other AS SELECT id FROM ods.b")
    assert w.at(3).collect().gaps() == {("ads.day_*", "dynamic_sql", "static")}
    w.log(4, "CREATE TABLE ads.day_20260302 AS SELECT id FROM ods.a")
    assert w.at(6).collect().gaps() == set()
    assert w.table("ads.day_20260302")["methods"]["static"]["upstreams"] == ["ods.a"]
    assert "ads.day_*" not in w.tables()


def test_a_run_time_input_is_a_gap_until_a_run_names_it(world):
    w = world("static", "log", "inventory")
    w.commit("t.sql", "INSERT INTO dw.t SELECT id FROM ods.log_${day}")
    w.create("dw.t"), w.write("dw.t", 1)
    assert ("dw.t", "dynamic_sql", "static") in w.at(3).collect().gaps()
    w.log(1, "INSERT INTO dw.t SELECT id FROM ods.log_20260302")
    w.log(25, "INSERT INTO dw.t SELECT id FROM ods.log_20260303")
    assert w.at(27).collect().gaps() == set()
    assert w.upstreams("dw.t") == ["ods.log_20260303"]


def test_partitions_that_no_run_named_are_listed(world):
    w = world("log", "inventory")
    w.create("dw.t", keys=["dt"]), w.create("ods.a", ("id", "dt"))
    w.log(1, "INSERT OVERWRITE TABLE dw.t PARTITION (dt = 'a/b') SELECT id FROM ods.a")
    w.log(2, "INSERT OVERWRITE TABLE dw.t PARTITION (dt) SELECT id, dt FROM ods.a")
    for partition, hours in (("dt=a%2Fb", 1), ("dt=x", 2), ("dt=old", -500)):
        w.add_partition("dw.t", partition, hours)
    (gap,) = w.at(3).collect().json("gaps")
    assert gap["probable_runs"] == {"dt=x": {"source": "log", "ended_at": "2026-03-02T02:00:00Z"}}
    assert w.table("dw.t")["partitions"] == [
        {"partition": "dt=a%2Fb", "methods": ["log"]},
        {"partition": "dt=x", "methods": []},
    ]
    assert w.json("status")["coverage"]["partitions"] == {"covered": 1, "total": 2}


def test_an_accepted_gap_is_not_open_until_it_expires(world):
    w = world("static", "log")
    w.log(1, COPY)
    first_seen = w.at(5).collect().json("gaps")[0]["first_seen_at"]
    assert w.run("gaps", "accept", "dw.t", "method_missing", "--reason", "a notebook", "--until", "2d").status == 0
    assert (w.gaps(), w.verdict("dw.t")) == (set(), "covered")
    assert w.json("gaps", "--all")[0]["accepted"] == {"reason": "a notebook", "until": "2026-03-04T05:00:00Z"}
    assert w.at(54).verdict("dw.t") == "partial"
    assert w.json("gaps")[0]["first_seen_at"] == first_seen
    assert "it has: method_missing" in w.run("gaps", "accept", "dw.t", "no_lineage", "--reason", "x").err
