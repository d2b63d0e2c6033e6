"""Where methods disagree about one and the same write."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from collectors.model.facts import WRITE_KINDS, Basis, Column, Kind, Lineage, Method, Origin
from collectors.model.names import is_path
from monitor.model.words import listed, moment
from monitor.reconcile import fixes
from monitor.reconcile.declared import closest, explaining, open_patterns, union
from monitor.reconcile.facts import Declaration, Run
from monitor.reconcile.fixes import shared_file, shared_job
from monitor.reconcile.history import RunHistory
from monitor.reconcile.identity import Identity, Names
from monitor.reconcile.jobs import Job
from monitor.reconcile.matching import MatchedWrite
from monitor.reconcile.results import Evidence, Gap, GapKind
from monitor.reconcile.upstreams import as_listed


class Difference(NamedTuple):
    """An account lacks these tables and adds those, or else differs as `otherwise` says."""

    lacking: Names = frozenset()
    extra: Names = frozenset()
    otherwise: str = ""

    def __str__(self) -> str:
        return self.otherwise or describe(self.lacking, self.extra)


def conflicts(history: RunHistory) -> Iterator[Gap]:
    """Gives at most one conflict for each method, which is the latest."""
    # Each source's job leads to the same writes.
    compare = cache(partial(_compare, history))
    gaps = (_between_runs(history, job, compare) or within_record(history, job.latest) for job in history.live_jobs)
    found = list(filter(None, gaps))
    found += _with_repository(history)
    yield from {gap.method: gap for gap in sorted(found, key=_recency)}.values()


def _recency(gap: Gap) -> tuple[int, str]:
    return max(evidence.at or 0 for evidence in gap.evidence), gap.detail


def within_record(history: RunHistory, runs: Iterable[Run]) -> Gap | None:
    """A record's own SQL or column lineage shows that its lists of inputs and outputs lack a table."""
    for run in runs:
        lineage = run.lineage
        if not history.rules.sources[run.source].capability.join_only_inputs:
            continue
        lacking = history.identity.bases(lineage) - history.identity.bases(as_listed(lineage))
        if lacking or lineage.output_lost:
            difference = Difference(lacking, otherwise="lists no output" if lineage.output_lost else "")
            return run_conflict(history, run, difference, "the SQL or the column lineage in its own event")
    return None


def _between_runs(history: RunHistory, job: Job, compare: Callable[[MatchedWrite], Gap | None]) -> Gap | None:
    """Judges the latest of the job's runs that two methods both saw."""
    for version in reversed(job.versions):
        if version is not job.latest and not history.in_window(version[-1].ended_at):
            break
        shared = [o for o in history.matched_writes_of(version) if len({r.method for r in _told(o)}) > 1]
        if not shared:
            continue
        gaps = [(o, gap) for o in shared if (gap := compare(o))]
        if not gaps:
            return None
        for matched, gap in reversed(gaps):
            settle = max(history.rules.sources[run.source].settle for run in matched.runs)
            if history.now.reached(matched.ended_at + settle):
                return gap
    return None


def _told(matched: MatchedWrite) -> list[Run]:
    return [run for run in matched.runs if run.basis > Basis.WITNESS]


def _compare(history: RunHistory, matched: MatchedWrite) -> Gap | None:
    identity = history.identity
    by_source: dict[str, list[Run]] = defaultdict(list)
    for run in _told(matched):
        if not identity.is_comparable(run.lineage, run.started_at):
            return None
        by_source[run.source].append(run)
    best, *others = sorted(by_source.values(), key=lambda runs: (-max(map(history.rank, runs)), runs[0].source))
    for runs in others:
        odd = runs[0]
        if odd.method is best[0].method:
            continue
        sees_joins = history.rules.sources[odd.source].capability.join_only_inputs
        difference = _table_difference(_lineages(best), list(map(as_listed, _lineages(runs))), identity, sees_joins)
        if not any(difference) and len(runs) == len(best) == 1:
            difference = Difference(
                otherwise=column_difference(best[0].lineage, odd.lineage, identity, exact=odd.parsed)
            )
        if any(difference):
            return run_conflict(history, odd, difference, best[0].source, Evidence(best[0].source, best[0].ended_at))
    return None


def run_conflict(history: RunHistory, odd: Run, difference: Difference, against: str, *others: Evidence) -> Gap:
    return Gap(
        kind=GapKind.EDGE_CONFLICT,
        method=odd.method,
        detail=f"{odd.source} {difference}, against {against} in the run of {moment(odd.ended_at)}",
        fix=fixes.for_run_conflict(history, odd, difference.lacking, difference.extra),
        evidence=(Evidence(odd.source, odd.ended_at), *others),
        source=odd.source,
        shares=shared_job(odd),
    )


def _lineages(runs: Sequence[Run]) -> list[Lineage]:
    return [run.lineage for run in runs]


def _table_difference(best: list[Lineage], odd: list[Lineage], identity: Identity, sees_joins: bool) -> Difference:
    parts = [identity.bases(lineage) for lineage in best]
    ours, theirs = union(parts), union(map(identity.bases, odd))
    # Either side may lack a whole statement of the group, which is a missed run and no conflict.
    if _is_made_of(theirs, parts) or _is_made_of(ours, list(map(identity.bases, odd))):
        return Difference()
    needed = ours if sees_joins else ours & _value_sources(best, identity)
    return Difference(
        lacking=frozenset() if any(lineage.inputs_shared for lineage in best) else needed - theirs,
        extra=frozenset() if any(lineage.inputs_shared for lineage in odd) else theirs - ours,
    )


def _is_made_of(whole: Names, parts: list[Names]) -> bool:
    within = [part for part in parts if part <= whole]
    return bool(within) and union(within) == whole


def _value_sources(lineages: list[Lineage], identity: Identity) -> Names:
    tables = {table for lineage in lineages for origin in lineage.columns for table, _ in origin.sources}
    return identity.expanded(map(identity.resolve, tables))


def describe(lacking: Names, extra: Names) -> str:
    phrases = [f"{verb} {listed(names)}" for verb, names in (("lacks", lacking), ("adds", extra)) if names]
    return " and ".join(phrases)


def column_difference(best: Lineage, odd: Lineage, identity: Identity, *, exact: bool) -> str:
    """Compares the columns that both trace to plain tables.

    Hooks list more than a value's sources for windows and table functions, and call conditions indirect. So
    unless `exact`, only a source that the odd one has nowhere counts.
    """
    if best.names_assumed or odd.names_assumed or best.columns == odd.columns:
        return ""
    same = set(best.columns).intersection(odd.columns)
    ours, theirs = (_plain_origins((o for o in one.columns if o not in same), identity) for one in (best, odd))
    indirect = {(identity.resolve(table), column.lower()) for table, column in odd.indirect}
    for column in sorted(ours.keys() & theirs.keys()):
        if exact:
            differs = ours[column] != theirs[column]
        else:
            differs = bool(theirs[column]) and not ours[column] <= theirs[column] | indirect
        if differs:
            said, believed = (_column_list(sources[column]) for sources in (theirs, ours))
            return f"takes the column {column} from {said} and not from {believed}"
    return ""


def _plain_origins(origins: Iterable[Origin], identity: Identity) -> dict[str, set[Column]]:
    return {
        origin.column.lower(): {(table, column.lower()) for table, column in origin.sources}
        for origin in map(identity.origin, origins)
        if not any(is_path(table) or identity.link(table).is_view for table, _ in origin.sources)
    }


def _column_list(sources: set[Column]) -> str:
    return listed(f"{table}.{column}" for table, column in sources) if sources else "a constant"


def _with_repository(history: RunHistory) -> Iterator[Gap]:
    """SQL in git differs from what runs if a job runs something else, and no job runs that SQL.

    So neither a script that never ran nor a writer that the repository lacks is a conflict alone.
    """
    standing = [d for d in history.declared_writes if d.method is Method.STATIC and not open_patterns(d.lineage)]
    if not standing:
        return
    strays: list[tuple[Job, list[Run]]] = []
    running: dict[int, list[Job]] = defaultdict(list)
    for job in history.live_jobs:
        for matched in history.matched_writes_of(job.latest):
            runs = _believed_runs(history, matched)
            if not runs or not all(history.identity.is_comparable(d.lineage, matched.started_at) for d in standing):
                continue
            if same := _conforming(history, standing, runs):
                for declaration in same:
                    running[id(declaration)].append(job)
            elif not _conforming(history, _then_in_force(history, matched), runs):
                strays.append((job, runs))
    for job, runs in strays:
        idle = [d for d in standing if not any(_still_runs(history, by, job) for by in running[id(d)])]
        if idle and _has_settled(history, job, runs, idle[0]):
            yield _repository_conflict(history, idle, runs)


def _believed_runs(history: RunHistory, matched: MatchedWrite) -> list[Run]:
    told = _told(matched)
    if any(run.lineage.kind is Kind.DATAFRAME or run.lineage.inputs_shared for run in told):
        return []
    best = max(told, key=lambda run: (history.rank(run), run.source))
    return [run for run in told if run.source == best.source]


def _then_in_force(history: RunHistory, matched: MatchedWrite) -> list[Declaration]:
    """The repository as it was when the run began, give or take a deploy, and as it has been since."""
    return [
        d
        for d in history.known_declarations
        if d.lineage.kind in WRITE_KINDS
        and (d.retired_at is None or d.retired_at + history.rules.sources[d.source].settle > matched.started_at)
    ]


def _conforming(history: RunHistory, declarations: list[Declaration], runs: list[Run]) -> list[Declaration]:
    """The declared statements that these runs are runs of. Empty if any of the runs is of none."""
    identity = history.identity
    found = []
    for run in runs:
        same = explaining(declarations, identity.bases(run.lineage), identity)
        if all(identity.bases(d.lineage) == identity.bases(run.lineage) for d in same):
            same = [d for d in same if not _declared_column_difference(d, run, identity)]
        if not same:
            return []
        found += same
    return found


def _declared_column_difference(declaration: Declaration, run: Run, identity: Identity) -> str:
    if run.parsed:
        return column_difference(run.lineage, declaration.lineage, identity, exact=True)
    # A plan or a hook is the looser account, so only what it lacks counts.
    if column_difference(declaration.lineage, run.lineage, identity, exact=False):
        return column_difference(run.lineage, declaration.lineage, identity, exact=True)
    return ""


def _still_runs(history: RunHistory, job: Job, stray: Job) -> bool:
    """Whether a job that runs the declared SQL goes on beside the stray one, and was not replaced by it."""
    if job.last_at >= stray.first_at:
        return job is not stray or job.is_named
    if job.has_rhythm:
        return not history.now.reached(job.overdue_at)
    ours, theirs = (union(history.identity.bases(run.lineage) for run in each.latest) for each in (job, stray))
    return ours.isdisjoint(theirs)


def _has_settled(history: RunHistory, job: Job, runs: list[Run], declaration: Declaration) -> bool:
    """Counted from the first of the job's unbroken line of such runs, so that each new run does not close it."""
    bases = union(history.identity.bases(run.lineage) for run in job.latest)
    since = runs[-1].ended_at
    for version in reversed(job.versions):
        if union(history.identity.bases(run.lineage) for run in version) != bases:
            break
        since = min(since, version[-1].ended_at)
    return history.now.reached(since + history.rules.sources[declaration.source].settle)


def _repository_conflict(history: RunHistory, idle: list[Declaration], runs: list[Run]) -> Gap:
    identity = history.identity
    run = next((run for run in runs if not _conforming(history, history.declared_writes, [run])), runs[-1])
    ran = identity.bases(run.lineage)
    declaration = closest(idle, ran, identity)
    declared = identity.bases(declaration.lineage)
    evidence = Evidence(declaration.source, place=declaration.place)
    if history.rank(run) <= Basis.DECLARED and declared != ran:
        return run_conflict(history, run, Difference(declared - ran, ran - declared), declaration.place, evidence)
    difference = describe(ran - declared, declared - ran) or _declared_column_difference(declaration, run, identity)
    return repository_gap(declaration, difference or "differs", run)


def repository_gap(declaration: Declaration, difference: str, actual: Run | Declaration) -> Gap:
    if isinstance(actual, Run):
        against, evidence = f"saw run at {moment(actual.ended_at)}", Evidence(actual.source, actual.ended_at)
    else:
        against, evidence = "lists", Evidence(actual.source, place=actual.place)
    return Gap(
        kind=GapKind.EDGE_CONFLICT,
        method=Method.STATIC,
        detail=f"{declaration.place} {difference}, against what {actual.source} {against}",
        fix=fixes.for_repository_conflict(declaration),
        source=declaration.source,
        shares=shared_file(declaration),
        evidence=(Evidence(declaration.source, place=declaration.place), evidence),
    )
