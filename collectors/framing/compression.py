"""Decompression as a stream, chosen by magic bytes. A file may end in the middle of a frame."""

from __future__ import annotations

import bz2
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import cramjam
import zstandard

from collectors.framing import hadoop

_PIECE = 256 * 1024
# zstandard cannot cap its output, so it is fed little: this much expands to 64 MB at the very worst.
_ZSTD_FEED = 2048
_LARGEST_BLOCK = 64 * 1024 * 1024
_LZ4_BLOCK = b"LZ4Block"
_LZ4_FRAME = b"\x04\x22\x4d\x18"
_SNAPPY_JAVA = b"\x82SNAPPY\x00"


class UnreadableError(Exception):
    """A file's bytes cannot be turned into text. The message gives the cause, without the file's name."""


class CutShortError(Exception):
    """The compressed data ends in the middle of a frame. All that could be read has been."""


Codec = Callable[[IO[bytes]], Iterator[bytes]]


def codec_for(start: bytes) -> str:
    """The compression of a file that begins so, or "" for none. Raises UnreadableError."""
    if start.startswith(b"BZh") and start[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bzip2"
    for magic, name in _MAGIC.items():
        if start.startswith(magic):
            return name
    for magic, name in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise UnreadableError(f"it is {name}, which cannot be read; use plain text, gzip, zstd or lz4")
    return ""


def decompress(raw: IO[bytes], codec: str) -> Iterator[bytes]:
    """Raises UnreadableError or CutShortError, after yielding what came before the fault."""
    try:
        yield from _CODECS[codec](raw)
    except (zlib.error, zstandard.ZstdError, cramjam.DecompressionError, ValueError) as error:
        raise UnreadableError(f"its {codec} data is damaged ({error})") from error
    except EOFError as error:
        raise CutShortError from error


def _gzip(raw: IO[bytes]) -> Iterator[bytes]:
    data = b""
    while data := (data or raw.read(_PIECE)).lstrip(b"\0"):
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        while not member.eof:
            piece = member.decompress(data, _PIECE)
            yield piece
            data = member.unconsumed_tail
            if not (piece or data or member.eof):
                data = _more(raw)
        data = member.unused_data


def _bzip2(raw: IO[bytes]) -> Iterator[bytes]:
    data = b""
    while data := data or raw.read(_PIECE):
        member = bz2.BZ2Decompressor()
        while not member.eof:
            try:
                yield member.decompress(data, _PIECE)
            except OSError as error:
                raise ValueError(error) from error
            data = _more(raw) if member.needs_input and not member.eof else b""
        data = member.unused_data


def _zstd(raw: IO[bytes]) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    data = b""
    while data := data or raw.read(_ZSTD_FEED):
        frame = decompressor.decompressobj()
        yield frame.decompress(data)
        while not frame.eof:
            yield frame.decompress(_more(raw, _ZSTD_FEED))
        data = frame.unused_data


def _lz4_java(raw: IO[bytes]) -> Iterator[bytes]:
    """Blocks of: magic, method, stored size, original size, checksum, data."""
    while first := raw.read(1):
        header = first + _exactly(raw, 20)
        if not header.startswith(_LZ4_BLOCK):
            raise ValueError("a block has no header")
        block = _exactly(raw, int.from_bytes(header[9:13], "little"))
        is_stored = header[8] & 0xF0 == 0x10
        yield block if is_stored else _lz4_block(block, int.from_bytes(header[13:17], "little"))


def _lz4_block(block: bytes, size: int) -> bytes:
    if size > _LARGEST_BLOCK:
        raise ValueError(f"a block claims {size} bytes")
    return bytes(cramjam.lz4.decompress_block(size.to_bytes(4, "little") + block))


def _lz4_frames(raw: IO[bytes]) -> Iterator[bytes]:
    """cramjam takes only whole frames, which may be any size, so this walks their blocks."""
    while first := raw.read(1):
        header = first + _exactly(raw, 5)
        if not header.startswith(_LZ4_FRAME):
            raise ValueError("a frame has no header")
        flags = header[4]
        _exactly(raw, 1 + (8 if flags & 0x08 else 0) + (4 if flags & 0x01 else 0))
        history = b""
        while size := int.from_bytes(_exactly(raw, 4), "little"):
            block = _exactly(raw, size & 0x7FFFFFFF)
            _exactly(raw, 4 if flags & 0x10 else 0)
            piece = block if size >> 31 else _lz4_linked_block(block, history)
            if not flags & 0x20:
                history = (history + piece)[-65536:]
            yield piece
        _exactly(raw, 4 if flags & 0x04 else 0)


def _lz4_linked_block(block: bytes, history: bytes) -> bytes:
    """A block may refer to the 64 KB before it, so both go into a frame of their own."""
    stored = (len(history) | 1 << 31).to_bytes(4, "little") + history if history else b""
    linked_4mb_blocks = _LZ4_FRAME + b"\x40\x70\xdf"
    frame = linked_4mb_blocks + stored + len(block).to_bytes(4, "little") + block + bytes(4)
    return bytes(cramjam.lz4.decompress(frame))[len(history) :]


def _snappy_java(raw: IO[bytes]) -> Iterator[bytes]:
    while first := raw.read(1):
        size = first + _exactly(raw, 3)
        if _SNAPPY_JAVA.startswith(size):
            _exactly(raw, 12)
            continue
        block = _exactly(raw, int.from_bytes(size, "big"))
        if cramjam.snappy.decompress_raw_len(block) > _LARGEST_BLOCK:
            raise ValueError("a block is too large")
        yield bytes(cramjam.snappy.decompress_raw(block))


def _more(raw: IO[bytes], size: int = _PIECE) -> bytes:
    if data := raw.read(size):
        return data
    raise CutShortError


def _exactly(raw: IO[bytes], size: int) -> bytes:
    if size > _LARGEST_BLOCK:
        raise ValueError(f"a block claims {size} bytes")
    data = raw.read(size) if size else b""
    if len(data) < size:
        raise CutShortError
    return data


_CODECS: dict[str, Codec] = {
    "gzip": _gzip,
    "bzip2": _bzip2,
    "zstd": _zstd,
    "lz4": _lz4_frames,
    "lz4-java": _lz4_java,
    "snappy": _snappy_java,
    "TFile": hadoop.aggregated_logs,
    "job history": hadoop.binary_history,
}
_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # a skippable frame, which pzstd writes first
    _LZ4_FRAME: "lz4",
    _LZ4_BLOCK: "lz4-java",
    _SNAPPY_JAVA: "snappy",
    hadoop.TFILE: "TFile",
    hadoop.BINARY_HISTORY: "job history",
}
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ\x00": "compressed with xz",
    b"7z\xbc\xaf": "a 7z archive",
    b"\x89LZO": "compressed with lzo",
    b"ZV\x00": "compressed with lzf",
    b"ZV\x01": "compressed with lzf",
    b"\xff\x06\x00\x00sNaPpY": "compressed with framed snappy",
    b"PAR1\x15": "a Parquet file",
    b"Obj\x01": "an Avro file",
    b"SQLite format 3\x00": "a SQLite database",
}
