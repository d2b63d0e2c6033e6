"""Times as query logs and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import product
from zoneinfo import ZoneInfo

from collectors.model.times import DAY, SECOND, to_millis

_ABSENT = frozenset({"", "null", "none", "nan", "nat", "n/a", "na", "-", "\\n"})
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e\+?\d+)?", re.IGNORECASE)
_ZONE = re.compile(r"(?:\s*(?:UTC|GMT|Z)|\s*(?:UTC|GMT)?([+-]\d\d):?(\d\d)|\s+(\w+/[\w/+-]+))\Z")
# Snowflake's default.
_SPACED_OFFSET = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+) ([+-]\d\d:?\d\d|Z)")
_CLOCK = re.compile(r"[\sT,]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?\Z", re.IGNORECASE)
_DATE_SEPARATORS = re.compile(r"[\s,./年月日-]+")
_DATE_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y")
_DOTTED_DATE = re.compile(r"(?<![\d.])\d\d?\. ?\d\d?\. ?\d\d")
# A spreadsheet counts days. These are those from 1982 to 2119.
_SERIAL_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_FIRST_SERIAL, _LAST_SERIAL = 30_000, 80_000
_LONGEST_TIME = 100
_ADVICE = 'set time_format, such as "%d/%m/%Y %H:%M:%S"'


def read_time(value: object, zone: tzinfo, time_format: str = "") -> int | None:
    """Reads a time, or gives None for an empty value. Raises ValueError with a message that can follow the value."""
    if isinstance(value, datetime):
        return to_millis(value, zone)
    text = "" if value is None else str(value).strip()
    if text.lower() in _ABSENT:
        return None
    if len(text) > _LONGEST_TIME:
        raise ValueError("is not a time")
    if time_format:
        try:
            return to_millis(datetime.strptime(text, time_format), zone)  # noqa: DTZ007
        except ValueError:
            raise ValueError(f'does not fit time_format "{time_format}"') from None
    if _NUMBER.fullmatch(text):
        return _from_number(text, zone)
    try:
        return to_millis(datetime.fromisoformat(text.replace(" UTC", "Z")), zone)
    except ValueError:
        if spaced := _SPACED_OFFSET.fullmatch(text):
            return to_millis(datetime.fromisoformat("".join(spaced.groups())), zone)
        return _from_words(text, zone)


def epoch_scale(number: float) -> float:
    """How many of an epoch time's units make a millisecond, or 0 if it is not a time of this era."""
    return next((scale for scale in (1e-3, 1, 1e3, 1e6) if 3e11 <= number / scale < 1e13), 0)


def _from_number(text: str, zone: tzinfo) -> int:
    if len(text) == 14 and text.isdigit():
        return to_millis(datetime.fromisoformat(f"{text[:8]}T{text[8:]}"), zone)
    if scale := epoch_scale(float(text)):
        return round(float(text) / scale)
    if _FIRST_SERIAL <= float(text) < _LAST_SERIAL:
        return to_millis(_SERIAL_ZERO + timedelta(seconds=round(float(text) * DAY / SECOND, 3)), zone)
    raise ValueError(f"is not a time in epoch seconds or milliseconds; {_ADVICE}")


def _from_words(text: str, zone: tzinfo) -> int:
    if named := _ZONE.search(text):
        text, zone = text[: named.start()], _zone(*named.groups())
    since_midnight = timedelta()
    if clock := _CLOCK.search(text):
        text, since_midnight = text[: clock.start()], _clock_time(*clock.groups())
    words = _DATE_SEPARATORS.sub(" ", text).strip()
    # Dates with dots have the day first.
    days = _days(words, ("%d %m %Y", "%d %m %y")) if _DOTTED_DATE.search(text) else set()
    days = days or _days(words, _DATE_FORMS)
    if len(days) != 1:
        raise ValueError(f"{'could be day or month first' if days else 'is not a time'}; {_ADVICE}")
    return to_millis(days.pop() + since_midnight, zone)


def _days(words: str, forms: tuple[str, ...]) -> set[datetime]:
    """Gives each day that the words can mean."""
    days = set()
    for weekday, form in product(("", "%a "), forms):
        with suppress(ValueError):
            days.add(datetime.strptime(words, weekday + form))  # noqa: DTZ007
    return days


def _zone(hours: str | None, minutes: str | None, name: str | None) -> tzinfo:
    if name:
        try:
            return ZoneInfo(name)
        except (KeyError, OSError, ValueError):
            raise ValueError("has an unknown time zone") from None
    return timezone(timedelta(hours=int(hours), minutes=int(f"{hours[0]}{minutes}"))) if hours else UTC


def _clock_time(hour: str, minute: str, second: str | None, part: str | None, half: str | None) -> timedelta:
    hours = int(hour) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hour)
    if hours > 23 or int(minute) > 59 or int(second or 0) > 60:
        raise ValueError("is not a time")
    return timedelta(hours=hours, minutes=int(minute), seconds=float(f"{second or 0}.{part or 0}"))
