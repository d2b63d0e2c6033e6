"""Each source's state in a word, for `status` and the TUI."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import select

from collectors.model.format import Advice
from monitor.model.incidents import AlertKind, Incident
from monitor.queries import alerts, figures
from monitor.queries.figures import SourceHealth
from monitor.queries.view import View
from monitor.store.schema import reach

_STATES = {
    AlertKind.COLLECTOR_FAILING: "failing",
    AlertKind.LINEAGE_STOPPED: "stopped",
    AlertKind.LINEAGE_HOLLOW: "hollow",
    AlertKind.SOURCE_QUIET: "quiet",
    AlertKind.PARSE_FAILURES_HIGH: "unparsed",
    AlertKind.LATENCY_HIGH: "slow",
    AlertKind.COVERAGE_DROPPED: "shrunk",
    AlertKind.CLOCK_OFFSET: "clock off",
}


class SourceRow(NamedTuple):
    health: SourceHealth
    # This is the gravest of its open incidents.
    incident: Incident | None

    @property
    def state(self) -> str:
        # The source's other producers may well be working.
        producer = self.incident.producer if self.incident and not self.health.error else ""
        return ": ".join(filter(None, (self.word, producer)))

    @property
    def word(self) -> str:
        if self.health.error:
            return "failing"
        if self.incident:
            return _STATES[self.incident.kind]
        if not (self.health.last_pass_at or self.health.records):
            return "not read"
        if self.health.is_old:
            return "old"
        return "ok" if self.health.records else "empty"


def source_rows(view: View, only: str = "") -> list[SourceRow]:
    incidents = gravest_first(view)
    return [
        SourceRow(figures.source_health(view, source), next((i for i in incidents if i.source == source.name), None))
        for source in view.config.sources
        if only in ("", source.name)
    ]


def gravest_first(view: View) -> list[Incident]:
    """A source's state is the same whoever asks, so it heeds the incidents of every owner."""
    incidents = alerts.incidents(replace(view, owner=""))
    return sorted(incidents, key=lambda one: (one.severity != "critical", list(AlertKind).index(one.kind)))


def silent_sources(view: View) -> Iterator[str]:
    """Says what to set for each source that has had entries, none of them a write."""
    for source in view.config.sources:
        id, advice = view.source_ids.get(source.name), Advice.among(source.format.advice, ())
        if advice.if_silent and not view.db.scalar(select(reach.c.source_id).where(reach.c.source_id == id).limit(1)):
            health = figures.source_health(view, source)
            if health.records or health.skipped:
                yield f"{source.name}: {advice.if_silent}"
