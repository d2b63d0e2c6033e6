"""How values become blobs, and texts become safe to store."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeVar

import msgspec
import zstandard

T = TypeVar("T")

pack = msgspec.msgpack.encode


def unpack(blob: bytes, kind: type[T]) -> T:
    value: T = _decoder(kind).decode(blob)  # type: ignore[arg-type]
    return value


def compress(value: object) -> bytes:
    return zstandard.compress(pack(value), 1)


def decompress(blob: bytes, kind: type[T]) -> T:
    return unpack(zstandard.decompress(blob), kind)


def storable(text: str) -> str:
    """PostgreSQL refuses NUL in a text column."""
    return text.replace("\0", "\ufffd")


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)
