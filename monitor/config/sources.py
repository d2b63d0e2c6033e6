"""A `[[source]]` table."""

from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct

from collectors.framing.encoding import UTF8, encoding_named
from collectors.model.format import AnyFormat, Settings
from collectors.model.records import SourceError
from collectors.model.times import MINUTE, SECOND
from collectors.registry import BUILT_IN, installed_formats, load_format
from collectors.sql import dialects
from collectors.transports.endpoints import EndpointKeys
from monitor.config.alerts import SourceAlerts
from monitor.config.model import Source
from monitor.config.reader import Table, check_keys, read_own_keys
from monitor.config.values import Lower, Strings, cron_expression, duration, lower, one_of, share, text, zone
from monitor.model.errors import UsageError
from monitor.model.naming import DEFAULT_WAREHOUSE, Scope


def _type(value: Any) -> str:
    # Listing the plug-ins is slow, so a built-in name is tried first.
    return text(value) if text(value) in BUILT_IN else one_of(value, installed_formats())


def _dialect(value: Any) -> str:
    return lower(value) if dialects.is_known(text(value)) else one_of(lower(value), dialects.names())


def _envelope(value: Any) -> str:
    from collectors.envelopes import SHIPPERS

    return one_of(text(value), SHIPPERS)


class _SourceKeys(Struct):
    """The keys that every source takes. One that is None or empty has the default of its format or transport."""

    name: str
    type: Annotated[str, _type]
    envelope: Annotated[str, _envelope] = ""
    encoding: Annotated[str, lambda value: encoding_named(text(value))] = UTF8
    every: Annotated[int | None, duration(SECOND // 10)] = None
    cron: Annotated[str, cron_expression] = ""
    timeout: Annotated[int, duration(SECOND // 10)] = 10 * MINUTE
    tables: Strings = ()
    settle: Annotated[int | None, duration()] = None
    sample_rate: Annotated[float, share] = 1.0
    engine: Annotated[str | None, lower] = None
    warehouse: str = DEFAULT_WAREHOUSE
    warehouses: dict[str, str] = {}
    default_catalog: Lower = ""
    default_schema: Annotated[str | None, lower] = None
    dialect: Annotated[str, _dialect] = ""
    timezone: Annotated[tzinfo, zone] = UTC
    vars: dict[str, str] = {}

    def __post_init__(self) -> None:
        if "/" in self.name:
            raise ValueError('name: may not hold "/", as it is part of a URL')
        if self.cron and self.every:
            raise ValueError("cron: cannot stand beside every; keep one")


def read_source(table: Table, folder: Path, place: str) -> Source:
    common = (_SourceKeys, EndpointKeys, SourceAlerts)
    if "type" not in table or "name" not in table:
        check_keys(table, place, *common)  # A misspelt "type" or "name" deserves its suggestion.
    keys = read_own_keys(table, _SourceKeys, place)
    try:
        format_type = load_format(keys.type)
        check_keys(table, place, *common, format_type.options_type)
        format = _format(format_type, keys, read_own_keys(table, format_type.options_type, place))
        endpoint = read_own_keys(table, EndpointKeys, place).resolve(format, folder)
    except (ValueError, SourceError) as error:
        raise UsageError(f"{place}: {error}") from None
    warehouses = tuple(sorted((namespace.lower(), to) for namespace, to in keys.warehouses.items()))
    every = keys.every or endpoint.usual_interval
    # Its records are only as fresh as its last pass, so it must not be blamed before the next.
    settle = format.capability.settle + (every if endpoint.is_metered else 0)
    return Source(
        name=keys.name,
        type=keys.type,
        format=format,
        scope=Scope(keys.warehouse, keys.default_catalog, warehouses),
        endpoint=endpoint,
        every=every,
        cron=keys.cron,
        timeout=keys.timeout,
        tables=keys.tables,
        settle=settle if keys.settle is None else keys.settle,
        sample_rate=keys.sample_rate,
        engine=format.capability.engine if keys.engine is None else keys.engine,
        alerts=read_own_keys(table, SourceAlerts, place),
    )


def _format(format_type: type[AnyFormat], keys: _SourceKeys, options: Struct) -> AnyFormat:
    dialect = keys.dialect or format_type.default_dialect
    schema = dialects.dialect_named(dialect).default_schema if keys.default_schema is None else keys.default_schema
    settings = Settings(dialect, keys.default_catalog, schema, keys.timezone, keys.vars, keys.encoding)
    format = format_type(settings, options)
    return _wrapped(format, keys.envelope) if keys.envelope else format


def _wrapped(format: AnyFormat, envelope: str) -> AnyFormat:
    from collectors import envelopes

    if not envelopes.can_wrap(format):
        raise ValueError("envelope: is only for hooks and logs that are written line by line")
    return envelopes.wrap(format, envelope)
