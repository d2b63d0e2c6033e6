"""Reads one file from its cursor to its end, a batch at a time."""

from collections.abc import Iterator
from copy import copy
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from collectors.framing.content import Content
from collectors.framing.cutting import End
from collectors.framing.framer import MAX_RECORD_SIZE, cut
from collectors.model.digest import digest
from collectors.model.format import Framing
from collectors.model.records import Record
from collectors.transports.files.cursors import EDGE_SIZE, Cursor

_BLOCK = 64 * 1024
_BATCH_RECORDS = 6000
_BATCH_BYTES = 10 * 1024 * 1024


class Batch(Struct):
    records: list[Record]
    # The cursor stands after these records.
    cursor: Cursor
    # The cause, without the file's name.
    problem: str = ""


class FileReader:
    def __init__(self, content: Content, name: str, framing: Framing, cursor: Cursor, edge: bytes) -> None:
        """`content` stands at the cursor's offset, and `edge` is the bytes just before it."""
        self._content, self._name, self._framing = content, name, framing
        self._cursor = replace(cursor, place=copy(cursor.place), at_end=False, held=False)
        self._edge = edge
        self._buffer = b""
        self._records: list[Record] = []

    def batches(self, is_finished: bool) -> Iterator[Batch]:
        """Gives at least one batch. `is_finished` says that the file's writer is not expected to go on."""
        cursor = self._cursor
        is_first_read, batch_start = cursor.offset == 0, cursor.offset
        while True:
            # Doubling keeps the cost of a long record in proportion to its length.
            wanted = min(max(_BLOCK, len(self._buffer)), MAX_RECORD_SIZE + 2 - len(self._buffer))
            block = self._content.read(wanted)
            self._buffer += block
            self._cut(End.MORE if len(block) == wanted else End.FOR_NOW)
            if len(self._buffer) > MAX_RECORD_SIZE + 1:
                yield self._batch(self._skip_long_record())
            elif len(block) < wanted:
                break
            elif len(self._records) >= _BATCH_RECORDS or cursor.offset - batch_start >= _BATCH_BYTES:
                batch_start = cursor.offset
                yield self._batch()
        yield self._last_batch(is_finished, is_first_read)

    def _cut(self, end: End) -> None:
        cursor = self._cursor
        records, taken = cut(self._buffer, self._framing, cursor.place, self._name, end)
        if records and cursor.sent:
            records = self._unsent(records)
            cursor.sent = ()
        self._records += records
        self._advance(taken)

    def _advance(self, size: int) -> None:
        cursor = self._cursor
        taken, self._buffer = self._buffer[:size], self._buffer[size:]
        cursor.offset += size
        cursor.checksum = crc32(taken, cursor.checksum)
        self._edge = (self._edge + taken[-EDGE_SIZE:])[-EDGE_SIZE:]

    def _unsent(self, records: list[Record]) -> list[Record]:
        sent = self._cursor.sent
        first = [record for record, known in zip(records, sent, strict=False) if digest(record.text) != known]
        return first + records[len(sent) :]

    def _skip_long_record(self) -> str:
        place = self._cursor.place
        problem = f"the record at line {place.line} is longer than {MAX_RECORD_SIZE >> 20} MB and was skipped"
        # Its end cannot be known, so reading goes on at the next line after the limit.
        self._buffer, before = b"", self._buffer
        while before:
            place.line += before.count(b"\n")
            self._buffer = before + self._buffer
            self._advance(len(before))
            if before.endswith(b"\n"):
                break
            line, newline, self._buffer = self._content.read(_BLOCK).partition(b"\n")
            before = line + newline
        return problem

    def _last_batch(self, is_finished: bool, is_first_read: bool) -> Batch:
        cursor, content = self._cursor, self._content
        if content.damage:
            return self._batch(content.damage)
        is_finished = is_finished or (content.codec in ("gzip", "bzip2") and not content.cut_short)
        cursor.at_end = True
        cursor.held = not is_finished and (content.cut_short or bool(self._buffer.strip()))
        # A row that stops at a bare cell is likely whole in an export, but not in a growing file.
        may_be_whole = is_first_read or self._buffer.rstrip().endswith((b'"', b"}"))
        # Where compressed data is cut short, what follows the last whole record is only part of the next.
        if self._buffer and not content.cut_short and (is_finished or may_be_whole):
            self._send_unfinished(End.FINAL if is_finished else End.LIKELY)
        is_lost = content.cut_short and is_finished
        return self._batch(f"its {content.codec} data is cut short; the start was read" if is_lost else "")

    def _send_unfinished(self, end: End) -> None:
        """The offset stays before these records, so they are read again if the writer completes them."""
        records, taken = cut(self._buffer, self._framing, copy(self._cursor.place), self._name, end)
        if records:
            self._records += self._unsent(records)
            self._cursor.sent = tuple(digest(record.text) for record in records)
        if taken == len(self._buffer):
            self._cursor.held = False

    def _batch(self, problem: str = "") -> Batch:
        cursor = self._cursor
        cursor.first = crc32(self._content.head[: min(cursor.offset, EDGE_SIZE)])
        cursor.last = crc32(self._edge)
        records, self._records = self._records, []
        return Batch(records, replace(cursor, place=copy(cursor.place)), problem)
