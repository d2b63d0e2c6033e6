"""A view has no writes to cover: it is covered when its definition is known."""

from collections.abc import Iterator

from msgspec.structs import replace

from collectors.model.facts import WRITE_KINDS, Basis, Kind, Method
from monitor.reconcile.catalog import catalog_gap
from monitor.reconcile.conflicts import Difference, describe, repository_gap, run_conflict, within_record
from monitor.reconcile.declared import open_patterns
from monitor.reconcile.facts import CLOCK_SKEW, Declaration, Resolution, Run
from monitor.reconcile.history import RunHistory
from monitor.reconcile.results import LINEAGE_METHODS, Evidence, Gap, Result, Verdict
from monitor.reconcile.tables import columns_gap, describe_table, dynamic_inputs_gap, with_gaps
from monitor.reconcile.upstreams import RankedLineage, account_of, as_listed


def is_view(history: RunHistory) -> bool:
    if history.facts.listing:
        return history.facts.listing.is_view
    defining = (*WRITE_KINDS, Kind.CREATE, Kind.VIEW)
    kinds = [run.lineage.kind for run in history.statements if run.lineage.kind in defining]
    return kinds[-1] is Kind.VIEW if kinds else any(d.lineage.kind is Kind.VIEW for d in history.declarations)


def judge_view(history: RunHistory) -> Result:
    identity = history.identity
    created = [run for run in history.statements if run.lineage.kind is Kind.VIEW and run.basis > Basis.WITNESS]
    declared = [d for d in history.declarations if d.lineage.kind is Kind.VIEW]
    claims: dict[Method, Run | Declaration] = {d.method: d for d in declared}
    claims |= {run.method: run for run in created}
    # The warehouse knows what the view is now; CREATE VIEW IF NOT EXISTS may have changed nothing.
    ranked = [
        claims[method] for method in (Method.INVENTORY, Method.LOG, Method.HOOK, Method.STATIC) if method in claims
    ]
    if not ranked:
        return Result(
            replace(describe_table(history, []), verdict=Verdict.UNKNOWN, is_view=True), Resolution(is_view=True)
        )

    best = ranked[0]
    bases = identity.bases(best.lineage)
    agreeing = [claim.lineage for claim in ranked if identity.bases(claim.lineage) == bases]
    agreeing.sort(key=lambda lineage: not identity.names_views(lineage))
    methods = {method: account_of([claims[method]], identity) for method in LINEAGE_METHODS if method in claims}
    for method, account in methods.items():
        account.runs = sum(run.method is method and history.in_window(run.ended_at) for run in created)
    report = describe_table(history, [RankedLineage(agreeing[:1], [[lineage] for lineage in agreeing])])
    report = replace(report, is_view=True, methods=methods)
    gaps = [*_drift(history, claims.get(Method.STATIC), best), *dynamic_inputs_gap(history)]
    gaps += columns_gap(history, report)
    gaps += _hook_conflict(history, claims.get(Method.HOOK), best)

    earlier: list[tuple[int, Run | Declaration]] = [(run.ended_at, run) for run in created]
    earlier += [(d.retired_at, d) for d in history.known_declarations if d.retired_at and d.method is best.method]
    changed_after = max((at for at, claim in earlier if identity.bases(claim.lineage) != bases), default=0)
    since = (
        next((run.ended_at for run in created if run.ended_at > changed_after), changed_after) if changed_after else 0
    )
    gaps += catalog_gap(history, report, defined_at=since or min(map(_dated, ranked)))
    link = Resolution(is_view=True, behind=tuple(sorted(bases)), since=since)
    return Result(with_gaps(history, report, gaps, has_lineage=True), link)


def _dated(claim: Run | Declaration) -> int:
    return claim.ended_at if isinstance(claim, Run) else claim.valid_from


def _defined_at(history: RunHistory, definition: Run | Declaration) -> int:
    """An inventory finds a definition only at its next pass. The run that made it is a better date."""
    bases = history.identity.bases(definition.lineage)
    made = [run for run in history.statements if run.lineage.kind is Kind.VIEW and run.basis is Basis.EXECUTED]
    return made[-1].ended_at if made and history.identity.bases(made[-1].lineage) == bases else _dated(definition)


def _hook_conflict(history: RunHistory, hook: Run | Declaration | None, best: Run | Declaration) -> Iterator[Gap]:
    """A hook's account of a view is held against the definition, unless that has changed since."""
    if not isinstance(hook, Run) or not history.now.reached(hook.ended_at + history.rules.sources[hook.source].settle):
        return
    identity = history.identity
    is_comparable = all(identity.is_comparable(claim.lineage, hook.ended_at) for claim in (hook, best))
    ours, theirs = identity.bases(best.lineage), identity.bases(as_listed(hook.lineage))
    if not history.rules.sources[hook.source].capability.join_only_inputs:
        ours &= theirs
    if (
        hook is not best
        and is_comparable
        and ours != theirs
        and _defined_at(history, best) <= hook.ended_at + CLOCK_SKEW
    ):
        evidence = (
            Evidence(best.source, best.ended_at) if isinstance(best, Run) else Evidence(best.source, place=best.place)
        )
        yield run_conflict(history, hook, Difference(ours - theirs, theirs - ours), best.source, evidence)
    elif gap := within_record(history, [hook]):
        yield gap


def _drift(history: RunHistory, declared: Run | Declaration | None, actual: Run | Declaration) -> Iterator[Gap]:
    identity = history.identity
    if not isinstance(declared, Declaration) or open_patterns(declared.lineage):
        return
    if not all(identity.is_comparable(claim.lineage, history.now.at) for claim in (declared, actual)):
        return
    ours, theirs = identity.bases(actual.lineage), identity.bases(declared.lineage)
    changed_at = max(declared.valid_from, _dated(actual))
    if ours != theirs and history.now.reached(changed_at + history.rules.sources[declared.source].settle):
        yield repository_gap(declared, describe(ours - theirs, theirs - ours), actual)
