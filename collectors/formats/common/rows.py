"""Reading the cells of a query log's row."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import msgspec

from collectors.formats.common.column_names import STATUSES, plain
from collectors.formats.common.timestamps import read_time
from collectors.framing.json_values import json_problem
from collectors.model.facts import Status
from collectors.model.records import BadRecord, Record
from collectors.secrets import excerpt

Row = Mapping[str, Any]

_NULLS = frozenset({"NULL", "\\N", "\\\\N"})


def row_of(record: Record) -> Row:
    if record.row is not None:
        return record.row
    if record.text.startswith("{") and (problem := json_problem(record.text)):
        raise BadRecord("malformed_row", f"the record is not valid JSON: {problem}")
    raise BadRecord("malformed_row", "the record is not a JSON object or a row that fits the header")


def record_of(row: Row, where: str) -> Record:
    return Record(msgspec.json.encode(row, enc_hook=str).decode(), where, row)


def text_in(row: Row, column: str | None) -> str:
    if column is None or (value := row.get(column)) is None:
        return ""
    text = str(value).strip()
    return "" if text in _NULLS else text


def time_in(row: Row, column: str | None, zone: tzinfo, time_format: str = "") -> int | None:
    if column is None:
        return None
    try:
        return read_time(row.get(column), zone, time_format)
    except (ValueError, OverflowError) as error:
        raise BadRecord("invalid_time", f'{column} "{excerpt(str(row[column]), 60)}" {error}') from None


def status_in(row: Row, column: str) -> Status:
    word = text_in(row, column)
    if status := STATUSES.get(word.lower()) or STATUSES.get(plain(word)):
        return status
    raise BadRecord("unknown_status", f'the status "{excerpt(word, 60)}" is not a known one, such as success or failed')


def object_in(row: Row, column: str) -> dict[str, Any]:
    value = _nested(row, column) or {}
    if not isinstance(value, dict):
        raise BadRecord("invalid_field", f"{column} is not an object")
    return value


def objects_in(row: Row, column: str) -> list[dict[str, Any]]:
    value = _nested(row, column) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise BadRecord("invalid_field", f"{column} is not a list of objects")
    return value


def _nested(row: Row, column: str) -> object:
    """CSV files and some drivers hold a nested value as JSON text, at times under the column's own name."""
    value = row.get(column)
    if isinstance(value, str):
        try:
            value = msgspec.json.decode(text_in(row, column) or "null")
        except (msgspec.DecodeError, RecursionError):
            raise BadRecord("invalid_json", f"{column} is not valid JSON; was it cut off?") from None
    return value[column] if isinstance(value, dict) and value.keys() == {column} else value
