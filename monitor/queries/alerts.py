"""Incidents, silences, and the times when linemon itself was down."""

from msgspec.structs import replace
from sqlalchemy import select

from monitor.model.incidents import AlertKind, Incident, IncidentState, Severity, Silence, Transition
from monitor.queries.view import View
from monitor.store import incidents as stored
from monitor.store.schema import alerts

__all__ = [
    "AlertKind",
    "Incident",
    "IncidentState",
    "Severity",
    "Silence",
    "Transition",
    "blind_stretches",
    "incidents",
    "silences",
]


def incidents(view: View, *, resolved: bool = False, since: int | None = None) -> list[Incident]:
    """The open ones, most urgent first. With `resolved`, then those that ended (at or after `since`), newest first."""
    in_force = silences(view)
    found = [_under(in_force, one) for one in stored.load(view.db, stored.IS_OPEN)]
    found.sort(key=lambda one: (list(IncidentState).index(one.state), one.severity != "critical", one.since))
    if resolved:
        found += reversed(stored.load(view.db, alerts.incidents.c.resolved_at >= (since or 0)))
    return [one for one in found if not view.owner or view.owner in one.impact.owners]


def _under(in_force: list[Silence], incident: Incident) -> Incident:
    """Shows a silence as ended when its time is up, though only the next pass stores that."""
    if any(one.covers(incident.source, incident.kind) for one in in_force):
        return replace(incident, state=IncidentState.SILENCED)
    return replace(incident, state=IncidentState.FIRING) if incident.state is IncidentState.SILENCED else incident


def silences(view: View) -> list[Silence]:
    return stored.silences_in_force(view.db, view.now)


def blind_stretches(view: View, start: int, end: int) -> list[tuple[int, int]]:
    """When the service was down, cut to these times, in order."""
    table = alerts.blind_stretches
    query = select(table).where(table.c.ended_at > start, table.c.started_at < end).order_by(table.c.started_at)
    return [(max(row.started_at, start), min(row.ended_at, end)) for row in view.db.execute(query)]
