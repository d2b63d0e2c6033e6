"""The columns whose values flow into an expression."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlglot import exp

from collectors.model.facts import Column
from collectors.model.numbers import whole_number
from collectors.sql.columns.scope import FromItem, QueryScope, variable_sources
from collectors.sql.parse.parsing import Node
from collectors.sql.relations import CONSTANT, UNKNOWN, OutputColumn, Sources, every_source
from collectors.sql.state import ScriptState

if TYPE_CHECKING:
    from collectors.sql.columns.resolver import Resolver

# sqlglot's nodes hold their children untyped.

_LEAVES = frozenset(
    {exp.Literal, exp.Identifier, exp.DataType, exp.Null, exp.Boolean, exp.Var, exp.JSONPath, str, bool}
)
_NAMED = (exp.Column, exp.ColumnDef, exp.Pseudocolumn)
_DATE_PARTS = frozenset(
    {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}
)
_RANKS = frozenset({"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"})
# Functions whose first argument is a unit, which sqlglot may take for a column.
_UNIT_FIRST = frozenset({"timestampadd", "timestampdiff", "dateadd", "datediff", "date_part", "datepart"})


def name_of(state: ScriptState, node: Node) -> str:
    if type(node) in _NAMED:
        node = node.args["this"]
    if type(node) is exp.Identifier:
        args = node.args
        name: str = args["this"]
        return state.fold(name, quoted=True) if args.get("quoted") else name.lower()
    return state.fold(node.name) if node else ""


def qualifier_of(state: ScriptState, column: Node) -> list[str]:
    args = column.args
    if not args.get("table"):
        return []
    if not args.get("db"):
        return [name_of(state, args["table"])]
    return [name_of(state, args[key]) for key in ("catalog", "db", "table") if args.get(key)]


def function_name(node: Node) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return str(node.sql_name()).lower() if isinstance(node, exp.Func) else ""


def sources_of(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    """Takes a node or a list of them. It keeps its own stack, as a chain of ORs may be thousands deep."""
    if type(node) is exp.Column:
        return _column(resolver, node, scope)
    found: set[Column] = set()
    stack = [node]
    while stack:
        node = stack.pop()
        kind = type(node)
        if kind in _LEAVES:
            continue
        if special := _SPECIAL.get(kind):
            found |= special(resolver, node, scope)
        elif kind is list:
            stack += node
        elif isinstance(node, exp.Expr):
            stack += filter(None, node.args.values())
    return frozenset(found)


def _column(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    state = resolver.state
    this = node.args.get("this")
    qualifier = qualifier_of(state, node)
    if type(this) is exp.Identifier:
        name = name_of(state, this)
        if name == "nextval" and qualifier and not scope.source(qualifier):
            return CONSTANT
        if state.rows and len(qualifier) == 1 and qualifier[0] in state.rows and not scope.source(qualifier):
            row = state.rows[qualifier[0]]
            resolver.reads.add(row.reads)
            return scope.member(FromItem(qualifier[0], row.relation), name)
        return scope.resolve([*qualifier, name]) if qualifier else scope.unqualified(name)
    if isinstance(this, exp.Star):
        return every_source(resolver.star(node, scope), state.columns)
    if isinstance(this, exp.Parameter):
        return _parameter(resolver, this, scope, qualifier)
    return UNKNOWN


def _parameter(resolver: Resolver, node: Node, scope: QueryScope, qualifier: list[str] | None = None) -> Sources:
    if resolver.state.dialect.family != "snowflake" or not node.name.isdigit():
        return variable_sources(resolver.state, node.name)
    # Snowflake's `$1` is the first column.
    source = scope.source(qualifier) if qualifier else None
    position = whole_number(node.name) or 0
    leading = resolver.state.expand(source.relation if source else scope.star)[:position]
    if 0 < position == len(leading) and all(isinstance(item, OutputColumn) for item in leading):
        return leading[-1].sources
    return UNKNOWN


def _star(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    return every_source(resolver.star(node, scope), resolver.state.columns)


def _count(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    counted = [node.this, *node.expressions]
    if isinstance(node.this, exp.Star | exp.Column) and node.this.is_star:
        return CONSTANT
    return sources_of(resolver, counted, scope)


def _subquery(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    return every_source(resolver.query(node, scope), resolver.state.columns)


def _exists(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    if not isinstance(node.this, exp.Query):
        return sources_of(resolver, list(node.args.values()), scope)
    resolver.query(node.this, scope)
    return CONSTANT


def _value_then_shape(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    """A window, or an aggregate with FILTER or ORDER BY: only `this` carries a value."""
    resolver.shape([value for key, value in node.args.items() if key != "this"], scope)
    return sources_of(resolver, node.this, scope)


def _window(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    own = _value_then_shape(resolver, node, scope)
    if own or function_name(node.this) not in _RANKS or not node.args.get("order"):
        return own
    # A rank has no argument, yet is no constant: it comes from what is ranked.
    return sources_of(resolver, node.args["order"].expressions, scope)


def _within_group(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    if own := sources_of(resolver, node.this, scope):
        resolver.shape(node.expression, scope)
        return own
    # A percentile takes its values from what it orders by.
    return sources_of(resolver, node.expression.expressions, scope)


def _named_argument(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    return sources_of(resolver, node.expression, scope)


def _anonymous(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    arguments = node.expressions
    if (
        len(arguments) > 1
        and type(arguments[0]) is exp.Column
        and arguments[0].name.lower() in _DATE_PARTS
        and node.name.lower() in _UNIT_FIRST
    ):
        arguments = arguments[1:]
    return sources_of(resolver, arguments, scope)


def _dot(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    """`schema.function(x)`, `(row).field`, or a field of any other value."""
    this, member = node.this, node.expression
    if isinstance(member, exp.Func):
        return sources_of(resolver, member if type(this) is exp.Column else [this, member], scope)
    inner = this.this if type(this) is exp.Paren else None
    if type(inner) is exp.Column and not inner.table and type(member) is exp.Identifier:
        return scope.resolve([name_of(resolver.state, inner), name_of(resolver.state, member)])
    return sources_of(resolver, this, scope)


def _table(resolver: Resolver, node: Node, scope: QueryScope) -> Sources:
    return every_source(resolver.table(node, scope), resolver.state.columns)


_SPECIAL: dict[type, Callable[[Resolver, Node, QueryScope], Sources]] = {
    exp.Column: _column,
    exp.Parameter: _parameter,
    exp.Placeholder: _parameter,
    exp.Star: _star,
    exp.Count: _count,
    exp.Exists: _exists,
    exp.WithinGroup: _within_group,
    exp.Anonymous: _anonymous,
    exp.Dot: _dot,
    exp.Table: _table,
    exp.Columns: lambda *_: UNKNOWN,
    **dict.fromkeys((exp.Kwarg, exp.PropertyEQ), _named_argument),
    exp.Window: _window,
    **dict.fromkeys((exp.Filter, exp.Order), _value_then_shape),
    **dict.fromkeys((exp.Select, exp.Subquery, exp.Union, exp.Except, exp.Intersect), _subquery),
}
