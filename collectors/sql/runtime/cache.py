"""Remembers analyses, and fits one to another run of the same statement."""

import re
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import NamedTuple

from msgspec.structs import replace

from collectors.model.digest import digest
from collectors.model.facts import NO_PARTITIONS, Partition, Partitions, Write
from collectors.model.name_dates import without_dates
from collectors.sized_cache import SizedCache
from collectors.sql.model import Analysis, Schemas, Script, SqlError, Statement
from collectors.sql.text.fingerprint import Layout, cut, lay_out

Consulted = tuple[tuple[str, tuple[str, ...] | None], ...]

_MEGABYTE = 1 << 20
# A longer text is its own key: scanning it would be slow, and its length alone may decide its answer.
_LONGEST_SCANNED = 400_000
# An overloaded machine can cause a time-out, so one is not believed for ever.
_SECONDS_TO_KEEP_FAILURE = 900
_TEMPLATE = re.compile(r"\$\{|\{[{%#]")
# Partition values that mean just what they say.
_PLAIN_VALUE = re.compile(r"""['"]\w[\w .:/=+-]*(?<! )['"]|[1-9][0-9]*|0""")
_WORD = re.compile(r"\w+|\S")


@dataclass(slots=True)
class Fingerprint:
    script: Script
    parts: list[str]
    layout: Layout
    # Scripts with equal identities have equal lineage.
    identity: tuple[object, ...]
    # The identity, and which partition values are equal: what an answer for another run must match.
    lookup: tuple[object, ...]

    @property
    def exact(self) -> tuple[object, ...]:
        """This is the key of an analysis that holds for no other text."""
        return self.script, self.lookup

    def key(self) -> int:
        return digest(ascii(self.identity))

    def job(self) -> int:
        kept = [self.parts[part] for part in self.layout.kept if self.parts[part][0] not in "-/#"]
        return digest(f"{self.layout.job_shape} {without_dates('/'.join(kept))}")


class _Anchor(NamedTuple):
    """A place in every text of one shape: so many characters into a unit."""

    unit: int
    offset: int


@dataclass(slots=True)
class _Places:
    start: _Anchor
    # The unit that is its semicolon, or None if it runs to the end of the text.
    semicolon: int | None
    error: _Anchor | None
    # The slot that each of the statement's (key, value) pairs came from.
    slots: dict[tuple[str, str], int]
    # These are the last run's values and its writes, as the next one mostly has the same.
    last: tuple[list[str], tuple[Write, ...]] = ([], ())


class _Entry(NamedTuple):
    analysis: Analysis
    # There is one for each statement. It is None if the analysis holds for one exact script.
    places: tuple[_Places, ...] | None
    expires_at: float | None
    # Why the script as a whole got no answer.
    failure: SqlError | None = None
    # No place lies beyond this unit.
    last_unit: int = 0


class _Unfit(Exception):
    """An analysis depends on its text in a way that cannot be carried over to another run."""


class AnalysisCache:
    """Thread-safe, and bounded by an estimate of its memory."""

    def __init__(self, budget: int = 96 * _MEGABYTE) -> None:
        self._layouts: SizedCache[Layout] = SizedCache(budget // 2)
        self._entries: SizedCache[_Entry] = SizedCache(budget // 2)

    def fingerprint(self, script: Script) -> Fingerprint:
        dialect = script.context.dialect
        parts, layout, own = self._scan(script.text, dialect)
        prelude = tuple([self._scan(text, dialect)[2] for text in script.prelude]) if script.prelude else ()
        identity = (own, script.context, prelude)
        firsts: dict[str, int] = {}
        lookup: list[object] = [*identity]
        for slot in layout.slots:
            value = parts[slot.part]
            is_plain = _PLAIN_VALUE.fullmatch(value)
            lookup.append(firsts.setdefault(value.strip("'\""), len(firsts)) if is_plain else value)
        return Fingerprint(script, parts, layout, identity, tuple(lookup))

    def get(self, fingerprint: Fingerprint, schemas: Schemas) -> Analysis | None:
        entry = self._current(fingerprint.lookup, schemas) or self._current(fingerprint.exact, schemas)
        if entry is None:
            return None
        analysis = entry.analysis
        if entry.failure:
            return replace(analysis, statements=(_whole(fingerprint.script, entry.failure),))
        if entry.places is None:
            return analysis
        placed = fingerprint.parts[: fingerprint.layout.unit_parts[entry.last_unit]] if entry.places else ()
        ends = list(accumulate(map(len, placed), initial=0))
        statements = tuple(map(_fitted, analysis.statements, entry.places, repeat(fingerprint), repeat(ends)))
        return Analysis(analysis.key, analysis.job, statements, analysis.consulted)

    def put(self, fingerprint: Fingerprint, statements: tuple[Statement, ...], consulted: Consulted) -> Analysis:
        analysis = Analysis(fingerprint.key(), fingerprint.job(), statements, consulted)
        script, size = fingerprint.script, _size(fingerprint, analysis)
        late = any(statement.error and statement.error.error == "timeout" for statement in statements)
        expires_at = time.monotonic() + _SECONDS_TO_KEEP_FAILURE if late else None
        try:
            places = _Surveyor(fingerprint).places(statements)
        except _Unfit:
            size += len(script.text) + sum(map(len, script.prelude))
            self._entries.put(fingerprint.exact, _Entry(analysis, None, expires_at), size)
        else:
            units = (max(one.start.unit, one.semicolon or 0, one.error.unit if one.error else 0) for one in places)
            self._entries.put(
                fingerprint.lookup, _Entry(analysis, places, expires_at, None, max(units, default=0)), size
            )
        return analysis

    def put_failure(self, fingerprint: Fingerprint, error: SqlError) -> Analysis:
        """Remember for a while that the script as a whole got no answer."""
        analysis = Analysis(fingerprint.key(), fingerprint.job(), (_whole(fingerprint.script, error),))
        entry = _Entry(analysis, None, time.monotonic() + _SECONDS_TO_KEEP_FAILURE, error)
        self._entries.put(fingerprint.lookup, entry, _size(fingerprint, analysis))
        return analysis

    def _current(self, key: Hashable, schemas: Schemas) -> _Entry | None:
        entry = self._entries.get(key)
        if entry is None or (entry.expires_at is not None and time.monotonic() > entry.expires_at):
            return None
        for table, columns in entry.analysis.consulted:
            if schemas(table) != columns:
                return None
        return entry

    def _scan(self, text: str, dialect: str) -> tuple[list[str], Layout, Hashable]:
        if len(text) > _LONGEST_SCANNED or "\0" in text:
            shape = digest(text)
            return [text], Layout(shape, digest(text.strip().rstrip("; \t\r\n")), (), (), (), ()), shape
        parts, code = cut(text, dialect)
        layout = self._layouts.get(code)
        if layout is None:
            layout = lay_out(parts, dialect)
            size = 900 + len(code[2]) + 9 * len(layout.unit_parts) + 40 * len(layout.kept) + 150 * len(layout.slots)
            self._layouts.put(code, layout, size)
        # A variable's value may be anything, and a template's quotes are not SQL's.
        if not parts[-1] or ("{" in text and _TEMPLATE.search(text)):
            return parts, layout, digest(text)
        return parts, layout, (layout.shape, *[parts[part] for part in layout.kept])


def _whole(script: Script, error: SqlError) -> Statement:
    return Statement(line=1, start=0, end=len(script.text), error=error)


def _size(fingerprint: Fingerprint, analysis: Analysis) -> int:
    size = 1200 + sum(60 + len(fingerprint.parts[part]) for part in fingerprint.layout.kept)
    size += sum(200 + 70 * len(columns or ()) for _, columns in analysis.consulted)
    size += sum(150 + len(text) // 4 for text in fingerprint.script.prelude)
    for statement in analysis.statements:
        size += 700 + 200 * len(statement.reads) + 400 * len(list(_pairs(statement)))
        for write in statement.writes:
            lineage = write.lineage
            size += 500 + 90 * (len(lineage.inputs) + len(lineage.schema)) + 150 * len(lineage.indirect)
            size += sum(180 + 150 * len(origin.sources) for origin in lineage.columns)
    return size


def _pairs(statement: Statement) -> Iterator[tuple[str, str]]:
    for write in statement.writes:
        yield from write.partitions.fixed
        for partition in write.partitions.named:
            yield from partition


class _Surveyor:
    """Finds what in an analysis belongs to one run: its places in the text, and its partition values."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self.text, self.parts, self.layout = fingerprint.script.text, fingerprint.parts, fingerprint.layout
        self.ends = list(accumulate(map(len, self.parts), initial=0))
        self.unit_starts = [
            self.ends[part] + offset
            for part, offset in zip(self.layout.unit_parts, self.layout.unit_offsets, strict=True)
        ]
        self.slot_starts = [self.ends[slot.part] for slot in self.layout.slots]
        self.kept = set(self.layout.kept)

    def places(self, statements: tuple[Statement, ...]) -> tuple[_Places, ...]:
        return tuple(map(self._places, statements))

    def _places(self, statement: Statement) -> _Places:
        if any(read.partitions for read in statement.reads):
            raise _Unfit
        if statement.line != self.text.count("\n", 0, statement.start) + 1:
            raise _Unfit
        error = self._error_anchor(statement.error) if statement.error else None
        return _Places(self._anchor(statement.start), self._semicolon(statement.end), error, self._slots(statement))

    def _anchor(self, position: int) -> _Anchor:
        unit = bisect_right(self.unit_starts, position) - 1
        if unit < 0:
            raise _Unfit
        part, offset = self.layout.unit_parts[unit], position - self.unit_starts[unit]
        varies = part % 2 and part not in self.kept
        if varies or offset >= _length(self.parts, self.layout, unit):
            raise _Unfit
        return _Anchor(unit, offset)

    def _semicolon(self, end: int) -> int | None:
        unit = bisect_left(self.unit_starts, end)
        at = self.unit_starts[unit] if unit < len(self.unit_starts) else len(self.text)
        if not self.unit_starts or self.text[at : at + 1] not in ("", ";") or _before_space(self.text, at) != end:
            raise _Unfit
        return unit if at < len(self.text) else None

    def _error_anchor(self, error: SqlError) -> _Anchor:
        lines = self.text.split("\n", error.line)
        if error.error == "too_large" or error.line > len(lines) or error.column > len(lines[error.line - 1]):
            raise _Unfit
        return self._anchor(sum(map(len, lines[: error.line - 1])) + error.line - 1 + error.column - 1)

    def _slots(self, statement: Statement) -> dict[tuple[str, str], int]:
        first, last = (bisect_right(self.slot_starts, at) for at in (statement.start, statement.end))
        offered = [
            ((slot.key, self.parts[slot.part].strip("'\"")), index)
            for index, slot in enumerate(self.layout.slots[first:last], first)
        ]
        reported = Counter(_pairs(statement))
        # A value from elsewhere may be any literal, and merged or dropped ones cannot be traced.
        if reported and reported != Counter(pair for pair, _ in offered):
            raise _Unfit
        return dict(offered) if reported else {}


def _length(parts: list[str], layout: Layout, unit: int) -> int:
    part = layout.unit_parts[unit]
    word = None if part % 2 else _WORD.match(parts[part], layout.unit_offsets[unit])
    return len(word[0] if word else parts[part])


def _position(unit: int, offset: int, layout: Layout, ends: list[int]) -> int:
    return ends[layout.unit_parts[unit]] + layout.unit_offsets[unit] + offset


def _before_space(text: str, at: int) -> int:
    while at and text[at - 1].isspace():
        at -= 1
    return at


def _fitted(statement: Statement, places: _Places, fingerprint: Fingerprint, ends: list[int]) -> Statement:
    text, writes, error = fingerprint.script.text, statement.writes, statement.error
    layout, semicolon = fingerprint.layout, places.semicolon
    start = _position(*places.start, layout, ends)
    end = _before_space(text, len(text) if semicolon is None else _position(semicolon, 0, layout, ends))
    if places.slots:
        parts, slots = fingerprint.parts, layout.slots
        values, last = [parts[slots[slot].part] for slot in places.slots.values()], places.last
        if values != last[0]:
            own = {pair: (pair[0], value.strip("'\"")) for pair, value in zip(places.slots, values, strict=True)}
            last = places.last = values, tuple([_with_values(write, own) for write in writes])
        writes = last[1]
    if error and places.error:
        at = _position(*places.error, layout, ends)
        error = replace(error, line=text.count("\n", 0, at) + 1, column=at - text.rfind("\n", 0, at))
    return Statement(text.count("\n", 0, start) + 1, start, end, writes, statement.reads, error)


def _with_values(write: Write, own: dict[tuple[str, str], tuple[str, str]]) -> Write:
    old = write.partitions
    if old is NO_PARTITIONS:
        return write
    value_of = own.__getitem__
    named: tuple[Partition, ...] = tuple([tuple(map(value_of, partition)) for partition in old.named])
    return Write(write.lineage, Partitions(named, old.dynamic_keys, tuple(map(value_of, old.fixed)), old.count))
