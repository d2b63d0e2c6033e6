"""Hadoop's binary log files as text. Raises ValueError for damaged data, and EOFError for data that is cut short."""

import io
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

TFILE = bytes.fromhex("d111d36891b5d7b639df414092bae150")
BINARY_HISTORY = b"Avro-Binary\n"

_PIECE = 256 * 1024
# The offset of the table of contents, a version and the magic bytes again.
_TRAILER = 8 + 4 + len(TFILE)
_LOG_VERSION = (1).to_bytes(4, "big")


class _Block(NamedTuple):
    offset: int
    size: int
    compression: str


class _Stream:
    """Reads Java's and TFile's encodings from pieces of any size."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._piece = io.BytesIO()
        self._left = 0

    def has_more(self) -> bool:
        while not self._left and (piece := next(self._pieces, None)) is not None:
            self._piece, self._left = io.BytesIO(piece), len(piece)
        return self._left > 0

    def pieces(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not self.has_more():
                raise ValueError("an entry runs past its end")
            piece = self._piece.read(min(size, self._left))
            size, self._left = size - len(piece), self._left - len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _PIECE:
            raise ValueError(f"a name claims {size} bytes")
        return b"".join(self.pieces(size))

    def number(self) -> int:
        """The first byte holds the highest bits, and says how many bytes follow."""
        first = int.from_bytes(self.read(1), signed=True)
        if first >= -32:
            return first
        for least, bias, size in ((-72, 52, 1), (-104, 88, 2), (-120, 112, 3)):
            if first >= least:
                return (first + bias) << 8 * size | int.from_bytes(self.read(size))
        return int.from_bytes(self.read(first + 129), signed=True)

    def name(self) -> str:
        return self.read(self.number()).decode()

    def java_text(self) -> bytes:
        return self.read(int.from_bytes(self.read(2)))

    def block(self, compression: str) -> _Block:
        offset, size, _ = self.number(), self.number(), self.number()
        return _Block(offset, size, compression)

    def value(self) -> Iterator[bytes]:
        """Every chunk but the last has a negative length."""
        while (size := self.number()) < 0:
            yield from self.pieces(-size)
        yield from self.pieces(size)


def aggregated_logs(raw: IO[bytes]) -> Iterator[bytes]:
    """One node's TFile of container logs, laid out as `yarn logs` prints them."""
    for block in _data_blocks(raw):
        entries = _Stream(_contents(raw, block))
        while entries.has_more():
            key = entries.read(entries.number())[2:]
            value = entries.value()
            if key.startswith(b"container_"):
                yield b"Container: %s\n" % key
                yield from _container_logs(_Stream(value))
            elif key not in (b"VERSION", b"APPLICATION_ACL", b"APPLICATION_OWNER"):
                raise ValueError("it holds something other than container logs")
            elif b"".join(value) != _LOG_VERSION and key == b"VERSION":
                raise ValueError("its logs are of an unknown version")


def binary_history(raw: IO[bytes]) -> Iterator[bytes]:
    """Only the first line: the file's name says all that is needed of the events."""
    yield raw.read(len(BINARY_HISTORY))


def _container_logs(value: _Stream) -> Iterator[bytes]:
    while value.has_more():
        name, length = value.java_text(), int(value.java_text())
        yield b"LogType:%s\nLogLength:%d\nLogContents:\n" % (name, length)
        yield from value.pieces(length)
        yield b"\nEnd of LogType:%s\n" % name


def _data_blocks(raw: IO[bytes]) -> list[_Block]:
    end = raw.seek(0, io.SEEK_END) - _TRAILER
    raw.seek(max(end, 0))
    trailer = raw.read(_TRAILER)
    if end <= 0 or not trailer.endswith(TFILE):
        raise EOFError
    if (version := int.from_bytes(trailer[8:10])) != 1:
        raise ValueError(f"it is of the unknown version {version}")
    start = int.from_bytes(trailer[:8])
    contents = _Stream(_contents(raw, _Block(start, end - start, "none")))
    sections = {contents.name(): contents.block(contents.name()) for _ in range(contents.number())}
    if "data:BCFile.index" not in sections:
        raise ValueError("it has no index")
    index = _Stream(_contents(raw, sections["data:BCFile.index"]))
    compression = index.name()
    return [index.block(compression) for _ in range(index.number())]


def _contents(raw: IO[bytes], block: _Block) -> Iterator[bytes]:
    if block.compression not in ("none", "gz"):
        raise ValueError(f"{block.compression[:20]} compression cannot be read; save the output of `yarn logs`")
    if min(block.offset, block.size) < 0:
        raise ValueError("a block lies outside the file")
    raw.seek(block.offset)
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    for data in _stored(raw, block.size):
        if block.compression == "none":
            yield data
            continue
        while piece := inflater.decompress(data, _PIECE):
            yield piece
            data = inflater.unconsumed_tail


def _stored(raw: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        if not (data := raw.read(min(size, _PIECE))):
            raise ValueError("a block lies outside the file")
        size -= len(data)
        yield data
