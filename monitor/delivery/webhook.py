"""Posts each notification to a webhook, as one JSON object."""

from typing import Any

import msgspec

from collectors.model.digest import digest
from collectors.model.times import format_time
from monitor.config.routes import Route
from monitor.delivery import web
from monitor.delivery.notifications import Message, Notification
from monitor.store.codec import pack


def send(route: Route, notification: Notification, number: int) -> None:
    # The key includes the content, as a new store counts its notifications from 1 again.
    same_on_retry = f"{number}-{digest(pack(notification)) % 2**64:016x}"
    web.call("POST", route.url, route.timeout, _body(notification), {"Idempotency-Key": same_on_retry})


def _body(notification: Notification) -> dict[str, Any]:
    if isinstance(notification, Message):
        return {"type": "message", **msgspec.structs.asdict(notification)}
    alert = notification.alert
    return {
        "type": "alert",
        **{name: value for name, value in msgspec.structs.asdict(alert).items() if name != "impact"},
        **alert.impact.as_json(),
        "acknowledged_by": alert.acknowledged_by or None,
        "note": alert.note or None,
        "source": alert.source or None,
        "producer": alert.producer or None,
        "summary": alert.summary,
        "since": format_time(alert.since),
        "opened_at": format_time(alert.opened_at),
        "resolved_at": None if alert.resolved_at is None else format_time(alert.resolved_at),
    }
