"""Abridges a table's history, so that judging it costs the same however often it was written.

Of several settled writes that are just alike, the latest stands for the others, of which only times and partitions
are kept. Whatever would be wrong with an earlier one is wrong with the latest too. So the abridged history gives the
same result as the whole, unless that result counts or lists single writes; it is then judged from the whole. Unnamed
partitions are listed too, but the run that probably wrote each is kept with it.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from collectors.model.facts import WRITE_KINDS, Basis, Kind, Method, Partition
from monitor.model.streams import Excuse
from monitor.reconcile.facts import CLOCK_SKEW, CompactedHistory, Declaration, Repeats, Run
from monitor.reconcile.history import RunHistory, is_upkeep
from monitor.reconcile.jobs import RECENT_RUNS
from monitor.reconcile.matching import MatchedWrite
from monitor.reconcile.partitions import is_blind, probable_runs
from monitor.reconcile.repeated_hour import other_end
from monitor.reconcile.results import LINEAGE_METHODS, Evidence, Gap, GapKind, Result

# These rest on a job's latest writes alone.
_ABRIDGEABLE_GAPS = (GapKind.EDGE_CONFLICT, GapKind.MISSING_COLUMNS, GapKind.DYNAMIC_SQL)


def may_abridge(runs: Iterable[Run], declarations: Iterable[Declaration]) -> bool:
    """A rename brings in the runs of another name."""
    claims: tuple[Run | Declaration, ...] = (*runs, *declarations)
    return all(claim.lineage.kind is not Kind.RENAME for claim in claims)


def compact(history: RunHistory, result: Result) -> CompactedHistory | None:
    """Compacts the history, or gives None if only the whole history leads to this result."""
    facts = history.facts
    if (
        result.misses
        or any(stream.is_troubled or stream.excused.keys() - {Excuse.PENDING} for stream in result.streams)
        or any(source.clock_offset for source in history.rules.sources.values())
        or result.awaits_listing
        or facts.is_rewritten
        or history.is_amended
        # A commit gives its partitions to the very run that made it.
        or any(run.key and run.partitions.named for run in history.inventory_writes)
        # Whether such a statement did anything depends on the runs before it.
        or any(run.lineage.if_absent and run.lineage.kind in WRITE_KINDS for run in facts.runs)
        # Where a run of the repeated hour belongs depends on all the runs around it.
        or any(other_end(run, history.rules) != run.ended_at for run in facts.runs)
        or history.window != history.rules.window
        or not all(gap.kind in _ABRIDGEABLE_GAPS or _knows_probable_runs(history, gap) for gap in result.report.gaps)
        or not may_abridge(facts.runs, facts.declarations)
    ):
        return None
    settle = max((s.settle for s in history.rules.sources.values() if s.method in LINEAGE_METHODS), default=0)
    # A stream that waits for a report needs each write since its last.
    until = min([history.now.at - settle - CLOCK_SKEW, *(one.reported_at for one in result.streams if one.excused)])
    repeated = _repeated(history, until)
    left_out = set(map(id, repeated))
    kept = [run for run in facts.runs if run.ended_at < until and id(run) not in left_out]
    has_unnamed = any(gap.partitions for gap in result.report.gaps)
    repeats = _with_more(history, repeated, has_unnamed)
    loaded_from = kept[-1].ended_at + 1 if kept else 0
    # A run that is abridged already must not be loaded again.
    return CompactedHistory(loaded_from, kept, repeats) if all(one.ends[-1] < loaded_from for one in repeats) else None


def _knows_probable_runs(history: RunHistory, gap: Gap) -> bool:
    """Whether this gap lists unnamed partitions, and the abridged history tells which run probably wrote each."""
    facts = history.facts
    listed = (each for each in facts.repeats if each.method is Method.INVENTORY)
    return (
        gap.kind is GapKind.MISSING_PARTITIONS
        and bool(gap.partitions)
        and all(len(each.probable_runs) == len(each.named) for each in listed)
        and any(Evidence(run.source, run.ended_at) == gap.evidence[0] for run in reversed(facts.runs))
    )


def _repeated(history: RunHistory, until: int) -> list[Run]:
    """The runs that a later one can stand for."""
    settled = [matched for matched in history.matched_writes if matched.ended_at < until]
    if len(settled) < 2:
        return []
    unseen = {id(run) for matched in history.unseen for run in matched.runs}
    explained = [write for write in history.inventory_writes if id(write) not in unseen]
    latest = {write.source: write for write in explained if write.ended_at < until}
    repeated = [write for write in explained if write.ended_at < until and write is not latest[write.source]]
    # An inventory's write that stays needs the statement that explains it.
    staying = [write for write in explained if write.ended_at >= until or write is latest[write.source]]

    records = Counter((run.source, run.key) for run in history.statements)
    versions = Counter((run.source, run.version) for run in history.statements)
    shapes: set[Hashable] = set()
    for matched in reversed(settled):
        if all(_is_plain(run) and records[run.source, run.key] == 1 for run in matched.runs):
            # A write stands for one of another run of its job only if each is all that its run wrote.
            shared = frozenset(run.version for run in matched.runs if versions[run.source, run.version] > 1)
            shape = (_shape(matched), shared)
            start, end = matched.started_at - CLOCK_SKEW, matched.ended_at + CLOCK_SKEW
            if shape in shapes and not any(start <= one.ended_at and one.started_at <= end for one in staying):
                repeated += matched.runs
            shapes.add(shape)
    return repeated


def _is_plain(run: Run) -> bool:
    return (
        run.basis > Basis.WITNESS and not run.vague and run.lineage.kind in WRITE_KINDS and not is_upkeep(run.lineage)
    )


def _shape(matched: MatchedWrite) -> Hashable:
    told = ((*run.role, run.basis, run.parsed, run.engine, run.producer, run.job_run is None) for run in matched.runs)
    return tuple(sorted(told)), is_blind(matched)


def _with_more(history: RunHistory, runs: Iterable[Run], has_unnamed: bool) -> list[Repeats]:
    found = {each.role: each for each in history.facts.repeats}
    by_role = defaultdict(list)
    for run in runs:
        by_role[run.role].append(run)
    for role, more in by_role.items():
        known = found.get(role) or Repeats(*role, more[0].method, [], [], [], {})
        rows = [*zip(known.ends, known.versions, known.engine_runs, strict=True)]
        rows += [(run.ended_at, run.version, run.engine_run or 0) for run in more]
        newly: dict[Partition, int] = {}
        for run in more:
            newly |= {p: max(run.ended_at, newly.get(p, 0), known.named.get(p, 0)) for p in run.partitions.named}
        probable: dict[Partition, tuple[str, int] | None] = {}
        if has_unnamed and known.method is Method.INVENTORY:
            latest = probable_runs(history, newly).items()
            probable = known.probable_runs | {p: (run.source, run.at or 0) if run else None for p, run in latest}
        ends, versions, engine_runs = map(list, zip(*sorted(rows), strict=True))
        found[role] = Repeats(*role, known.method, ends, versions, engine_runs, known.named | newly, probable)
    return list(found.values())


def continued(compacted: CompactedHistory, later: list[Run], start: int) -> tuple[list[Run], list[Repeats]] | None:
    """What stands for the runs from `start` on, and the last few of each role before it.

    None if a later run belongs with one that is abridged, or with one that stands for others.
    """
    if any(_is_disturbed(each, compacted.kept, later) for each in compacted.repeats):
        return None
    runs = [*compacted.kept, *later]
    old = defaultdict(list, {each.role: each.ends[: bisect_left(each.ends, start)] for each in compacted.repeats})
    for run in runs:
        if run.ended_at < start:
            old[run.role].append(run.ended_at)
    since = {role: sorted(ends)[-RECENT_RUNS] for role, ends in old.items() if len(ends) > RECENT_RUNS}
    repeats = (_trimmed(each, since.get(each.role, 0), start) for each in compacted.repeats)
    return [run for run in runs if run.ended_at >= since.get(run.role, 0)], [each for each in repeats if each.ends]


def _is_disturbed(repeats: Repeats, kept: list[Run], later: list[Run]) -> bool:
    if not {run.engine_run for run in later}.isdisjoint(repeats.engine_runs):
        return True
    standing = {run.version for run in kept if run.role == repeats.role}
    left_out = set(repeats.versions) - standing
    return bool(left_out) and any(
        run.source == repeats.source and (run.version in left_out or run.version in standing) for run in later
    )


def _trimmed(repeats: Repeats, since: int, window_start: int) -> Repeats:
    first = bisect_left(repeats.ends, since)
    named = {partition: at for partition, at in repeats.named.items() if at >= window_start}
    ends, versions, engine_runs = (each[first:] for each in (repeats.ends, repeats.versions, repeats.engine_runs))
    probable = {partition: run for partition, run in repeats.probable_runs.items() if partition in named}
    return Repeats(*repeats.role, repeats.method, ends, versions, engine_runs, named, probable)
