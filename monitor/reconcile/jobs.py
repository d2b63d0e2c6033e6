"""Jobs, their versions, and how long each stays current."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from collectors.times import DAY, HOUR, MINUTE
from monitor.reconcile.facts import Run

# How many runs of each job and lineage are looked at, however old.
RECENT_RUNS = 6

_MISSED_RUNS = 3
_SHORTEST_LIFE = HOUR
# Writes closer than this are one burst, and no sign of a table's rhythm.
_BURST = 30 * MINUTE
_LONGEST_RHYTHM = 100 * DAY


class Job:
    """What one source saw of one job's writes to a table."""

    def __init__(self, runs: Sequence[Run], window: int, window_start: int) -> None:
        versions: dict[int, list[Run]] = defaultdict(list)
        for run in runs:
            versions[run.key if run.job_run is None else run.job_run].append(run)
        # A version is the union of one job run's writes. Oldest first.
        self.versions = sorted(versions.values(), key=lambda version: version[-1].ended_at)
        self.latest = self.versions[-1]
        self.last_at = self.latest[-1].ended_at
        self.is_named = runs[0].job_run is not None
        self.method = runs[0].method
        self._window = window
        times = [version[-1].ended_at for version in self.versions[-RECENT_RUNS:]]
        self._gaps = [later - earlier for earlier, later in pairwise(times)]
        # Its longest pause in the window, such as the night for a job of office hours.
        times = [version[-1].ended_at for version in self.versions if version[-1].ended_at > window_start]
        self._pause = max((*self._gaps, *(later - earlier for earlier, later in pairwise(times))), default=window)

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


def jobs_of(runs: Sequence[Run], window: int, window_start: int) -> list[Job]:
    grouped: dict[tuple[str, int], list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.source, run.job].append(run)
    return [Job(grouped[key], window, window_start) for key in sorted(grouped)]


def stretched_window(write_times: Sequence[int], window: int) -> int:
    """The window, or for a table that is written less often, enough to hold its last write until one is missed."""
    gaps = [later - earlier for earlier, later in pairwise(write_times) if later - earlier > _BURST]
    usual = int(median(gaps[-RECENT_RUNS:])) if gaps else 0
    return max(window, usual * 3 // 2) if usual <= _LONGEST_RHYTHM else window
