"""Each source's state in a word, for `status` and the TUI."""

from typing import NamedTuple

from monitor.model.incidents import AlertKind, Incident
from monitor.queries import alerts, figures
from monitor.queries.figures import SourceHealth
from monitor.queries.view import View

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
        if self.health.error:
            return "failing"
        if self.incident:
            # The source's other producers may well be working.
            return ": ".join(
                filter(None, (_STATES.get(self.incident.kind, self.incident.kind), self.incident.producer))
            )
        if not (self.health.last_pass_at or self.health.records):
            return "not read"
        if self.health.is_old:
            return "old"
        return "ok" if self.health.records else "empty"


def source_rows(view: View, only: str = "") -> list[SourceRow]:
    incidents = sorted(
        alerts.incidents(view), key=lambda one: (one.severity != "critical", list(AlertKind).index(one.kind))
    )
    return [
        SourceRow(figures.source_health(view, source), next((i for i in incidents if i.source == source.name), None))
        for source in view.config.sources
        if only in ("", source.name)
    ]
