"""An incident's changes of state. Each is stored and queued for delivery in one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from monitor.alerts.facts import Finding
from monitor.config import Config
from monitor.delivery import outbox
from monitor.model.incidents import AlertKind, Incident, IncidentState, Silence, Transition
from monitor.store import incidents

_TABLES_NAMED = 50


@dataclass
class IncidentLog:
    """Serves one writing transaction."""

    db: Connection
    config: Config
    now: int

    def reconcile(self, findings: Mapping[str, Finding], undecided: Collection[str]) -> None:
        """Each source has one open incident while it has a finding. `undecided` ones stay as they are."""
        open_now = {one.source: one for one in incidents.load(self.db, incidents.IS_OPEN)}
        for source in sorted(open_now.keys() | findings.keys()):
            incident, finding = open_now.get(source), findings.get(source)
            if source in undecided:
                continue
            if incident and finding:
                self._update(incident, finding)
            elif finding:
                self._open(source, finding)
            elif incident:
                self.move(incident.id, IncidentState.RESOLVED, incident.kind)
        if open_now:
            self.apply_silences()

    def _open(self, source: str, finding: Finding) -> None:
        values = _details(finding) | {"source": source, "kind": finding.kind, "since": finding.since}
        id = incidents.add(self.db, state=IncidentState.FIRING, opened_at=self.now, **values)
        silence = self._silence_of(source, finding.kind)
        self.move(id, IncidentState.SILENCED if silence else IncidentState.FIRING, finding.kind, finding.evidence)

    def _update(self, incident: Incident, finding: Finding) -> None:
        values = _details(finding)
        if finding.kind is AlertKind.COLLECTOR_FAILING:
            # While nothing can be read, nothing new is known of its producers.
            del values["producer"]
        # A worse kind is news even to someone who has acknowledged the milder one.
        is_worse = (incident.severity, finding.kind.severity) == ("warning", "critical")
        if is_worse:
            values["since"] = finding.since
        if any(getattr(incident, name) != value for name, value in values.items()):
            incidents.change(self.db, incident.id, **values)
        if finding.kind is not incident.kind:
            state = (
                IncidentState.ACKNOWLEDGED
                if incident.state is IncidentState.ACKNOWLEDGED and not is_worse
                else IncidentState.FIRING
            )
            is_silenced = self._silence_of(incident.source, finding.kind)
            self.move(incident.id, IncidentState.SILENCED if is_silenced else state, finding.kind, finding.evidence)

    def move(self, id: int, state: IncidentState, kind: AlertKind, note: str = "") -> Incident:
        resolved_at = self.now if state is IncidentState.RESOLVED else None
        incidents.change(self.db, id, state=state, kind=kind, resolved_at=resolved_at)
        incidents.add_transition(self.db, id, Transition(self.now, state, kind, note))
        incident = incidents.by_id(self.db, id)
        assert incident
        outbox.enqueue(self.db, self.config.routing, incident, self.now)
        return incident

    def apply_silences(self) -> None:
        for incident in incidents.load(self.db, incidents.IS_OPEN):
            silence = self._silence_of(incident.source, incident.kind)
            if silence and incident.state is not IncidentState.SILENCED:
                self.move(incident.id, IncidentState.SILENCED, incident.kind, silence.reason)
            elif not silence and incident.state is IncidentState.SILENCED:
                self.move(incident.id, IncidentState.FIRING, incident.kind, "its silence ended")

    @cached_property
    def _silences(self) -> list[Silence]:
        return incidents.silences_in_force(self.db, self.now)

    def _silence_of(self, source: str, kind: AlertKind) -> Silence | None:
        return next((one for one in self._silences if one.covers(source, kind)), None)


def _details(finding: Finding) -> dict[str, Any]:
    tables = sorted(set(finding.tables))
    return {
        "producer": finding.producer,
        "evidence": finding.evidence,
        "tables": tuple(tables[:_TABLES_NAMED]),
        "table_count": len(tables),
    }
