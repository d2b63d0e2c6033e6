"""Incidents, as every front end and route sees them."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from monitor.model.words import counted, first_few

Severity = Literal["critical", "warning"]

# Counting the tables downstream stops here.
REACH_LIMIT = 1000
_OWNERS_NAMED = 12
# This is the note of a change of state.
SILENCE_ENDED = "its silence ended"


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
    # This is None in the changes that release 1 stored.
    severity: Severity | None = None
    # This is who acknowledged it.
    person: str = ""


class Extent(Struct, frozen=True):
    """What an incident is about, by which it is known to have grown."""

    streams: frozenset[int] = frozenset()
    producers: frozenset[str] = frozenset()
    # This is the fewest streams that it has had since it last notified.
    notified: int = 0


class Impact(Struct, frozen=True, omit_defaults=True):
    """How much an incident matters, whose it is, and what to do. Each list has the most affected first."""

    owners: tuple[str, ...] = ()
    # This counts the other tables that its tables feed, up to 1,000.
    downstream: int = 0
    jobs: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    next_step: str = ""
    runbook: str = ""
    # This is a hash of what it was worked out from.
    basis: int = 0

    def as_json(self) -> dict[str, object]:
        return {
            "owners": self.owners,
            "downstream": self.downstream,
            "jobs": self.jobs,
            "users": self.users,
            "next_step": self.next_step or None,
            "runbook_url": self.runbook or None,
        }


def briefing(impact: Impact, tables: Sequence[str], table_count: int, acknowledged: str) -> list[tuple[str, str]]:
    """Gives the labelled lines with which every channel and front end follows an incident's evidence."""
    feeds = f"; they feed {counted(impact.downstream, 'other table')}" if impact.downstream else ""
    lines = (
        ("Tables", first_few(tables, table_count) + feeds + " or more" * (impact.downstream >= REACH_LIMIT)),
        ("Owners", first_few(impact.owners, most=_OWNERS_NAMED)),
        ("Next", impact.next_step),
        ("Runbook", impact.runbook),
        ("Taken by", acknowledged),
        ("Jobs", first_few(impact.jobs, most=2)),
        ("Users", first_few(impact.users)),
    )
    return [(label, text) for label, text in lines if text]


def acknowledged_in_words(person: str, note: str) -> str:
    return ": ".join(filter(None, (person, note)))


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
    # These are the affected tables that feed the most, and how many there are in all.
    tables: tuple[str, ...] = ()
    table_count: int = 0
    # The oldest comes first.
    transitions: tuple[Transition, ...] = ()
    extent: Extent = Extent()
    impact: Impact = Impact()

    @property
    def culprit(self) -> str:
        return f"{self.source} ({self.producer})" if self.producer else self.source or "all sources"

    @property
    def acknowledgement(self) -> tuple[str, str]:
        """Gives who took it and their note, unless it has fired anew since."""
        for step in reversed(self.transitions):
            if step.state is IncidentState.FIRING:
                break
            if step.person:
                return step.person, step.note
        return "", ""

    @property
    def briefing(self) -> list[tuple[str, str]]:
        return briefing(self.impact, self.tables, self.table_count, acknowledged_in_words(*self.acknowledgement))


class Silence(Struct, frozen=True):
    # Either may be empty, for all.
    source: str
    kind: str
    until: int
    reason: str

    def covers(self, source: str, kind: AlertKind) -> bool:
        return self.source in ("", source) and self.kind in ("", kind)
