"""The `path` transport."""

from collections.abc import Mapping
from typing import Any

from collectors.model.format import AnyFormat, Framing
from collectors.model.records import Transport
from collectors.transports.files.tailing import TailingTransport
from collectors.transports.files.whole_files import WholeFileTransport


def file_transport(path: str, format: AnyFormat, storage_options: Mapping[str, Any] | None = None) -> Transport:
    """`path` is an absolute file, folder or glob, or an fsspec URL. Nothing is opened until a pass."""
    if format.framing is Framing.WHOLE:
        return WholeFileTransport(path, format, storage_options)
    return TailingTransport(path, format, storage_options)
