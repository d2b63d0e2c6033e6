"""Incidents, as every front end and route sees them."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Severity = Literal["critical", "warning"]


class AlertKind(StrEnum):
    COLLECTOR_FAILING = "collector_failing"
    LINEAGE_STOPPED = "lineage_stopped"
    LINEAGE_HOLLOW = "lineage_hollow"
    SOURCE_QUIET = "source_quiet"
    PARSE_FAILURES_HIGH = "parse_failures_high"
    LATENCY_HIGH = "latency_high"
    COVERAGE_DROPPED = "coverage_dropped"
    CLOCK_OFFSET = "clock_offset"

    @property
    def cause(self) -> "AlertKind":
        """A source has at most one open incident of each cause. Its silence is one, whatever is known of why."""
        return AlertKind.LINEAGE_STOPPED if self in (AlertKind.COLLECTOR_FAILING, AlertKind.SOURCE_QUIET) else self

    @property
    def severity(self) -> Severity:
        """Critical where lineage is known to be getting lost, unless only a few streams are."""
        return "critical" if self in LOSSES else "warning"


LOSSES = (AlertKind.COLLECTOR_FAILING, AlertKind.LINEAGE_STOPPED, AlertKind.LINEAGE_HOLLOW)
OUTAGES = (*LOSSES, AlertKind.SOURCE_QUIET)


class IncidentState(StrEnum):
    FIRING = "firing"
    ACKNOWLEDGED = "acknowledged"
    SILENCED = "silenced"
    RESOLVED = "resolved"


class Transition(Struct, frozen=True):
    """An incident opened, or its state or kind changed."""

    at: int
    state: IncidentState
    kind: AlertKind
    note: str = ""


class Extent(Struct, frozen=True):
    """What an incident is about, by which it is known to have grown."""

    streams: frozenset[int] = frozenset()
    producers: frozenset[str] = frozenset()
    # This is the fewest streams that it has had since it last notified.
    notified: int = 0


class Incident(Struct, kw_only=True):
    id: int
    # The same through all its changes, and never used again.
    key: str
    kind: AlertKind
    # The configured name. Empty for `coverage_dropped`, which is about the whole warehouse.
    source: str
    # This is empty if the whole source is at fault. Of several producers, it names the first.
    producer: str = ""
    severity: Severity
    state: IncidentState
    # These are when the trouble began, and when it was noticed.
    since: int
    opened_at: int
    resolved_at: int | None = None
    evidence: str
    # Some of the affected tables, and how many there are.
    tables: tuple[str, ...] = ()
    table_count: int = 0
    # The oldest comes first.
    transitions: tuple[Transition, ...] = ()
    extent: Extent = Extent()


class Silence(Struct, frozen=True):
    # Either may be empty, for all.
    source: str
    kind: str
    until: int
    reason: str

    def covers(self, source: str, kind: AlertKind) -> bool:
        return self.source in ("", source) and self.kind in ("", kind)
