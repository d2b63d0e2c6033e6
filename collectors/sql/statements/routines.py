"""What routines and triggers add to the statements that use them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collectors.model.facts import FEEDING_KINDS, Kind, Write
from collectors.sql.problems import Problem
from collectors.sql.relations import Derived, OtherColumns, Reads, renamed
from collectors.sql.state import Routine, ScriptState
from collectors.sql.statements.settings import note_reads
from collectors.sql.tokens import QUOTED, TokenCursor

_EVENTS = frozenset({"INSERT", "UPDATE", "DELETE"})
_FIRED_BY = {
    Kind.INSERT: {"INSERT"},
    Kind.LOAD: {"INSERT"},
    Kind.UPDATE: {"UPDATE"},
    Kind.DELETE: {"DELETE"},
    Kind.MERGE: _EVENTS,
}
# Each of these names the rows that fired a trigger: as a variable, and in T-SQL as a table.
_ROW_NAMES, _TABLE_NAMES = ("new", "old"), ("inserted", "deleted")


def begin_trigger(state: ScriptState, cursor: TokenCursor) -> Routine:
    """Reads from the trigger's name to its table, and lets its body see that table's rows."""
    cursor.take("IF", "NOT", "EXISTS")
    name = state.fold(*cursor.name()[-1])
    header = cursor.rest().until("BEGIN", "DECLARE", "EXECUTE", "EACH", "AS" if state.dialect.family == "tsql" else "")
    if not cursor.seek("ON"):
        raise cursor.problem("expected ON and the trigger's table")
    table = state.trigger_table = state.table(cursor.name())
    rows = Derived([OtherColumns(table)], Reads({table}))
    state.rows |= dict.fromkeys(_ROW_NAMES, rows)
    aliases = [*_TABLE_NAMES] if state.dialect.family == "tsql" else []
    ahead = cursor.rest().until("BEGIN", "EXECUTE", "EACH")
    while ahead.seek("TABLE"):
        ahead.take("AS")
        aliases.append(state.fold(*ahead.name()[-1]))
    for alias in aliases:
        state.add_temporary(alias, rows.relation, rows.reads)
    trigger = Routine(events=_EVENTS.intersection(header.words))
    state.triggers.setdefault(table, {})[name] = trigger
    return trigger


def end_body(state: ScriptState) -> None:
    state.open_routine, state.trigger_table, state.rows = None, "", {}


def pass_trigger_header(state: ScriptState, cursor: TokenCursor) -> bool:
    """Passes the head of a trigger whose body follows unquoted."""
    state.open_routine = begin_trigger(state, cursor)
    if state.dialect.family == "tsql":
        cursor.seek("AS")
    else:
        cursor.seek("EACH")
        cursor.until("BEGIN", "DECLARE", "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "SET", "CALL")
    return True


def read_returned_query(state: ScriptState, function: Routine, cursor: TokenCursor) -> None:
    """Reads a function whose body is a query after AS or RETURN."""
    header = cursor.rest()
    body = header.until("RETURN", "AS")
    header.next()
    header.take("RETURN")
    if found := note_reads(state, header.rest()):
        function.reads.add(found.reads)
        function.relation = found.relation
        name_returned_columns(state, function, body)


def name_returned_columns(state: ScriptState, function: Routine, header: TokenCursor) -> None:
    if header.seek("RETURNS", "TABLE") and header.peek() == "(":
        names = [state.fold(item.tokens[0].text, item.peek() == QUOTED) for item in header.group().definitions()]
        function.relation = renamed(function.relation, names, state.stored_columns)


def called(routine: Routine, writes: list[Write]) -> None:
    writes += routine.writes
    if routine.problem:
        raise Problem(routine.problem.error, routine.problem.message)


def complete(state: ScriptState, cursor: TokenCursor, writes: list[Write], first: int) -> None:
    """Adds what a statement reads and writes through functions and variables. Its own writes begin at `first`."""
    functions = list(_functions_in(state, cursor)) if state.routines else []
    through, values = Reads({state.trigger_table} - {""}), Reads()
    for function in functions:
        through.add(function.reads)
    for name in state.queried.keys() & {word.lower() for word in cursor.words}:
        (through if name in state.rows else values).add(state.queried[name])
    for at in range(first, len(writes)):
        lineage = writes[at].lineage
        if lineage.kind in FEEDING_KINDS:
            # A variable mostly bounds a query, and is no upstream, unless the rows have no other source.
            inputs = {*lineage.inputs, *through.inputs} or (
                values.inputs if lineage.kind in (Kind.INSERT, Kind.CTAS) else set()
            )
            opaque = {*lineage.opaque, *through.opaque}
            writes[at] = replace(
                writes[at], lineage=replace(lineage, inputs=tuple(sorted(inputs)), opaque=tuple(sorted(opaque)))
            )
    state.reads.add(Reads(through.inputs - {state.trigger_table}))
    for function in functions:
        called(function, writes)


def _functions_in(state: ScriptState, cursor: TokenCursor) -> Iterator[Routine]:
    words, tokens, seen = cursor.words, cursor.tokens, set()
    for at in range(1, len(words) - 1):
        start = at - 2 if at > 2 and words[at - 1] == "." else at
        if words[at + 1] == "(" and words[start - 1] not in ("INTO", "TABLE", "VIEW", "EXISTS", "COPY"):
            parts = [(tokens[place].text, words[place] == QUOTED) for place in range(start, at + 1, 2)]
            routine = state.routine(parts) if tokens[at].text.isidentifier() else None
            if routine and routine is not state.open_routine and id(routine) not in seen:
                seen.add(id(routine))
                yield routine


def fired_by(state: ScriptState, writes: Sequence[Write], text: str) -> list[Write]:
    """Gives the writes of the triggers that these writes fire, and of those that they fire in turn."""
    is_upsert = "conflict" in text.lower() or "duplicate" in text.lower()
    fired: dict[int, Routine] = {}
    waiting = list(writes)
    while waiting:
        lineage = waiting.pop().lineage
        events = {*_FIRED_BY.get(lineage.kind, ()), *(["UPDATE"] if is_upsert and lineage.kind is Kind.INSERT else [])}
        for trigger in state.triggers.get(lineage.target, {}).values():
            if id(trigger) not in fired and trigger is not state.open_routine and events & trigger.events:
                fired[id(trigger)] = trigger
                waiting += trigger.writes
    return [write for trigger in fired.values() for write in trigger.writes if write not in writes]
