"""Finds the records of different sources that tell of the same write."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from collectors.model.times import MINUTE, SECOND
from monitor.reconcile.facts import CLOCK_SKEW, Run

# Hive's hook and metastore round to the second.
_ROUNDING = 2 * SECOND
# How many neighbours by end time are tried as a run's partner.
NEIGHBOURS = 4
# An inventory shows one statement's partitions at several times.
_ONE_STATEMENT = 5 * MINUTE


class MatchedWrite:
    """One write to a table, with every record of it."""

    __slots__ = ("ended_at", "runs", "started_at")

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.started_at = min(run.started_at for run in runs)
        self.ended_at = max(run.ended_at for run in runs)


def gap_between(one: Run, other: Run | MatchedWrite) -> int:
    """0 if they overlap."""
    return max(one.started_at - other.ended_at, other.started_at - one.ended_at, 0)


def match(runs: Sequence[Run], *, by_sender: bool = False) -> list[MatchedWrite]:
    """Group runs, given in order of their ends, by engine run id or else by time.

    Runs of one source are different writes; with `by_sender`, only those of one sender are.
    """
    by_source: dict[str, list[int]] = defaultdict(list)
    for at, run in enumerate(runs):
        by_source[repr(run.sender) if by_sender else run.source].append(at)
    leader = list(range(len(runs)))

    def find(at: int) -> int:
        while leader[at] != at:
            leader[at] = at = leader[leader[at]]
        return at

    for one, other in combinations(sorted(by_source), 2):
        for a, b in _pairs(runs, by_source[one], by_source[other]):
            leader[find(a)] = find(b)
    groups: dict[int, list[Run]] = defaultdict(list)
    for at, run in enumerate(runs):
        groups[find(at)].append(run)
    return sorted(map(MatchedWrite, groups.values()), key=lambda matched: matched.ended_at)


def _pairs(runs: Sequence[Run], left: list[int], right: list[int]) -> list[tuple[int, int]]:
    with_id = {runs[b].engine_run: b for b in right if runs[b].engine_run is not None}
    shared_ids = with_id.keys() & {runs[a].engine_run for a in left}
    first_with = {runs[at].engine_run: at for at in (*left, *right) if runs[at].engine_run in shared_ids}
    pairs = [(at, first_with[runs[at].engine_run]) for at in (*left, *right) if runs[at].engine_run in shared_ids]

    def candidates(ours: list[int], theirs: list[int]) -> Iterator[tuple[int, int, int, int]]:
        """Gives each possible pair as (gap between the two runs, distance of their ends, ours, theirs)."""
        ends = [runs[b].ended_at for b in theirs]
        for a in ours:
            middle = bisect_left(ends, runs[a].ended_at)
            for b in theirs[max(middle - NEIGHBOURS, 0) : middle + NEIGHBOURS]:
                one, other = runs[a], runs[b]
                gap = gap_between(one, other)
                # Where two sources share their ids, different ones are different runs.
                if gap <= CLOCK_SKEW and not (shared_ids and one.engine_run and other.engine_run):
                    yield gap, abs(one.ended_at - other.ended_at), a, b

    left, right = ([at for at in side if runs[at].engine_run not in shared_ids] for side in (left, right))
    near = sorted((*candidates(left, right), *candidates(right, left)))
    # One record may cover several of the other's, so each run picks its own best overlap.
    taken: set[int] = set()
    for gap, _, a, b in near:
        if gap <= _ROUNDING and a not in taken:
            taken.add(a)
            pairs.append((a, b))
    # What is left pairs off one to one, as if a clock were wrong.
    for _, _, a, b in near:
        if a not in taken and b not in taken:
            taken |= {a, b}
            pairs.append((a, b))
    return pairs


def unexplained(inventory_writes: Sequence[Run], statements: Sequence[Run]) -> list[MatchedWrite]:
    """The writes that only an inventory shows. Both lists are in order of their ends."""
    ends = [run.ended_at for run in statements]
    groups: list[list[Run]] = []
    for write in inventory_writes:
        first = bisect_left(ends, write.ended_at - CLOCK_SKEW)
        if any(run.started_at - CLOCK_SKEW <= write.ended_at for run in statements[first : first + NEIGHBOURS]):
            continue
        if groups and write.ended_at - groups[-1][0].ended_at <= _ONE_STATEMENT:
            groups[-1].append(write)
        else:
            groups.append([write])
    return [MatchedWrite(group) for group in groups]
