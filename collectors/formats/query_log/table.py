"""Finds the rows of a query log in a database that are new since the last pass, however late they came."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from collectors.formats.common.column_names import Columns
from collectors.formats.common.rows import Row, time_in
from collectors.formats.common.timestamps import epoch_scale
from collectors.model.records import BadRecord
from collectors.model.times import HOUR, to_datetime
from collectors.transports.database import Database

# How far before a pass's start each stretch of older rows begins. The last reaches past the default retention of runs.
_STRETCHES = tuple(hours * HOUR for hours in (1, 4, 16, 64, 256, 1024))
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(.?)")

# The number of rows of each status, for each stretch.
Counts = list[dict[str, int]]


class QueryTable:
    """A pass reads the recent rows, and only counts the older ones.

    A count grows when a row comes late or a long statement ends. The pass then begins far enough back to read it.
    """

    def __init__(self, database: Database, source: sa.TextClause, columns: Columns, sample: Row, zone: tzinfo) -> None:
        self._database, self._source, self._zone = database, source, zone
        self._status: sa.ColumnClause[Any] = sa.column(columns.status) if columns.status else sa.literal_column("0")
        names = [name for name in (columns.start_time, columns.end_time) if name]
        self._times: list[sa.ColumnClause[Any]] = [sa.column(name) for name in names]
        self._samples = {name: sample[name] or sample[names[0]] for name in names}

    @property
    def has_comparable_times(self) -> bool:
        return bool(self._samples) and all(self._like(sample, 0) is not None for sample in self._samples.values())

    def rows(self, since: int | None) -> Iterator[dict[str, Any]]:
        select = sa.select(sa.text("*")).select_from(self._source)
        if since is not None:
            select = select.where(self._is_since(since))
        return self._database.rows(select.order_by(*self._times[:1]))

    def newest(self, now: int) -> int:
        """The latest time in the log. A row that is dated in the future counts as of now."""
        latest = (sa.func.max(column).label(f"t{at}") for at, column in enumerate(self._times))
        [row] = self._database.rows(sa.select(*latest).select_from(self._source))
        try:
            return min(max(time_in(row, name, self._zone) or 0 for name in row), now)
        except BadRecord:
            return now

    def count_before(self, since: int) -> Counts:
        stretch = sa.case(*((self._is_since(since - back), at) for at, back in enumerate(_STRETCHES)))
        older = (
            sa.select(stretch.label("stretch"), self._status.label("outcome"))
            .select_from(self._source)
            .where(self._is_since(since - _STRETCHES[-1]), sa.case((self._is_since(since), 1), else_=0) == 0)
            .subquery()
        )
        counts: Counts = [{} for _ in _STRETCHES]
        for row in self._database.rows(sa.select(*older.c, sa.func.count()).group_by(*older.c)):
            at, status, count = row.values()
            counts[int(at)][str(status)] = int(count)
        return counts

    def start(self, since: int, counted: Counts) -> int:
        """Where a pass must begin, given the last pass's counts. One that shrank only shows that rows were purged."""
        grown = (
            back
            for back, before, present in zip(_STRETCHES, counted, self.count_before(since), strict=True)
            if any(count > before.get(status, 0) for status, count in present.items())
        )
        return since - max(grown, default=0)

    def _is_since(self, at: int) -> sa.ColumnElement[bool]:
        recent = (column >= self._like(self._samples[column.name], max(at, 0)) for column in self._times)
        return sa.or_(*recent, self._times[0].is_(None))

    def _like(self, sample: object, at: int) -> object:
        """`at` as a value like `sample`, or None if the database cannot compare such values.

        It may be off by a time zone, as the counts find the rows that this leaves out.
        """
        local = to_datetime(at).astimezone(self._zone)
        if isinstance(sample, datetime):
            return local if sample.tzinfo else local.replace(tzinfo=None)
        if isinstance(sample, int | float | Decimal):
            scale = epoch_scale(float(sample))
            return int(at * scale) if scale else None
        if not (date := _ISO_DATE.match(str(sample))):
            return None
        return f"{local:%Y-%m-%d}{date[1]}{local:%H:%M}" if date[1] else f"{local:%Y-%m-%d}"
