import pytest

from tests.support.receivers import Receiver, refusing_address
from tests.support.site import linemon


class Grafana(Receiver):
    """A stand-in that follows the documented health, folder and dashboard APIs."""

    def __init__(self, prefix=""):
        super().__init__()
        self.prefix = prefix
        self.folders, self.dashboards = {}, {}

    def answer(self, request):
        path = request.path.partition("?")[0]
        if not path.startswith(f"{self.prefix}/api/"):
            return 404, "<html>Not found</html>"
        call = request.method, path.removeprefix(f"{self.prefix}/api/")
        role = {"Bearer editor": "Editor", "Basic YWRtaW46cEBzcw==": "Admin", "Bearer viewer": "Viewer"}.get(
            request.headers.get("Authorization")
        )
        if call == ("GET", "health"):
            return 200, {"database": "ok", "version": "12.0.0"}
        if not role:
            return 401, {"message": "Invalid API key"}
        if call == ("GET", "folders"):
            return 200, [{"uid": uid, "title": title} for uid, title in self.folders.items()]
        if role == "Viewer":
            return 403, {"message": "Access denied"}
        if call == ("POST", "folders"):
            uid = f"f{len(self.folders)}"
            self.folders[uid] = request.json["title"]
            return 200, {"uid": uid, "title": request.json["title"]}
        return self._save(request.json) if call == ("POST", "dashboards/db") else (404, {"message": "Not found"})

    def _save(self, upload):
        uid = upload["dashboard"]["uid"]
        if upload["folderUid"] not in self.folders:
            return 400, {"message": "Folder not found"}
        if uid in self.dashboards and not upload.get("overwrite"):
            return 412, {"message": "The dashboard has been changed by someone else", "status": "version-mismatch"}
        self.dashboards[uid] = self.folders[upload["folderUid"]]
        return 200, {"uid": uid, "url": f"/d/{uid}/slug", "status": "success"}


@pytest.fixture(autouse=True)
def no_real_grafana(monkeypatch):
    monkeypatch.delenv("GRAFANA_URL", raising=False)
    monkeypatch.delenv("GRAFANA_TOKEN", raising=False)


@pytest.fixture
def grafana():
    with Grafana() as server:
        yield server


def push(url, token="editor", *more):
    return linemon("grafana", "push", "--url", url, "--token", token, *more)


def test_a_second_push_makes_nothing_twice(grafana):
    first, second = (push(grafana.url, "editor", "--folder", "Lineage") for _ in range(2))
    assert (first.status, second.status) == (0, 0)
    assert grafana.folders == {"f0": "Lineage"}
    assert grafana.dashboards == dict.fromkeys(("linemon-overview", "linemon-coverage", "linemon-source"), "Lineage")
    assert second.out.split() == [f"{grafana.url}/d/{uid}" for uid in grafana.dashboards]


@pytest.mark.parametrize("ending", ["", "/"])
def test_grafana_may_live_under_a_path_and_be_named_by_the_environment(monkeypatch, ending):
    with Grafana("/tools/grafana") as grafana:
        monkeypatch.setenv("GRAFANA_URL", f"{grafana.url}/tools/grafana{ending}")
        monkeypatch.setenv("GRAFANA_TOKEN", "editor\n")
        assert linemon("grafana", "push").status == 0
    assert len(grafana.dashboards) == 3


def test_a_password_in_the_address_is_used_and_not_shown(grafana):
    ran = push(f"http://admin:p%40ss@{grafana.address}", "")
    assert len(grafana.dashboards) == 3
    assert "admin" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("token", "complaint"),
    [("glsa_stale", "refused the token"), ("", "needs a token"), ("viewer", "give it the Editor role")],
)
def test_a_wrong_token_is_blamed(grafana, token, complaint):
    ran = push(grafana.url, token)
    assert ran.status == 1
    assert complaint in ran.err
    assert "address" not in ran.err
    assert "glsa_stale" not in ran.err


@pytest.mark.parametrize(
    "answer", [(200, "<html>Welcome</html>"), (200, {}), (200, []), (401, {}), (404, ""), (502, "")]
)
def test_another_kind_of_server_is_a_wrong_address(answer):
    with Receiver() as other:
        other.answer = lambda _: answer
        ran = push(other.url)
    assert ran.status == 1
    assert "check the address" in ran.err
    assert "token" not in ran.err


def test_a_closed_port_is_a_wrong_address():
    with refusing_address() as address:
        ran = push(f"http://{address}")
    assert (ran.status, ran.err) == (
        1,
        f"linemon: http://{address}: cannot connect: Connection refused; check the address\n",
    )


def test_an_address_without_a_scheme_is_wrong_usage(grafana):
    ran = push(grafana.address)
    assert ran.status == 2
    assert "--url: not an address" in ran.err
