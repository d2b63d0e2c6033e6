"""A format that unwraps a shipper's records and hands the text to another format, file by file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Generic

from msgspec import Struct, field
from msgspec.structs import replace

from collectors.envelopes.ordering import Joiner, Piece, RecentHashes, ReorderBuffer
from collectors.envelopes.shippers import Shipment, flume_avro_as_json, open_beat, open_flume
from collectors.framing.cutting import End, StreamPosition
from collectors.framing.framer import cut
from collectors.framing.json_messages import rejection
from collectors.model.digest import digest
from collectors.model.facts import Fact, Failure, Method, Observation, Skip
from collectors.model.format import AnyFormat, Format, Framing, StateT
from collectors.model.records import BadRecord, Record
from collectors.secrets import excerpt

MOST_FILES = 500
MOST_HELD_CHARACTERS = 4 * 2**20

_INHERITED = ("method", "capability", "default_dialect", "options_type", "merges_runs")
# This key marks the row of a failure whose text is already unwrapped. It stands beside the text's own fields.
_HOST = "linemon.host"
_REDELIVERED = Skip("record that the shipper sent twice")
_FORGOTTEN = Skip("idle file whose decoder state was dropped")


class _File(Struct, Generic[StateT], omit_defaults=True):
    decoder: StateT
    host: str
    path: str
    place: StreamPosition = field(default_factory=StreamPosition)
    queue: ReorderBuffer = field(default_factory=ReorderBuffer)
    joiner: Joiner = field(default_factory=Joiner)
    # Hashes of the first lines of the first file that had this name and, after a rotation, of the present one.
    original: int = 0
    rotation: int = 0
    is_paused: bool = False

    def begins_with(self, line: str) -> None:
        """The original's rotation is 0 throughout, as its first line may come after others."""
        self.original = self.original or digest(line)
        self.rotation = digest(line) ^ self.original


class State(Struct, Generic[StateT], omit_defaults=True):
    # The one that was heard from longest ago comes first.
    files: dict[str, _File[StateT]] = {}
    recent: RecentHashes = field(default_factory=RecentHashes)
    held: int = 0


def can_wrap(format: AnyFormat) -> bool:
    is_in_files = "path" in format.transports and format.framing is not Framing.WHOLE
    return is_in_files and format.method in (Method.HOOK, Method.LOG)


def wrap(inner: AnyFormat, shipper: str) -> Enveloped:
    """A format declares itself on its class, so each pairing gets a class of its own."""
    declared = {name: getattr(inner, name) for name in _INHERITED} | {
        "shipper": shipper,
        # A bare body must stay as it is, where cutting JSON would trim it.
        "framing": Framing.LINES if shipper == "flume" else Framing.JSON,
        "state_type": State[inner.state_type],  # type: ignore[name-defined]
    }
    wrapper: type[Enveloped] = type(f"Enveloped{type(inner).__name__}", (Enveloped,), declared)
    return wrapper(inner)


class Enveloped(Format[Any, State[Any]]):
    shipper: ClassVar[str]

    def __init__(self, inner: AnyFormat) -> None:
        super().__init__(inner.settings, inner.options)
        self.inner = inner

    def as_json(self, message: bytes) -> bytes | None:
        """A shipper's binary event as JSON in UTF-8. None for any other message."""
        return flume_avro_as_json(message, self.settings.encoding) if self.shipper == "flume" else None

    def decode(self, record: Record, state: State[Any]) -> Iterator[Fact]:
        if record.row and _HOST in record.row:
            yield from self._replay(record, dict(record.row), state)
            return
        try:
            shipments = open_flume(record.text) if self.shipper == "flume" else [open_beat(record.text)]
        except BadRecord as problem:
            yield problem.failure(record)
            return
        for shipment in shipments:
            yield from self._receive(shipment, record, self._file(shipment, state), state)
            if len(state.files) > MOST_FILES:
                yield from self._pause(state.files.pop(next(iter(state.files))), state)
                yield _FORGOTTEN

    def pause(self, state: State[Any]) -> Iterator[Fact]:
        for file in state.files.values():
            yield from self._pause(file, state)
        state.held = 0

    def reject(self, head: str) -> str | None:
        return None if self.shipper == "flume" else rejection(head, ("message",), f"JSON record of {self.shipper}")

    def stream_of(self, path: str) -> str:
        """A shipper starts new files at will. Flume's bare bodies name no origin, so their folder stands for it."""
        return path.replace("\\", "/").rpartition("/")[0] if self.shipper == "flume" else self.shipper

    def _replay(self, record: Record, fields: dict[str, Any], state: State[Any]) -> Iterator[Fact]:
        file = self._file(Shipment(record.text, fields.pop(_HOST)), state)
        if fields and not record.text.startswith("{"):
            row = Record(record.text, record.where, fields)
            return _guarded(row, file, self.inner.decode, row)
        return self._feed([Piece(record.text, record.where)], file)

    def _file(self, shipment: Shipment, state: State[Any]) -> _File[Any]:
        key = str(digest(f"{shipment.host}\n{shipment.path}"))
        file = state.files.pop(key, None) or _File(self.inner.state_type(), shipment.host, shipment.path)
        state.files[key] = file
        file.is_paused = False
        return file

    def _receive(self, shipment: Shipment, record: Record, file: _File[Any], state: State[Any]) -> Iterator[Fact]:
        offset = shipment.offset
        origin = ":".join(filter(None, (file.host, file.path)))
        where = f"{origin}@{offset}" if file.path and offset is not None else f"{origin} {record.where}".lstrip()
        if offset == 0:
            file.begins_with(shipment.text)
        if offset is not None and not state.recent.is_new(f"{origin} {file.rotation} {offset} {shipment.text}"):
            yield _REDELIVERED
        elif shipment.is_cut:
            # What is left of a statement may well parse, and give lineage that is wrong.
            message = "the shipper cut the record short; raise multiline.max_lines and message_max_bytes"
            yield Failure(raw=record.text, where=where, error="cut_record", message=message)
        elif offset is not None:
            piece = Piece(shipment.text, where, offset, offset + len(shipment.text.encode()) + 1, shipment.read_at)
            if self.inner.framing is Framing.LINES and file.queue.is_orphan(piece):
                message = "the line came after its log entry was read without it; have the shipper keep lines in order"
                yield Failure(raw=record.text, where=where, error="late_line", message=message)
                return
            state.held -= file.queue.size
            ready = list(file.queue.add(piece))
            state.held += file.queue.size
            yield from self._feed(ready, file)
            if state.held > MOST_HELD_CHARACTERS:
                yield from self._flush(max(state.files.values(), key=lambda each: each.queue.size), state)
        elif self.shipper == "flume":
            yield from self._feed(file.joiner.add(Piece(shipment.text, where)), file)
        else:
            yield from self._feed([Piece(shipment.text, where)], file)

    def _flush(self, file: _File[Any], state: State[Any]) -> Iterator[Fact]:
        state.held -= file.queue.size
        return self._feed(file.queue.flush(), file)

    def _pause(self, file: _File[Any], state: State[Any]) -> Iterator[Fact]:
        if not file.is_paused:
            file.is_paused = True
            yield from self._flush(file, state)
            yield from file.joiner.report()
            yield from _guarded(Record("", file.path), file, self.inner.pause)

    def _feed(self, pieces: Iterable[Piece | Failure], file: _File[Any]) -> Iterator[Fact]:
        for piece in pieces:
            if isinstance(piece, Failure):
                yield piece
                continue
            data = piece.text.removesuffix("\n").encode() + b"\n"
            for record in cut(data, self.inner.framing, file.place, "", End.FINAL)[0]:
                record.where = piece.where
                yield from _guarded(record, file, self.inner.decode, record)


def _guarded(record: Record, file: _File[Any], step: Callable[..., Iterable[Fact]], *first: Record) -> Iterator[Fact]:
    """Many held lines may be read at once, and a fault on one must not cost the others."""
    try:
        for fact in step(*first, file.decoder):
            if isinstance(fact, Observation):
                yield _from_file(fact, file)
            else:
                yield _replayable(fact, record, file) if isinstance(fact, Failure) else fact
    except Exception as error:
        message = excerpt(f"{type(error).__name__}: {error}", 300)
        failure = Failure(raw=record.text, where=record.where, error="decoder_error", message=message)
        yield _replayable(failure, record, file)


def _replayable(failure: Failure, record: Record, file: _File[Any]) -> Failure:
    fields = {name: None if value is None else str(value) for name, value in (record.row or {}).items()}
    return replace(failure, row=fields | {_HOST: file.host})


def _from_file(observation: Observation, file: _File[Any]) -> Observation:
    sql = observation.sql
    if sql and sql.session:
        # Every server has a thread called "main", and they share no USE or SET.
        sql = replace(sql, session=f"{file.host}:{file.path} {sql.session}")
    return replace(observation, producer=observation.producer or file.host, sql=sql)
