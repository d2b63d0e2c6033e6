"""Decompression as a stream, chosen by magic bytes. A file may end in the middle of a frame."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

import cramjam
import lz4.frame

from collectors.framing import hadoop

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_PIECE = 256 * 1024
_LARGEST_BLOCK = 64 * 1024 * 1024
_DAMAGE = (zlib.error, lzma.LZMAError, zstd.ZstdError, cramjam.DecompressionError, ValueError)
_LZ4_BLOCK = b"LZ4Block"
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
    except _DAMAGE as error:
        raise UnreadableError(f"its {codec} data is damaged ({error})") from error
    except EOFError as error:
        raise CutShortError from error


def _streamed(open_file: Callable[[IO[bytes]], Any], raw: IO[bytes]) -> Iterator[bytes]:
    try:
        with open_file(raw) as file:
            # `read` would drop what it has gathered when it meets the end of a cut file.
            yield from iter(partial(file.read1, _PIECE), b"")
    except (OSError, RuntimeError) as error:
        # bz2 and lz4 have no error class of their own. The system's errors have a number.
        if getattr(error, "errno", None):
            raise
        raise ValueError(error) from error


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


def _exactly(raw: IO[bytes], size: int) -> bytes:
    if size > _LARGEST_BLOCK:
        raise ValueError(f"a block claims {size} bytes")
    data = raw.read(size) if size else b""
    if len(data) < size:
        raise CutShortError
    return data


_CODECS: dict[str, Codec] = {
    "gzip": partial(_streamed, gzip.open),
    "bzip2": partial(_streamed, bz2.open),
    "xz": partial(_streamed, lzma.open),
    "zstd": partial(_streamed, zstd.open),
    "lz4": partial(_streamed, lz4.frame.open),
    "lz4-java": _lz4_java,
    "snappy": _snappy_java,
    "TFile": hadoop.aggregated_logs,
    "job history": hadoop.binary_history,
}
_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # a skippable frame, which pzstd writes first
    b"\xfd7zXZ\x00": "xz",
    b"\x04\x22\x4d\x18": "lz4",
    _LZ4_BLOCK: "lz4-java",
    _SNAPPY_JAVA: "snappy",
    hadoop.TFILE: "TFile",
    hadoop.BINARY_HISTORY: "job history",
}
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"7z\xbc\xaf": "a 7z archive",
    b"\x89LZO": "compressed with lzo",
    b"ZV\x00": "compressed with lzf",
    b"ZV\x01": "compressed with lzf",
    b"\xff\x06\x00\x00sNaPpY": "compressed with framed snappy",
    b"PAR1\x15": "a Parquet file",
    b"Obj\x01": "an Avro file",
    b"SQLite format 3\x00": "a SQLite database",
}
