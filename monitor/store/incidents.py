"""Stores incidents with their transitions, and silences."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, select, update

from monitor.model.incidents import AlertKind, Extent, Impact, Incident, IncidentState, Silence, Transition
from monitor.store import rows
from monitor.store.codec import pack, unpack
from monitor.store.datasets import id_of
from monitor.store.schema.alerts import incident_tables, incidents, silences, transitions

IS_OPEN = incidents.c.resolved_at.is_(None)


def load(db: Connection, *conditions: ColumnElement[bool]) -> list[Incident]:
    found = db.execute(select(incidents).where(*conditions).order_by(incidents.c.id)).all()
    history = defaultdict(list)
    query = select(transitions).order_by(transitions.c.id)
    for row in rows.select_in(db, query, transitions.c.incident_id, (row.id for row in found)):
        step = Transition(
            row.at, IncidentState(row.state), AlertKind(row.kind), row.note, row.severity, row.person or ""
        )
        history[row.incident_id].append(step)
    return [
        Incident(
            id=row.id,
            key=f"linemon-{row.opened_at}-{row.id}",
            kind=AlertKind(row.kind),
            source=row.source,
            producer=row.producer,
            severity=row.severity or AlertKind(row.kind).severity,
            extent=unpack(row.extent, Extent) if row.extent else Extent(),
            impact=unpack(row.impact, Impact) if row.impact else Impact(),
            state=IncidentState(row.state),
            since=row.since,
            opened_at=row.opened_at,
            resolved_at=row.resolved_at,
            evidence=row.evidence,
            tables=unpack(row.tables, tuple[str, ...]),
            table_count=row.table_count,
            transitions=tuple(history[row.id]),
        )
        for row in found
    ]


def by_id(db: Connection, id: int) -> Incident | None:
    return next(iter(load(db, incidents.c.id == id)), None)


def add(db: Connection, **values: Any) -> int:
    id: int = db.execute(incidents.insert().values(_stored(values)).returning(incidents.c.id)).scalar_one()
    return id


def change(db: Connection, id: int, **values: Any) -> None:
    db.execute(update(incidents).where(incidents.c.id == id).values(_stored(values)))


def _stored(values: dict[str, Any]) -> dict[str, Any]:
    return {name: pack(value) if name in ("tables", "extent", "impact") else value for name, value in values.items()}


def add_transition(db: Connection, id: int, step: Transition) -> None:
    rows.insert(db, transitions, [{"incident_id": id, **asdict(step)}])


def note_tables(db: Connection, id: int, hit_at: Mapping[str, int]) -> None:
    """A table that is noted already keeps its first time."""
    rows.upsert(
        db, incident_tables, [{"incident_id": id, "dataset_id": id_of(t), "hit_at": at} for t, at in hit_at.items()]
    )


def tables_hit(db: Connection, id: int, until: int = 2**62) -> set[int]:
    query = select(incident_tables.c.dataset_id).where(incident_tables.c.incident_id == id)
    return set(db.scalars(query.where(incident_tables.c.hit_at <= until)))


def silences_in_force(db: Connection, now: int) -> list[Silence]:
    query = select(silences).where(silences.c.until > now).order_by(silences.c.until, *silences.primary_key)
    return [Silence(row.source, row.kind, row.until, row.reason) for row in db.execute(query)]


def save_silence(db: Connection, silence: Silence) -> None:
    values = {"source": silence.source, "kind": silence.kind, "until": silence.until, "reason": silence.reason}
    rows.upsert(db, silences, [values], put=["until", "reason"])
