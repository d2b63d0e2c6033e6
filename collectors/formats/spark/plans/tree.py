"""Spark's plan descriptions as trees of nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

_PHYSICAL = "== Physical Plan ==\n"
_NUMBERED = re.compile(r"([ :|+\-]*+)(?:\* )?(.*?) \((\d+|unknown)\)(?:, Statistics\(.*\))?")
_PLAIN = re.compile(r"((?:[ :|]*[+:]- )?)(?:\*\(\d+\) |[!'])?((?:Execute )?\w++) ?(.*)")
_BLOCK = re.compile(r"\n(?<!\n\n)\n++\((\d+)\) (.*)")
_FIELD = re.compile(r"^([A-Z][A-Za-z]*(?: [A-Za-z]+){0,2})(?: ?\[\d+\])? ?: ", re.MULTILINE)
_SUBQUERY = re.compile(r"^Subquery:\d+ Hosting operator id = (\d+) Hosting Expression = (.*)\n", re.MULTILINE)
_REUSES = re.compile(r"\[Reuses operator id: (\d+)\]")
_TRUNCATED = re.compile(r"\.\.\. \d+ more characters\s*$")
_SUBQUERY_NODES = ("Subquery", "ReusedSubquery", "SubqueryBroadcast", "SubqueryAdaptiveBroadcast")


@dataclass(eq=False, repr=False)
class PlanNode:
    # The operator and what follows it on its line: "Scan parquet spark_catalog.db.t".
    title: str
    fields: dict[str, str] = field(default_factory=dict)
    children: list[PlanNode] = field(default_factory=list)
    # The plans inside its expressions, by the text that stands for each.
    subqueries: dict[str, PlanNode] = field(default_factory=dict)

    @property
    def operator(self) -> str:
        return self.title.removeprefix("Execute ").partition(" ")[0]

    @property
    def arguments(self) -> str:
        return self.fields.get("Arguments", "")

    def walk(self) -> Iterator[PlanNode]:
        """This node and all below it, parents first, each once."""
        stack, seen = [self], set()
        while stack:
            node = stack.pop()
            if node not in seen:
                seen.add(node)
                yield node
                stack += reversed([*node.children, *node.subqueries.values()])


def is_wrapper(plan: PlanNode) -> bool:
    """Whether it only returns the result of commands that have already run."""
    top = _top(plan)
    results = top.children if top.operator == "Union" else [top]
    return bool(results) and all(node.operator == "CommandResult" for node in results)


def is_command(plan: PlanNode) -> bool:
    top = _top(plan)
    return top.title.startswith("Execute ") or not (top.children or "Scan" in top.operator)


def _top(plan: PlanNode) -> PlanNode:
    while plan.operator in ("AdaptiveSparkPlan", "ResultQueryStage") and plan.children:
        plan = plan.children[0]
    return plan


class PlanInfo(msgspec.Struct, rename="camel"):
    node_name: str = ""
    simple_string: str = ""
    children: list[PlanInfo] = []
    metadata: dict[str, str] = {}


def read_plan(description: str, plan_info: bytes) -> PlanNode:
    """The richest tree that a start event gives.

    Only the `formatted` explain mode prints whole column lists. In the other modes `sparkPlanInfo` says
    as much as the text, except about commands, whose arguments it leaves out.
    """
    text = description.rpartition(_PHYSICAL)[2]
    if not _TRUNCATED.search(text[-80:]) and _BLOCK.search(text) and (tree := _formatted(text)):
        return tree
    info = msgspec.json.decode(plan_info, type=PlanInfo | None) or PlanInfo()
    if not info.children and _PHYSICAL in description and info.node_name.startswith("Execute "):
        return _plain(text) or _from_info(info)
    return _from_info(info)


def _formatted(text: str) -> PlanNode | None:
    main, *subqueries = _SUBQUERY.split(text.replace("\n===== Subqueries =====\n", "\n"))
    hosted = list(zip(subqueries[::3], subqueries[1::3], subqueries[2::3], strict=True))
    nodes: dict[str, PlanNode] = {}
    sections = [main, *(section for _, _, section in hosted)]
    root, *subquery_roots = (_numbered_tree(section.partition("\n\n")[0], nodes) for section in sections)
    for section in sections:
        _read_details(section, nodes)
    for (host, expression, _), plan in zip(hosted, subquery_roots, strict=True):
        if plan and host in nodes:
            nodes[host].subqueries[expression] = plan
    return root


def _numbered_tree(text: str, nodes: dict[str, PlanNode]) -> PlanNode | None:
    lines: list[tuple[int, PlanNode]] = []
    superseded_at: int | None = None
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip(" :|+-"))
        if superseded_at is not None and indent >= superseded_at:
            continue
        superseded_at = indent if line.endswith("== Initial Plan ==") else None
        if found := _NUMBERED.fullmatch(line):
            node = PlanNode(found[2].strip())
            # A node printed twice takes its details from one block, and its children from the first place.
            known = nodes.setdefault(found[3], node)
            node.fields, node.subqueries = known.fields, known.subqueries
            lines.append((indent, node))
    return _nest(lines)


def _read_details(text: str, nodes: dict[str, PlanNode]) -> None:
    _, *blocks = _BLOCK.split(text)
    for number, heading, body in zip(blocks[::3], blocks[1::3], blocks[2::3], strict=True):
        node = nodes.get(number)
        if node is None:
            continue
        if (reused := _REUSES.search(heading)) and reused[1] in nodes:
            node.children = [nodes[reused[1]]]
        # Arguments come last, and may hold any text, such as a view's SQL.
        body, has_arguments, arguments = body.rstrip("\n").partition("\nArguments: ")
        _, *fields = _FIELD.split(body)
        node.fields.update(zip(fields[::2], (value.rstrip("\n") for value in fields[1::2]), strict=True))
        if has_arguments:
            node.fields["Arguments"] = arguments


def _plain(text: str) -> PlanNode | None:
    lines: list[tuple[int, PlanNode]] = []
    for line in text.partition("\n\n== ")[0].rstrip().splitlines():
        found = _PLAIN.fullmatch(line)
        if found and (found[1] or not lines):
            lines.append((len(found[1]), PlanNode(found[2], {"Arguments": found[3]})))
        elif lines:
            lines[-1][1].fields["Arguments"] += f"\n{line}"
    return _nest(lines)


def _nest(lines: list[tuple[int, PlanNode]]) -> PlanNode | None:
    parents: list[tuple[int, PlanNode]] = []
    child_indent: dict[PlanNode, int] = {}
    for indent, node in lines:
        while parents and parents[-1][0] >= indent:
            parents.pop()
        if parents:
            parent = parents[-1][1]
            # A logical plan prints a node's subqueries before its children, and further in.
            if indent < child_indent.get(parent, 0):
                parent.subqueries.update({str(at): plan for at, plan in enumerate(parent.children)})
                parent.children = []
            child_indent[parent] = indent
            parent.children.append(node)
        parents.append((indent, node))
    return lines[0][1] if lines else None


def _from_info(info: PlanInfo) -> PlanNode:
    title = info.node_name.strip()
    arguments = info.simple_string.removeprefix("File").removeprefix(title).strip()
    node = PlanNode(title, {**info.metadata, "Arguments": arguments})
    for child in info.children:
        if child.node_name in _SUBQUERY_NODES:
            node.subqueries[child.simple_string] = _from_info(child)
        else:
            node.children.append(_from_info(child))
    return node
