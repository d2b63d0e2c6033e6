"""Statements that create tables and views."""

from functools import partial

from msgspec.structs import replace

from collectors.model.facts import Kind, Write
from collectors.model.names import is_pattern
from collectors.sql.relations import CONSTANT, OtherColumns, OutputColumn, Reads, Relation
from collectors.sql.state import ScriptState
from collectors.sql.statements.dml import query_of
from collectors.sql.statements.targets import create_as, keys_last, new_table
from collectors.sql.text.placeholders import HOLE
from collectors.sql.tokens import QUOTED, STRING, Part, TokenCursor
from collectors.sql.values import read_parts, read_table

_TEMPORARY = frozenset({"TEMP", "TEMPORARY", "VOLATILE"})
_MODIFIERS = _TEMPORARY | {
    *("OR", "REPLACE", "ALTER", "REFRESH", "GLOBAL", "LOCAL", "EXTERNAL", "TRANSIENT", "UNLOGGED", "SECURE"),
    *("MATERIALIZED", "DYNAMIC", "ICEBERG", "HYBRID", "EVENT", "RECURSIVE", "FOREIGN", "SNAPSHOT", "STREAMING"),
    *("LIVE", "INCREMENTAL", "TRANSACTIONAL", "MANAGED", "MULTISET", "SET", "FORCE", "PRIVATE", "VIRTUAL"),
    *("INTERACTIVE", "SCOPED", "READ", "ONLY", HOLE),
}
_LOCATION_KEYS = ("location", "external_location", "path")
_CONSTRAINTS = frozenset({"CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY"})


def modifiers(cursor: TokenCursor) -> set[str]:
    """Read the words between CREATE, ALTER or DROP and the kind of object."""
    found = set()
    while word := cursor.take_any(_MODIFIERS):
        found.add(word)
    return found


def create_table(state: ScriptState, cursor: TokenCursor, said: set[str], writes: list[Write]) -> None:
    is_view = cursor.next() == "VIEW"
    if_absent = cursor.take("IF", "NOT", "EXISTS")
    state.in_pipeline |= "LIVE" in said or "STREAMING" in said
    parts = read_parts(state, cursor)
    temporary = not _TEMPORARY.isdisjoint(said)
    if temporary and "GLOBAL" in said and state.dialect.family == "spark":
        parts = [("global_temp", False), *parts]
    options = cursor.up_to(_query_start(state, cursor))
    if "MATERIALIZED" in said and (destination := options.rest()).seek("TO"):
        # ClickHouse's view stores nothing. It writes into that table, and reads from it.
        cursor.take("AS")
        relation, reads = query_of(state, cursor, writes)
        table = read_table(state, destination)
        writes.append(state.write(table, Kind.INSERT, reads, state.expand(relation)))
        reads = Reads()
        writes.append(create_as(state, parts, Kind.VIEW, state.read(table, reads), reads))
        return
    computed = _computed(state, options.rest())
    placed = partial(_placed, state, options.rest(), if_absent)
    names, complete = _columns(state, options)
    keys = _partition_keys(state, options.rest())
    copied = options.rest()
    if cursor.take("AS") or cursor:
        query = _without_trailing_options(cursor)
        if "RECURSIVE" in said and names:
            name = cursor.made(parts[-1][0])
            listed = cursor.made(f"( {' , '.join(names)} ) AS (")
            query = cursor.made("WITH RECURSIVE") + name + listed + query + cursor.made(") SELECT * FROM") + name
        relation, reads = query_of(state, query, writes)
        if names and state.dialect.family == "flink" and not is_view:
            names = []
    elif copied.seek("CLONE") or (copied.seek("COPY") and copied.peek() != "GRANTS") or copied.seek("REPLICA", "OF"):
        reads = Reads()
        relation = state.read(read_table(state, copied), reads)
    elif is_view and not temporary:
        raise cursor.problem("expected the view's query")
    else:
        schema = keys_last(names, keys) if complete else ()
        created = _create_empty(state, parts, schema, options.rest(), temporary=temporary, if_absent=if_absent)
        writes.append(placed(created))
        state.computed[writes[-1].lineage.target] = computed
        return
    kind = Kind.VIEW if is_view and "MATERIALIZED" not in said else Kind.CTAS
    write = create_as(
        state,
        parts,
        kind,
        relation,
        reads,
        temporary=temporary,
        if_absent=if_absent,
        names=names,
        partition_keys=keys,
    )
    if "MATERIALIZED" in said:
        state.materialized[write.lineage.target] = write
    elif cursor.words[-3:] == ["WITH", "NO", "DATA"]:
        target = new_table(state, parts, temporary=temporary)[0]
        state.empty(target)
        write = state.write(target, Kind.CREATE, schema=write.lineage.schema)
    writes.append(placed(write))


def _placed(state: ScriptState, options: TokenCursor, if_absent: bool, write: Write) -> Write:
    """Adds what the header says of the table's identity: its LOCATION, or the table that it is a partition of."""
    words, location, parent = options.words, "", options.rest()
    for at in range(options.at, len(words) - 1):
        value = at + 1 + (words[at + 1] == "=")
        if options.tokens[at].text.lower() in _LOCATION_KEYS and words[value : value + 1] == [STRING]:
            location = state.location(options.tokens[value].text) or ""
    lineage = replace(
        write.lineage,
        if_absent=if_absent,
        location="" if is_pattern(location) or write.lineage.temporary else location,
        partition_of=read_table(state, parent) if parent.seek("PARTITION", "OF") else "",
    )
    return Write(lineage, write.partitions)


def _create_empty(
    state: ScriptState,
    parts: list[Part],
    schema: tuple[str, ...],
    options: TokenCursor,
    *,
    temporary: bool,
    if_absent: bool,
) -> Write:
    target, temporary = new_table(state, parts, temporary=temporary)
    # With a connector or a format, a temporary table is a window on data that lives elsewhere.
    is_connector = state.dialect.family == "flink" and options.find("WITH", "LIKE") is not None
    if temporary and not is_connector:
        relation: Relation = [OutputColumn(name, CONSTANT) for name in schema]
        reads = Reads()
        if options.seek("USING") and options.seek("OPTIONS"):
            path = state.location(_setting(options.group(), "path"))
            relation = state.read(path, reads) if path else [OtherColumns()]
        state.add_temporary(target, relation or [OtherColumns(sources=CONSTANT)], reads)
    else:
        state.define(target, schema, if_absent=if_absent)
    return state.write(target, Kind.CREATE, schema=schema)


def _setting(options: TokenCursor, key: str) -> str:
    found = (item.tokens[-1].text for item in options.split() if item.tokens[0].text.lower() == key)
    return next(found, "")


def body_start(cursor: TokenCursor) -> int | None:
    """The place of the AS that ends a header, in which options may hold an AS of their own."""
    return next((at for at in cursor.top_level() if _ends_header(cursor.words, at)), None)


def _ends_header(words: list[str], at: int) -> bool:
    return (
        words[at] == "AS"
        and words[at - 1] not in ("STORED", "DEFINED", "EXECUTE", "EXECUTED")
        and words[at + 1 : at + 2] not in (["REPLICA"], ["OF"])
    )


def _query_start(state: ScriptState, cursor: TokenCursor) -> int | None:
    words = cursor.words
    needs_no_as = state.dialect.family == "spark"
    for at in cursor.top_level():
        after = words[at + 1] if at + 1 < len(words) else ""
        if words[at] == "SELECT" or (words[at] == "(" and after == "SELECT") or _ends_header(words, at):
            return at
        if needs_no_as and (words[at] == "FROM" or (words[at] == "WITH" and words[at + 2 : at + 4] == ["AS", "("])):
            return at
    return None


def _without_trailing_options(cursor: TokenCursor) -> TokenCursor:
    if "WITH" not in cursor.words[-6:]:
        return cursor.rest()
    tails = ("NO", "DATA", "CHECK", "CASCADED", "LOCAL", "READ")
    ends = (
        at
        for at in range(max(cursor.at + 1, len(cursor.words) - 6), len(cursor.words) - 1)
        if cursor.words[at] == "WITH"
    )
    return cursor.between(cursor.at, next((at for at in ends if cursor.words[at + 1] in tails), None))


def _columns(state: ScriptState, options: TokenCursor) -> tuple[list[str], bool]:
    """The columns that are listed or copied with LIKE, and whether those are all."""
    items = options.group().definitions() if options.peek() == "(" else []
    ahead = options.rest()
    names: list[str] = []
    complete = True
    if (ahead.seek("LIKE") and ahead.peek(1) != STRING) or ahead.seek("PARTITION", "OF"):
        inherited = state.columns(read_table(state, ahead))
        names, complete = list(inherited or ()), bool(inherited)
    elif ahead.seek("INHERITS"):
        inherited = state.columns(read_table(state, ahead.group()))
        names, complete = list(inherited or ()), bool(inherited)
    for item in items:
        if item.take("LIKE"):
            inherited = state.columns(read_table(state, item))
            names += inherited or ()
            complete &= bool(inherited)
        elif not is_constraint(item):
            names.append(state.fold(item.tokens[0].text, item.peek() == QUOTED))
    return list(dict.fromkeys(names)), complete and not any(HOLE in name for name in names)


def _computed(state: ScriptState, options: TokenCursor) -> set[str]:
    """Flink's columns that an INSERT gives no value."""
    if state.dialect.family != "flink" or options.peek() != "(":
        return set()
    items = options.group().definitions()
    return {item.tokens[0].text.lower() for item in items if item.peek(1) == "AS" or "VIRTUAL" in item.words}


def is_constraint(item: TokenCursor) -> bool:
    first, second = item.peek(), item.peek(1)
    if first in ("UNIQUE", "CHECK", "EXCLUDE", "KEY", "INDEX"):
        return second in ("(", "USING", "KEY", "NULLS")
    return first in _CONSTRAINTS or (first in ("WATERMARK", "PERIOD") and second == "FOR")


def _partition_keys(state: ScriptState, options: TokenCursor) -> list[str]:
    """The keys that the engine moves to the end of the table's columns."""
    if state.dialect.family == "trino" and options.seek("WITH") and options.peek() == "(":
        for item in options.group().split():
            if item.peek() == "PARTITIONED_BY" or item.tokens[0].text.lower() == "partitioned_by":
                return [
                    token.text.lower() for token, word in zip(item.tokens, item.words, strict=True) if word == STRING
                ]
    words = options.words
    keeps_order = state.dialect.family == "flink" or "DELTA" in words or "ICEBERG" in words
    if keeps_order or not options.seek("PARTITIONED BY") or options.peek() != "(":
        return []
    return [item.tokens[0].text.lower() for item in options.group().definitions() if item.peek(1) != "("]


def create_stream(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    """Snowflake's stream is read like a view of its table."""
    cursor.take("IF", "NOT", "EXISTS")
    parts = read_parts(state, cursor)
    cursor.until("TABLE", "VIEW")
    if cursor.next():
        reads = Reads()
        writes.append(create_as(state, parts, Kind.VIEW, state.read(read_table(state, cursor), reads), reads))


def cache(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    cursor.take("LAZY")
    if not cursor.take("TABLE"):
        return
    parts = read_parts(state, cursor)
    if cursor.take("OPTIONS"):
        cursor.group()
    cursor.take("AS")
    if cursor:
        writes.append(create_as(state, parts, Kind.CTAS, *query_of(state, cursor, writes), temporary=True))
