"""Times as facts hold them: whole milliseconds since the epoch."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# Clocks are changed only at whole quarters of an hour.
_QUARTER = 15 * MINUTE
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
# Any longer one, counted back from now, would end before the epoch.
_LONGEST_DURATION = 50 * 366 * DAY
_DURATION_PART = re.compile(r"(?<![\d.])(\d{1,30}(?:\.\d+)?)\s*(ms|[wdhms])\s*")


def to_millis(moment: datetime, zone: tzinfo = UTC) -> int:
    """`zone` applies only to a time that has none."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def other_reading(at: int, zone: tzinfo) -> int:
    """The other moment with the same local time, in the hour that comes twice when summer time ends. Otherwise `at`."""
    return at if zone is UTC else at + _repeat_after(at - at % _QUARTER, zone)


def latest_reading(at: int, zone: tzinfo, until: int) -> int:
    """The last moment with the same local time as `at`, unless that is after `until`."""
    other = other_reading(at, zone)
    return other if at < other <= until else at


@lru_cache(maxsize=8192)
def _repeat_after(at: int, zone: tzinfo) -> int:
    local = to_datetime(at).astimezone(zone)
    return to_millis(local.replace(fold=1 - local.fold)) - at


def parse_time(text: str, zone: tzinfo = UTC) -> int:
    """Read an ISO 8601 time. Raises ValueError."""
    return to_millis(datetime.fromisoformat(text.strip()), zone)


def format_time(millis: int) -> str:
    """ISO 8601 in UTC, to the second."""
    return to_datetime(millis).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    """Read "90s", "5m" or "1h30m". Raises ValueError."""
    cleaned = text.strip().lower()
    if cleaned == "0":
        return 0
    if not cleaned or _DURATION_PART.sub("", cleaned):
        raise ValueError(f'"{text}" is not a duration; write it like "30s", "5m", "2h" or "7d"')
    millis = round(sum(float(number) * _UNITS[unit] for number, unit in _DURATION_PART.findall(cleaned)))
    if millis > _LONGEST_DURATION:
        raise ValueError(f'"{text}" is longer than 50 years')
    return millis


def format_duration(millis: float) -> str:
    """A short form for people: "250ms", "40s", "5m", "3h", "2d"."""
    for unit in ("d", "h", "m"):
        if abs(millis) >= 2 * _UNITS[unit]:
            return f"{millis / _UNITS[unit]:.0f}{unit}"
    return f"{millis / SECOND:.0f}s" if abs(millis) >= SECOND else f"{millis:.0f}ms"


def format_age(at: int | None, now: int) -> str:
    if at is None:
        return "never"
    return "just now" if now - at < SECOND else f"{format_duration(now - at)} ago"
