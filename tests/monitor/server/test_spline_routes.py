import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.testclient import TestClient

from monitor.server.spline import routes


@pytest.fixture
def stored():
    return []


@pytest.fixture
def agent(stored):
    async def receive(request, success):
        stored.append(await request.body())
        return Response(status_code=success)

    return TestClient(Starlette(routes=routes(receive)))


@pytest.mark.parametrize("prefix", ["", "/producer"])
def test_the_handshake_lists_each_version_in_a_header_of_its_own(agent, prefix):
    response = agent.head(f"{prefix}/status")
    assert response.status_code == 200
    assert response.headers.get_list("ABSA-Spline-API-Version") == ["1", "1.1", "1.2"]
    assert "1.2" in response.headers.get_list("ABSA-Spline-API-LTS-Version")
    assert response.headers["ABSA-Spline-Accept-Request-Encoding"] == "gzip"


@pytest.mark.parametrize("path", ["/execution-plans", "/producer/execution-events"])
@pytest.mark.parametrize("media_type", ["application/json", "application/vnd.absa.spline.producer.v1.2+json"])
def test_plans_and_events_are_stored(agent, stored, path, media_type):
    assert agent.post(path, content=b"{}", headers={"Content-Type": media_type}).status_code == 201
    assert stored == [b"{}"]


def test_an_unknown_version_is_refused_by_name(agent, stored):
    headers = {"Content-Type": "application/vnd.absa.spline.producer.v2+json"}
    response = agent.post("/execution-plans", content=b"{}", headers=headers)
    assert (response.status_code, stored) == (415, [])
    assert '"2" is unknown' in response.json()["error"]
