"""Column lineage from a Spark plan, by following the `#id` of each attribute up from the scans."""

import re
from dataclasses import dataclass, field

from collectors.formats.spark.plans.scans import Scan, scan_of
from collectors.formats.spark.plans.text import Named, is_cut, lists, named_items, references, split
from collectors.formats.spark.plans.tree import PlanNode
from collectors.model.facts import Column

# The columns that a value comes from. None is unknown; empty is a constant.
Sources = frozenset[Column] | None

_SUBQUERY = re.compile(r"(?:ReusedSubquery )?Subquery ([\w-]+#\d+), \[id=#\d+\]")
_LAMBDA_VARIABLE = re.compile(r"lambda \w+#\d+")
_RELATION_COLUMNS = re.compile(r"\[[^\[\]()=]+#\d+L?\]")
_BARE_COMMA = re.compile(r",(?! )")
_PYTHON_UDFS = frozenset({"BatchEvalPython", "ArrowEvalPython"})
_SHAPING_FIELDS = ("Condition", "Left keys", "Right keys", "Join condition", "Keys", "PartitionFilters")
_SHAPING_ARGUMENTS = frozenset({"Filter", "Join"})
# Operators whose rows have the columns of their first child.
_PASS_THROUGH = re.compile(
    r"Filter|Sort|\w*Exchange|\w+QueryStage|AQEShuffleRead|AdaptiveSparkPlan|ColumnarToRow|RowToColumnar"
    r"|Coalesce|\w*Limit|Sample|WriteFiles|WholeStageCodegen|InputAdapter|Subquery\w*|View|Distinct"
    r"|Deduplicate|Repartition\w*|RebalancePartitions|ResolvedHint|CollectMetrics|WithCTE"
)


@dataclass
class _Flow:
    # Every attribute defined at or below a node, as a final aggregate refers to those under its partial.
    known: dict[int, tuple[str, Sources]] = field(default_factory=dict)
    # The node's own columns in order, if the plan shows them.
    output: list[Named] | None = None

    def define(self, attribute: Named, sources: Sources) -> None:
        self.known[attribute.id] = (attribute.name.lower(), sources)

    def sources_of(self, attribute: Named) -> Sources:
        return self.known.get(attribute.id, ("", None))[1]

    def by_position(self) -> list[Sources] | None:
        return None if self.output is None else [self.sources_of(item) for item in self.output]


@dataclass
class ColumnTrace:
    # The query's columns in order, each with its name.
    columns: list[tuple[str, Sources]]
    indirect: tuple[Column, ...]


def trace(query: PlanNode) -> ColumnTrace:
    tracer = _Tracer(query)
    try:
        flow = tracer.flow(query)
    except RecursionError:
        return ColumnTrace([], ())
    columns = [(item.name.lower(), flow.sources_of(item)) for item in flow.output or ()]
    return ColumnTrace(columns, tuple(sorted(tracer.indirect)))


def _unite(parts: list[Sources]) -> Sources:
    united: set[Column] = set()
    for part in parts:
        if part is None:
            return None
        united |= part
    return frozenset(united)


def _listed(node: PlanNode, name: str) -> list[Named] | None:
    return named_items(node.fields[name]) if name in node.fields else None


def _argument_list(node: PlanNode, position: int) -> list[Named] | None:
    found = lists(node.arguments)
    return named_items(found[position]) if -len(found) <= position < len(found) else None


class _Tracer:
    def __init__(self, query: PlanNode) -> None:
        self.indirect: set[Column] = set()
        self._subqueries = {
            found[1]: plan
            for node in query.walk()
            for text, plan in node.subqueries.items()
            if (found := _SUBQUERY.fullmatch(text)) and not text.startswith("Reused")
        }
        self._flows: dict[PlanNode, _Flow] = {}

    def flow(self, node: PlanNode) -> _Flow:
        """The caller may change the answer."""
        if scan := scan_of(node):
            flow = self._scan(node, scan)
        elif node.operator in ("ReusedExchange", "InMemoryRelation"):
            output = _listed(node, "Output") or _argument_list(node, 0)
            flow = self._renamed(output, self._shared_flow(node.children[0]))
        else:
            flow = self._operator(node, [self.flow(child) for child in node.children])
        for text in self._shaping_expressions(node):
            self.indirect.update(*filter(None, self._mentioned(text, flow)))
        return flow

    def _shared_flow(self, node: PlanNode) -> _Flow:
        if node not in self._flows:
            self._flows[node] = _Flow()
            self._flows[node] = self.flow(node)
        return self._flows[node]

    def _scan(self, node: PlanNode, scan: Scan) -> _Flow:
        # A Hive scan's partition filter may name columns that only its relation lists.
        printed = [_BARE_COMMA.sub(", ", text) for text in _RELATION_COLUMNS.findall(node.arguments)]
        listed = [item for text in printed for item in named_items(text) or ()]
        output = _listed(node, "Output")
        if output is None and printed and not is_cut(node.arguments):
            output = listed if node.operator == "HiveTableRelation" else named_items(printed[0])
        flow = _Flow(output=output)
        for item in [*listed, *(output or ())]:
            if scan.complete and item.expression is None:
                flow.define(item, frozenset((name, item.name.lower()) for name in scan.names))
        return flow

    def _operator(self, node: PlanNode, children: list[_Flow]) -> _Flow:
        operator = node.operator
        if operator == "Union":
            return self._union(children)
        if operator.endswith("Join") or operator == "CartesianProduct":
            return self._join(node, children)
        if len(children) > 1 and operator != "WithCTE":
            return _Flow(output=_listed(node, "Output"))
        flow = children[-1]
        if "Results" in node.fields:
            self._aggregate(node, flow)
        elif operator in ("Project", "InMemoryTableScan"):
            self._select(_listed(node, "Output") if "Output" in node.fields else _argument_list(node, 0), flow)
        elif operator in ("Aggregate", "TakeOrderedAndProject"):
            self._select(_argument_list(node, -1), flow)
        elif operator in ("Window", "WindowInPandas"):
            self._window(node, flow)
        elif operator == "Generate":
            self._generate(node, flow)
        elif operator == "Expand":
            self._expand(node, flow)
        elif operator in _PYTHON_UDFS:
            self._python_udfs(node, flow)
        elif _PASS_THROUGH.fullmatch(operator):
            flow.output = _listed(node, "Input") or flow.output
        else:
            flow.output = _listed(node, "Output")
        return flow

    def _select(self, items: list[Named] | None, flow: _Flow) -> None:
        defined = [(item, self._sources(item.expression, flow)) for item in items or () if item.expression]
        for item, sources in defined:
            flow.define(item, sources)
        flow.output = items

    def _aggregate(self, node: PlanNode, flow: _Flow) -> None:
        self._select(_listed(node, "Keys"), flow)
        functions = split(node.fields.get("Functions", "[]")[1:-1])
        results = _listed(node, "Aggregate Attributes") or []
        # A partial aggregate lists its buffers here, which nothing above refers to.
        if len(functions) == len(results):
            for function, result in zip(functions, results, strict=True):
                if not function.startswith(("partial_", "merge_")):
                    flow.define(result, self._sources(function, flow))
        self._select(_listed(node, "Results"), flow)

    def _window(self, node: PlanNode, flow: _Flow) -> None:
        passed = _listed(node, "Input") or flow.output
        added = _argument_list(node, 0)
        self._select(added, flow)
        flow.output = passed + added if passed is not None and added is not None else None

    def _generate(self, node: PlanNode, flow: _Flow) -> None:
        generated = _argument_list(node, -1)
        sources = self._sources(next(iter(split(node.arguments)), ""), flow)
        for item in generated or ():
            flow.define(item, sources)
        kept = _argument_list(node, 0) if len(lists(node.arguments)) > 1 else []
        is_physical = "Input" in node.fields
        flow.output = kept + generated if is_physical and kept is not None and generated else None

    def _expand(self, node: PlanNode, flow: _Flow) -> None:
        flow.output = _argument_list(node, -1)
        if flow.output is None:
            return
        rows = [split(row[1:-1]) for row in split(lists(node.arguments)[0][1:-1])]
        whole = all(len(row) == len(flow.output) for row in rows)
        columns = [
            _unite([self._sources(row[at], flow) for row in rows]) if whole else None for at in range(len(flow.output))
        ]
        for item, sources in zip(flow.output, columns, strict=True):
            flow.define(item, sources)

    def _python_udfs(self, node: PlanNode, flow: _Flow) -> None:
        calls, results = _argument_list(node, 0) or [], _argument_list(node, 1) or []
        if len(calls) == len(results):
            for call, result in zip(calls, results, strict=True):
                flow.define(result, self._sources(call.name, flow))
        flow.output = None

    def _union(self, children: list[_Flow]) -> _Flow:
        """A union's columns carry the ids of its first branch."""
        flow = _Flow(output=children[0].output)
        branches = [child.by_position() or [] for child in children]
        if flow.output and all(len(branch) == len(flow.output) for branch in branches):
            for at, item in enumerate(flow.output):
                flow.define(item, _unite([branch[at] for branch in branches]))
        return flow

    def _join(self, node: PlanNode, children: list[_Flow]) -> _Flow:
        flow, right = children[0], children[-1]
        # Both sides may hide the same ids, but only one shows each.
        shown = {item.id for item in flow.output or ()}
        flow.known.update({key: value for key, value in right.known.items() if key not in shown})
        join_type = node.fields.get("Join type") or f"{node.title} {node.arguments}"
        if "LeftSemi" not in join_type and "LeftAnti" not in join_type:
            whole = flow.output is not None and right.output is not None and "Existence" not in join_type
            flow.output = [*(flow.output or ()), *(right.output or ())] if whole else None
        return flow

    def _renamed(self, output: list[Named] | None, child: _Flow) -> _Flow:
        """The child's columns under new ids."""
        flow = _Flow(output=output)
        columns = child.by_position()
        if output is not None and columns is not None and len(output) == len(columns):
            for item, sources in zip(output, columns, strict=True):
                flow.define(item, sources)
        return flow

    def _shaping_expressions(self, node: PlanNode) -> list[str]:
        found = [node.fields[name] for name in _SHAPING_FIELDS if name in node.fields]
        if node.operator in _SHAPING_ARGUMENTS:
            found.append(node.arguments)
        elif node.operator == "Aggregate":
            found += lists(node.arguments)[:-1]
        elif node.title.startswith("Scan hive"):
            found.append(node.arguments.rpartition("]], [")[2] if "]], [" in node.arguments else "")
        return found

    def _sources(self, expression: str, flow: _Flow) -> Sources:
        return None if is_cut(expression) else _unite(self._mentioned(expression, flow))

    def _mentioned(self, expression: str, flow: _Flow) -> list[Sources]:
        """The sources of each attribute and subquery in an expression."""
        found = [self._subquery(name) for name in _SUBQUERY.findall(expression)]
        text = _LAMBDA_VARIABLE.sub("", _SUBQUERY.sub("", expression)).lower()
        name_start = len(text)
        # Backwards, to pass over the ids inside a generated name such as `sum(amount#28)#45`.
        for number, at in reversed(list(references(text))):
            if at >= name_start:
                continue
            name, sources = flow.known.get(number, ("", None))
            # The name tells an attribute from a literal that happens to hold a `#`.
            is_attribute = text.endswith(name, 0, at)
            found.append(sources if is_attribute else None)
            name_start = at - len(name) if is_attribute else at
        return found

    def _subquery(self, name: str) -> Sources:
        plan = self._subqueries.get(name)
        flow = self._shared_flow(plan) if plan else _Flow()
        # The optimizer merges like subqueries into one struct, whose fields are not followed.
        if not flow.output or flow.output[0].name == "mergedValue":
            return None
        return flow.sources_of(flow.output[0])
