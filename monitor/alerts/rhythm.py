"""When a silence has become too long, by what the same hours of earlier days and weeks brought."""

from __future__ import annotations

import math
from collections.abc import Iterable
from datetime import timedelta, tzinfo
from functools import lru_cache
from itertools import islice, pairwise

from collectors.model.times import DAY, HOUR, MINUTE, to_datetime
from monitor.config.alerts import Expect
from monitor.model.activity import ActivitySeries
from monitor.model.cron import next_time

Span = tuple[int, int]

# No learned rhythm finds fault with a shorter silence.
SHORTEST_SILENCE = 2 * HOUR

_DAY, _WEEK = 24, 168
_WEEKS_COMPARED, _DAYS_COMPARED = 4, 5
# How far back the rhythm is tried on its own past, and how far ahead it is searched.
_HORIZON = 4 * _WEEK
# The aim is one false alarm in this many days.
_DAYS_PER_FALSE_ALARM = 1000
# Hours by which a lone run may be late.
_SLACK = 3
# How many usual hours may be missed while the rhythm has had no trial.
_UNTRIED_MISSES = 5


def expected_by(expect: Expect, start: int, zone: tzinfo) -> int | None:
    """By a configured rhythm. After a cron time a job has an hour to run, or until the next if that is sooner."""
    if not expect.cron:
        return start + expect.every if expect.every else None
    first = next_time(expect.cron, zone, start + MINUTE)
    if first is None:
        return None
    return min(first + HOUR, next_time(expect.cron, zone, first + MINUTE) or first + HOUR)


@lru_cache(maxsize=256)
def rhythm_of(track: ActivitySeries, zone: tzinfo, outages: tuple[Span, ...]) -> Rhythm:
    return Rhythm(track, zone, outages)


class Rhythm:
    """Hours are numbered on the local clock, so that a job keeps its hour when the clocks change."""

    def __init__(self, track: ActivitySeries, zone: tzinfo, outages: Iterable[Span]) -> None:
        """What happened during `outages` is unknown, and so neither usual nor unusual."""
        self._zone = zone
        self._active = {self._hour(pulse.last_at) for pulse in track.hours}
        self._first, self._last = min(self._active), max(self._active)
        lost = {hour for start, end in outages for hour in range(self._hour(start), self._hour(end) + 1)}
        self._unknown = lost - self._active
        self._gaps = [
            later.first_at - earlier.last_at
            for earlier, later in pairwise(track.hours)
            if self._hour(earlier.last_at + HOUR) not in self._unknown
        ]
        self._tolerated = self._misses_to_tolerate()
        self._missed_by: dict[int, int | None] = {}

    def overdue_at(self, start: int) -> int | None:
        """For a silence from `start` on. None while too little is known."""
        return min(filter(None, (self.missed_by(start), self._outlasted_by(start))), default=None)

    def missed_by(self, start: int) -> int | None:
        """When it has missed more of its usual hours than chance explains."""
        if start not in self._missed_by:
            hours = self._hours_until_missed(self._hour(start))
            self._missed_by[start] = None if hours is None else start - start % HOUR + hours * HOUR
        return self._missed_by[start]

    def _hours_until_missed(self, start: int) -> int | None:
        # A burst may end an hour or two early; a source that never rests has no such excuse.
        needed = max(self._tolerated + 1, 2 if self._never_rests(self._last, _WEEK) else 3)
        usual = (hour for hour in range(start + 1, start + _HORIZON) if self._is_usual(hour, self._last))
        missed = list(islice(usual, needed))
        deadlines = missed[needed - 1 :]
        if not self._tolerated:
            deadlines += [hour + _SLACK for hour in missed if hour > start + _SLACK]
        return min(deadlines) + 1 - start if deadlines else None

    def _outlasted_by(self, start: int) -> int | None:
        """When it has far outlasted every earlier pause: for rhythms that fit neither the day nor the week."""
        longest = max(self._gaps, default=0)
        pauses = [gap for gap in self._gaps if gap > DAY]
        if len(pauses) > 1 and min(pauses) > max(6 * DAY, longest * 4 // 5):
            return start + longest * 5 // 4
        if len(self._active) < 12 and len({hour // _DAY for hour in self._active}) < 5:
            return None
        allowed = max(longest * 5 // 2, _SLACK * HOUR)
        if self._last - self._first <= _WEEK:
            # It has yet to show what its nights and weekends are like.
            allowed = max(allowed, DAY + SHORTEST_SILENCE)
            if any(map(_is_weekend, range(self._hour(start), self._hour(start + allowed) + 1))):
                allowed += 2 * DAY
        return start + allowed

    def _misses_to_tolerate(self) -> int:
        """Tries the rhythm on its own past: the more often it was wrong, the more proof it needs."""
        hours = range(max(self._first, self._last - _HORIZON), self._last + 1)
        usual = {hour for hour in hours if hour not in self._unknown and self._is_usual(hour, hour - 1)}
        if len(usual) < 3:
            return _UNTRIED_MISSES
        # Next to a lone run, an empty hour is only jitter.
        wrong = {h for h in usual - self._active if not self._is_near_activity(h) or {h - 1, h + 1} <= usual}
        # One long stop is two mistakes, not one an hour.
        mistakes = sum(not {hour - 1, hour - 2} <= wrong for hour in wrong)
        # Traffic that mostly comes unforeseen is no clockwork, however lucky the forecasts have been so far.
        unforeseen = [h for h in self._active if h > min(usual) and usual.isdisjoint((h - 1, h, h + 1))]
        mistakes += len(unforeseen) > len(usual) / 2
        if not mistakes:
            return 0
        chances = len(usual) / len(hours) * _DAY * _DAYS_PER_FALSE_ALARM
        return max(math.ceil(math.log(chances) / math.log((len(usual) + 3) / (mistakes + 1))) - 1, 1)

    def _is_usual(self, hour: int, known_until: int) -> bool:
        weekly = self._precedents(hour, _WEEK, known_until, _WEEKS_COMPARED)
        if len(weekly) > 1:
            return self._were_kept(weekly) and not self._was_given_up(hour - _DAY, known_until)
        daily = self._precedents(hour, _DAY, known_until, _DAYS_COMPARED)
        if len(daily) > 1:
            return self._were_kept(daily) and all(map(self._is_near_activity, weekly))
        return self._never_rests(known_until, 2 * _DAY)

    def _was_given_up(self, hour: int, known_until: int) -> bool:
        """A schedule that changed is believed the next day, not weeks later."""
        if hour > known_until or hour in self._unknown or self._is_near_activity(hour):
            return False
        return self._were_kept(self._precedents(hour, _WEEK, known_until, _WEEKS_COMPARED))

    def _precedents(self, hour: int, step: int, known_until: int, most: int) -> list[int]:
        """Newest first. Weekdays are compared with weekdays, and weekends with weekends."""
        earlier = range(hour - step, self._first - 1, -step)
        alike = (h for h in earlier if h <= known_until and _is_weekend(h) == _is_weekend(hour))
        return list(islice((h for h in alike if h not in self._unknown), most))

    def _were_kept(self, precedents: list[int]) -> bool:
        """One holiday among four or more is forgiven."""
        if self._active.isdisjoint(precedents):
            return False
        kept = list(map(self._is_near_activity, precedents))
        return kept[0] and kept.count(False) <= (len(kept) >= 4)

    def _never_rests(self, until: int, span: int) -> bool:
        hours = set(range(max(self._first, until - span), until + 1)) - self._unknown
        return len(hours) >= _DAY and hours <= self._active

    def _is_near_activity(self, hour: int) -> bool:
        return not self._active.isdisjoint((hour - 1, hour, hour + 1))

    def _hour(self, at: int) -> int:
        offset = to_datetime(at).astimezone(self._zone).utcoffset() or timedelta()
        return at // HOUR + round(offset / timedelta(hours=1))


def _is_weekend(hour: int) -> bool:
    # The epoch fell on a Thursday.
    return (hour // _DAY + 3) % 7 >= 5
