"""Statements that change rows in place: MERGE, UPDATE, DELETE, ON CONFLICT and APPLY CHANGES."""

from sqlglot import exp

from collectors.model.facts import Kind, Write
from collectors.sql.columns import from_clause
from collectors.sql.columns.expressions import name_of
from collectors.sql.columns.resolver import Resolver
from collectors.sql.columns.scope import FromItem, QueryScope
from collectors.sql.parse.parsing import parse_from, parse_query, parse_values
from collectors.sql.relations import UNKNOWN, OtherColumns, OutputColumn, Reads, Relation, by_position, fields
from collectors.sql.state import ScriptState
from collectors.sql.statements.targets import inserted
from collectors.sql.tokens import TokenCursor
from collectors.sql.values import read_columns, read_parts, read_table

_AFTER_TARGET = ("SET", "USING", "WHERE", "FROM", "JOIN", "INNER", "LEFT", "WITH", "OUTPUT", ",", "")


def merge(resolver: Resolver, cursor: TokenCursor, writes: list[Write]) -> QueryScope:
    state = resolver.state
    cursor.take("WITH", "SCHEMA", "EVOLUTION")
    cursor.take("INTO")
    target = _target(resolver, cursor)
    cursor.until("USING")
    cursor.expect("USING")
    head = cursor.until("WHEN", "REMOVE")
    last_on = max((at for at in head.top_level() if head.words[at] == "ON"), default=None)
    source = resolver.scope(parse_from(state, head.up_to(last_on)))
    both = _scope(resolver, target, *source.sources)
    head.expect("ON")
    resolver.shape(parse_values(state, head), both)
    columns: Relation = []
    assumed = False
    if cursor.take("REMOVE", "DUPLICATES"):
        columns, assumed = inserted(state, target.table, source.star, [])
    for branch in cursor.split("WHEN"):
        condition = branch.until("THEN")
        scope = source if condition.peek() == "NOT" else both
        if condition.words[2:4] == ["BY", "SOURCE"]:
            scope = _scope(resolver, target)
        if condition.seek("AND"):
            resolver.shape(parse_values(state, condition), scope)
        branch.expect("THEN")
        changed, guessed = _merge_action(resolver, branch, target.table, scope, source)
        columns += changed
        assumed |= guessed
    _record(resolver, writes, target.table, Kind.MERGE, columns, assumed=assumed)
    return both


def _merge_action(
    resolver: Resolver, cursor: TokenCursor, target: str, scope: QueryScope, source: QueryScope
) -> tuple[Relation, bool]:
    state = resolver.state
    verb = cursor.next()
    action = cursor.until("WHERE", "DELETE", "OUTPUT")
    if cursor.seek("WHERE"):
        resolver.shape(parse_values(state, cursor.until("DELETE")), scope)
    if verb not in ("INSERT", "UPDATE"):
        return [], False
    action.take("SET")
    if action.take("*") or action.take("ALL", "BY", "NAME"):
        skipped = read_columns(state, action) if action.take("EXCEPT") else []
        names = state.columns(target) or [own.name for own in fields(state.expand(source.star))]
        return [OutputColumn(name, source.unqualified(name)) for name in names if name not in skipped], False
    if verb == "UPDATE":
        return _assignments(resolver, action, scope), False
    names = read_columns(state, action) if action.peek() == "(" else []
    if action.take("ROW") or not action.seek("VALUES"):
        return inserted(state, target, source.star, names)
    values = parse_values(state, action.group()) if action else []
    return inserted(
        state, target, [OutputColumn(_name(resolver, own), resolver.sources(own, scope)) for own in values], names
    )


def _name(resolver: Resolver, value: exp.Expr) -> str:
    return name_of(resolver.state, value) if isinstance(value, exp.Column) else ""


def apply_changes(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    """Databricks' `APPLY CHANGES INTO` and `AUTO CDC INTO`, which merge a stream of changes by column name."""
    state.in_pipeline = True
    cursor.take_any(("CHANGES", "CDC"))
    cursor.expect("INTO")
    target = read_table(state, cursor)
    source = cursor.until("KEYS")
    items = cursor.until("STORED", "TRACK") if cursor.seek("COLUMNS") else cursor.made("*")
    if items.peek() == "(":
        items = items.group()
    resolver = Resolver(state)
    relation = resolver.query(parse_query(state, cursor.made("SELECT") + items + source))
    _record(resolver, writes, target, Kind.MERGE, inserted(state, target, relation, [], by_name=True)[0])


def update(resolver: Resolver, cursor: TokenCursor, writes: list[Write]) -> QueryScope:
    target = _target(resolver, cursor)
    joined = cursor.until("SET")
    cursor.expect("SET")
    assignments = cursor.up_to(_clause(cursor))
    scope = _filtered(resolver, cursor, target, joined)
    _record(resolver, writes, scope.sources[0].table, Kind.UPDATE, _assignments(resolver, assignments, scope))
    return scope


def delete(resolver: Resolver, cursor: TokenCursor, writes: list[Write]) -> QueryScope:
    cursor.take("FROM")
    target = _target(resolver, cursor)
    scope = _filtered(resolver, cursor, target, cursor.until("FROM", "USING", "WHERE"))
    table = scope.sources[0].table
    writes.append(resolver.state.write(table, Kind.DELETE, resolver.reads))
    if "WHERE" not in cursor.words and len(scope.sources) == 1:
        resolver.state.empty(table)
    else:
        resolver.state.fill(table, [], resolver.reads)
    return scope


def on_conflict(resolver: Resolver, cursor: TokenCursor, target: str, alias: str, proposed: Relation) -> Relation:
    if not cursor.seek("UPDATE"):
        return []
    cursor.take("SET")
    own = FromItem(alias or target.rpartition(".")[2], resolver.state.read(target, Reads()), target)
    scope = _scope(resolver, own)
    scope.parent = _scope(resolver, FromItem("excluded", proposed))
    columns = _assignments(resolver, cursor.until("WHERE"), scope)
    if cursor.take("WHERE"):
        resolver.shape(parse_values(resolver.state, cursor), scope)
    return columns


def _clause(cursor: TokenCursor) -> int | None:
    starts = (at for at in cursor.top_level() if cursor.words[at] in ("FROM", "WHERE", "OUTPUT"))
    return next((at for at in starts if cursor.words[at - 1] != "DISTINCT"), None)


def _target(resolver: Resolver, cursor: TokenCursor) -> FromItem:
    state = resolver.state
    cursor.take("ONLY")
    parts = read_parts(state, cursor)
    table = state.table(parts)
    if cursor.take("AS") or cursor.peek() not in _AFTER_TARGET:
        parts = cursor.name()
    return FromItem(state.fold(*parts[-1]), state.read(table, Reads()), table)


def _scope(resolver: Resolver, *sources: FromItem) -> QueryScope:
    scope = QueryScope(resolver.state)
    for source in sources:
        scope.add(source)
    return scope


def _filtered(resolver: Resolver, cursor: TokenCursor, target: FromItem, joined: TokenCursor) -> QueryScope:
    """Read FROM or USING, and WHERE. The target is the scope's first source."""
    state = resolver.state
    scope = _scope(resolver, target)
    if joined.find("JOIN", ",") is not None:
        from_clause.add_joins(resolver, parse_from(state, joined.made("target") + joined), scope)
    cursor.until("FROM", "USING", "WHERE")
    if cursor.take_any(("FROM", "USING")):
        others = resolver.scope(parse_from(state, cursor.until("WHERE")))
        # T-SQL and Redshift may name the target again in FROM.
        again = [own for own in others.sources if own.alias == target.alias and own.table]
        resolver.reads.inputs -= {own.table for own in again}
        scope = _scope(resolver, *(again or scope.sources), *(own for own in others.sources if own not in again))
    if cursor.take("WHERE") and not cursor.take("CURRENT", "OF"):
        resolver.shape(parse_values(state, cursor), scope)
    return scope


def _assignments(resolver: Resolver, cursor: TokenCursor, scope: QueryScope) -> Relation:
    state = resolver.state
    columns: Relation = []
    for item in cursor.split():
        left = item.until("=")
        item.expect("=")
        values = parse_values(state, item)
        if left.peek() != "(":
            parts = [state.fold(*part) for part in left.name()]
            qualifiers = (length for length in range(1, len(parts)) if scope.source(parts[:length]))
            columns.append(OutputColumn(parts[next(qualifiers, 0)], resolver.sources(values, scope)))
            continue
        names = read_columns(state, left)
        row: Relation = [OtherColumns(sources=UNKNOWN)]
        if values and isinstance(values[0], exp.Query):
            row = state.expand(resolver.query(values[0], scope))
        elif values:
            row = [OutputColumn("", resolver.sources(own, scope)) for own in values[0].expressions or values]
        columns += map(OutputColumn, names, by_position(row, len(names)))
    return columns


def _record(
    resolver: Resolver,
    writes: list[Write],
    target: str,
    kind: Kind,
    columns: Relation,
    *,
    assumed: bool = False,
) -> None:
    writes.append(resolver.state.write(target, kind, resolver.reads, columns, names_assumed=assumed))
    resolver.state.fill(target, [OtherColumns()] if assumed else columns, resolver.reads)
