"""Reads one `[[source]]` table."""

from __future__ import annotations

import re
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec.structs import asdict

from collectors import envelopes
from collectors.framing.encoding import UTF8, encoding_named
from collectors.model.format import AnyFormat, Settings
from collectors.model.records import SourceError
from collectors.model.times import HOUR, MINUTE, SECOND
from collectors.registry import installed_formats, load_format
from collectors.sql import dialects
from collectors.transports.kafka.options import KafkaOptions
from monitor.config.alerts import SOURCE_KEYS, read_source_alerts
from monitor.config.model import Source
from monitor.config.section import Section, anchor_path, suggestion
from monitor.model.cron import cron_trigger
from monitor.model.errors import UsageError
from monitor.model.naming import DEFAULT_WAREHOUSE, Scope

TRANSPORT_KEYS = ("path", "http", "kafka", "url")
COMMON_KEYS = (
    *("name", "type", *TRANSPORT_KEYS, "envelope", "encoding"),
    *("every", "cron", "timeout"),
    *("tables", "settle", "sample_rate", "engine"),
    *SOURCE_KEYS,
    *("warehouse", "warehouses", "default_catalog", "default_schema", "dialect", "timezone", "vars"),
)

_USUAL_INTERVALS = {"url": 5 * MINUTE, "kafka": 10 * SECOND}
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!:memory:|file:)(.+)")


def read_source(section: Section, folder: Path) -> Source:
    if "type" not in section:
        section.allow(*COMMON_KEYS)  # a misspelt "type" deserves its suggestion
    format_type = _format_type(section)
    option_keys = format_type.options_type.__struct_encode_fields__
    section.allow(*COMMON_KEYS, *option_keys)

    name = section.required("name")
    if "/" in name:
        raise section.error("name", 'may not hold "/", as it is part of a URL')
    settings = Settings(
        dialect=read_dialect(section, format_type.default_dialect),
        default_catalog=section.get("default_catalog", "").lower(),
        default_schema=section.get("default_schema", "default").lower(),
        timezone=read_timezone(section),
        variables=section.mapping("vars"),
        encoding=_encoding(section),
    )
    try:
        decoder = format_type(settings, section.convert(option_keys, format_type.options_type))
    except ValueError as error:
        raise UsageError(f"{section.place}: {error}") from None

    sample_rate = section.get("sample_rate", 1.0)
    if not 0 < sample_rate <= 1:
        raise section.error("sample_rate", "must be above 0 and at most 1")
    decoder = _in_envelope(section, decoder)
    transport, address = _transport(section, type(decoder), folder)
    kafka = _kafka(section, folder) if transport == "kafka" else None
    return Source(
        name=name,
        type=section.required("type"),
        format=decoder,
        scope=Scope(
            warehouse=section.get("warehouse", DEFAULT_WAREHOUSE),
            default_catalog=settings.default_catalog,
            warehouses=tuple(sorted((key.lower(), to) for key, to in section.mapping("warehouses").items())),
        ),
        transport=transport,
        address=kafka.address if kafka else address,
        kafka=kafka,
        every=section.duration("every", _USUAL_INTERVALS.get(transport, MINUTE), least=SECOND // 10),
        cron=_cron(section),
        timeout=section.duration("timeout", HOUR // 6, least=SECOND // 10),
        tables=section.strings("tables"),
        settle=section.duration("settle", format_type.capability.settle),
        sample_rate=sample_rate,
        engine=section.get("engine", format_type.capability.engine).lower(),
        alerts=read_source_alerts(section),
    )


def anchor_url(url: str, folder: Path) -> str:
    """Make a SQLite URL's relative path start at the config's folder."""
    match = _SQLITE_FILE.fullmatch(url)
    return f"{match[1]}{anchor_path(match[2], folder)}" if match else url


def read_dialect(section: Section, default: str) -> str:
    dialect = section.get("dialect", default).lower()
    if "dialect" in section and not dialects.is_known(dialect):
        raise section.error("dialect", f'"{dialect}" is unknown; {suggestion(dialect, dialects.names())}')
    return dialect


def read_timezone(section: Section) -> tzinfo:
    name = section.get("timezone", "UTC")
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise section.error("timezone", f'"{name}" is unknown; use a name like "Asia/Shanghai"') from None


def _encoding(section: Section) -> str:
    try:
        return encoding_named(section.get("encoding", UTF8))
    except ValueError as error:
        raise section.error("encoding", str(error)) from None


def _format_type(section: Section) -> type[AnyFormat]:
    name = section.required("type")
    try:
        return load_format(name)
    except KeyError:
        raise section.error("type", f'"{name}" is unknown; {suggestion(name, installed_formats())}') from None
    except SourceError as error:
        raise section.error("type", str(error)) from None


def _transport(section: Section, format_type: type[AnyFormat], folder: Path) -> tuple[str, str]:
    given = [key for key in TRANSPORT_KEYS if (section.get(key, False) if key == "http" else key in section)]
    # Whatever can be posted can come through Kafka.
    allowed = (*format_type.transports, "kafka") if "http" in format_type.transports else format_type.transports
    if len(given) != 1 or given[0] not in allowed:
        found = f", but has {' and '.join(given)}" if given else ""
        raise UsageError(f"{section.place}: needs exactly one of {', '.join(allowed)}{found}")
    (key,) = given
    if key in ("http", "kafka"):
        return key, ""
    address = section.required(key)
    if key == "url":
        return key, anchor_url(address, folder)
    return key, address if "://" in address else str(anchor_path(address, folder))


def _kafka(source: Section, folder: Path) -> KafkaOptions:
    section = source.section("kafka")
    section.allow(*KafkaOptions.__struct_fields__)
    options = section.convert(set(KafkaOptions.__struct_fields__) - {"properties"}, KafkaOptions)
    files = {key: section.required(key) for key in ("ca_file", "cert_file", "key_file") if key in section}
    changes: dict[str, Any] = {key: str(anchor_path(name, folder)) for key, name in files.items()}
    changes["properties"] = section.mapping("properties")
    try:
        return KafkaOptions(**asdict(options) | changes)
    except ValueError as error:
        raise section.error("properties", str(error)) from None


def _in_envelope(section: Section, decoder: AnyFormat) -> AnyFormat:
    if "envelope" not in section:
        return decoder
    shipper = section.required("envelope")
    if shipper not in envelopes.SHIPPERS:
        raise section.error("envelope", f'"{shipper}" is unknown; {suggestion(shipper, envelopes.SHIPPERS)}')
    if not envelopes.can_wrap(decoder):
        raise section.error("envelope", "is only for hooks and logs that are written line by line")
    return envelopes.wrap(decoder, shipper)


def _cron(section: Section) -> str:
    if "cron" not in section:
        return ""
    if "every" in section:
        raise section.error("cron", "cannot stand beside every; keep one")
    expression = section.required("cron")
    try:
        cron_trigger(expression, UTC)
    except ValueError as error:
        raise section.error("cron", f'"{expression}" is not a cron expression: {error}') from None
    return expression
