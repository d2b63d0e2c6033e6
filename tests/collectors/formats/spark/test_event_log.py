"""The order of events, on written examples. Connectors' plans follow their source code."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.formats.spark.event_log import SparkEventLog, State
from collectors.model.facts import Basis, Kind, Partitions, Read, Skip, Status
from collectors.model.format import NoOptions, Settings
from collectors.model.records import Record
from tests.support.decoding import decode, decode_with_any_cut, errors, observations, rejection

UI = "org.apache.spark.sql.execution.ui.SparkListener"
CLI = "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver.processLine(SparkSQLCLIDriver.scala:613)"
THRIFT = "org.apache.spark.sql.hive.thriftserver.SparkExecuteStatementOperation$$anon$2.run(X.scala:1)"
API = "org.apache.spark.sql.SparkSession.sql(SparkSession.scala:659)"
SCAN = ("Scan parquet spark_catalog.s.a", "Output [2]: [id#1, dt#2]")
MULTI = "FROM s.a INSERT INTO s.x SELECT id, dt INSERT INTO s.y SELECT id, dt -- INSERT INTO s.z"
ICEBERG = "org.apache.iceberg.spark.SparkCatalog"
DELTA = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
APPLICATION_END = json.dumps({"Event": "SparkListenerApplicationEnd", "Timestamp": 9})


def plan(*nodes):
    """The formatted text of a chain of (title, details) nodes, the root first."""
    tree = (f"{'   ' * (at - 1)}{'+- ' * bool(at)}{title} ({at + 1})" for at, (title, _) in enumerate(nodes))
    blocks = (f"({at + 1}) {title}\n{details}" for at, (title, details) in enumerate(nodes))
    return "== Physical Plan ==\n" + "\n".join(tree) + "\n\n\n" + "\n\n".join(blocks) + "\n\n"


def insert(table, spec=""):
    arguments = f"`spark_catalog`.`s`.`{table}`, Serde, {spec}false, false, [id, dt]"
    return plan(("Execute InsertIntoHiveTable", f"Input: []\nArguments: {arguments}"), SCAN)


def application(name="nightly", attempt=None, **properties):
    begun = {"App Name": name, "App ID": "app-1", "User": "etl", "App Attempt ID": attempt}
    return [
        json.dumps({"Event": "SparkListenerEnvironmentUpdate", "Spark Properties": properties}),
        json.dumps({"Event": "SparkListenerApplicationStart", **begun}),
    ]


def start(number, text, description="sql at Job.scala:1", stack=CLI, **fields):
    event = {"executionId": number, "rootExecutionId": number, "time": 1000 + number, "details": stack}
    event |= {"description": description, "physicalPlanDescription": text} | fields
    return json.dumps({"Event": f"{UI}SQLExecutionStart", **event})


def end(number, error=""):
    event = {"executionId": number, "time": 2000 + number, "errorMessage": error}
    return json.dumps({"Event": f"{UI}SQLExecutionEnd", **event})


def read(*lines, **settings):
    return decode_with_any_cut(SparkEventLog, [*application(**settings), *lines])


def outcomes(facts):
    return [
        (seen.status, [write.lineage.target for write in seen.writes], seen.sql is not None)
        for seen in observations(facts)
    ]


def test_a_multi_insert_is_reported_once_when_its_last_branch_ends():
    facts = read(start(0, insert("x"), MULTI), end(0), start(1, insert("y"), MULTI), end(1))
    assert outcomes(facts) == [(Status.SUCCEEDED, ["s.x", "s.y"], True)]


def test_a_multi_insert_that_fails_halfway_gives_no_sql_for_the_part_that_ran():
    facts = read(start(0, insert("x"), MULTI), end(0), start(1, insert("y"), MULTI), end(1, "boom"))
    assert outcomes(facts) == [(Status.SUCCEEDED, ["s.x"], False), (Status.FAILED, ["s.y"], False)]
    assert [seen.run_id for seen in observations(facts)] == ["app-1/0", "app-1/1"]


@pytest.mark.parametrize("later", [APPLICATION_END, start(5, plan(SCAN), time=10**7)])
def test_a_multi_insert_whose_next_branch_never_starts_keeps_the_first(later):
    facts = read(start(0, insert("x"), MULTI), end(0), later)
    assert outcomes(facts) == [(Status.SUCCEEDED, ["s.x"], False)]


def test_the_same_statement_run_twice_is_two_runs():
    sql = "INSERT INTO s.x SELECT * FROM s.a"
    facts = read(start(0, insert("x"), sql), end(0), start(1, insert("x"), sql), end(1))
    assert outcomes(facts) == [(Status.SUCCEEDED, ["s.x"], True)] * 2


def test_concurrent_executions_stay_apart():
    facts = read(start(0, insert("x")), start(1, insert("y")), end(1, "boom"), end(0))
    assert outcomes(facts) == [(Status.FAILED, ["s.y"], False), (Status.SUCCEEDED, ["s.x"], False)]


def test_a_query_run_to_infer_a_schema_does_not_claim_the_statements_write():
    sql = "INSERT INTO s.x SELECT * FROM csv.`/in`"
    facts = read(start(0, plan(SCAN), sql), end(0), start(1, insert("x"), sql), end(1, "boom"))
    assert outcomes(facts) == [(Status.SUCCEEDED, [], False), (Status.FAILED, ["s.x"], True)]


def test_an_execution_that_never_ends_is_reported_as_started():
    [seen] = observations(read(start(0, insert("x")), APPLICATION_END))
    assert (seen.status, seen.ended_at, seen.writes[0].lineage.target) == (Status.STARTED, None, "s.x")


def test_executions_that_never_end_neither_pile_up_nor_vanish():
    decoder, state = SparkEventLog(Settings(), NoOptions()), State()
    text = insert("x") + "x" * 50_000
    facts = [fact for at in range(300) for fact in decoder.decode(Record(start(at, text), "f"), state)]
    assert len(observations(facts)) == 100
    assert len(state.open) == 200
    assert len(msgspec.json.encode(state.open[0])) < 5000


def test_an_end_without_a_start_is_a_failed_run_or_a_skip():
    facts = read(end(0, "[UNRESOLVED_COLUMN] x"), end(1))
    assert outcomes(facts) == [(Status.FAILED, [], False)]
    assert facts[-1] == Skip("end of an execution whose start is not in the log")


@pytest.mark.parametrize(("result", "status"), [("JobFailed", "failed"), ("JobSucceeded", "succeeded")])
def test_before_spark_3_4_the_last_job_decides_the_outcome(result, status):
    job = {"Event": "SparkListenerJobStart", "Job ID": 7, "Properties": {"spark.sql.execution.id": "0"}}
    ended = {"Event": "SparkListenerJobEnd", "Job ID": 7, "Job Result": {"Result": result}}
    facts = read(start(0, insert("x"), rootExecutionId=None), json.dumps(job), json.dumps(ended), end(0, None))
    assert outcomes(facts) == [(status, ["s.x"], False)]


@pytest.mark.parametrize(
    ("description", "stack", "is_sql"),
    [
        ("/* dbt */ insert into s.x select * from s.a", THRIFT, True),
        ("insert into s.x select * from s.a", API, False),
        ("insert into s.other select * from s.a", CLI, False),
        ("insert into s.x select * from s.a whe...", CLI, False),
        ("create at Job.scala:12", "", False),
        ("nightly load of x", CLI, False),
    ],
)
def test_only_a_front_ends_whole_statement_is_sql(description, stack, is_sql):
    assert outcomes(read(start(0, insert("x"), description, stack), end(0)))[0][2] is is_sql


def test_sql_that_spark_cut_at_its_limit_is_not_used():
    sql = "insert into s.x select * from s.a"
    facts = read(start(0, insert("x"), sql), end(0), **{"spark.sql.event.truncate.length": str(len(sql))})
    assert outcomes(facts) == [(Status.SUCCEEDED, ["s.x"], False)]


def test_the_plan_shows_the_database_of_unqualified_names():
    [seen] = observations(read(start(0, insert("x"), "insert into s.x select * from a"), end(0)))
    assert (seen.sql.default_schema, seen.sql.session) == ("s", "app-1")


@pytest.mark.parametrize(("stack", "followed"), [(CLI, True), (THRIFT, False)])
def test_use_is_followed_unless_connections_share_the_application(stack, followed):
    facts = read(start(0, plan(("SetCatalogAndNamespace", "Arguments: x")), "USE s", stack), end(0))
    assert bool(observations(facts)) is followed


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("orders", "orders"),
        ("orders_2026-01-02", "orders_*"),
        ("SparkSQL::10.0.0.7", ""),
        ("pyspark-shell", ""),
    ],
)
def test_the_job_is_a_name_that_recurs(name, job):
    [seen] = observations(read(start(0, insert("x")), end(0), name=name))
    assert (seen.job, seen.job_run) == (job, "app-1")


def test_attempts_of_one_application_have_their_own_runs():
    [seen] = observations(read(start(0, insert("x")), end(0), attempt="2"))
    assert (seen.run_id, seen.job_run) == ("app-1/2/0", "app-1")


def test_engine_properties_stay_out_of_the_evidence():
    began = start(0, insert("x"), modifiedConfigs={"token": "hunter2"})
    [seen] = observations(read(began, end(0), password="hunter2"))
    assert "InsertIntoHiveTable" in seen.raw
    assert "hunter2" not in seen.raw


def test_created_partitions_go_to_the_write_that_they_fit_in_the_tables_key_order():
    created = {"Event": "a.CreatePartitionsEvent", "database": "s", "name": "x"}
    created["partSpecs"] = [{"zone": "eu", "dt": "1"}, {"zone": "us", "dt": "2"}]
    facts = read(start(0, insert("x", "[dt=None, zone=Some(eu)], ")), json.dumps(created), end(0))
    assert observations(facts)[0].writes[0].partitions == Partitions(
        named=((("dt", "1"), ("zone", "eu")),), dynamic_keys=("dt",), fixed=(("zone", "eu"),)
    )


def test_a_cut_list_of_pruned_partitions_names_none():
    relation = "HiveTableRelation [`s`.`a`, Pruned Partitions: [(dt=1), (dt=2...], [(dt#2 > 0)]"
    facts = read(start(0, plan(("Scan hive s.a", f"Output: []\nArguments: {relation}"))), end(0))
    assert observations(facts)[0].reads == (Read("s.a"),)


def test_cut_target_names_that_differ_from_the_querys_give_no_columns():
    text = insert("x").replace("[id, dt]", "[key, ... 1 more fields]")
    [seen] = observations(read(start(0, text), end(0)))
    assert (seen.writes[0].lineage.inputs, seen.writes[0].lineage.columns) == (("s.a",), ())


def test_a_truncated_plan_text_gives_way_to_the_plan_tree():
    tree = {"nodeName": "Execute InsertIntoHiveTable", "children": [{"nodeName": SCAN[0]}]}
    tree["simpleString"] = "Execute InsertIntoHiveTable `s`.`x`, Serde, false, false, [id, dt]"
    [seen] = observations(read(start(0, insert("x")[:150] + "... 80 more characters", sparkPlanInfo=tree), end(0)))
    assert (seen.writes[0].lineage.target, seen.writes[0].lineage.inputs) == ("s.x", ("s.a",))


def test_a_wide_scan_whose_column_list_is_cut_still_gives_its_columns():
    printed = ", ".join(f"c{at}#{at + 1000}" for at in range(60))
    scan = f"{SCAN[1]}\nArguments: [{printed}, ... 6 more fields]"
    [seen] = observations(read(start(0, insert("x").replace(SCAN[1], scan)), end(0)))
    assert [origin.sources for origin in seen.writes[0].lineage.columns] == [
        (("s.a", "id"),),
        (("s.a", "dt"),),
    ]


def test_a_very_deep_plan_still_gives_its_tables():
    write = ("Execute InsertIntoHiveTable", "Arguments: `s`.`x`, Serde, false, false, [id, dt]")
    [seen] = observations(read(start(0, plan(write, *[("Sort", "")] * 1100, SCAN)), end(0)))
    assert seen.writes[0].lineage.inputs == ("s.a",)


@pytest.mark.parametrize("operator", ["AppendData", "OverwriteByExpression", "OverwritePartitionsDynamic"])
def test_an_iceberg_write_has_its_table_and_columns(operator):
    write = (operator, "Arguments: Strategy$$Lambda$1/2@3, IcebergWrite(table=lake.s.t, format=PARQUET)")
    [seen] = observations(read(start(0, plan(write, ("BatchScan lake.s.a", SCAN[1]))), end(0)))
    lineage = seen.writes[0].lineage
    assert (lineage.target, lineage.columns[0].sources) == ("lake.s.t", (("lake.s.a", "id"),))


def test_an_iceberg_merge_does_not_feed_itself():
    write = ("ReplaceData", "Arguments: IcebergWrite(table=lake.s.t, format=PARQUET)")
    [seen] = observations(read(start(0, plan(write, ("MergeRows", ""), ("BatchScan lake.s.t", ""))), end(0)))
    assert (seen.writes[0].lineage.kind, seen.writes[0].lineage.inputs) == (Kind.MERGE, ())


def test_a_v2_ctas_takes_its_catalogs_name_from_the_settings():
    create = plan(("AtomicCreateTableAsSelect", f"Arguments: {ICEBERG}@1f, s.t, Project [id#1], false"))
    append = plan(("AppendData", "Arguments: IcebergWrite(table=s.t, format=PARQUET)"), SCAN)
    lines = start(0, create), start(1, append, rootExecutionId=0), end(1), end(0)
    [seen] = observations(read(*lines, **{"spark.sql.catalog.lake": ICEBERG}))
    lineage = seen.writes[0].lineage
    assert (lineage.target, lineage.kind, lineage.schema) == ("lake.s.t", Kind.CTAS, ("id", "dt"))


def test_a_table_in_one_of_two_like_catalogs_is_not_guessed():
    drop = plan(("DropTable", f"Arguments: {ICEBERG}@1f, s.t, false, false"))
    facts = read(start(0, drop), end(0), **{"spark.sql.catalog.a": ICEBERG, "spark.sql.catalog.b": ICEBERG})
    assert (outcomes(facts), errors(facts)) == ([], ["unknown_target"])


@pytest.mark.parametrize(
    ("operator", "arguments", "target"),
    [
        (
            "AppendDataExecV1",
            "DeltaTableV2(S@1,s3://b/t,Some(CatalogTable(\nDatabase: s\nTable: t\n)))",
            "s.t",
        ),
        ("AppendDataExecV1", "DeltaTableV2(S@1,s3://b/t,None,None,None,Map()), Project [id#1]", "s3://b/t"),
        ("MergeIntoCommand", "SubqueryAlias a, SubqueryAlias t, `spark_catalog`.`s`.`t`, (a#1 = b#2)", "s.t"),
        ("AtomicReplaceTableAsSelect", f"{DELTA}@1f, s.t, Project [id#1], true", "s.t"),
    ],
)
def test_a_delta_write_takes_its_inputs_from_the_queries_nested_in_it(operator, arguments, target):
    own_log = plan(("Scan json", "Location: DeltaLogFileIndex [s3://b/t/_delta_log/0.json]"))
    nested = start(1, own_log, rootExecutionId=0), end(1), start(2, plan(SCAN), rootExecutionId=0), end(2)
    lines = start(0, plan((operator, f"Arguments: {arguments}"))), *nested, end(0)
    [seen] = observations(read(*lines, **{"spark.sql.catalog.spark_catalog": DELTA}))
    lineage = seen.writes[0].lineage
    assert (lineage.target, lineage.inputs, seen.basis) == (target, ("s.a",), Basis.HOOK)


@pytest.mark.parametrize(("description", "failures"), [("insert into s.x select 1", []), ("", ["unknown_target"])])
def test_an_unknown_write_command_needs_its_sql(description, failures):
    facts = read(start(0, plan(("Execute InsertIntoHoodieTableCommand", "")), description), end(0))
    assert errors(facts) == failures
    assert outcomes(facts) == ([] if failures else [(Status.SUCCEEDED, [], True)])


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ('{"Event":"SparkListenerTaskEnd","Stage', "invalid_json"),
        ("Exception in thread main", "invalid_json"),
        ('{"eventType":"START"}', "invalid_event"),
        ("[1]", "invalid_event"),
        (f'{{"Event":"{UI}SQLExecutionEnd","executionId":"x"}}', "invalid_event"),
    ],
)
def test_a_bad_line_is_a_failure_and_spares_its_neighbours(line, error):
    facts = read(start(0, insert("x")), line, end(0))
    assert (errors(facts), outcomes(facts)) == ([error], [(Status.SUCCEEDED, ["s.x"], False)])


@given(st.data())
def test_a_damaged_plan_never_raises(data):
    text = insert("x", "[dt=Some(1)], ")
    at = data.draw(st.integers(0, len(text)))
    damaged = text[:at] + data.draw(st.text("()[]#, \n`1", max_size=4)) + text[at + data.draw(st.integers(0, 9)) :]
    assert decode(SparkEventLog, [start(0, damaged), end(0)])


@pytest.mark.parametrize(
    ("head", "is_rejected"),
    [
        ("", False),
        ('{"Ev', False),
        ('garbage\n{"Event":"SparkListenerLogStart"}\n', False),
        ('{"eventType":"START"}\n', True),
        ("26/01/02 INFO SparkContext: Running Spark\n", True),
    ],
)
def test_a_file_in_another_format_is_rejected(head, is_rejected):
    assert (rejection(SparkEventLog, head) is not None) is is_rejected


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("/l/app-1.lz4.inprogress", "/l/app-1.lz4", True),
        ("/l/eventlog_v2_app-1/events_1_app-1.zstd", "/l/eventlog_v2_app-1/events_12_app-1.zstd", True),
        ("/l/application_1_0001_1", "/l/application_1_0001_2", False),
        ("/l/eventlog_v2_app-1/events_1_app-1", "/l/eventlog_v2_app-2/events_1_app-2", False),
    ],
)
def test_an_applications_files_are_one_stream(one, other, is_same):
    decoder = SparkEventLog(Settings(), NoOptions())
    assert (decoder.stream_of(one) == decoder.stream_of(other)) is is_same
