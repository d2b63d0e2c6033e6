"""`lineage`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict
from rich.text import Text

from collectors.model.names import is_path
from linemon.cli.common import AtOption, JsonFlag, TableArgument, current_view, read_past
from linemon.cli.printing import cell, grid, show, show_json, time_json
from monitor.model.errors import UsageError
from monitor.model.words import counted, listed, moment
from monitor.reconcile.results import Verdict

if TYPE_CHECKING:
    from monitor.queries.lineage import Direction, Edge, LineageNode
    from monitor.queries.readers import Reader
    from monitor.queries.trace import Changes, Trace

app = typer.Typer()

_READERS_SHOWN = 10
_SQL_SHOWN = 200


class LineageFormat(StrEnum):
    TREE = "tree"
    JSON = "json"
    MERMAID = "mermaid"
    DOT = "dot"


@app.command()
def lineage(
    context: typer.Context,
    name: TableArgument,
    column: Annotated[str | None, typer.Option(help="Follow one column.")] = None,
    up: Annotated[bool, typer.Option("--up", help="Only what feeds it.")] = False,
    down: Annotated[bool, typer.Option("--down", help="Only its impact: what it feeds, and who reads that.")] = False,
    depth: Annotated[int | None, typer.Option(min=1, help="At most this many steps.")] = None,
    at: AtOption = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Also show what changed since then.")] = None,
    format: Annotated[LineageFormat, typer.Option(help="How to print it.")] = LineageFormat.TREE,
    as_json: JsonFlag = False,
) -> None:
    """Show what feeds a table or a column, and what it feeds.

    Each edge comes with the methods that vouch for it.
    """
    from monitor.exports import diagrams
    from monitor.queries import trace as queries
    from monitor.queries.lineage import Direction

    directions = [way for way, wanted in ((Direction.UP, up), (Direction.DOWN, down)) if wanted] or list(Direction)
    with current_view(context) as view:
        until, earlier = read_past(at, "--at", view.now), read_past(since, "--since", view.now)
        if earlier is not None and until is not None and earlier >= until:
            raise UsageError("--since must be earlier than --at")
        start = queries.find_start(view, name, column, (until, earlier))
        trace = queries.trace(view, start, directions, depth=depth, at=until)
        changes = None if earlier is None else queries.changes(view, trace, earlier, depth)
    if as_json or format is LineageFormat.JSON:
        show_json(_trace_json(trace, changes))
    elif format is LineageFormat.TREE:
        _show_trace(trace, changes)
    else:
        print((diagrams.mermaid if format is LineageFormat.MERMAID else diagrams.dot)(trace, changes))


def _show_trace(trace: Trace, changes: Changes | None) -> None:
    as_of = "" if trace.at is None else f" as of {moment(trace.at)}"
    sections = []
    for direction, edges in trace.walks.items():
        names = {edge.far_end(direction).table for edge in edges} - {trace.start.table}
        paths = sum(map(is_path, names))
        size = counted(len(names) - paths, "table") if paths < len(names) else counted(paths, "path")
        size = size if edges else "nothing known"
        heading = cell(f"{direction.title()}stream of {trace.start}{as_of}: {size}", "bold")
        sections.append([heading, *(_tree(trace, direction) if edges else ())])
    if changes:
        sections.append(list(_change_lines(changes)))
    if trace.readers:
        sections.append(list(_reader_lines(trace.readers)))
    show(Text("\n\n").join(Text("\n").join(lines) for lines in sections))
    if trace.blind_spots:
        show("", cell("Blind spots, whose gaps could hide more", "bold"), grid(("", ""), trace.blind_spots.items()))


def _tree(trace: Trace, direction: Direction) -> Iterator[Text]:
    """Each node is opened once, where it is nearest to the start. A stack, as chains can be very long."""
    onward: dict[LineageNode, list[Edge]] = defaultdict(list)
    opened_by: dict[LineageNode, Edge | None] = {trace.start: None}
    for edge in trace.walks[direction]:
        onward[edge.near_end(direction)].append(edge)
        opened_by.setdefault(edge.far_end(direction), edge)

    def branches(
        node: LineageNode, indent: str, above: frozenset[LineageNode]
    ) -> list[tuple[Edge, str, bool, frozenset[LineageNode]]]:
        return [(edge, indent, edge is onward[node][-1], above | {node}) for edge in reversed(onward[node])]

    yield _node_text(trace, trace.start)
    stack = branches(trace.start, "", frozenset())
    while stack:
        edge, indent, is_last, above = stack.pop()
        node, note = edge.far_end(direction), ""
        if node in above:
            note = "cycle"
        elif edge.is_indirect:
            note = "in a join, filter or grouping"
        elif (direction, node) in trace.cut_off:
            note = "more beyond this depth"
        elif opened_by[node] is edge:
            stack += branches(node, indent + ("   " if is_last else "│  "), above)
        elif onward[node]:
            note = "opened elsewhere in this tree"
        branch = Text(indent + ("└─ " if is_last else "├─ "), "dim")
        yield Text.assemble(
            branch, _node_text(trace, node), _methods_text(edge), (f"  ({note})" if note else "", "dim")
        )


def _node_text(trace: Trace, node: LineageNode) -> Text:
    state = trace.states.get(node.table)
    label = _path_label(trace, node.table) if is_path(node.table) else "" if state is Verdict.COVERED else state
    style = "yellow" if node.table in trace.blind_spots else "dim"
    return Text.assemble(cell(str(node).replace("\n", " ")), (f" ({label})" if label else "", style))


def _path_label(trace: Trace, path: str) -> str:
    is_end = any(edge.target.table == path for edge in trace.exports) and path != trace.start.table
    return "export path" if is_end and all(edge.source.table != path for edge in trace.edges) else "path"


def _methods_text(edge: Edge) -> Text:
    if edge.last_seen_at:
        return Text(f"  [stale, last seen {moment(edge.last_seen_at)}]", "yellow")
    return Text(f"  [{', '.join(edge.methods) or 'earlier runs'}]", "cyan")


def _change_lines(changes: Changes) -> Iterator[Text]:
    has_any = changes.added or changes.removed
    yield cell(f"{'Changes' if has_any else 'No change'} since {moment(changes.since)}", "bold")
    for sign, style, edges in (("+", "green", changes.added), ("-", "red", changes.removed)):
        for edge in edges:
            yield Text.assemble(cell(f"{sign} {edge.source} -> {edge.target}", style), _methods_text(edge))


def _reader_lines(readers: list[Reader]) -> Iterator[Text]:
    yield cell("Recent readers", "bold")
    for reader in readers[:_READERS_SHOWN]:
        times = f" {reader.count:,} times, last" if reader.count > 1 else ""
        partitions = f", partitions {listed(reader.partitions, 2)}" if reader.partitions else ""
        yield cell(
            f"{reader.user or reader.job or 'someone'} read {reader.table}{times} at {moment(reader.at)}{partitions}"
        )
        if sql := " ".join(reader.sql.split()):
            yield cell(f"  {sql[:_SQL_SHOWN]}{'…' if len(sql) > _SQL_SHOWN else ''}", "dim")
    if len(readers) > _READERS_SHOWN:
        yield cell(f"and {len(readers) - _READERS_SHOWN:,} more; see --json", "dim")


def _trace_json(trace: Trace, changes: Changes | None) -> dict[str, Any]:
    found = {
        "table": trace.start.table,
        "column": trace.start.column,
        "at": time_json(trace.at),
        "tables": [_pair(edge) for edge in trace.tables],
        "columns": [[str(source), str(target)] for source, target in trace.columns],
        "indirect": [_pair(edge) for edge in trace.edges if edge.is_indirect],
        "exports": [_pair(edge) for edge in trace.exports],
        "imports": [_pair(edge) for edge in trace.imports],
        "edges": list(map(_edge_json, trace.edges)),
        "blind_spots": list(trace.blind_spots),
        "blind_spot_reasons": trace.blind_spots,
        "readers": [asdict(reader) | {"at": time_json(reader.at)} for reader in trace.readers],
    }
    if changes:
        added, removed = list(map(_pair, changes.added)), list(map(_pair, changes.removed))
        return found | {"changes": {"since": time_json(changes.since), "added": added, "removed": removed}}
    return found


def _edge_json(edge: Edge) -> dict[str, Any]:
    staleness = {"stale": True, "last_seen_at": time_json(edge.last_seen_at)} if edge.last_seen_at else {}
    return {"from": str(edge.source), "to": str(edge.target), "methods": edge.methods} | staleness


def _pair(edge: Edge) -> list[str]:
    return [str(edge.source), str(edge.target)]
