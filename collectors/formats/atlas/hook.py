"""The notifications that Apache Atlas's Hive hook sends to the topic ATLAS_HOOK."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from collectors.formats.atlas.entities import Entities, Entity, column_of, dataset_of
from collectors.formats.atlas.envelopes import Splits, read_envelope, unpack, without_packed
from collectors.framing.json_messages import Millis, facts_or_failure, rejection
from collectors.model.facts import (
    Basis,
    Column,
    Fact,
    Failure,
    Kind,
    Lineage,
    Method,
    Observation,
    Origin,
    Read,
    Skip,
    Sql,
    SqlUse,
    Write,
)
from collectors.model.format import Advice, Capability, Format, Framing, NoOptions
from collectors.model.names import is_path
from collectors.model.records import BadRecord, Record
from collectors.model.times import MINUTE
from collectors.secrets import excerpt

_KINDS = {
    "CREATETABLE_AS_SELECT": Kind.CTAS,
    "CREATE_MATERIALIZED_VIEW": Kind.CTAS,
    "CREATEVIEW": Kind.VIEW,
    "ALTERVIEW_AS": Kind.VIEW,
    "LOAD": Kind.LOAD,
    "IMPORT": Kind.LOAD,
    "CREATETABLE": Kind.CREATE,
}
_OLD_TYPES = ("ENTITY_CREATE", "ENTITY_FULL_UPDATE", "ENTITY_PARTIAL_UPDATE", "ENTITY_DELETE")
_PARTITION_CLAUSE = re.compile(r"""\bpartition\s*\((?>[^()'"]|'[^']*'|"[^"]*")*+\)""", re.IGNORECASE)
# Atlas itself waits this long for the rest of a split message.
_PATIENCE = 15 * MINUTE

_NO_TABLE = Skip("notification about no Hive table")
_NO_CHANGE = Skip("update of an entity that changes no lineage")
_PART = Skip("part of a split message")
_OLD_MODEL = Skip("notification in the model before Atlas 1.0")


class _Notification(Struct, rename="camel"):
    type: str
    user: str | None = None
    entities: Raw = Raw(b"null")
    entity_id: Raw = Raw(b"{}")
    entity: Raw = Raw(b"{}")


class _Update(Struct):
    entity: Entity


class State(Struct, omit_defaults=True):
    splits: Splits = field(default_factory=Splits)
    # The times of the latest message and of the first one after the latest part. Parts have none.
    clock: int = 0
    part_at: int = 0


_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class Atlas(Format[NoOptions, State]):
    method = Method.HOOK
    advice: ClassVar = {"": Advice("Atlas's hook in `hive.exec.post.hooks`")}
    capability = Capability(
        engine="hive", kinds=frozenset({Kind.INSERT, Kind.CTAS, Kind.VIEW, Kind.LOAD}), settle=5 * MINUTE
    )
    state_type = State
    framing = Framing.JSON
    file_patterns = ("*.json", "*.json.*", "*.jsonl", "*.jsonl.*", "*.ndjson", "*.ndjson.*", "*.log", "*.log.*")

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        record = copy(record)
        facts = facts_or_failure(record, "an Atlas hook message", lambda: _read(record, state))
        return [replace(fact, raw=without_packed(fact.raw)) if isinstance(fact, Failure) else fact for fact in facts]

    def pause(self, state: State) -> Iterable[Fact]:
        """Nothing may ever follow, so split messages are reported now. Late parts still complete them."""
        if state.part_at and state.clock - state.part_at > _PATIENCE:
            state.splits.forget_reported()
        return list(state.splits.report())

    def reject(self, head: str) -> str | None:
        return rejection(head, ("msgCompressionKind", "typeName", "entities"), "Atlas hook message")

    def stream_of(self, path: str) -> str:
        """The parts of a message may be in different files."""
        return "atlas"


def _read(record: Record, state: State) -> Iterator[Fact]:
    """A packed message takes the place of the record's text, so that a failure keeps it whole and can be masked."""
    text, where = record.text, record.where
    if "message" not in _decode_fields(text):
        yield from _notification(text, Observation(raw=text, where=where))
        return
    envelope = read_envelope(text)
    if envelope.is_packed:
        packed: str | None = msgspec.json.decode(envelope.message, type=str)
        assert packed is not None
        if envelope.msg_split_count > 1:
            state.part_at = 0
            is_repeat = envelope.msg_id in state.splits.finished
            packed = None if is_repeat else state.splits.add(envelope, packed, where)
        if packed is None:
            yield _PART
            yield from state.splits.make_room()
            return
        text = record.text = unpack(packed, envelope.msg_compression_kind)
        envelope = read_envelope(text)
    sent_at = _time(envelope.msg_creation_time)
    state.part_at = state.part_at or sent_at or 0
    state.clock = sent_at or state.clock
    yield from _notification(bytes(envelope.message).decode(), Observation(raw=text, where=where, ended_at=sent_at))


def _notification(text: str, sent: Observation) -> Iterable[Fact]:
    """`sent` has what the envelope says."""
    fields = _decode_fields(text)
    sent = replace(sent, basis=Basis.HOOK, engine="hive")
    if "type" not in fields and "entities" in fields:
        # The body that Atlas's REST API takes.
        return _changes(msgspec.json.decode(text, type=Entities), sent, Kind.CREATE)
    notification = msgspec.json.decode(text, type=_Notification)
    sent.user = notification.user or ""
    if notification.type in ("ENTITY_CREATE_V2", "ENTITY_FULL_UPDATE_V2"):
        kind = Kind.CREATE if "CREATE" in notification.type else Kind.ALTER
        return _changes(msgspec.json.decode(notification.entities, type=Entities), sent, kind)
    if notification.type == "ENTITY_PARTIAL_UPDATE_V2":
        old = msgspec.json.decode(notification.entity_id, type=Entity)
        return [_rename(old, msgspec.json.decode(notification.entity, type=_Update).entity, sent)]
    if notification.type == "ENTITY_DELETE_V2":
        tables = _tables(msgspec.json.decode(notification.entities, type=list[Entity]))
        drops = tuple(Write(Lineage(dataset_of(table), Kind.DROP)) for table in tables)
        return [replace(sent, writes=drops) if drops else _NO_TABLE]
    if notification.type in _OLD_TYPES and '"hive_process"' in text:
        raise BadRecord("unknown_version", "lineage in the model before Atlas 1.0 is not read")
    if notification.type in _OLD_TYPES:
        return [_OLD_MODEL]
    if notification.type.startswith(("TYPE_", "IMPORT_")):
        return [_NO_TABLE]
    message = f'the notification type "{excerpt(notification.type, 60)}" is unknown; is the topic ATLAS_HOOK?'
    raise BadRecord("unknown_version", message)


def _tables(entities: Iterable[Entity]) -> list[Entity]:
    return [each for each in entities if each.type_name == "hive_table" and each.name and not each.is_temporary]


def _rename(old: Entity, new: Entity, sent: Observation) -> Fact:
    if not (_tables([old]) and new.name) or old.name.lower() == new.name.lower():
        return _NO_CHANGE
    return replace(sent, writes=(Write(Lineage(new.name.lower(), Kind.RENAME, (dataset_of(old),))),))


def _changes(entities: Entities, sent: Observation, kind: Kind) -> list[Fact]:
    """`kind` is what happened to the tables, if the message has no process."""
    sent = replace(sent, locations=tuple(sorted(set(entities.locations()))))
    if processes := {each.guid or id(each): each for each in entities.of_type("hive_process")}.values():
        return [fact for process in processes for fact in _runs(process, entities, sent)]
    defined = [table for table in _tables(entities.entities or ()) if table.attributes]
    writes = tuple(
        Write(Lineage(dataset_of(table), kind, schema=entities.columns_of(table)))
        for table in defined
        if table.text("tableType") != "VIRTUAL_VIEW"
    )
    return [replace(sent, writes=writes) if writes else _NO_CHANGE if defined else _NO_TABLE]


def _runs(process: Entity, entities: Entities, sent: Observation) -> Iterator[Fact]:
    operation = process.text("operationType").upper()
    kind = _KINDS.get(operation, Kind.ALTER if operation.startswith("ALTER") else Kind.INSERT)
    # CREATE of an external table is a process from its location, yet moves no data.
    inputs = [] if kind in (Kind.CREATE, Kind.ALTER) else entities.related(process, "inputs")
    outputs = entities.related(process, "outputs")
    if any(each.type_name == "hive_table" and not each.name for each in (*inputs, *outputs)):
        raise BadRecord("invalid_event", "a process refers to a table that the message does not name")
    origins = _origins(process, entities)
    writes = tuple(_write(output, kind, origins, entities) for output in outputs if dataset_of(output))
    reads = tuple(Read(name) for name in sorted(set(map(dataset_of, inputs)) - {""}))
    if not (writes or reads):
        yield _NO_TABLE
        return
    executions = entities.parts_of(process, "hive_process_execution", "process")
    # Older hooks have the run's details on the process.
    for run in executions or [process]:
        query_id = run.text("queryId")
        yield replace(
            sent,
            run_id=f"{query_id} {process.text('qualifiedName')} {run.get('startTime')}" if run.get("startTime") else "",
            engine_run_id=query_id,
            producer=run.text("hostName"),
            user=run.text("userName") or sent.user,
            started_at=_time(run.get("startTime")),
            ended_at=_time(run.get("endTime")) or sent.ended_at,
            sql=_hints(run.text("queryText"), writes),
            writes=writes,
            reads=reads,
        )


def _origins(process: Entity, entities: Entities) -> dict[Column, set[Column]]:
    origins: defaultdict[Column, set[Column]] = defaultdict(set)
    for lineage in entities.parts_of(process, "hive_column_lineage", "query"):
        for output in entities.related(lineage, "outputs"):
            origins[column_of(output)].update(map(column_of, entities.related(lineage, "inputs")))
    return {column: sources for column, sources in origins.items() if sources and ("", "") not in sources}


def _write(output: Entity, kind: Kind, origins: dict[Column, set[Column]], entities: Entities) -> Write:
    target = dataset_of(output)
    columns = (Origin(name, tuple(sorted(sources))) for (table, name), sources in origins.items() if table == target)
    schema = entities.columns_of(output)
    return Write(Lineage(target, kind, columns=tuple(sorted(columns)), schema=schema, temporary=output.is_temporary))


def _hints(sql: str, writes: tuple[Write, ...]) -> Sql | None:
    """The hook lower-cases literals too, so the SQL must not give partition values."""
    if not sql:
        return None
    tables = [write.lineage.target for write in writes if not is_path(write.lineage.target)]
    schema = tables[0].partition(".")[0] if tables else ""
    return Sql(_PARTITION_CLAUSE.sub("", sql), SqlUse.HINTS, default_schema=schema)


def _time(value: Any) -> int | None:
    try:
        millis: int = msgspec.convert(value, Millis, strict=False)
    except msgspec.ValidationError:
        return None
    return millis or None
