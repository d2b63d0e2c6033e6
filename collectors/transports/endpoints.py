"""Where a source's records come from, and the transport that reads them. Only this module lists the transports."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from collectors.model.format import AnyFormat, ServiceFormat
from collectors.model.records import Transport
from collectors.model.times import MINUTE, SECOND
from collectors.transports.kafka.options import KafkaOptions
from collectors.transports.kafka.queue import KafkaQueue
from collectors.transports.queues import Queue

_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!:memory:|file:)(.+)")


@dataclass(frozen=True)
class Endpoint:
    # The config key that names it.
    key: str
    address: str = ""
    usual_interval: int = MINUTE
    queue: Queue | None = None

    def open(self, format: AnyFormat) -> Transport:
        """Makes the transport for a `path` or a `url`. Each transport's libraries are imported only if it is used."""
        if self.key == "path":
            from collectors.transports.files.transport import file_transport

            return file_transport(self.address, format)
        if isinstance(format, ServiceFormat):
            from collectors.transports.http import ServiceTransport

            return ServiceTransport(self.address, format)
        from collectors.transports.database import DatabaseTransport

        return DatabaseTransport(self.address, format)


class EndpointKeys(Struct):
    path: str = ""
    http: bool = False
    kafka: KafkaOptions | None = None
    url: str = ""

    def resolve(self, format: AnyFormat, folder: Path) -> Endpoint:
        """Relative paths start at `folder`. Raises ValueError."""
        given = [key for key in self.__struct_fields__ if getattr(self, key)]
        # Whatever can be posted can come through Kafka.
        allowed = (*format.transports, "kafka") if "http" in format.transports else format.transports
        if len(given) != 1 or given[0] not in allowed:
            found = f", but has {' and '.join(given)}" if given else ""
            raise ValueError(f"needs exactly one of {', '.join(allowed)}{found}")
        if self.path:
            return Endpoint("path", self.path if "://" in self.path else str(anchor_path(self.path, folder)))
        if self.url:
            return Endpoint("url", anchor_url(self.url, folder), 5 * MINUTE)
        if self.kafka:
            files = {key: getattr(self.kafka, key) for key in ("ca_file", "cert_file", "key_file")}
            options = replace(
                self.kafka, **{key: name and str(anchor_path(name, folder)) for key, name in files.items()}
            )
            return Endpoint("kafka", options.address, 10 * SECOND, KafkaQueue(options))
        return Endpoint("http")


def anchor_path(written: str, folder: Path) -> Path:
    """A `~name` that names no user stays as it is, where pathlib would raise."""
    return folder / os.path.expanduser(written)  # noqa: PTH111


def anchor_url(url: str, folder: Path) -> str:
    """Makes a SQLite URL's relative path start at `folder`."""
    match = _SQLITE_FILE.fullmatch(url)
    return f"{match[1]}{anchor_path(match[2], folder)}" if match else url
