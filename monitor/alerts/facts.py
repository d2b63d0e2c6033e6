"""What judging a source is given, and what it gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from monitor.alerts.rhythm import Span
from monitor.config import Source
from monitor.model.activity import WHOLE, ActivitySeries
from monitor.model.incidents import AlertKind, Impact, Incident, Severity
from monitor.model.streams import Stream

# One lost record is a gap; this many in a row are an outage.
ENOUGH = 3

# A busy source gets thousands of chances a week for a streak of bad luck.
_STREAK_CHANCE = 1e-7


def telling_streak(sample_rate: float) -> int:
    """How many writes in a row a source must miss before sampling cannot explain it."""
    return ENOUGH if sample_rate >= 1 else max(ENOUGH, math.ceil(math.log(_STREAK_CHANCE) / math.log1p(-sample_rate)))


class WatchedStream(NamedTuple):
    id: int
    table: str
    stream: Stream


@dataclass(frozen=True)
class Streams:
    """A source's streams that have not retired."""

    # These have missed or degraded writes.
    troubled: list[WatchedStream] = field(default_factory=list)
    # This counts them all, by producer and engine. It is empty while none is troubled.
    counts: Mapping[tuple[str, str], int] = field(default_factory=dict)


class Unreported(NamedTuple):
    """The writes that witnesses saw, and that a source which has never reported one was expected to."""

    writes: int = 0
    first_at: int = 0
    tables: tuple[str, ...] = ()
    witnesses: tuple[str, ...] = ()


@dataclass(frozen=True)
class Subject:
    """A whole source, or one producer behind it."""

    track: ActivitySeries
    # All of its records up to this time should have been read by now.
    settled_at: int
    # An earlier incident, or linemon's own absence, accounts for its silence up to this time.
    excused_until: int = 0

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
    streams: Streams = field(default_factory=Streams)
    unreported: Unreported = field(default_factory=Unreported)
    # What was pushed in these times was lost through no fault of the source.
    deaf: tuple[Span, ...] = ()
    clock_offset: int = 0
    # An inventory or a repository has lost these at once. Each maps to when.
    held_losses: Mapping[str, int] = field(default_factory=dict)
    # An inventory has shown no write since the first time, though another source reported one at the second.
    frozen: tuple[int, int] | None = None
    open: Mapping[AlertKind, Incident] = field(default_factory=dict)


class Finding(Struct, kw_only=True):
    kind: AlertKind
    since: int
    evidence: str
    producer: str = ""
    tables: tuple[str, ...] = ()
    # For a quiet source: when its silence became too long.
    overdue_at: int = 0
    # Without one, it has the severity of its kind.
    severity: Severity | None = None
    lost: tuple[WatchedStream, ...] = ()
    # These are filled in once the finding is known to stand.
    impact: Impact = Impact()
    leading_tables: tuple[str, ...] = ()

    @property
    def streams(self) -> frozenset[int]:
        return frozenset(one.id for one in self.lost)

    @property
    def producers(self) -> frozenset[str]:
        return frozenset(one.stream.producer for one in self.lost)
