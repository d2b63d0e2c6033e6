"""ISO weeks in the team's time zone."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from collectors.model.times import to_datetime, to_millis
from monitor.model.errors import UsageError

_NAME = re.compile(r"((?:19[7-9]|2\d\d)\d)-?W(\d\d?)", re.IGNORECASE)


@dataclass(frozen=True)
class Week:
    monday: date
    zone: tzinfo

    @classmethod
    def containing(cls, at: int, zone: tzinfo) -> Week:
        day = to_datetime(at).astimezone(zone).date()
        return cls(day - timedelta(days=day.weekday()), zone)

    @classmethod
    def named(cls, text: str, now: int, zone: tzinfo) -> Week:
        """From a name like 2026-W52, any of its dates, `this` or `last`. Raises UsageError."""
        if text in ("this", "last"):
            return cls.containing(now, zone).shifted(-(text == "last"))
        match = _NAME.fullmatch(text.strip())
        try:
            if match:
                return cls(date.fromisocalendar(int(match[1]), int(match[2]), 1), zone)
            day = date.fromisoformat(text)
            return cls(day + timedelta(days=7 - day.weekday()), zone).shifted(-1)  # the last week of 9999 has no end
        except (ValueError, OverflowError):
            problem = f"{match[1]} has no week {match[2]}" if match else 'write it like 2026-W52, "this" or "last"'
            raise UsageError(f'--week: "{text}" is not a week; {problem}') from None

    def shifted(self, weeks: int) -> Week:
        return Week(self.monday + timedelta(weeks=weeks), self.zone)

    @property
    def name(self) -> str:
        year, number, _ = self.monday.isocalendar()
        return f"{year}-W{number:02}"

    @property
    def start(self) -> int:
        return to_millis(datetime.combine(self.monday, time()), self.zone)

    @property
    def end(self) -> int:
        """The next week's first moment."""
        return self.shifted(1).start
