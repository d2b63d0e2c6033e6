"""What each shipper's record says: some text, and where it came from."""

import io
import re
from typing import Any

import msgspec
from msgspec import Struct

from collectors.framing.encoding import decode
from collectors.framing.json_values import row_of
from collectors.model.records import BadRecord

SHIPPERS = ("filebeat", "logstash", "flume")

_FLUME_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"(?:headers|body)"\s*:')
_MOST_NESTED = 3


class Shipment(Struct, gc=False):
    text: str
    host: str = ""
    path: str = ""
    # This is the offset of the text's first byte in its file.
    offset: int | None = None
    # When the shipper read it, in ISO 8601.
    read_at: str = ""
    is_cut: bool = False


class _FlumeEvent(Struct):
    body: str
    headers: dict[str, Any] | None = None


def open_beat(text: str) -> Shipment:
    """Filebeat's record or Logstash's, which passes Filebeat's fields on. Raises BadRecord."""
    fields = row_of(text)
    if fields is None:
        hint = "it is cut off" if text.startswith("{") else "in Logstash, set codec => json"
        raise BadRecord("invalid_envelope", f"the shipper's record is not JSON; {hint}")
    # Logstash leaves Filebeat's whole record in `message` if its own input has no JSON codec.
    for _ in range(_MOST_NESTED):
        inner = _first(fields, str, "message") or ""
        nested = row_of(inner) if inner.startswith("{") and '"@metadata"' in inner else None
        if not (nested and _first(nested, str, "@metadata.beat")):
            break
        fields = nested
    message = _first(fields, str, "message")
    if message is None:
        raise BadRecord("invalid_envelope", "the shipper's record has no message; ship the lines unparsed")
    return Shipment(
        message,
        host=_first(fields, str, "host.name", "host.hostname", "beat.hostname", "agent.hostname", "host") or "",
        path=_first(fields, str, "log.file.path", "source", "path") or "",
        offset=_first(fields, int, "log.offset", "offset"),
        read_at=_first(fields, str, "@timestamp") or "",
        is_cut="truncated" in (_first(fields, list, "log.flags") or ()),
    )


def open_flume(text: str) -> list[Shipment]:
    """Events as JSON, or else a bare body, which is what Flume's sinks write. Raises BadRecord."""
    if not _FLUME_JSON.match(text):
        return [Shipment(text)]
    try:
        found = msgspec.json.decode(text, type=_FlumeEvent | list[_FlumeEvent])
    except (ValueError, RecursionError):
        raise BadRecord("invalid_envelope", "the Flume event is cut off, or has no body") from None
    return [
        Shipment(
            event.body,
            host=_first(event.headers or {}, str, "host", "hostname") or "",
            path=_first(event.headers or {}, str, "file", "basename") or "",
        )
        for event in (found if isinstance(found, list) else [found])
    ]


def flume_avro_as_json(data: bytes, encoding: str) -> bytes | None:
    """Flume's binary event: an Avro map of strings, then the body. None for anything else."""
    stream = io.BytesIO(data)
    headers = {}
    try:
        while count := _avro_long(stream):
            if count < 0:
                _avro_long(stream)  # the block's size
            for _ in range(abs(count)):
                name = _avro_bytes(stream).decode()
                headers[name] = _avro_bytes(stream).decode()
        body = _avro_bytes(stream)
    except ValueError:
        return None
    return None if stream.read(1) else msgspec.json.encode({"headers": headers, "body": decode(body, encoding)})


def _avro_long(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 35, 7):
        (byte,) = stream.read(1)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (number >> 1) ^ -(number & 1)
    raise ValueError("the number is too long")


def _avro_bytes(stream: io.BytesIO) -> bytes:
    size = _avro_long(stream)
    data = stream.read(max(size, 0))
    if len(data) != size:
        raise ValueError("the bytes are cut off")
    return data


def _first(fields: dict[str, Any], kind: type, *paths: str) -> Any:
    """The first of these fields that has a value of that kind. A path may also be one key with dots."""
    for path in paths:
        value: Any = fields
        for key in (path,) if path in fields else path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        # To `isinstance` true is an int, but a state that holds it as one cannot be loaded.
        if type(value) is kind:
            return value
    return None
