"""Follows a Spline plan's attributes and expressions back to the columns that were read."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from collectors.formats.spark.spline.messages import Expressions, Id, Node, Operation, Plan
from collectors.model.facts import Column, Origin

# An attribute or an expression. The two may use the same ids.
_Ref = tuple[str, str]
# None is unknown, and an empty set is a constant.
_Sources = frozenset[Column] | None

_ATTRIBUTE, _EXPRESSION = "attribute", "expression"
_REF_KEYS = {"__attrId": _ATTRIBUTE, "refId": _ATTRIBUTE, "__exprId": _EXPRESSION}
# The agent does not descend into these, so what they read is nowhere in the plan.
_SUBQUERIES = ("ScalarSubquery", "ListQuery", "Exists", "LateralSubquery")
_UNKNOWN: _Ref = (_EXPRESSION, "")
_INLINE_DATA = ("LocalRelation", "OneRowRelation", "Range")


class ColumnGraph:
    def __init__(self, plan: Plan, datasets: Mapping[Id | None, list[str]]) -> None:
        """`datasets` names what each read operation reads."""
        self._write = plan.operations.write
        self._others = plan.operations.other or []
        reads = plan.operations.reads or []
        self._operations = {str(operation.id): operation for operation in (*reads, *self._others)}
        attributes = plan.attributes or _legacy_attributes(plan)
        self._names = {str(node.id): (node.name or "").lower() for node in attributes}
        self._children = {_attribute(node.id): _refs(node.child_refs) for node in attributes if node.child_refs}
        self._sources: dict[_Ref, _Sources] = {}
        self.has_subquery = False
        self._add_expressions(plan.expressions or Expressions())
        if not plan.attributes:
            self._add_legacy_projections()
        for operation in self._others:
            if operation.node in _INLINE_DATA:
                self._sources |= {_attribute(id): frozenset() for id in operation.attributes or ()}
        for read in reads:
            for id in read.attributes or ():
                name, tables = self._names.get(str(id)), datasets[read.id]
                self._sources[_attribute(id)] = frozenset((t, name) for t in tables) if name and tables else None

    def written(self) -> list[str]:
        """The names of the written columns, in order."""
        return [self._names.get(str(id), "") for id in self._output()]

    def origins(self) -> tuple[Origin, ...]:
        traced = {self._names.get(str(id)): self._trace(_attribute(id)) for id in self._output()}
        known = ((name, sources) for name, sources in traced.items() if name and sources is not None)
        return tuple(sorted(Origin(name, tuple(sorted(sources))) for name, sources in known))

    def indirect(self) -> tuple[Column, ...]:
        shaping = [[each.param("condition"), each.param("groupingExpressions")] for each in self._others]
        return tuple(sorted({column for ref in _refs(shaping) for column in self._trace(ref) or ()}))

    def _add_expressions(self, expressions: Expressions) -> None:
        self._sources |= {(_EXPRESSION, str(node.id)): frozenset() for node in expressions.constants or ()}
        for node in expressions.functions or ():
            if (node.extra or {}).get("simpleClassName") in _SUBQUERIES:
                self.has_subquery = True
            else:
                self._children[_EXPRESSION, str(node.id)] = _refs(node.child_refs)

    def _add_legacy_projections(self) -> None:
        """API 1.0 has each operation's expressions in its parameters, in the order of its output."""
        self.has_subquery |= _UNKNOWN in _refs([operation.params for operation in self._others])
        for operation in self._others:
            listed = operation.param("projectList") or operation.param("aggregateExpressions")
            output = [_attribute(id) for id in operation.attributes or ()]
            if operation.node == "Union":
                # It may reuse its first branch's attributes, which would hide the other branches.
                self._names.clear()
            elif isinstance(listed, list) and len(listed) == len(output):
                for attribute, expression in zip(output, listed, strict=True):
                    if attribute not in (children := _refs(expression)):
                        self._children[attribute] = children

    def _output(self) -> list[Id]:
        operation: Operation | None = self._write
        for _ in self._operations:
            assert operation
            operation = self._operations.get(str(operation.child_ids[0])) if operation.child_ids else None
            if operation is None:
                break
            if operation.attributes is not None:
                return operation.attributes
        return []

    def _trace(self, root: _Ref) -> _Sources:
        """Traces a column without recursion, as a chain of `withColumn` calls can be thousands deep.

        A cycle gives an unknown origin.
        """
        stack, entered = [root], set()
        while stack:
            ref = stack[-1]
            if ref in self._sources or ref not in self._children:
                stack.pop()
            elif ref not in entered:
                entered.add(ref)
                stack += (child for child in self._children[ref] if child not in entered)
            else:
                parts = [self._sources.get(child) for child in self._children[ref]]
                self._sources[ref] = None if None in parts else frozenset().union(*filter(None, parts))
        return self._sources.get(root)


def _attribute(id: Id) -> _Ref:
    return _ATTRIBUTE, str(id)


def _legacy_attributes(plan: Plan) -> list[Node]:
    try:
        return msgspec.convert((plan.extra_info or {}).get("attributes"), list[Node])
    except msgspec.ValidationError:
        return []


def _refs(value: Any) -> list[_Ref]:
    """The references at any depth of a JSON value."""
    refs = []
    for item in _objects(value):
        refs += [(kind, str(item[key])) for key, kind in _REF_KEYS.items() if item.get(key) is not None]
        if item.get("exprType") in _SUBQUERIES:
            refs.append(_UNKNOWN)
    return refs


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            yield item
            stack += item.values()
        elif isinstance(item, list):
            stack += item
