"""Incidents on a timeline; one incident; and one source."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.widget import Widget

from collectors.model.facts import Method
from collectors.model.times import DAY
from monitor.model.words import moment
from monitor.queries import alerts, tables
from monitor.queries.alerts import AlertKind, Incident
from monitor.queries.senders import senders
from monitor.queries.tables import TableRow
from monitor.queries.view import View
from tui.lists import incidents as incident_actions
from tui.lists.failures import FailureList
from tui.lists.incidents import HistoryList, IncidentList, as_it_is_now
from tui.lists.sources import LatestList, MissList, sender_facts
from tui.lists.tables import TableList
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.widgets.charts import Stretch, Timeline
from tui.widgets.deck import Deck
from tui.widgets.facts import Fact, FactSheet
from tui.widgets.preview import Preview

# The tab that holds an incident's evidence.
_FIRST_TAB = {
    AlertKind.LINEAGE_STOPPED: "Missed",
    AlertKind.PARSE_FAILURES_HIGH: "Failures",
    AlertKind.COVERAGE_DROPPED: "Tables",
}


class Incidents(PageScreen):
    def __init__(self) -> None:
        super().__init__()
        self._timeline = Timeline()
        self._incidents = IncidentList(resolved=True)
        self._silences = FactSheet()
        self.readers += [
            BackgroundQuery(self, _stretch, self._timeline.show),
            BackgroundQuery(self, _silences, self._silences.show),
        ]

    def body(self) -> ComposeResult:
        yield self._timeline
        yield Container(self._incidents, Preview(), classes="previewed")
        yield self._silences

    def on_row_list_moved(self) -> None:
        self._timeline.choose(self._incidents.current)


def _stretch(view: View) -> Stretch:
    """Gives the timeline's span.

    It begins a little before the first thing shown, and lasts at least a day and at most the window.
    """
    earliest = view.now - view.config.window
    incidents = alerts.incidents(view, resolved=True, since=earliest)
    blind = alerts.blind_stretches(view, earliest, view.now)
    first = min([view.now, *(one.since for one in incidents), *(start for start, _ in blind)])
    return Stretch(max(view.now - max((view.now - first) * 11 // 10, DAY), earliest), view.now, incidents, blind)


def _silences(view: View) -> list[Fact]:
    told = [
        f"{one.kind or 'all alerts'} on {one.source or 'all sources'} until {moment(one.until)}"
        + (f" ({one.reason})" if one.reason else "")
        for one in alerts.silences(view)
    ]
    return [("Silenced", "; ".join(told))]


class _AffectedList(TableList):
    title = "Affected tables"
    empty = "It names no tables."

    def __init__(self, incident: Incident) -> None:
        super().__init__()
        self._incident = incident

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("sort", "faults") and super().check_action(action, parameters)

    def remarks(self) -> Sequence[str]:
        count = self._incident.table_count
        return [f"of {count:,} in all"] * (count > len(self._incident.tables))

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[TableRow], int]:
        self._incident = as_it_is_now(view, self._incident)
        reports = tables.reports(view, self._incident.tables)
        found = self.sifted(
            [TableRow(name, None, reports[name]) for name in self._incident.tables if name in reports], view.now
        )
        return found[offset : offset + limit], len(found)


class IncidentScreen(PageScreen):
    BINDINGS: ClassVar[list[BindingType]] = incident_actions.INCIDENT_KEYS

    def __init__(self, incident: Incident) -> None:
        super().__init__()
        self._incident = incident
        self._heading = FactSheet()
        self.readers.append(BackgroundQuery(self, lambda view: (as_it_is_now(view, incident), view.now), self._show))

    def body(self) -> ComposeResult:
        incident = self._incident
        tabs: dict[str, Widget] = {}
        if source := incident.source:
            tabs["Latest"] = LatestList(source, incident.producer)
            tabs["Missed"] = MissList(source, incident.producer, incident.since, incident.resolved_at)
            tabs["Failures"] = FailureList(source)
        tabs |= {"Tables": _AffectedList(incident), "History": HistoryList(incident)}
        first = _FIRST_TAB.get(incident.kind, "")
        yield self._heading
        yield Deck(*sorted(tabs.items(), key=lambda tab: tab[0] != first))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return incident_actions.allows(self._incident, action) and super().check_action(action, parameters)

    def action_acknowledge(self) -> None:
        incident_actions.acknowledge(self, self._incident)

    def action_silence(self) -> None:
        incident_actions.silence(self, self._incident)

    def _show(self, found: tuple[Incident, int]) -> None:
        self._incident, now = found
        self._heading.show(incident_actions.incident_facts(self._incident, now))
        self.refresh_bindings()


class SourceScreen(PageScreen):
    def __init__(self, name: str, method: Method, producer: str = "") -> None:
        super().__init__()
        self.source = name
        self._method = method
        self._producer = producer
        self._heading = FactSheet()
        self.readers.append(BackgroundQuery(self, self._read, self._heading.show))

    def body(self) -> ComposeResult:
        tabs: list[tuple[str, Widget]] = [("Failures", FailureList(self.source))]
        if self._method is not Method.STATIC:
            tabs.insert(0, ("Latest", LatestList(self.source, self._producer)))
        if self._method in (Method.HOOK, Method.LOG):
            tabs.insert(1, ("Missed", MissList(self.source, self._producer)))
        yield self._heading
        yield Deck(*tabs)

    def _read(self, view: View) -> list[Fact]:
        own = (one for one in senders(view, 1) if one.row.health.name == self.source)
        return sender_facts(max(own, key=lambda one: one.producer == self._producer), view.now)
