"""The events of Kyuubi's Spark lineage plug-in, in Kyuubi's JSON log or in Spark's event log."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct

from collectors.formats.spark.event_log import SparkEventLog
from collectors.formats.spark.plans.text import QUALIFIED_TABLE, table_name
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
    Status,
    Write,
)
from collectors.model.format import Advice, Capability, Format, Framing, NoOptions, NoState
from collectors.model.names import is_path
from collectors.model.records import BadRecord, Record
from collectors.model.times import MINUTE

_TABLE = re.compile(QUALIFIED_TABLE)
_COLUMN = re.compile(r"(`[^`/]*+/[^`]*+`|.*)\.(.+)", re.DOTALL)
_COUNT, _INLINE_DATA, _SUBQUERY = "__count__", "__local__", ".__subquery__"
_OWN_KEYS = {"executionId", "eventTime", "exception"}
# One of these is in each of Spark's and Kyuubi's other events.
_OTHER_KEYS = ("Event", "eventType", "statementId", "sessionId", "applicationId")

_OTHER_EVENT = Skip("event that is not about lineage")
_NO_TABLES = Skip("statement that touches no table")


class _ColumnLineage(Struct, rename="camel"):
    column: str
    original_columns: list[str]


class _Lineage(Struct, rename="camel"):
    input_tables: list[str]
    output_tables: list[str]
    column_lineage: list[_ColumnLineage] = []


class _Event(Struct, rename="camel"):
    event_time: Millis
    lineage: _Lineage | None = None
    exception: Any = None


_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_event = msgspec.json.Decoder(_Event, strict=False).decode


class Kyuubi(Format[NoOptions, NoState]):
    method = Method.HOOK
    advice: ClassVar = {"": Advice("Kyuubi's listener in `spark.sql.queryExecutionListeners`")}
    # Before 1.11 the inputs are only the tables that columns come from.
    capability = Capability(
        engine="spark",
        kinds=frozenset({Kind.INSERT, Kind.CTAS}),
        failed_runs=True,
        join_only_inputs=False,
        settle=5 * MINUTE,
    )
    default_dialect = "spark"
    framing = Framing.JSON
    file_patterns = ("*.json", "*.json.*", "*.jsonl", "*.jsonl.*", *SparkEventLog.file_patterns)

    def decode(self, record: Record, state: NoState) -> Iterable[Fact]:
        return facts_or_failure(record, "a Kyuubi lineage event", lambda: _read(record))

    def reject(self, head: str) -> str | None:
        return rejection(head, ("executionId", "lineage", *_OTHER_KEYS), "event of Kyuubi or Spark")


def _read(record: Record) -> Iterator[Fact]:
    if not _is_about_lineage(_decode_fields(record.text)):
        yield _OTHER_EVENT
        return
    event = _decode_event(record.text)
    # Its executionId counts within an application that it does not name, so the text tells runs apart.
    run = Observation(raw=record.text, where=record.where, basis=Basis.HOOK, engine="spark", ended_at=event.event_time)
    if event.exception is not None:
        run.status = Status.FAILED
    elif event.lineage is None:
        message = 'the plug-in could not work out the lineage; the driver logs "columns lineage failed" and the cause'
        yield Failure(raw=record.text, where=record.where, error="hook_failed", message=message, at=event.event_time)
        return
    elif writes := tuple(_writes(event.lineage)):
        run.writes = writes
    elif inputs := _datasets(event.lineage.input_tables):
        run.reads = tuple(map(Read, inputs))
    else:
        yield _NO_TABLES
        return
    yield run


def _is_about_lineage(fields: dict[str, Raw]) -> bool:
    name = bytes(fields.get("Event") or fields.get("eventType") or b"")
    if b"operationlineage" in name.lower().replace(b"_", b"") or (not name and "lineage" in fields):
        return True
    if any(key in fields for key in _OTHER_KEYS):
        return False
    if fields.keys() <= _OWN_KEYS:
        return True  # its empty fields were left out
    raise BadRecord("invalid_event", "not an event of Kyuubi or Spark")


def _writes(lineage: _Lineage) -> Iterator[Write]:
    inputs = _datasets(lineage.input_tables)
    targets = [spelled for spelled in dict.fromkeys(lineage.output_tables) if _dataset(spelled)]
    for target in targets:
        own = [each for each in lineage.column_lineage if each.column.startswith(f"{target}.")]
        traced = {each.column[len(target) + 1 :].lower(): _sources(each.original_columns) for each in own}
        columns = tuple(Origin(name, sources) for name, sources in sorted(traced.items()) if sources is not None)
        yield Write(Lineage(_dataset(target), inputs=inputs, columns=columns, inputs_shared=len(targets) > 1))


def _sources(spelled: list[str]) -> tuple[Column, ...] | None:
    """None is unknown: the plug-in lists nothing for a constant and for a source that it lost alike."""
    sources = set()
    for each in spelled:
        table, column = match.groups() if (match := _COLUMN.fullmatch(each)) else ("", each)
        if column == _COUNT or table == _INLINE_DATA:
            continue
        if not (dataset := _dataset(table)):
            return None
        sources.add((dataset, column.lower()))
    return tuple(sorted(sources)) if spelled else None


def _datasets(spelled: list[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(_dataset, spelled)) - {""}))


def _dataset(spelled: str) -> str:
    """Gives the dataset's name.

    It is "" for a marker, and for a piece that the plug-in cut from a column with a dot in its name, such as `round(x,
    1`.
    """
    spelled = spelled.removesuffix(_SUBQUERY)
    if spelled.startswith("`") or _TABLE.fullmatch(spelled):
        return table_name(spelled)
    return spelled.rstrip("/") if is_path(spelled) else ""
