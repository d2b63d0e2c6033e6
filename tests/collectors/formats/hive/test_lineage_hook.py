import json

import pytest

from collectors.formats.hive.lineage_hook import HiveLineage
from collectors.model.facts import Basis, Lineage, Origin, Read, Sql, SqlUse
from collectors.model.times import parse_time
from tests.support.decoding import decode, decode_with_any_cut, errors, observations, rejection

PREFIX = "2026-03-01T10:00:00,123  INFO [main] hooks.LineageLogger: "


def event(*edges, **fields):
    """Each edge is (sources, targets) and maybe its other fields. A source of two parts is a TABLE."""
    names = sorted({name for sources, targets, *_ in edges for name in sources + targets})
    tables = {name for sources, *_ in edges for name in sources if name.count(".") == 1}
    document = {
        "version": "1.0",
        "queryText": "insert ...",
        "edges": [
            {
                "sources": [names.index(name) for name in sources],
                "targets": [names.index(name) for name in targets],
                "edgeType": "PROJECTION",
            }
            | (more[0] if more else {})
            for sources, targets, *more in edges
        ],
        "vertices": [
            {"id": index, "vertexType": "TABLE" if name in tables else "COLUMN", "vertexId": name}
            for index, name in enumerate(names)
        ],
    }
    return json.dumps(document | fields, separators=(",", ":"))


COPY = event((["d.a.x"], ["d.t.x"]))


def one(line):
    (observation,) = decode(HiveLineage, [line])
    return observation


def lineages(*edges):
    return [write.lineage for write in one(event(*edges)).writes]


@pytest.mark.parametrize(
    "line",
    [
        COPY,
        json.dumps(json.loads(COPY), sort_keys=True),
        PREFIX + COPY,
        "2016-03-01 10:00:00,123 INFO  [Pool: T-4]: hooks.LineageLogger (LineageLogger.java:run(1)) - " + COPY,
        "Mar  1 10:00:00 host hive[12]: {pod=a} " + COPY + " (LineageLogger.java:193)",
    ],
)
def test_an_event_is_read_behind_any_prefix(line):
    assert [write.lineage.inputs for write in one(line).writes] == [("d.a",)]


def test_the_sql_is_passed_on_for_hints_only():
    found = one(event(database="Sales", user="etl"))
    assert found.sql == Sql("insert ...", SqlUse.HINTS, default_schema="sales")
    assert (found.basis, found.engine, found.user, found.writes) == (Basis.HOOK, "hive", "etl", ())


def test_times_come_from_the_event_then_from_the_prefix():
    timed = one(PREFIX + event(timestamp=1000, duration=250))
    assert (timed.started_at, timed.ended_at) == (1_000_000, 1_000_250)
    assert one(PREFIX + COPY).ended_at == parse_time("2026-03-01T10:00:00.123Z")
    assert (one(COPY).started_at, one(COPY).ended_at) == (None, None)


def test_each_target_of_a_multi_insert_has_its_own_inputs():
    found = lineages((["d.a.x"], ["d.t.x"]), (["d.b.y"], ["d.u.y"]))
    assert [(each.target, each.inputs) for each in found] == [("d.t", ("d.a",)), ("d.u", ("d.b",))]


def test_a_predicate_gives_inputs_and_indirect_columns_but_no_origin():
    found = lineages((["d.a.x"], ["d.t.x"]), (["d.b.k"], ["d.t.x"], {"edgeType": "PREDICATE"}))
    origins = (Origin("x", (("d.a", "x"),)),)
    assert found == [Lineage("d.t", inputs=("d.a", "d.b"), columns=origins, indirect=(("d.b", "k"),))]


def test_a_count_is_a_known_constant_but_a_column_without_sources_is_unknown():
    found = lineages((["d.a"], ["d.t.n"]), ([], ["d.t.lost"]), (["_dummy_database._dummy_table"], ["d.t.c"]))
    assert found == [Lineage("d.t", inputs=("d.a",), columns=(Origin("n"),))]


@pytest.mark.parametrize("expression", ["compute_stats(d.a.y, 'hll')", "compute_bit_vector_hll(d.a.y)"])
def test_statistics_edges_are_dropped(expression):
    found = lineages((["d.a.x"], ["d.t.x"]), (["d.a.y"], ["d.t.x", "y"], {"expression": expression}))
    assert found == lineages((["d.a.x"], ["d.t.x"]))


def test_a_select_is_a_read():
    found = one(event((["d.a.x"], ["a.x"]), (["d.b"], ["_c1"])))
    assert (found.writes, found.reads) == ((), (Read("d.a"), Read("d.b")))


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (COPY[:60], "invalid_json"),
        (PREFIX + COPY[:12], "invalid_json"),
        ('{"version":"1.0","queryText":"select \'a\'', "invalid_json"),
        ("garbage", "invalid_event"),
        ('{"other": 1}', "invalid_event"),
        (COPY.replace('"sources":[0]', '"sources":[9]'), "invalid_event"),
        (event(version="2.0"), "unknown_version"),
        (json.dumps({"logger": "LineageLogger", "message": COPY}), "invalid_event"),
        (PREFIX + "Failed to log lineage graph, query is not affected", "hook_failed"),
        ("Result schema has 2 fields, but we don't get as many dependencies", "hook_failed"),
    ],
)
def test_a_bad_line_is_a_failure_and_its_neighbours_are_read(line, error):
    facts = decode_with_any_cut(HiveLineage, [COPY, line, COPY])
    assert (errors(facts), len(observations(facts))) == ([error], 2)


def test_sql_that_quotes_an_event_or_a_failure_is_neither():
    driver = "2026-03-01T10:00:00,123  INFO [main] ql.Driver: Compiling command(queryId=q): "
    lines = [f"{driver}select '{COPY}',", f"  '{COPY}' as a,", "  'Failed to log lineage graph'"]
    facts = decode(HiveLineage, lines)
    assert (observations(facts), errors(facts)) == ([], [])


def test_only_a_file_of_another_sort_is_rejected():
    for head in ("", COPY[:30], f"garbage\n{COPY}\n", "2026-03-01T10:00:00,123  INFO [main] a.B: hello\n"):
        assert rejection(HiveLineage, head) is None
    assert "neither" in rejection(HiveLineage, '{"eventType": "START"}\n')


def test_the_whole_log_gives_what_the_hooks_own_log_does_and_query_ids_too(captures):
    capture = captures / "hive-2.3"
    facts = decode_with_any_cut(HiveLineage, (capture / "log/hive.log").read_text().splitlines())
    alone = decode(HiveLineage, (capture / "hook/lineage.log").read_text().splitlines())
    assert errors(facts) == []
    assert [(each.writes, each.reads) for each in observations(facts)] == [(e.writes, e.reads) for e in alone]
    assert len({each.engine_run_id for each in observations(facts)} - {""}) == 19


def test_the_capture_differs_from_the_truth_only_at_views_and_a_temporary_table(captures):
    capture = captures / "hive-2.3"
    truth, found = {}, {}
    for statement in json.loads((capture / "truth.json").read_text())["statements"]:
        for output in statement["outputs"] if statement["status"] == "success" else ():
            truth.setdefault(output, set()).update(statement["inputs"])
    for observation in decode(HiveLineage, (capture / "hook/lineage.log").read_text().splitlines()):
        for write in observation.writes:
            found.setdefault(write.lineage.target, set()).update(write.lineage.inputs)
    assert found.pop("default.tmp_sku_sales")
    assert found.pop("dws.dws_sku_day") < truth["dws.dws_sku_day"]
    view = "dwd.v_paid_order"
    assert found == {table: truth[table] - {view} | (truth[view] if view in truth[table] else set()) for table in found}


@pytest.mark.parametrize(("version", "events", "warnings"), [("2.0", 66, 0), ("3.1", 67, 30), ("4.0-snapshot", 65, 3)])
def test_every_event_in_hives_own_test_output_is_read(shared, version, events, warnings):
    paths = sorted((shared / "samples/hive" / version).iterdir())
    facts = [fact for path in paths for fact in decode(HiveLineage, path.read_text().splitlines())]
    assert (len(observations(facts)), errors(facts)) == (events, ["hook_failed"] * warnings)
    targets = {write.lineage.target for each in observations(facts) for write in each.writes}
    assert {target.partition(".")[0] for target in targets} == {"default"}
