"""What the cloud warehouses' query histories share: polling by end time, and reading exports."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from datetime import UTC
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from msgspec import Struct

from collectors.formats.common.rows import Row, record_of, row_of, text_in, time_in
from collectors.framing.framer import columns_in
from collectors.model.facts import Fact, Method, Skip
from collectors.model.format import Format, Framing, Settings, StateT
from collectors.model.records import BadRecord, Page, Record
from collectors.model.times import DAY, HOUR, SECOND, parse_duration, to_datetime
from collectors.secrets import excerpt

if TYPE_CHECKING:
    from collectors.transports.database import Database

# Begins linemon's own queries, which the history lists too. Snowflake would drop a leading comment.
OWN_SELECT = "SELECT /* linemon */"
OWN_QUERY = Skip("linemon's own query")
UNFINISHED = Skip("statement that has not ended")
ROUTINE = Skip("script or routine, whose statements are listed one by one")

_PAGE_SIZE = 2000
# Some drivers hold a whole result in memory, so a backlog is read a stretch at a time.
_STRETCH = 12 * HOUR


class Polling(Struct, frozen=True):
    # How far back the first pass goes.
    history: str = "7d"
    # How far before the newest row each later pass begins, for rows that come late.
    lookback: str = "1h"
    # The views are pruned by start time, so a statement that ran for longer is not found.
    longest_query: str = "1d"
    # An export needs this if a spreadsheet has rewritten its times.
    time_format: str = ""


class Window(NamedTuple):
    """UTC times as SQL spells them. The statements ended in [since, until), and none began before `earliest`."""

    earliest: str
    since: str
    until: str


PollingT = TypeVar("PollingT", bound=Polling)


class WarehouseLog(Format[PollingT, StateT]):
    method = Method.LOG
    transports = ("path", "http", "url")
    framing = Framing.ROWS
    # What an export is of, and the columns that it needs: one of each group.
    view: ClassVar[str]
    required: ClassVar[tuple[tuple[str, ...], ...]]
    # For how long after its end a live row that `is_incomplete` is waited for.
    patience: ClassVar[int] = 0

    def __init__(self, settings: Settings, options: PollingT) -> None:
        super().__init__(settings, options)
        self._history = parse_duration(options.history)
        self._lookback = parse_duration(options.lookback)
        self._longest = parse_duration(options.longest_query)

    @abstractmethod
    def query(self, window: Window) -> str:
        """Gives the window's rows in order of their `end_time`."""

    @abstractmethod
    def facts(self, row: Row, record: Record, state: StateT) -> Iterable[Fact]:
        """The row's keys are in lower case. Raises BadRecord."""

    def rows(self, database: Database, window: Window) -> Iterator[Row]:
        return map(_lower_case, database.rows(self.query(window)))

    def is_incomplete(self, row: Row) -> bool:
        """Whether a view that is joined to the row may yet add to it."""
        return False

    def reject(self, head: str) -> str | None:
        names = columns_in(head)
        return self._lacking(_lower_case(dict.fromkeys(names))) if names else None

    def decode(self, record: Record, state: StateT) -> Iterator[Fact]:
        try:
            row = _lower_case(row_of(record))
            if reason := self._lacking(row):
                raise BadRecord("missing_column", reason)
            yield from self.facts(row, record, state)
        except BadRecord as bad:
            yield bad.failure(record)

    def _lacking(self, row: Row) -> str | None:
        for group in self.required:
            if row.keys().isdisjoint(group):
                has = ", ".join(excerpt(name, 40) for name in list(row)[:30])
                return f"it is not an export of {self.view}: it has no column {group[0]}; it has {has}"
        return None

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        """The cursor is the newest end time read, so a view that falls behind holds it back."""
        now = int(time.time() * SECOND)
        newest = cursor if isinstance(cursor, int) else None
        since = now - self._history if newest is None else min(newest, now) - self._lookback
        # A statement is stored once, so an incomplete one waits, and with it the rest of its session.
        waiting: dict[str, int] = {}
        records: list[Record] = []
        for window in self._windows(since, now):
            for row in self.rows(database, window):
                ended_at = min(time_in(row, "end_time", UTC) or since, now)
                session = text_in(row, "session_id")
                if session in waiting or (ended_at > now - self.patience and self.is_incomplete(row)):
                    waiting.setdefault(session, ended_at)
                    continue
                newest = min(max(newest or 0, ended_at), next(iter(waiting.values()), now))
                records.append(record_of(row, f"{self.view}:{text_in(row, self.required[0][0])}"))
                if len(records) == _PAGE_SIZE:
                    yield Page(records, newest)
                    records = []
        yield Page(records, newest)

    def _windows(self, since: int, now: int) -> Iterator[Window]:
        for start in range(since, now + 1, _STRETCH):
            # The warehouse's clock may be ahead of this one.
            until = start + _STRETCH if start + _STRETCH <= now else now + DAY
            yield Window(*(f"{to_datetime(at):%Y-%m-%d %H:%M:%S}" for at in (start - self._longest, start, until)))


def _lower_case(row: Row) -> Row:
    return dict(zip(_lowered(tuple(row)), row.values(), strict=True))


@lru_cache(maxsize=256)
def _lowered(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip().lower().replace(" ", "_") for name in names)
