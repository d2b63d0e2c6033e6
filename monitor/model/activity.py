"""Signs of life: what a source, or one producer behind it, delivered in each hour."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from statistics import median_low

from msgspec import Struct

from collectors.model.times import DAY, HOUR

# The track of a whole source goes by this producer's name.
WHOLE = ""
KEPT_FOR = 100 * DAY

# dbt's wrapper sends a build's events only when the build is over.
_BUILD_TIME = 3 * HOUR
_HABIT_DAYS = 7


class HourlyActivity(Struct, array_like=True, gc=False):
    """The records of one hour, by their own times, so that a replay is no sign of life. A time of 0 is none."""

    records: int = 0
    first_at: int = 0
    last_at: int = 0
    # The last run that began and had no end yet; that ended; and that ended well.
    started_at: int = 0
    ended_at: int = 0
    succeeded_at: int = 0
    # The last write; the last with inputs; and with inputs that were only declared. `_unused` holds a stored place.
    wrote_at: int = 0
    fed_at: int = 0
    _unused: int = 0
    declared_at: int = 0
    # How long after their ends records were still not to be had, where that was measured, and when the last came.
    least_delay: int | None = None
    most_delay: int = 0
    stored_at: int = 0

    def absorb(self, other: HourlyActivity) -> None:
        self.records += other.records
        self.first_at = min(filter(None, (self.first_at, other.first_at)), default=0)
        self.least_delay = min((d for d in (self.least_delay, other.least_delay) if d is not None), default=None)
        for name in _LATEST:
            setattr(self, name, max(getattr(self, name), getattr(other, name)))


_LATEST = tuple(name for name in HourlyActivity.__struct_fields__ if name not in ("records", "first_at", "least_delay"))


class ActivitySeries:
    def __init__(self, producer: str, hours: Iterable[HourlyActivity]) -> None:
        self.producer = producer
        # The oldest hour comes first.
        self.hours = [activity for activity in hours if activity.records]
        newest = self.hours[::-1]
        self.first_at = self.hours[0].first_at if newest else 0
        self.last_at = newest[0].last_at if newest else 0
        self.ended_at = next((activity.ended_at for activity in newest if activity.ended_at), 0)
        last_write = next((activity for activity in newest if activity.wrote_at), HourlyActivity())
        self.wrote_at = last_write.wrote_at
        self.fed_at = next((activity.fed_at for activity in newest if activity.fed_at), 0)
        self._reports_builds = bool(last_write.declared_at)

    def after(self, moment: int) -> list[HourlyActivity]:
        """The hours with a record later than this."""
        cut = len(self.hours)
        while cut and self.hours[cut - 1].last_at > moment:
            cut -= 1
        return self.hours[cut:]

    @cached_property
    def usual_delay(self) -> int:
        """How late its records may be with nothing wrong: as late as on most days, so one backlog teaches nothing."""
        worst: dict[int, int] = {}
        for activity in reversed(self.hours):
            day = activity.last_at // DAY
            if day not in worst and len(worst) == _HABIT_DAYS:
                break
            if activity.least_delay is not None:
                worst[day] = max(worst.get(day, 0), activity.most_delay)
        habit = median_low(worst.values()) * 5 // 4 if len(worst) > 1 else 0
        return max(habit, _BUILD_TIME if self._reports_builds else 0)
