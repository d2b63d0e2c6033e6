"""An incident's life, what a person can do about it, and the service's own absences."""

import pytest

from collectors.model.times import HOUR, MINUTE, parse_time
from monitor.alerts.watch import AlertEvaluator, Duty
from monitor.config import load_config
from monitor.queries.alerts import blind_stretches, incidents
from monitor.service.backend import Backend
from tests.monitor.alerts.test_alerts import alerts, kinds, work
from tests.support.receivers import Receiver
from tests.support.serving import ANY_PORT, eventually, running
from tests.support.world import at


@pytest.fixture
def stopped(world):
    """A hook that stopped at hour 2, as of hour 7."""
    site = world("hook", "log")
    work(site, range(3))
    work(site, range(3, 7), hook=False)
    return site.at(7).collect()


def states(site):
    return [alert["state"] for alert in site.json("alerts", "--all")]


def ms(hours):
    return parse_time(at(hours))


def test_one_outage_is_one_incident_whatever_its_kinds_and_resolves_by_itself(stopped):
    events = stopped.folder / "events.jsonl"
    events.rename(stopped.folder / "away")
    stopped.at(8).run("collect")
    (stopped.folder / "away").rename(events)
    stopped.at(9).collect()
    work(stopped, [10])

    assert alerts(stopped, 10) == []
    (incident,) = stopped.json("alerts", "--all")
    assert [(step["state"], step["kind"]) for step in incident["transitions"]] == [
        ("firing", "lineage_stopped"),
        ("firing", "collector_failing"),
        ("firing", "lineage_stopped"),
        ("resolved", "lineage_stopped"),
    ]


def test_a_second_outage_is_a_new_incident(stopped):
    work(stopped, [8])
    stopped.at(8).collect()
    work(stopped, range(9, 12), hook=False)
    stopped.at(12).collect()

    assert states(stopped) == ["firing", "resolved"]
    assert len({alert["key"] for alert in stopped.json("alerts", "--all")}) == 2


def test_a_source_that_leaves_the_config_takes_its_incident_along(stopped):
    stopped.configure({"name": "log", "type": "query-log", "path": "log.jsonl", "dialect": "spark"})
    assert states(stopped.collect()) == ["resolved"]


@pytest.mark.parametrize("target", ["1", "hook"])
def test_an_acknowledged_incident_stays_so_and_passes_the_check(stopped, target):
    assert stopped.run("check").status == 1
    assert stopped.run("alerts", "ack", target).status == 0
    assert states(stopped.at(8).collect()) == ["acknowledged"]
    assert stopped.run("check").status == 0


def test_a_warning_that_turns_critical_fires_again(world):
    site = world("hook", "log", hook={"expect": "1h"})
    work(site, range(3))
    assert kinds(site, 5) == [("source_quiet", "hook")]
    site.run("alerts", "ack", "hook")
    work(site, range(5, 8), hook=False)

    assert [(one["id"], one["kind"], one["state"]) for one in alerts(site, 8)] == [(1, "lineage_stopped", "firing")]


def test_a_silence_expires_or_is_lifted(stopped):
    stopped.run("alerts", "silence", "hook", "--for", "1h", "--reason", "upgrade")
    assert states(stopped.at(7.9)) == ["silenced"]
    assert "upgrade" in stopped.run("alerts").out
    assert states(stopped.at(8)) == ["firing"]
    stopped.run("alerts", "silence", "1")
    assert states(stopped) == ["silenced"]
    stopped.run("alerts", "silence", "1", "--lift")
    assert states(stopped) == ["firing"]


def test_routes_hear_of_an_incident_once_a_silence_that_came_first_is_over(world):
    with Receiver() as receiver:
        site = world("hook", "log", route=[{"webhook": receiver.url}])
        site.at(0).run("alerts", "silence", "hook", "--for", "8h")
        work(site, range(3))
        work(site, range(3, 7), hook=False)
        assert (states(site.at(7).collect()), receiver.bodies()) == (["silenced"], [])
        site.at(8).collect()
        assert len(receiver.bodies()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("alerts", "ack", "9"), "no incident 9"),
        (("alerts", "ack", "9" * 30), "no incident"),
        (("alerts", "ack", "log"), "log has no open incident"),
        (("alerts", "silence"), "name one incident or source"),
        (("alerts", "silence", "hok"), 'did you mean "hook"'),
        (("alerts", "silence", "hook", "--lift"), "no silence"),
        (("alerts", "test"), "no [[route]]"),
        (("check", "--min-coverage", "most"), "not a share"),
    ],
)
def test_wrong_usage_is_explained(stopped, arguments, message):
    ran = stopped.run(*arguments)
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hook": {"expect": "often"}}, 'expect: "often" is not a duration'),
        ({"hook": {"max_failure_rate": 25}}, "max_failure_rate: must be above 0 and at most 1"),
        ({"alerts": {"min_record": 5}}, 'did you mean "min_records"'),
    ],
)
def test_wrong_settings_are_explained(world, settings, message):
    assert message in world("hook", **settings).run("alerts").err


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (("--min-coverage", "100%", "--max-failure-rate", "0", "--max-gaps", "1"), 0),
        (("--max-gaps", "0"), 1),
    ],
)
def test_check_holds_the_figures_against_its_options(stopped, options, status):
    assert stopped.run("check", "--max-alerts", "1", *options).status == status


def test_check_fails_before_any_pass(world):
    assert world("hook").run("check").status == 1


class Service:
    """The service's looks at the store, at chosen hours."""

    def __init__(self, site):
        self.hours = 0
        self.backend = Backend(load_config(site.config), lambda: ms(self.hours))
        self.watch = AlertEvaluator(self.backend.store, self.backend.config)

    def start(self, hours):
        self.since = self.hours = hours
        self.watch.begin_duty(ms(hours))

    def look(self, hours, **duty):
        self.hours = hours
        self.watch.evaluate(ms(hours), Duty(ms(self.since), **duty))
        with self.backend.view() as view:
            return [(one.kind, one.source) for one in incidents(view)]

    def blind(self):
        with self.backend.view() as view:
            return blind_stretches(view, 0, ms(1000))


def test_downtime_is_blind_but_the_time_between_one_shot_passes_is_not(world):
    site = world("hook").at(0).collect()
    service = Service(site)
    service.start(1)
    service.look(2)
    service.start(5)
    service.look(6)
    site.at(7).collect()
    site.at(20).collect()
    service.start(30)
    assert service.blind() == [(ms(2), ms(5)), (ms(6), ms(7))]


def test_a_restarted_service_reads_before_it_judges(stopped):
    service = Service(stopped)
    service.start(500)
    assert service.look(501, unread=("hook", "log")) == [("lineage_stopped", "hook")]


def test_passes_that_are_missed_alert_but_a_long_one_does_not(world):
    service = Service(world("hook").at(0).collect())
    service.start(0)
    assert service.look(1, busy=["hook"]) == []
    assert service.look(1) == [("collector_failing", "hook")]


def test_a_service_tries_again_before_it_pages(world):
    site = world("hook").at(0).collect()
    service = Service(site)
    service.start(0)
    with service.backend.store.write() as db:
        db.exec_driver_sql("UPDATE sources SET error = 'connection reset'")
    assert service.look(2 * MINUTE / HOUR) == []
    assert service.look(3 * MINUTE / HOUR) == [("collector_failing", "hook")]


def test_the_real_service_notices_a_vanished_file_and_its_return(world):
    site = world("hook", hook={"every": "200ms"}, server=ANY_PORT, now=None)
    with running(site):
        (site.folder / "events.jsonl").unlink()
        eventually(lambda: states(site) == ["firing"])
        (site.folder / "events.jsonl").touch()
        eventually(lambda: states(site) == ["resolved"])
