"""What judging a source is given, and what it gives."""

import math
from dataclasses import dataclass, field

from msgspec import Struct

from monitor.alerts.rhythm import Span
from monitor.config import Source
from monitor.model.activity import WHOLE, ActivitySeries
from monitor.model.incidents import AlertKind

# One lost record is a gap; this many in a row are an outage.
ENOUGH = 3

# A busy source gets thousands of chances a week for a streak of bad luck.
_STREAK_CHANCE = 1e-7


def telling_streak(sample_rate: float) -> int:
    """How many writes in a row a source must miss before sampling cannot explain it."""
    return ENOUGH if sample_rate >= 1 else max(ENOUGH, math.ceil(math.log(_STREAK_CHANCE) / math.log1p(-sample_rate)))


class Missed(Struct, kw_only=True):
    """The writes to one table that one witness saw after the last write that a track reported."""

    table: str
    producer: str
    witness: str
    count: int
    first_at: int
    last_at: int
    # Whether the source has ever reported on the table.
    is_known: bool
    # Its misses from before the silence that no report has followed.
    standing: int
    # Now and then only an inventory has seen it written, so something else may well write it too.
    is_shared: bool


class Thinned(Struct, kw_only=True):
    """A reported write that says less than the same job's used to."""

    table: str
    producer: str
    at: int
    # "inputs" or "columns"
    lost: str


@dataclass(frozen=True)
class Subject:
    """A whole source, or one producer behind it."""

    track: ActivitySeries
    # All of its records up to this time should have been read by now.
    settled_at: int
    # An earlier incident, or linemon's own absence, accounts for its silence up to this time.
    excused_until: int = 0
    missed: list[Missed] = field(default_factory=list)
    thinned: list[Thinned] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.track.producer == WHOLE


class Passes(Struct, kw_only=True):
    first_seen_at: int
    last_at: int | None
    last_success_at: int | None
    error: str | None
    # Since when a service has been making them. None for a one-shot pass.
    scheduled_since: int | None = None
    is_under_way: bool = False


class Failures(Struct, kw_only=True):
    """Among a source's latest records, without the causes that are ignored or harmless."""

    records: int = 0
    failed: int = 0
    first_at: int = 0
    last_at: int = 0
    commonest: str = ""


@dataclass(frozen=True, kw_only=True)
class SourceFacts:
    source: Source
    passes: Passes
    # The whole source first. Empty for a source that reports no runs.
    subjects: list[Subject] = field(default_factory=list)
    failures: Failures = field(default_factory=Failures)
    # Times in which its records are known to have been lost.
    outages: tuple[Span, ...] = ()
    # Whether a source of another method could tell of its runs.
    has_witness: bool = False
    # Known only while it has never delivered: whether others show writes from before its first pass.
    lacks_history: bool = False
    # The kind of its open incident.
    open_kind: AlertKind | None = None


class Finding(Struct, kw_only=True):
    kind: AlertKind
    since: int
    evidence: str
    producer: str = ""
    tables: tuple[str, ...] = ()
    # For a quiet source: when its silence became too long.
    overdue_at: int = 0
