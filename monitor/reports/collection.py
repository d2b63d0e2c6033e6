"""How collecting went between two times: incidents, each source's records and latency, and failures."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace
from sqlalchemy import func, or_, select

from collectors.model.facts import Method
from collectors.model.times import HOUR
from monitor.model import latency
from monitor.model.incidents import OUTAGES, SILENCE_ENDED, Incident, IncidentState
from monitor.model.words import moment
from monitor.queries import alerts, capture, figures
from monitor.queries.failures import failures_of_owner
from monitor.queries.owners import owners_of
from monitor.queries.view import View
from monitor.reconcile.results import LINEAGE_METHODS
from monitor.reports.model import FailureLine, IncidentLine, SourceLine
from monitor.store import incidents as stored
from monitor.store.codec import decompress
from monitor.store.failures import FailureBody
from monitor.store.schema import activity, failures, ignored_causes

_MOST_FAILURE_GROUPS = 5


def incident_lines(view: View, start: int, end: int) -> list[IncidentLine]:
    found = [one for one in alerts.incidents(view, resolved=True, since=start + 1) if one.since <= end]
    lines = []
    for one in sorted((_as_it_was(view, one, end) for one in found), key=lambda one: (one.since, one.id)):
        resolved_at = one.resolved_at if one.resolved_at is not None and one.resolved_at <= end else None
        lines.append(
            IncidentLine(
                kind=one.kind,
                source=one.source,
                producer=one.producer,
                severity=one.severity,
                since=one.since,
                resolved_at=resolved_at,
                duration_ms=max((resolved_at or end) - max(one.since, start), 0),
                table_count=one.table_count,
                evidence=one.evidence,
                owners=list(one.impact.owners),
                next_step=one.impact.next_step,
            )
        )
    return lines


def _as_it_was(view: View, incident: Incident, end: int) -> Incident:
    """Counts all the tables that it had hit by this time, and leaves out what it did later."""
    hit = stored.tables_hit(view.db, incident.id, end)
    if hit or stored.tables_hit(view.db, incident.id):
        incident = replace(incident, table_count=len(hit))
    if end >= min(view.now, incident.resolved_at or view.now):
        return incident
    owners = tuple(owners_of(view, hit)) if hit else incident.impact.owners
    incident = replace(incident, impact=replace(incident.impact, owners=owners))
    steps = [step for step in incident.transitions if step.at <= end]
    if not steps:
        return replace(incident, evidence=f"It began in this week, and was noticed at {moment(incident.opened_at)}")
    # Only a change that was news has the evidence of its time as its note.
    firing = (
        step.note for step in reversed(steps) if step.state is IncidentState.FIRING and step.note != SILENCE_ENDED
    )
    severity = steps[-1].severity or incident.severity
    return replace(incident, kind=steps[-1].kind, severity=severity, evidence=next(firing, steps[0].note))


def outage_time(incidents: Iterable[IncidentLine], start: int, end: int) -> int:
    """How long lineage was known to be getting lost. Outages that overlap count once."""
    total, counted_until = 0, start
    for one in incidents:
        if one.kind in OUTAGES and one.severity == "critical":
            until = one.resolved_at or end
            total += max(until - max(one.since, counted_until), 0)
            counted_until = max(counted_until, until)
    return total


def source_lines(view: View, start: int, end: int) -> Iterator[SourceLine]:
    # Counts are kept by the hour, and where a zone's midnight splits one it goes to the earlier week.
    hours = (-(-start // HOUR), end // HOUR)
    for source in view.config.sources:
        id = view.source_ids.get(source.name)
        if id is None or source.method not in LINEAGE_METHODS:
            continue
        if source.method is Method.STATIC:
            present = figures.source_health(view, source)
            records, failed = present.records, present.failures
        else:
            sums = select(func.sum(activity.c.records), func.sum(activity.c.failures))
            sums = sums.where(activity.c.source_id == id, activity.c.hour.between(*hours))
            records, failed = (int(value or 0) for value in view.db.execute(sums).one())
        histogram = figures.latency_histogram(view, id, *hours)
        yield SourceLine(
            name=source.name,
            method=source.method,
            records=records,
            failures=failed,
            latency_p50_ms=latency.quantile(histogram, 0.5),
            latency_p95_ms=latency.quantile(histogram, 0.95),
            latency_p99_ms=latency.quantile(histogram, 0.99),
            capture=capture.by_producer(view, id, start, end),
        )


def failure_lines(view: View, start: int, end: int) -> Iterator[FailureLine]:
    """The commonest causes that nobody has set aside. A repository's failures last while its files have them."""
    in_week = (
        failures.c.source_id.in_(view.source_names),
        or_(failures.c.at.between(start, end), failures.c.unit.is_not(None)),
        failures.c.cause.not_in(select(ignored_causes.c.cause)),
        *failures_of_owner(view),
    )
    size = func.count().label("size")
    groups = select(failures.c.cause, size).where(*in_week).group_by(failures.c.cause)
    for cause, count in view.db.execute(
        groups.order_by(size.desc(), failures.c.cause).limit(_MOST_FAILURE_GROUPS)
    ).all():
        members = select(failures).where(*in_week, failures.c.cause == cause)
        latest = view.db.execute(members.order_by(failures.c.at.desc(), failures.c.place).limit(1)).one()
        yield FailureLine(
            source=view.source_names[latest.source_id],
            error=latest.error,
            message=latest.message,
            count=count,
            where=latest.place,
            text=decompress(latest.body, FailureBody).text,
        )
