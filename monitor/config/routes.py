"""Where alerts go: the `[[route]]` and `[heartbeat]` tables."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from msgspec import Struct

from collectors.model.times import MINUTE, SECOND
from monitor.config.reader import Table, read_table, with_places
from monitor.config.values import duration, http_url, one_of, strings, text
from monitor.model.errors import UsageError, suggestion
from monitor.model.incidents import AlertKind

# Mildest first.
_SEVERITIES = ("warning", "critical")


class Channel(StrEnum):
    WEBHOOK = "webhook"
    ALERTMANAGER = "alertmanager"
    APPRISE = "apprise"


@dataclass(frozen=True)
class Route:
    # The store, logs and metrics know a route only by its name, as the URL is a secret.
    name: str
    channel: Channel
    url: str = field(repr=False)
    # An empty filter lets everything through.
    sources: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    timeout: int = 10 * SECOND
    owners: tuple[str, ...] = ()

    def wants(self, source: str, kind: str, severity: str, owners: Collection[str] = ()) -> bool:
        filters = ((self.sources, source), (self.kinds, kind), (self.severities, severity))
        is_theirs = not self.owners or not {*map(str.casefold, self.owners)}.isdisjoint(map(str.casefold, owners))
        return is_theirs and all(value in allowed for allowed, value in filters if allowed)


class Heartbeat(Struct, frozen=True):
    url: Annotated[str, http_url]
    every: Annotated[int, duration(SECOND)] = MINUTE

    def __repr__(self) -> str:
        """The URL is a secret."""
        return f"Heartbeat(every={self.every})"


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


def _filter(choices: Collection[str] | None) -> Callable[[Any], tuple[str, ...]]:
    """A misspelt or empty filter would drop alerts without a word."""

    def parse(value: Any) -> tuple[str, ...]:
        if not (values := strings(value)):
            raise ValueError("is empty; leave it out to let everything through")
        return values if choices is None else tuple(one_of(one, choices) for one in values)

    return parse


def _apprise_url(value: Any) -> str:
    """Checks only its shape, as apprise takes too long to load for every command."""
    if "://" not in text(value):
        raise ValueError('is not an apprise URL like "slack://..." or "mailtos://..."')
    return text(value).strip()


class _RouteTable(Struct):
    name: str = ""
    webhook: Annotated[str, http_url] = ""
    alertmanager: Annotated[str, http_url] = ""
    apprise: Annotated[str, _apprise_url] = ""
    sources: Annotated[tuple[str, ...], _filter(None)] = ()
    owners: Annotated[tuple[str, ...], _filter(None)] = ()
    kinds: Annotated[tuple[str, ...], _filter(list(AlertKind))] = ()
    severity: Annotated[tuple[str, ...], _filter(_SEVERITIES)] = ()
    timeout: Annotated[int, duration(SECOND // 10)] = Route.timeout


def read_routes(tables: list[Table], sources: Collection[str], file: str) -> tuple[Route, ...]:
    unnamed: Counter[Channel] = Counter()
    routes: dict[str, Route] = {}
    for table, place in with_places(tables, f"{file}: route"):
        read = read_table(table, _RouteTable, place)
        channels = [channel for channel in Channel if channel in table]
        if len(channels) != 1:
            raise UsageError(f"{place}: needs exactly one of webhook, alertmanager and apprise")
        if unknown := next((name for name in read.sources if name not in sources), None):
            raise UsageError(f'{place}: sources: "{unknown}" is unknown; {suggestion(unknown, sources)}')
        (channel,) = channels
        unnamed[channel] += not read.name
        name = read.name or (channel.value if unnamed[channel] == 1 else f"{channel}-{unnamed[channel]}")
        if name in routes:
            raise UsageError(f'{place}: name: another route is called "{name}"; each needs its own name')
        severities = _SEVERITIES[min(map(_SEVERITIES.index, read.severity)) :] if read.severity else ()
        routes[name] = Route(
            name, channel, getattr(read, channel), read.sources, read.kinds, severities, read.timeout, read.owners
        )
    return tuple(routes.values())


def read_heartbeat(value: Any, file: str) -> Heartbeat | None:
    """It is a table, or just the URL."""
    if isinstance(value, dict):
        return read_table(value, Heartbeat, f"{file}: [heartbeat]")
    if not isinstance(value, str | None):
        raise UsageError(f"{file}: heartbeat: must be a string or a table")
    return None if value is None else read_table({"url": value}, Heartbeat, f"{file}: heartbeat")
