import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openlineage.client import event_v2, facet_v2
from openlineage.client.serde import Serde

from collectors.formats.openlineage.hook import OpenLineage
from collectors.model.facts import Basis, Kind, Observation, Origin, Partitions, Read, Skip, Sql, SqlUse, Status
from collectors.model.names import in_namespace, split_namespace
from collectors.model.times import parse_time
from tests.support.decoding import decode, errors, observations, rejection

TIME = "2026-03-01T10:00:00Z"
AT = parse_time(TIME)
RUN_ID = "0191f3a2-0000-7000-8000-000000000001"


def dataset(name, namespace="", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def source(name, field, *types, namespace=""):
    transformations = [{"type": each} for each in types]
    return {"namespace": namespace, "name": name, "field": field, "transformations": transformations}


def columns(**sources):
    return {"fields": {column: {"inputFields": each} for column, each in sources.items()}}


def symlink(namespace, name, link_type="TABLE"):
    return {"identifiers": [{"namespace": namespace, "name": name, "type": link_type}]}


def event(run_facets=None, job_facets=None, **fields):
    document = {
        "eventType": "COMPLETE",
        "eventTime": TIME,
        "run": {"runId": RUN_ID, "facets": run_facets or {}},
        "job": {"namespace": "prod", "name": "daily", "facets": job_facets or {}},
    }
    return json.dumps(document | fields)


def one(*facets, **fields):
    (observation,) = decode(OpenLineage, [event(*facets, **fields)])
    return observation


def written(output, **fields):
    (write,) = one(outputs=[output], **fields).writes
    return write


@pytest.mark.parametrize(
    ("event_type", "processing", "expected"),
    [
        ("START", "BATCH", (Status.STARTED, AT, None)),
        ("RUNNING", "BATCH", (Status.STARTED, AT, None)),
        ("OTHER", "STREAMING", (Status.STARTED, AT, None)),
        ("complete", "BATCH", (Status.SUCCEEDED, None, AT)),
        ("FAIL", "STREAMING", (Status.FAILED, None, AT)),
        ("ABORT", "BATCH", (Status.FAILED, None, AT)),
        ("START", "STREAMING", (Status.RUNNING, AT, AT)),
        ("RUNNING", "STREAMING", (Status.RUNNING, AT, AT)),
    ],
)
def test_the_event_type_gives_the_status_and_the_times(event_type, processing, expected):
    found = one({}, {"jobType": {"processingType": processing}}, eventType=event_type)
    assert (found.status, found.started_at, found.ended_at) == expected


def test_an_event_without_a_type_is_a_finished_run_only_if_it_names_outputs():
    assert one(eventType=None, outputs=[dataset("d.t")]).status is Status.SUCCEEDED
    assert one(eventType=None).status is Status.STARTED


@pytest.mark.parametrize(
    "time", ["2026-03-01T11:00:00", "2026-03-01T10:00:00.000000123Z", "2026-03-01T11:00+01:00[Europe/Berlin]"]
)
def test_a_time_is_read_in_its_own_zone_or_else_the_sources(time):
    (found,) = decode(OpenLineage, [event(eventTime=time)], timezone=ZoneInfo("Europe/Berlin"))
    assert found.ended_at == AT


@pytest.mark.parametrize(
    ("namespace", "name", "table"),
    [
        ("hive://h:9083", "Sales.Orders", "sales.orders"),
        ("hive://h:9083", "orders", "default.orders"),
        ("postgres://h", "orders", "orders"),
        ("snowflake://acme", '"DB"."S"."A/B"', "db.s.a/b"),
        ("arn:aws:glue:eu-west-1:1", "table/db/t", "db.t"),
        ("my-ns", "db.t", "db.t"),
    ],
)
def test_a_table_keeps_its_namespace(namespace, name, table):
    assert written(dataset(name, namespace)).lineage.target == in_namespace(namespace, table)


@pytest.mark.parametrize(
    ("namespace", "name", "path"),
    [
        ("s3://bucket", "Raw/x.csv", "s3://bucket/Raw/x.csv"),
        ("s3://bucket/", "/x/", "s3://bucket/x"),
        ("s3://bucket", "/", "s3://bucket"),
        ("s3://bucket", "s3://bucket/x", "s3://bucket/x"),
        ("s3://bucket", "x/*.parquet", "s3://bucket/x"),
        ("file", "/data/x", "/data/x"),
        ("file://", "/data/x", "/data/x"),
        ("file", "/data/env=prod/orders", "/data/env=prod/orders"),
        ("dbfs", "/mnt/x", "dbfs:/mnt/x"),
        ("kafka://broker:9092", "shop.Orders", "kafka://broker:9092/shop.Orders"),
        ("my-ns", "/data/x", "/data/x"),
    ],
)
def test_storage_and_topics_are_paths(namespace, name, path):
    assert written(dataset(name, namespace)).lineage.target == path


def test_a_table_symlink_names_a_path_in_column_lineage_too():
    lineage = columns(X=[source("/w/a", "Y", namespace="file")])
    found = one(
        inputs=[dataset("/w/a", "file", symlinks=symlink("", "d.a"))],
        outputs=[dataset("d.t", columnLineage=lineage, symlinks=symlink("s3://b", "t", "LOCATION"))],
    )
    assert found.reads == (Read("d.a"),)
    assert found.writes[0].lineage.columns == (Origin("x", (("d.a", "y"),)),)
    assert found.locations == (("d.a", "/w/a"), ("d.t", "s3://b/t"))


def test_partition_folders_are_partitions_of_one_target():
    paths = ["/t/dt=1/c=a%2Fb", "/t/dt=2/c=x/part-0.parquet"]
    (write,) = one(outputs=[dataset(path, "file") for path in paths]).writes
    assert write.lineage.target == "/t"
    assert write.partitions.named == ((("dt", "1"), ("c", "a/b")), (("dt", "2"), ("c", "x")))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"type": "partition", "partitions": [{"dimensions": {"DT": 1}}]}, Partitions(((("dt", "1"),),))),
        (
            {"type": "partition", "partitions": [{"identifier": None, "dimensions": {"dt": None}}]},
            Partitions(((("dt", "__HIVE_DEFAULT_PARTITION__"),),)),
        ),
        ({"type": "location", "locations": ["s3://b/t/dt=1", "s3://b/t/x"]}, Partitions(((("dt", "1"),),))),
        ({"type": "partition", "partitions": []}, Partitions(count=0)),
        ({"type": "compare", "left": {"type": "field"}, "right": {"type": "literal"}}, Partitions()),
    ],
)
def test_the_subset_facet_names_partitions(condition, expected):
    output = dataset("d.t") | {"outputFacets": {"subset": {"outputCondition": condition}}}
    assert written(output).partitions == expected


def test_direct_and_indirect_columns_are_kept_apart():
    lineage = columns(
        x=[source("d.a", "x", "DIRECT", "INDIRECT"), source("d.a", "k", "INDIRECT")],
        only_filtered=[source("d.a", "k", "INDIRECT")],
        empty=[],
    ) | {"dataset": [source("d.b", "j", "INDIRECT")]}
    found = written(dataset("d.t", columnLineage=lineage, schema={"fields": [{"name": "X"}]})).lineage
    assert found.columns == (Origin("x", (("d.a", "x"),)),)
    assert found.indirect == (("d.a", "k"), ("d.a", "x"), ("d.b", "j"))
    assert (found.inputs, found.schema) == ((), ("x",))


def test_of_several_outputs_only_those_tied_to_inputs_name_them():
    outputs = [dataset("d.t", columnLineage=columns(x=[source("d.a", "x")])), dataset("d.u")]
    found = one(inputs=[dataset("d.a"), dataset("d.b")], outputs=outputs)
    assert [write.lineage.inputs for write in found.writes] == [("d.a",), ()]
    assert found.reads == (Read("d.a"), Read("d.b"))


def test_the_lineage_facet_stands_in_for_inputs_and_outputs():
    entries = [
        {"type": "DATASET", "name": "d.t", "inputs": [{"name": "d.a"}, {"type": "JOB", "name": "j"}]},
        {"type": "DATASET", "name": "d.u", "fields": {"x": {"inputs": [source("d.b", "x")]}}},
    ]
    found = one({}, {"lineage": {"entries": entries}})
    assert [write.lineage.inputs for write in found.writes] == [("d.a",), ("d.b",)]
    assert found.reads == (Read("d.a"), Read("d.b"))


@pytest.mark.parametrize(
    ("change", "inputs", "kind"),
    [
        ("DROP", [], Kind.DROP),
        ("TRUNCATE", [], Kind.ALTER),
        ("ALTER", [], Kind.ALTER),
        ("CREATE", [], Kind.CREATE),
        ("CREATE", [dataset("d.a")], Kind.CTAS),
        ("OVERWRITE", [], Kind.INSERT),
    ],
)
def test_the_lifecycle_facet_gives_the_kind(change, inputs, kind):
    output = dataset("d.t", lifecycleStateChange={"lifecycleStateChange": change})
    assert written(output, inputs=inputs).lineage.kind is kind


def test_a_rename_has_the_old_name_as_its_input():
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": {"namespace": "", "name": "d.old"}}
    found = written(dataset("d.t", lifecycleStateChange=change)).lineage
    assert (found.kind, found.inputs) == (Kind.RENAME, ("d.old",))


@pytest.mark.parametrize(
    ("run_facets", "producer", "engine", "basis"),
    [
        ({"processing_engine": {"name": "Spark"}}, "", "spark", Basis.HOOK),
        ({}, "https://github.com/trinodb/trino/plugin/trino-openlineage", "trino", Basis.HOOK),
        ({"processing_engine": {"name": "Airflow"}}, "", "", Basis.HOOK),
        ({}, "https://github.com/OpenLineage/OpenLineage/tree/1.0/integration/dbt", "", Basis.DECLARED),
        ({}, "https://example.com/sparkle", "", Basis.HOOK),
    ],
)
def test_only_an_engine_is_an_engine(run_facets, producer, engine, basis):
    found = one(run_facets, producer=producer)
    assert (found.engine, found.basis) == (engine, basis)


def test_runs_with_one_parent_are_one_job_run():
    child = one({"parent": {"run": {"runId": "app"}}, "externalQuery": {"externalQueryId": "q1"}})
    assert (child.run_id, child.job_run, child.engine_run_id) == (f"{RUN_ID} prod daily", "app", "q1")
    assert (one().producer, one().job, one().job_run) == ("prod", "daily", RUN_ID)


def test_a_trino_query_id_is_no_job_name():
    found = one(job={"namespace": "trino", "name": "20260301_100000_00001_abcde"})
    assert (found.job, found.engine_run_id) == ("", "20260301_100000_00001_abcde")


def test_sql_is_passed_on_only_in_a_known_dialect():
    assert one({}, {"sql": {"query": "q", "dialect": "PostgreSQL"}}).sql == Sql("q", SqlUse.HINTS, "postgres")
    assert one({"processing_engine": {"name": "spark"}}, {"sql": {"query": "q"}}).sql.dialect == "spark"
    assert one({}, {"sql": {"query": "q"}}).sql is None


def test_a_dataset_event_gives_its_location_and_no_write():
    linked = dataset("/w/t", "file", symlinks=symlink("", "d.t"))
    (found,) = decode(OpenLineage, [json.dumps({"eventTime": TIME, "dataset": linked})])
    assert (found.locations, found.writes, found.status) == ((("d.t", "/w/t"),), (), Status.STARTED)


def test_the_producers_own_failure_is_kept_beside_the_run():
    facet = {"totalTasks": 2, "failedTasks": 1, "errors": [{"errorMessage": "Expected SELECT\ntrace"}]}
    _, failure = decode(OpenLineage, [event({"extractionError": facet}, outputs=[dataset("d.t")])])
    assert (failure.error, failure.tables, failure.at) == ("extraction_error", ("d.t",), AT)
    assert failure.message.endswith("Expected SELECT")


def test_a_malformed_facet_is_a_failure_and_the_rest_of_its_event_is_read():
    output = dataset("/w/t", "file", schema={"fields": "x"}, symlinks=symlink("", "d.t"))
    found, failure = decode(OpenLineage, [event(outputs=[output])])
    assert (found.writes[0].lineage.target, failure.error) == ("d.t", "invalid_facet")
    assert "schema" in failure.message


def test_nulls_nan_and_withdrawn_facets_are_no_failure():
    withdrawn = {"_deleted": True, "lifecycleStateChange": "DROP"}
    assert written(dataset("d.t", lifecycleStateChange=withdrawn)).lineage.kind is Kind.INSERT
    assert written(dataset("d.t", schema=None, mine=float("nan")), inputs=None).lineage.target == "d.t"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (event()[:50], "invalid_json"),
        ('{"a":' * 100_000, "invalid_json"),
        ("42", "invalid_event"),
        ("{}", "invalid_event"),
        (event(run={}), "invalid_event"),
        (event(job=None), "invalid_event"),
        (event(eventTime="yesterday"), "invalid_event"),
        (event(eventType="DONE"), "invalid_event"),
        (event(outputs=[{"namespace": "n"}]), "invalid_event"),
        (event(outputs=[dataset(" ")]), "invalid_event"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_event_is_one_failure(text, error):
    (failure,) = decode(OpenLineage, [text])
    assert (failure.error, failure.raw) == (error, text)


NAME_PIECES = st.lists(st.sampled_from(["file", "s3:", "/", "//", "a", ".", "=", "*", '"', "é"])).map("".join)


@given(NAME_PIECES, NAME_PIECES)
def test_any_name_gives_a_named_target_or_a_failure(namespace, name):
    facts = decode(OpenLineage, [event(outputs=[dataset(name, namespace)])])
    assert errors(facts) == ["invalid_event"] or split_namespace(facts[0].writes[0].lineage.target)[1]


def test_an_event_of_25_megabytes_is_read():
    found = one({"spark.logicalPlan": {"plan": ["x" * 1000] * 25_000}}, outputs=[dataset("d.t")])
    assert found.writes[0].lineage.target == "d.t"


def test_only_a_file_of_another_sort_is_rejected():
    for head in ("", "[]", '{"even', f"garbage\n{event()}", f"[\n{event()[:70]}"):
        assert rejection(OpenLineage, head) is None
    assert rejection(OpenLineage, "a,b\n1,2\n") == "it is not JSON"
    assert "eventTime" in rejection(OpenLineage, '{"version":"1.0","edges":[]}\n')


def test_an_event_from_the_python_client_is_read():
    lineage = facet_v2.column_lineage_dataset
    origin = lineage.Fields([lineage.InputField("postgres://h", "db.s.a", "y")])
    facets = {"columnLineage": lineage.ColumnLineageDatasetFacet({"x": origin})}
    made = event_v2.RunEvent(
        eventType=event_v2.RunState.COMPLETE,
        eventTime=TIME,
        run=event_v2.Run(RUN_ID),
        job=event_v2.Job("prod", "daily"),
        inputs=[event_v2.InputDataset("postgres://h", "db.s.a")],
        outputs=[event_v2.OutputDataset("postgres://h", "db.s.t", facets=facets)],
    )
    (found,) = decode(OpenLineage, [Serde.to_json(made)])
    table = in_namespace("postgres://h", "db.s.a")
    assert (found.status, found.ended_at, found.reads) == (Status.SUCCEEDED, AT, (Read(table),))
    assert found.writes[0].lineage.columns == (Origin("x", ((table, "y"),)),)


def test_every_sample_is_read_or_has_a_stated_reason(shared):
    folder = shared / "samples/openlineage"
    reasons = {}
    for path in set(folder.rglob("*.json")) - set(folder.glob("schema/**/*")):
        document = json.loads(path.read_text())
        texts = map(json.dumps, document) if isinstance(document, list) else [path.read_text()]
        for fact in decode(OpenLineage, texts):
            if not isinstance(fact, Observation):
                reason = fact.reason if isinstance(fact, Skip) else fact.message
                reasons.setdefault(reason, set()).add(path.stem)
    assert reasons == {
        "a dataset event, which shows no run": {"event_dataset_event"},
        "a job event, which shows no run": {"event_job_event"},
        "not an OpenLineage event: it has no run, job or dataset": {"1", "2", "3", "4"},
        'the eventTime "${json-unit.any-string}" is not an ISO 8601 time': {
            "expected_kafka",
            "expected_kafka_checkpoints",
        },
        "the event's run has no runId": {
            "cllCtasWithJoinsComplete",
            "cllMultiInsertsComplete",
            "cllSimpleInsertFromTableComplete",
        },
    }


def test_sparks_events_name_hive_tables_and_what_was_done_to_them(shared):
    paths = (shared / "samples/openlineage/events/spark-hive").iterdir()
    found = {
        (write.lineage.kind, *(split_namespace(name)[1] for name in (write.lineage.target, *reads)))
        for each in decode(OpenLineage, [path.read_text() for path in paths])
        for reads in [[read.name for read in each.reads]]
        for write in each.writes
    }
    assert {(Kind.DROP, "default.t1"), (Kind.CREATE, "default.t1")} <= found
    assert (Kind.INSERT, "default.t2", "default.t1") in found


def test_dbts_events_are_declared_and_omit_a_hard_coded_table(captures):
    lines = (captures / "dbt-1.11/hook/openlineage.jsonl").read_text().splitlines()
    facts = decode(OpenLineage, lines)
    assert len(observations(facts)) == len(facts) == 32
    assert {(each.basis, each.engine) for each in facts} == {(Basis.DECLARED, "")}
    invoices = next(each for each in facts if each.job.endswith("fct_invoices.build.run"))
    lineage = invoices.writes[0].lineage
    rates = in_namespace("duckdb://analytics.duckdb", "finance.fx_rates")
    assert rates in {table for origin in lineage.columns for table, _ in origin.sources}
    assert rates not in {*lineage.inputs, *(read.name for read in invoices.reads)}
    assert lineage.schema == ()


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("loadToPartitionComplete", [(Kind.LOAD, "test.partitioned_load_target", 0)]),
        ("cllMultiInsertsComplete", [(Kind.INSERT, "test.t1", 2), (Kind.INSERT, "test.t2", 2)]),
    ],
)
def test_the_hive_hooks_events_are_read_once_they_have_a_run_id(shared, sample, expected):
    document = json.loads((shared / f"samples/openlineage/partial/hive/{sample}.json").read_text())
    document["run"]["runId"] = RUN_ID
    (found,) = decode(OpenLineage, [json.dumps(document)])
    lineages = [write.lineage for write in found.writes]
    assert [(each.kind, split_namespace(each.target)[1], len(each.inputs)) for each in lineages] == expected
    assert (found.engine, found.user, found.sql.dialect) == ("hive", "hive", "hive")
