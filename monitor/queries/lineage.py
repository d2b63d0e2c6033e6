"""Edges between tables and between columns."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from collectors.model.facts import Method
from collectors.model.names import is_path
from monitor.queries.graph import Graph
from monitor.queries.versions import Version, versions
from monitor.queries.view import View
from monitor.reconcile.results import LINEAGE_METHODS

__all__ = ["Direction", "Edge", "LineageNode", "Version", "neighbours", "versions"]


class Direction(StrEnum):
    UP = "up"
    DOWN = "down"


class LineageNode(NamedTuple):
    """A table or a path, or one of its columns."""

    table: str
    column: str | None = None

    def __str__(self) -> str:
        return self.table if self.column is None else f"{self.table}.{self.column}"


class Edge(Struct, frozen=True):
    """Data flows from `source` to `target`."""

    source: LineageNode
    target: LineageNode
    # These methods vouch for the edge. There are none if only older runs do.
    methods: tuple[Method, ...]
    # This is set for a stale edge, which no current run confirms.
    last_seen_at: int | None = None

    @property
    def is_indirect(self) -> bool:
        """The source column joins, filters or groups the target table's rows, and fills none of its columns."""
        return self.source.column is not None and self.target.column is None

    def far_end(self, direction: Direction | str) -> LineageNode:
        return self.source if direction == Direction.UP else self.target

    def near_end(self, direction: Direction | str) -> LineageNode:
        return self.target if direction == Direction.UP else self.source


def neighbours(view: View, table: str, column: str | None, direction: Direction | str) -> list[Edge]:
    """Gives what is one step from a table or a column, in order of name. Downstream includes export paths."""
    return step(Graph(view), [LineageNode(table, column)], Direction(direction), table)


def step(graph: Graph, nodes: Collection[LineageNode], direction: Direction, start: str) -> list[Edge]:
    tables = {node.table for node in nodes if node.column is None}
    columns = [node for node in nodes if node.column is not None]
    graph.load(node.table for node in nodes)
    if direction is Direction.UP:
        edges = [*_tables_up(graph, tables), *_columns_up(graph, columns)]
    else:
        edges = [*_tables_down(graph, tables, start), *_columns_down(graph, columns)]
    return sorted(edges, key=lambda edge: (str(edge.far_end(direction)), str(edge.near_end(direction))))


def _tables_up(graph: Graph, tables: Collection[str]) -> Iterator[Edge]:
    for table in tables:
        for source in graph[table].report.sources:
            if not _is_passed_through(graph, source, table):
                yield _edge(graph, source, table)


def _tables_down(graph: Graph, tables: Collection[str], start: str) -> Iterator[Edge]:
    for table, readers in graph.possible_readers(tables).items():
        for reader in readers:
            if table in graph[reader].report.sources and (
                table == start or not _is_passed_through(graph, table, reader)
            ):
                yield _edge(graph, table, reader)


def _edge(graph: Graph, source: str, target: str) -> Edge:
    report = graph[target].report
    methods = graph.vouching(source, report) if source in report.upstreams else report.methods_with_lineage
    last_seen_at = report.stale.get(source)
    return Edge(LineageNode(source), LineageNode(target), () if last_seen_at else methods, last_seen_at)


def _is_passed_through(graph: Graph, source: str, target: str) -> bool:
    """A path that only carries rows from tables to a table is shown by the edges between those tables."""
    if not is_path(source) or is_path(target):
        return False
    return bool(graph[source].link.behind) and not graph[source].report.paths


def _columns_up(graph: Graph, columns: Collection[LineageNode]) -> Iterator[Edge]:
    wanted = {_folded(node): node for node in columns}
    tables = {node.table for node in columns}
    graph.column_claims(tables)
    for table in tables:
        for source, target in column_pairs(graph, table):
            if node := wanted.get(_folded(target)):
                yield Edge(source, node, _column_methods(graph, source, target))


def _columns_down(graph: Graph, columns: Collection[LineageNode]) -> Iterator[Edge]:
    wanted = {_folded(node): node for node in columns}
    readers = set[str]().union(*graph.possible_readers({node.table for node in columns}, by_column=True).values())
    for reader, claims in graph.column_claims(readers).items():
        filling = set()
        for source, target in column_pairs(graph, reader):
            if node := wanted.get(_folded(source)):
                filling.add(node)
                yield Edge(node, target, _column_methods(graph, source, target))
        for used, methods in claims.indirect.items():
            node = wanted.get(used)
            if node and node not in filling and node.table in graph[reader].report.upstreams:
                yield Edge(node, LineageNode(reader), _in_order(methods))


def column_pairs(graph: Graph, table: str) -> Iterator[tuple[LineageNode, LineageNode]]:
    """The reconciled (source, target) pairs into a table's columns, but for those from the table itself."""
    for origin in graph[table].report.columns:
        yield from (
            (LineageNode(*source), LineageNode(table, origin.column)) for source in origin.sources if source[0] != table
        )


def _column_methods(graph: Graph, source: LineageNode, target: LineageNode) -> tuple[Method, ...]:
    claims = graph.column_claims([target.table])[target.table].direct
    column = _folded(target)[1]
    methods = set(claims.get((_folded(source), column), ()))
    if graph[source.table].report.is_view:
        # Hooks and plans name the columns behind a view.
        behind = [_folded(one) for one, into in column_pairs(graph, source.table) if _folded(into) == _folded(source)]
        methods.update(
            method for method in Method if behind and all(method in claims.get((b, column), ()) for b in behind)
        )
    return _in_order(methods)


def _folded(node: LineageNode) -> tuple[str, str]:
    return node.table, (node.column or "").lower()


def _in_order(methods: Collection[Method]) -> tuple[Method, ...]:
    """Sorts the methods. An inventory's definition of a view is named only if there is nothing else, as for tables."""
    return tuple(method for method in LINEAGE_METHODS if method in methods) or tuple(methods)
