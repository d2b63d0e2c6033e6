"""Boils a Spline plan down to what each of its runs needs."""

from __future__ import annotations

import re
from typing import Any

import msgspec
from msgspec import Struct

from collectors.formats.spark.jobs import job_name
from collectors.formats.spark.plans.text import QUALIFIED_TABLE, QUOTED_TABLE, jdbc_table, table_name
from collectors.formats.spark.spline.columns import ColumnGraph
from collectors.formats.spark.spline.messages import Operation, Plan, WriteOperation
from collectors.model.facts import Kind, Lineage, Read
from collectors.model.names import is_path
from collectors.model.records import BadRecord
from collectors.secrets import excerpt, mask

_KINDS = {
    "DropTableCommand": Kind.DROP,
    "CreateTableCommand": Kind.CREATE,
    "MergeIntoCommand": Kind.MERGE,
    "MergeIntoCommandEdge": Kind.MERGE,
    "UpdateCommand": Kind.UPDATE,
    "DeleteCommand": Kind.DELETE,
    "SaveIntoDataSourceCommand": Kind.DATAFRAME,
}
# Where the agent says that `count` or `collect` wrote to.
_NOWHERE = "memory://"
_QUALIFIED = re.compile(QUALIFIED_TABLE)
# The agent's own bulky entries in `extraInfo`.
_BULK = ("dataTypes", "attributes")
_EXTRA_CHARACTERS = 100_000


class PlanSummary(Struct, omit_defaults=True):
    # The plan without its graph, as JSON.
    evidence: str
    engine: str = ""
    job: str = ""
    lineage: Lineage | None = None
    reads: tuple[Read, ...] = ()
    locations: tuple[tuple[str, str], ...] = ()


def summarise(plan: Plan, default_schema: str) -> PlanSummary:
    write, reads = plan.operations.write, plan.operations.reads or []
    locations: set[tuple[str, str]] = set()

    def datasets(operation: Operation, uris: list[str]) -> list[str]:
        places = [place for uri in uris if (place := _place(uri))]
        if table := _table(operation, default_schema):
            locations.update((table, place) for place in places if is_path(place))
            return [table]
        return places

    read_names = {read.id: datasets(read, read.input_sources) for read in reads}
    inputs = tuple(sorted({name for names in read_names.values() for name in names}))
    application = plan.name or str((plan.extra_info or {}).get("appName") or "")
    summary = PlanSummary(
        evidence=_evidence(plan),
        engine="spark" if str((plan.system_info or {}).get("name")).lower() == "spark" else "",
        job=job_name(application),
    )
    if write.output_source.startswith(_NOWHERE):
        summary.reads = tuple(map(Read, inputs))
    elif targets := datasets(write, [write.output_source]):
        graph = ColumnGraph(plan, read_names)
        is_partial = graph.has_subquery or not all(read_names.values())
        summary.lineage = _lineage(targets[0], _kind(write, targets[0]), inputs, graph, is_partial)
    else:
        raise BadRecord("invalid_event", "the plan's outputSource names no table or path")
    summary.locations = tuple(sorted(locations))
    return summary


def _lineage(target: str, kind: Kind, inputs: tuple[str, ...], graph: ColumnGraph, is_partial: bool) -> Lineage:
    if kind in (Kind.DROP, Kind.CREATE):
        return Lineage(target, kind)
    if kind in (Kind.UPDATE, Kind.DELETE):
        # Their plan is only a read of the target.
        return Lineage(target, kind, inputs)
    written = graph.written()
    return Lineage(
        target,
        kind,
        inputs,
        columns=graph.origins(),
        indirect=graph.indirect(),
        schema=tuple(written) if kind is Kind.CTAS and all(written) else (),
        inputs_lost=is_partial,
    )


def _kind(write: WriteOperation, target: str) -> Kind:
    if "TableAsSelect" in write.node:
        # Only `saveAsTable` can append through this node.
        return Kind.DATAFRAME if write.append else Kind.CTAS
    if write.node == "InsertIntoHadoopFsRelationCommand" and is_path(target):
        return Kind.DATAFRAME
    return _KINDS.get(write.node, Kind.INSERT)


def _table(operation: Operation, default_schema: str) -> str:
    table = operation.param("table")
    identifier = table.get("identifier") if isinstance(table, dict) else None
    if isinstance(identifier, dict) and isinstance(identifier.get("table"), str):
        return f"{identifier.get('database') or default_schema}.{identifier['table']}".lower()
    # A connector gives any text here, such as "parquet file:/data".
    if isinstance(identifier, str) and (_QUALIFIED.fullmatch(identifier) or QUOTED_TABLE.fullmatch(identifier)):
        name = table_name(identifier)
        return "" if is_path(name) else name if "." in name else f"{default_schema}.{name}"
    return ""


def _place(uri: str) -> str:
    """Empty for what has no name, such as a query over JDBC."""
    if uri.startswith("jdbc:"):
        return jdbc_table(uri.rpartition(":")[2])
    uri = mask(uri.strip())
    if is_path(uri):
        return uri.rstrip("/") or "/"
    scheme, _, rest = uri.partition(":")
    # Spline writes such names as `kafka:topic` and `cassandra:keyspace:table`.
    return f"{scheme}:///{rest.replace(':', '/')}" if rest else uri.lower()


def _evidence(plan: Plan) -> str:
    write = plan.operations.write
    extras = {key: _bounded(value) for key, value in (plan.extra_info or {}).items() if key not in _BULK}
    fields = {
        "id": plan.id,
        "name": plan.name,
        "labels": plan.labels,
        "write": {"name": write.node, "outputSource": write.output_source, "extra": _bounded(write.extra)},
        "systemInfo": plan.system_info,
        "agentInfo": plan.agent_info,
        "extraInfo": extras,
    }
    return msgspec.json.encode({key: value for key, value in fields.items() if value}).decode()


def _bounded(value: Any) -> Any:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return value if len(text) <= _EXTRA_CHARACTERS else f"{excerpt(text, _EXTRA_CHARACTERS)}…"
