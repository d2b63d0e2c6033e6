"""The `path` transport."""

from collectors.model.format import AnyFormat, Framing
from collectors.model.records import Transport
from collectors.transports.files.tailing import TailingTransport
from collectors.transports.files.whole_files import WholeFileTransport


def file_transport(path: str, format: AnyFormat) -> Transport:
    """`path` is an absolute file, folder or glob, or an fsspec URL. Nothing is opened until a pass."""
    if format.framing is Framing.WHOLE:
        return WholeFileTransport(path, format)
    return TailingTransport(path, format)
