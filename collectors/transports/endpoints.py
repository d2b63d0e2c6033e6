"""Where a source's records come from, and the transport that reads them. Only this module lists the transports."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from collectors.model.format import AnyFormat, ServiceFormat, TableLogFormat
from collectors.model.records import Transport
from collectors.model.times import HOUR, MINUTE, SECOND
from collectors.transports.kafka.options import KafkaOptions
from collectors.transports.queues import Queue

# These bill by the time that they are awake, and each pass wakes them.
_METERED = re.compile(r"(?:snowflake|databricks)[+:]|.*\.redshift-serverless\.", re.IGNORECASE)
_METERED_INTERVAL = 6 * HOUR
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!:memory:|file:)(.+)")


@dataclass(frozen=True)
class Endpoint:
    # The config key that names it.
    key: str
    address: str = ""
    usual_interval: int = MINUTE
    queue: Queue | None = None
    # These are given to fsspec, and may be secrets.
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def is_metered(self) -> bool:
        return self.key == "url" and _METERED.match(self.address) is not None

    def open(self, format: AnyFormat) -> Transport:
        """Makes the transport for a `path` or a `url`. Each transport's libraries are imported only if it is used."""
        if isinstance(format, TableLogFormat):
            from collectors.transports.files.table_logs import TableLogTransport

            return TableLogTransport(self.key, self.address, format, self.storage_options)
        if self.key == "path":
            from collectors.transports.files.transport import file_transport

            return file_transport(self.address, format, self.storage_options)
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
    storage_options: dict[str, Any] = {}

    def resolve(self, format: AnyFormat, folder: Path) -> Endpoint:
        """Relative paths start at `folder`. Raises ValueError."""
        given = [key for key in ("path", "http", "kafka", "url") if getattr(self, key)]
        # Whatever can be posted can come through Kafka.
        allowed = (*format.transports, "kafka") if "http" in format.transports else format.transports
        if len(given) != 1 or given[0] not in allowed:
            found = f", but has {' and '.join(given)}" if given else ""
            raise ValueError(f"needs exactly one of {', '.join(allowed)}{found}")
        if self.path:
            return Endpoint(
                "path",
                self.path if "://" in self.path else str(anchor_path(self.path, folder)),
                storage_options=self.storage_options,
            )
        if self.url:
            interval = _METERED_INTERVAL if _METERED.match(self.url) else 5 * MINUTE
            return Endpoint("url", anchor_url(self.url, folder), interval, storage_options=self.storage_options)
        if self.kafka:
            from collectors.transports.kafka.queue import KafkaQueue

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
