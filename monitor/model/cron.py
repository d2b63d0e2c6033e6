"""Cron expressions as cron itself reads them."""

from __future__ import annotations

from datetime import tzinfo
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apscheduler.triggers.base import BaseTrigger

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def cron_trigger(expression: str, zone: tzinfo) -> BaseTrigger:
    """Raises ValueError.

    APScheduler's own `from_crontab` counts weekdays from Monday, and wants both the day and the weekday
    to match where cron wants either.
    """
    from apscheduler.triggers.combining import OrTrigger
    from apscheduler.triggers.cron import CronTrigger

    fields = _SHORTHANDS.get(expression, expression).lower().split()
    if len(fields) != 5:
        raise ValueError("it needs five fields: minute, hour, day, month and weekday")
    minute, hour, day, month, weekday = fields
    weekdays = ",".join(name for part in weekday.split(",") for name in _weekday_names(part))

    def trigger(days: str, days_of_week: str) -> BaseTrigger:
        return CronTrigger(minute=minute, hour=hour, day=days, month=month, day_of_week=days_of_week, timezone=zone)

    if day.startswith("*") or weekday.startswith("*"):
        return trigger(day, weekdays)
    return OrTrigger([trigger(day, "*"), trigger("*", weekdays)])


def _weekday_names(part: str) -> list[str]:
    span, _, step = part.partition("/")
    low, _, high = ("0-6" if span == "*" else span).partition("-")
    first, last = _weekday_number(low), _weekday_number(high or low)
    if last < first:
        last += 7
    return [_WEEKDAYS[day % 7] for day in range(first, last + 1, int(step or 1))]


def _weekday_number(text: str) -> int:
    if text in _WEEKDAYS:
        return _WEEKDAYS.index(text)
    if text.isdecimal() and int(text) <= 7:
        return int(text)
    raise ValueError(f'"{text}" is not a weekday')
