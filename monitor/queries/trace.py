"""Traces all that feeds a table or a column and all that it feeds, and says where the answer may be incomplete."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from msgspec import Struct

from collectors.model.facts import Method
from collectors.model.names import is_path
from monitor.model.errors import UsageError
from monitor.model.words import moment
from monitor.queries import tables
from monitor.queries.graph import Graph
from monitor.queries.lineage import Direction, Edge, LineageNode, column_pairs, step
from monitor.queries.readers import Reader, recent_readers
from monitor.queries.view import View
from monitor.reconcile.results import Absence, Assessment, Gap, GapKind, Verdict

_ALL_COLUMNS = re.compile(r"(?:select|distinct|,|\.)\s*\*", re.IGNORECASE)


class Trace(Struct, kw_only=True):
    start: LineageNode
    # None stands for now.
    at: int | None
    # The walk in each direction that was asked for, nearest edges first.
    walks: dict[Direction, list[Edge]]
    # The depth ended the walk at these nodes, though it could have gone on.
    cut_off: set[tuple[Direction, LineageNode]]
    # The walks' edges between tables and between columns, whichever of the two they went by.
    tables: list[Edge]
    columns: list[tuple[LineageNode, LineageNode]]
    # These edges lead to a path or a topic.
    exports: list[Edge]
    # These edges lead from a path or a topic to a table.
    imports: list[Edge]
    # The verdict of each table on the way, or why it has none.
    states: dict[str, Verdict | Absence | None]
    # This maps each table whose gaps could hide more lineage to the reason.
    blind_spots: dict[str, str]
    readers: list[Reader]

    @property
    def edges(self) -> list[Edge]:
        return list(dict.fromkeys(edge for walk in self.walks.values() for edge in walk))


class Changes(Struct):
    since: int
    added: list[Edge]
    removed: list[Edge]


def find_start(view: View, table: str, column: str | None, times: Iterable[int | None] = (None,)) -> LineageNode:
    """Finds a table or column under any spelling.

    A column must have existed at one of these times. Raises UsageError, with near matches.
    """
    name, now = tables.table(view, table).name, Graph(view)
    graphs = [now if at is None else Graph(view, at) for at in times]
    if graphs[0][name].report.absence is Absence.RENAMED:
        name = graphs[0][name].link.same_as
    if column is None:
        return LineageNode(name)
    known = {each.lower(): each for graph in (*graphs, now) for each in _columns_of(graph, name)}
    wanted = column.strip('`" ').lower()
    if wanted in known:
        return LineageNode(name, known[wanted])
    near = get_close_matches(wanted, known) or [each for each in known if wanted in each][:3]
    if near:
        raise UsageError(f'{name} has no column "{column}"; did you mean {", ".join(near)}?')
    has = f"it has {', '.join(list(known)[:30])}" if known else "no source has named its columns"
    raise UsageError(f'{name} has no column "{column}"; {has}')


def _columns_of(graph: Graph, table: str) -> Iterator[str]:
    """Lists a table's columns. Without an inventory, they may be known only from the statements that read it."""
    report = graph[table].report
    yield from (origin.column for origin in report.columns)
    yield from report.columns_without_origin
    for claims in graph.column_claims(graph.possible_readers([table], by_column=True)[table]).values():
        used = (*(source for source, _ in claims.direct), *claims.indirect)
        yield from (column for name, column in used if name == table)


def trace(
    view: View, start: LineageNode, directions: Iterable[Direction], *, depth: int | None = None, at: int | None = None
) -> Trace:
    graph = Graph(view, at)
    walked = {direction: _walk(graph, start, direction, depth) for direction in directions}
    walks = {direction: edges for direction, (edges, _) in walked.items()}
    reached = {way: {start, *(edge.far_end(way) for edge in edges)} for way, edges in walks.items()}
    on_the_way = sorted({node.table for nodes in reached.values() for node in nodes})
    graph.load(on_the_way)

    edges = [edge for walk in walks.values() for edge in walk]
    between = _between_tables(edges)
    return Trace(
        start=start,
        at=at,
        walks=walks,
        cut_off={(direction, node) for direction, (_, left) in walked.items() for node in left},
        tables=[edge for edge in between if not is_path(edge.target.table) and not is_path(edge.source.table)],
        imports=[edge for edge in between if is_path(edge.source.table) and not is_path(edge.target.table)],
        columns=sorted(_columns_along(graph, start, walks)),
        exports=[edge for edge in between if is_path(edge.target.table)],
        states={name: graph[name].report.verdict or graph[name].report.absence for name in on_the_way},
        blind_spots=dict(sorted(spot for way, nodes in reached.items() for spot in _blind_spots(graph, nodes, way))),
        readers=_readers(graph, reached[Direction.DOWN]) if Direction.DOWN in reached else [],
    )


def changes(view: View, later: Trace, since: int, depth: int | None) -> Changes:
    """Edges whose ends stayed the same did not change, whoever vouches for them."""
    graph = Graph(view, since)
    before = {(e.source, e.target): e for way in later.walks for e in _walk(graph, later.start, way, depth)[0]}
    after = {(edge.source, edge.target): edge for edge in later.edges}
    return Changes(
        since,
        added=[edge for ends, edge in after.items() if ends not in before],
        removed=[edge for ends, edge in before.items() if ends not in after],
    )


def _walk(
    graph: Graph, start: LineageNode, direction: Direction, depth: int | None
) -> tuple[list[Edge], set[LineageNode]]:
    """The edges, and the nodes at the depth's limit that have more."""
    edges: list[Edge] = []
    seen, frontier, level = {start}, {start}, 0
    while frontier:
        found = step(graph, frontier, direction, start.table)
        if level == depth:
            return edges, {edge.near_end(direction) for edge in found}
        edges += found
        frontier = {edge.far_end(direction) for edge in found if not edge.is_indirect} - seen
        seen |= frontier
        level += 1
    return edges, set()


def _between_tables(edges: Iterable[Edge]) -> list[Edge]:
    methods: dict[tuple[str, str], list[Method]] = defaultdict(list)
    last_seen = {}
    for edge in edges:
        methods[edge.source.table, edge.target.table] += edge.methods
        last_seen[edge.source.table, edge.target.table] = edge.last_seen_at
    return [
        Edge(LineageNode(source), LineageNode(target), tuple(dict.fromkeys(named)), last_seen[source, target])
        for (source, target), named in sorted(methods.items())
    ]


def _columns_along(
    graph: Graph, start: LineageNode, walks: dict[Direction, list[Edge]]
) -> set[tuple[LineageNode, LineageNode]]:
    if start.column is not None:
        return {(edge.source, edge.target) for walk in walks.values() for edge in walk if not edge.is_indirect}
    found = set()
    for direction, walk in walks.items():
        sources = {edge.source.table for edge in walk}
        for table in {edge.target.table for edge in walk}:
            pairs = column_pairs(graph, table)
            found |= {pair for pair in pairs if direction is Direction.UP or pair[0].table in sources}
    return found


def _blind_spots(graph: Graph, nodes: set[LineageNode], direction: Direction) -> Iterator[tuple[str, str]]:
    names = {node.table for node in nodes}
    for name in names:
        if doubt := _doubt(graph[name].report):
            yield name, doubt
    if direction is Direction.UP:
        for node in nodes:
            report = graph[node.table].report
            if report.upstreams and (node.column or "").lower() in map(str.lower, report.columns_without_origin):
                yield node.table, f"the origin of its column {node.column} is unknown"
        return
    by_column = {node.table for node in nodes if node.column is not None}
    for table, readers in graph.possible_readers(names, by_column=True).items():
        for reader in readers:
            report = graph[reader].report
            if table in report.upstreams:
                if table in by_column and (report.columns_without_origin or not report.columns):
                    yield reader, f"it reads {table}, and not all of its columns have a known origin"
            elif table in report.stale and table in by_column:
                yield reader, f"it read {table} when it was last written that way, at {moment(report.stale[table])}"
            elif reader not in names and (says := _unconfirmed(report, table)):
                yield reader, f"{' and '.join(says)} lineage has it read {table}, which no current run confirms"


def _unconfirmed(report: Assessment, table: str) -> list[str]:
    """The methods that claim an edge which reconciling did not believe, or has no run for."""
    if report.absence in (Absence.DROPPED, Absence.EXCLUDED) or (report.upstreams and not report.gaps):
        return []
    return [method for method, account in report.methods.items() if table in account.upstreams]


def _doubt(report: Assessment) -> str:
    # An accepted gap hides as much as an open one.
    if hiding := [gap for gap in report.gaps if _may_hide_tables(gap)]:
        return "; ".join(f"{gap.kind}: {gap.detail}" for gap in hiding)
    return "it was just written, and its lineage has yet to arrive" if report.verdict is Verdict.PENDING else ""


def _may_hide_tables(gap: Gap) -> bool:
    if gap.kind is GapKind.MISSING_PARTITIONS:
        return sum(run is not None for run in gap.probable_runs) < len(gap.partitions)
    return gap.kind not in (GapKind.MISSING_COLUMNS, GapKind.CATALOG_DRIFT)


def _readers(graph: Graph, nodes: set[LineageNode]) -> list[Reader]:
    columns: dict[str, set[str | None]] = defaultdict(set)
    for node in nodes:
        columns[node.table].add(node.column)
    found = recent_readers(graph.view, columns, graph.at)
    return [reader for reader in found if any(_may_use(reader.sql, column) for column in columns[reader.table])]


def _may_use(sql: str, column: str | None) -> bool:
    """A read's columns are not stored, so only SQL that has neither the name nor a star rules one out."""
    if column is None or not sql or _ALL_COLUMNS.search(sql):
        return True
    return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", sql, re.IGNORECASE) is not None
