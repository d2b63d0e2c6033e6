"""When a job usually runs, by the ends of its reported runs."""

from collections.abc import Sequence
from itertools import pairwise

from collectors.model.times import DAY, HOUR, MINUTE

_RUNS_COMPARED = 200
# Reports closer than this are one run, unless the job hardly ever pauses for longer.
_ONE_RUN = 2 * MINUTE
# A job that runs this often is always due.
_NEVER_RESTING = 10 * MINUTE
_LONGEST_TOLERANCE = 90 * MINUTE


class Schedule:
    def __init__(self, ends: Sequence[int]) -> None:
        """`ends` are in order, and there is at least one."""
        self._ends = ends[-_RUNS_COMPARED:]
        self._span = ends[-1] - ends[0]
        gaps = sorted(b - a for a, b in pairwise(self._ends) if b > a)
        pauses = [gap for gap in gaps if gap > _ONE_RUN]
        self._gaps = pauses if 2 * sum(pauses) > sum(gaps) else gaps
        self.period = self._gaps[(len(self._gaps) - 1) // 2] if self._gaps else 0
        self.tolerance = min(self.period // 6, _LONGEST_TOLERANCE)

    def is_due(self, at: int, after: int) -> bool:
        """Whether a write can be the job's next run after another. A retry or a backfill comes sooner."""
        return at - after >= (self.period // 2 if self.period > _NEVER_RESTING else 1 if self.period else _ONE_RUN)

    def is_usual(self, at: int) -> bool:
        """Whether the job has run at this time of day before, or keeps a pace that leads here."""
        if not self._gaps:
            return False
        days = {(at - end + DAY // 2) // DAY for end in self._ends if _off(at - end, DAY) <= self.tolerance}
        # A job without a schedule has run at most times of day, but seldom on most days.
        if len(days) > 1 and 2 * len(days) * max(self.period, DAY) > self._ends[-1] - self._ends[0]:
            return True
        steady = sum(abs(gap - self.period) <= self.tolerance for gap in self._gaps)
        return 4 * steady >= 3 * len(self._gaps) and _off(at - self._ends[-1], self.period) <= self.tolerance

    @property
    def longest_silence(self) -> int:
        """A job that is not seen for this long has ended. One that has yet to see a weekend may rest on them."""
        longest_pause = self._gaps[-1] if self._gaps else 4 * DAY
        return max(self.period * 7 // 2, longest_pause * 3 // 2, DAY if self._span > 6 * DAY else 3 * DAY + HOUR)


def _off(span: int, step: int) -> int:
    """How far a span is from a whole number of steps."""
    return min(span % step, -span % step)
