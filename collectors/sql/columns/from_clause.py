"""Brings a FROM clause's tables, subqueries and joins into scope."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from collectors.sql.columns.expressions import function_name, name_of
from collectors.sql.columns.reshaping import match_recognize, pivot
from collectors.sql.columns.scope import FromItem, QueryScope
from collectors.sql.columns.table_functions import elements, generated, unnest
from collectors.sql.parse.parsing import Node
from collectors.sql.relations import CONSTANT, OtherColumns, OutputColumn, Relation, Sources, fields, renamed
from collectors.sql.tokens import Part

if TYPE_CHECKING:
    from collectors.sql.columns.resolver import Resolver

_FIRST_VALUES_COLUMN = {"spark": "col", "hive": "col"}


def add(resolver: Resolver, node: Node, scope: QueryScope) -> None:
    state = resolver.state
    alias_node = node.args.get("alias")
    alias, names = "", []
    if isinstance(alias_node, exp.TableAlias):
        alias = name_of(state, alias_node.this)
        names = [name_of(state, column) for column in alias_node.columns]
    if isinstance(node, exp.Subquery) and not alias and _is_join(node.this):
        add(resolver, node.this, scope)
    elif isinstance(node, exp.MatchRecognize):
        # Later releases of sqlglot put it round its table, and earlier ones on the SELECT.
        matched = QueryScope(state, scope.parent)
        add(resolver, node.this, matched)
        match_recognize(resolver, node, matched)
        scope.add(matched.sources[0])
    else:
        source = _source(resolver, node, alias, names, scope)
        for clause in node.args.get("pivots") or ():
            source = pivot(resolver, clause, source, scope)
        scope.add(source)
    add_joins(resolver, node, scope)


def _is_join(node: Node) -> bool:
    return isinstance(node, exp.Table | exp.Subquery | exp.Unnest) and not node.args.get("with_")


def add_joins(resolver: Resolver, node: Node, scope: QueryScope) -> None:
    joins, laterals = node.args.get("joins") or [], node.args.get("laterals") or []
    # sqlglot keeps the two apart, and either may use the other's columns.
    for clause in sorted(joins + laterals, key=_place) if joins and laterals else joins or laterals:
        if isinstance(clause, exp.Join):
            _join(resolver, clause, scope)
        else:
            add(resolver, clause, scope)


def _place(node: Node) -> int:
    places = (name.meta.get("start") for name in node.find_all(exp.Identifier))
    return next((place for place in places if place is not None), 0)


def _join(resolver: Resolver, join: Node, scope: QueryScope) -> None:
    state = resolver.state
    left = scope.star
    add(resolver, join.this, scope)
    keys = [name_of(state, key) for key in join.args.get("using") or ()]
    if join.method == "NATURAL":
        right = {column.name for column in fields(state.expand(scope.sources[-1].relation))}
        keys = [column.name for column in fields(state.expand(left)) if column.name in right]
    if keys:
        resolver.reads.indirect |= scope.join_using(keys, left, join.side)
    resolver.shape([join.args.get("on"), join.args.get("match_condition")], scope)
    if join.kind in ("SEMI", "ANTI") and join.side != "RIGHT":
        scope.sources.pop()
        scope.star = left
    for clause in join.args.get("pivots") or ():
        scope.replace(pivot(resolver, clause, FromItem("", scope.star), scope))


def _source(resolver: Resolver, node: Node, alias: str, names: list[str], scope: QueryScope) -> FromItem:
    state = resolver.state
    this = node.args.get("this")
    table = ""
    if isinstance(node, exp.Unnest):
        return unnest(resolver, node, alias, names, scope)
    if isinstance(node, exp.AtIndex | exp.Pivot | exp.Alias):
        return _nested_data(resolver, node, scope)
    if isinstance(node, exp.Values):
        relation = _values(resolver, node, scope)
    elif isinstance(node, exp.Subquery):
        relation = resolver.query(node if node.args.get("with_") and not alias else this, scope.parent)
    elif isinstance(this, exp.Query):
        alias = alias or state.fold(this.alias)
        relation = resolver.query(this, scope)
    elif isinstance(this, exp.Unnest):
        return unnest(resolver, this, alias, names, scope)
    elif isinstance(node, exp.Table) and isinstance(this, exp.Identifier | exp.Dot) and not _is_call(this):
        parts = _parts(node)
        alias = alias or state.fold(*parts[-1])
        table, relation = _named(resolver, parts, alias, scope)
    elif isinstance(this, exp.Var | exp.Literal):
        relation = _files(resolver, this.name)
    else:
        call = node.args.get("rows_from") or (this if isinstance(node, _WRAPPERS) else node)
        relation = generated(resolver, call, names, scope, alias)
        return FromItem(alias or function_name(call), relation)
    if names:
        relation = renamed(relation, names, state.stored_columns)
    return FromItem(alias, relation, table)


_WRAPPERS = (exp.Table, exp.Lateral, exp.TableFromRows)


def _is_call(node: Node) -> bool:
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)


def _parts(table: Node) -> list[Part]:
    parts = [(part.name, bool(part.args.get("quoted"))) for part in table.parts]
    if table.args.get("db") == "":
        parts.insert(1, ("", False))
    if table.this.args.get("temporary") or table.this.args.get("global_"):
        parts[-1] = ("#" + parts[-1][0].lstrip("#"), False)
    return parts


def _named(resolver: Resolver, parts: list[Part], alias: str, scope: QueryScope) -> tuple[str, Relation]:
    state = resolver.state
    first = state.fold(*parts[0])
    if len(parts) == 1:
        if cte := resolver.ctes.get(first):
            resolver.reads.add(cte.reads)
            return "", cte.relation
        if first == "dual" and state.dialect.grammar in ("snowflake", "oracle", "mysql"):
            return "", []
    elif state.is_file(parts):
        return "", _files(resolver, parts[1][0])
    elif state.dialect.grammar in ("bigquery", "redshift") and _is_row(scope.source([first])):
        return "", elements(alias, scope.resolve([state.fold(*part) for part in parts]))
    table = state.table(parts)
    return table, state.read(table, resolver.reads)


def _is_row(source: FromItem | None) -> bool:
    """Tells whether a name is an earlier alias.

    In `FROM sales.sales JOIN sales.item`, the second `sales` is still a schema.
    """
    return source is not None and source.table.split(".")[-2:] != [source.alias] * 2


def _files(resolver: Resolver, location: str) -> Relation:
    path = resolver.state.location(location)
    return resolver.state.read(path, resolver.reads) if path else [OtherColumns()]


def _nested_data(resolver: Resolver, node: Node, scope: QueryScope) -> FromItem:
    """Redshift's `t.array AS item AT position` and `UNPIVOT t.object AS value AT key`."""
    state = resolver.state
    node = node.this if isinstance(node, exp.Pivot) else node
    index, node = (node.expression, node.this) if isinstance(node, exp.AtIndex) else (None, node)
    alias = name_of(state, node.args.get("alias"))
    sources = resolver.sources(node.this, scope)
    if index:
        scope.add(FromItem("", [OutputColumn(name_of(state, index), sources)]))
    return FromItem(alias, elements(alias, sources))


def _values(resolver: Resolver, node: Node, scope: QueryScope) -> Relation:
    columns: list[Sources] = []
    for row in node.expressions:
        values = row.expressions if isinstance(row, exp.Tuple) else [row]
        columns += [CONSTANT] * (len(values) - len(columns))
        for at, value in enumerate(values):
            if type(value) is not exp.Literal:
                columns[at] |= resolver.sources(value, scope)
    prefix = _FIRST_VALUES_COLUMN.get(resolver.state.dialect.family, "column")
    return [OutputColumn(f"{prefix}{at}", sources) for at, sources in enumerate(columns, 1)]
