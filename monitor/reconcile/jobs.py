"""Jobs, their versions, and how long each stays current."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import sub
from statistics import median

from collectors.model.times import DAY, HOUR, MINUTE
from monitor.reconcile.facts import Repeats, Run

# How many runs of each job and lineage are looked at, however old.
RECENT_RUNS = 6

_MISSED_RUNS = 3
_SHORTEST_LIFE = HOUR
# Writes closer than this are one burst, and no sign of a table's rhythm.
_BURST = 30 * MINUTE
_LONGEST_RHYTHM = 100 * DAY


class Job:
    """What one source saw of one job's writes to a table."""

    def __init__(self, runs: Sequence[Run], repeats: Iterable[Repeats], window: int, window_start: int) -> None:
        versions: dict[int, list[Run]] = defaultdict(list)
        for run in runs:
            versions[run.version].append(run)
        # A version is the union of one job run's writes. Oldest first.
        self.versions = sorted(versions.values(), key=lambda version: version[-1].ended_at)
        self.latest = self.versions[-1]
        self.last_at = self.latest[-1].ended_at
        self.is_named = runs[0].job_run is not None
        self.method = runs[0].method
        self._window = window
        ends = [pair for each in repeats for pair in zip(each.ends, each.versions, strict=True)]
        ends += [(version[-1].ended_at, id) for id, version in versions.items()]
        times = sorted({id: at for at, id in sorted(ends)}.values())
        self.first_at = times[0]
        self._gaps = _gaps_between(times[-RECENT_RUNS:])
        # This is the job's longest pause in the window, such as the night for a job of office hours.
        self._pause = max(self._gaps + _gaps_between(times[bisect_right(times, window_start) :]), default=window)

    @property
    def has_rhythm(self) -> bool:
        return len(self._gaps) > 1

    @property
    def overdue_at(self) -> int:
        """When it has missed one of its usual runs."""
        return self.last_at + self._pause * 3 // 2

    @property
    def dead_at(self) -> int:
        """When it has missed several."""
        usual = int(median(self._gaps)) if self._gaps else 0
        life = max(_MISSED_RUNS * usual + usual // 2, _SHORTEST_LIFE if self.has_rhythm else self._window)
        return max(self.last_at + life, self.overdue_at if self.has_rhythm else 0)


def _gaps_between(times: list[int]) -> list[int]:
    return list(map(sub, times[1:], times))


def jobs_of(runs: Sequence[Run], repeats: Iterable[Repeats], window: int, window_start: int) -> list[Job]:
    grouped: dict[tuple[str, int], list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.source, run.job].append(run)
    repeated: dict[tuple[str, int], list[Repeats]] = defaultdict(list)
    for each in repeats:
        repeated[each.source, each.job].append(each)
    return [Job(grouped[key], repeated[key], window, window_start) for key in sorted(grouped)]


def stretched_window(write_times: Sequence[int], window: int) -> int:
    """The window, or for a table that is written less often, enough to hold its last write until one is missed."""
    gaps: list[int] = []
    burst_end = write_times[-1] if write_times else 0
    for later, earlier in pairwise(reversed(write_times)):
        if later - earlier > _BURST:
            gaps.append(later - earlier)
            burst_end = earlier
        # Writing that goes on for a day is the table's habit, and older pauses are no guide to it.
        if len(gaps) == RECENT_RUNS or burst_end - earlier > DAY:
            break
    usual = int(median(gaps)) if gaps else 0
    return max(window, usual * 3 // 2) if usual <= _LONGEST_RHYTHM else window
