"""An incident's changes of state. Each is stored and queued for delivery in one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from monitor.alerts.facts import Finding
from monitor.config import Config
from monitor.delivery import outbox
from monitor.model.incidents import SILENCE_ENDED, AlertKind, Extent, Incident, IncidentState, Silence, Transition
from monitor.store import incidents


@dataclass
class IncidentLog:
    """Serves one writing transaction."""

    db: Connection
    config: Config
    now: int

    def reconcile(self, findings: Mapping[str, list[Finding]], undecided: Collection[str]) -> None:
        """Each finding of a source has one open incident. Those of `undecided` sources stay as they are."""
        open_now = {(one.source, one.kind.cause): one for one in incidents.load(self.db, incidents.IS_OPEN)}
        found = {(source, one.kind.cause): one for source, each in findings.items() for one in each}
        # While a source cannot be read, nothing new is known of its other troubles.
        unread = {source for (source, _), one in found.items() if one.kind is AlertKind.COLLECTOR_FAILING}
        for key in sorted(open_now.keys() | found.keys()):
            incident, finding = open_now.get(key), found.get(key)
            if key[0] in undecided:
                continue
            if incident and finding:
                self._update(incident, finding)
            elif finding:
                self._open(key[0], finding)
            elif incident and key[0] not in unread:
                self.move(incident.id, IncidentState.RESOLVED, incident.kind)
        if open_now:
            self.apply_silences()

    def _open(self, source: str, finding: Finding) -> None:
        values = _details(finding) | {"source": source, "kind": finding.kind, "since": finding.since}
        id = incidents.add(self.db, state=IncidentState.FIRING, opened_at=self.now, **values)
        incidents.note_tables(self.db, id, _hit_at(finding, finding.since))
        silence = self._silence_of(source, finding.kind)
        self.move(id, IncidentState.SILENCED if silence else IncidentState.FIRING, finding.kind, finding.evidence)

    def _update(self, incident: Incident, finding: Finding) -> None:
        values, before = _details(finding), incident.extent
        is_same_kind = finding.kind is incident.kind
        if finding.kind is AlertKind.COLLECTOR_FAILING:
            # While nothing can be read, nothing new is known of its producers.
            del values["producer"], values["extent"]
        has_grown = bool(before.streams) and (
            len(finding.streams) >= 2 * before.notified or not finding.producers <= before.producers
        )
        if before.streams and finding.streams and not has_grown:
            values["extent"] = Extent(finding.streams, before.producers, min(before.notified, len(finding.streams)))
        if is_same_kind and incident.severity == "critical":
            # An outage is no milder for having half ended.
            values["severity"] = incident.severity
        is_worse = (incident.severity, values["severity"]) == ("warning", "critical")
        if is_worse:
            values["since"] = finding.since
        if values["impact"] != incident.impact:
            incidents.note_tables(self.db, incident.id, _hit_at(finding, self.now))
        if any(getattr(incident, name) != value for name, value in values.items()):
            incidents.change(self.db, incident.id, **values)
        # A worse or wider outage is news even to someone who has acknowledged the first.
        if is_worse or has_grown or not is_same_kind:
            stays = incident.state is IncidentState.ACKNOWLEDGED and not (is_worse or has_grown)
            state = IncidentState.ACKNOWLEDGED if stays else IncidentState.FIRING
            is_silenced = self._silence_of(incident.source, finding.kind)
            self.move(incident.id, IncidentState.SILENCED if is_silenced else state, finding.kind, finding.evidence)

    def move(self, id: int, state: IncidentState, kind: AlertKind, note: str = "", person: str = "") -> Incident:
        resolved_at = self.now if state is IncidentState.RESOLVED else None
        incidents.change(self.db, id, state=state, kind=kind, resolved_at=resolved_at)
        incident = incidents.by_id(self.db, id)
        assert incident
        step = Transition(self.now, state, kind, note, incident.severity, person)
        incidents.add_transition(self.db, id, step)
        incident.transitions += (step,)
        outbox.enqueue(self.db, self.config.routing, incident, self.now)
        return incident

    def apply_silences(self) -> None:
        for incident in incidents.load(self.db, incidents.IS_OPEN):
            silence = self._silence_of(incident.source, incident.kind)
            if silence and incident.state is not IncidentState.SILENCED:
                self.move(incident.id, IncidentState.SILENCED, incident.kind, silence.reason)
            elif not silence and incident.state is IncidentState.SILENCED:
                self.move(incident.id, IncidentState.FIRING, incident.kind, SILENCE_ENDED)

    @cached_property
    def _silences(self) -> list[Silence]:
        return incidents.silences_in_force(self.db, self.now)

    def _silence_of(self, source: str, kind: AlertKind) -> Silence | None:
        return next((one for one in self._silences if one.covers(source, kind)), None)


def _details(finding: Finding) -> dict[str, Any]:
    return {
        "producer": finding.producer,
        "evidence": finding.evidence,
        "tables": finding.leading_tables,
        "table_count": len(set(finding.tables)),
        "severity": finding.severity or finding.kind.severity,
        "extent": Extent(finding.streams, finding.producers, len(finding.streams)),
        "impact": finding.impact,
    }


def _hit_at(finding: Finding, otherwise: int) -> dict[str, int]:
    """Gives the time of each table's first lapse."""
    lapses = [
        (lapse.at, one.table) for one in finding.lost for lapse in (*one.stream.missed[:1], *one.stream.degraded[:1])
    ]
    return dict.fromkeys(finding.tables, otherwise) | {table: at for at, table in sorted(lapses, reverse=True)}
