import contextlib
import csv
import json
import sqlite3

import pytest

from collectors.formats.trino.default_schemas import DefaultSchemas
from collectors.formats.trino.queries import Options, TrinoQueries
from collectors.model.facts import Skip
from collectors.model.format import Settings
from collectors.model.records import Record
from tests.support.decoding import errors
from tests.support.site import Site


def facts_of(*queries, settings=None, **cells):
    decoder, state = TrinoQueries(settings or Settings(), Options()), DefaultSchemas()
    rows = [{"query_id": f"q{n}", "state": "FINISHED", "query": query} | cells for n, query in enumerate(queries)]
    return [fact for row in rows for fact in decoder.decode(Record(json.dumps(row), "file:1", row), state)]


@pytest.mark.parametrize(
    ("queries", "place"),
    [
        (["USE hive.mart", "INSERT INTO t SELECT 1"], ("hive", "mart")),
        (["USE hive.mart", "USE dw", "INSERT INTO t SELECT 1"], ("hive", "dw")),
        (["CREATE TABLE hive.dw.t (a int)", "USE hive.mart", "-- daily\nINSERT INTO t SELECT 1"], ("hive", "dw")),
        (["SELECT * FROM hive.a.t JOIN hive.b.t ON true", "USE hive.b", "DELETE FROM t"], ("hive", "b")),
        (['SELECT * FROM "lake"."dw"."T"', "INSERT INTO dw.t SELECT 1"], ("lake", "dw")),
        (["INSERT INTO hive.dw.t SELECT * FROM raw.u"], ("hive", "dw")),
    ],
)
def test_the_sessions_schema_is_worked_out_from_earlier_queries(queries, place):
    sql = facts_of(*queries)[-1].sql
    assert (sql.default_catalog, sql.default_schema) == place


def test_a_write_whose_schema_nothing_tells_is_a_failure_and_no_invented_table():
    assert errors(facts_of("INSERT INTO t SELECT 1")) == ["unknown_schema"]
    (configured,) = facts_of("INSERT INTO t SELECT 1", settings=Settings(default_catalog="hive", default_schema="dw"))
    assert configured.sql.default_schema == "dw"


@pytest.mark.parametrize(
    "table", ["system.runtime.queries", "hive.information_schema.tables", 'hive.dw."t$partitions"']
)
def test_reads_of_the_engines_own_tables_are_skipped(table):
    assert facts_of(f"SELECT * FROM {table}") == [Skip("read of the engine's own tables")]


@pytest.mark.parametrize(
    ("cells", "error"),
    [({"state": "PONDERING"}, "unknown_status"), ({"end": "soon"}, "invalid_time"), ({"query": ""}, "malformed_row")],
)
def test_a_bad_row_is_a_failure(cells, error):
    assert errors(facts_of("SELECT 1", **cells)) == [error]


def test_polling_a_database_counts_each_query_once(captures, tmp_path):
    with (captures / "trino-434/log/runtime_queries.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    with contextlib.closing(sqlite3.connect(tmp_path / "trino.db")) as db, db:
        db.execute(f"CREATE TABLE queries ({', '.join(map(json.dumps, header))})")
        db.executemany(f"INSERT INTO queries VALUES ({', '.join('?' * len(header))})", reversed(rows))
    site = Site(tmp_path, {"name": "log", "type": "trino-queries", "url": "sqlite:///trino.db", "table": "queries"})
    (source,) = site.collect().collect().json("status")["sources"]
    assert (source["records"], source["failures"]) == (25, 0)
