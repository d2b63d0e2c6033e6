"""Cuts bytes into records, by a format's `Framing`."""

import io
import re

from collectors.framing.compression import UnreadableError
from collectors.framing.content import HEAD_SIZE, Content
from collectors.framing.csv_rows import cut_csv, find_header
from collectors.framing.cutting import End, StreamPosition, lines_of
from collectors.framing.encoding import UTF8, decode
from collectors.framing.json_values import cut_json, is_json
from collectors.model.format import Framing
from collectors.model.records import Record, SourceError

MAX_RECORD_SIZE = 64 * 1024 * 1024

_JSON_START = re.compile(r"\s*(?:\{|\[\s*(?:[{\]]|\Z))")
_OBJECT_LINE = re.compile(r'^\{\s*".*\}\r?$', re.MULTILINE)
_COLUMN_SAMPLE = 200


def records_in(body: bytes, framing: Framing, where: str, encoding: str = UTF8) -> list[Record]:
    """The records of a complete body. Raises SourceError if it is compressed and damaged or too large."""
    try:
        content = Content(io.BytesIO(body), encoding)
    except UnreadableError as error:
        raise SourceError(f"{where}: {error}") from error
    limit = max(MAX_RECORD_SIZE, 2 * len(body))
    data = content.read(limit + 1)
    if len(data) > limit:
        raise SourceError(f"{where}: it expands to more than {limit >> 20} MB")
    if content.damage or content.cut_short:
        raise SourceError(f"{where}: {content.damage or f'its {content.codec} data is cut short'}")
    if framing is Framing.WHOLE:
        return [Record(decode(data).replace("\r\n", "\n"), where)]
    return cut(data, framing, StreamPosition(), where, End.FINAL)[0]


def columns_in(head: str) -> list[str]:
    """The field names of `Framing.ROWS` records that begin so. Empty if it is too early to tell."""
    if not _holds_json(head):
        header = find_header(head) if "\n" in head else None
        return [name for name in header.names if name] if header else []
    records, _ = cut_json(head.encode(), StreamPosition(), "", End.FOR_NOW, rows=True)
    return list({name: None for record in records[:_COLUMN_SAMPLE] for name in record.row or ()})


def cut(buffer: bytes, framing: Framing, place: StreamPosition, name: str, end: End) -> tuple[list[Record], int]:
    """The whole records at the front of `buffer`, and how many bytes they took. Moves `place` past them."""
    if framing is Framing.LINES:
        return _cut_lines(buffer, place, name, end)
    if framing is Framing.ROWS and not (place.is_json or place.header):
        if not buffer.strip():
            return [], 0
        place.is_json = _holds_json(decode(buffer[:HEAD_SIZE]))
    if framing is Framing.JSON or place.is_json:
        return cut_json(buffer, place, name, end, rows=framing is Framing.ROWS)
    return cut_csv(buffer, place, name, end)


def _holds_json(head: str) -> bool:
    if _JSON_START.match(head):
        return True
    # JSON Lines may begin with a title or half a record.
    lines = [line for line in head.split("\n", 8)[:8] if line.strip()]
    return sum(_OBJECT_LINE.match(line) is not None for line in lines) * 2 >= len(lines) > 0


def _cut_lines(buffer: bytes, place: StreamPosition, name: str, end: End) -> tuple[list[Record], int]:
    taken = buffer.rfind(b"\n") + 1
    rest = buffer[taken:]
    if rest and (end is End.FINAL or (end is End.LIKELY and _ends_in_json(rest))):
        return lines_of(buffer, place, name), len(buffer)
    return (lines_of(buffer[: taken - 1], place, name) if taken else []), taken


def _ends_in_json(line: bytes) -> bool:
    start = line.find(b'{"')
    return start >= 0 and is_json(line[start:])
