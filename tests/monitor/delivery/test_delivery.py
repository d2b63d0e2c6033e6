import contextlib
import logging
import time

import httpx
import pytest
from apprise import Apprise

from collectors.model.times import DAY, HOUR, MINUTE, format_time, parse_time
from monitor.alerts.lifecycle import IncidentLog
from monitor.config import load_config
from monitor.delivery import outbox
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.notifications import Message
from monitor.model.clock import system_clock
from monitor.model.errors import UsageError
from monitor.model.incidents import AlertKind, IncidentState, Silence
from monitor.queries import counters
from monitor.service.backend import Backend
from monitor.store import incidents
from tests.support.receivers import Receiver, alertmanager, eventually, notified, refusing_address
from tests.support.site import Site

EVIDENCE = "hook silent since 01:12; log saw 41 writes to 17 tables since"


class Desk:
    """A backend whose incidents and clock the test moves."""

    def __init__(self, folder, cleanup):
        self._folder, self._cleanup = folder, cleanup
        self.now = system_clock()

    def configure(self, *routes, **settings):
        sources = [{"name": name, "type": "openlineage", "http": True} for name in ("hook", "other")]
        site = Site(self._folder, *sources, route=list(routes), **settings)
        self.backend = self._cleanup.enter_context(Backend(load_config(site.config), lambda: self.now))
        return self

    def open(self, source="hook", kind=AlertKind.LINEAGE_STOPPED, state=IncidentState.FIRING):
        facts = {"source": source, "producer": "", "evidence": EVIDENCE, "tables": ("dws.a",), "table_count": 17}
        with self.backend.store.write() as db:
            id = incidents.add(db, kind=kind, state=state, since=self.now - HOUR, opened_at=self.now, **facts)
        self.move(id, state, kind)
        return id

    def move(self, id, state, kind=AlertKind.LINEAGE_STOPPED):
        with self.backend.store.write() as db:
            return IncidentLog(db, self.backend.config, self.now).move(id, state, kind)

    def report(self, *names):
        with self.backend.store.write() as db:
            outbox.enqueue_message(
                db,
                self.backend.config.routing,
                names,
                Message("w52", "Week", "plain", "<b>rich</b>", "short"),
                self.now,
            )

    def deliver(self):
        Dispatcher(self.backend).deliver_due()

    def serve(self):
        dispatcher = Dispatcher(self.backend)
        dispatcher.start()
        self._cleanup.callback(dispatcher.close)
        return dispatcher

    def health(self):
        with self.backend.view() as view:
            return counters.routes(view)[0]


@pytest.fixture
def desk(tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Desk(tmp_path, cleanup)


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


def states(receiver):
    return [body["state"] for body in receiver.bodies()]


def test_a_webhook_gets_the_incident_with_its_proof(desk, hook):
    id = desk.configure({"webhook": hook.url}).open()
    desk.deliver()
    assert hook.bodies() == [
        {
            "type": "alert",
            "id": id,
            "key": f"linemon-{desk.now}-{id}",
            "kind": "lineage_stopped",
            "source": "hook",
            "producer": None,
            "severity": "critical",
            "state": "firing",
            "since": format_time(desk.now - HOUR),
            "opened_at": format_time(desk.now),
            "resolved_at": None,
            "summary": "lineage_stopped: hook",
            "evidence": EVIDENCE,
            "tables": ["dws.a"],
            "table_count": 17,
            "owners": [],
            "jobs": [],
            "users": [],
            **dict.fromkeys(("next_step", "runbook_url", "acknowledged_by", "note")),
            "downstream": 0,
        }
    ]


def test_changes_outlast_an_outage_and_a_restart_and_come_in_order(desk, hook):
    hook.status = 503
    id = desk.configure({"webhook": hook.url}).open()
    desk.move(id, IncidentState.ACKNOWLEDGED)
    desk.move(id, IncidentState.RESOLVED)
    desk.deliver()
    assert (desk.health().waiting, desk.health().error) == (3, "answered 503 Service Unavailable")
    hook.status = 200
    desk.configure({"webhook": hook.url}).deliver()
    desk.deliver()
    assert states(hook) == ["firing", "acknowledged", "resolved"]
    assert (desk.health().waiting, desk.health().sent, desk.health().failed) == (0, 3, 1)


def test_a_retry_has_the_same_idempotency_key_and_a_change_has_another(desk, hook):
    hook.status = 500
    id = desk.configure({"webhook": hook.url}).open()
    desk.deliver()
    hook.status = 200
    desk.move(id, IncidentState.RESOLVED)
    desk.deliver()
    first, again, later = (request.headers["Idempotency-Key"] for request in hook.seen)
    assert first == again != later


def test_the_wait_between_attempts_doubles_up_to_five_minutes(desk, hook):
    desk.configure({"webhook": hook.url}).open()
    route, now = desk.backend.config.routing.routes[0], desk.now
    with desk.backend.store.write() as db:
        for seconds in (2, 4, 8, 16, 32, 64, 128, 256, 300, 300):
            [waiting] = outbox.due(db, route, now)
            outbox.mark_failed(db, route, waiting, "down", now)
            now += seconds * 1000
            assert not outbox.due(db, route, now - 1)
        assert outbox.due(db, route, now - DAY), "a clock that was put back must not hold alerts"


def test_the_service_retries_by_itself(desk, hook):
    hook.status = 500
    desk.configure({"webhook": hook.url}).serve()
    desk.open()
    eventually(lambda: desk.health().failed)
    hook.status = 200
    desk.now += MINUTE
    assert eventually(lambda: states(hook)) == ["firing"]


def test_a_hanging_receiver_holds_up_neither_another_route_nor_the_store(desk, hook):
    with Receiver() as hanging:
        hanging.answering.clear()
        desk.configure({"webhook": hanging.url, "timeout": "10m"}, {"webhook": hook.url}).serve()
        desk.open()
        eventually(lambda: hanging.seen)
        desk.open("other")
        eventually(lambda: len(hook.taken) == 2)
        assert not hanging.taken


def test_a_one_shot_pass_waits_for_a_slow_receiver_only_once(desk, hook):
    hook.answering.clear()
    desk.configure({"webhook": hook.url, "timeout": "200ms"}).open()
    desk.open("other")
    desk.deliver()
    health = desk.health()
    assert (health.failed, health.waiting, health.error) == (1, 2, "no answer within 200ms")


@pytest.mark.parametrize("status", [400, 500])
def test_an_alert_that_is_always_refused_holds_up_no_other(desk, hook, status):
    hook.answer = lambda request: (status if request.json["source"] == "hook" else 200, {})
    desk.configure({"webhook": hook.url}).open()
    desk.open("other")
    desk.deliver()
    desk.deliver()
    assert [body["source"] for body in hook.bodies()] == ["other"]
    assert desk.health().waiting == 1


def test_a_redirect_is_no_delivery(desk, hook):
    hook.answer = lambda request: (200 if request.method == "GET" else 302, {})
    desk.configure({"webhook": hook.url}).open()
    desk.deliver()
    assert "redirects" in desk.health().error


def test_filters_choose_incidents_and_a_route_hears_the_end_of_what_it_heard_begin(desk, hook):
    desk.configure({"webhook": hook.url, "sources": ["hook"], "severity": "critical"})
    desk.open("other")
    id = desk.open(kind=AlertKind.SOURCE_QUIET)
    desk.move(id, IncidentState.FIRING, AlertKind.LINEAGE_STOPPED)
    desk.move(id, IncidentState.RESOLVED, AlertKind.SOURCE_QUIET)
    desk.deliver()
    assert [(body["id"], body["state"]) for body in hook.bodies()] == [(id, "firing"), (id, "resolved")]


def test_an_incident_that_is_silenced_throughout_reaches_nobody(desk, hook):
    id = desk.configure({"webhook": hook.url}).open(state=IncidentState.SILENCED)
    with desk.backend.store.write() as db:
        incidents.save_silence(db, Silence("hook", "", desk.now + HOUR, ""))
    desk.deliver()
    desk.move(id, IncidentState.RESOLVED)
    desk.deliver()
    assert not hook.seen


def test_a_new_route_hears_once_of_what_is_already_firing(desk, hook):
    desk.configure().open()
    desk.configure({"webhook": hook.url}).deliver()
    desk.now += HOUR
    desk.deliver()
    assert states(hook) == ["firing"]


@pytest.mark.parametrize(("days", "kept"), [(6, 1), (8, 0)])
def test_letters_for_a_removed_route_are_kept_for_a_week(desk, hook, days, kept):
    desk.configure({"webhook": hook.url}).report("webhook")
    desk.now += days * DAY
    desk.configure().deliver()
    assert desk.configure({"webhook": hook.url}).health().waiting == kept


def test_no_url_is_stored_logged_or_shown(desk, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with refusing_address() as address:
        url = f"http://user:s3cret@{address}/s3cret?key=s3cret"
        routes = ({"webhook": url}, {"alertmanager": url}, {"apprise": url.replace("http", "json")})
        desk.configure(*routes, {"apprise": "nosuch://s3cret"}, heartbeat=url).open()
        desk.deliver()
        errors = dict(Dispatcher(desk.backend).send_test())
    assert errors["webhook"] == errors["alertmanager"] == errors["heartbeat"] == "cannot connect: Connection refused"
    assert "Connection error" in errors["apprise"]
    assert "does not accept this URL" in errors["apprise-2"]
    assert "route webhook: cannot connect" in caplog.text
    stored = Site.existing(tmp_path).stored_bytes()
    assert b"s3cret" not in stored + caplog.text.encode() + repr(errors).encode()


def test_people_hear_of_the_start_and_the_end_but_not_of_an_acknowledgement(desk, hook):
    id = desk.configure({"apprise": f"json://{hook.address}"}).open()
    desk.move(id, IncidentState.ACKNOWLEDGED)
    desk.move(id, IncidentState.RESOLVED)
    desk.deliver()
    start, end = hook.bodies()
    assert (start["title"], start["type"]) == ("[FIRING] lineage_stopped: hook", "failure")
    assert (end["title"], end["type"]) == ("[RESOLVED] lineage_stopped: hook", "success")
    assert EVIDENCE in start["message"]
    assert "dws.a and 16 more" in start["message"]


def test_a_pagerduty_page_is_resolved_under_the_key_that_raised_it(desk, hook, monkeypatch):
    instantiate = Apprise.instantiate

    def on_loopback(url, **options):
        service = instantiate(url, **options)
        # Its address is no option, but a table that `send` looks up.
        monkeypatch.setitem(service.send.__globals__["PAGERDUTY_API_LOOKUP"], service.region_name, hook.url)
        return service

    monkeypatch.setattr(Apprise, "instantiate", staticmethod(on_loopback))
    id = desk.configure({"apprise": "pagerduty://integration@apikey"}).open()
    key = desk.move(id, IncidentState.RESOLVED).key
    desk.deliver()
    assert [(body["event_action"], body["dedup_key"]) for body in hook.bodies()] == [("trigger", key), ("resolve", key)]


def test_a_report_goes_to_its_routes_in_the_form_that_each_reads(desk, hook):
    desk.configure(
        {"name": "json", "webhook": f"{hook.url}/json", "kinds": ["latency_high"]},
        {"name": "text", "apprise": f"json://{hook.address}/text"},
        {"name": "html", "apprise": f"json://{hook.address}/html?format=html"},
        {"name": "unasked", "webhook": f"{hook.url}/unasked"},
    ).report("json", "text", "html")
    desk.deliver()
    got = {request.path: request.json for request in hook.taken}
    assert got.pop("/json") == {
        "type": "message",
        "key": "w52",
        "title": "Week",
        "text": "plain",
        "html": "<b>rich</b>",
        "brief": "short",
    }
    assert {path: body["message"] for path, body in got.items()} == {"/text": "short", "/html": "<b>rich</b>"}


@pytest.mark.parametrize(("name", "complaint"), [("alertmanager", "takes only alerts"), ("mail", 'no route "mail"')])
def test_a_report_needs_a_route_that_can_carry_it(desk, hook, name, complaint):
    with pytest.raises(UsageError, match=complaint):
        desk.configure({"alertmanager": hook.url}).report(name)


def test_the_heartbeat_goes_only_while_beats_come(desk, hook):
    dispatcher = desk.configure(heartbeat={"url": hook.url, "every": "1s"}).serve()
    dispatcher.beat()
    eventually(lambda: hook.seen)
    time.sleep(2)
    assert len(hook.seen) == 1
    dispatcher.beat()
    eventually(lambda: len(hook.seen) == 2)


def test_a_one_shot_pass_sends_the_heartbeat(desk, hook):
    desk.configure(heartbeat=f"{hook.url}/ping").backend.collect()
    assert [(request.method, request.path) for request in hook.seen] == [("GET", "/ping")]


def test_a_test_alert_passes_every_filter_and_leaves_nothing_queued(desk, hook):
    desk.configure({"webhook": hook.url, "severity": "critical"})
    assert Dispatcher(desk.backend).send_test() == [("webhook", "")]
    assert [body["kind"] for body in hook.bodies()] == ["test"]
    assert desk.health().waiting == 0


def test_alertmanager_is_reminded_and_its_alert_outlasts_a_weekly_cron(desk, hook):
    desk.configure({"alertmanager": f"{hook.url}/am/api/v2/alerts"}).open()
    desk.deliver()
    desk.deliver()
    desk.now += MINUTE
    desk.deliver()
    [first], [again] = hook.bodies()
    assert {request.path for request in hook.seen} == {"/am/api/v2/alerts"}
    assert first["labels"] == again["labels"]
    assert parse_time(again["endsAt"]) > desk.now + 7 * DAY


def test_reminders_do_not_pile_up_while_alertmanager_is_down(desk, hook):
    hook.status = 503
    desk.configure({"alertmanager": hook.url}).open()
    for _ in range(3):
        desk.now += HOUR
        desk.deliver()
    assert desk.health().waiting == 1


def test_the_real_alertmanager_follows_an_incident_through_its_life(desk, hook, tmp_path, unavailable):
    with alertmanager(unavailable, tmp_path, hook.url) as address:

        def held():
            desk.deliver()
            assert desk.health().error is None
            alerts = httpx.get(f"http://{address}/api/v2/alerts").json()
            return [(alert["labels"]["kind"], alert["status"]["state"]) for alert in alerts]

        id = desk.configure({"alertmanager": f"http://{address}"}).open(kind=AlertKind.SOURCE_QUIET)
        assert held() == [("source_quiet", "active")]
        desk.move(id, IncidentState.FIRING)
        assert held() == [("lineage_stopped", "active")]
        [alert, *_] = eventually(lambda: notified(hook, "firing", alertname="LinemonLineageStopped", source="hook"))
        assert alert["annotations"]["description"] == EVIDENCE
        desk.move(id, IncidentState.SILENCED)
        assert held() == [("lineage_stopped", "suppressed")]
        desk.move(id, IncidentState.FIRING)
        assert held() == [("lineage_stopped", "active")]
        desk.move(id, IncidentState.ACKNOWLEDGED)
        assert held() == [("lineage_stopped", "suppressed")]
        assert not notified(hook, "resolved", kind="lineage_stopped")
        # Even from a machine whose clock is ahead.
        desk.now += HOUR
        desk.move(id, IncidentState.RESOLVED)
        assert held() == []
        eventually(lambda: notified(hook, "resolved", kind="lineage_stopped"))
