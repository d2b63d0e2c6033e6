"""Which source should have reported which write, and the gaps where one did not."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from collectors.model.facts import WRITE_KINDS, Basis, Kind, Method
from collectors.model.times import DAY, HOUR
from monitor.model.naming import matches, schema_of, split_warehouse
from monitor.model.words import counted, listed, moment
from monitor.reconcile import fixes
from monitor.reconcile.facts import CLOCK_SKEW, Rules, Run, SourceRules
from monitor.reconcile.fixes import best_named, shared_job
from monitor.reconcile.history import RunHistory
from monitor.reconcile.matching import MatchedWrite
from monitor.reconcile.repeated_hour import other_end
from monitor.reconcile.results import Evidence, Gap, GapKind, Miss

# Sampling explains missed runs unless it would give so few less often than this.
_CHANCE = 1e-4
# A file's first record says only roughly when its source began.
_HEAD_START = DAY


@dataclass
class Shortfall:
    """What one source reported and missed of one table's settled writes in the window."""

    source: SourceRules
    reported: int = 0
    missed: list[MatchedWrite] = field(default_factory=list)


def covering(rules: Rules, table: str, *methods: Method) -> list[SourceRules]:
    warehouse = split_warehouse(table)[0]
    return [
        source
        for source in rules.sources.values()
        if source.method in methods
        and ("://" in table or warehouse in (*source.warehouses, *source.prefixes))
        and (not source.tables or matches(table, source.tables))
    ]


def settle_of(history: RunHistory) -> int:
    """How long any source may take to report a write to this table."""
    sources = covering(history.rules, history.facts.name, Method.HOOK, Method.LOG)
    return max((source.settle for source in sources), default=0)


def shortfalls(history: RunHistory) -> list[Shortfall]:
    found = []
    for source in covering(history.rules, history.facts.name, Method.HOOK, Method.LOG):
        known_since = history.first_write_by(source.name)
        shortfall = Shortfall(source)
        for matched in history.recent:
            if any(run.source == source.name for run in matched.runs):
                shortfall.reported += 1
            elif (
                _is_expected(history, source, matched, known_since)
                and history.now.reached(settles_at(history, matched, source))
                and not may_be_running(history, matched, source)
            ):
                shortfall.missed.append(matched)
        if shortfall.missed:
            found.append(shortfall)
    return found


def settles_at(history: RunHistory, matched: MatchedWrite, source: SourceRules) -> int:
    """A write that seems to be from the first pass of a repeated hour may be from the second, and still on its way."""
    return max(matched.ended_at, min(other_end(run, history.rules) for run in matched.runs)) + source.settle


def may_be_running(history: RunHistory, matched: MatchedWrite, source: SourceRules) -> bool:
    """Whether the source has a run open that began before the write, and is not far past its usual length."""
    starts = [at for name, at in history.facts.open_runs if name == source.name and at <= matched.ended_at + CLOCK_SKEW]
    if not starts:
        return False
    usual = max((run.ended_at - run.started_at for run in history.writes if run.source == source.name), default=0)
    return not history.now.reached(max(starts) + max(3 * usual, usual + HOUR))


def _is_expected(history: RunHistory, source: SourceRules, matched: MatchedWrite, known_since: int | None) -> bool:
    witnesses = [run for run in matched.runs if not run.vague and _is_of_its_system(history, source, run)]
    if not witnesses or any(run.method is source.method for run in matched.runs):
        return False
    head_start = CLOCK_SKEW if source.is_pushed or known_since is not None else _HEAD_START
    # Files that hold no write at all have no first record, and lack the whole window.
    if (source.is_pushed or source.schemas) and matched.ended_at < source.since - head_start:
        return False
    used_to_report = known_since is not None and known_since < matched.ended_at
    if witnesses[0].method is Method.INVENTORY:
        # Any engine or tool may have written it, with any statement that the repository has for it.
        kinds = source.capability.kinds
        able = bool(kinds) and all(d.lineage.kind in kinds for d in history.declared_writes)
        return able and (used_to_report or bool(source.tables))
    if not any(run.lineage.kind in source.capability.kinds for run in _best_informed(witnesses)):
        return False
    if engines := {run.engine for run in witnesses if run.engine}:
        if source.engines:
            return not engines.isdisjoint(source.engines)
        return known_since is not None or not _has_own_source(history, source.method, engines)
    return (
        known_since is not None
        or bool(source.tables)
        or not source.schemas
        or schema_of(history.facts.name) in source.schemas
        or any(history.rules.sources[run.source].dialect in source.engines for run in witnesses)
    )


def _is_of_its_system(history: RunHistory, source: SourceRules, run: Run) -> bool:
    """A log that has matched no system's runs is taken to be that of the first."""
    if not run.system or (source.method is Method.HOOK and not source.system):
        return True
    return run.system == (source.system or history.rules.systems.order[0])


def _has_own_source(history: RunHistory, method: Method, engines: set[str]) -> bool:
    """Whether a source of this method is there for these engines, so that one for any engine need not be."""
    return any(not engines.isdisjoint(other.engines) for other in covering(history.rules, history.facts.name, method))


def _best_informed(runs: list[Run]) -> list[Run]:
    best = max(run.basis for run in runs)
    return [run for run in runs if run.basis == best]


def beyond_sampling(reported: int, missed: int, rate: float) -> bool:
    """Whether so few reports are too unlikely at this rate, by the binomial distribution."""
    if rate >= 1 or not missed:
        return bool(missed)
    total = reported + missed
    if reported >= total * rate:
        return False

    def chance_of(count: int) -> float:
        ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
        return math.exp(ways + count * math.log(rate) + (total - count) * math.log1p(-rate))

    return sum(map(chance_of, range(reported + 1))) < _CHANCE


def misses_of(history: RunHistory, found: list[Shortfall]) -> tuple[Miss, ...]:
    misses = []
    for shortfall in found:
        name = shortfall.source.name
        producer = _producer(history, name)
        misses += [Miss(name, producer, matched.ended_at, _witness(matched).source) for matched in shortfall.missed]
    return tuple(misses)


def _producer(history: RunHistory, source: str) -> str:
    return next((run.producer for run in reversed(history.writes) if run.source == source), "")


def _witness(matched: MatchedWrite) -> Run:
    return max(matched.runs, key=lambda run: (not run.vague, run.basis, run.ended_at, run.source))


def run_gaps(history: RunHistory, found: list[Shortfall]) -> Iterator[Gap]:
    """At most one gap a method: it has nothing on the table, or it missed some of its runs."""
    by_method: dict[Method, list[Shortfall]] = defaultdict(list)
    for shortfall in found:
        if beyond_sampling(shortfall.reported, len(shortfall.missed), shortfall.source.sample_rate):
            by_method[shortfall.source.method].append(shortfall)
    for method, guilty in by_method.items():
        # If a method has several sources, only those that know the table are blamed.
        guilty = [shortfall for shortfall in guilty if shortfall.reported] or guilty
        missed = sorted({id(o): o for s in guilty for o in s.missed}.values(), key=lambda o: o.ended_at)
        names = listed(shortfall.source.name for shortfall in guilty)
        witnesses = listed(_witness(matched).source for matched in missed)
        last, source = _witness(missed[-1]), guilty[0].source
        producer = _producer(history, source.name)
        tasks = [job for name, job in history.facts.tasks if name == source.name]
        shares = f"source {source.name}" + (f" (producer {producer})" if producer else "")
        silent = f"; the task {' or '.join(tasks[:3])} succeeded then, and did not report it" if tasks else ""
        reported = sum(any(run.method is method for run in matched.runs) for matched in history.recent)
        if reported:
            kind, detail = (
                GapKind.MISSED_RUNS,
                f"{names} missed {len(missed)} of {reported + len(missed)} runs",
            )
            detail += f" that {witnesses} saw"
            fix = fixes.for_missed_runs(source, best_named(missed[-1].runs))
        else:
            kind, detail = GapKind.METHOD_MISSING, f"{names} has nothing on this table"
            detail += f"; {witnesses} saw {counted(len(missed), 'write')}"
            fix = fixes.for_missing_method(source, best_named(missed[-1].runs), tasks)
        yield Gap(
            kind=kind,
            method=method,
            detail=f"{detail}, the last at {moment(last.ended_at)}{silent}",
            fix=fix,
            source=source.name,
            shares=f"task {tasks[0]}" if len(tasks) == 1 else shares,
            evidence=(Evidence(last.source, last.ended_at),),
        )


def static_gap(history: RunHistory) -> Iterator[Gap]:
    """A repository is expected to hold the SQL of a table that SQL writes."""
    sources = covering(history.rules, history.facts.name, Method.STATIC)
    if not sources or any(d.lineage.kind in WRITE_KINDS for d in history.declarations):
        return
    # A job that was removed from the repository may well have run until then.
    removed = max((d.retired_at or 0 for d in history.known_declarations), default=0)
    settle = min(source.settle for source in sources)
    ran = [
        _witness(matched)
        for matched in history.recent
        if any(run.basis > Basis.WITNESS for run in matched.runs)
        and not any(run.lineage.kind is Kind.DATAFRAME for run in matched.runs)
        and matched.started_at > removed + settle
        and history.now.reached(matched.ended_at + settle)
    ]
    if ran:
        names = listed(source.name for source in sources)
        yield Gap(
            kind=GapKind.METHOD_MISSING,
            method=Method.STATIC,
            detail=f"{names} {'has' if len(sources) == 1 else 'have'} no SQL that writes this table; "
            f"{listed(run.source for run in ran)} saw "
            f"{counted(len(ran), 'write')}, the last at {moment(ran[-1].ended_at)}",
            fix=fixes.for_missing_sql(names, ran[-1]),
            source=sources[0].name,
            shares=shared_job(ran[-1]),
            evidence=(Evidence(ran[-1].source, ran[-1].ended_at),),
        )
