import pytest
from starlette.testclient import TestClient

from monitor.config import load_config
from monitor.server.app import Api
from monitor.service.backend import Backend
from monitor.store import schema
from monitor.store.codec import decompress
from monitor.store.inbox import Delivery
from tests.support.serving import stored
from tests.support.site import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, {"name": "spline", "type": "spline", "http": True})


@pytest.fixture
def agent(site):
    with Backend(load_config(site.config)) as backend:
        yield TestClient(Api(backend, lambda: None).app())


def bodies(site):
    return [one.body for row in stored(site, schema.inbox) for one in decompress(row.body, list[Delivery])]


@pytest.mark.parametrize("prefix", ["", "/producer"])
def test_the_handshake_lists_each_version_in_a_header_of_its_own(agent, prefix):
    response = agent.head(f"{prefix}/status")
    assert response.status_code == 200
    assert response.headers.get_list("ABSA-Spline-API-Version") == ["1", "1.1", "1.2"]
    assert "1.2" in response.headers.get_list("ABSA-Spline-API-LTS-Version")
    assert response.headers["ABSA-Spline-Accept-Request-Encoding"] == "gzip"


@pytest.mark.parametrize("path", ["/execution-plans", "/producer/execution-events"])
@pytest.mark.parametrize("media_type", ["application/json", "application/vnd.absa.spline.producer.v1.2+json"])
def test_plans_and_events_are_stored(agent, site, path, media_type):
    assert agent.post(path, content=b"{}", headers={"Content-Type": media_type}).status_code == 201
    assert bodies(site) == [b"{}"]


def test_an_unknown_version_is_refused_by_name(agent, site):
    headers = {"Content-Type": "application/vnd.absa.spline.producer.v2+json"}
    response = agent.post("/execution-plans", content=b"{}", headers=headers)
    assert (response.status_code, bodies(site)) == (415, [])
    assert '"2" is unknown' in response.json()["error"]
