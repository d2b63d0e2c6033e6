"""A week's report, as it is stored and before it has a format. Times end in `_at`, and durations in `_ms`."""

from enum import StrEnum

from msgspec import Struct

from monitor.queries.figures import Coverage
from monitor.queries.ratio import Ratio


class WeekPoint(Struct):
    week: str
    tables: Ratio


class CoverageChange(Struct, kw_only=True):
    """Why the headline moved. A family of dated tables goes by its pattern."""

    previous: WeekPoint
    # Counted in both weeks.
    gained: list[str]
    lost: list[str]
    # Counted only in this week, or only in the last: created, dropped, woken or fallen dormant.
    came_covered: list[str]
    came_uncovered: list[str]
    went_covered: list[str]
    went_uncovered: list[str]


class Group(Struct):
    """A schema's or an owner's tables."""

    name: str
    tables: Ratio
    columns: Ratio
    open_gaps: int


class Fix(Struct, kw_only=True):
    kind: str
    tables: list[str]
    # The detail and the fix are those of the first table, which reaches furthest.
    detail: str
    fix: str
    owners: list[str]
    # What it would add to the figures.
    tables_gained: int
    columns_gained: int
    partitions_gained: int
    # This counts the other tables that any of its tables feeds.
    downstream: int
    cause: str = ""
    # This is what its gaps share, such as "job nightly".
    subject: str = ""


class GapStatus(StrEnum):
    NEW = "new"
    CLOSED = "closed"
    AGEING = "ageing"
    ACCEPTED = "accepted"


class GapLine(Struct, kw_only=True):
    """A gap that was there at this week's end, or was open at the last week's."""

    table: str
    kind: str
    method: str
    status: GapStatus
    owner: str = ""
    cause: str = ""
    first_seen_at: int | None = None


class IncidentLine(Struct, kw_only=True):
    kind: str
    source: str
    producer: str
    severity: str
    since: int
    # This is None if the incident was still open when the week ended.
    resolved_at: int | None
    # Within the week.
    duration_ms: int
    table_count: int
    evidence: str
    owners: list[str] = []
    next_step: str = ""


class BlindPeriod(Struct):
    started_at: int
    ended_at: int


class SourceLine(Struct, kw_only=True):
    name: str
    method: str
    records: int
    failures: int
    latency_p50_ms: float | None
    latency_p95_ms: float | None
    latency_p99_ms: float | None
    # This is by producer, and is empty for a repository.
    capture: dict[str, Ratio] = {}


class FailureLine(Struct, kw_only=True):
    source: str
    error: str
    message: str
    count: int
    where: str
    text: str


class WeeklyReport(Struct, kw_only=True):
    week: str
    timezone: str
    starts_at: int
    ends_at: int
    # The week's end, or now for the week so far.
    judged_at: int
    is_finished: bool
    window_ms: int
    target: float
    has_inventory: bool
    # linemon was there to see incidents and latency from this time in the week. It is None if the week's records were
    # read later.
    watched_from_at: int | None
    coverage: Coverage
    open_gaps: int
    change: CoverageChange | None
    # The oldest week comes first, and this week last.
    trend: list[WeekPoint]
    schemas: list[Group]
    owners: list[Group]
    incidents: list[IncidentLine]
    # When the service was down, and how long at least one source had an outage.
    blind_stretches: list[BlindPeriod]
    blind_ms: int
    outage_ms: int
    sources: list[SourceLine]
    failure_groups: list[FailureLine]
    fixes: list[Fix]
    # These are the first fix of each owner.
    asks: list[Fix] = []
    # This is None in a report that release 1 stored.
    gaps: list[GapLine] | None = None
    # With an owner, it is about that owner's tables alone.
    owner: str = ""
