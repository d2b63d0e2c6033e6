"""What plans alone give, on real output beyond the captures."""

import tomllib

import msgspec
import pytest

from collectors.formats.spark.event_log import SparkEventLog
from collectors.model.facts import Basis, Partitions, Read, Skip
from tests.support.decoding import decode_with_any_cut, errors, observations
from tests.support.paths import DATA

FIXTURES = DATA / "spark-plans"
CASES = tomllib.loads((FIXTURES / "shapes.toml").read_text())


@pytest.fixture(scope="module")
def facts():
    return decode_with_any_cut(SparkEventLog, (FIXTURES / "shapes-3.5.3.jsonl").read_text().splitlines())


def described(facts, description):
    return [seen for seen in observations(facts) if seen.raw.partition("\n")[0] == description]


def dotted(columns):
    return [".".join(column) for column in columns]


@pytest.mark.parametrize("description", CASES)
def test_a_plan_gives_its_statements_lineage(facts, description):
    usual = {"target": "s.o", "kind": "insert", "inputs": ["s.a"], "basis": "EXECUTED", "status": "succeeded"}
    expected = usual | {"temporary": False} | CASES[description]
    del expected["ran"]
    expected["partitions"] = msgspec.convert(expected.get("partitions", {}), Partitions)
    [seen] = described(facts, description)
    [write] = seen.writes
    lineage = write.lineage
    found = {
        "target": lineage.target,
        "kind": lineage.kind,
        "inputs": list(lineage.inputs),
        "basis": seen.basis.name,
        "status": seen.status,
        "temporary": lineage.temporary,
        "partitions": write.partitions,
        "columns": {origin.column: dotted(origin.sources) for origin in lineage.columns},
        "indirect": dotted(lineage.indirect),
        "schema": list(lineage.schema),
    }
    assert {key: found[key] for key in expected} == expected


def test_no_statement_is_a_failure(facts):
    assert errors(facts) == []


def test_a_job_description_is_never_taken_for_sql(facts):
    assert [seen.raw for seen in observations(facts) if seen.sql] == []


def test_creating_a_table_that_exists_writes_nothing(facts):
    assert described(facts, "ctas exists") == []
    assert Skip("table to create already existed") in facts


@pytest.mark.parametrize(("description", "table"), [("noop", "s.b"), ("cache table", "s.h")])
def test_a_write_that_stores_nothing_only_reads(facts, description, table):
    [seen] = described(facts, description)
    assert (seen.writes, seen.reads, seen.basis) == ((), (Read(table),), Basis.EXECUTED)


def test_each_branch_of_a_multi_insert_has_its_own_outcome(facts):
    found = [(seen.writes[0].lineage.target, seen.status) for seen in described(facts, "multi")]
    assert found == [("s.o", "succeeded"), ("s.h", "failed")]


def test_a_streaming_batch_invents_no_dataset_from_its_files(facts):
    assert Skip("streaming batch whose plan names no sink") in facts
    assert not any("part-" in read.name for seen in observations(facts) for read in seen.reads)
