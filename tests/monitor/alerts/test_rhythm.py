from datetime import UTC
from random import Random

import pytest

from collectors.model.times import HOUR, parse_time
from monitor.alerts.rhythm import Rhythm
from monitor.model.activity import ActivitySeries, HourlyActivity

MONDAY = parse_time("2026-03-02T00:00:00Z")


def overdue_after(hours):
    """How many hours of silence are too many after events at these hours."""
    pulses = {}
    for at in (MONDAY + round(hour * HOUR) for hour in hours):
        pulses.setdefault(at // HOUR, HourlyActivity()).absorb(HourlyActivity(1, at, at))
    track = ActivitySeries("", pulses.values())
    overdue_at = Rhythm(track, UTC, ()).overdue_at(track.last_at)
    return float("inf") if overdue_at is None else (overdue_at - track.last_at) / HOUR


def false_alarms(hours):
    pauses = ((at, hours[at] - hours[at - 1]) for at in range(1, len(hours)))
    return [hours[at] for at, pause in pauses if pause > 2 and pause > overdue_after(hours[:at])]


def jittered(hours, most):
    random = Random(1)
    return sorted(hour + random.uniform(0, most) for hour in hours)


DAYS = range(42)
SCHEDULES = {
    "hourly": ([hour + 0.5 for hour in range(24 * 42)], 3),
    "nightly": (jittered([24 * day + 2.5 for day in DAYS], 1), 30),
    "weekday nights": ([24 * day + 2 for day in range(39) if day % 7 < 5], 30),
    "office hours": (jittered([24 * day + hour for day in range(38) if day % 7 < 5 for hour in range(9, 17)], 1), 22),
    "every five hours": (list(range(0, 24 * 42, 5)), 13),
    "weekly": ([168 * week + 5 for week in range(7)], 168 + 6),
    "monthly": ([24 * day + 6 for day in (0, 31, 61, 92)], 24 * 40),
}


@pytest.mark.parametrize(("hours", "within"), SCHEDULES.values(), ids=SCHEDULES)
def test_a_schedule_never_alarms_from_its_first_day_and_its_end_is_noticed(hours, within):
    assert false_alarms(hours) == []
    assert overdue_after(hours) <= within


@pytest.mark.parametrize("mean_pause", [0.3, 1, 3, 12])
def test_random_traffic_does_not_alarm(mean_pause):
    random, hours = Random(2), [0.0]
    while hours[-1] < 24 * 30:
        hours.append(hours[-1] + random.expovariate(1 / mean_pause))
    assert false_alarms(hours) == []


def test_a_changed_schedule_is_learned_within_two_days():
    assert max(false_alarms([*range(24 * 21), *range(24 * 21 + 12, 24 * 42, 24)])) < 24 * 23
