"""Decides what a name stands for, and has it judged as that."""

from msgspec.structs import replace

from collectors.model.facts import FEEDING_KINDS, Kind
from collectors.model.names import is_system_table
from monitor.model.naming import Shape, matches, shape_of, split_warehouse
from monitor.reconcile.compaction import compact
from monitor.reconcile.declared import statement_hash, with_patterns_resolved
from monitor.reconcile.expectation import misses_of, shortfalls
from monitor.reconcile.facts import DatasetFacts, Now, Resolution, Rules, Run
from monitor.reconcile.history import RunHistory
from monitor.reconcile.results import Absence, Assessment, Result
from monitor.reconcile.scratch import is_scratch
from monitor.reconcile.streams import streams_of
from monitor.reconcile.tables import describe_table, dynamic_sql_gap, judge_table, mark_accepted
from monitor.reconcile.upstreams import current_accounts
from monitor.reconcile.views import is_view, judge_view


def judge(facts: DatasetFacts, rules: Rules, at: int) -> Result:
    """Gives all that is stored of a dataset."""
    result, history = _assessed(facts, rules, at)
    if history is None:
        return result
    if result.report.absence in (None, Absence.PATH) and history.writes:
        result.streams, misses = streams_of(history)
        result.misses += tuple(misses)
    if rules.only_static:
        read = {history.identity.resolve(name) for d in history.declarations for name in d.lineage.inputs}
        result.other_inputs = tuple(sorted(read - {facts.name, *result.report.sources}))
    result.due_at, result.window, result.compacted = history.now.due, history.window, compact(history, result)
    return result


def assess(facts: DatasetFacts, rules: Rules, at: int) -> tuple[Assessment, Resolution]:
    """Gives only what a reader needs of a past time."""
    result, _ = _assessed(facts, rules, at)
    return result.report, result.link


def _assessed(facts: DatasetFacts, rules: Rules, at: int) -> tuple[Result, RunHistory | None]:
    if facts.alias_of:
        return Result(Assessment(absence=Absence.ALIAS), Resolution(same_as=facts.alias_of)), None
    shape = shape_of(facts.name)
    if shape is not Shape.TABLE:
        history = RunHistory(facts, rules, Now(at))
        return _judge_path(history) if shape is Shape.PATH else _judge_pattern(history), history
    facts, adopted = with_patterns_resolved(facts, at)
    result = _judge_name(history := RunHistory(facts, rules, Now(at)))
    fits = tuple(sorted({statement_hash(one) for one in adopted}))
    result.link = replace(result.link, fits=fits, namesakes=facts.namesakes)
    result.fitted_patterns = tuple(sorted({one.target for one in adopted}))
    return result, history


def _judge_path(history: RunHistory) -> Result:
    report = describe_table(history, current_accounts(history))
    # Files outlive the job that wrote them.
    behind = report.upstreams or (history.identity.upstreams(history.writes[-1].lineage) if history.writes else ())
    # Not every source reports paths, so only one that has reported this one can miss a write to it.
    found = [one for one in shortfalls(history) if history.first_write_by(one.source.name) is not None]
    link = Resolution(behind=tuple(sorted(behind)))
    return Result(replace(report, absence=Absence.PATH), link, misses=misses_of(history, found))


def _judge_pattern(history: RunHistory) -> Result:
    writes = [d for d in history.declarations if d.lineage.kind in FEEDING_KINDS]
    unfitted = [d for d in writes if statement_hash(d.lineage) not in history.facts.fitted]
    name = history.facts.name
    wanted = unfitted and not matches(name, history.rules.exclude + history.rules.roots)
    gaps = [dynamic_sql_gap(unfitted, f"writes {name}")] if wanted else []
    report = replace(describe_table(history, []), absence=Absence.PATTERN, gaps=mark_accepted(history, gaps))
    fits = tuple(sorted({statement_hash(d.lineage) for d in writes}))
    return Result(report, Resolution(fits=fits, behind=history.facts.shards or None))


def _judge_name(history: RunHistory) -> Result:
    absence, new_name = _absence(history)
    passes_through = is_scratch(history, is_gone=absence is Absence.DROPPED)
    if passes_through and absence in (None, Absence.DECLARED):
        absence = Absence.SCRATCH
    result = judge_view(history) if is_view(history) else None if absence else judge_table(history)
    if result is None:
        result = Result(describe_table(history, current_accounts(history)))
    if absence:
        result.report = replace(result.report, verdict=None, absence=absence, gaps=())
        result.link = replace(
            result.link, same_as=new_name, is_scratch=passes_through, is_system=absence is Absence.SYSTEM
        )
    facts = history.facts
    is_unlisted = facts.listing is None and facts.listed_as_of is not None
    result.awaits_listing = (is_unlisted or history.awaits_snapshot) and absence is None
    return result


def _absence(history: RunHistory) -> tuple[Absence | None, str]:
    """Why this name has no verdict, if it has none; and the table's name now, if it was renamed."""
    facts = history.facts
    if matches(facts.name, history.rules.exclude):
        return Absence.EXCLUDED, ""
    if is_system_table(split_warehouse(facts.name)[1]) and not (facts.runs or facts.listing):
        return Absence.SYSTEM, ""
    if facts.listing and facts.listing.gone_at is None:
        return None, ""
    certain = [run for run in history.statements if not run.vague and run.lineage.kind is not Kind.ALTER]
    if not (certain or facts.was_read or facts.listing):
        return _declared_absence(history)

    last = max(certain, key=lambda run: _order(run, facts.name), default=None)
    if last and _is_departure(last, facts.name):
        return _departed(history, last.lineage.target)
    last_at = last.ended_at if last else 0
    if facts.listing and facts.listing.gone_at is not None:
        is_gone = last_at <= facts.listing.gone_at and history.now.reached(facts.listing.gone_at)
    else:
        is_gone = facts.listed_as_of is not None and last_at < facts.listed_as_of
    if not is_gone:
        return None, ""
    # No source saw the table go, but the repository may say what it was renamed to.
    renames = [d for d in history.declarations if d.lineage.kind is Kind.RENAME and facts.name in d.lineage.inputs]
    return _departed(history, max((d.lineage.target for d in renames), default=facts.name))


def _declared_absence(history: RunHistory) -> tuple[Absence | None, str]:
    """Where repositories are all there is, what they declare has to do."""
    if not history.rules.only_static:
        return Absence.DECLARED, ""
    name = history.facts.name
    lineages = [declaration.lineage for declaration in history.declarations]
    renamed_to = [one.target for one in lineages if one.kind is Kind.RENAME and name in one.inputs]
    if renamed_to and not any(one.kind is Kind.RENAME and one.target == name for one in lineages):
        return _departed(history, max(renamed_to))
    if any(one.kind is not Kind.DROP for one in lineages) or history.facts.is_declared_input or history.unparsed:
        return None, ""
    return Absence.DROPPED, ""


def _is_departure(run: Run, name: str) -> bool:
    return run.lineage.kind is Kind.DROP or (run.lineage.kind is Kind.RENAME and name in run.lineage.inputs)


def _order(run: Run, name: str) -> tuple[int, bool]:
    """Within one script or one second, a table that both goes and comes is taken to be replaced."""
    return run.ended_at, not _is_departure(run, name)


def _departed(history: RunHistory, target: str) -> tuple[Absence, str]:
    new_name = history.identity.resolve(target)
    return (Absence.DROPPED, "") if history.facts.name in (target, new_name) else (Absence.RENAMED, new_name)
