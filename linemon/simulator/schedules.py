"""The schedules of simulated jobs."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

from collectors.model.times import DAY, to_datetime, to_millis

WEEKDAYS = range(5)


@dataclass(frozen=True)
class Every:
    """A fixed interval, counted from the epoch. Each run works on the interval before it."""

    period: int
    offset: int = 0

    def after(self, moment: int, zone: tzinfo) -> int:
        return moment + self.period - (moment - self.offset) % self.period


@dataclass(frozen=True)
class Daily:
    """A time on the warehouse's own clock. Each run works on the day before it."""

    hour: int
    minute: int = 0
    # Monday is 0.
    weekdays: Container[int] = range(7)
    days_of_month: Container[int] = range(1, 32)

    @property
    def period(self) -> int:
        return DAY

    def after(self, moment: int, zone: tzinfo) -> int:
        day = to_datetime(moment).astimezone(zone).date()
        while True:
            if day.weekday() in self.weekdays and day.day in self.days_of_month:
                due = to_millis(datetime.combine(day, time(self.hour, self.minute)), zone)
                if due > moment:
                    return due
            day += timedelta(days=1)


Schedule = Every | Daily
