"""What a person on call can do about an incident."""

import getpass

from sqlalchemy import select

from monitor.alerts.lifecycle import IncidentLog
from monitor.alerts.stored_streams import StreamReader
from monitor.model.errors import UsageError, suggestion
from monitor.model.incidents import AlertKind, Incident, IncidentState, Silence
from monitor.model.naming import matches
from monitor.queries.context import AppContext
from monitor.queries.view import View
from monitor.store import incidents, rows, sources
from monitor.store.schema import datasets
from monitor.store.schema.streams import retirements, streams

_LARGEST_ID = 2**63 - 1


def acknowledge(context: AppContext, incident_id: int, person: str = "", note: str = "") -> Incident:
    """Say that someone is on it. It stays open until its cause is gone."""
    with context.store.write() as db:
        ledger = IncidentLog(db, context.config, context.clock())
        ledger.apply_silences()
        incident = incidents.by_id(db, incident_id) if 0 < incident_id <= _LARGEST_ID else None
        if incident is None:
            raise UsageError(f"there is no incident {incident_id}; `linemon alerts` lists them")
        if incident.state is IncidentState.RESOLVED:
            raise UsageError(f"incident {incident_id} is already resolved")
        person = person.strip() or own_name()
        is_news = incident.state is IncidentState.ACKNOWLEDGED and (note or person != incident.acknowledgement[0])
        if incident.state is not IncidentState.FIRING and not is_news:
            return incident
        return ledger.move(incident.id, IncidentState.ACKNOWLEDGED, incident.kind, note, person)


def own_name() -> str:
    """A container may run as a user that has no name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "someone"


def silence(context: AppContext, *, source: str = "", kind: str = "", until: int, reason: str = "") -> list[Incident]:
    """Hold back this source's alerts of this kind, later ones too; either may be empty for all.

    It replaces an earlier silence of the same source and kind, so an `until` of now lifts that one. Returns the
    open incidents that it covers.
    """
    if source:
        context.source(source)
    if kind and kind not in list(AlertKind):
        raise UsageError(f'"{kind}" is no kind of alert; {suggestion(kind, AlertKind)}')
    wanted = Silence(source, kind, until, reason)
    with context.store.write() as db:
        incidents.save_silence(db, wanted)
        IncidentLog(db, context.config, context.clock()).apply_silences()
        return [one for one in incidents.load(db, incidents.IS_OPEN) if wanted.covers(one.source, one.kind)]


def retire(context: AppContext, source: str, patterns: tuple[str, ...]) -> list[str]:
    """Ends the source's streams on these tables, or else its troubled ones, until they report. Gives the tables."""
    name = context.source(source).name
    with context.store.write() as db:
        id = sources.ids(db).get(name)
        query = select(datasets.c.id, datasets.c.name).join(streams, streams.c.dataset_id == datasets.c.id).distinct()
        query = query.where(streams.c.source_id == id)
        if id is not None and not patterns:
            # A dated family's stream is that of the last table which was reported, and is not troubled itself.
            families = StreamReader(View(db, context.config, context.clock()), name, {}).families()
            query = query.where(streams.c.is_troubled.is_not(None) | streams.c.id.in_([one.id for one in families]))
        found = {key: table for key, table in db.execute(query) if not patterns or matches(table, patterns)}
        values = [{"dataset_id": key, "source_id": id, "at": context.clock()} for key in found]
        rows.upsert(db, retirements, values, put=["at"])
    return sorted(found.values())
