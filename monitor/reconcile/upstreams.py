"""The best account of what feeds a table, and each method's own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from collectors.model.facts import Basis, Column, Lineage, Method, Origin
from collectors.model.names import is_path, is_pattern
from monitor.reconcile.declared import closest, explaining, open_patterns, union
from monitor.reconcile.facts import Declaration, Run
from monitor.reconcile.history import RunHistory
from monitor.reconcile.identity import Identity, Names
from monitor.reconcile.jobs import Job
from monitor.reconcile.matching import MatchedWrite
from monitor.reconcile.results import Account


@dataclass
class RankedLineage:
    """The statements that are believed, and those that may add what they know of columns."""

    believed: list[Lineage]
    # Best first; equals share a tier.
    tiers: list[list[Lineage]]


def current_accounts(history: RunHistory) -> list[RankedLineage]:
    """One for each current write. With no run to go by, what is declared stands in."""
    matched_writes = {id(o): o for job in history.live_jobs for o in _last_told(history, job)}
    # Many jobs may write a table in just the same way.
    ways = {tuple((id(run.lineage), history.rank(run)) for run in one.runs): one for one in matched_writes.values()}
    accounts = [best for matched in ways.values() if (best := best_of(history, matched))]
    facts = history.facts
    exists = history.statements or facts.listing or facts.was_read
    if not accounts and (history.recent or history.rules.only_static or exists):
        return [RankedLineage([d.lineage], [[d.lineage]]) for d in history.declared_writes if _says_something(d)]
    return accounts


def _last_told(history: RunHistory, job: Job) -> list[MatchedWrite]:
    """The job's latest version; or, where that lost its inputs, the last in the window that had them."""
    for version in reversed(job.versions):
        if version is not job.latest and not history.in_window(version[-1].ended_at):
            break
        matched_writes = history.matched_writes_of(version)
        if any(history.rank(run) > Basis.WITNESS for matched in matched_writes for run in matched.runs):
            return matched_writes
    return []


def _says_something(declaration: Declaration) -> bool:
    lineage = declaration.lineage
    return not lineage.inputs or len(open_patterns(lineage)) < len(lineage.inputs)


def best_of(history: RunHistory, matched: MatchedWrite) -> RankedLineage | None:
    ranked: dict[Basis, list[Lineage]] = defaultdict(list)
    for run in matched.runs:
        ranked[history.rank(run)].append(run.lineage)
    ranked.pop(Basis.WITNESS, None)
    if not ranked:
        return None
    tiers = [ranked[rank] for rank in sorted(ranked, reverse=True)]
    identity = history.identity
    bases = union(map(identity.bases, tiers[0]))
    declared = [d.lineage for d in explaining(history.declared_writes, bases, identity)]
    if max(ranked) is Basis.DECLARED and history.declared_writes and not declared:
        # Equals are united.
        tiers[0] = [*tiers[0], closest(history.declared_writes, bases, identity).lineage]
    elif any(map(identity.names_views, declared)) and not any(map(identity.names_views, tiers[0])):
        # The same tables, but named as the SQL names them.
        tiers.insert(0, declared)
    elif declared:
        tiers.append(declared)
    return RankedLineage(tiers[0], tiers)


def upstreams_of(accounts: Iterable[RankedLineage], identity: Identity) -> tuple[str, ...]:
    found = union(identity.upstreams(lineage) for best in accounts for lineage in best.believed)
    return tuple(sorted(name for name in found if name != "*"))


def origins_of(accounts: Iterable[RankedLineage], identity: Identity) -> dict[str, Origin]:
    """Maps each column whose origin is known, by its name in lower case, to that origin."""
    sources: dict[str, set[Column]] = defaultdict(set)
    spelling: dict[str, str] = {}
    for best in accounts:
        settled: set[str] = set()
        for tier in best.tiers:
            # Several sources mostly say just the same.
            said = dict.fromkeys(origin for one in tier for origin in one.columns)
            origins = [(key, origin) for origin in said if (key := origin.column.lower()) not in settled]
            tables = {table for _, origin in origins for table, _ in origin.sources}
            unknown = set(filter(is_pattern, tables)) - identity.wildcards
            for key, origin in origins:
                if not (unknown and any(table in unknown for table, _ in origin.sources)):
                    spelling[key] = min(origin.column, spelling.get(key, origin.column))
                    sources[key].update(identity.origin(origin).sources)
            settled.update(key for key, _ in origins)
    return {
        key: Origin(spelling[key], tuple(sorted([source for source in found if not is_path(source[0])])))
        for key, found in sources.items()
    }


def method_accounts(history: RunHistory) -> dict[Method, Account]:
    accounts = {}
    if declared := [d for d in history.declared_writes if d.method is Method.STATIC]:
        accounts[Method.STATIC] = account_of(declared, history.identity, any(map(_says_something, declared)))
    for method in (Method.HOOK, Method.LOG):
        live = history.live_among([job for job in history.jobs if job.method is method])
        current = [run for job in live for run in job.latest]
        recent = [run for run in history.writes if run.method is method and history.in_window(run.ended_at)]
        if current or recent:
            accounts[method] = Account(
                account_of(current, history.identity).upstreams,
                runs=len({(run.source, run.key) for run in recent}) + history.repeats_in_window(method),
                sources=tuple(sorted({run.source for run in (*current, *recent)})),
                has_lineage=any(history.rank(run) > Basis.WITNESS for run in (*current, *recent)),
            )
    return accounts


def account_of(claims: Sequence[Declaration | Run], identity: Identity, has_lineage: bool = True) -> Account:
    upstreams: Names = union(identity.upstreams(as_listed(claim.lineage)) for claim in claims)
    return Account(tuple(sorted(upstreams)), 0, tuple(sorted({claim.source for claim in claims})), has_lineage)


def as_listed(lineage: Lineage) -> Lineage:
    return lineage if lineage.listed is None else replace(lineage, inputs=lineage.listed)
