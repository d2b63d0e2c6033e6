"""Incidents, and what can be done about them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from collectors.model.times import format_duration, parse_duration
from monitor.alerts import actions
from monitor.model.incidents import acknowledged_in_words
from monitor.model.words import counted, first_few, moment
from monitor.queries import alerts
from monitor.queries.alerts import Incident, IncidentState, Transition
from monitor.queries.reach import reach_in_words
from monitor.queries.view import View
from monitor.service.backend import Backend
from tui import look
from tui.dialogs import Form, FormField
from tui.look import BAD, MUTED, joined, text
from tui.messages import Asked
from tui.widgets.columns import Column
from tui.widgets.facts import Fact
from tui.widgets.row_list import RowList

INCIDENT_KEYS: list[BindingType] = [
    Binding("a", "acknowledge", "Ack", tooltip="Acknowledge"),
    Binding("s", "silence", "Silence", tooltip="Silence for a while"),
]


def allows(incident: Incident | None, action: str) -> bool:
    if action == "acknowledge":
        return incident is not None and incident.state is IncidentState.FIRING
    return action != "silence" or (incident is not None and incident.state is not IncidentState.RESOLVED)


def acknowledge(asker: Widget, incident: Incident) -> None:
    def request(note: str, person: str) -> Asked:
        def deed(backend: Backend) -> str:
            actions.acknowledge(backend, incident.id, person, note)
            return f"Acknowledged {name_of(incident)}."

        return Asked(deed)

    about = f"Say that you are on {name_of(incident)}. It fires again if it grows."
    fields = (FormField("Note", hint="optional"), FormField("Name", actions.own_name()))
    asker.app.push_screen(Form("Acknowledge", about, fields, request))


def silence(asker: Widget, incident: Incident) -> None:
    def request(length: str, reason: str) -> Asked:
        def deed(backend: Backend) -> str:
            until = backend.clock() + (millis := parse_duration(length))
            actions.silence(backend, source=incident.source, kind=incident.kind, until=until, reason=reason)
            return f"Silenced until {moment(until)}." if millis else "Lifted the silence."

        return Asked(deed)

    about = f"Hold back {name_of(incident)}, later ones too. 0 lifts the silence."
    fields = (FormField("For", "2h", check=parse_duration), FormField("Reason", hint="optional"))
    asker.app.push_screen(Form("Silence", about, fields, request))


def name_of(incident: Incident) -> str:
    return f"{incident.kind} on {incident.source}" if incident.source else incident.kind


def incident_facts(incident: Incident, now: int) -> list[Fact]:
    name = joined(look.by_severity(incident, incident.kind), incident.culprit, by="  ").stylize("bold")
    times = joined(
        f"began {moment(incident.since)}",
        f"noticed {look.clock(incident.opened_at, now)}",
        f"ended {look.clock(incident.resolved_at, now)}" if incident.resolved_at else "",
        f"for {lasted(incident, now)}",
    )
    title = joined(name, state_of(incident.state), text(incident.severity, MUTED), by="  ")
    return [("", title), ("What", incident.evidence), ("When", times), *incident.briefing]


def state_of(state: IncidentState) -> Content:
    return text(state, f"bold {BAD}" if state is IncidentState.FIRING else MUTED)


def lasted(incident: Incident, now: int) -> str:
    return format_duration(max((incident.resolved_at or now) - incident.since, 0))


class IncidentList(RowList[Incident]):
    BINDINGS: ClassVar[list[BindingType]] = INCIDENT_KEYS

    columns = (
        Column(""),
        Column("", least=10, keep_end=True),
        Column(""),
        Column("", optional=True),
    )
    has_heading = False

    def __init__(self, *, resolved: bool) -> None:
        super().__init__()
        self._resolved = resolved
        self.title = "Incidents" if resolved else "Open incidents"
        self.empty = "✓ No incidents in the window." if resolved else "✓ No open incidents."

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return super().check_action(action, parameters) and allows(self.current, action)

    def action_acknowledge(self) -> None:
        if self.current:
            acknowledge(self, self.current)

    def action_silence(self) -> None:
        if self.current:
            silence(self, self.current)

    def items(self, view: View) -> Sequence[Incident]:
        return alerts.incidents(view, resolved=self._resolved, since=view.now - view.config.window)

    def key(self, item: Incident) -> int:
        return item.id

    def copy_of(self, item: Incident) -> str:
        return f"{name_of(item)} since {moment(item.since)}: {item.evidence}"

    def cells(self, item: Incident, now: int) -> Sequence[Content]:
        return (
            look.by_severity(item, item.kind).stylize("bold"),
            text(item.culprit, "bold"),
            state_of(item.state),
            text(f"since {look.clock(item.since, now)} ({lasted(item, now)})"),
        )

    def note(self, item: Incident, now: int) -> Content:
        impact = item.impact
        feeds = f", feeding {reach_in_words(impact.downstream)}" if impact.downstream else ""
        size = counted(item.table_count, "table") + feeds if item.table_count else ""
        owners = text("owners ", MUTED) + text(first_few(impact.owners, most=5), "bold") if impact.owners else ""
        note = joined(item.evidence, text(size, "bold"), owners, acknowledged_in_words(*item.acknowledgement))
        return note.stylize(MUTED) if item.resolved_at else note

    def preview(self, view: View, item: Incident) -> list[Fact]:
        return incident_facts(item, view.now)


class HistoryList(RowList[Transition]):
    title = "Changes"
    columns = (Column("At (UTC)"), Column("State"), Column("Kind"), Column("Note", least=10))
    opens = False

    def __init__(self, incident: Incident) -> None:
        super().__init__()
        self._incident = incident

    def items(self, view: View) -> Sequence[Transition]:
        return as_it_is_now(view, self._incident).transitions[::-1]

    def key(self, item: Transition) -> Hashable:
        return item

    def copy_of(self, item: Transition) -> str:
        return f"{moment(item.at)} {item.state} {item.kind} {item.note}".strip()

    def cells(self, item: Transition, now: int) -> Sequence[Content]:
        return (
            text(look.stamp(item.at)),
            state_of(item.state),
            text(item.kind),
            text(acknowledged_in_words(item.person, item.note)),
        )


def as_it_is_now(view: View, incident: Incident) -> Incident:
    known = alerts.incidents(view, resolved=True, since=incident.opened_at)
    return next((one for one in known if one.id == incident.id), incident)
