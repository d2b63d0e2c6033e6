"""The Spark capture's workload on real PySpark, posting to a running linemon.

LINEMON_TEST_PYSPARK names a Python that has pyspark 3.5 or 4.
"""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from monitor.config import load_config
from monitor.service.backend import Backend
from monitor.service.process import Service
from tests.support.site import Site, linemon
from tests.support.truth import true_column_edges, true_upstreams

# One JVM serves them all.
pytestmark = pytest.mark.xdist_group("pyspark")

HOOK = {"name": "hook", "type": "openlineage", "http": True}
DROPPED = "dws.tmp_user_rank"


@pytest.fixture(scope="module")
def capture(captures):
    return captures / "spark-3.5"


@pytest.fixture(scope="module")
def truth(capture):
    return json.loads((capture / "truth.json").read_text())


@pytest.fixture(scope="module")
def ran(capture, unavailable, tmp_path_factory):
    """The folder in which the workload ran, whose store has what the hook sent."""
    python = os.environ.get("LINEMON_TEST_PYSPARK")
    if not python:
        unavailable("needs LINEMON_TEST_PYSPARK, the path of a Python that has pyspark")
    folder = tmp_path_factory.mktemp("spark")
    assert linemon("hook", "spark", folder).status == 0
    site = Site(folder, HOOK, server={"listen": "127.0.0.1:0", "token": "sesame"})
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python, "LINEMON_TOKEN": "sesame"}
    with Backend(load_config(site.config)) as backend, Service(backend) as service:
        command = [python, Path(__file__).with_name("workload.py"), capture / "sql", folder, service.url]
        job = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert job.returncode == 0, job.stderr[-3000:]
    assert "linemon hook" not in job.stderr
    return folder


def witnesses(capture, ran):
    return [
        {"name": "etl", "type": "sql", "path": capture / "sql", "dialect": "spark"},
        {"name": "log", "type": "spark-event-log", "path": ran / "log"},
        {"name": "metastore", "type": "hive-metastore", "url": f"sqlite:///{ran}/metastore.db"},
    ]


def later(**delay):
    return (datetime.now(UTC) + timedelta(**delay)).isoformat()


@pytest.fixture(scope="module")
def alone(ran):
    """What the hook says, with no other source to help it."""
    site = Site(ran, HOOK, now=None).collect()
    return {name: site.json("table", name) for name in (*site.tables(), DROPPED)}


@pytest.fixture(scope="module")
def site(capture, ran, alone):
    return Site(ran, HOOK, *witnesses(capture, ran), now=later(hours=2)).collect()


def test_a_job_that_never_stops_its_session_still_delivers_everything(ran, alone):
    assert not list((ran / "spool").rglob("*.jsonl"))
    assert "ads.ads_top_user" in alone


def test_the_hook_names_each_tables_upstreams(alone, truth):
    expected = {name: upstreams for name, upstreams in true_upstreams(truth).items() if upstreams}
    assert {name: alone[name]["upstreams"] for name in expected} == expected


def test_the_hook_names_every_written_partition(alone, truth):
    expected = {name: sorted(table["partitions"]) for name, table in truth["tables"].items() if table["partitions"]}
    assert {name: sorted(p["partition"] for p in alone[name]["partitions"]) for name in expected} == expected


def test_the_hooks_column_edges_match_the_labels(alone, truth):
    expected = true_column_edges(truth)
    found = {tuple(edge) for table in alone.values() for edge in table["columns"]}
    print(f"{len(found & expected)} of {len(expected)} edges, and {len(found - expected)} others")
    assert len(found & expected) >= 0.95 * len(found | expected), sorted(found ^ expected)


def test_all_methods_reconcile_without_a_gap(site):
    assert site.json("gaps") == []
    assert set(site.tables()["dwd.dwd_order_detail"]["methods"]) >= {"static", "hook", "log"}
    assert [failure for failure in site.json("failures") if failure["source"] == "hook"] == []
    assert site.json("alerts") == []


def test_without_the_hook_partitions_are_missing(capture, ran, tmp_path):
    site = Site(tmp_path, *witnesses(capture, ran), now=later(hours=2)).collect()
    assert ("dwd.dwd_order_detail", "missing_partitions") in {gap[:2] for gap in site.gaps()}


def test_with_the_hook_off_lineage_stopped_fires(capture, ran, tmp_path):
    # The same run, as it looks to a linemon that was waiting for the hook and heard nothing.
    site = Site(tmp_path, HOOK, now=later(hours=-1)).collect()
    site.configure(HOOK, *witnesses(capture, ran))
    site.now = later(hours=2)
    alerts = site.collect().json("alerts")
    assert [(alert["kind"], alert["source"], alert["state"]) for alert in alerts] == [
        ("lineage_stopped", "hook", "firing")
    ]
