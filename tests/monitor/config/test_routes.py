import tomllib

import pytest

from monitor.config.routes import Routing, read_heartbeat, read_routes
from monitor.model.errors import UsageError

HOOK = '[[route]]\nwebhook = "https://example.test/s3cret"\n'


def read(text):
    file = tomllib.loads(text)
    routes = read_routes(file.get("route", []), ["spark-hook"], "linemon.toml")
    return Routing(routes, read_heartbeat(file.get("heartbeat"), "linemon.toml"))


def test_unnamed_routes_are_called_after_their_channel():
    routing = read(f'{HOOK}{HOOK}name = "oncall"\n{HOOK}[[route]]\napprise = "slack://a/b/c"')
    assert [route.name for route in routing.routes] == ["webhook", "oncall", "webhook-2", "apprise"]


def test_a_severity_lets_worse_ones_through_too():
    mild, grave = read(f'{HOOK}severity = "warning"\n{HOOK}severity = "critical"').routes
    assert mild.wants("spark-hook", "lineage_stopped", "critical")
    assert not grave.wants("spark-hook", "source_quiet", "warning")


def test_a_heartbeat_is_a_url_or_a_table():
    assert read('heartbeat = "https://example.test/ping"').heartbeat.every == 60_000
    assert read('[heartbeat]\nurl = "https://example.test/ping"\nevery = "5m"').heartbeat.every == 300_000


def test_a_printed_config_holds_no_url():
    assert "s3cret" not in repr(read(f'heartbeat = "https://example.test/s3cret"\n{HOOK}'))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[[route]]\nname = "x"', "exactly one of"),
        (f'{HOOK}apprise = "slack://s3cret"', "exactly one of"),
        ('[[route]]\nwebhok = "https://example.test/s3cret"', 'did you mean "webhook"'),
        ('[[route]]\nwebhook = "example.test/s3cret"', "route 1: webhook: is not a URL"),
        ('[[route]]\nalertmanager = "http://host:s3cret"', "alertmanager: is not a URL"),
        ('[[route]]\napprise = "s3cret"', "is not an apprise URL"),
        (f'{HOOK}sources = ["sparkhook"]', 'did you mean "spark-hook"'),
        (f"{HOOK}sources = []", "is empty"),
        (f'{HOOK}kinds = "lineage_stoped"', 'did you mean "lineage_stopped"'),
        (f'{HOOK}severity = "page"', "choose from critical, warning"),
        (f'{HOOK}name = "a"\n{HOOK}name = "a"', "another route is called"),
        ("heartbeat = 5", "heartbeat: must be a string"),
        ('[heartbeat]\nevery = "1m"', "url: is required"),
    ],
)
def test_a_wrong_route_is_explained_without_its_url(text, complaint):
    with pytest.raises(UsageError, match=complaint) as raised:
        read(text)
    assert "s3cret" not in str(raised.value)
