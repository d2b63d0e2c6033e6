"""A live `dbt-ol build` on DuckDB posts to a running linemon, which also reads the build's log."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.environments import dbt_programs
from tests.support.site import Site

pytestmark = pytest.mark.engines

FX_RATES = "analytics.finance.fx_rates"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return dbt_programs(tmp_path_factory)


def environment_for(programs):
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false"}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition.__name__} never held"
        time.sleep(0.5)


@contextmanager
def running(site, url):
    def is_healthy():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/healthz", trust_env=False).is_success

    with subprocess.Popen([Path(sys.executable).with_name("linemon"), "--config", site.config, "run"]) as service:
        try:
            wait_until(is_healthy)
            yield
        finally:
            service.terminate()


def test_a_live_build_reconciles_and_shows_what_its_events_omit(captures, programs, tmp_path):
    capture = captures / "dbt-1.11"
    project = shutil.copytree(capture / "project", tmp_path / "project", copy_function=shutil.copyfile)
    project.chmod(0o755)
    for folder in ("lake", "logs"):
        (project / folder).mkdir()
    load = "import duckdb, sys; duckdb.connect('analytics.duckdb').execute(open(sys.argv[1]).read())"
    subprocess.run([programs / "python", "-c", load, capture / "setup/1_sources.sql"], cwd=project, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    site = Site(
        tmp_path,
        {"name": "hook", "type": "openlineage", "http": True, "settle": "1s"},
        {"name": "log", "type": "dbt-runs", "path": project / "logs", "every": "1s", "settle": "1s"},
        now=None,
        server={"listen": address},
    )
    environment = environment_for(programs) | {"OPENLINEAGE_URL": f"http://{address}", "NO_PROXY": "127.0.0.1"}
    truth = json.loads((capture / "truth.json").read_text())["tables"]
    built = {name: table["upstreams"] for name, table in truth.items() if table["upstreams"]}

    def has_reconciled():
        found = {name: table["upstreams"] for name, table in site.tables().items() if table["upstreams"]}
        return found == built and any(FX_RATES in gap["detail"] for gap in site.json("gaps"))

    with running(site, f"http://{address}"):
        build = ["dbt-ol", "build", "--vars", "{period: '202601'}", "--exclude", "churn_risk+"]
        subprocess.run(build, cwd=project, env=environment, check=True)
        wait_until(has_reconciled)

    methods = site.tables()["analytics.main_marts.fct_invoices"]["methods"]
    assert set(methods["log"]["upstreams"]) - set(methods["hook"]["upstreams"]) == {FX_RATES}
    assert site.json("failures") == []
    assert not [name for name in site.tables() if "__dbt" in name]


PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {shop: {+materialized: table}}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: wh.duckdb, schema: mart}}}",
    "seeds/countries.csv": "code,name\nde,Germany",
    "models/sources.yml": "sources: [{name: app, schema: raw, tables: [{name: customers, identifier: crm_people}]}]",
    "snapshots/history.sql": "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols='all') }}"
    " select * from {{ source('app', 'customers') }} {% endsnapshot %}",
    "models/current.sql": "{{ config(materialized='ephemeral') }} select id, code from {{ ref('history') }}",
    "models/named.sql": "select c.id, n.name from {{ ref('current') }} c join {{ ref('countries') }} n using (code)",
    "models/people.sql": "{{ config(materialized='view') }} select id from {{ source('app', 'customers') }}",
    "models/totals.sql": "select count(*) as n from {{ ref('named') }} join {{ ref('people') }} using (id)",
}


def test_the_events_alone_give_the_true_upstreams_through_seeds_snapshots_and_ephemeral_models(programs, tmp_path):
    project = tmp_path / "project"
    for name, text in PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text + "\n")
    load = "CREATE SCHEMA raw; CREATE TABLE raw.crm_people AS SELECT 1 AS id, 'de' AS code"
    script = f"import duckdb; duckdb.connect('wh.duckdb').execute({load!r})"
    subprocess.run([programs / "python", "-c", script], cwd=project, check=True)
    transport = {"type": "file", "log_file_path": str(tmp_path / "events.jsonl"), "append": True}
    environment = environment_for(programs) | {"OPENLINEAGE__TRANSPORT": json.dumps(transport)}
    subprocess.run(["dbt-ol", "build"], cwd=project, env=environment, check=True)

    site = Site(tmp_path, {"name": "hook", "type": "openlineage", "path": "events.jsonl"}, now=None).collect()
    assert {name: table["upstreams"] for name, table in site.tables().items()} == {
        "wh.raw.crm_people": [],
        "wh.mart.countries": [],
        "wh.mart.history": ["wh.raw.crm_people"],
        "wh.mart.named": ["wh.mart.countries", "wh.mart.history"],
        "wh.mart.people": ["wh.raw.crm_people"],
        "wh.mart.totals": ["wh.mart.named", "wh.mart.people"],
    }
