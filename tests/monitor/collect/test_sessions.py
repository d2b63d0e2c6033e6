"""One connection's USE and temporary tables do not reach another's statements."""

import pytest

from tests.collectors.formats.hive import test_server_log as hive
from tests.collectors.formats.spark import test_event_log as spark
from tests.support.site import Site
from tests.support.warehouses import upstreams


@pytest.mark.parametrize("column", ["job_name", "connection_id", "pid"])
def test_one_users_connections_are_told_apart_without_a_session_column(world, column):
    w = world("log")
    w.log(1, "USE eu", **{column: "1"})
    w.log(2, "USE us", **{column: "2"})
    w.log(3, "INSERT INTO t SELECT id FROM s", **{column: "1"})
    w.log(4, "INSERT INTO t SELECT id FROM s", **{column: "2"})
    assert upstreams(w.at(5).collect()) == {"eu.t": ["eu.s"], "us.t": ["us.s"]}


@pytest.mark.parametrize("before", ["", "default", "us"])
def test_a_rows_own_schema_outranks_a_use_that_may_be_another_connections(world, before):
    w = world("log")
    w.log(1, "/* nightly */ use eu", schema=before)
    w.log(2, "CREATE TEMPORARY VIEW v AS SELECT id FROM s", schema="us")
    w.log(3, "INSERT INTO t SELECT id FROM v", schema="us")
    assert upstreams(w.at(5).collect()) == {"us.t": ["us.s"]}


def test_a_database_that_a_load_showed_holds_for_the_rest_of_the_session(tmp_path):
    lines = hive.log(
        *hive.begin("q1", "insert into t select id from s"),
        ("main", "Loading data to table eu.t from hdfs://nn/w/eu.db/t/.hive-staging/-ext-10000"),
        hive.end("q1"),
        *hive.begin("q2", "create table u as select id from t"),
        hive.end("q2"),
    )
    (tmp_path / "hive.log").write_text("\n".join(lines) + "\n")
    site = Site(tmp_path, {"name": "log", "type": "hiveserver2-log", "path": "hive.log"})
    site.now = "2026-03-02T00:00:00Z"
    assert upstreams(site.collect()) == {"eu.t": ["eu.s"], "eu.u": ["eu.t"]}


@pytest.mark.parametrize(
    "statements",
    [
        ["CREATE TEMPORARY VIEW v AS SELECT id, dt FROM s.a", "create or replace temp view `V` AS SELECT * FROM s.b"],
        ["-- mine\nCREATE TEMP VIEW v AS SELECT id, dt FROM s.b"],
        ["CACHE LAZY TABLE v AS SELECT id, dt FROM s.b"],
    ],
)
def test_on_a_shared_spark_server_the_plan_says_what_a_temporary_view_read(tmp_path, statements):
    command = spark.plan(("Execute CreateViewCommand", "Output: []"))
    steps = [*((command, sql) for sql in statements), (spark.insert("x"), "INSERT INTO s.x SELECT id, dt FROM v")]
    lines = spark.application()
    for number, (plan, sql) in enumerate(steps):
        lines += [spark.start(number, plan, sql, spark.THRIFT), spark.end(number)]
    (tmp_path / "app-1").write_text("\n".join(lines) + "\n")
    site = Site(tmp_path, {"name": "log", "type": "spark-event-log", "path": "app-1"})
    site.now = "1970-01-02T00:00:00Z"
    assert upstreams(site.collect()) == {"s.x": ["s.a"]}
