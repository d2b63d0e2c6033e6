import json

import pytest

from collectors.formats.dbt.project import Artifacts, DbtProject
from collectors.model.facts import Failure, Kind, Observation, Origin
from collectors.model.format import NoOptions, Settings
from collectors.model.records import Record


def decode(**files):
    project, state, facts = DbtProject(Settings("postgres"), NoOptions()), Artifacts(), []
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        facts += project.decode(Record(text, f"target/{name}.json"), state)
    facts += project.pause(state)
    assert state == Artifacts()
    return facts


def header(kind, version, **more):
    return {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}/v{version}.json", **more}


def node(name, materialized="table", parents=(), hooks=(), **more):
    return {
        "resource_type": "model",
        "name": name,
        "database": "db",
        "schema": "s",
        "config": {"materialized": materialized, "post-hook": [{"sql": sql} for sql in hooks]},
        "depends_on": {"nodes": list(parents)},
    } | more


def manifest(*nodes, adapter="postgres", version=12):
    source = node("users", None, resource_type="source", source_name="app", schema="raw", identifier="users_v2")
    return {
        "metadata": header("manifest", version, adapter_type=adapter, project_name="p"),
        "nodes": {f"model.p.{one['name']}": one for one in nodes},
        "sources": {"source.p.app.users": source},
    }


@pytest.fixture
def capture(captures):
    folder = captures / "dbt-1.11"
    facts = decode(**{name: (folder / f"target/{name}.json").read_text() for name in ("manifest", "catalog")})
    return facts, json.loads((folder / "truth.json").read_text())


def test_the_capture_gives_the_true_upstreams_of_all_that_was_built(capture, lineage_of):
    facts, truth = capture
    expected = {table: known["upstreams"] for table, known in truth["tables"].items() if known["upstreams"]}
    found = {target: sorted(set(one.inputs) - {target}) for target, one in lineage_of(facts).items()}
    assert {table: found.get(table) for table in expected} == expected
    never_built = {"analytics.main_marts.churn_risk", "analytics.main_marts.churn_alerts"}
    assert found.keys() - expected.keys() == {"analytics.main.plans", *never_built}
    assert not [fact for fact in facts if isinstance(fact, Failure)]


def test_the_capture_gives_the_true_columns_of_its_models(capture, lineage_of):
    facts, truth = capture
    expected = {
        column: sorted(sources)
        for statement in truth["statements"]
        if statement["status"] == "success"
        for column, sources in statement["columns"].items()
        if sources
    }
    assert expected == {
        f"{target}.{origin.column}": sorted(map(".".join, origin.sources))
        for target, lineage in lineage_of(facts).items()
        for origin in lineage.columns
        if origin.sources and not target.endswith("churn_risk")
    }


@pytest.mark.parametrize(
    "code", [{}, {"compiled_code": "select from from"}, {"compiled_code": "import x", "language": "python"}]
)
def test_without_usable_sql_the_dependencies_stand_in(lineage_of, code):
    nodes = (
        node("e", "ephemeral", ["source.p.app.users"]),
        node("m", parents=["model.p.e"], alias="M2", **code),
    )
    found = lineage_of(decode(manifest=manifest(*nodes)))
    assert {target: lineage.inputs for target, lineage in found.items()} == {"db.s.m2": ("db.raw.users_v2",)}


def test_the_catalog_expands_a_star(lineage_of):
    columns = {name: {"name": name, "index": at} for name, at in [("B", 2), ("A", 1), ("B.field", 3)]}
    entry = {"metadata": {"database": "DB", "schema": "RAW", "name": "USERS_V2"}, "columns": columns}
    catalog = {"metadata": header("catalog", 1), "nodes": {}, "sources": {"source.p.app.users": entry}}
    models = manifest(node("m", "view", compiled_code="select * from raw.users_v2"), adapter="snowflake")
    lineage = lineage_of(decode(manifest=models, catalog=catalog))["db.s.m"]
    assert lineage.kind is Kind.VIEW
    assert lineage.columns == tuple(Origin(name, (("db.raw.users_v2", name),)) for name in "ab")


@pytest.mark.parametrize("code", [None, "select 1 as x"])
def test_a_quoted_name_keeps_its_case_where_the_engine_tells_cases_apart(lineage_of, code):
    model = node("Orders", relation_name='"db"."s"."Orders"', compiled_code=code)
    assert list(lineage_of(decode(manifest=manifest(model)))) == ["db.s.Orders"]


def test_only_hooks_that_move_data_are_read():
    hooks = [
        "grant select on {{ this }} to r",
        "insert into {{this}}_log select * from {{ source('app', 'users') }}",
    ]
    facts = decode(manifest=manifest(node("m", hooks=hooks)))
    assert [
        (fact.job, fact.producer, fact.sql.text) for fact in facts if isinstance(fact, Observation) and fact.sql
    ] == [("model.p.m", "p", "insert into db.s.m_log select * from db.raw.users_v2")]


def test_an_old_spark_manifest_gives_two_part_names(lineage_of):
    old = manifest(node("m", database="s", compiled_sql="select x from raw.a"), adapter="spark", version=4)
    assert lineage_of(decode(manifest=old))["s.m"].inputs == ("raw.a",)


@pytest.mark.parametrize(
    ("content", "error", "words"),
    [
        (manifest(version=13), "unsupported_version", "schema v13, and linemon reads v4 to v12"),
        (manifest(version=3), "unsupported_version", "schema v3"),
        ({"metadata": header("run-results", 6)}, "invalid_artifact", "run-results"),
        ({"name": "a web app"}, "invalid_artifact", "dbt_schema_version"),
        (manifest(node("m", schema=1)), "invalid_artifact", "schema"),
        ('{"metadata": {', "invalid_json", "not valid JSON"),
    ],
)
def test_a_wrong_manifest_is_one_clear_failure(content, error, words):
    (failure,) = decode(manifest=content)
    assert (failure.error, failure.where) == (error, "target/manifest.json")
    assert words in failure.message


def test_a_catalog_alone_asks_for_the_manifest():
    (failure,) = decode(catalog={"metadata": header("catalog", 1), "nodes": {}})
    assert failure.error == "no_manifest"
