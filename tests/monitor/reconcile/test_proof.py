"""What a record proves, and when an edge ends."""

import pytest

from tests.support.world import at, dataset, event


def with_sql(hours, inputs, outputs, sql, **keywords):
    found = event(hours, inputs, outputs, **keywords)
    found["job"]["facets"] = {"sql": {"query": sql}}
    return found


MERGE = "MERGE INTO dw.t USING raw.a ON t.id = a.id WHEN NOT MATCHED THEN INSERT (id) VALUES (a.id)"


@pytest.mark.parametrize(
    ("inputs", "outputs", "detail"),
    [(["dw.t"], ["dw.t"], "lacks raw.a"), ([], ["dw.t"], "lacks raw.a"), (["raw.a", "dw.t"], [], "lists no output")],
)
def test_an_events_own_sql_mends_its_lists_and_is_a_gap_on_the_hook(world, inputs, outputs, detail):
    site = world("hook")
    site.append("events.jsonl", with_sql(1, inputs, outputs, MERGE))
    assert site.at(9).collect().upstreams("dw.t") == ["raw.a"]
    (gap,) = site.json("gaps")
    assert (gap["kind"], gap["method"], detail in gap["detail"]) == ("edge_conflict", "hook", True)


def test_column_lineage_shows_an_input_that_the_list_lacks_whatever_its_spelling(world):
    site = world("hook")
    sources = [{"namespace": "hive://metastore:9083", "name": name, "field": "id"} for name in ("raw.a", "wh.raw.seed")]
    site.hook(1, ["wh.raw.a"], [dataset("wh.dw.t", columnLineage={"fields": {"id": {"inputFields": sources}}})])
    table = site.at(9).collect().table("wh.dw.t")
    assert (table["upstreams"], table["methods"]["hook"]["upstreams"]) == (["wh.raw.a", "wh.raw.seed"], ["wh.raw.a"])


@pytest.mark.parametrize("sql", ["TRUNCATE TABLE dw.t", "DROP TABLE dw.t"])
def test_a_statement_that_only_empties_its_output_is_no_write(world, sql):
    site = world("hook")
    site.append("events.jsonl", with_sql(1, [], ["dw.t"], sql))
    assert site.at(9).collect().table("dw.t")["last_written_at"] is None


def test_each_statements_event_wins_over_the_summary_of_its_task(world):
    site = world("hook")
    site.hook(1, ["raw.a"], ["dw.x"], job="task.1")
    site.hook(2, ["raw.b"], ["dw.y"], job="task.2")
    site.hook(2.1, ["raw.a", "raw.b"], ["dw.x", "dw.y"], job="task")
    site.at(9).collect()
    assert (site.upstreams("dw.x"), site.upstreams("dw.y")) == (["raw.a"], ["raw.b"])


def test_two_jobs_with_one_run_id_are_two_runs(world):
    site = world("hook")
    site.hook(1, ["raw.a"], ["dw.x"], job="one.load", run="same")
    site.hook(1, ["raw.b"], ["dw.y"], job="two.load", run="same")
    assert site.at(9).collect().upstreams("dw.x") == ["raw.a"]


@pytest.mark.parametrize("end", ["ABORT", "FAIL"])
def test_what_a_streaming_job_committed_stays_when_it_ends_badly(world, end):
    site = world("hook")
    for hour, kind in ((1, "START"), (2, "RUNNING"), (3, end)):
        one = event(hour, ["raw.a"], ["dw.t"], run="stream", kind=kind)
        one["job"]["facets"] = {"jobType": {"processingType": "STREAMING", "integration": "FLINK"}}
        site.append("events.jsonl", one)
    assert site.at(9).collect().upstreams("dw.t") == ["raw.a"]


@pytest.mark.parametrize(
    ("listed", "gaps"), [(["raw.a", "raw.b"], set()), (["raw.a"], {("dw.v", "edge_conflict", "hook")})]
)
def test_a_hooks_account_of_a_view_is_held_against_its_definition(world, listed, gaps):
    site = world("hook", "log")
    site.log(1, "CREATE VIEW dw.v AS SELECT a.id FROM raw.a JOIN raw.b USING (id)")
    site.hook(1.01, listed, ["dw.v"])
    table = site.at(9).collect().table("dw.v")
    assert (table["is_view"], table["upstreams"], site.gaps()) == (True, ["raw.a", "raw.b"], gaps)


@pytest.mark.parametrize(("between", "upstream"), [("SELECT 1", "raw.a"), ("DROP TABLE dw.t", "raw.b")])
def test_create_if_not_exists_writes_only_a_table_that_is_not_there(world, between, upstream):
    site = world("log")
    site.log(1, "CREATE TABLE dw.t AS SELECT id FROM raw.a")
    site.log(20, between)
    site.log(21, "CREATE TABLE IF NOT EXISTS dw.t AS SELECT id FROM raw.b")
    assert site.at(30).collect().upstreams("dw.t") == [upstream]


def test_a_swap_takes_the_new_tables_upstreams_and_keeps_its_history(world):
    site = world("log")
    site.log(1, "CREATE TABLE dw.t AS SELECT id FROM raw.old")
    site.log(2, "CREATE TABLE dw.next AS SELECT id FROM raw.new")
    site.log(2.1, "ALTER TABLE dw.t RENAME TO dw.prev")
    site.log(2.2, "ALTER TABLE dw.next RENAME TO dw.t")
    site.at(9).collect()
    assert (site.upstreams("dw.t"), site.upstreams("dw.prev")) == (["raw.new"], ["raw.old"])
    assert site.json("lineage", "dw.t", "--up", "--at", at(1.5))["tables"] == [["raw.old", "dw.t"]]


def test_a_job_that_adds_to_a_nightly_table_outlives_its_rebuild(world):
    site = world("log")
    for hour in (1, 25, 49):
        site.log(hour, "CREATE OR REPLACE TABLE dw.t AS SELECT id FROM raw.a")
    for hour in (9, 33):
        site.log(hour, "INSERT INTO dw.t SELECT id FROM raw.late")
    assert site.at(52).collect().upstreams("dw.t") == ["raw.a", "raw.late"]


def test_an_edge_that_nothing_has_ended_stays_in_impact_and_is_marked(world):
    site = world("hook", "log")
    site.hook(1, ["raw.ledger"], ["fin.close"])
    site.log(1, "INSERT INTO fin.close SELECT id FROM raw.ledger")
    (edge,) = site.at(24 * 20).collect().json("lineage", "raw.ledger", "--down")["edges"]
    assert (edge["to"], edge["stale"], edge["last_seen_at"]) == ("fin.close", True, "2026-03-02T01:00:00Z")
    assert "stale, last seen 2026-03-02 01:00" in site.run("lineage", "fin.close").out
    assert site.verdict("fin.close") == "dormant"


@pytest.mark.parametrize(
    "ending", ["DROP TABLE fin.close", "CREATE OR REPLACE TABLE fin.close AS SELECT id FROM raw.other"]
)
def test_a_drop_or_a_rebuild_ends_an_edge(world, ending):
    site = world("log")
    site.log(1, "INSERT INTO fin.close SELECT id FROM raw.ledger")
    site.log(48, ending)
    assert site.at(24 * 20).collect().json("lineage", "raw.ledger", "--down")["edges"] == []


def test_a_table_that_exists_has_its_declared_upstreams_and_no_write(world):
    site = world("static", "log", "inventory")
    site.create("fin.year")
    site.commit("year.sql", "INSERT INTO fin.year SELECT id FROM raw.a; INSERT INTO fin.planned SELECT id FROM raw.a")
    (edge,) = site.at(9).collect().json("lineage", "raw.a", "--down")["edges"]
    assert (edge["to"], edge["methods"], site.table("fin.year")["last_written_at"]) == ("fin.year", ["static"], None)


@pytest.mark.parametrize(
    ("hour", "other"), [(1, "INSERT INTO dw.t SELECT id FROM raw.a"), (470, "INSERT INTO dw.t SELECT FROM FROM (")]
)
def test_a_table_that_had_inputs_or_has_sql_that_was_not_understood_is_no_root(world, hour, other):
    site = world("log")
    site.log(hour, other)
    site.log(471, "INSERT INTO dw.t VALUES (1)")
    assert site.at(480).collect().verdict("dw.t") != "root"
