"""The `path` transport."""

from __future__ import annotations

from collectors.formats import AnyFormat, Framing
from collectors.records import Transport
from collectors.transports.tailing import TailingTransport
from collectors.transports.whole_files import WholeFileTransport


def file_transport(path: str, format: AnyFormat) -> Transport:
    """`path` is an absolute file, folder or glob, or an fsspec URL. Nothing is opened until a pass."""
    if format.framing is Framing.WHOLE:
        return WholeFileTransport(path, format)
    return TailingTransport(path, format)
