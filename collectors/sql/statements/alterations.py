"""Statements that alter, rename, empty or drop a table."""

from msgspec.structs import replace

from collectors.model.facts import Kind, Write
from collectors.sql.relations import Reads
from collectors.sql.state import ScriptState
from collectors.sql.statements.ddl import is_constraint, modifiers
from collectors.sql.statements.dml import QUERY_STARTS, query_of
from collectors.sql.statements.targets import create_as
from collectors.sql.tokens import STRING, TokenCursor
from collectors.sql.values import partitions, read_partition, read_parts, read_table

_KEEPING_COLUMNS = frozenset({"SET", "UNSET", "ALTER", "MODIFY", "OWNER", "ENABLE", "DISABLE", "CLUSTER BY", "RECOVER"})


def drop(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    modifiers(cursor)
    if not cursor.take_any(("TABLE", "VIEW", "STREAM")) or cursor.take("FUNCTION"):
        return
    cursor.take("IF", "EXISTS")
    for item in cursor.split():
        table = read_table(state, item)
        writes.append(state.write(table, Kind.DROP))
        state.drop(table)


def truncate(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    modifiers(cursor)
    cursor.take_any(("TABLE", "VIEW"))
    cursor.take("IF", "EXISTS")
    for item in cursor.split():
        item.take("ONLY")
        table = read_table(state, item)
        writes.append(state.write(table, Kind.ALTER))
        if not item.take("PARTITION"):
            state.empty(table)


def maintain(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    """ANALYZE, VACUUM, OPTIMIZE, MSCK and the like."""
    if cursor.peek() == "(":
        cursor.group()
    options = ("REPAIR", "TABLE", "FULL", "FREEZE", "VERBOSE", "ANALYZE", "SORT", "DELETE", "ONLY", "REINDEX")
    while cursor.peek(1) != "." and cursor.take_any((*options, "RECLUSTER", "COMPRESSION")):
        pass
    if cursor and cursor.peek() not in (STRING, "TABLES", "SCHEMA", "DATABASE"):
        writes.append(state.write(read_table(state, cursor), Kind.ALTER))


def refresh(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    """A materialized view is filled again, from the inputs that its definition gave."""
    if cursor.take("MATERIALIZED", "VIEW"):
        cursor.take("CONCURRENTLY")
        view = read_table(state, cursor)
        filled = state.materialized.get(view) or state.write(view, Kind.INSERT, Reads(opaque={view}))
        kind = Kind.ALTER if cursor.take("WITH", "NO", "DATA") else Kind.INSERT
        writes.append(Write(replace(filled.lineage, target=view, kind=kind, schema=(), if_absent=False)))


def rename(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    cursor.expect("TABLE")
    for item in cursor.split():
        old = read_table(state, item)
        item.expect("TO")
        writes.append(_rename(state, old, read_table(state, item)))


def _rename(state: ScriptState, old: str, new: str) -> Write:
    reads = Reads()
    if state.is_temporary(old):
        state.read(old, reads)
    else:
        reads.inputs.add(old)
    state.rename(old, new)
    if old in state.materialized:
        state.materialized[new] = state.materialized.pop(old)
    return state.write(new, Kind.RENAME, reads)


def alter(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    said = modifiers(cursor)
    if not (what := cursor.take_any(("TABLE", "VIEW"))):
        return
    cursor.take("IF", "EXISTS")
    cursor.take("ONLY")
    parts = read_parts(state, cursor)
    table = state.table(parts)
    if cursor.take("RENAME", "TO"):
        new = read_parts(state, cursor)
        # A bare new name stays in the table's schema, except where the engine takes the current one.
        stays = len(new) == 1 and state.dialect.family not in ("hive", "snowflake")
        folder = table.rpartition(".")[0]
        name = (
            f"{folder}.{state.table(new, new=True).rpartition('.')[2]}"
            if stays and folder
            else state.table(new, new=True)
        )
        writes.append(_rename(state, table, name))
    elif cursor.take("SWAP", "WITH"):
        # Two renames at once: each name takes over the other's lineage, and neither feeds the other.
        other = read_table(state, cursor)
        writes += [state.write(new, Kind.RENAME, Reads({old})) for old, new in ((other, table), (table, other))]
        state.swap(table, other)
    elif cursor.take("APPEND", "FROM") or cursor.take("ATTACH", "PARTITION"):
        writes.append(_move(state, read_table(state, cursor), table))
    elif cursor.take("EXCHANGE"):
        spec = read_partition(state, cursor)
        if not cursor.seek("WITH", "TABLE"):
            raise cursor.problem("expected WITH TABLE")
        writes.append(Write(_move(state, read_table(state, cursor), table).lineage, partitions(spec)))
    elif cursor.peek() == "AS" and cursor.peek(1) in QUERY_STARTS:
        kind = Kind.VIEW if what == "VIEW" and "MATERIALIZED" not in said else Kind.CTAS
        relation, reads = query_of(state, cursor.between(cursor.at + 1), writes)
        writes.append(create_as(state, parts, kind, relation, reads, temporary=state.is_temporary(table)))
    elif cursor.peek() == "ADD" and "PARTITION" in cursor.words and "FIELD" not in cursor.words:
        writes.append(_add_partitions(state, cursor, table))
    else:
        _change_columns(state, cursor, table)
        writes.append(state.write(table, Kind.ALTER))


def _move(state: ScriptState, source: str, target: str) -> Write:
    reads = Reads()
    relation = state.expand(state.read(source, reads))
    state.fill(target, relation, reads)
    return state.write(target, Kind.LOAD, reads, relation)


def _add_partitions(state: ScriptState, cursor: TokenCursor, table: str) -> Write:
    specs = []
    while cursor:
        if spec := read_partition(state, cursor):
            specs.append(spec)
        else:
            cursor.next()
    return state.write(table, Kind.LOAD, partitions=partitions(*specs))


def _change_columns(state: ScriptState, cursor: TokenCursor, table: str) -> None:
    for action in cursor.split():
        verb = action.next()
        if is_constraint(action) or "PARTITION" in action.words:
            continue
        action.take_any(("COLUMN", "COLUMNS"))
        if action.take("IF"):
            action.seek("EXISTS")
        if verb == "ADD" and not {"AFTER", "FIRST"} & set(action.words):
            items = action.group().definitions() if action.peek() == "(" else [action]
            state.change_columns(table, added=[state.fold(*item.name()[0]) for item in items])
        elif verb in ("DROP", "RENAME") and action and action.peek() != "(":
            old = state.fold(*action.name()[0])
            state.change_columns(table, renamed={old: state.fold(*action.name()[0]) if action.take("TO") else ""})
        elif verb not in _KEEPING_COLUMNS:
            state.define(table, None)
