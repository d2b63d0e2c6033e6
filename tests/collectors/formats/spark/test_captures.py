"""The Spark captures against their truth.json."""

import json
from functools import cache

import pytest

from collectors.formats.spark.event_log import SparkEventLog
from collectors.model.facts import WRITE_KINDS, Basis, Kind, Status
from collectors.model.format import NoOptions, Settings
from collectors.model.names import is_path, partition_name
from collectors.transports.files.tailing import TailingTransport
from tests.support.decoding import decode, decode_with_any_cut, errors, observations

# A plan shows the table under a view.
EXPANDED = ("dwd.v_paid_order", "dwd.dwd_order_detail")


@cache
def streams(folder):
    found = {}
    for chunk in TailingTransport(str(folder), SparkEventLog(Settings(), NoOptions())).read({}):
        assert not chunk.problem
        found.setdefault(chunk.stream, []).extend(record.text for record in chunk.records)
    return [found[stream] for stream in sorted(found) if found[stream]]


@cache
def facts(folder):
    return [fact for lines in streams(folder) for fact in decode(SparkEventLog, lines)]


@pytest.fixture(params=["spark-3.5", "spark-4"])
def capture(request, captures):
    return captures / request.param


def table_writes(seen):
    return [w for w in seen.writes if not w.lineage.temporary and not is_path(w.lineage.target)]


def paired(capture, folder="log", source=""):
    """Each statement that changed a table, with its observation. Both are in the order they ran."""
    statements = json.loads((capture / "truth.json").read_text())["statements"]
    true = [s for s in statements if s["status"] == "success" and s["outputs"] and source in s["source"]]
    seen = [o for o in observations(facts(capture / folder)) if o.status is Status.SUCCEEDED]
    return list(zip(true, filter(table_writes, seen), strict=True))


def expanded(names):
    return sorted({name.replace(*EXPANDED) for name in names})


def edges(seen):
    return {
        f"{write.lineage.target}.{origin.column}": [".".join(source) for source in origin.sources]
        for write in seen.writes
        for origin in write.lineage.columns
        if origin.sources
    }


def true_edges(statement):
    return {column: expanded(sources) for column, sources in statement["columns"].items() if sources}


def test_every_line_is_understood_wherever_the_log_is_cut(capture):
    applications = streams(capture / "log")
    assert len(applications) == 10
    assert [errors(decode_with_any_cut(SparkEventLog, lines)) for lines in applications] == [[]] * 10


def test_each_statement_is_one_observation_with_its_true_tables(capture):
    for true, seen in paired(capture):
        inputs = {name for write in seen.writes for name in write.lineage.inputs if not is_path(name)}
        assert sorted(write.lineage.target for write in seen.writes) == true["outputs"]
        assert sorted(inputs) == expanded(true["inputs"])
        assert seen.basis is Basis.EXECUTED


def test_plans_give_every_true_column_edge_and_no_other(capture):
    for true, seen in paired(capture):
        assert edges(seen) == true_edges(true), true["id"]


def test_partitions_are_named_or_counted(capture):
    for true, seen in paired(capture):
        for write in seen.writes:
            expected = true["partitions"].get(write.lineage.target, [])
            named = sorted(map(partition_name, write.partitions.named))
            if write.partitions.dynamic_keys:
                assert write.partitions.count == len(expected)
                assert named in ([], expected)
            else:
                assert (named, write.partitions.count) == (expected, None)


def test_only_spark_4_names_dynamic_partitions(capture):
    dynamic = [w.partitions for _, seen in paired(capture) for w in seen.writes if w.partitions.dynamic_keys]
    assert sum(partitions.count for partitions in dynamic) == 21
    assert sum(len(partitions.named) for partitions in dynamic) == {"spark-3.5": 0, "spark-4": 12}[capture.name]


def test_the_cli_gives_sql_and_pyspark_does_not(capture):
    for true, seen in paired(capture):
        assert (seen.sql is not None) == true["source"].endswith(".sql")
        assert seen.job == true["source"].rpartition("/")[2].partition(".")[0]
        assert (seen.user, seen.engine) == ("etl", "spark")
        assert seen.started_at <= seen.ended_at


def test_only_the_dataframe_api_makes_dataframe_writes(capture):
    kinds = {w.lineage.target: w.lineage.kind for t, o in paired(capture) for w in o.writes if not o.sql}
    assert kinds == {
        "ads.ads_user_profile": Kind.DATAFRAME,
        "ads.ads_category_day": Kind.DATAFRAME,
        "ads.ads_sku_202601": Kind.CTAS,
    }


def test_run_ids_are_distinct(capture):
    ids = [seen.run_id for seen in observations(facts(capture / "log"))]
    assert len(set(ids)) == len(ids)


def test_each_logged_failure_is_reported_once(capture):
    failed = [seen.job for seen in observations(facts(capture / "log")) if seen.status is Status.FAILED]
    # Spark 3.5 logs nothing of a statement that fails analysis.
    in_analysis = ["user_profile", "50_dq_coupon"] if capture.name == "spark-4" else []
    assert failed == [*in_analysis, "51_dq_amount"]


def test_a_query_reads_the_partitions_left_after_pruning(capture):
    [[read]] = [seen.reads for seen in observations(facts(capture / "log")) if seen.reads]
    assert read.name == "ads.ads_big_order"
    assert list(map(partition_name, read.partitions)) == [
        "dt=2026-01-02/category=accessory",
        "dt=2026-01-02/category=device",
    ]


def test_no_write_waits_for_the_application_to_end(capture):
    for lines in streams(capture / "log"):
        assert "ApplicationEnd" in lines[-1]
        assert observations(decode(SparkEventLog, lines[:-1])) == observations(decode(SparkEventLog, lines))


def test_raised_print_limits_give_the_same_columns(captures):
    pairs = paired(captures / "spark-3.5", "extra/lz4", "20_dwd")
    assert len(pairs) == 5
    for true, seen in pairs:
        assert edges(seen) == true_edges(true)
        assert seen.writes[0].lineage.kind in WRITE_KINDS
