"""Keeps whole the records that could not be turned into lineage."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from sqlalchemy import Connection, select

from collectors.model.digest import digest
from collectors.model.facts import Failure, Observation
from collectors.sql.model import Script
from monitor.model.naming import Scope
from monitor.store import rows
from monitor.store.codec import compress
from monitor.store.datasets import id_of
from monitor.store.schema import failures

if TYPE_CHECKING:
    from collectors.interpret import Interpretation


class FailureBody(Struct, omit_defaults=True):
    """A failure's body."""

    # The statement, or else the whole record.
    text: str
    tables: tuple[str, ...] = ()
    # The error's place in `text`, counted from 1.
    line: int | None = None
    column: int | None = None
    # What a retry gives to the SQL engine. Without these it gives `text` to the decoder.
    observation: Observation | None = None
    script: Script | None = None
    run_key: int = 0
    # The fields of a row, which its text does not give without the file's header.
    row: dict[str, str | None] | None = None
    # The encoding that the record's bytes did not fit, from which a retry gets them back.
    encoding: str = ""


class FailureEntry(Struct):
    error: str
    message: str
    place: str
    kept: FailureBody


def of_record(failure: Failure, scope: Scope) -> FailureEntry:
    kept = FailureBody(failure.raw, tuple(map(scope.name, failure.tables)), row=failure.row, encoding=failure.encoding)
    return FailureEntry(failure.error, failure.message, failure.where, kept)


def of_sql(reading: Interpretation, scope: Scope, *, in_file: bool) -> Iterable[FailureEntry]:
    """Gives an entry for each statement that failed. In a file, each has its own line and is retried with the file."""
    observation = reading.observation
    for statement in reading.failed:
        error = statement.error
        assert error and reading.script and observation.sql
        kept = FailureBody(
            reading.script.text[statement.start : statement.end],
            tuple(map(scope.name, error.tables)),
            max(error.line - statement.line, 0) + 1,
            error.column,
        )
        place = observation.where
        if in_file:
            place = f"{place}:{observation.sql.line + error.line - 1}"
        else:
            kept.observation, kept.script = observation, reading.script
        yield FailureEntry(error.error, error.message, place, kept)


def row(source_id: int, key: object, entry: FailureEntry, at: int, unit: str | None = None) -> dict[str, Any]:
    return {
        "id": _id(source_id, key),
        "source_id": source_id,
        "cause": cause_of(source_id, entry.error, entry.message),
        "error": entry.error,
        "message": entry.message,
        "at": at,
        "place": entry.place,
        "unit": unit,
        "dataset_id": id_of(entry.kept.tables[0]) if entry.kept.tables else None,
        "body": compress(entry.kept),
    }


def cause_of(source_id: int, error: str, message: str) -> int:
    return digest(f"{source_id} {error} {message}")


def save(db: Connection, values: list[dict[str, Any]]) -> list[int]:
    """Returns the times of those that were not kept before."""
    distinct = {row["id"]: row for row in values}
    new = rows.absent(db, failures, distinct)
    rows.upsert(db, failures, list(distinct.values()), put=["cause", "error", "message", "body", "dataset_id"])
    return [distinct[id]["at"] for id in new]


def drop(db: Connection, source_id: int, keys: Iterable[object]) -> list[int]:
    """Returns the times of those that were kept."""
    ids = [_id(source_id, key) for key in keys]
    found = list(rows.select_in(db, select(failures.c.id, failures.c.at), failures.c.id, ids))
    rows.delete_each(db, failures, [{"id": row.id} for row in found])
    return [row.at for row in found]


def _id(source_id: int, key: object) -> int:
    return digest(f"{source_id} {key}")
