"""Chooses the transport for a source's `url`."""

from __future__ import annotations

from collectors.formats import AnyFormat, ServiceFormat
from collectors.records import Transport


def url_transport(url: str, format: AnyFormat) -> Transport:
    if isinstance(format, ServiceFormat):
        from collectors.transports.service import ServiceTransport

        return ServiceTransport(url, format)
    from collectors.transports.database import DatabaseTransport

    return DatabaseTransport(url, format)
