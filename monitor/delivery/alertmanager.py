"""Alertmanager's API v2."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from collectors.model.times import DAY, MINUTE, format_time
from monitor.config.routes import Route
from monitor.delivery import web
from monitor.delivery.notifications import TEST, Alert, Notification, Rejected, StateChange
from monitor.model.clock import system_clock
from monitor.model.incidents import acknowledged_in_words

# An alert that lapses is announced as resolved. This outlasts a dead linemon, and a `collect` from a weekly cron.
_HOLD = 8 * DAY
_TEST_HOLD = 5 * MINUTE
# An end that is still ahead by Alertmanager's clock loses to the later end that it already has.
_CLOCK_SKEW = MINUTE
_AUTHOR = "linemon"


def send(route: Route, notification: Notification, number: int) -> None:
    assert isinstance(notification, StateChange), "the outbox gives an Alertmanager no messages"
    alert, previous = notification.alert, notification.previous
    # Alertmanager goes by the real time, whatever --now says.
    now = system_clock()
    if alert.is_muted or (previous and previous.is_muted):
        # A gateway may let only alerts through, and those matter more.
        with suppress(Rejected):
            _match_silence(route, alert, now)
    posted = [_postable(alert, (alert.resolved_at or now) if alert.is_resolved else None, now)]
    # Labels are its identity there, so a new kind or severity is a new alert, and the old one must end.
    if previous and _labels(previous) != _labels(alert):
        posted.append(_postable(previous, now, now))
    web.call("POST", _endpoint(route, "alerts"), route.timeout, posted)


def _labels(alert: Alert) -> dict[str, str]:
    labels = {
        "alertname": "Linemon" + alert.kind.title().replace("_", ""),
        "incident": alert.key,
        "kind": alert.kind,
        "source": alert.source,
        "producer": alert.producer,
        "severity": alert.severity,
    }
    return {name: value for name, value in labels.items() if value}


def _postable(alert: Alert, ended_at: int | None, now: int) -> dict[str, Any]:
    past = now - _CLOCK_SKEW
    hold = _TEST_HOLD if alert.kind == TEST else _HOLD
    start = min(alert.since, past)
    fields = {
        "tables": alert.tables,
        **alert.impact.as_json(),
        "acknowledged_by": alert.acknowledged_by,
        "note": alert.note,
    }
    annotations = {"summary": alert.summary, "description": alert.evidence}
    annotations |= {name: ", ".join(one) if isinstance(one, tuple) else str(one or "") for name, one in fields.items()}
    return {
        "labels": _labels(alert),
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": format_time(start),
        "endsAt": format_time(now + hold if ended_at is None else max(start, min(ended_at, past))),
    }


def _match_silence(route: Route, alert: Alert, now: int) -> None:
    """A muted incident stays firing there, under a silence: to end it would tell people that all is well."""
    matcher = {"name": "incident", "value": alert.key, "isRegex": False, "isEqual": True}
    with web.request("GET", _endpoint(route, "silences"), route.timeout) as answer:
        ours = [
            silence["id"]
            for silence in answer.json()
            if silence["createdBy"] == _AUTHOR
            and silence["status"]["state"] != "expired"
            and [(one["name"], one["value"]) for one in silence["matchers"]] == [("incident", alert.key)]
        ]
    if not alert.is_muted:
        for id in ours:
            web.call("DELETE", _endpoint(route, f"silence/{id}"), route.timeout)
    elif not ours:
        silence = {
            "matchers": [matcher],
            "startsAt": format_time(now - _CLOCK_SKEW),
            "endsAt": format_time(now + _HOLD),
            "createdBy": _AUTHOR,
            "comment": ". ".join(
                filter(
                    None,
                    (
                        f"{alert.state} in linemon, which lifts this silence by itself",
                        acknowledged_in_words(alert.acknowledged_by, alert.note),
                    ),
                )
            ),
        }
        web.call("POST", _endpoint(route, "silences"), route.timeout, silence)


def _endpoint(route: Route, name: str) -> str:
    """People give the server's address, or that of its alerts."""
    parts = urlsplit(route.url)
    base = parts.path.rstrip("/").removesuffix("/api/v2/alerts").removesuffix("/api/v2")
    return parts._replace(path=f"{base}/api/v2/{name}").geturl()
