"""The verdict and gaps of a table that exists."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from collectors.model.facts import Basis, Method, Origin
from collectors.model.names import is_path
from monitor.model.naming import matches
from monitor.model.words import counted, listed, moment
from monitor.reconcile import fixes
from monitor.reconcile.catalog import catalog_gap
from monitor.reconcile.conflicts import conflicts
from monitor.reconcile.declared import open_patterns, union
from monitor.reconcile.expectation import misses_of, run_gaps, settle_of, shortfalls, static_gap
from monitor.reconcile.facts import Declaration
from monitor.reconcile.fixes import best_named, shared_file, shared_job
from monitor.reconcile.history import RunHistory
from monitor.reconcile.partitions import check_partitions
from monitor.reconcile.results import Assessment, Evidence, Gap, GapKind, Result, Verdict
from monitor.reconcile.staleness import stale_edges
from monitor.reconcile.upstreams import RankedLineage, current_accounts, method_accounts, origins_of, upstreams_of

_VARIABLES_NAMED = 12


def describe_table(history: RunHistory, accounts: list[RankedLineage]) -> Assessment:
    """A table's lineage, with no judgement yet."""
    origins = origins_of(accounts, history.identity)
    columns = history.facts.columns
    if accounts and not (columns or origins):
        # Columns that a source once knew stay in the count. Those of a source that is only slower are no loss.
        latest = {run.source for matched in history.matched_writes[-1:] for run in matched.runs}
        own = (run.lineage.columns for run in reversed(history.writes) if run.source in latest)
        traced = next(filter(None, own), ())
        columns = tuple(dict.fromkeys(origin.column for origin in traced))
    times = [each[-1].ended_at for each in (history.writes, history.unseen) if each]
    upstreams = upstreams_of(accounts, history.identity)
    paths = union(history.identity.paths(lineage) for best in accounts for lineage in best.believed)
    return Assessment(
        paths=tuple(sorted(paths)),
        stale=stale_edges(history, {*upstreams, *paths}),
        owner=_owner(history),
        last_written_at=max(times, default=None),
        upstreams=upstreams,
        methods=method_accounts(history),
        columns=tuple(Origin(name, origins[name.lower()].sources) for name in columns if name.lower() in origins)
        if columns
        else tuple(origins.values()),
        columns_without_origin=tuple(name for name in columns if name.lower() not in origins),
    )


def _owner(history: RunHistory) -> str:
    """The config comes first, and the inventory last, as its owner is often a service account."""
    facts = history.facts
    configured = (owner for pattern, owner in history.rules.owners if matches(facts.name, (pattern,)))
    declared = filter(None, (d.remarks.owner for d in history.declarations))
    return next(chain(configured, declared), facts.listing.owner if facts.listing else "")


def judge_table(history: RunHistory) -> Result:
    accounts = current_accounts(history)
    opaque = _opaque(accounts)
    if _hides_inputs(history, accounts):
        accounts = []
    partitions = check_partitions(history)
    report = replace(describe_table(history, accounts), partitions=partitions.partitions)
    found = shortfalls(history)
    verdict = _plain_verdict(history, accounts, report)
    if verdict is not None:
        # Roots have no gaps, and so nothing to miss.
        return Result(replace(report, verdict=verdict))

    if accounts:
        gaps = [
            *(_unparsed_gap(history) or _lost_inputs_gap(history)),
            *run_gaps(history, found),
            *static_gap(history),
            *conflicts(history),
            *([partitions.gap] if partitions.gap else []),
            *(_opaque_gap(history, opaque, GapKind.DYNAMIC_SQL) or dynamic_inputs_gap(history)),
            *columns_gap(history, report),
            *catalog_gap(history, report),
        ]
    else:
        gaps = [
            *(_opaque_gap(history, opaque, GapKind.NO_LINEAGE) or _unparsed_gap(history) or _no_lineage_gap(history)),
            *dynamic_inputs_gap(history),
        ]
    return Result(with_gaps(history, report, gaps, has_lineage=bool(accounts)), misses=misses_of(history, found))


def _plain_verdict(history: RunHistory, accounts: list[RankedLineage], report: Assessment) -> Verdict | None:
    """The verdict, if it is one that has no gaps."""
    facts, rules = history.facts, history.rules
    is_listed_root = matches(facts.name, rules.roots)
    if not history.recent and not (rules.only_static and (history.declared_writes or history.unparsed)):
        if report.last_written_at is not None or (facts.listing and facts.listing.has_times):
            return Verdict.DORMANT
        counted_since = facts.listing.counted_since if facts.listing else None
        if history.statements or (counted_since and history.now.reached(counted_since + rules.window)):
            return Verdict.DORMANT
        return Verdict.ROOT if is_listed_root else Verdict.UNKNOWN
    reads_tables = any(history.identity.upstreams(one) for best in accounts for one in best.believed)
    if is_listed_root or (accounts and not reads_tables and all(map(is_path, report.stale))):
        return Verdict.ROOT
    if not accounts and history.recent and not history.now.reached(history.recent[0].ended_at + settle_of(history)):
        return Verdict.PENDING
    return None


def _hides_inputs(history: RunHistory, accounts: list[RankedLineage]) -> bool:
    """Writes that read no table do not make it a root while others are not understood."""
    if any(history.identity.upstreams(one) for best in accounts for one in best.believed):
        return False
    if _opaque(accounts) or _unparsed_gap(history):
        return True
    writes = (matched.runs for matched in history.recent if matched.runs[0].method is not Method.INVENTORY)
    is_told = (any(history.rank(run) > Basis.WITNESS for run in runs) for runs in writes)
    return not history.declared_writes and not all(is_told)


def _opaque(accounts: list[RankedLineage]) -> set[str]:
    """Names what the table is read through, where no other account of the write says what is behind that."""
    hidden = [best for best in accounts if all(one.opaque or not one.inputs for tier in best.tiers for one in tier)]
    return {name for best in hidden for lineage in best.believed for name in lineage.opaque}


def _opaque_gap(history: RunHistory, names: set[str], kind: GapKind) -> list[Gap]:
    runs = [Evidence(run.source, run.ended_at) for run in history.writes if run.lineage.opaque]
    declared = [Evidence(d.source, place=d.place) for d in history.declarations if d.lineage.opaque]
    gap = Gap(
        kind=kind,
        detail=f"its rows come through {listed(names)}, whose definition no source has shown",
        fix=f"Add the repository or the inventory that defines {listed(names)}, then run `linemon collect --reread`.",
        evidence=tuple(runs[-1:] or declared[:1]),
        shares=f"definition of {listed(names)}",
    )
    return [gap] if names else []


def _unparsed_gap(history: RunHistory) -> list[Gap]:
    """A run that was understood says what the repository's statement could not."""
    failed = history.unparsed
    if not failed or any(history.rank(run) > Basis.WITNESS for run in history.writes):
        return []
    gap = Gap(
        kind=GapKind.NO_LINEAGE,
        method=Method.STATIC,
        detail=f"{listed(d.place for d in failed)} writes it, and could not be parsed",
        fix=f"See `linemon failures --source {failed[0].source}`, and check that source's `dialect` and `vars`.",
        evidence=tuple(Evidence(d.source, place=d.place) for d in failed[:3]),
        source=failed[0].source,
        shares=shared_file(failed[0]),
    )
    return [gap]


def with_gaps(history: RunHistory, report: Assessment, gaps: list[Gap], *, has_lineage: bool) -> Assessment:
    report = replace(report, gaps=mark_accepted(history, gaps))
    if not has_lineage:
        return replace(report, verdict=Verdict.UNCOVERED)
    return replace(report, verdict=Verdict.PARTIAL if report.open_gaps else Verdict.COVERED)


def mark_accepted(history: RunHistory, gaps: list[Gap]) -> tuple[Gap, ...]:
    def is_accepted(gap: Gap) -> bool:
        until = history.facts.accepted.get((gap.kind, gap.method or ""))
        return until is not None and not history.now.reached(until)

    return tuple(replace(gap, accepted=is_accepted(gap)) for gap in gaps)


def _no_lineage_gap(history: RunHistory) -> Iterator[Gap]:
    if not history.recent:
        return
    runs = [run for matched in history.recent for run in matched.runs]
    last = runs[-1]
    hollow = next(filter(history.is_hollow, reversed(history.writes)), None)
    told = hollow or best_named(history.recent[-1].runs)
    yield Gap(
        kind=GapKind.NO_LINEAGE,
        detail=f"{listed(run.source for run in runs)} saw {counted(len(history.recent), 'write')}, "
        f"the last at {moment(last.ended_at)}, and no method says from what",
        fix=fixes.for_lost_inputs(hollow) if hollow else fixes.for_no_lineage(told),
        shares=shared_job(told),
        evidence=(Evidence(last.source, last.ended_at),),
    )


def _lost_inputs_gap(history: RunHistory) -> Iterator[Gap]:
    """A job's runs have lost their inputs, and only its older runs say what they were."""
    if history.declared_writes:
        return
    settle = settle_of(history)
    for job in history.live_jobs:
        hollow = []
        for version in reversed(job.versions):
            runs = [run for matched in history.matched_writes_of(version) for run in matched.runs]
            if any(history.rank(run) > Basis.WITNESS for run in runs):
                break
            hollow.append(version[-1])
        if hollow and history.now.reached(hollow[-1].ended_at + settle):
            yield Gap(
                kind=GapKind.NO_LINEAGE,
                method=job.method,
                detail=f"{hollow[0].source} has named no inputs since {moment(hollow[-1].ended_at)}, "
                "and no other method says from what it is written now",
                fix=fixes.for_lost_inputs(hollow[0]),
                source=hollow[0].source,
                shares=shared_job(hollow[0]),
                evidence=(Evidence(hollow[0].source, hollow[0].ended_at),),
            )
            return


def dynamic_inputs_gap(history: RunHistory) -> Iterator[Gap]:
    if dynamic := [d for d in history.declarations if open_patterns(d.lineage)]:
        patterns = listed(pattern for d in dynamic for pattern in open_patterns(d.lineage))
        yield dynamic_sql_gap(dynamic, f"reads {patterns}")


def dynamic_sql_gap(declarations: list[Declaration], action: str) -> Gap:
    source, wanted = declarations[0].source, sorted({name for d in declarations for name in d.lineage.variables})
    variables = listed(wanted, _VARIABLES_NAMED)
    fix = "No variable of the source gives that name. Collect this job's hook or log, or list its table in `roots`."
    if wanted:
        fix = (
            f"Give {variables} a value in `vars` or `[[source.files]]` of {source}, or collect this job's hook or log."
        )
    return Gap(
        kind=GapKind.DYNAMIC_SQL,
        method=Method.STATIC,
        detail=f"{listed(d.place for d in declarations)} {action}, a name known only at run time, and no run fits it",
        fix=fix,
        evidence=tuple(Evidence(d.source, place=d.place) for d in declarations[:3]),
        source=source,
        shares=f"vars {variables} of {source}" if wanted else shared_file(declarations[0]),
    )


def columns_gap(history: RunHistory, report: Assessment) -> Iterator[Gap]:
    missing = report.columns_without_origin
    if not missing:
        return
    if history.recent and not history.now.reached(history.recent[0].ended_at + settle_of(history)):
        return
    total = len(missing) + len(report.columns)
    runs = [Evidence(run.source, run.ended_at) for run in history.writes[-1:]]
    last = (
        max(history.matched_writes[-1].runs, key=lambda run: (run.lineage.through_client, run.parsed, run.source))
        if runs
        else None
    )
    yield Gap(
        kind=GapKind.MISSING_COLUMNS,
        detail=f"{len(missing)} of {total} columns have no known origin: {listed(missing)}",
        fix=fixes.for_missing_columns(last),
        shares=shared_job(last),
        evidence=tuple(runs or [Evidence(d.source, place=d.place) for d in history.declarations[:1]]),
    )
