"""Chooses the transport for a source's `url`."""

from __future__ import annotations

from collectors.model.format import AnyFormat, ServiceFormat
from collectors.model.records import Transport


def url_transport(url: str, format: AnyFormat) -> Transport:
    if isinstance(format, ServiceFormat):
        from collectors.transports.http import ServiceTransport

        return ServiceTransport(url, format)
    from collectors.transports.database import DatabaseTransport

    return DatabaseTransport(url, format)
