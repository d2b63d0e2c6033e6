"""Decides which route hears what, and keeps it until it is delivered."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, delete, func, or_, select, update

from collectors.model.times import DAY, MINUTE, SECOND
from monitor.config.routes import Channel, Route, Routing
from monitor.delivery.notifications import Alert, Message, Notification, StateChange
from monitor.delivery.redaction import redacted_evidence
from monitor.model.incidents import Incident
from monitor.store import rows
from monitor.store.codec import pack, unpack
from monitor.store.schema.outbox import announced, deliveries, outbox

# Alertmanager keeps alerts in memory only, so this is how long its restart can hide one.
_REPEAT_EVERY = MINUTE
_FIRST_WAIT = 2 * SECOND
_LONGEST_WAIT = 5 * MINUTE
_KEEP_UNROUTED = 7 * DAY
_NOTIFICATIONS = msgspec.msgpack.Decoder(Notification)


class Waiting(NamedTuple):
    id: int
    attempts: int
    notification: Notification


def enqueue(db: Connection, routing: Routing, incident: Incident, now: int) -> None:
    """Call it in the transaction that stores the incident's new state."""
    alert = _alert_of(incident)
    told = _told(db, alert)
    for route in routing.routes:
        if route.name in told or _is_news(route, alert):
            _announce(db, route, StateChange(alert, told[route.name][0] if route.name in told else None), now)
    if alert.is_resolved:
        db.execute(delete(announced).where(announced.c.incident_id == alert.id))


def enqueue_message(db: Connection, routing: Routing, route_names: Iterable[str], message: Message, now: int) -> None:
    """Queues a message for exactly these routes, whatever their filters.

    Raises UsageError for one that cannot carry it.
    """
    for route in [routing.for_message(name) for name in dict.fromkeys(route_names)]:
        _put(db, route, f"message {message.key}", message, now)


def remind(db: Connection, routing: Routing, open_incidents: Iterable[Incident], now: int) -> None:
    """Repeat open incidents to Alertmanagers, and tell them to routes that were added since they opened."""
    pending = {(row.route, row.thread) for row in db.execute(select(outbox.c.route, outbox.c.thread))}
    for alert in map(_alert_of, open_incidents):
        told = _told(db, alert)
        for route in routing.routes:
            if route.name not in told:
                if _is_news(route, alert):
                    _announce(db, route, StateChange(alert), now)
            elif route.channel is Channel.ALERTMANAGER and (route.name, _thread(alert)) not in pending:
                previous, at = told[route.name]
                if abs(now - at) >= _REPEAT_EVERY:
                    _announce(db, route, StateChange(alert, previous), now)


def drop_unrouted(db: Connection, names: Collection[str], now: int) -> int:
    """Notifications for a route that left the config wait a while, in case that was a slip."""
    return db.execute(
        delete(outbox).where(outbox.c.route.not_in(names), outbox.c.queued_at < now - _KEEP_UNROUTED)
    ).rowcount


def due(db: Connection, route: Route, now: int | None) -> list[Waiting]:
    """The first notification of each thread, if its wait is over; with no `now`, whether it is or not."""
    firsts = select(func.min(outbox.c.id)).where(outbox.c.route == route.name).group_by(outbox.c.thread)
    # The least tried go first, so that one which always fails holds up no other.
    query = select(outbox).where(outbox.c.id.in_(firsts)).order_by(outbox.c.attempts, outbox.c.id)
    if now is not None:
        clock_went_back = outbox.c.due_at > now + _LONGEST_WAIT
        query = query.where(or_(outbox.c.attempts == 0, outbox.c.due_at <= now, clock_went_back))
    return [Waiting(row.id, row.attempts, _redacted(_NOTIFICATIONS.decode(row.body))) for row in db.execute(query)]


def _redacted(notification: Notification) -> Notification:
    if isinstance(notification, Message):
        return notification
    return StateChange(
        _redacted_alert(notification.alert), notification.previous and _redacted_alert(notification.previous)
    )


def _redacted_alert(alert: Alert) -> Alert:
    return msgspec.structs.replace(alert, evidence=redacted_evidence(alert.kind, alert.evidence))


def mark_sent(db: Connection, route: Route, waiting: Waiting, now: int) -> None:
    db.execute(delete(outbox).where(outbox.c.id == waiting.id))
    counts = {"route": route.name, "sent": 1, "last_sent_at": now}
    rows.upsert(db, deliveries, [counts], add=["sent"], put=["last_sent_at"])


def mark_failed(db: Connection, route: Route, waiting: Waiting, error: str, now: int) -> None:
    wait = min(_FIRST_WAIT * 2 ** min(waiting.attempts, 16), _LONGEST_WAIT)
    changes = {"attempts": waiting.attempts + 1, "due_at": now + wait, "error": error}
    db.execute(update(outbox).where(outbox.c.id == waiting.id).values(changes))
    rows.upsert(db, deliveries, [{"route": route.name, "failed": 1}], add=["failed"])


def _alert_of(incident: Incident) -> Alert:
    person, note = incident.acknowledgement
    fields = {name: getattr(incident, name) for name in Alert.__struct_fields__ if name in incident.__struct_fields__}
    return Alert(**fields, acknowledged_by=person, note=note)


def _is_news(route: Route, alert: Alert) -> bool:
    """A route first hears of an incident when it fires; one that is silenced throughout wakes nobody."""
    return alert.state == "firing" and route.wants(alert.source, alert.kind, alert.severity, alert.impact.owners)


def _told(db: Connection, alert: Alert) -> dict[str, tuple[Alert, int]]:
    query = select(announced).where(announced.c.incident_id == alert.id)
    return {row.route: (unpack(row.body, Alert), row.at) for row in db.execute(query)}


def _announce(db: Connection, route: Route, change: StateChange, now: int) -> None:
    alert = change.alert
    # Whatever reaches people through apprise may page them, which is the opposite of what was asked.
    if route.channel is Channel.APPRISE and alert.is_muted:
        return
    _put(db, route, _thread(alert), change, now)
    word = {"incident_id": alert.id, "route": route.name, "body": pack(alert), "at": now}
    rows.upsert(db, announced, [word], put=["body", "at"])


def _thread(alert: Alert) -> str:
    return f"alert {alert.key}"


def _put(db: Connection, route: Route, thread: str, notification: Notification, now: int) -> None:
    values = {"route": route.name, "thread": thread, "body": pack(notification), "queued_at": now, "due_at": now}
    db.execute(outbox.insert(), values)
