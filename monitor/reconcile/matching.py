"""Finds the records of different sources that tell of the same write."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations

from collectors.model.times import HOUR, MINUTE, SECOND
from monitor.reconcile.facts import CLOCK_SKEW, Run

# Hive's hook and metastore round to the second.
_ROUNDING = 2 * SECOND
# How many neighbours by end time are tried as a run's partner.
NEIGHBOURS = 4
# An inventory shows one statement's partitions at several times.
_ONE_STATEMENT = 5 * MINUTE
_LONGEST_TRANSACTION = 6 * HOUR


class MatchedWrite:
    """One write to a table, with every record of it."""

    __slots__ = ("ended_at", "runs", "started_at")

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.started_at = min(run.started_at for run in runs)
        self.ended_at = max(run.ended_at for run in runs)


class Timeline:
    """Finds the runs that were under way at a time. They are given in order of their ends."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._ends = [run.ended_at for run in runs]
        # No run from each one on starts before this.
        self._first_starts = list(accumulate((run.started_at for run in reversed(runs)), min))[::-1]

    def around(self, at: int, margin: int) -> Sequence[Run]:
        """It may give some more, which began later."""
        return self._runs[bisect_left(self._ends, at - margin) : bisect_right(self._first_starts, at + margin)]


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
            one = runs[a]
            middle = bisect_left(ends, one.ended_at)
            earliest, latest = one.started_at - CLOCK_SKEW, one.ended_at + CLOCK_SKEW
            for b in theirs[max(middle - NEIGHBOURS, 0) : middle + NEIGHBOURS]:
                other = runs[b]
                if other.ended_at < earliest or other.started_at > latest:
                    continue
                # Where two sources share their ids, different ones are different runs.
                if not (shared_ids and one.engine_run and other.engine_run):
                    yield gap_between(one, other), abs(one.ended_at - other.ended_at), a, b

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
    counted_at = 0
    for write in inventory_writes:
        since = write.started_at - CLOCK_SKEW
        if write.started_at < write.ended_at:
            # Counters move when a transaction ends, which may be long after its statement was logged.
            since = min(since, max(counted_at, write.started_at - _LONGEST_TRANSACTION))
            counted_at = write.ended_at
        first = bisect_left(ends, since)
        if any(run.started_at - CLOCK_SKEW <= write.ended_at for run in statements[first : first + NEIGHBOURS]):
            continue
        if groups and write.ended_at - groups[-1][0].ended_at <= _ONE_STATEMENT:
            groups[-1].append(write)
        else:
            groups.append([write])
    return [MatchedWrite(group) for group in groups]


def runs_of_commits(
    inventory_writes: Sequence[Run], writes: Sequence[MatchedWrite]
) -> Iterator[tuple[Run, MatchedWrite]]:
    """Pairs each commit of a table's own log with the write that made it: by the engine's id, or else by time."""
    commits = [run for run in inventory_writes if run.key]
    by_id = {run.engine_run: matched for matched in writes for run in matched.runs if run.engine_run} if commits else {}
    ends = [matched.ended_at for matched in writes] if commits else []
    taken: set[int] = set()
    near = []
    for number, commit in enumerate(commits):
        if matched := by_id.get(commit.engine_run or 0):
            taken.add(id(matched))
            yield commit, matched
            continue
        first = bisect_left(ends, commit.ended_at - CLOCK_SKEW)
        middle = bisect_left(ends, commit.ended_at)
        for at in range(max(first, middle - NEIGHBOURS), min(middle + NEIGHBOURS, len(writes))):
            near.append((gap_between(commit, writes[at]), number, at))
    paired: set[int] = set()
    for gap, number, at in sorted(near):
        # A run may commit often while it lasts. Of commits that are only near it, one is its own.
        if number not in paired and (gap == 0 or (gap <= CLOCK_SKEW and id(writes[at]) not in taken)):
            paired.add(number)
            taken.add(id(writes[at]))
            yield commits[number], writes[at]
