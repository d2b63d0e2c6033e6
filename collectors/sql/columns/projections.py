"""A select list's columns: their names, stars and the functions that give several."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sqlglot import exp

from collectors.model.names import fits
from collectors.sql.columns.expressions import function_name, name_of, qualifier_of
from collectors.sql.columns.scope import QueryScope
from collectors.sql.columns.table_functions import generated
from collectors.sql.parse.parsing import Node
from collectors.sql.relations import (
    UNKNOWN,
    OtherColumns,
    OutputColumn,
    Relation,
    Sources,
    fields,
    is_complete,
    without,
)
from collectors.sql.text.placeholders import HOLE

if TYPE_CHECKING:
    from collectors.sql.columns.resolver import Resolver

# Hive's and Spark's functions that give several columns from a select list.
_GENERATORS = frozenset(
    {"explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "stack"}
    | {"json_tuple", "parse_url_tuple"}
)
# sqlglot knows most other functions by a name of its own.
_NAMED_AS_WRITTEN = (exp.Anonymous, exp.Sum, exp.Count, exp.Min, exp.Max, exp.Avg, exp.Coalesce)
_ROW_PICKERS = (exp.Bracket, exp.ArrayAgg, exp.AnyValue, exp.Limit, exp.Order, exp.IgnoreNulls, exp.HavingMax)
_COLUMN_PATTERN = re.compile(r"\.[*+]|\)\?")


def project(resolver: Resolver, items: list[Node], scope: QueryScope) -> Relation:
    state = resolver.state
    relation: Relation = []
    for at, item in enumerate(items):
        if type(item) is not exp.Alias:
            relation += _unaliased(resolver, item, scope, state.dialect.unnamed.format(at).lower())
            continue
        name = name_of(state, item.args["alias"])
        value = item.args["this"]
        if type(value) is exp.Column and not value.args.get("table"):
            sources = _bare_column(resolver, value, scope)
        else:
            sources = resolver.sources(value, scope)
        relation.append(OutputColumn(name, sources))
        if state.dialect.lateral_aliases and not _holds_column(sources, name):
            scope.aliases[name] = sources
    return relation


def value_table(resolver: Resolver, value: Node, scope: QueryScope) -> Relation:
    """BigQuery's `SELECT AS VALUE x`, whose columns are the fields of x."""
    state = resolver.state
    if isinstance(value, exp.Struct):
        names = [own.this if isinstance(own, exp.PropertyEQ) else own for own in value.expressions]
        return [
            OutputColumn(
                name_of(state, name) if isinstance(name, exp.Column | exp.Identifier) else "",
                resolver.sources(own, scope),
            )
            for name, own in zip(names, value.expressions, strict=True)
        ]
    # The usual way to keep one row of each group is `ARRAY_AGG(t ORDER BY x LIMIT 1)[OFFSET(0)]`.
    row = value
    while isinstance(row, _ROW_PICKERS):
        row = row.this
    if type(row) is exp.Column and not row.table and (source := scope.source([name_of(state, row)])):
        return source.relation
    return [OtherColumns(sources=resolver.sources(value, scope))]


def aliases(resolver: Resolver, items: list[Node], relation: Relation, scope: QueryScope) -> dict[str, Sources]:
    """The select items that later clauses may name, other than those that keep a column's name."""
    named = {name_of(resolver.state, item.args["alias"]) for item in items if type(item) is exp.Alias}
    return {
        column.name: column.sources
        for column in fields(relation)
        if column.name in named and not _holds_column(column.sources, column.name)
    }


def _holds_column(sources: Sources, name: str) -> bool:
    return any(column == name for _, column in sources)


def _bare_column(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    """Resolves an unqualified column.

    In `a AS b, b AS a` the second `b` is the table's, unless the table is known to have none.
    """
    name = name_of(resolver.state, node)
    if name not in scope.aliases:
        return resolver.sources(node, scope)
    aliased = scope.aliases.pop(name)
    known = is_complete(resolver.state.expand(scope.star))
    if known or len(aliased) != 1:
        scope.aliases[name] = aliased
    sources = resolver.sources(node, scope)
    scope.aliases[name] = aliased
    return sources


def _unaliased(resolver: Resolver, item: Node, scope: QueryScope, default_name: str) -> Relation:
    state = resolver.state
    if isinstance(item, exp.Star | exp.Column | exp.Dot) and item.is_star:
        return star(resolver, item, scope)
    hive_like = state.dialect.family in ("hive", "spark")
    if type(item) is exp.Column:
        name = name_of(state, item)
        if name == HOLE:
            return [OtherColumns()]
        if hive_like and _COLUMN_PATTERN.search(name):
            return _matching(resolver, item, scope)
        return [OutputColumn(name, resolver.sources(item, scope))]
    if isinstance(item, exp.Aliases):
        return generated(resolver, item.this, [name_of(state, alias) for alias in item.expressions], scope)
    if isinstance(item, exp.QueryTransform):
        # A script is opaque: any input may reach any output.
        sources = resolver.sources(item.expressions, scope)
        schema = item.args.get("schema")
        names = [name_of(state, column) for column in schema.expressions] if schema else ["key", "value"]
        return [OutputColumn(name, sources) for name in names]
    if hive_like and function_name(item) in _GENERATORS:
        return [OtherColumns(sources=resolver.sources(item, scope))]
    if isinstance(item, exp.Columns):
        return [OtherColumns()]
    return [OutputColumn(_implicit_name(resolver, item) or default_name, resolver.sources(item, scope))]


def _implicit_name(resolver: Resolver, item: Node) -> str:
    family = resolver.state.dialect.family
    while isinstance(item, exp.Paren) or (
        family == "postgres" and isinstance(item, exp.Cast | exp.Window | exp.Filter | exp.Bracket)
    ):
        item = item.this
    if isinstance(item, exp.Column):
        return name_of(resolver.state, item)
    if isinstance(item, exp.Dot) and isinstance(item.expression, exp.Identifier):
        return name_of(resolver.state, item.expression)
    return function_name(item) if family == "postgres" and isinstance(item, _NAMED_AS_WRITTEN) else ""


def _matching(resolver: Resolver, item: Node, scope: QueryScope) -> Relation:
    """Hive's quoted regular expression, which selects the columns that match it."""
    qualifier = qualifier_of(resolver.state, item)
    source = scope.source(qualifier) if qualifier else None
    try:
        pattern = re.compile(item.name, re.IGNORECASE)
    except re.error:
        return [OtherColumns()]
    relation = resolver.state.expand(source.relation if source else scope.star)
    return [column for column in relation if isinstance(column, OtherColumns) or pattern.fullmatch(column.name)]


def star(resolver: Resolver, node: Node, scope: QueryScope) -> Relation:
    if isinstance(node, exp.Star):
        return _modified(resolver, scope.star, node, scope)
    if isinstance(node, exp.Dot):
        return _modified(resolver, [OtherColumns(sources=resolver.sources(node.this, scope))], node.expression, scope)
    qualifier = qualifier_of(resolver.state, node)
    if source := scope.source(qualifier) if qualifier else None:
        return _modified(resolver, source.relation, node.this, scope)
    # The fields of a struct.
    return _modified(
        resolver, [OtherColumns(sources=scope.resolve(qualifier) if qualifier else UNKNOWN)], node.this, scope
    )


def _modified(resolver: Resolver, relation: Relation, node: Node, scope: QueryScope) -> Relation:
    """Apply EXCEPT, ILIKE, REPLACE and RENAME."""
    state, args = resolver.state, node.args
    if excluded := args.get("except_"):
        relation = without(relation, {name_of(state, column) for column in excluded})
    if like := args.get("ilike"):
        pattern = like.name.replace("%", "*")
        relation = [
            item for item in state.expand(relation) if isinstance(item, OtherColumns) or fits(item.name, pattern)
        ]
    for item in args.get("replace") or ():
        name = name_of(state, item.args.get("alias"))
        relation = _swap(state.expand(relation), name, OutputColumn(name, resolver.sources(item.this, scope)))
    for item in args.get("rename") or ():
        old = name_of(state, item.this)
        relation = state.expand(relation)
        sources = next((own.sources for own in fields(relation) if own.name == old), None)
        sources = resolver.sources(item.this, scope) if sources is None else sources
        relation = _swap(relation, old, OutputColumn(name_of(state, item.args.get("alias")), sources))
    return relation


def _swap(relation: Relation, name: str, new: OutputColumn) -> Relation:
    if any(column.name == name for column in fields(relation)):
        return [new if isinstance(item, OutputColumn) and item.name == name else item for item in relation]
    # The column lies somewhere among the unknown ones, so it has a name and no position.
    hidden = without(relation, {name})
    gap = next((at for at, item in enumerate(hidden) if isinstance(item, OtherColumns)), None)
    return hidden if gap is None else [*hidden[: gap + 1], new, *hidden[gap:]]
