"""Makes one file's text whole again: each line once, in the file's order, and in one piece."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from collectors.framing.log_lines import resembles_entry
from collectors.model.digest import digest
from collectors.model.facts import Failure

# Several times what Filebeat sends again after a broken connection.
MOST_REMEMBERED = 10_000
FLUME_LINE_LIMIT = 2048

_MOST_HOLES = 100
# A log's entry begins with a time, a colour or JSON. Any other line continues the entry before it.
_ENTRY_START = re.compile(r"\d\d|[{\x1b]")


class Piece(Struct, array_like=True, gc=False):
    text: str
    where: str
    offset: int = 0
    # Where the next line begins. It is kept, as masking a secret in a held line changes its length.
    end: int = 0
    read_at: str = ""


class RecentHashes(Struct, dict=True, omit_defaults=True):
    """The latest records of a stream. An offset alone would not do, as offsets start again when a log rotates."""

    keys: list[int] = []

    @cached_property
    def _known(self) -> set[int]:
        return set(self.keys)

    def is_new(self, identity: str) -> bool:
        key = digest(identity)
        if key in self._known:
            return False
        self._known.add(key)
        self.keys.append(key)
        if len(self.keys) > MOST_REMEMBERED * 1.1:
            self._known.difference_update(self.keys[:-MOST_REMEMBERED])
            del self.keys[:-MOST_REMEMBERED]
        return True


class ReorderBuffer(Struct, omit_defaults=True):
    """Holds back lines that overtook others, as they do across Kafka partitions and Logstash workers."""

    expected: int = 0
    # The pieces are sorted by offset.
    held: list[Piece] = []
    size: int = 0
    # This maps the offset of each missing stretch that was given up to where the text resumed, and when that text was
    # read.
    holes: dict[int, tuple[int, str]] = {}

    def is_orphan(self, piece: Piece) -> bool:
        """Whether the line continues an entry that was already read without it."""
        end, read_at = self.holes.get(piece.offset, (0, ""))
        if piece.end > end or piece.read_at > read_at or _ENTRY_START.match(piece.text):
            return False
        del self.holes[piece.offset]
        self.holes[piece.end] = (end, read_at)
        return True

    def add(self, piece: Piece) -> Iterator[Piece]:
        """The lines that can now be read."""
        at = bisect_left(self.held, piece.offset, key=lambda held: held.offset)
        neighbours = self.held[max(at - 1, 0) : at + 1]
        overlaps = any(piece.offset < other.end and other.offset < piece.end for other in neighbours)
        is_newer = at < len(self.held) and piece.read_at > self.held[at].read_at
        if overlaps or is_newer or piece.offset < self.expected:
            # The log was rotated, so what is held came before.
            yield from self.flush()
            self.expected, at = piece.offset, 0
        self.held.insert(at, piece)
        self.size += len(piece.text)
        while self.held and self.held[0].offset == self.expected:
            ready = self.held.pop(0)
            self.expected, self.size = ready.end, self.size - len(ready.text)
            yield ready

    def flush(self) -> list[Piece]:
        """Stop waiting: the shipper may drop empty or filtered lines, or have begun in the middle of the file."""
        held, self.held, self.size = self.held, [], 0
        for piece in held:
            if 0 < self.expected < piece.offset:
                self.holes[self.expected] = (piece.offset, piece.read_at)
            self.expected = piece.end
        self.holes = dict(list(self.holes.items())[-_MOST_HOLES:])
        return held


class Joiner(Struct, omit_defaults=True):
    """Flume cuts a line at its limit, and sends the rest as the next event."""

    start: Piece | None = None
    is_reported: bool = False
    # A longer line was seen, so one of just that length is whole.
    limit_is_raised: bool = False

    def add(self, piece: Piece) -> Iterator[Piece | Failure]:
        self.limit_is_raised |= len(piece.text) > FLUME_LINE_LIMIT
        goes_on = len(piece.text) == FLUME_LINE_LIMIT and not self.limit_is_raised
        if self.start and (self.limit_is_raised or _begins_record(piece.text)):
            yield from self.report()
        elif self.start:
            piece = Piece(self.start.text + piece.text, self.start.where)
        self.start, self.is_reported = piece if goes_on else None, False
        if not goes_on:
            yield piece

    def report(self) -> Iterator[Failure]:
        if self.start and not self.is_reported:
            self.is_reported = True
            message = "Flume cut the line and its rest has not arrived; raise deserializer.maxLineLength"
            yield Failure(raw=self.start.text, where=self.start.where, error="cut_record", message=message)


def _begins_record(text: str) -> bool:
    return text.startswith('{"version":') or (text[:2].isdigit() and resembles_entry(text))
