"""Holds each record of a dataset against the others, and corrects or sets aside those that the others disprove."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from collectors.model.facts import FEEDING_KINDS, WRITE_KINDS, Basis, Kind, Method
from collectors.model.times import HOUR
from monitor.reconcile.facts import CLOCK_SKEW, DatasetFacts, Rules, Run
from monitor.reconcile.identity import Identity
from monitor.reconcile.matching import gap_between

# A task that sums up its statements ends at most this long after one of them.
_LONGEST_TASK = 6 * HOUR


def amended(runs: list[Run], facts: DatasetFacts, rules: Rules, identity: Identity) -> list[Run]:
    """Gives the very same list if there is nothing to amend."""
    lineages = {id(run.lineage): run.lineage for run in runs}.values()
    found = runs
    if any(lineage.if_absent and lineage.kind in FEEDING_KINDS for lineage in lineages):
        found = list(_without_skipped(found, facts))
    if any(lineage.inputs_shared or lineage.output_lost for lineage in lineages):
        found = list(_without_summaries(found))
    if any(lineage.kind is Kind.VIEW for lineage in lineages) or (facts.listing and facts.listing.is_view):
        found = list(_with_views_known(found, facts))
    if facts.declarations and any(not source.capability.join_only_inputs for source in rules.sources.values()):
        found = [_with_joins(run, facts, rules, identity) for run in found]
    if any(lineage.through_client for lineage in lineages):
        found = _with_clients_reads(found)
    return runs if found == runs else found


def _without_skipped(runs: list[Run], facts: DatasetFacts) -> Iterator[Run]:
    """CREATE ... IF NOT EXISTS writes nothing if the table is there."""
    created_at = facts.listing.created_at if facts.listing else None
    # This is when each source first showed the table to be there, since it last went.
    there_since: dict[str, int] = {}
    for run in runs:
        kind = run.lineage.kind
        is_own = run.lineage.target == facts.name
        if kind is Kind.DROP or (kind is Kind.RENAME and facts.name in run.lineage.inputs):
            there_since, created_at = {}, None
        elif run.lineage.if_absent and kind in FEEDING_KINDS and is_own:
            times = [at + (0 if source == run.source else CLOCK_SKEW) for source, at in there_since.items()]
            if any(at <= run.started_at for at in (*times, *([created_at + CLOCK_SKEW] if created_at else []))):
                continue
        if is_own and kind not in (Kind.DROP, Kind.ALTER) and not run.vague:
            there_since.setdefault(run.source, run.ended_at)
        yield run


def _without_summaries(runs: list[Run]) -> Iterator[Run]:
    """A statement's own event says more than its task's, which pairs all inputs with all outputs, or lists none."""
    exact: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if run.lineage.kind in FEEDING_KINDS and not (run.lineage.inputs_shared or run.lineage.output_lost):
            exact[run.source].append(run)
    ends = {source: [run.ended_at for run in each] for source, each in exact.items()}
    earlier: dict[tuple[str, int], int] = {}
    for run in runs:
        if (run.lineage.inputs_shared or run.lineage.output_lost) and run.source in exact:
            since = max(earlier.get((run.source, run.job), 0), run.ended_at - _LONGEST_TASK)
            earlier[run.source, run.job] = run.ended_at
            first, last = (bisect_right(ends[run.source], at) for at in (since, run.ended_at + CLOCK_SKEW))
            if any(_is_part_of(one, run) for one in exact[run.source][first:last]):
                continue
        yield run


def _is_part_of(statement: Run, summary: Run) -> bool:
    if summary.lineage.output_lost:
        return gap_between(statement, summary) <= CLOCK_SKEW and statement.version == summary.version
    return bool(statement.lineage.inputs) and set(statement.lineage.inputs) <= set(summary.lineage.inputs)


def _with_views_known(runs: list[Run], facts: DatasetFacts) -> Iterator[Run]:
    """A hook that reports a model's run does not say that the model is a view."""
    sure = [run for run in runs if run.basis is Basis.EXECUTED and run.lineage.kind in (*FEEDING_KINDS, Kind.CREATE)]
    ends = [run.ended_at for run in sure]
    for run in runs:
        is_view = False
        if run.lineage.kind in WRITE_KINDS and Basis.WITNESS < run.basis < Basis.EXECUTED:
            before = bisect_right(ends, run.ended_at + CLOCK_SKEW)
            if before and sure[before - 1].lineage.kind is Kind.VIEW:
                is_view = run.basis is Basis.DECLARED or gap_between(run, sure[before - 1]) <= CLOCK_SKEW
            if facts.listing and before == len(sure):
                is_view = facts.listing.is_view
        yield replace(run, lineage=replace(run.lineage, kind=Kind.VIEW)) if is_view else run


def _with_joins(run: Run, facts: DatasetFacts, rules: Rules, identity: Identity) -> Run:
    """Some hooks list only the tables that values come from. The repository's statement then has the others."""
    lineage = run.lineage
    if run.method is Method.INVENTORY or rules.sources[run.source].capability.join_only_inputs or not lineage.inputs:
        return run
    ran = identity.bases(lineage)
    fitting = []
    for declared in (d.lineage for d in facts.declarations if d.retired_at is None and d.lineage.kind in FEEDING_KINDS):
        values = identity.expanded(identity.resolve(table) for one in declared.columns for table, _ in one.sources)
        if values <= ran <= identity.bases(declared):
            fitting.append(declared)
    best = min(fitting, key=lambda declared: (len(declared.inputs), declared.inputs), default=None)
    if best is None or identity.bases(best) == ran:
        return run
    return replace(run, lineage=replace(lineage, inputs=best.inputs, listed=lineage.own_inputs))


def _with_clients_reads(runs: list[Run]) -> list[Run]:
    """A log shows only the values that a program inserts. The program's hook knows where it had read them."""
    fed = [run for run in runs if run.lineage.through_client and run.lineage.inputs]
    ends = [run.ended_at for run in fed]

    def with_reads(run: Run) -> Run:
        lineage = run.lineage
        if run.method is not Method.LOG or lineage.inputs or lineage.kind not in (Kind.INSERT, Kind.LOAD):
            return run
        task = next(iter(fed[bisect_left(ends, run.ended_at - CLOCK_SKEW) :][:1]), None)
        if task is None or gap_between(run, task) > CLOCK_SKEW:
            return run
        return replace(run, lineage=replace(lineage, inputs=task.lineage.inputs, columns=()))

    return list(map(with_reads, runs))
