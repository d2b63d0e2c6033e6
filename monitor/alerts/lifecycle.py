"""An incident's changes of state. Each is stored and queued for delivery in one transaction."""

from __future__ import annotations

from dataclasses import dataclass

from sqlalchemy import Connection

from monitor.alerts.model import AlertKind, Incident, Silence, State, Transition
from monitor.config import Config
from monitor.delivery import outbox
from monitor.store import incidents


@dataclass
class Ledger:
    """Serves one writing transaction."""

    db: Connection
    config: Config
    now: int

    def move(self, id: int, state: State, kind: AlertKind, note: str = "") -> Incident:
        resolved_at = self.now if state is State.RESOLVED else None
        incidents.change(self.db, id, state=state, kind=kind, resolved_at=resolved_at)
        incidents.add_transition(self.db, id, Transition(self.now, state, kind, note))
        incident = incidents.by_id(self.db, id)
        assert incident
        outbox.enqueue(self.db, self.config.routing, incident, self.now)
        return incident

    def apply_silences(self) -> None:
        for incident in incidents.load(self.db, incidents.IS_OPEN):
            silence = self._silence_of(incident.source, incident.kind)
            if silence and incident.state is not State.SILENCED:
                self.move(incident.id, State.SILENCED, incident.kind, silence.reason)
            elif not silence and incident.state is State.SILENCED:
                self.move(incident.id, State.FIRING, incident.kind, "its silence ended")

    def _silence_of(self, source: str, kind: AlertKind) -> Silence | None:
        return next((one for one in incidents.silences_in_force(self.db, self.now) if one.covers(source, kind)), None)
