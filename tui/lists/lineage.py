"""A lineage tree that is read one level at a time, as it is unfolded."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content

from collectors.model.times import MINUTE, format_age
from monitor.queries import tables
from monitor.queries.graph import Graph
from monitor.queries.lineage import Direction, Edge, LineageNode, step
from monitor.queries.view import View
from monitor.reconcile.results import Assessment
from tui import look
from tui.look import ACCENT, MUTED, WARN, text
from tui.messages import Walk
from tui.widgets.columns import Column
from tui.widgets.row_list import RowList

_Path = tuple[LineageNode, ...]

# At first, whole levels are unfolded while the tree stays this small.
_FIRST_ROWS = 18
# In a level that is wider than this, it is not looked up which rows have children.
_LOOK_AHEAD = 100
_EDGES_LAST = MINUTE


class Branch(NamedTuple):
    path: _Path
    # The root has no edge.
    edge: Edge | None
    guides: str
    sign: str
    report: Assessment = Assessment()

    @property
    def node(self) -> LineageNode:
        return self.path[-1]


class LineageTree(RowList[Branch]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "unfold", "Unfold", key_display="→"),
        Binding("left,h", "fold", "Fold", key_display="←"),
        Binding("space", "flip", "Fold or unfold", show=False),
    ]

    columns = (
        Column("Name", least=30, keep_end=True),
        Column("Edge seen by"),
        Column("Verdict"),
        Column("Gaps", least=8, optional=True),
    )

    def __init__(self, walk: Walk) -> None:
        super().__init__()
        self._start, self._direction = walk
        self.title = "Upstream" if self._direction is Direction.UP else "Downstream"
        self._unfolded: frozenset[_Path] | None = None
        self._edges: dict[LineageNode, list[Edge]] = {}
        self._edges_at = 0

    def action_unfold(self) -> None:
        if (branch := self.current) and branch.sign == "▸":
            self._set_unfolded(branch.path, True)
        elif branch and branch.sign == "▾":
            self.action_move(1)

    def action_fold(self) -> None:
        if (branch := self.current) and branch.sign == "▾":
            self._set_unfolded(branch.path, False)
        elif branch:
            self.go_to_key(branch.path[:-1])

    def action_flip(self) -> None:
        if (branch := self.current) and branch.sign in "▸▾":
            self._set_unfolded(branch.path, branch.sign == "▸")

    def on_click(self, event: events.Click) -> None:
        if event.style.meta.get("fold"):
            event.prevent_default()
            if self.go_to_pointer(event):
                self.action_flip()

    def _set_unfolded(self, path: _Path, is_unfolded: bool) -> None:
        paths = self._unfolded or frozenset()
        self._unfolded = paths | {path} if is_unfolded else paths - {path}
        self.reload()

    def items(self, view: View) -> Sequence[Branch]:
        if view.now - self._edges_at > _EDGES_LAST:
            self._edges, self._edges_at = {}, view.now
        graph = Graph(view)
        if self._unfolded is None:
            self._unfolded = self._first_unfolded(graph)
        unfolded = self._unfolded
        self._read_edges(graph, {path[-1] for path in unfolded})
        shown = {branch.node for branch in self._branches(unfolded)}
        if len(unread := shown - self._edges.keys()) <= _LOOK_AHEAD:
            self._read_edges(graph, unread)
        return list(self._branches(unfolded))

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[Branch], int]:
        found, total = super().page(view, offset, limit)
        reports = tables.reports(view, {branch.node.table for branch in found})
        return [branch._replace(report=reports.get(branch.node.table, Assessment())) for branch in found], total

    def _read_edges(self, graph: Graph, nodes: Collection[LineageNode]) -> None:
        unread = [node for node in nodes if node not in self._edges]
        found = defaultdict(list)
        for edge in step(graph, unread, self._direction, self._start.table):
            found[edge.near_end(self._direction)].append(edge)
        self._edges |= {node: found[node] for node in unread}

    def _first_unfolded(self, graph: Graph) -> frozenset[_Path]:
        unfolded: set[_Path] = set()
        level: list[_Path] = [(self._start,)]
        rows = 1
        while level and rows <= _FIRST_ROWS:
            self._read_edges(graph, {path[-1] for path in level})
            below = [(*path, edge.far_end(self._direction)) for path in level for edge in self._edges[path[-1]]]
            rows += len(below)
            if rows <= _FIRST_ROWS or not unfolded:
                unfolded.update(level)
            level = [path for path in below if path[-1] not in path[:-1]]
        return frozenset(unfolded)

    def _branches(self, unfolded: Collection[_Path]) -> Iterator[Branch]:
        waiting: list[tuple[_Path, Edge | None, str, str]] = [((self._start,), None, "", "")]
        while waiting:
            path, edge, guides, indent = waiting.pop()
            edges = self._edges.get(path[-1])
            sign = "↺" if path[-1] in path[:-1] else "·" if edges == [] else "▾" if path in unfolded else "▸"
            yield Branch(path, edge, guides, sign)
            for at, one in enumerate(reversed(edges or ()) if sign == "▾" else ()):
                corner, below = ("├─", "│ ") if at else ("└─", "  ")
                waiting.append(((*path, one.far_end(self._direction)), one, indent + corner, indent + below))

    def key(self, item: Branch) -> _Path:
        return item.path

    def node_of(self, item: Branch) -> LineageNode:
        return item.node

    def subject(self, item: Branch) -> LineageNode:
        return LineageNode(item.node.table)

    def remarks(self) -> Sequence[str]:
        is_alone = self._edges.get(self._start) == []
        return ["nothing is known to feed it" if self._direction is Direction.UP else "it feeds nothing"] * is_alone

    def cells(self, item: Branch, now: int) -> Sequence[Content]:
        node, edge = item.node, item.edge
        name = text(node.table, "" if edge else "bold")
        if node.column is not None:
            name += text(f".{node.column}", f"bold {ACCENT}")
        remark = " (cycle)" if item.sign == "↺" else " (joins or filters on it)" if edge and edge.is_indirect else ""
        sign = look.clickable(text(f"{item.sign} ", ACCENT), fold=True)
        return (
            text(item.guides, MUTED) + sign + name + text(remark, MUTED),
            _vouched_by(edge, now) if edge else Content(),
            look.verdict(item.report),
            text(", ".join(dict.fromkeys(gap.kind for gap in item.report.open_gaps)), WARN),
        )


def _vouched_by(edge: Edge, now: int) -> Content:
    if edge.last_seen_at:
        return text(f"stale: {format_age(edge.last_seen_at, now)}", WARN)
    return text(", ".join(edge.methods) or "older runs")
