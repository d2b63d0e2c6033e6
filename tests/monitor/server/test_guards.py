"""What the receiver with no token takes, and what it refuses."""

import httpx
import pytest

from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, records, running
from tests.support.site import Site

pytestmark = pytest.mark.one_store

ROUTES = [
    *(("POST", path) for path in ("/api/v1/lineage", "/api/v1/lineage/batch", "/sources/hook", "/execution-plans")),
    *(("GET", path) for path in ("/metrics", "/healthz", "/producer/status", "/unknown")),
    ("HEAD", "/status"),
    ("OPTIONS", "/api/v1/lineage"),
]
PAGES = [
    {"Origin": "https://page.example", "Content-Type": "text/plain"},
    {"Origin": "null"},
    {"Origin": "http://localhost:3000"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-origin"},
    {"Host": "page.example:9750"},
    {"Host": "example.:9750"},
    {"Host": "localhost.page.example"},
    {"Host": "127.0.0.1.page.example"},
    {"Host": "page.example", "X-Forwarded-Host": "localhost"},
]
HOSTS = "127.0.0.1:1 [::1]:9750 [::1] LOCALHOST localhost.:80 10.0.0.7:9750 linemon:9750 host.docker.internal:9750"
CLIENTS = [
    *({"Host": host} for host in (*HOSTS.split(), "linemon.ops.svc", "linemon.ops.svc.cluster.local.:9750")),
    {"Content-Type": "text/plain"},
    {"Sec-Fetch-Mode": "cors"},  # Node's fetch
    {"Sec-Fetch-Site": "none"},  # an address that a person typed
]


def test_with_no_token_web_pages_are_refused_on_every_route_and_other_clients_pass(tmp_path):
    site = Site(tmp_path, HOOK, now=None, server=ANY_PORT)
    with running(site) as service, httpx.Client(base_url=service.url, trust_env=False, timeout=60) as client:
        for headers in PAGES:
            for method, path in ROUTES:
                answer = client.request(method, path, headers=headers, json=fresh_event("dw.page"))
                assert answer.status_code == 403, (headers, path)
            assert "without a token under [server]" in answer.json()["error"]
        for number, headers in enumerate(CLIENTS):
            assert client.post("/api/v1/lineage", headers=headers, json=fresh_event(f"dw.t{number}")).is_success
            assert client.get("/metrics", headers=headers).is_success, headers
        eventually(lambda: records(site) == {"hook": len(CLIENTS)})


def test_the_token_admits_any_host(tmp_path):
    site = Site(tmp_path, HOOK, now=None, server=ANY_PORT | {"token": "sesame"})
    with running(site) as service:
        headers = {"Host": "lineage.example.com", "Authorization": "Bearer sesame"}
        assert httpx.get(f"{service.url}/metrics", headers=headers, trust_env=False, timeout=60).is_success
