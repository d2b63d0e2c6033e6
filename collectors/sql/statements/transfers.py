"""Statements that move files into and out of tables: LOAD, COPY, UNLOAD, EXPORT and IMPORT."""

import re

from collectors.model.facts import Kind, Write
from collectors.sql.relations import OtherColumns, Reads, Relation
from collectors.sql.state import ScriptState
from collectors.sql.statements.dml import QUERY_STARTS, query_of
from collectors.sql.tokens import STRING, TokenCursor, tokenise
from collectors.sql.values import PartitionSpec, partitions, read_partition, read_table

_STAGE = re.compile(r"@[^\s(),;]*")


def load(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    if not cursor.take("DATA"):
        return
    locations = []
    if cursor.seek("INPATH") or cursor.seek("INFILE"):
        locations.append(cursor.string())
    cursor.take("OVERWRITE")
    cursor.take("INTO")
    temporary = cursor.take_any(("TEMP", "TEMPORARY"))
    cursor.take("TABLE")
    table = read_table(state, cursor)
    if temporary:
        state.add_temporary(table, [OtherColumns()], Reads())
    spec = read_partition(state, cursor)
    if cursor.seek("FROM", "FILES"):
        locations = _strings(cursor.group(), "URIS")
    writes.append(_load(state, table, locations, spec))


def copy(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    if cursor.take("FILES"):
        return
    if cursor.take("INTO") and (cursor.peek() == STRING or cursor.text().startswith("@")):
        location = _location(cursor)
        cursor.expect("FROM")
        _unload(state, location, *_source(state, cursor, writes), writes)
        return
    start = cursor.rest()
    if cursor.find("FROM") is None or cursor.peek() == "(":
        source = _source(state, cursor, writes)
        _unload(state, _location(cursor) if cursor.seek("TO") else "", *source, writes)
        return
    table = read_table(state, start)
    start.until("FROM")
    start.expect("FROM")
    if start.peek() == "(":
        # A query over files, whose columns have no names.
        start = start.group()
        start.seek("FROM")
    writes.append(_load(state, table, [_location(start)], {}))


def unload(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    query = cursor.group()
    if query.peek() == STRING:
        query = tokenise(query.string().strip().rstrip(";"), state.dialect)
        query.check_nesting()
    cursor.expect("TO")
    _unload(state, _location(cursor), *query_of(state, query, writes), writes)


def export(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    if cursor.take("TABLE"):
        source = _source(state, cursor, writes)
        _unload(state, _location(cursor) if cursor.seek("TO") else "", *source, writes)
    elif cursor.take("DATA") and cursor.seek("OPTIONS"):
        locations = _strings(cursor.group(), "URI")
        cursor.take("AS")
        _unload(state, locations[0] if locations else "", *query_of(state, cursor, writes), writes)


def import_(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> None:
    cursor.take("EXTERNAL")
    if cursor.take("FOREIGN"):
        return
    table = read_table(state, cursor) if cursor.take("TABLE") else "*"
    spec = read_partition(state, cursor)
    cursor.expect("FROM")
    writes.append(_load(state, table, [cursor.string()], spec))


def create_stage(state: ScriptState, cursor: TokenCursor) -> None:
    cursor.take("IF", "NOT", "EXISTS")
    name = ".".join(part.lower() for part, _ in cursor.name())
    if cursor.seek("URL", "=", STRING):
        cursor.at -= 1
        state.stages[f"@{name}"] = cursor.string()


def _strings(options: TokenCursor, key: str) -> list[str]:
    items = [
        item for item in options.split() if item.peek() == key and "(" not in item.words and "||" not in item.words
    ]
    return [item.tokens[at].text for item in items for at, word in enumerate(item.words) if word == STRING]


def _location(cursor: TokenCursor) -> str:
    if cursor.peek() == STRING:
        return cursor.string()
    stage = _STAGE.match(cursor.text())
    if not stage:
        return ""
    end = cursor.offset() + stage.end()
    while cursor and cursor.offset() < end:
        cursor.next()
    return stage[0]


def _source(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> tuple[Relation, Reads]:
    if cursor.peek() in QUERY_STARTS:
        return query_of(state, cursor.group(), writes)
    reads = Reads()
    return state.read(read_table(state, cursor), reads), reads


def _load(state: ScriptState, table: str, locations: list[str], spec: PartitionSpec) -> Write:
    reads = Reads({path for location in locations if (path := state.location(location))})
    state.fill(table, [OtherColumns()], reads)
    return state.write(table, Kind.LOAD, reads, partitions=partitions(spec))


def _unload(state: ScriptState, location: str, relation: Relation, reads: Reads, writes: list[Write]) -> None:
    if path := state.location(location):
        writes.append(state.write(path, Kind.INSERT, reads, state.expand(relation)))
    else:
        state.reads.add(reads)
