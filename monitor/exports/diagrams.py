"""A trace as Mermaid or Graphviz source. Nodes get made-up ids, so that names appear only as escaped labels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from monitor.exports.columns import ColumnNames
from monitor.model.text import escape_controls
from monitor.queries.lineage import Edge, LineageNode
from monitor.queries.trace import Changes, Trace

_MERMAID_SPECIAL = re.compile(r"[^\w .,/()=+-]|(?<![^\W_])_|_(?![^\W_])")
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})


class _Arrow(NamedTuple):
    source: str
    target: str
    label: str
    is_dashed: bool


class _Drawing:
    def __init__(self, trace: Trace, changes: Changes | None) -> None:
        added, removed = (set(changes.added), changes.removed) if changes else (set(), [])
        ends = (node for edge in (*trace.edges, *removed) for node in (edge.source, edge.target))
        self._ids = {node: f"n{at}" for at, node in enumerate(dict.fromkeys((trace.start, *ends)))}
        self._columns = ColumnNames()
        self._blind = trace.blind_spots
        self.arrows = [self._arrow(edge, "added" if edge in added else "") for edge in trace.edges]
        self.arrows += [self._arrow(edge, "removed") for edge in removed]

    def _arrow(self, edge: Edge, change: str) -> _Arrow:
        words = (
            change,
            "join or filter" if edge.is_indirect else "",
            "stale" if edge.last_seen_at else ", ".join(edge.methods),
        )
        label = ": ".join(filter(None, words))
        return _Arrow(self._ids[edge.source], self._ids[edge.target], label, edge.is_indirect or change == "removed")

    def boxes(self) -> Iterator[tuple[str, str]]:
        """Ids and labels. The start is the first."""
        return ((id, self._label(node)) for node, id in self._ids.items())

    def _label(self, node: LineageNode) -> str:
        shown = LineageNode(node.table, node.column and self._columns.of(node.table, node.column))
        return escape_controls(str(shown)) + (" (blind spot)" if node.table in self._blind else "")


def mermaid(trace: Trace, changes: Changes | None = None) -> str:
    def quoted(text: str) -> str:
        return '"' + _MERMAID_SPECIAL.sub(lambda match: f"#{ord(match[0])};", text) + '"'

    drawing = _Drawing(trace, changes)
    lines = [f"{id}[{quoted(label)}]" for id, label in drawing.boxes()]
    for arrow in drawing.arrows:
        label = f"|{quoted(arrow.label)}|" if arrow.label else ""
        lines.append(f"{arrow.source} {'-.->' if arrow.is_dashed else '-->'}{label} {arrow.target}")
    return "\n  ".join(["flowchart LR", *lines, "style n0 stroke-width:3px"])


def dot(trace: Trace, changes: Changes | None = None) -> str:
    drawing = _Drawing(trace, changes)
    lines = [f'{id} [label="{label.translate(_DOT_ESCAPES)}"];' for id, label in drawing.boxes()]
    for arrow in drawing.arrows:
        style = ", style=dashed" if arrow.is_dashed else ""
        lines.append(f'{arrow.source} -> {arrow.target} [label="{arrow.label}"{style}];')
    return "\n  ".join(["digraph lineage {", "rankdir=LR;", "node [shape=box];", *lines, "n0 [penwidth=3];"]) + "\n}"
