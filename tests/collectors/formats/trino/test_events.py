import gzip
import json

import pytest

from collectors.formats.trino.events import TrinoEvents
from collectors.model.facts import Kind, Origin, Partitions, Status
from tests.support.decoding import decode, errors, observations

ORDERS = {"catalogName": "hive", "schema": "raw", "table": "orders"}
CLEAN = {"catalogName": "hive", "schema": "dw", "table": "clean"}


def event(query="INSERT INTO clean SELECT * FROM raw.orders", state="FINISHED", inputs=(ORDERS,), output=CLEAN, **rest):
    metadata = {"queryId": "q1", "query": query, "queryState": state} | rest.pop("metadata", {})
    io = {"inputs": inputs, "output": output}
    return json.dumps({"metadata": metadata, "ioMetadata": io, "endTime": "2026-01-01T00:00:01Z"} | rest)


def one(text):
    (observation,) = decode(TrinoEvents, [text])
    return observation


@pytest.mark.parametrize(
    ("told", "partitions"),
    [
        ('[ "dt=1/c=a%2Fb" ]', Partitions(((("dt", "1"), ("c", "a/b")),), ("dt", "c"), count=1)),
        ('{"partitionNames": ["dt=1"]}', Partitions(((("dt", "1"),),), ("dt",), count=1)),
        ("[ ]", Partitions(count=0)),
        ('[ "" ]', Partitions()),
        ("null", Partitions()),
        ('[ "s3://lake/t/data/day=1/a.parquet" ]', Partitions()),
        ("a connector's own text", Partitions()),
    ],
)
def test_written_partitions_come_from_the_connectors_metadata(told, partitions):
    assert one(event(output=CLEAN | {"connectorOutputMetadata": told})).writes[0].partitions == partitions


def test_a_partition_list_that_was_too_long_is_no_empty_run():
    output = CLEAN | {"connectorOutputMetadata": "[]", "jsonLengthLimitExceeded": True}
    assert one(event(output=output)).writes[0].partitions == Partitions()


def test_a_column_without_sources_is_a_constant_except_in_a_merge():
    output = CLEAN | {"columns": [{"columnName": "n", "sourceColumns": []}]}
    assert one(event(output=output)).writes[0].lineage.columns == (Origin("n"),)
    assert one(event("MERGE INTO clean USING x", output=output)).writes[0].lineage.columns == ()


@pytest.mark.parametrize("end", [1767225601.0, 1767225601000, {"epochSecond": 1767225601, "nano": 0}])
def test_prestos_spellings_are_read(end):
    source = {"tableName": "hive.raw.orders", "columnName": "id"}
    observation = one(event(output=CLEAN | {"columns": [{"columnName": "id", "sourceColumns": [source]}]}, endTime=end))
    assert observation.ended_at == 1767225601000
    assert observation.writes[0].lineage.inputs == ("hive.raw.orders",)
    assert observation.writes[0].lineage.columns == (Origin("id", (("hive.raw.orders", "id"),)),)


def test_explain_writes_nothing_unless_it_analyzes():
    assert one(event("EXPLAIN INSERT INTO clean SELECT 1")).writes == ()
    assert one(event("/* x */ EXPLAIN ANALYZE INSERT INTO clean SELECT 1")).writes[0].lineage.kind is Kind.INSERT


def test_a_prepared_statement_counts_as_what_it_runs():
    observation = one(event("EXECUTE s USING 1", metadata={"preparedQuery": "DELETE FROM clean WHERE id = ?"}))
    assert observation.writes[0].lineage.kind is Kind.DELETE


def test_a_failed_query_writes_nothing():
    observation = one(event(state="FAILED"))
    assert (observation.status, observation.writes) == (Status.FAILED, ())


def test_a_drop_is_left_to_the_sql_engine_with_the_sessions_schema():
    sql = one(event("DROP TABLE t", output=None, context={"catalog": "hive", "schema": "dw"})).sql
    assert (sql.text, sql.default_catalog, sql.default_schema) == ("DROP TABLE t", "hive", "dw")


def test_the_engines_own_tables_are_no_reads():
    inputs = [ORDERS | {"table": "orders$partitions"}, ORDERS | {"schema": "information_schema"}]
    assert [read.name for read in one(event("SELECT 1", inputs=inputs, output=None)).reads] == ["hive.raw.orders"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (event()[:-20], "invalid_json"),
        ('{"metadata": {}}', "invalid_event"),
        (event(state="PONDERING"), "invalid_event"),
        (event(endTime="soon"), "invalid_event"),
        (event(ioMetadata=None), "invalid_event"),
    ],
)
def test_a_bad_event_is_a_failure(text, error):
    assert errors(decode(TrinoEvents, [text])) == [error]


def test_a_large_event_is_kept_without_its_plans(captures):
    text = gzip.decompress((captures / "trino-434/hook/large_event.json.gz").read_bytes()).decode()
    (observation,) = observations(decode(TrinoEvents, [text]))
    assert observation.writes[0].partitions.count == 3
    assert json.loads(observation.raw)["ioMetadata"] == json.loads(text)["ioMetadata"]
    assert len(observation.raw) < len(text) / 20
