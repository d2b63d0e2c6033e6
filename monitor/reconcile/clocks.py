"""Finds a source whose times are off by a constant, as when it writes local times and has no `timezone`."""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import median_low

from collectors.model.facts import Method
from collectors.model.times import HOUR, MINUTE, SECOND

# Where the times of two sources disagree, those of the earlier method here stand.
MOST_TRUSTED_FIRST = (Method.HOOK, Method.LOG, Method.INVENTORY)

# Every zone is a whole number of quarter hours from every other.
_OFFSETS = sorted(range(-14 * HOUR, 14 * HOUR + 1, 15 * MINUTE), key=abs)
_FEWEST_RUNS = 6
_RUNS_COMPARED = 8
_CLOSE = 2 * MINUTE


def offset_between(tables: Sequence[tuple[list[int], list[int]]]) -> int | None:
    """Each table gives the ends of a doubted source's runs, and a trusted one's. None means too few to tell."""
    # One of the two may have stopped, so the one that has fewer runs is looked for in the other.
    sought = [
        (at, theirs, -1) if len(ours) <= len(theirs) else (at, ours, 1)
        for ours, theirs in tables
        for at in min(ours, theirs, key=len)[-_RUNS_COMPARED:]
    ]
    if len(sought) < _FEWEST_RUNS:
        return None

    def distances(offset: int) -> list[int]:
        return sorted(_to_nearest(at + sign * offset, others) for at, others, sign in sought)

    def distance(offset: int) -> int:
        """Among so many offsets one may fit half the runs by chance, so nearly all must."""
        return distances(offset)[len(sought) * 9 // 10]

    unshifted = median_low(distances(0))
    if unshifted <= 20 * SECOND:
        return 0
    best = min(_OFFSETS, key=distance)
    return best if distance(best) <= _CLOSE and unshifted > 4 * distance(best) + 20 * SECOND else 0


def _to_nearest(at: int, others: list[int]) -> int:
    index = bisect_left(others, at)
    return min(abs(at - other) for other in others[max(index - 1, 0) : index + 1])
