"""What a job's compiled plan (`COMPILE PLAN`) says about its tables and columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import msgspec
from msgspec import Struct

from collectors.model.facts import Column, Lineage, Origin, Partitions, Write
from collectors.model.records import BadRecord
from collectors.secrets import excerpt

_KNOWN_MAJOR_VERSIONS = ("1", "2")
_QUOTED = re.compile(r"`((?:[^`]|``)*)`")
_NOT_COUNTED = ("Exchange", "Union", "Sink", "Source", "TableSourceScan", "Values")
_SAME_ROWS = frozenset(
    {"exchange", "sort", "limit", "sort-limit", "union", "deduplicate", "changelog-normalize", "sink"}
    | {"watermark-assigner", "mini-batch-assigner", "drop-update-before", "temporal-sort"}
)

# This gives, for each of a node's columns, the table columns that flow into it, or None if they are unknown.
_Fields = list[frozenset[Column] | None]


class Plan(Struct, omit_defaults=True):
    writes: list[Write]
    # The tables that have a source task, which a lookup join's does not.
    scanned: list[str] = []
    # How many of each operator it has, by the names that tasks use.
    operators: dict[str, int] = {}

    @property
    def sinks(self) -> set[str]:
        return {write.lineage.target for write in self.writes}


class _Edge(Struct):
    source: int
    target: int


class _Graph(Struct, rename="camel"):
    flink_version: str
    nodes: list[dict[str, Any]]
    edges: list[_Edge] = []


def table_name(identifier: str) -> str:
    parts = [part.replace("``", "`") for part in _QUOTED.findall(identifier)]
    return (".".join(parts) or identifier).lower()


def count_operators(names: Iterable[str]) -> Counter[str]:
    """A plan and the log name the two halves of an aggregate differently."""
    return Counter(re.sub("^(?:Local|Global)", "", name) for name in names if name not in _NOT_COUNTED)


def read_plan(text: str) -> Plan:
    """Raises BadRecord."""
    try:
        graph = msgspec.json.decode(text, type=_Graph)
        if graph.flink_version.partition(".")[0] not in _KNOWN_MAJOR_VERSIONS:
            message = (
                f"the plan is from Flink {excerpt(graph.flink_version, 20)}, and linemon reads those of 1.15 to 2.x"
            )
            raise BadRecord("unsupported_version", message)
        return _plan(graph)
    except (msgspec.ValidationError, CycleError, LookupError, TypeError, AttributeError) as error:
        raise BadRecord("invalid_plan", excerpt(f"not a compiled Flink plan: {error!r}", 300)) from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadRecord("invalid_json", f"the plan is not JSON: {error}") from error


def _plan(graph: _Graph) -> Plan:
    nodes = {node["id"]: node for node in graph.nodes}
    feeding: dict[int, list[int]] = defaultdict(list)
    for edge in graph.edges:
        feeding[edge.target].append(edge.source)
    tables: dict[int, set[str]] = {}
    fields: dict[int, _Fields] = {}
    writes = []
    for id in TopologicalSorter({id: feeding[id] for id in nodes}).static_order():
        node = nodes[id]
        tables[id] = set(_tables_read(node)).union(*(tables[source] for source in feeding[id]))
        fields[id] = _fields(node, [fields[source] for source in feeding[id]])
        if (sink := node.get("dynamicTableSink")) and "identifier" in sink["table"]:
            writes.append(_write(sink, tables[id], fields[id]))
    scanned = {name for node in graph.nodes if "scanTableSource" in node for name in _tables_read(node)}
    operators = count_operators(node.get("description", "").partition("(")[0] for node in graph.nodes)
    return Plan(writes, sorted(scanned), dict(operators))


def _tables_read(node: dict[str, Any]) -> Iterator[str]:
    for source in (node.get("scanTableSource"), node.get("temporalTable", {}).get("lookupTableSource")):
        # A table that the job's code made has no name.
        if source and "identifier" in source["table"]:
            yield table_name(source["table"]["identifier"])


def _columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    return list(table.get("resolvedTable", {}).get("schema", {}).get("columns", ()))


def _write(sink: dict[str, Any], inputs: set[str], fields: _Fields) -> Write:
    table = sink["table"]
    columns = _columns(table)
    stored = [column["name"].lower() for column in columns if column.get("kind", "PHYSICAL") == "PHYSICAL"]
    # Metadata columns follow the stored ones.
    traced = zip(stored, fields, strict=False) if len(fields) >= len(stored) else ()
    origins = tuple(Origin(name, tuple(sorted(sources))) for name, sources in traced if sources is not None)
    keys = [key.lower() for key in table.get("resolvedTable", {}).get("partitionKeys", ())]
    given = {
        key.lower(): str(value)
        for ability in sink.get("abilities") or ()
        for key, value in ability.get("partition", {}).items()
    }
    fixed = tuple((key, given[key]) for key in keys or given if key in given)
    dynamic = tuple(key for key in keys if key not in given)
    partitions = Partitions(dynamic_keys=dynamic, fixed=fixed) if dynamic else Partitions((fixed,) if fixed else ())
    return Write(Lineage(table_name(table["identifier"]), inputs=tuple(sorted(inputs)), columns=origins), partitions)


def _fields(node: dict[str, Any], inputs: list[_Fields]) -> _Fields:
    kind = re.sub(r"^(?:stream|batch)-exec-|_\d+$", "", node["type"])
    names = _field_names(node.get("outputType"))
    found: _Fields = []
    if "scanTableSource" in node:
        found = _scanned(node, names)
    elif "projection" in node and kind in ("calc", "python-calc", "async-calc"):
        found = [_united(inputs[0], _references(expression)) for expression in node["projection"]]
    elif kind in _SAME_ROWS:
        found = [_united(list(same), range(len(same))) for same in zip(*inputs, strict=False)]
    elif kind.endswith("join") and len(inputs) == 2:
        # A semi or anti join has its left side's columns alone.
        found = inputs[0] if len(inputs[0]) == len(names) else inputs[0] + inputs[1]
    elif "grouping" in node and "aggCalls" in node and "window" not in kind:
        found = _aggregated(node, inputs[0], is_merge=node.get("isMerge") or kind.startswith(("global", "incremental")))
    return found if len(found) == len(names) else [None] * len(names)


def _scanned(node: dict[str, Any], names: list[str]) -> _Fields:
    known = {column["name"] for column in _columns(node["scanTableSource"]["table"])}
    table = next(_tables_read(node), None)
    return [frozenset({(table, name.lower())}) if table and name in known else None for name in names]


def _aggregated(node: dict[str, Any], fields: _Fields, is_merge: bool) -> _Fields:
    keys, calls = [*node["grouping"], *node.get("auxGrouping", ())], node["aggCalls"]
    if not is_merge:
        return [*(_united(fields, [key]) for key in keys), *(_united(fields, call["argList"]) for call in calls)]
    # The second half's arguments refer to the first half's input. Its own input is in step with its output
    # unless a function, such as AVG, keeps several values.
    return fields if len(fields) == len(keys) + len(calls) else fields[: len(keys)] + [None] * len(calls)


def _united(fields: _Fields, positions: Iterable[int]) -> frozenset[Column] | None:
    united: frozenset[Column] = frozenset()
    for at in positions:
        if at >= len(fields) or (sources := fields[at]) is None:
            return None
        united |= sources
    return united


def _references(expression: object) -> Iterator[int]:
    if isinstance(expression, dict):
        if "inputIndex" in expression:
            yield expression["inputIndex"]
        expression = list(expression.values())
    if isinstance(expression, list):
        for part in expression:
            yield from _references(part)


def _field_names(row_type: object) -> list[str]:
    """A row type is text, such as ROW<`a` INT, `b` ROW<`c` INT>>, or an object where it has a time attribute."""
    if isinstance(row_type, dict):
        return [field["name"] for field in row_type.get("fields", ())]
    names, depth = [], 0
    for token in re.findall(r"`(?:[^`]|``)*`|'(?:[^']|'')*'|[<>]", str(row_type)):
        depth += {"<": 1, ">": -1}.get(token, 0)
        if depth == 1 and token.startswith("`"):
            names.append(token[1:-1].replace("``", "`"))
    return names
