"""What the server refuses, and that it goes on."""

import bz2
import contextlib
import gzip
import json
import socket

import httpx
import pytest

from collectors.framing.compression import zstd
from monitor.config import load_config
from monitor.server import app, bodies, connections
from monitor.server.bodies import MOST_BODY_BYTES, MOST_RECORDS
from monitor.service.backend import Backend
from monitor.service.process import Service
from monitor.store import schema
from monitor.store.lock import source_lock
from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, records, stored
from tests.support.site import Site

pytestmark = pytest.mark.one_store

PATH = "/api/v1/lineage"
SECRET = b'{"url": "postgresql://u:hunter2@db/x", "n": %d}'


@contextlib.contextmanager
def serving(folder, source=HOOK, **server):
    site = Site(folder, source, now=None, server=ANY_PORT | server)
    with (
        Backend(load_config(site.config)) as backend,
        Service(backend) as service,
        httpx.Client(base_url=service.url, trust_env=False, timeout=60) as client,
    ):
        client.site, client.backend = site, backend
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("limits")) as client:
        yield client


def begin(client, text):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    connection.sendall(text.encode())
    return connection


def announce(client, size):
    """Returns once the server has answered, or asked for the body."""
    head = f"POST {PATH} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {size}\r\n\r\n"
    sender = begin(client, head)
    if sender.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100":
        sender.recv(len(b"HTTP/1.1 100 Continue\r\n\r\n"))
    return sender


REFUSED = {
    "gzip bomb": (lambda: gzip.compress(b" " * (MOST_BODY_BYTES + 1), 1), 413, "larger than 64 MB"),
    "zstd bomb": (lambda: zstd.compress(b" " * (MOST_BODY_BYTES + 1)), 413, "larger than 64 MB"),
    "endless": (lambda: (b" " * 2**20 for _ in range(65)), 413, "larger than 64 MB"),
    "many lines": (lambda: b"{}\n" * (MOST_RECORDS + 1), 413, "more than 100,000 records"),
    "many items": (lambda: b"[" + b"{}," * MOST_RECORDS + b"{}]", 413, "more than 100,000 records"),
    "cut gzip": (lambda: gzip.compress(b"{}")[:-5], 400, "gzip body is cut off"),
    "damaged zstd": (lambda: zstd.compress(b"{}")[:4] + b"\xff" * 20, 400, "zstd data is damaged"),
    "packed twice": (lambda: gzip.compress(gzip.compress(b"{}")), 415, "compressed twice"),
    "lzo": (lambda: b"\x89LZO\0{}", 415, "compressed with lzo"),
    "no record": (lambda: b"[", 400, "truncated"),
    "empty": (lambda: gzip.compress(b" \n"), 400, "empty"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause(client, case):
    make_body, status, cause = REFUSED[case]
    answer = client.post(PATH, content=make_body())
    assert answer.status_code == status
    assert cause in answer.json()["error"]


def test_a_body_that_says_it_is_too_large_is_refused_before_it_is_sent(client):
    with announce(client, MOST_BODY_BYTES + 1) as sender:
        assert sender.recv(12) == b"HTTP/1.1 413"


def test_secrets_are_masked_however_the_body_is_packed(client):
    packers = (gzip.compress, zstd.compress, bz2.compress)
    with source_lock(client.backend.store, 1, lambda: False):
        for number, pack in enumerate(packers):
            assert client.post(PATH, content=pack(SECRET % number)).status_code == 200
        waiting = [zstd.decompress(row.body) for row in stored(client.site, schema.inbox)]
    assert sum(body.count(b"u:***@db") for body in waiting) == len(packers)


def test_a_body_in_utf16_is_refused_unless_the_source_says_so_and_then_its_secrets_are_masked(client, tmp_path):
    body = (SECRET % 0).decode().encode("utf-16")
    answer = client.post(PATH, content=body)
    assert (answer.status_code, "set `encoding`" in answer.json()["error"]) == (415, True)
    with serving(tmp_path, HOOK | {"encoding": "utf-16"}) as wide, source_lock(wide.backend.store, 1, lambda: False):
        assert wide.post(PATH, content=body).status_code == 200
        [waiting] = stored(wide.site, schema.inbox)
    assert b"u:***@db" in zstd.decompress(waiting.body)


def test_deep_nesting_is_a_kept_failure_and_holds_up_nothing(client):
    def nested(depth):
        facet = '{"a":' * depth + "1" + "}" * depth
        return json.dumps(fresh_event(f"dw.deep{depth}"))[:-1] + f', "more": {facet}}}'

    answer = client.post(PATH, content=nested(50_000))
    assert (answer.status_code, "nested too deeply" in answer.text) == (400, True)
    assert client.post(PATH, content=nested(500)).status_code == 200
    eventually(lambda: "dw.deep500" in client.site.tables())
    assert any("dw.deep50000" in group["text"] for group in client.site.json("failures"))


def test_large_bodies_under_way_leave_room_for_small_ones_only(client):
    large = json.dumps(fresh_event("dw.large") | {"more": "x" * 2**20})
    with announce(client, MOST_BODY_BYTES), announce(client, 16 * 2**20):
        assert client.post(PATH, content=large).status_code == 503
        assert client.post(PATH, json=fresh_event("dw.small")).status_code == 200
    eventually(lambda: client.post(PATH, content=large).status_code == 200)


def test_senders_that_stall_are_dropped(client, monkeypatch):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.3)
    with announce(client, 10) as in_body, begin(client, "POST / HT") as in_headers, begin(client, "") as mute:
        assert [sender.recv(12) for sender in (in_body, in_headers, mute)] == [b"HTTP/1.1 408", b"", b""]


def test_a_full_inbox_or_too_many_connections_get_503_until_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "MOST_INBOX_BYTES", 1)
    monkeypatch.setattr(app, "_MEASURE_SECONDS", 0)
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 2)
    with serving(tmp_path) as client:
        with source_lock(client.backend.store, 1, lambda: False):
            eventually(lambda: "too much of hook" in client.post(PATH, json=fresh_event("dw.a")).text)
        eventually(lambda: records(client.site)["hook"] and client.post(PATH, json=fresh_event("dw.b")).is_success)
        with begin(client, ""), begin(client, ""):
            eventually(lambda: client.get("/healthz").status_code == 503)
        eventually(lambda: client.get("/healthz").status_code == 200)


def test_every_route_but_the_health_check_needs_the_token(tmp_path):
    with serving(tmp_path, token="sesame") as client:
        routes = app.Api(client.backend, lambda: None).app().routes
        answers = {(route.path, client.request(min(route.methods), route.path).status_code) for route in routes}
    assert {answer for answer in answers if answer[1] != 401} == {("/healthz", 200)}
