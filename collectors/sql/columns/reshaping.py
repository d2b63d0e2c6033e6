"""PIVOT, UNPIVOT and MATCH_RECOGNIZE, which make new columns out of a table's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from collectors.sql.columns.expressions import name_of
from collectors.sql.columns.scope import FromItem, QueryScope
from collectors.sql.parse.parsing import Node
from collectors.sql.relations import CONSTANT, OtherColumns, OutputColumn, Relation, Sources, renamed, without

if TYPE_CHECKING:
    from collectors.sql.columns.resolver import Resolver


def pivot(resolver: Resolver, node: Node, source: FromItem, outer: QueryScope) -> FromItem:
    state = resolver.state
    scope = QueryScope(state, outer.parent)
    scope.add(source)
    if not source.alias:
        scope.sources += outer.sources
    relation = _unpivoted(resolver, node, scope) if node.args.get("unpivot") else _pivoted(resolver, node, scope)
    alias = node.args.get("alias")
    if alias and alias.columns:
        relation = renamed(relation, [name_of(state, own) for own in alias.columns], state.stored_columns)
    return FromItem(name_of(state, alias.this) if alias else source.alias, relation)


def _pivoted(resolver: Resolver, node: Node, scope: QueryScope) -> Relation:
    state = resolver.state
    keys = node.args.get("fields") or []
    resolver.shape(keys, scope)
    spent = [*node.expressions, *(key.this for key in keys)]
    kept = without(scope.star, {name_of(state, own) for part in spent for own in part.find_all(exp.Column)})
    aggregates = [(state.fold(own.alias), resolver.sources(own, scope)) for own in node.expressions]
    values = keys[0].expressions if len(keys) == 1 else []
    if not values or any(isinstance(value, exp.PivotAny | exp.Query) for value in values):
        return [*kept, OtherColumns(sources=CONSTANT.union(*(sources for _, sources in aggregates)))]
    made = [
        OutputColumn(_pivot_name(resolver, value, aggregate, len(aggregates)), sources)
        for value in values
        for aggregate, sources in aggregates
    ]
    return [*kept, *made]


def _pivot_name(resolver: Resolver, value: Node, aggregate: str, aggregates: int) -> str:
    state = resolver.state
    family = state.dialect.family
    if value.args.get("alias"):
        label = name_of(state, value.args["alias"])
    elif family == "snowflake" and value.is_string:
        label = state.fold(f"'{value.name}'", quoted=True)
    else:
        label = ("_" if family == "bigquery" and value.is_number else "") + state.fold(value.name)
    if not aggregate or (family == "spark" and aggregates == 1):
        return label if aggregates == 1 else ""
    return f"{aggregate}_{label}" if family == "bigquery" else f"{label}_{aggregate}"


def _unpivoted(resolver: Resolver, node: Node, scope: QueryScope) -> Relation:
    state = resolver.state
    names = [name_of(state, own) for value in node.expressions for own in _members(value)]
    values: list[Sources] = [CONSTANT] * len(names)
    spent: set[str] = set()
    labels: Relation = []
    for key in node.args.get("fields") or ():
        # The label is a column's name, not its value.
        labels += [OutputColumn(name_of(state, own), CONSTANT) for own in _members(key.this)]
        for group in key.expressions:
            for at, column in enumerate(_members(group.this if group.args.get("alias") else group)[: len(names)]):
                spent.add(name_of(state, column))
                values[at] |= resolver.sources(column, scope)
    made: Relation = list(map(OutputColumn, names, values))
    return without(scope.star, spent) + (made + labels if state.dialect.family == "bigquery" else labels + made)


def _members(node: Node) -> list[Node]:
    if isinstance(node, exp.Paren):
        return [node.this]
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node]


def match_recognize(resolver: Resolver, node: Node, scope: QueryScope) -> None:
    state, args = resolver.state, node.args
    rows = scope.star
    definitions, measures = args.get("define") or [], args.get("measures") or []
    inner = QueryScope(state, scope.parent)
    inner.add(FromItem("", rows))
    # Each pattern variable is another name for the input's rows.
    variables = {name_of(state, own.args["table"]) for own in node.find_all(exp.Column) if own.table}
    inner.sources += [FromItem(variable, rows) for variable in sorted(variables)]
    keys = args.get("partition_by") or []
    resolver.shape([keys, args.get("order"), definitions], inner)
    made: Relation = [
        OutputColumn(name_of(state, own.this.args.get("alias")), resolver.sources(own.this, inner)) for own in measures
    ]
    if "ALL ROWS" in node.text("rows").upper():
        relation = rows + made
    else:
        relation = [*(OutputColumn(name_of(state, key), resolver.sources(key, inner)) for key in keys), *made]
    scope.replace(FromItem(name_of(state, args["alias"].this) if args.get("alias") else "", relation))
