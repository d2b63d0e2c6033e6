"""Where alerts go: `[[route]]` and `[heartbeat]`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from collectors.model.times import MINUTE, SECOND
from monitor.config.section import Section, suggestion
from monitor.model.errors import UsageError
from monitor.model.incidents import AlertKind
from monitor.model.urls import is_http_url

# Mildest first.
_SEVERITIES = ("warning", "critical")


class Channel(StrEnum):
    WEBHOOK = "webhook"
    ALERTMANAGER = "alertmanager"
    APPRISE = "apprise"


@dataclass(frozen=True)
class Route:
    # All that the store, logs and metrics know it by: the URL is a secret.
    name: str
    channel: Channel
    url: str = field(repr=False)
    # An empty filter lets everything through.
    sources: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    timeout: int = 10 * SECOND

    def wants(self, source: str, kind: str, severity: str) -> bool:
        filters = ((self.sources, source), (self.kinds, kind), (self.severities, severity))
        return all(value in allowed for allowed, value in filters if allowed)


@dataclass(frozen=True)
class Heartbeat:
    url: str = field(repr=False)
    every: int = MINUTE


@dataclass(frozen=True)
class Routing:
    routes: tuple[Route, ...] = ()
    heartbeat: Heartbeat | None = None

    def for_message(self, name: str) -> Route:
        """The route of this name, which must be able to carry more than alerts."""
        named = {route.name: route for route in self.routes}
        if name not in named:
            raise UsageError(f'no route "{name}"; {suggestion(name, named) if named else "add a [[route]]"}')
        if named[name].channel is Channel.ALERTMANAGER:
            raise UsageError(f'route "{name}" is an Alertmanager, which takes only alerts')
        return named[name]


def read_routes(top: Section) -> Routing:
    sources = {section.get("name", "") for section in top.sections("source")}
    unnamed: Counter[Channel] = Counter()
    routes: dict[str, Route] = {}
    for section in top.sections("route"):
        route = _read_route(section, sources, unnamed)
        if routes.setdefault(route.name, route) is not route:
            raise section.error("name", f'another route is called "{route.name}"; each needs its own name')
    return Routing(tuple(routes.values()), _read_heartbeat(top))


def _read_route(section: Section, sources: Collection[str], unnamed: Counter[Channel]) -> Route:
    section.allow(*Channel, "name", "sources", "kinds", "severity", "timeout")
    channels = [channel for channel in Channel if channel in section]
    if len(channels) != 1:
        raise UsageError(f"{section.place}: needs exactly one of webhook, alertmanager and apprise")
    channel = channels[0]
    name = section.get("name", "")
    if not name:
        unnamed[channel] += 1
        name = channel.value if unnamed[channel] == 1 else f"{channel}-{unnamed[channel]}"
    severities = _chosen(section, "severity", _SEVERITIES)
    return Route(
        name=name,
        channel=channel,
        url=_apprise_url(section) if channel is Channel.APPRISE else _http_url(section, channel),
        sources=_chosen(section, "sources", sources),
        kinds=_chosen(section, "kinds", list(AlertKind)),
        severities=_SEVERITIES[min(map(_SEVERITIES.index, severities)) :] if severities else (),
        timeout=section.duration("timeout", Route.timeout, least=SECOND // 10),
    )


def _read_heartbeat(top: Section) -> Heartbeat | None:
    if "heartbeat" not in top:
        return None
    try:
        section = top.section("heartbeat")
    except UsageError:  # the short form: heartbeat = "URL"
        return Heartbeat(_http_url(top, "heartbeat"))
    section.allow("url", "every")
    return Heartbeat(_http_url(section, "url"), section.duration("every", Heartbeat.every, least=SECOND))


def _chosen(section: Section, key: str, choices: Collection[str]) -> tuple[str, ...]:
    """A misspelt filter would drop alerts without a word."""
    values = section.strings(key)
    if key in section and not values:
        raise section.error(key, "is empty; leave it out to let everything through")
    for value in values:
        if value not in choices:
            raise section.error(key, f'"{value}" is unknown; {suggestion(value, choices)}')
    return values


def _http_url(section: Section, key: str) -> str:
    url = section.required(key).strip()
    if not is_http_url(url):
        raise section.error(key, 'is not a URL like "https://host:port/path"')
    return url


def _apprise_url(section: Section) -> str:
    """Only its shape: apprise takes too long to load for every command."""
    url = section.required(Channel.APPRISE).strip()
    if "://" not in url:
        raise section.error(Channel.APPRISE, 'is not an apprise URL like "slack://..." or "mailtos://..."')
    return url
