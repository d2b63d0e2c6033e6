"""Parsers for the config's values. Each raises ValueError with a message for the user."""

from __future__ import annotations

from collections.abc import Callable, Collection
from datetime import UTC, tzinfo
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from collectors.model.times import parse_duration
from collectors.model.urls import is_http_url
from monitor.config.reader import as_type
from monitor.model.cron import checked_cron
from monitor.model.errors import suggestion


def text(value: Any) -> str:
    return str(as_type(value, str))


def lower(value: Any) -> str:
    return text(value).lower()


def strings(value: Any) -> tuple[str, ...]:
    """A list of strings, or one string."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError('must be a list of strings, like ["ods.*"]')
    return tuple(items)


def one_of(value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f'"{value}" is unknown; {suggestion(value, choices)}')
    return value


def duration(least: int = 0) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if (millis := parse_duration(str(value))) < least:
            raise ValueError("is too short")
        return millis

    return parse


def share(value: Any) -> float:
    if not 0 < as_type(value, float) <= 1:
        raise ValueError("must be above 0 and at most 1, like 0.25")
    return float(value)


def cron_expression(value: Any) -> str:
    return text(value) and checked_cron(value)


def zone(value: Any) -> tzinfo:
    name = text(value)
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'"{name}" is unknown: it is not a time zone like "Europe/Berlin"') from None


def http_url(value: Any) -> str:
    if not is_http_url(url := text(value).strip()):
        raise ValueError('is not a URL like "https://host:port/path"')
    return url


Strings = Annotated[tuple[str, ...], strings]
Lower = Annotated[str, lower]
