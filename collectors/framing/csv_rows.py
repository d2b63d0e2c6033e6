"""Cuts delimited text into one record a row, under a header that it finds."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from collectors.framing.content import HEAD_SIZE
from collectors.framing.cutting import End, StreamPosition
from collectors.framing.encoding import decode
from collectors.model.records import Record

_DELIMITERS = ",\t;|"
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)
_NAME = re.compile(r" *[^\W\d][\w .()-]{0,60}")
_SAMPLE_ROWS = 40
# A ruled line, or the fence of a code block.
_RULE = re.compile(r"[-+|=: \t,;]*|```\w*")

# The default is 128 KB, which generated SQL passes. The transport has a limit of its own.
csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    delimiter: str
    names: tuple[str, ...]
    # How many lines it takes, with the titles above it.
    lines: int


def find_header(head: str) -> Header | None:
    """The first row that fills most of the usual width, by the delimiter that most rows agree on."""
    declared = _DECLARED_DELIMITER.match(head)
    skipped = 1 if declared else 0
    body = head[declared.end() :] if declared else head
    best: tuple[tuple[int, int], Header] | None = None
    for delimiter in declared[1] if declared else _DELIMITERS:
        rows = _sample(body, delimiter)
        widths = Counter(len(cells) for cells, _ in rows if len(cells) > 1)
        width = max(widths, key=lambda size: (widths[size] * size, size), default=1)
        for (cells, line), below in zip_longest(rows, rows[1:]):
            names = tuple(cell.strip() for cell in cells)
            if below and _names_groups(names, below[0]):
                continue
            if sum(map(bool, names)) * 2 > width or (len(names) == width and sum(map(bool, names)) > 1):
                score = (widths[len(names)] * len(names) if _are_names(names) else 0, -line)
                if best is None or score > best[0]:
                    best = score, Header(delimiter, names, line + skipped)
                break
    return best[1] if best else None


def _names_groups(names: tuple[str, ...], below: list[str]) -> bool:
    """Whether it is a sparse row of merged cells, above the columns' own names."""
    return sum(map(bool, names)) * 2 <= len(below) and all(_NAME.fullmatch(cell) for cell in below)


def _are_names(cells: tuple[str, ...]) -> bool:
    return not any(len(cell) > 128 or "\t" in cell or ";" in cell for cell in cells)


def _sample(text: str, delimiter: str) -> list[tuple[list[str], int]]:
    reader = csv.reader(io.StringIO(text.replace("\r", "")), delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[list[str], int]] = []
    for cells in reader:
        if any(cell.strip() for cell in cells) and not (cells[0].startswith("# ") and not rows):
            rows.append((cells, reader.line_num))
        if len(rows) == _SAMPLE_ROWS:
            break
    return rows


def cut_csv(buffer: bytes, place: StreamPosition, name: str, end: End) -> tuple[list[Record], int]:
    """The records, and how many bytes they took."""
    at = 0 if place.header else _take_header(buffer, place, end)
    records: list[Record] = []
    while place.header and at < len(buffer):
        found = _row_at(buffer, at, place, end)
        if found is None:
            break
        stop, text, cells = found
        if cells is None or not _is_decoration(text, cells, place.header):
            records.append(Record(text, f"{name}:{place.line}", _fields(cells, place.header)))
        place.line += buffer.count(b"\n", at, stop)
        at = stop
    return records, at


def _take_header(buffer: bytes, place: StreamPosition, end: End) -> int:
    """Waits for a row under the header: until then it could be a title."""
    header = find_header(decode(buffer[:HEAD_SIZE]))
    if header is None:
        return 0
    *above, rest = buffer.split(b"\n", header.lines)
    if len(above) < header.lines or not rest.strip():
        return len(buffer) if end is End.FINAL else 0
    if len(header.names) == 1 and b"\n" not in rest and end < End.LIKELY:
        return 0
    place.delimiter, place.header = header.delimiter, header.names
    place.line += header.lines
    return len(buffer) - len(rest)


def _row_at(buffer: bytes, at: int, place: StreamPosition, end: End) -> tuple[int, str, list[str] | None] | None:
    """A row's end, its text and, unless it is malformed, its cells. None if more must be read."""
    if row := _well_formed_row(buffer, at, place):
        stop, _, cells = row
        if buffer[stop - 1] == ord("\n") or end is End.FINAL:
            return row
        return row if end is End.LIKELY and len(cells) >= len(place.header) else None
    # A row that was cut inside quotes would swallow its neighbour, so look for the next good one.
    still_open = _patterns(place.delimiter).unfinished.match(buffer, at)
    if still_open and end is not End.FINAL:
        return None
    stop = buffer.find(b"\n", at) + 1
    while stop:
        following = _well_formed_row(buffer, stop, place)
        if (following and len(following[2]) == len(place.header)) or (stop == len(buffer) and end):
            break
        stop = buffer.find(b"\n", stop) + 1
    if not stop and end is not End.FINAL:
        return None
    stop = stop or len(buffer)
    return stop, _text(buffer[at:stop]), None


def _well_formed_row(buffer: bytes, at: int, place: StreamPosition) -> tuple[int, str, list[str]] | None:
    patterns = _patterns(place.delimiter)
    for pattern, escape in ((patterns.doubled, None), (patterns.backslashed, "\\")):
        if match := pattern.match(buffer, at):
            text = _text(match[0])
            if '"' not in text:
                return match.end(), text, text.split(place.delimiter)
            reader = csv.reader([text], delimiter=place.delimiter, escapechar=escape, skipinitialspace=True)
            try:
                return match.end(), text, next(reader)
            except csv.Error:
                return None
    return None


def _text(row: bytes) -> str:
    return decode(row).replace("\r\n", "\n").rstrip("\r\n")


def _is_decoration(text: str, cells: list[str], header: tuple[str, ...]) -> bool:
    """A blank row, a ruled line, or the header again where exports were joined."""
    if cells[0].strip('\ufeff" ') == header[0] and tuple(cell.strip() for cell in cells[1:]) == header[1:]:
        return True
    return _RULE.fullmatch(text) is not None or not any(cells)


def _fields(cells: list[str] | None, header: tuple[str, ...]) -> dict[str, str] | None:
    if cells is None or any(cell.strip() for cell in cells[len(header) :]):
        return None
    # Spreadsheets drop empty cells at a row's end.
    return dict(zip(header, cells + [""] * (len(header) - len(cells)), strict=False))


class _Patterns(NamedTuple):
    doubled: re.Pattern[bytes]
    backslashed: re.Pattern[bytes]
    unfinished: re.Pattern[bytes]


@lru_cache
def _patterns(delimiter: str) -> _Patterns:
    """The csv module says neither where a row ends nor whether its quotes were closed."""
    between = re.escape(delimiter)
    doubled, backslashed = r'(?>[^"]++|"")*+', r'(?>[^"\\]++|\\.)*+'

    def cell(inside: str) -> str:
        return rf'(?> *"{inside}" *|(?! *")[^{between}\n]*+)'

    def row(inside: str) -> str:
        return rf"{cell(inside)}(?>{between}{cell(inside)})*+\r?(?:\n|\Z)"

    def unfinished(inside: str) -> str:
        return rf'(?>{cell(inside)}{between})*+ *"{inside}\\?\Z'

    sources = row(doubled), row(backslashed), f"{unfinished(doubled)}|{unfinished(backslashed)}"
    return _Patterns(*(re.compile(source.encode(), re.DOTALL) for source in sources))
