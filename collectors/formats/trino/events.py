"""The query events of Trino's HTTP listener, and Presto's events as JSON."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from collectors.formats.common.timestamps import read_time
from collectors.formats.trino.common import (
    GENERATED_SCHEMA,
    has_no_lineage,
    is_query,
    is_system,
    opening_words,
    status_of,
)
from collectors.model.facts import (
    NO_PARTITIONS,
    Basis,
    Fact,
    Failure,
    Kind,
    Lineage,
    Method,
    Observation,
    Origin,
    Partition,
    Partitions,
    Read,
    Skip,
    Sql,
    Status,
    Write,
)
from collectors.model.format import Advice, Capability, Format, Framing, NoOptions, NoState
from collectors.model.names import is_path, parse_partition
from collectors.model.records import Record
from collectors.model.times import MINUTE, SECOND
from collectors.secrets import excerpt

_KINDS = (
    (re.compile(r"create (?:or replace )?(?:materialized )?view\b"), Kind.VIEW),
    (re.compile(r"create (?:or replace )?table\b"), Kind.CTAS),
    (re.compile(r"(?:insert|refresh)\b"), Kind.INSERT),
    (re.compile(r"merge\b"), Kind.MERGE),
    (re.compile(r"update\b"), Kind.UPDATE),
    (re.compile(r"delete\b"), Kind.DELETE),
)
_EVENT_KEY = re.compile(r'"(?:queryState|ioMetadata)"\s*:|"metadata"\s*:\s*\{\s*"queryId"')
_PRESTO_VERSION = re.compile(r"0\.\d{3}")

# An ISO time, epoch seconds or milliseconds, or Java's Instant as Gson writes it.
_Time = str | float | dict[str, int] | None


class _Table(Struct, rename="camel", kw_only=True):
    """A table in an event. Each part of the event spells the catalog in one of these ways."""

    catalog: str = ""
    catalog_name: str = ""
    connector_id: str = ""
    schema: str
    table: str

    @property
    def name(self) -> str:
        # "orders$partitions" and the like are views of a table's own metadata.
        table = self.table.partition("$")[0] or self.table
        return ".".join(
            filter(None, (self.catalog or self.catalog_name or self.connector_id, self.schema, table))
        ).lower()

    @property
    def is_system(self) -> bool:
        return is_system(self.catalog or self.catalog_name or self.connector_id, self.schema)


class _Named(_Table):
    directly_referenced: bool | None = None


class _Input(_Table):
    connector_info: Any = None


class _SourceColumn(Struct, rename="camel"):
    column_name: str
    catalog: str = ""
    schema: str = ""
    table: str = ""
    # Presto's whole name for the table.
    table_name: Any = None

    @property
    def table_in_full(self) -> str:
        named = self.table_name
        if isinstance(named, dict):
            named = ".".join(str(named.get(key, "")) for key in ("catalogName", "schemaName", "objectName"))
        return (str(named) if named else f"{self.catalog}.{self.schema}.{self.table}").lower()


class _OutputColumn(Struct, rename="camel"):
    column_name: str
    source_columns: list[_SourceColumn] | None = None


class _Output(_Table):
    columns: list[_OutputColumn] | None = None
    connector_output_metadata: Any = None
    json_length_limit_exceeded: bool | None = None


class _Io(Struct):
    inputs: list[_Input] = []
    output: _Output | None = None


class _Metadata(Struct, rename="camel"):
    query_id: str
    query: str
    query_state: str
    prepared_query: str | None = None
    tables: list[_Named] = []


class _Context(Struct, rename="camel"):
    user: str = ""
    catalog: str | None = None
    schema: str | None = None
    server_address: str = ""
    server_version: str = ""
    environment: str = ""


class _Event(Struct, rename="camel"):
    metadata: _Metadata
    context: _Context = field(default_factory=_Context)
    io_metadata: _Io | None = None
    create_time: _Time = None
    end_time: _Time = None


_DECODER = msgspec.json.Decoder(_Event)


class TrinoEvents(Format[NoOptions, NoState]):
    method = Method.HOOK
    advice: ClassVar = {"": Advice("`event-listener.config-files`")}
    capability = Capability(engine="trino", partition_values=True, failed_runs=True, settle=5 * MINUTE)
    default_dialect = "trino"
    framing = Framing.JSON
    file_patterns = ("*.json", "*.jsonl", "*.ndjson", "*.log")

    def reject(self, head: str) -> str | None:
        if _EVENT_KEY.search(head) or head.strip() == "[]":
            return None
        return "it holds no Trino or Presto query event, which has metadata.queryId and metadata.queryState"

    def decode(self, record: Record, state: NoState) -> Iterable[Fact]:
        try:
            return [self._fact(record, _DECODER.decode(record.text))]
        except msgspec.ValidationError as error:
            problem = "invalid_event", f"not a Trino or Presto query event: {error}"
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            problem = "invalid_json", f"the event is not JSON: {error}"
        except (ValueError, OverflowError) as error:
            problem = "invalid_event", str(error)
        return [Failure(raw=record.text, where=record.where, error=problem[0], message=problem[1])]

    def _fact(self, record: Record, event: _Event) -> Observation | Skip:
        metadata, context = event.metadata, event.context
        status = status_of(metadata.query_state)
        if status is Status.STARTED:
            return Skip("event of a query that has not ended")
        observation = Observation(
            raw=_evidence(record.text),
            where=record.where,
            basis=Basis.HOOK,
            status=status,
            run_id=metadata.query_id,
            engine_run_id=metadata.query_id,
            producer=context.environment or context.server_address,
            user=context.user,
            started_at=self._time("createTime", event.create_time),
            ended_at=self._time("endTime", event.end_time),
        )
        query = metadata.prepared_query or metadata.query
        if observation.status is Status.FAILED or has_no_lineage(query):
            return observation
        if event.io_metadata is None:
            raise ValueError("the event of a finished query has no ioMetadata")
        words, output = opening_words(query), event.io_metadata.output
        kind = next((kind for opening, kind in _KINDS if opening.match(words)), None)
        if output and (kind or words.startswith(("execute", "with"))):
            inputs = _tables_named(metadata, event.io_metadata)
            write = _write(output, kind or Kind.INSERT, inputs, query)
            is_lost = not inputs and any(table.schema == GENERATED_SCHEMA for table in event.io_metadata.inputs)
            observation.writes = (replace(write, lineage=replace(write.lineage, inputs_lost=is_lost)),)
        elif is_query(query) or words.startswith("execute"):
            observation.reads = _reads(metadata, event.io_metadata)
        else:
            # DROP and RENAME name their tables only in the SQL.
            dialect = "presto" if _PRESTO_VERSION.match(context.server_version) else ""
            catalog, schema = (context.catalog or "").lower(), (context.schema or "").lower()
            observation.sql = Sql(query, dialect=dialect, default_catalog=catalog, default_schema=schema)
        return observation

    def _time(self, key: str, value: _Time) -> int | None:
        if isinstance(value, dict):
            seconds = value.get("epochSecond", value.get("seconds"))
            if seconds is not None:
                return seconds * SECOND + value.get("nano", value.get("nanos", 0)) // 10**6
        try:
            return read_time(value, self.settings.timezone)
        except ValueError:
            raise ValueError(f'the {key} "{excerpt(str(value), 60)}" is not a time') from None


def _evidence(text: str) -> str:
    """The event without its plans and statistics, which are nearly all of its size."""
    parts = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    metadata = msgspec.json.decode(parts["metadata"], type=dict[str, msgspec.Raw])
    kept: dict[str, object] = {
        key: part for key, part in parts.items() if key not in ("statistics", "operatorStatistics")
    }
    kept["metadata"] = {key: part for key, part in metadata.items() if key not in ("plan", "jsonPlan", "payload")}
    return msgspec.json.encode(kept).decode()


def _tables_named(metadata: _Metadata, io: _Io) -> set[str]:
    """Views as the SQL names them, where the event tells. `inputs` lacks the reads that the planner pruned."""
    direct = [table for table in metadata.tables if table.directly_referenced]
    return {table.name for table in direct or io.inputs if not table.is_system}


def _write(output: _Output, kind: Kind, inputs: set[str], query: str) -> Write:
    columns = output.columns or []
    if kind is Kind.CTAS and not inputs and not re.search(r"\bas\b", query, re.IGNORECASE):
        kind = Kind.CREATE
    origins = []
    # Without sources a column is a constant, except in a MERGE or an UPDATE, whose sources Trino may not trace.
    tells_constants = kind in (Kind.INSERT, Kind.CTAS, Kind.VIEW)
    for column in columns:
        sources = {(source.table_in_full, source.column_name.lower()) for source in column.source_columns or ()}
        if sources or (tells_constants and column.source_columns is not None):
            origins.append(Origin(column.column_name.lower(), tuple(sorted(sources))))
    defines = kind in (Kind.CREATE, Kind.CTAS, Kind.VIEW)
    lineage = Lineage(
        output.name,
        kind,
        inputs=tuple(sorted(inputs)),
        columns=tuple(origins),
        schema=tuple(column.column_name.lower() for column in columns) if defines else (),
    )
    return Write(lineage, _written_partitions(output))


def _written_partitions(output: _Output) -> Partitions:
    told = output.connector_output_metadata
    if output.json_length_limit_exceeded:
        return NO_PARTITIONS
    if isinstance(told, str):
        try:
            told = msgspec.json.decode(told)
        except msgspec.DecodeError:
            return NO_PARTITIONS  # each connector is free to put its own text here
    if isinstance(told, dict):
        told = told.get("partitionNames")
    if told == []:
        return Partitions(count=0)
    named = _partitions(told)
    return Partitions(named, tuple(key for key, _ in named[0]), count=len(named)) if named else NO_PARTITIONS


def _partitions(names: object) -> tuple[Partition, ...]:
    """Hive's connector lists partitions by name. Iceberg's lists data files."""
    if not isinstance(names, list):
        return ()
    found = {parse_partition(name) for name in names if isinstance(name, str) and not is_path(name)}
    return tuple(sorted(found - {()}))


def _reads(metadata: _Metadata, io: _Io) -> tuple[Read, ...]:
    # A read that is pushed down to a remote database has only a stand-in among the inputs.
    is_pushed_down = any(table.schema == GENERATED_SCHEMA for table in io.inputs)
    read: dict[str, set[Partition]] = {name: set() for name in _tables_named(metadata, io) if is_pushed_down}
    for table in io.inputs:
        if not table.is_system:
            info = table.connector_info if isinstance(table.connector_info, dict) else {}
            read.setdefault(table.name, set()).update(_partitions(info.get("partitionIds")))
    return tuple(Read(name, tuple(sorted(read[name]))) for name in sorted(read))
