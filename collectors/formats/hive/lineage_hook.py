"""The JSON that Hive's LineageLogger hook writes, alone or among the other lines of a log."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

import msgspec
from msgspec import Struct

from collectors.framing.log_lines import Clock, LogEntry, leading_time, read_entry, remember, resembles_entry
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
from collectors.model.format import Advice, Capability, Format, NoOptions
from collectors.model.records import Record
from collectors.model.times import MINUTE, SECOND

_EVENT_START = re.compile(
    r'\{\s*"(?:version|user|timestamp|duration|jobIds|engine|database|hash|queryText|edges|vertices)"'
)
_HOOK_FAILURE = re.compile(
    r"(?:^|[:\]-] )(Failed to log lineage graph.*"
    r"|Result schema has \d+ fields, but we don't get as many dependencies)\s*$"
)
_EXECUTING = re.compile(r"(?:Executing|Starting) command\(queryId=([^)]+)\)")
_STATISTICS = re.compile(r"compute_(?:stats|bit_vector\w{0,20})\(")
# What Hive reads from when a query has no FROM.
_DUMMY_TABLE = "_dummy_database._dummy_table"
_MAX_THREADS = 200

_OTHER_LINE = Skip("not a line of the hook")


class _Vertex(Struct, rename="camel", gc=False):
    id: int
    vertex_type: str
    vertex_id: str


class _Edge(Struct, rename="camel"):
    sources: list[int]
    targets: list[int]
    edge_type: str
    expression: str | None = None


class _Event(Struct, rename="camel"):
    edges: list[_Edge]
    vertices: list[_Vertex]
    version: str = "1.0"
    query_text: str | None = None
    database: str | None = None
    user: str | None = None
    timestamp: int | None = None
    duration: int | None = None


_decode_event = msgspec.json.Decoder(_Event, strict=False).decode


class State(Struct):
    clock: Clock = msgspec.field(default_factory=Clock)
    # The query that each thread is executing. Only a whole hive.log tells.
    query_ids: dict[str, str] = {}
    has_events: bool = False
    # If a stream has no other lines, it holds only the hook's output, and a stray line is a damaged event.
    has_other_lines: bool = False


class HiveLineage(Format[NoOptions, State]):
    method = Method.HOOK
    advice: ClassVar = {"": Advice("`LineageLogger` in `hive.exec.post.hooks`")}
    capability = Capability(engine="hive", kinds=frozenset({Kind.INSERT, Kind.CTAS, Kind.VIEW}), settle=5 * MINUTE)
    state_type = State
    file_patterns = ("*.log", "*.log.*", "*lineage*", "*.json", "*.json.*", "*.jsonl", "*.jsonl.*", "*.out")

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        line = record.text
        entry = read_entry(line, state.clock, self.settings.timezone)
        if entry and (executing := _EXECUTING.match(entry.message)):
            remember(state.query_ids, entry.thread, executing[1], _MAX_THREADS)
        elif _is_event(line, entry):
            state.has_events = True
            return (self._event(record, entry, state),)
        elif ("lineage graph" in line or "Result schema" in line) and (found := _HOOK_FAILURE.search(line)):
            # A stack trace may follow.
            state.has_other_lines = True
            return (self._failure(record, state, "hook_failed", f"the hook reported: {found[1]}"),)
        elif not line.strip():
            return (_OTHER_LINE,)
        elif not entry and _is_damaged_event(line, state):
            return (self._failure(record, state, "invalid_event", "the line is no LineageLogger event"),)
        state.has_other_lines = True
        return (_OTHER_LINE,)

    def reject(self, head: str) -> str | None:
        lines = [line for line in head.splitlines() if line.strip()]
        if not lines or any(_is_event(line, None) or resembles_entry(line) for line in lines):
            return None
        if len(lines) == 1 and not head.endswith("\n") and len(head) < 100:
            return None  # too little is written yet to tell
        return "it holds neither LineageLogger events nor the lines of a Hive log"

    def _event(self, record: Record, entry: LogEntry | None, state: State) -> Observation | Failure:
        start = _EVENT_START.search(record.text)
        if not start:
            return self._failure(record, state, "invalid_event", "the hook's line holds no event as JSON")
        try:
            event = _decode_event(_without_suffix(record.text[start.start() :]))
            if event.version.partition(".")[0] != "1":
                message = f'LineageLogger version "{event.version}" is unknown; only 1.x is read'
                return self._failure(record, state, "unknown_version", message)
            writes, reads = _lineage(event)
        except msgspec.ValidationError as error:
            return self._failure(record, state, "invalid_event", f"not a LineageLogger event: {error}")
        except msgspec.DecodeError as error:
            return self._failure(record, state, "invalid_json", f"the event is not JSON: {error}")
        started_at, ended_at = _times(event, leading_time(record.text, state.clock, self.settings.timezone))
        database = (event.database or "").lower()
        return Observation(
            raw=record.text,
            where=record.where,
            basis=Basis.HOOK,
            engine="hive",
            engine_run_id=state.query_ids.pop(entry.thread, "") if entry and entry.thread else "",
            user=event.user or "",
            started_at=started_at,
            ended_at=ended_at,
            sql=Sql(event.query_text, SqlUse.HINTS, default_schema=database) if event.query_text else None,
            writes=writes,
            reads=reads,
        )

    def _failure(self, record: Record, state: State, error: str, message: str) -> Failure:
        at = leading_time(record.text, state.clock, self.settings.timezone)
        return Failure(raw=record.text, where=record.where, error=error, message=message, at=at)


def _is_event(line: str, entry: LogEntry | None) -> bool:
    """Whether a line is an event, whole or not."""
    if "{" not in line:
        return False
    if entry and entry.logger.endswith("LineageLogger"):
        return not _HOOK_FAILURE.search(line)
    if entry and entry.logger.endswith(("Driver", "Compiler", "Executor")):
        return False  # SQL, which may quote an event
    if '"queryText"' in line or ('"edges"' in line and '"vertices"' in line):
        start = _EVENT_START.search(line)
        return start is not None and not line.endswith("'", 0, start.start())  # a literal in SQL
    return not entry and "LineageLogger" in line and ('{"version"' in line or '{\\"version\\"' in line)


def _is_damaged_event(line: str, state: State) -> bool:
    if state.has_other_lines:
        return line.startswith('{"version":"1.0"')
    return line.lstrip().startswith("{") or (state.has_events and not resembles_entry(line))


def _without_suffix(text: str) -> str:
    """Some layouts put the caller's file and line after the message."""
    return text[: text.rfind("}") + 1] or text


def _times(event: _Event, logged_at: int | None) -> tuple[int | None, int | None]:
    if not event.timestamp:
        return None, logged_at
    started_at = event.timestamp * SECOND
    if event.duration is None:
        return started_at, max(started_at, logged_at or 0)
    return started_at, started_at + max(event.duration, 0)


@dataclass
class _Target:
    inputs: set[str] = field(default_factory=set)
    indirect: set[Column] = field(default_factory=set)
    origins: defaultdict[str, set[Column]] = field(default_factory=lambda: defaultdict(set))
    # The hook gives no sources for a constant, nor for a column of a temporary table.
    unknown: set[str] = field(default_factory=set)

    def write(self, table: str) -> Write:
        known = sorted(self.origins.keys() - self.unknown)
        columns = tuple(Origin(column, tuple(sorted(self.origins[column]))) for column in known)
        inputs, indirect = tuple(sorted(self.inputs)), tuple(sorted(self.indirect))
        return Write(Lineage(table, inputs=inputs, columns=columns, indirect=indirect))


def _lineage(event: _Event) -> tuple[tuple[Write, ...], tuple[Read, ...]]:
    vertices = {vertex.id: _split(vertex) for vertex in event.vertices}
    targets: defaultdict[str, _Target] = defaultdict(_Target)
    for edge in event.edges:
        if edge.expression and _STATISTICS.search(edge.expression):
            continue
        if missing := {*edge.sources, *edge.targets} - vertices.keys():
            raise msgspec.ValidationError(f"an edge names the vertex {min(missing)}, which is not listed")
        sources = [vertices[source] for source in edge.sources]
        tables = {table for table, _ in sources} - {"", _DUMMY_TABLE}
        columns = {(table, column) for table, column in sources if column and table in tables}
        for table, column in (vertices[target] for target in edge.targets):
            target = targets[table]
            target.inputs |= tables
            if edge.edge_type == "PREDICATE":
                target.indirect |= columns
            elif tables and column:
                target.origins[column] |= columns
            else:
                target.unknown.add(column)
    result_set = targets.pop("", _Target())
    if targets:
        return tuple(targets[table].write(table) for table in sorted(targets)), ()
    return (), tuple(Read(table) for table in sorted(result_set.inputs))


def _split(vertex: _Vertex) -> Column:
    """A vertex's table and column. A column of a result set has no table, and a TABLE has no column."""
    name = vertex.vertex_id.lower()
    if vertex.vertex_type == "TABLE":
        return name, ""
    parts = name.split(".", 2)
    return (f"{parts[0]}.{parts[1]}", parts[2]) if len(parts) == 3 else ("", name)
