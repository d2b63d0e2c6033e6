"""How values become blobs."""

import threading
from functools import cache
from typing import Any, TypeVar

import msgspec

from collectors.framing.compression import zstd

T = TypeVar("T")

pack = msgspec.msgpack.encode


class _Zstd(threading.local):
    """Setting up costs more than a small blob does, and threads cannot share the set-up."""

    def __init__(self) -> None:
        self.compressor = zstd.ZstdCompressor(1)


_zstd = _Zstd()


def unpack(blob: bytes, kind: type[T]) -> T:
    value: T = _decoder(kind).decode(blob)  # type: ignore[arg-type]
    return value


def compress(value: object) -> bytes:
    return _zstd.compressor.compress(pack(value), zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(blob: bytes, kind: type[T]) -> T:
    return unpack(zstd.decompress(blob), kind)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)
