"""Incidents on a timeline; one incident; and one source."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget

from collectors.model.facts import Method
from collectors.model.times import DAY, format_age, format_duration
from monitor.queries import alerts, tables
from monitor.queries.alerts import AlertKind, Incident
from monitor.queries.source_states import source_rows
from monitor.queries.tables import TableRow
from monitor.queries.view import View
from monitor.reconcile.words import moment
from tui import look
from tui.lists import incidents as incident_actions
from tui.lists.failures import FailureList
from tui.lists.incidents import HistoryList, IncidentList, as_it_is_now
from tui.lists.sources import LatestList, MissList, state_of
from tui.lists.tables import TableList
from tui.look import BAD, MUTED, joined, text
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.widgets.charts import Stretch, Timeline
from tui.widgets.deck import Deck
from tui.widgets.facts import Fact, FactSheet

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
        yield self._incidents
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
        found = self.sifted([TableRow(name, None, reports[name]) for name in sorted(reports)], view.now)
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
        one = self._incident
        name = joined(look.by_severity(one, one.kind), incident_actions.culprit(one), by="  ").stylize("bold")
        times = joined(
            f"began {moment(one.since)}",
            f"noticed {look.clock(one.opened_at, now)}",
            f"ended {look.clock(one.resolved_at, now)}" if one.resolved_at else "",
            f"for {incident_actions.lasted(one, now)}",
        )
        title = joined(name, incident_actions.state_of(one.state), text(one.severity, MUTED), by="  ")
        self._heading.show([("", title), ("What", one.evidence), ("When", times)])
        self.refresh_bindings()


class SourceScreen(PageScreen):
    def __init__(self, name: str, method: Method) -> None:
        super().__init__()
        self.source = name
        self._method = method
        self._heading = FactSheet()
        self.readers.append(BackgroundQuery(self, self._read, self._heading.show))

    def body(self) -> ComposeResult:
        tabs: list[tuple[str, Widget]] = [("Failures", FailureList(self.source))]
        if self._method is not Method.STATIC:
            tabs.insert(0, ("Latest", LatestList(self.source)))
        if self._method in (Method.HOOK, Method.LOG):
            tabs.insert(1, ("Missed", MissList(self.source)))
        yield self._heading
        yield Deck(*tabs)

    def _read(self, view: View) -> list[Fact]:
        (row,) = source_rows(view, self.source)
        health, now = row.health, view.now
        quantiles = ((percent, health.latency_at(percent / 100)) for percent in (50, 95, 99))
        latency = [f"p{percent} {format_duration(millis)}" for percent, millis in quantiles if millis is not None]
        about = text(f"{health.method}, {health.type}", MUTED)
        records = (f"{health.records:,}", f"last {format_age(health.last_event_at, now)}")
        return [
            ("", joined(text(health.name, "bold"), state_of(row), about, by="  ")),
            ("Error", text(health.error or "", BAD)),
            ("Incident", row.incident.evidence if row.incident else ""),
            ("Records", joined(*records, f"failed {health.parse_failures}")),
            ("Skipped", ", ".join(f"{count:,} {reason}" for reason, count in sorted(health.skipped.items()))),
            ("Passes", joined(f"last {format_age(health.last_pass_at, now)}", f"ended well {health.passes}")),
            ("Latency", joined(*latency, f"{health.clock_skews:,} with clock skew" if health.clock_skews else "")),
        ]
