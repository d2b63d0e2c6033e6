"""Mail, chat and pagers, through apprise."""

import logging
import re
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from collectors.model.times import SECOND, format_time
from monitor.config.routes import Route
from monitor.delivery.notifications import Alert, Message, Notification, Undelivered

# Its log lines may quote the URL. They reach the user as this module's errors instead, without it.
logging.getLogger("apprise").propagate = False

# The URL parameters by which a pager ties a resolution to its page.
_INCIDENT_PARAMETERS = {
    "pagerduty": ("dedup", "action=map"),
    "splunk": ("entity_id", ""),
    "victorops": ("entity_id", ""),
}
_SHORTEST_SECRET = 4
# Chats that speak HTML know only a few of its tags. Unlike mail, they take only short messages.
_PAGE_LENGTH = 30_000


def send(route: Route, notification: Notification, number: int) -> None:
    url = route.url if isinstance(notification, Message) else _tied_to_incident(route.url, notification.alert)
    service = Apprise.instantiate(url, asset=AppriseAsset(app_id="linemon", app_desc="linemon", async_mode=False))
    if service is None:
        raise Undelivered("apprise does not accept this URL; check its scheme, and that no part is missing")
    if isinstance(notification, Message):
        shows_pages = service.resolve_format() == NotifyFormat.HTML and service.body_maxlen >= _PAGE_LENGTH
        as_html = bool(notification.html) and shows_pages
        plain = notification.text if route.url.lower().startswith("mailto") else notification.brief or notification.text
        title, body, mood = notification.title, notification.html if as_html else plain, NotifyType.INFO
    else:
        alert, as_html = notification.alert, False
        title, body, mood = f"[{alert.state.upper()}] {alert.summary}", _body(alert), _mood(alert)
    with Apprise(service).notify(
        body,
        " ".join(title.split()),
        mood,
        body_format=NotifyFormat.HTML if as_html else NotifyFormat.TEXT,
        timeout=route.timeout / SECOND,
    ) as result:
        if not result:
            said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
            raise Undelivered(_without_parts_of(route.url, said) or f"apprise: {result.status.name.lower()}")


def _body(alert: Alert) -> str:
    lines = [alert.evidence, f"Since {format_time(alert.since)}"]
    if alert.resolved_at is not None:
        lines[-1] += f", resolved at {format_time(alert.resolved_at)}"
    lines += [f"{label}: {text}" for label, text in alert.briefing]
    return "\n".join([*lines, f"Incident {alert.id}"])


def _mood(alert: Alert) -> NotifyType:
    if alert.is_resolved:
        return NotifyType.SUCCESS
    return NotifyType.FAILURE if alert.severity == "critical" else NotifyType.WARNING


def _tied_to_incident(url: str, alert: Alert) -> str:
    scheme = url.partition("://")[0].lower()
    if scheme not in _INCIDENT_PARAMETERS:
        return url
    name, more = _INCIDENT_PARAMETERS[scheme]
    address, _, given = url.partition("?")
    # The user's own come last, and so win.
    return f"{address}?{'&'.join(filter(None, (f'{name}={alert.key}', more, given)))}"


def _without_parts_of(url: str, text: str) -> str:
    """Any part of an apprise URL may be the secret one."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            text = re.sub(re.escape(part), "***", text, flags=re.IGNORECASE)
    return text


def accepts(url: str) -> bool:
    return Apprise.instantiate(url) is not None
