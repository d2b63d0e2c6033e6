import json
from itertools import count

import pytest
from sqlalchemy.dialects import registry
from sqlalchemy.exc import NoSuchModuleError

from collectors.formats.bigquery.history import BigQuery, Options
from collectors.model.facts import Observation
from collectors.model.format import NoState, Settings
from collectors.model.records import Record
from tests.support.site import Site
from tests.support.warehouses import Warehouse, ago, columns, failures, reading, reading_rows, records, upstreams

TABLE = "STRUCT(project_id TEXT, dataset_id TEXT, table_id TEXT)"
JOBS = '"region-us".information_schema_.jobs'
HIDDEN = "_" + "c0ffee12" * 5
ids = count()


def table(name):
    return dict(zip(("project_id", "dataset_id", "table_id"), ("p", *name.split(".")), strict=True))


def job(query, kind="INSERT", into=None, reads=(), minutes=30, **more):
    return {
        "job_id": f"job{next(ids):05}",
        "project_id": "p",
        "creation_time": ago(minutes=minutes + 1),
        "start_time": ago(minutes=minutes + 1),
        "end_time": ago(minutes=minutes),
        "state": "DONE",
        "job_type": "QUERY",
        "statement_type": kind,
        "query": query,
        "destination_table": into and table(into),
        "referenced_tables": [table(name) for name in reads],
        **more,
    }


def copy(source, target, **more):
    return job(f"INSERT INTO d.{target} (a) SELECT a FROM d.{source}", into=f"d.{target}", **more)


class Project(Warehouse):
    def execute(self, query, parameters=None):
        # DuckDB keeps this schema's name for itself.
        super().execute(query.replace(".INFORMATION_SCHEMA.", ".information_schema_."))

    def add(self, *jobs):
        for row in jobs:
            self.insert(JOBS, **row)


@pytest.fixture
def project(tmp_path):
    tables = f"""
        ATTACH ':memory:' AS "region-us"; CREATE SCHEMA "region-us".information_schema_;
        CREATE TABLE {JOBS} (
            job_id TEXT, project_id TEXT, parent_job_id TEXT, session_info STRUCT(session_id TEXT), user_email TEXT,
            creation_time TIMESTAMPTZ, start_time TIMESTAMPTZ, end_time TIMESTAMPTZ, state TEXT, job_type TEXT,
            statement_type TEXT, query TEXT, query_dialect TEXT, error_result STRUCT(reason TEXT, message TEXT),
            destination_table {TABLE}, referenced_tables {TABLE}[])"""
    return Project("bigquery", tmp_path, tables)


@pytest.mark.parametrize("way", ["live", "csv", "json"])
def test_a_days_jobs_give_their_lineage(project, way):
    script = {"parent_job_id": "script"}
    project.add(
        job("INSERT INTO d.t (a)\nSELECT a FROM d.v", into="d.t", reads=["d.t", "d.beneath_the_view"]),
        job("SELECT * FROM d.t", "SELECT", f"{HIDDEN}.anon1", ["d.t"]),
        job("-- daily\nSELECT a AS b FROM d.t", "SELECT", "d.saved$20260102", ["d.t"]),
        job("INSERT INTO bare (a) SELECT a FROM t", into="d.bare", reads=["d.t"]),
        job("SELECT a FROM [p:d.t]", "SELECT", "d.legacy", ["d.t@123"], query_dialect="DEFAULT_LEGACY_SQL"),
        copy("t", "failed", error_result={"reason": "invalidQuery", "message": "no"}),
        copy("t", "running", state="RUNNING", end_time=None),
        job("CREATE TEMP TABLE x AS SELECT a FROM d.t", "CREATE_TABLE_AS_SELECT", f"{HIDDEN}.x", ["d.t"], **script),
        job("INSERT INTO d.late (a) SELECT a FROM x", into="d.late", reads=[f"{HIDDEN}.x"], **script),
        job("INSERT INTO d.parent SELECT * FROM d.t; SELECT 1", "SCRIPT", job_id="script"),
        job(None, None, "d.loaded", job_type="LOAD"),
    )
    site = project.site(way, region="US").collect()
    assert upstreams(site) == {
        "p.d.t": ["p.d.v"],
        **{f"p.d.{name}": ["p.d.t"] for name in ("saved", "bare", "legacy", "late")},
    }
    assert columns(site, "p.d.saved") == [("p.d.t.a", "p.d.saved.b")]
    assert site.tables()["p.d.loaded"]["verdict"] == "root"
    assert not [name for name in site.tables() if HIDDEN in name]
    assert failures(site) == []


def test_a_late_row_and_a_long_job_are_found_and_nothing_counts_twice(project):
    project.add(copy("a", "old", minutes=5000), copy("a", "first", minutes=5))
    site = project.live(region="us").collect()
    project.add(copy("a", "late", minutes=40), copy("a", "long", minutes=1, creation_time=ago(hours=6)))
    assert upstreams(site.collect()).keys() == {"p.d.old", "p.d.first", "p.d.late", "p.d.long"}
    assert records(site) == 4


def test_more_than_a_page_of_jobs_that_end_at_once_is_read_to_the_end(project):
    project.add(copy("a", "t"))
    project.db.execute(f"INSERT INTO {JOBS} SELECT j.* REPLACE ('n' || range AS job_id) FROM {JOBS} j, range(2100)")
    assert records(project.live(region="us").collect()) == 2101


def test_the_jobs_tables_stand_in_for_sql_that_cannot_be_parsed(tmp_path):
    site = reading_rows("bigquery", tmp_path, job("INSERT INTO d.t SELEC ((", into="d.t", reads=["d.s", "d.t"]))
    assert upstreams(site) == {"p.d.t": ["p.d.s"]}
    assert len(failures(site)) == 1


def test_a_structs_fields_may_be_columns_of_their_own(tmp_path):
    failed = copy("s", "failed") | {"error_result.reason": "stopped"}
    saved = job("SELECT a FROM d.s", "SELECT") | {f"destination_table.{k}": v for k, v in table("d.t").items()}
    del saved["destination_table"]
    assert upstreams(reading_rows("bigquery", tmp_path, failed, saved)) == {"p.d.t": ["p.d.s"]}


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"referenced_tables": '[{"project_id": "p", "data'}, "invalid_json"),
        ({"referenced_tables": [{"table_id": "t"}]}, "invalid_field"),
        ({"state": "PAUSED"}, "unknown_status"),
        ({"end_time": "soon"}, "invalid_time"),
        ({"query": None, "destination_table": None}, "missing_sql"),
    ],
)
def test_a_bad_row_is_a_failure_and_its_neighbour_is_read(tmp_path, change, error):
    site = reading_rows("bigquery", tmp_path, copy("s", "bad") | change, copy("s", "t"))
    assert (failures(site), upstreams(site)) == ([error], {"p.d.t": ["p.d.s"]})


def test_another_export_is_refused_with_its_columns(tmp_path):
    (tmp_path / "x.csv").write_text("name,age\na,1\n")
    ran = reading("bigquery", tmp_path / "x.csv", tmp_path).run("collect")
    assert ran.status == 1
    assert "job_id" in ran.out + ran.err


@pytest.mark.parametrize(
    ("options", "cause"), [({"region": "us", "password": "wrong-one"}, "incorrect username"), ({}, "needs a region")]
)
def test_a_refused_login_or_a_missing_region_fails_the_pass(project, options, cause):
    ran = project.live(**options).run("collect")
    shown = " ".join((ran.out + ran.err).split())
    assert ran.status == 1
    assert cause in shown
    assert "wrong-one" not in shown


@pytest.mark.parametrize("kind", ["bigquery", "snowflake", "redshift"])
def test_a_missing_driver_names_the_extra(tmp_path, monkeypatch, kind):
    def load():
        raise NoSuchModuleError

    for name in (kind, f"{kind}.redshift_connector"):
        monkeypatch.setitem(registry.impls, name, load)
    ran = Site(tmp_path, {"name": "log", "type": kind, "url": f"{kind}://nowhere"}).run("collect")
    assert ran.status == 1
    assert f"linemon[{kind}]" in ran.out + ran.err


def test_every_public_sample_is_read(shared, tmp_path):
    folder = shared / "samples/bigquery"
    assert sorted(path.name for path in folder.iterdir()) == ["job_details.json", "query_log.json"]

    site = reading("bigquery", folder / "job_details.json", tmp_path / "a", now="2020-10-29T00:00:00Z").collect()
    assert upstreams(site) == {
        "bq-airflow-openlineage.new_dataset.output_table": ["bigquery-public-data.usa_names.usa_1910_2013"]
    }

    site = reading("bigquery", folder / "query_log.json", tmp_path / "b", now="2024-08-23T00:00:00Z").collect()
    found, db = upstreams(site), "gcp-staging.smoke_test_db"
    assert (records(site), failures(site)) == (224, [])
    assert found[f"{db}.table_from_view"] == [f"{db}.view_from_table"]
    assert found[f"{db}.lineage_from_tmp_table"] == ["gcp-staging._smoke_test_db_tmp_tables.tmp_table"]
    assert f"{db}.usage_test" not in found


def test_no_cached_result_in_the_sample_is_a_write(shared):
    rows = json.loads((shared / "samples/bigquery/query_log.json").read_text())
    selects = [row for row in rows if row["extra_info"]["statement_type"] == "SELECT"]
    facts = [fact for row in selects for fact in BigQuery(Settings(), Options()).decode(Record("", "", row), NoState())]
    assert len(facts) == 192
    assert sum(bool(fact.writes) for fact in facts if isinstance(fact, Observation)) == 1
