import gzip
import json
import tomllib

import pytest

from collectors.formats.sql_files.rules import fits
from tests.support.site import AFTER_CAPTURES, linemon, metastore_of

JOB = "INSERT INTO dw.daily SELECT * FROM ods.orders;"
EVENT = {
    "eventType": "COMPLETE",
    "eventTime": "2026-12-25T10:00:00Z",
    "run": {"runId": "r1"},
    "job": {"namespace": "etl", "name": "daily"},
    "inputs": [{"namespace": "hive://h", "name": "ods.orders"}],
    "outputs": [{"namespace": "hive://h", "name": "dw.daily"}],
}
# Each capture's dialect, and the sources that must be found in it, with their paths.
CAPTURES = {
    "hive-2.3": ("hive", {"sql": "sql", "hive-lineage": "hook", "hiveserver2-log": "log"}),
    "spark-3.5": (
        "spark",
        {"sql": "sql", "spark-event-log": "log", "spark-event-log-2": "extra/lz4", "yarn-log": "extra/driver.log*"},
    ),
    "spark-4": ("spark", {"sql": "sql", "spark-event-log": "log", "yarn-log": "extra/driver.log*"}),
    "trino-434": (
        "trino",
        {"sql": "sql", "trino-events": "hook/*event*", "trino-queries": "log", "information-schema": "inventory"},
    ),
    "dbt-1.11": (
        None,
        {"dbt": "target", "openlineage": "hook/openlineage.jsonl", "dbt-runs": ".", "information-schema": "inventory"},
    ),
    "flink-2.3": ("flink", {"sql": "sql", "flink-log": ".", "information-schema": "inventory"}),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def init(tmp_path):
    """Make these files, and give the sources of the config that init writes for them."""

    def run(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        ran = linemon("init")
        assert ran.status == 0, ran.err
        assert linemon("collect").status == 0
        return tomllib.loads((tmp_path / "linemon.toml").read_text())["source"]

    return run


def places(sources):
    return [(source["type"], source.get("path")) for source in sources]


@pytest.mark.parametrize("name", CAPTURES)
def test_each_capture_gets_a_config_that_works(name, captures, tmp_path):
    capture = (captures / name).resolve()
    dialect, paths = CAPTURES[name]
    assert linemon("init", capture).status == 0
    sources = {each["name"]: each for each in tomllib.loads((tmp_path / "linemon.toml").read_text())["source"]}
    assert {name: each["path"] for name, each in sources.items()} == {n: str(capture / p) for n, p in paths.items()}
    assert sources.get("sql", {}).get("dialect") == dialect
    assert linemon("--now", AFTER_CAPTURES, "collect").status == 0
    status = json.loads(linemon("--now", AFTER_CAPTURES, "status", "--json").out)
    assert all(source["records"] for source in status["sources"])
    assert status["coverage"]["tables"]["covered"] > 0


def test_an_existing_config_is_kept_unless_forced(tmp_path):
    config = tmp_path / "linemon.toml"
    config.write_text("# mine")
    ran = linemon("init")
    assert (ran.status, config.read_text()) == (2, "# mine")
    assert "--force" in ran.err
    assert linemon("init", "--force").status == 0
    assert "[[source]]" in config.read_text()


def test_a_folder_that_does_not_exist_is_a_usage_error(tmp_path):
    ran = linemon("init", "nowhere")
    assert (ran.status, list(tmp_path.iterdir())) == (2, [])
    assert "nowhere: no such folder" in ran.err


def test_with_nothing_found_the_config_receives_openlineage(init):
    assert places(init({"notes.txt": "select a colour", "photo.log": bytes(range(256))})) == [("openlineage", None)]


def test_files_are_known_by_their_content_and_not_their_folder(init):
    files = {"sql/a.json.gz": gzip.compress(json.dumps(EVENT).encode()), "hook/job.hql": JOB, "x/package.json": "{}"}
    assert places(init(files)) == [("sql", "hook"), ("openlineage", "sql")]


def test_a_glob_keeps_other_files_out_and_takes_tomorrows(init):
    files = {f"out/events-2026-12-{day}.jsonl": json.dumps(EVENT) for day in (24, 25)} | {"out/app.log": "started\n"}
    assert places(init(files)) == [("openlineage", "out/events-*-*-*.jsonl")]


def test_dated_folders_are_read_through_their_parent(init):
    assert places(init({"events/2026-12-25/a.json": json.dumps(EVENT)})) == [("openlineage", "events")]


def test_a_repository_is_one_source_with_its_ddl(init):
    files = {"repo/ddl/t.sql": "CREATE TABLE dw.daily (a INT);", "repo/jobs/a.sql": JOB, "repo/jobs/tests/t.sql": JOB}
    assert places(init(files)) == [("sql", "repo")]


@pytest.mark.parametrize(
    "stranger",
    [
        {"backup.sql": "CREATE TABLE `TBLS` (`TBL_ID` bigint);\nINSERT INTO `TBLS` SELECT * FROM old;"},
        {"shop.sql": f"-- MySQL dump 10.13\n{JOB}"},
        {"setup/copy.sql": JOB},
        {"shop/dbt_project.yml": "name: shop", "shop/target/run/a.sql": JOB},
        {"models/a.sql": "create table x as select * from {{ ref('b') }}"},
    ],
)
def test_dumps_set_up_scripts_and_dbt_models_are_no_sql_source(init, stranger):
    sources = init({"daily/a.sql": JOB, "hourly/b.sql": JOB, **stranger})
    assert places(sources) == [("sql", ".")]
    assert all(fits(name, sources[0]["ignore"]) for name in stranger)
    assert not fits("daily/a.sql", sources[0]["ignore"])


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("INSERT OVERWRITE TABLE a SELECT * FROM b", "hive"),
        ("CREATE TABLE a USING delta AS SELECT 1; INSERT OVERWRITE TABLE a SELECT * FROM b", "spark"),
        ("INSERT INTO `my-project.dw.a` SELECT SAFE_CAST(x AS INT64) FROM b", "bigquery"),
        ("INSERT INTO a SELECT IFF(x, 1, 2)::int FROM b, LATERAL FLATTEN(y)", "snowflake"),
        ("INSERT INTO a SELECT x::text FROM b ON CONFLICT DO NOTHING", "postgres"),
        (f"-- not stored as anything\n{JOB}", None),
    ],
)
def test_the_dialect_is_guessed_from_the_sql(init, sql, dialect):
    assert init({"etl/a.sql": sql})[0].get("dialect") == dialect


@pytest.mark.parametrize(("catalogs", "default"), [(["lake"], "lake"), (["lake", "crm"], None)])
def test_an_inventorys_only_catalog_is_the_default(init, catalogs, default):
    tables = "table_catalog,table_schema,table_name,table_type\n" + "".join(f"{c},dw,t,BASE TABLE\n" for c in catalogs)
    assert init({"etl/a.sql": JOB, "export/tables.csv": tables})[0].get("default_catalog") == default


def test_a_metastore_in_sqlite_becomes_the_inventory(init, captures, tmp_path):
    metastore_of(captures / "hive-2.3", tmp_path)
    assert init({"etl/a.sql": JOB})[1]["url"] == "sqlite:///metastore.db"


@pytest.mark.parametrize("name", ['a "b" \\c', "${HOME}", "[x]", "~etl", "new\nline", "数据"])
def test_an_odd_folder_name_stays_a_name(init, name):
    init({f"{name}/a.sql": JOB, f"x{name}/dump.sql": "CREATE TABLE DBS (a INT);"})
    assert [row["upstreams"] for row in json.loads(linemon("tables", "--json").out) if row["table"] == "dw.daily"] == [
        ["ods.orders"]
    ]


BIGQUERY = "CREATE TABLE `p-1.dw.a` AS SELECT SAFE_CAST(x AS INT64) FROM `p-1.raw.b`"
POSTGRES = "INSERT INTO dw.c SELECT x::jsonb FROM raw.d ON CONFLICT DO NOTHING"


@pytest.mark.parametrize("folders", [("bigquery", "ports/postgres"), ("east", "west")])
def test_each_dialect_gets_one_source(init, folders):
    sources = init(
        {f"{folder}/{n}/a.sql": sql for folder, sql in zip(folders, (BIGQUERY, POSTGRES), strict=True) for n in "xy"}
    )
    assert {(source["dialect"], source["path"]) for source in sources} == set(
        zip(("bigquery", "postgres"), folders, strict=True)
    )


def test_a_schema_that_is_named_after_another_system_is_not_its_dialect(init):
    (source,) = init({"dw/a.sql": BIGQUERY, "raw_postgres/b.sql": "CREATE TABLE `p-1.x.y` AS SELECT * FROM `p-1.x.z`"})
    assert source["dialect"] == "bigquery"


def test_a_layout_that_other_sql_confirms_gets_its_rule(init):
    files = {
        "sql/p-1/dw/a/query.sql": "SELECT * FROM `p-1.raw.x`",
        "sql/p-1/dw/b/query.sql": "SELECT * FROM `p-1.dw.a`",
    }
    (source,) = init(files)
    assert source["files"] == [
        {"match": "{project}/{dataset}/{table}/query.sql", "target": "{project}.{dataset}.{table}"}
    ]
    assert json.loads(linemon("table", "p-1.dw.b", "--json").out)["upstreams"] == ["p-1.dw.a"]


def test_queries_that_nothing_reads_get_no_rule_and_variables_are_listed(init, tmp_path):
    (source,) = init(
        {"etl/report.sql": "SELECT * FROM dw.a", "etl/a.sql": "INSERT INTO {{.out}}.a SELECT {{.n}} FROM b"}
    )
    assert "files" not in source
    assert '# vars = { "out" = "" }' in (tmp_path / "linemon.toml").read_text()


def test_json_that_only_has_a_key_called_table_is_no_inventory(init):
    assert places(init({"a.json": json.dumps({"table": {"table_name": "t"}}), "a.sql": JOB})) == [("sql", ".")]
