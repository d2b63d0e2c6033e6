"""Cuts JSON Lines, pretty-printed or concatenated values, and arrays into one record a value."""

import json
import re
from typing import Any

import msgspec

from collectors.framing.cutting import End, StreamPosition
from collectors.framing.encoding import decode
from collectors.model.records import Record

# An array's own brackets and commas are passed over like spaces, as are comments and the fences of a code
# block. "[INFO] ..." opens no array.
_BETWEEN = re.compile(
    rb"""(?> [\s,\]\0\x1e]+ | \xef\xbb\xbf | (?: ```\w* \r? | //\ [^\n]* ) \n | ``` \Z
           | \[ (?! (?: \s*+ \[ ){3} ) (?= \s*+ (?: [{\["\]] | (?:-?[\d.]+|null|true|false) \s* [,\]] ) ) )*+""",
    re.VERBOSE,
)
_ARRAY_OPENING = re.compile(rb"\[\s*\Z")
_AFTER_SCALAR = re.compile(r"[ \t\r]*[,\]\n]")
_NEXT_ITEM = re.compile(r"[ \t]*(?:,\s*\{|\]\s*\Z)")
_STRING_OR_BRACE = re.compile(r'"(?>[^"\\\n]++|\\.)*+"|[{}"\n]')
# The group is any escape but half a surrogate pair, which could not be stored.
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_FIRST_SLICE = 16384
# This is the longest token that a slice can cut in two, other than strings and numbers.
_LONGEST_TOKEN = 12
_check = msgspec.json.Decoder(msgspec.Raw).decode
_decode_row = msgspec.json.Decoder(dict).decode
# Only the value's end is wanted, and `int` refuses very long numbers.
_scan = json.JSONDecoder(parse_int=len).raw_decode


def is_json(data: bytes) -> bool:
    try:
        _check(data)
    except (ValueError, RecursionError):
        return False
    return True


def row_of(text: str) -> dict[str, Any] | None:
    """The fields of a JSON object. It may hold NaN, or half a character where a text was cut."""
    try:
        return _decode_row(text)
    except (ValueError, RecursionError):
        pass
    try:
        row = json.loads(_ESCAPE.sub(lambda escape: escape[1] or "\ufffd", text))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def json_problem(text: str) -> str:
    """Why `row_of` gives nothing, in words that are the same wherever in the text the fault is."""
    try:
        _decode_row(text)
    except RecursionError:
        return "it is nested too deeply"
    except ValueError as error:
        return re.sub(r"^JSON is malformed: | \(byte \d+\)$", "", str(error))
    return ""


def cut_json(buffer: bytes, place: StreamPosition, name: str, end: End, rows: bool) -> tuple[list[Record], int]:
    """The records, and how many bytes they took."""
    records: list[Record] = []
    # Latin-1 gives the standard library's scanner a text whose positions are the buffer's.
    scannable = ""
    at = 0
    while True:
        at = _cut_object_lines(buffer, at, place, name, rows, records)
        start = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        if start == len(buffer) or _ARRAY_OPENING.match(buffer, start):
            place.line += buffer.count(b"\n", at, start)
            return records, start
        if end is End.MORE and records and buffer.find(b"\n", start) < 0 and place.by_line:
            return records, at
        scannable = scannable or buffer.decode("latin-1")
        stop = _value_end(scannable, start, place.by_line, end)
        if stop is None:
            return records, at
        text = decode(buffer[start:stop].rstrip())
        place.line += buffer.count(b"\n", at, start)
        records.append(Record(text, f"{name}:{place.line}", row_of(text) if rows else None))
        place.line += buffer.count(b"\n", start, stop)
        at = stop
        if buffer.startswith((b"\n", b"\r\n"), at):
            at = buffer.index(b"\n", at) + 1
            place.line += 1


def _cut_object_lines(
    buffer: bytes, at: int, place: StreamPosition, name: str, rows: bool, records: list[Record]
) -> int:
    """The fast way, for as long as each line is one object."""
    line = place.line
    parse = _decode_row if rows else _check
    is_line_start = at == 0 or buffer[at - 1] == ord("\n")
    while is_line_start and buffer.startswith(b"{", at) and (stop := buffer.find(b"\n", at)) > 0:
        data = buffer[at:stop].rstrip()
        try:
            value: Any = parse(data)
            records.append(Record(data.decode(), f"{name}:{line}", value if rows else None))
        except (ValueError, RecursionError):
            break
        line += 1
        at = stop + 1
    if line > place.line:
        place.line, place.by_line = line, True
    return at


def _value_end(text: str, start: int, by_line: bool, end: End) -> int | None:
    """Finds the end of the value or malformed record that begins at `start`. Gives None if more must be read."""
    try:
        stop, is_value = _scan_from(text, start)
    except RecursionError:
        ran_out = False
    else:
        if is_value and (text[start] in "{[" or _AFTER_SCALAR.match(text, stop)):
            return stop
        ran_out = not is_value and text.find("\n", stop) < 0
    line_end = text.find("\n", start)
    if text[start] == "{" and not (ran_out and end is End.MORE and line_end >= 0):
        found = _broken_object_end(text, start, line_end, by_line, ran_out)
    else:
        found = line_end if text[start] != "{" and line_end >= 0 else None
    return len(text) if found is None and end is End.FINAL else found


def _scan_from(text: str, start: int) -> tuple[int, bool]:
    """Gives where the scan stopped, and whether that is a value's end.

    The decoder gets a slice, as its errors count all the lines before.
    """
    size = _FIRST_SLICE
    while True:
        is_whole = start + size >= len(text)
        try:
            stop, is_value, is_open = _scan(text[start : start + size])[1], True, False
        except json.JSONDecodeError as error:
            stop, is_value, is_open = error.pos, False, error.msg.startswith("Unterminated")
        if is_whole or not (is_open or stop > size - _LONGEST_TOKEN):
            return start + stop, is_value
        size *= 8


def _broken_object_end(text: str, start: int, line_end: int, by_line: bool, ran_out: bool) -> int | None:
    if (item_end := _broken_item_end(text, start)) is not None:
        return item_end
    if line_end < 0:
        return None
    following = text[line_end + 1 : line_end + 2]
    if text[start:line_end].strip() != "{":
        if not following:
            return line_end if by_line or not ran_out else None
        if following not in ' \t"}]' and (by_line or not ran_out or following == "{"):
            return line_end
    # A pretty-printed value reaches to its closing brace, or to the next one that is indented alike.
    before = text[text.rfind("\n", 0, start) + 1 : start]
    indent = re.escape(before) if before.isspace() else ""
    closing = "" if ran_out else rf"\n{indent}\}}|"
    boundary = re.compile(rf"{closing}(?=\n{indent}\{{)").search(text, line_end)
    return boundary.end() if boundary else None


def _broken_item_end(text: str, start: int) -> int | None:
    """The end of a malformed item whose braces still pair up, in an array on one line."""
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        if token[0] in ('"', "\n"):
            break
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end() if _NEXT_ITEM.match(text, token.end()) else None
    return None
