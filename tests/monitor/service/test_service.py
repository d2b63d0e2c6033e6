"""`linemon run`, as a process."""

import json
import signal
import socket
import uuid
from datetime import UTC, datetime

import httpx
import pytest

from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, running
from tests.support.site import Site
from tests.support.world import log_row

BEARER = {"Authorization": "Bearer sesame"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "log.jsonl").touch()
    log = {"name": "log", "type": "query-log", "path": "log.jsonl", "cron": "0 0 1 1 *"}
    broken = {"name": "broken", "type": "sql", "path": "nowhere"}
    site = Site(folder, HOOK, log, broken, now=None, server=ANY_PORT | {"token": "sesame"})
    with running(site) as process, httpx.Client(base_url=process.url, headers=BEARER, trust_env=False) as client:
        yield site, client


def test_the_real_client_posts_and_its_table_appears_with_a_latency(served):
    from openlineage.client import OpenLineageClient
    from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState

    site, client = served
    transport = {"type": "http", "url": str(client.base_url), "compression": "gzip"}
    emitter = OpenLineageClient(config={"transport": transport | {"auth": {"type": "api_key", "apiKey": "sesame"}}})
    run, job = Run(str(uuid.uuid4())), Job("jobs", "load")
    inputs, outputs = [InputDataset("hive://m:9083", "ods.a")], [OutputDataset("hive://m:9083", "dw.real")]
    for state, datasets in ((RunState.START, {"inputs": inputs}), (RunState.COMPLETE, {"outputs": outputs})):
        emitter.emit(RunEvent(eventType=state, eventTime=datetime.now(UTC).isoformat(), run=run, job=job, **datasets))
    assert eventually(lambda: site.tables().get("dw.real"))["upstreams"] == ["ods.a"]
    status = site.json("status")
    assert status["sources"][0]["latency_p95_s"] > 0
    assert status["service_running"]


def test_a_second_collect_asks_the_service_and_waits(served):
    site, _ = served
    row = log_row(0, "INSERT INTO dw.logged SELECT * FROM ods.a") | {"end_time": datetime.now(UTC).isoformat()}
    (site.folder / "log.jsonl").write_text(json.dumps(row) + "\n")
    assert "dw.logged" in site.collect("log").tables()
    ran = site.run("collect")
    assert ran.status == 1
    assert "source broken" in ran.err


def test_only_the_health_check_needs_no_token(served):
    _, client = served
    wrong = {"Authorization": "Bearer open"}
    assert client.post("/api/v1/lineage", json={}, headers=wrong).status_code == 401
    assert client.get("/metrics", headers=wrong).status_code == 401
    assert client.get("/healthz", headers=wrong).status_code == 200
    assert "linemon_" in client.get("/metrics").text


def test_a_batch_and_a_named_source_are_received(served):
    site, client = served
    assert client.post("/api/v1/lineage/batch", json=[fresh_event("dw.one"), fresh_event("dw.two")]).status_code == 204
    assert client.post("/sources/hook", json=fresh_event("dw.three")).status_code == 200
    assert client.post("/sources/log", json={}).status_code == 404
    assert {"dw.one", "dw.two", "dw.three"} <= site.collect("hook").tables().keys()


def test_a_body_that_is_not_json_is_refused_and_kept_without_its_secrets(served):
    site, client = served
    answer = client.post("/api/v1/lineage", content=b'{"url": "postgresql://u:hunter2@db/x", cut')
    assert answer.status_code == 400
    (failure,) = site.collect("hook").json("failures")
    assert failure["text"] == '{"url": "postgresql://u:***@db/x", cut'
    assert b"hunter2" not in site.stored_bytes()


def test_sigterm_stops_it_cleanly(tmp_path):
    site = Site(tmp_path, HOOK, now=None, server=ANY_PORT)
    with running(site) as process:
        eventually(lambda: site.json("status")["service_running"])
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert "Traceback" not in process.log.read_text()
    assert not site.json("status")["service_running"]


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        ran = Site(tmp_path, HOOK, server={"listen": listen}).run("run")
    assert ran.status == 2
    assert f"cannot listen on {listen}: Address already in use" in ran.err
