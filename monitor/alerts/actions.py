"""What a person on call can do about an incident."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.alerts.lifecycle import Ledger
from monitor.config.section import suggestion
from monitor.model.errors import UsageError
from monitor.model.incidents import AlertKind, Incident, Silence, State
from monitor.store import incidents

if TYPE_CHECKING:
    from monitor.service.backend import Station

_LARGEST_ID = 2**63 - 1


def acknowledge(station: Station, incident_id: int) -> Incident:
    """Say that someone is on it. It stays open until its cause is gone."""
    with station.store.write() as db:
        ledger = Ledger(db, station.config, station.clock())
        ledger.apply_silences()
        incident = incidents.by_id(db, incident_id) if 0 < incident_id <= _LARGEST_ID else None
        if incident is None:
            raise UsageError(f"there is no incident {incident_id}; `linemon alerts` lists them")
        if incident.state is State.RESOLVED:
            raise UsageError(f"incident {incident_id} is already resolved")
        if incident.state is not State.FIRING:
            return incident
        return ledger.move(incident.id, State.ACKNOWLEDGED, incident.kind)


def silence(station: Station, *, source: str = "", kind: str = "", until: int, reason: str = "") -> list[Incident]:
    """Hold back this source's alerts of this kind, later ones too; either may be empty for all.

    It replaces an earlier silence of the same source and kind, so an `until` of now lifts that one. Returns the
    open incidents that it covers.
    """
    if source:
        station.source(source)
    if kind and kind not in list(AlertKind):
        raise UsageError(f'"{kind}" is no kind of alert; {suggestion(kind, AlertKind)}')
    wanted = Silence(source, kind, until, reason)
    with station.store.write() as db:
        incidents.save_silence(db, wanted)
        Ledger(db, station.config, station.clock()).apply_silences()
        return [one for one in incidents.load(db, incidents.IS_OPEN) if wanted.covers(one.source, one.kind)]
