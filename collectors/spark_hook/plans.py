"""Follows columns through the JSON of an analyzed plan."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator

from collectors.spark_hook.model import Column, Dataset, Flow

_MAKES_OWN_ROWS = ("LocalRelation", "OneRowRelation", "Range")
_SHAPING_FIELDS = ("condition", "groupingExpressions", "partitionSpec", "orderSpec")
_LEFT_ONLY_JOINS = ("LeftSemi$", "LeftAnti$")


def trace_plan(nodes: list[Any], datasets_of: Callable[[int], list[Dataset]]) -> Flow:
    """`datasets_of` names what a leaf reads, which the JSON leaves out, given its first column's id."""
    tracer = _Tracer(datasets_of)
    tracer.flow.columns = tracer.columns_of(_tree(iter(nodes)), {})
    return tracer.flow


def _tree(nodes: Iterator[Any]) -> Any:
    """Spark lists a tree's nodes parent first, each with the number of its children."""
    node = next(nodes)
    return {**node, "below": [_tree(nodes) for _ in range(node["num-children"])]}


def _class_of(node: Any) -> str:
    return str(node["class"]).rpartition(".")[2]


def _united(columns: Iterable[Column | None]) -> frozenset[tuple[Dataset, str]] | None:
    sources: set[tuple[Dataset, str]] = set()
    for column in columns:
        if column is None or column.sources is None:
            return None
        sources |= column.sources
    return frozenset(sources)


def _attributes(listed: Any) -> list[Column]:
    return [Column(each[0]["exprId"]["id"], each[0]["name"], None) for each in listed or ()]


def _fed_by(columns: list[Column], feeds: list[list[Column]]) -> list[Column]:
    """Each column takes its value from those in the same position."""
    if any(len(feed) != len(columns) for feed in feeds):
        return [column._replace(sources=None) for column in columns]
    return [column._replace(sources=_united(feed[at] for feed in feeds)) for at, column in enumerate(columns)]


def _expanded(columns: list[Column], below: list[Column]) -> list[Column]:
    """ROLLUP and its kin copy their input by position, and add the grouping's id. UNPIVOT does not."""
    if [column.name for column in columns[: len(below)]] == [column.name for column in below]:
        added = [column._replace(sources=frozenset()) for column in columns[len(below) :]]
        return _fed_by(columns[: len(below)], [below]) + added
    known = {column.id: column for column in below}
    return [known.get(column.id, column) for column in columns]


class _Tracer:
    def __init__(self, datasets_of: Callable[[int], list[Dataset]]) -> None:
        self._datasets_of = datasets_of
        self._definitions: dict[int, Any] = {}
        self._defined: dict[int, list[Column]] = {}
        self.flow = Flow()

    def columns_of(self, node: Any, outer: dict[int, Column]) -> list[Column]:
        kind = _class_of(node)
        if kind == "View" and not node["isTempView"]:
            return self._view(node)
        if kind == "WithCTE":
            self._definitions.update({each["id"]: each for each in node["below"][:-1]})
            return self.columns_of(node["below"][-1], outer)
        if kind == "CTERelationRef":
            return self._reference(node, outer)
        if not node["below"]:
            return self._leaf(node)
        below = []
        scope = dict(outer)
        for child in node["below"]:
            # The right side of a lateral join sees the left.
            below.append(self.columns_of(child, scope))
            scope.update({column.id: column for column in below[-1]})
        for name in _SHAPING_FIELDS:
            self._note_indirect(self._used(node.get(name), scope))
        return self._operator(kind, node, below, scope)

    def _operator(self, kind: str, node: Any, below: list[list[Column]], scope: dict[int, Column]) -> list[Column]:
        if kind in ("Project", "Aggregate"):
            return self._computed(node.get("projectList") or node.get("aggregateExpressions"), scope)
        if kind == "Window":
            return below[0] + self._computed(node["windowExpressions"], scope)
        if kind == "Generate":
            sources = _united(self._used(node["generator"], scope))
            return below[0] + [column._replace(sources=sources) for column in _attributes(node["generatorOutput"])]
        if kind in ("Union", "Intersect"):
            return _fed_by(below[0], below)
        if kind == "Except":
            self._note_indirect(below[1])
            return below[0]
        if kind == "Join":
            left_only = node["joinType"].get("object", "").endswith(_LEFT_ONLY_JOINS)
            return below[0] if left_only else below[0] + below[1]
        if kind == "LateralJoin":
            return below[0] + self.columns_of(_tree(iter(node["right"][0]["plan"])), scope)
        if kind == "Expand":
            return _expanded(_attributes(node["output"]), below[0])
        # Any other operator either passes its input on, or runs the user's code, which cannot be seen into.
        self._used([value for name, value in node.items() if name != "below"], scope)
        if "output" in node or len(below) > 1 or kind.startswith("UnionLoop"):
            return _attributes(node.get("output"))
        return below[0]

    def _leaf(self, node: Any) -> list[Column]:
        columns = _attributes(node.get("output") or [*node.get("dataCols", ()), *node.get("partitionCols", ())])
        if _class_of(node) in _MAKES_OWN_ROWS:
            return [column._replace(sources=frozenset()) for column in columns]
        return self._read(self._datasets_of(columns[0].id) if columns else [], columns)

    def _view(self, node: Any) -> list[Column]:
        """A view is named as the SQL names it. What lies below it is the view's own lineage."""
        name = node["desc"]["identifier"]
        columns = _Tracer(lambda _: []).columns_of(node["below"][0], {})
        return self._read([Dataset(f"{name['database']}.{name['table']}")], columns)

    def _read(self, datasets: list[Dataset], columns: list[Column]) -> list[Column]:
        self.flow.inputs.update(datasets)
        return [each._replace(sources=frozenset((d, each.name) for d in datasets) or None) for each in columns]

    def _reference(self, node: Any, outer: dict[int, Column]) -> list[Column]:
        """A common table expression counts only where it is used."""
        id = node["cteId"]
        if id not in self._defined and id in self._definitions:
            self._defined[id] = []  # a recursive one meets itself
            self._defined[id] = self.columns_of(self._definitions[id], outer)
        return _fed_by(_attributes(node["output"]), [self._defined.get(id, [])])

    def _computed(self, expressions: Any, scope: dict[int, Column]) -> list[Column]:
        return [
            Column(each[0].get("exprId", {}).get("id", -1), each[0].get("name", ""), _united(self._used(each, scope)))
            for each in expressions or ()
        ]

    def _used(self, expressions: Any, scope: dict[int, Column]) -> list[Column | None]:
        """The columns whose values an expression, or a list of them, depends on."""
        if not isinstance(expressions, list) or not expressions:
            return []
        if isinstance(expressions[0], dict) and "num-children" in expressions[0]:
            return list(self._used_in(_tree(iter(expressions)), scope))
        return [column for each in expressions for column in self._used(each, scope)]

    def _used_in(self, expression: Any, scope: dict[int, Column]) -> Iterator[Column | None]:
        kind = _class_of(expression)
        if kind == "AttributeReference":
            yield scope.get(expression["exprId"]["id"])
        elif kind == "OuterReference":
            yield from self._used(expression["e"], scope)
        elif isinstance(expression.get("plan"), list):
            selected = self.columns_of(_tree(iter(expression["plan"])), scope)
            yield from () if kind == "Exists" else selected
        else:
            for child in expression["below"]:
                yield from self._used_in(child, scope)

    def _note_indirect(self, columns: Iterable[Column | None]) -> None:
        self.flow.indirect.update(source for column in columns if column for source in column.sources or ())
