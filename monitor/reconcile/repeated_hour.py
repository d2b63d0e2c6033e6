"""Decides when a run took place, if its local time lies in the hour that comes twice as summer time ends.

A record often cannot tell: a sparse log never steps back, and an export may be in any order. So its time is stored as
it was read, which keeps a record that comes again a duplicate, and the other sources' records decide here.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from operator import attrgetter

from msgspec.structs import replace

from collectors.model.facts import WRITE_KINDS, Method
from collectors.model.times import DAY, other_reading
from monitor.reconcile.clocks import MOST_TRUSTED_FIRST
from monitor.reconcile.facts import CLOCK_SKEW, Now, Rules, Run
from monitor.reconcile.matching import NEIGHBOURS, MatchedWrite, gap_between, match

_END = attrgetter("ended_at")
# Hooks mostly state their offset, and an inventory's times are the least exact.


def other_end(run: Run, rules: Rules) -> int:
    """When else the run may have ended. For most runs that is their own end."""
    return other_reading(run.ended_at, rules.sources[run.source].zone)


def placed(runs: list[Run], rules: Rules, now: Now) -> list[Run]:
    """The runs in order of their ends, each in the pass of the repeated hour that fits the other sources' runs."""
    doubtful: dict[str, list[Run]] = defaultdict(list)
    settled: list[Run] = []
    for run in runs:
        (settled if other_end(run, rules) == run.ended_at else doubtful[run.source]).append(run)
    for name in sorted(doubtful, key=lambda name: (MOST_TRUSTED_FIRST.index(doubtful[name][0].method), name)):
        ours = doubtful[name]
        near = [run for run in settled if ours[0].ended_at - DAY < run.ended_at < ours[-1].ended_at + DAY]
        writes = match([run for run in near if run.lineage.kind in WRITE_KINDS])
        settled = sorted((*settled, *_place(ours, writes, rules.sources[name].zone, now)), key=_END)
    return settled


def _place(runs: list[Run], writes: list[MatchedWrite], zone: tzinfo, now: Now) -> list[Run]:
    """Places the runs of one source. A run is moved only on evidence."""
    readings = [(run, _moved(run, zone)) for run in runs]
    fits = sorted(
        (not has_same_id, is_moved, distance, index, write)
        for index, both in enumerate(readings)
        for is_moved, reading in enumerate(both)
        for has_same_id, distance, write in _fitting(reading, writes)
    )
    # Each write explains one run at first, so that two runs with one local time go to different hours.
    chosen: dict[int, Run] = {}
    taken = {at for at, write in enumerate(writes) if any(run.source == runs[0].source for run in write.runs)}
    for _, is_moved, _, index, write in fits:
        if index not in chosen and write not in taken and runs[index].lineage.kind in WRITE_KINDS:
            chosen[index] = readings[index][is_moved]
            taken.add(write)

    # The rest go with any write that fits, as one record may cover several statements.
    best = {index: is_moved for _, is_moved, _, index, _ in reversed(fits)}
    occupied = {(run.role, run.ended_at): run.key for run in chosen.values()}
    for index, both in enumerate(readings):
        if index not in chosen:
            is_moved = best.get(index, 0)
            run, other = both[is_moved], both[1 - is_moved]
            # A job that ends twice at one local time ran in both hours.
            is_twin = occupied.get((run.role, run.ended_at), run.key) != run.key and run.method is not Method.INVENTORY
            if is_twin and (other.role, other.ended_at) not in occupied and now.reached(other.ended_at):
                run = other
            chosen[index] = run
            occupied.setdefault((run.role, run.ended_at), run.key)
    return [chosen[index] for index in range(len(runs))]


def _moved(run: Run, zone: tzinfo) -> Run:
    """The run in the other pass of the hour. One that began before that hour keeps its start."""
    end = other_reading(run.ended_at, zone)
    starts = (run.started_at, other_reading(run.started_at, zone))
    return replace(run, started_at=max((at for at in starts if at <= end), default=end), ended_at=end)


def _fitting(run: Run, writes: list[MatchedWrite]) -> Iterator[tuple[bool, int, int]]:
    """For each write that may be this run: whether they share an id, how far apart they end, and the write's index."""
    middle = bisect_left(writes, run.ended_at, key=_END)
    for at in range(max(middle - NEIGHBOURS, 0), min(middle + NEIGHBOURS, len(writes))):
        write = writes[at]
        if gap_between(run, write) <= CLOCK_SKEW:
            has_same_id = run.engine_run is not None and any(run.engine_run == each.engine_run for each in write.runs)
            yield has_same_id, abs(run.ended_at - write.ended_at), at
