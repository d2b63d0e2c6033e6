"""Which of a table's written partitions the runs named."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from collectors.model.facts import Method, Partition
from collectors.model.names import NULL_PARTITION_VALUE, partition_name
from collectors.model.times import SECOND
from monitor.model.words import counted, listed, moment
from monitor.reconcile import fixes
from monitor.reconcile.expectation import settle_of
from monitor.reconcile.facts import CLOCK_SKEW, Run
from monitor.reconcile.fixes import best_named, shared_job
from monitor.reconcile.history import RunHistory
from monitor.reconcile.matching import MatchedWrite, Timeline, runs_of_commits
from monitor.reconcile.results import Evidence, Gap, GapKind

_Key = frozenset[tuple[str, str]]


@dataclass
class PartitionCheck:
    partitions: tuple[tuple[str, tuple[Method, ...]], ...]
    gap: Gap | None


def check_partitions(history: RunHistory) -> PartitionCheck:
    listing = history.facts.listing
    keys = listing.partition_keys if listing else ()
    last_named: dict[_Key, dict[Method, int]] = defaultdict(dict)
    written: dict[_Key, Partition] = {}
    listed_at: dict[Partition, list[int]] = defaultdict(list)
    for method, partition, at in _named(history):
        if method is Method.INVENTORY:
            listed_at[partition].append(at)
            continue
        key = _key(partition)
        last_named[key][method] = max(at, last_named[key].get(method, at))
        if len(partition) >= len(keys) and history.in_window(at):
            written[key] = min(partition, written.get(key, partition))

    def namers(key: _Key) -> tuple[Method, ...]:
        # A run just before the window may have named what the inventory dates just inside it.
        return tuple(sorted(method for method, at in last_named[key].items() if history.in_window(at + CLOCK_SKEW)))

    settle = settle_of(history)
    unnamed: dict[Partition, int] = {}
    for partition, times in sorted(listed_at.items()):
        key, recent = _key(partition), list(filter(history.in_window, times))
        if recent and namers(key):
            written[key] = partition
        elif settled := [at for at in recent if history.now.reached(at + settle)]:
            written[key], unnamed[partition] = partition, max(settled)

    partitions = sorted((_name(partition), namers(key)) for key, partition in written.items())
    is_tracked = listing is not None and bool(keys) and (listing.has_times or bool(history.inventory_writes))
    gap = _listed_gap(history, unnamed) if is_tracked else _unlisted_gap(history, settle)
    return PartitionCheck(tuple(partitions), gap)


def _named(history: RunHistory) -> Iterator[tuple[Method, Partition, int]]:
    """Who named which partition, and when."""
    for run in (*history.writes, *history.inventory_writes):
        for partition in run.partitions.named:
            yield run.method, partition, run.ended_at
    for commit, matched in runs_of_commits(history.inventory_writes, history.matched_writes):
        for run in matched.runs:
            yield from ((run.method, partition, commit.ended_at) for partition in commit.partitions.named)
    for repeats in history.facts.repeats:
        for partition, at in repeats.named.items():
            yield repeats.method, partition, at


# Most tables have the same few dates as their recent partitions.
_name = lru_cache(maxsize=4096)(partition_name)


@lru_cache(maxsize=4096)
def _key(partition: Partition) -> _Key:
    return frozenset((key, value or NULL_PARTITION_VALUE) for key, value in partition)


def _listed_gap(history: RunHistory, unnamed: dict[Partition, int]) -> Gap | None:
    if not unnamed:
        return None
    probable = {_name(partition): run for partition, run in probable_runs(history, unnamed).items()}
    names = tuple(sorted(probable))
    runs = sorted({run for run in probable.values() if run}, key=lambda run: (run.at, run.source))
    detail = f"no run named {counted(len(names), 'written partition')}: {listed(names, 2)}"
    if runs:
        detail += f"; probably from {counted(len(runs), 'run')} that {listed(run.source for run in runs)} saw"
    writer = _writer(history, runs[-1]) if runs else None
    last_write = max(history.inventory_writes, key=lambda write: write.ended_at)
    return Gap(
        kind=GapKind.MISSING_PARTITIONS,
        detail=detail,
        fix=fixes.for_unnamed_partitions(history, writer),
        shares=shared_job(writer),
        evidence=tuple(runs[-1:]) or (Evidence(last_write.source, last_write.ended_at),),
        partitions=names,
        probable_runs=tuple(probable[name] for name in names),
    )


def probable_runs(history: RunHistory, written_at: Mapping[Partition, int]) -> dict[Partition, Evidence | None]:
    """An abridged write keeps its answer, as the runs around it are no longer loaded."""
    kept = {
        partition: Evidence(*run) if run else None
        for repeats in history.facts.repeats
        for partition, run in repeats.probable_runs.items()
        if written_at.get(partition) == repeats.named[partition]
    }
    silent = Timeline([run for run in history.writes if _may_have_written_unnamed(run)])
    return {
        p: kept[p] if p in kept else _probable_run(history, silent.around(at, CLOCK_SKEW), p, at)
        for p, at in written_at.items()
    }


def _writer(history: RunHistory, evidence: Evidence) -> Run | None:
    run = next((run for run in history.writes if (run.source, run.ended_at) == (evidence.source, evidence.at)), None)
    return run and best_named(history.matched_write_of(run).runs)


def _may_have_written_unnamed(run: Run) -> bool:
    told = run.partitions
    if told.count is not None:
        return told.count > len(told.named)
    return bool(told.dynamic_keys) or not told.named


def _probable_run(history: RunHistory, runs: Sequence[Run], partition: Partition, at: int) -> Evidence | None:
    """The one write whose fixed values fit and that was under way, by ever more lenient clocks."""
    fitting = [run for run in runs if not run.partitions.fixed or set(run.partitions.fixed) <= set(partition)]
    # An inventory's time is cut to the second, so the true one is up to a second later.
    for early, late in ((0, 0), (SECOND, 0), (SECOND, SECOND), (CLOCK_SKEW, CLOCK_SKEW)):
        near = [run for run in fitting if run.started_at - early <= at <= run.ended_at + late]
        if near:
            # A run that fixed more of the values is the likelier.
            most = max(len(run.partitions.fixed) for run in near)
            near = [run for run in near if len(run.partitions.fixed) == most]
            if len({id(history.matched_write_of(run)) for run in near}) > 1:
                return None
            best = max(near, key=lambda run: (run.basis, run.source))
            return Evidence(best.source, best.ended_at)
    return None


def _unlisted_gap(history: RunHistory, settle: int) -> Gap | None:
    """Gives the gap for a dynamic write whose values are unknown.

    No more can be told without an inventory that dates partitions.
    """
    blind = [o for o in history.recent if is_blind(o) and history.now.reached(o.ended_at + settle)]
    if not blind:
        return None
    run = max(blind[-1].runs, key=lambda run: (bool(run.partitions.dynamic_keys), run.basis, run.source))
    return Gap(
        kind=GapKind.MISSING_PARTITIONS,
        detail=f"{counted(len(blind), 'run')} wrote dynamic partitions by {listed(run.partitions.dynamic_keys)} "
        f"whose values nobody reported, the last at {moment(run.ended_at)}",
        fix=fixes.for_unnamed_partitions(history, best_named(blind[-1].runs)),
        shares=shared_job(best_named(blind[-1].runs)),
        evidence=(Evidence(run.source, run.ended_at),),
    )


def is_blind(matched: MatchedWrite) -> bool:
    told = [run.partitions for run in matched.runs]
    if not any(each.dynamic_keys for each in told):
        return False
    named = {partition for each in told for partition in each.named}
    counts = [each.count for each in told if each.count is not None]
    return max(counts) > len(named) if counts else not named
