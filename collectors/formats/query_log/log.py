"""Any table of executed statements: a CSV or JSON export, or a database query."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from collectors.formats.common.column_names import Columns, find_columns
from collectors.formats.common.rows import Row, record_of, row_of, status_in, text_in, time_in
from collectors.framing.framer import columns_in
from collectors.framing.log_lines import remember
from collectors.model.digest import digest
from collectors.model.facts import Fact, Method, Observation, Sql, Status
from collectors.model.format import Capability, Format, Framing, Settings
from collectors.model.records import BadRecord, Page, Record, SourceError
from collectors.model.times import SECOND, other_reading, parse_duration
from collectors.secrets import excerpt
from collectors.sql.dialects import dialect_named
from collectors.sql.text.classify import presumed_session

if TYPE_CHECKING:
    from collectors.transports.database import Database

_PAGE_SIZE = 2000
_REPEATED_ROWS_KEPT = 10_000
_REDACTED = (
    "Databricks hides the SQL from the login that exported this row; "
    "make it an account admin, or add it to the group databricks_pii_access"
)


class Options(Struct, frozen=True):
    # The log's own name for a field, such as {sql = "stmt"}.
    columns: dict[str, str] = {}
    time_format: str = ""
    # With `url`, one of these two is needed.
    query: str = ""
    table: str = ""
    # How far before the newest row each pass begins. Older rows are only counted.
    lookback: str = "1h"


class State(Struct, omit_defaults=True):
    # The places of the rows without an id that are dated in a repeated hour, by the digest of their text.
    repeated_hour: dict[str, str] = {}


class QueryLog(Format[Options, State]):
    method = Method.LOG
    capability = Capability(failed_runs=True)
    options_type = Options
    state_type = State
    transports = ("path", "http", "url")
    framing = Framing.ROWS

    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__(settings, options)
        for field in options.columns:
            if field not in Columns._fields:
                raise ValueError(f'columns has no field "{field}"; it takes {", ".join(Columns._fields)}')
        if options.query and options.table:
            raise ValueError("give query or table, not both")
        self._lookback = parse_duration(options.lookback)
        self._columns = lru_cache(maxsize=256)(partial(find_columns, mapping=options.columns))

    def reject(self, head: str) -> str | None:
        names = columns_in(head)
        return self._lacking(tuple(names)) if names else None

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        try:
            observation = self._observation(record)
        except BadRecord as bad:
            return (bad.failure(record),)
        if self._is_second_pass(record, state):
            zone = self.settings.timezone
            observation.run_id = f"{digest(record.text)}#2"
            observation.started_at = observation.started_at and other_reading(observation.started_at, zone)
            observation.ended_at = observation.ended_at and other_reading(observation.ended_at, zone)
        return (observation,)

    def _is_second_pass(self, record: Record, state: State) -> bool:
        """Whether an equal row came before. Equal rows are duplicates, except in the hour that comes twice."""
        if not self._needs_counting(row_of(record)):
            return False
        key = str(digest(record.text))
        first_place = state.repeated_hour.get(key, record.where)
        remember(state.repeated_hour, key, first_place, _REPEATED_ROWS_KEPT)
        return first_place != record.where

    def _needs_counting(self, row: Row) -> bool:
        """Whether the row has no id, and a local time that comes twice."""
        zone = self.settings.timezone
        if zone is UTC or text_in(row, (columns := self._columns(tuple(row))).query_id):
            return False
        column = columns.end_time if text_in(row, columns.end_time) else columns.start_time
        try:
            at = self._time(row, column)
            # A time that states its offset is the same in any zone.
            return at is not None and other_reading(at, zone) != at and self._time(row, column, UTC) != at
        except (BadRecord, OverflowError, ValueError):
            return False

    def _lacking(self, names: tuple[str, ...]) -> str | None:
        columns = self._columns(names)
        has = ", ".join(excerpt(name, 40) for name in names[:30])
        for field, name in self.options.columns.items():
            if getattr(columns, field) is None:
                return f'it has no column "{name}", which columns.{field} names; it has {has}'
        if columns.sql is None:
            return f'it has no SQL column; it has {has}. Name one with columns = {{ sql = "..." }}'
        return None

    def _observation(self, record: Record) -> Observation:
        row = row_of(record)
        columns = self._columns(tuple(row))
        text = row[columns.sql] if columns.sql else None
        if not isinstance(text, str) or not text or text.isspace():
            raise BadRecord("missing_sql", self._lacking(tuple(row)) or "the row has no SQL text")
        if text.strip() == "<REDACTED>":
            raise BadRecord("redacted_sql", _REDACTED)
        query_id, user, job = text_in(row, columns.query_id), text_in(row, columns.user), text_in(row, columns.job)
        catalog, schema = text_in(row, columns.catalog), text_in(row, columns.schema)
        if database := text_in(row, columns.database):
            if columns.schema or dialect_named(self.settings.dialect).database_is_catalog:
                catalog = catalog or database
            else:
                schema = database
        return Observation(
            raw=record.text,
            where=record.where,
            status=_status(row, columns),
            run_id=query_id,
            engine_run_id=query_id,
            engine=text_in(row, columns.engine).lower(),
            job=job,
            connection=text_in(row, columns.session),
            user=user,
            started_at=self._time(row, columns.start_time),
            ended_at=self._time(row, columns.end_time),
            sql=Sql(
                text,
                default_catalog=catalog.lower(),
                default_schema=schema.lower(),
                session=text_in(row, columns.session) or presumed_session(text, user, job, schema),
            ),
        )

    def _time(self, row: Row, column: str | None, zone: tzinfo | None = None) -> int | None:
        return time_in(row, column, zone or self.settings.timezone, self.options.time_format)

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        """The cursor is where the next pass begins, with the counts of the rows before that."""
        import sqlalchemy as sa  # slow to import, and files do not need it

        from collectors.formats.query_log.table import QueryTable

        if not (self.options.query or self.options.table):
            raise SourceError('a query-log source with a url needs table = "..." or query = "..."')
        query = self.options.query.strip().rstrip(";")
        source = sa.text((f"({query}\n) query_log" if query else self.options.table).replace(":", r"\:"))
        for sample in list(database.rows(sa.select(sa.text("*")).select_from(source).limit(1))):
            if reason := self._lacking(tuple(sample)):
                raise SourceError(f"the query log cannot be read: {reason}")
            columns = self._columns(tuple(sample))
            table = QueryTable(database, source, columns, sample, self.settings.timezone)
            start, following = None, None
            if table.has_comparable_times and not self.options.time_format:
                # These counts come first, so that a row which arrives during this pass makes them grow.
                since = table.newest(int(time.time() * SECOND)) - self._lookback
                following = [since, table.count_before(since)]
                start = min(table.start(*cursor), since) if isinstance(cursor, list) else None
            records: list[Record] = []
            copies: Counter[str] = Counter()
            for row in table.rows(start):
                name = text_in(row, columns.query_id) or text_in(row, columns.end_time or columns.start_time)
                record = record_of(row, f"{self.options.table or database.name}:{name}")
                if self._needs_counting(row):
                    # Equal rows need places of their own, which are the same in each pass.
                    copies[record.text] += 1
                    record.where += f"#{copies[record.text]}"
                records.append(record)
                if len(records) == _PAGE_SIZE:
                    yield Page(records, cursor)
                    records = []
            yield Page(records, following)


def _status(row: Row, columns: Columns) -> Status:
    if columns.status is None:
        return Status.FAILED if text_in(row, columns.aborted).lower() in ("1", "true") else Status.SUCCEEDED
    return status_in(row, columns.status)
