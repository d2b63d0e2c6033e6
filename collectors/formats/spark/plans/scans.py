"""What the leaves of a Spark plan read."""

import re
from typing import NamedTuple

from collectors.formats.spark.plans.text import QUALIFIED_TABLE, QUOTED_TABLE, jdbc_table, path_name, split, table_name
from collectors.formats.spark.plans.tree import PlanNode
from collectors.model.facts import Partition, Read
from collectors.model.names import printed_partition
from collectors.model.numbers import DIGITS

# Leaves that make their own rows, or that stand for a part of the plan that is printed elsewhere.
_READS_NOTHING = frozenset(
    {"LocalTableScan", "LocalRelation", "Range", "OneRowRelation", "CTERelationRef", "ReusedSubquery"}
)
_CATALOG_RELATIONS = frozenset({"HiveTableRelation", "LogicalRelation"})
_TABLE_SCAN = re.compile(rf"(?:Scan \S+|BatchScan|MicroBatchScan) ({QUALIFIED_TABLE})")
_V2_RELATION = re.compile(rf"\] ({QUALIFIED_TABLE})(?: |$)")
_PLAIN_RELATION = re.compile(rf"({QUALIFIED_TABLE})\[")
_JDBC = re.compile(r"(?:Scan )?JDBCRelation\((.*?)\)")
_PART_FILE = re.compile(r"/part-\d+[^/]*$")
_LOCATION = re.compile(rf"\w+(?:\(({DIGITS}) paths\))? ?\[(.*)\]")
_PRUNED = re.compile(r"(?>(?s:.*?)Pruned Partitions: \[\()(.*?)\)\]\]")


class Scan(NamedTuple):
    names: tuple[str, ...] = ()
    # Whether `names` is all that it reads.
    complete: bool = True


def scan_of(node: PlanNode) -> Scan | None:
    """Gives what a node scans, or None if it takes its rows from other nodes."""
    if node.children:
        return None
    if node.operator in _READS_NOTHING or node.title == "Scan OneRowRelation":
        # The optimizer leaves an empty relation in place of tables that could give no rows.
        return Scan(complete=not node.arguments.startswith("<empty>"))
    if jdbc := _JDBC.match(node.title) or _JDBC.match(node.arguments):
        name = jdbc_table(jdbc[1])
        return Scan((name,)) if name else Scan(complete=False)
    if table := _table(node):
        return Scan((table_name(table),))
    return _files(node.fields.get("Location", ""))


def inputs_of(plan: PlanNode) -> Scan:
    scans = [scan for node in plan.walk() if (scan := scan_of(node))]
    names = {name for scan in scans for name in scan.names}
    return Scan(tuple(sorted(names)), all(scan.complete for scan in scans))


def reads_of(plan: PlanNode) -> list[Read]:
    """Gives a read for each scan, with its partitions if the plan lists them all."""
    return [
        Read(name, _pruned_partitions(node.arguments))
        for node in plan.walk()
        if (scan := scan_of(node))
        for name in scan.names
        if "/_delta_log" not in name
    ]


def _table(node: PlanNode) -> str | None:
    if node.operator in _CATALOG_RELATIONS:
        arguments = split(node.arguments.removeprefix("["))
        return next((argument for argument in arguments if QUOTED_TABLE.fullmatch(argument)), None)
    if node.operator == "Relation":
        found = _PLAIN_RELATION.match(node.arguments)
    elif node.operator == "RelationV2":
        found = _V2_RELATION.search(node.arguments)
    else:
        found = _TABLE_SCAN.fullmatch(node.title)
    return found[1] if found else None


def _files(location: str) -> Scan:
    found = _LOCATION.fullmatch(location)
    if not found:
        return Scan(complete=False)
    listed = found[2].split(", ")
    paths = [path for path in listed if "/" in path and not path.endswith("...")]
    complete = len(paths) == len(listed) == int(found[1] or len(listed))
    return Scan(tuple(sorted({path_name(_PART_FILE.sub("", path)) for path in paths})), complete)


def _pruned_partitions(arguments: str) -> tuple[Partition, ...]:
    found = _PRUNED.match(arguments)
    if not found or "..." in found[1]:
        return ()
    return tuple(printed_partition(spec) for spec in found[1].split("), ("))
