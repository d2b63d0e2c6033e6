"""Redshift's SYS or STL views."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import UTC
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from collectors.formats.common.query_history import (
    OWN_QUERY,
    OWN_SELECT,
    ROUTINE,
    UNFINISHED,
    Polling,
    WarehouseLog,
    Window,
)
from collectors.formats.common.rows import Row, record_of, status_in, text_in, time_in
from collectors.formats.redshift import queries
from collectors.model.facts import Basis, Fact, Failure, Kind, Lineage, Observation, Skip, Sql, Status, Write
from collectors.model.format import Capability
from collectors.model.numbers import whole_number
from collectors.model.records import BadRecord, Page, Record, SourceError
from collectors.model.times import MINUTE
from collectors.sql.text.classify import implied_schema
from collectors.sql.text.routines import is_routine

if TYPE_CHECKING:
    from collectors.transports.database import Database

_PIECE = Skip("piece of a statement's text")
_INTERNAL = Skip("statement that Redshift ran for itself")

# The names that a plain export of STL_QUERY or SYS_QUERY_HISTORY has.
_OTHER_NAMES = {
    "query": "query_id",
    "pid": "session_id",
    "userid": "user_id",
    "username": "user_name",
    "usename": "user_name",
    "database": "database_name",
    "starttime": "start_time",
    "endtime": "end_time",
    "querytxt": "query_text",
}
_KINDS = {"CTAS": Kind.CTAS, "UPDATE": Kind.UPDATE, "DELETE": Kind.DELETE, "MERGE": Kind.MERGE, "COPY": Kind.LOAD}
_WRITING = frozenset({"INSERT", *_KINDS})
# Both families cut a statement's own column at 4,000 bytes, which may fall inside a character.
_LONGEST_TEXT = 4000 - 3
# The views write line breaks and tabs as their escapes.
_ESCAPE = re.compile(r"\\r\\n|\\[nrt]")
_OWN_WORK = re.compile(
    r"padb_fetch_sample:|(?:Vacuum|Analyze|Small table \w+|Undoing \d+)\b.*:|COPY ANALYZE "
    r"|(?i:count rows in target table|analyze compression phase \d|small table (?:conversion|validation))"
)
_WORK_TABLE = re.compile(r"(?:^|\.)(?:volt_tt_|mv_tbl__|pg_(?:catalog|internal|automv)\.)")
_LASTING_TABLE = re.compile(r"[^.]+\.(?!pg_temp)[^.]+\.[^.$#][^.]*")


class Options(Polling, frozen=True):
    # With `url`, this chooses the family of system views. One statement has a different id in each.
    views: Literal["sys", "stl"] = "sys"
    # With `url`, this is true if the login itself runs all the statements that matter.
    own_queries_only: bool = False


class State(Struct, omit_defaults=True):
    """The statement whose pieces are being read from an export."""

    row: dict[str, str] = {}
    where: str = ""
    pieces: dict[int, str] = {}
    # The last one that was whole, as a piece may be listed twice.
    finished: str = ""


class Redshift(WarehouseLog[Options, State]):
    capability = Capability(engine="redshift", failed_runs=True, settle=30 * MINUTE)
    default_dialect = "redshift"
    options_type = Options
    state_type = State
    view = "SYS_QUERY_HISTORY or STL_QUERY"
    required = (("query_id", "query"), ("query_text", "querytxt", "piece"), ("status", "aborted"))
    patience = 10 * MINUTE

    def query(self, window: Window) -> str:
        times = {key: f"'{at}'::TIMESTAMP" for key, at in window._asdict().items()}
        return (queries.SYS if self.options.views == "sys" else queries.STL).format(select=OWN_SELECT, **times)

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        probe = queries.OTHER_USERS[self.options.views].format(select=OWN_SELECT)
        if not self.options.own_queries_only and not list(database.rows(probe)):
            raise SourceError(
                "this login sees no other user's statements; run ALTER USER ... SYSLOG ACCESS UNRESTRICTED, "
                "or set own_queries_only = true"
            )
        yield from super().fetch(database, cursor)

    def rows(self, database: Database, window: Window) -> Iterator[Row]:
        """Gives one row for each statement, so that no page ends inside a statement."""
        for _, group in groupby(super().rows(database, window), key=lambda row: row["query_id"]):
            rows = list(group)
            yield _joined(rows[0], {_number(row, "sequence"): _piece(row) for row in rows})

    def is_incomplete(self, row: Row) -> bool:
        """Its transaction is still open, and may be rolled back."""
        return row.get("query_type") in _WRITING and row["status"] == "success" and not row["transaction_status"]

    def facts(self, row: Row, record: Record, state: State) -> Iterator[Fact]:
        if "piece" not in row:
            yield from self._statement({_OTHER_NAMES.get(key, key): value for key, value in row.items()}, record)
            return
        query_id = text_in(row, "query_id")
        size, sequence, last = (_number(row, column) for column in ("piece_size", "sequence", "last_sequence"))
        if not size:
            raise BadRecord("invalid_field", "piece_size is missing")
        if query_id != state.row.get("query_id"):
            yield from self.pause(state)
            state.row = {key: text_in(row, key) for key in row if key != "piece"}
            state.where, state.pieces = record.where, {}
        if query_id != state.finished:
            state.pieces[sequence] = _piece(row)
        if len(state.pieces) <= last:
            yield _PIECE
            return
        whole, state.pieces, state.finished = _joined(state.row, state.pieces), {}, query_id
        yield from self._statement(whole, record_of(whole, state.where))

    def pause(self, state: State) -> Iterator[Fact]:
        if state.pieces:
            raw = record_of(_joined(state.row, state.pieces), state.where).text
            message = "the export lacks a piece of the statement's text; was it cut off, or not in order?"
            yield Failure(raw=raw, where=state.where, error="truncated", message=message)

    def _statement(self, row: Row, record: Record) -> Iterator[Fact]:
        logged = text_in(row, "query_text")
        text, status = _ESCAPE.sub(lambda found: "\t" if found[0] == r"\t" else "\n", logged), _status(row)
        if skip := _skip(row, text, status):
            yield skip
            return
        if not text:
            raise BadRecord("missing_sql", "the row has no SQL text")
        is_cut = not row.get("is_whole", len(logged.encode(errors="replace")) < _LONGEST_TEXT)
        writes, tables = _steps(row)
        observation = Observation(
            raw=record.text,
            where=record.where,
            connection=text_in(row, "session_id"),
            basis=Basis.HOOK if any(write.lineage.inputs for write in writes) else Basis.WITNESS,
            status=status,
            run_id=text_in(row, "query_id"),
            engine_run_id=text_in(row, "query_id"),
            engine="redshift",
            user=text_in(row, "user_name") or text_in(row, "user_id"),
            started_at=time_in(row, "start_time", UTC, self.options.time_format),
            ended_at=time_in(row, "end_time", UTC, self.options.time_format),
            sql=None if is_cut else self._sql(row, text, tables),
            writes=writes,
        )
        if not is_cut or writes or status is Status.FAILED:
            yield observation
        if is_cut and status is Status.SUCCEEDED:
            yield Failure(
                raw=record.text,
                where=record.where,
                error="truncated",
                message="the SQL is cut short; the whole text is in SYS_QUERY_TEXT or STL_QUERYTEXT",
                at=observation.ended_at,
                tables=tuple(write.lineage.target for write in writes),
            )

    def _sql(self, row: Row, text: str, tables: list[str]) -> Sql:
        return Sql(
            text,
            default_catalog=text_in(row, "database_name").lower(),
            default_schema=implied_schema(text, tables).rpartition(".")[2],
            session=text_in(row, "session_id"),
        )


def _number(row: Row, column: str) -> int:
    number = whole_number(text_in(row, column) or 0)
    if number is None:
        raise BadRecord("invalid_field", f"{column} is not a whole number")
    return number


def _piece(row: Row) -> str:
    return str(row["piece"] or "").lstrip().removeprefix(">")


def _joined(row: Row, pieces: Mapping[int, str]) -> Row:
    """Pieces lose their trailing blanks on the way, so one that is short of its size ended in a blank."""
    size = _number(row, "piece_size")
    texts = [pieces[number] for number in sorted(pieces)]
    mended = [
        f"{piece} " if len(piece.encode(errors="replace")) < size and following[:1].isascii() else piece
        for piece, following in pairwise(texts)
    ]
    whole = {key: value for key, value in row.items() if key not in ("piece", "piece_size", "sequence")}
    whole["query_text"] = "".join((*mended, texts[-1]))
    # If there are no pieces, the text is that of the statement's own column, which may be cut short.
    if text_in(row, "sequence"):
        whole["is_whole"] = len(pieces) > _number(row, "last_sequence")
    return whole


def _status(row: Row) -> Status:
    if text_in(row, "transaction_status").lower() in ("rolledback", "aborted"):
        return Status.FAILED
    if "status" in row:
        return status_in(row, "status")
    return Status.FAILED if _number(row, "aborted") else Status.SUCCEEDED


def _skip(row: Row, text: str, status: Status) -> Skip | None:
    if status is Status.STARTED:
        return UNFINISHED
    if text.startswith(OWN_SELECT):
        return OWN_QUERY
    if text_in(row, "user_id") == "1" or _OWN_WORK.match(text):
        return _INTERNAL
    return ROUTINE if is_routine(text) else None


def _steps(row: Row) -> tuple[tuple[Write, ...], list[str]]:
    """The plan's writes, which stand in where the SQL cannot be parsed, and all its tables. Views are expanded."""
    named: dict[str, list[str]] = {"insert": [], "delete": [], "scan": []}
    for step in text_in(row, "steps").lower().split(";"):
        verb, _, table = step.partition(" ")
        if verb in named and not _WORK_TABLE.search(table):
            named[verb].append(table)
    inserted, deleted, scanned = (list(filter(_LASTING_TABLE.fullmatch, tables)) for tables in named.values())
    kind = _KINDS.get(text_in(row, "query_type").upper(), Kind.INSERT if inserted else Kind.DELETE)
    lost = len(scanned) < len(named["scan"])
    targets = sorted({*inserted, *deleted})
    lineages = (Lineage(name, kind, tuple(sorted({*scanned} - {name})), inputs_lost=lost) for name in targets)
    return tuple(map(Write, lineages)), [*targets, *scanned]
