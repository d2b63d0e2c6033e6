"""The lineage that one Spark plan shows."""

from collections.abc import Iterator

from msgspec import Struct

from collectors.formats.spark.plans.columns import Sources, trace
from collectors.formats.spark.plans.connectors import Catalogs, connector_target
from collectors.formats.spark.plans.scans import Scan, inputs_of
from collectors.formats.spark.plans.targets import Target, built_in_target
from collectors.formats.spark.plans.text import is_cut, split
from collectors.formats.spark.plans.tree import PlanNode
from collectors.model.facts import NO_PARTITIONS, WRITE_KINDS, Basis, Kind, Lineage, Origin, Partitions, Status

_RUN_A_QUERY = WRITE_KINDS - {Kind.LOAD} | {Kind.VIEW}
# The plans of these kinds rewrite the target's own rows, so they scan it and carry its bookkeeping columns.
_ROW_LEVEL = frozenset({Kind.MERGE, Kind.UPDATE, Kind.DELETE})


class PlannedWrite(Struct, omit_defaults=True):
    """A write, from its execution's start to its end. Its target is empty if the plan does not name it."""

    lineage: Lineage
    partitions: Partitions = NO_PARTITIONS
    basis: Basis = Basis.EXECUTED
    location: str = ""
    keys: tuple[str, ...] = ()
    # It waits for a nested execution to show the real write.
    delegates: bool = False
    optional: bool = False
    # Its plan does not show its query, which runs as nested executions.
    opaque: bool = False
    # The execution whose plan has it, and the one whose end decides it.
    runner: int = 0
    owner: int = 0
    status: Status = Status.STARTED
    # The accumulators that will hold its number of partitions.
    counters: list[int] = []


def writes_of(plan: PlanNode, catalogs: Catalogs) -> list[PlannedWrite]:
    return [_write(node, target) for node, target in _targets(plan, catalogs)]


def _targets(plan: PlanNode, catalogs: Catalogs) -> Iterator[tuple[PlanNode, Target]]:
    stack = [plan]
    while stack:
        node = stack.pop()
        # `Execute X` may be only a frame around the command `X`, which has the arguments.
        is_frame = bool(node.children) and node.title == f"Execute {node.children[0].title}"
        if not is_frame and (target := built_in_target(node) or connector_target(node, catalogs)):
            yield node, target
        elif node.operator != "CommandResult":
            stack += reversed(node.children)


def _write(node: PlanNode, target: Target) -> PlannedWrite:
    if target.kind in _RUN_A_QUERY:
        lineage, inputs = _query_lineage(node, target)
    else:
        inputs = Scan(target.inputs)
        lineage = Lineage(target.name, target.kind, target.inputs, temporary=target.temporary)
    return PlannedWrite(
        lineage,
        target.partitions,
        _basis(inputs),
        target.location,
        target.keys,
        target.delegates,
        target.optional,
        opaque=target.kind in _RUN_A_QUERY and not node.children,
    )


def _basis(inputs: Scan) -> Basis:
    if inputs.complete:
        return Basis.EXECUTED
    return Basis.HOOK if inputs.names else Basis.WITNESS


def _query_lineage(node: PlanNode, target: Target) -> tuple[Lineage, Scan]:
    if not node.children:
        return Lineage(target.name, target.kind, temporary=target.temporary), Scan(complete=False)
    inputs = inputs_of(node)
    if target.kind in _ROW_LEVEL:
        others = tuple(name for name in inputs.names if name != target.name)
        return Lineage(target.name, target.kind, others), inputs
    traced = trace(node.children[0])
    columns = _name_columns(traced.columns, target.columns)
    if columns:
        static = target.partitions.fixed or next(iter(target.partitions.named), ())
        columns |= {key: frozenset() for key, _ in static if key not in columns}
    lineage = Lineage(
        target.name,
        target.kind,
        inputs.names,
        tuple(Origin(name, tuple(sorted(found))) for name, found in columns.items() if found is not None),
        traced.indirect,
        schema=tuple(columns),
        temporary=target.temporary,
    )
    return lineage, inputs


def _name_columns(columns: list[tuple[str, Sources]], printed: str) -> dict[str, Sources]:
    """Give the query's columns the target's names, by position."""
    own = [name for name, _ in columns]
    names = split(printed[1:-1].lower())
    if not printed or printed[1:-1].lower() == ", ".join(own):
        names = own
    elif is_cut(printed):
        # Spark renames the query's columns to the target's. The part that was printed shows whether it did.
        names = own if names[:-1] == own[: len(names) - 1] else []
    if len(set(names)) != len(columns):
        return {}
    return {name: sources for name, (_, sources) in zip(names, columns, strict=False)}
