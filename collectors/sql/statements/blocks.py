"""Scripting. Control flow is passed over, and every statement inside it is taken to run."""

from collectors.sql.relations import Reads
from collectors.sql.state import Routine, ScriptState
from collectors.sql.statements import routines
from collectors.sql.statements.ddl import body_start, modifiers
from collectors.sql.statements.settings import assign, derived_from, note_reads
from collectors.sql.text.placeholders import HOLE
from collectors.sql.text.routines import CREATING, SCHEDULED_KINDS
from collectors.sql.tokens import STRING, TokenCursor

_LOOP_BODIES = ("DO", "LOOP")
_BRANCHES = ("IF", "WHILE", "LOOP", "FOR", "CASE", "REPEAT")


def pass_control(state: ScriptState, cursor: TokenCursor) -> bool:
    """Read the control flow that stands before a statement, if there is any."""
    word = cursor.peek()
    if word == "BEGIN" and cursor.peek(1) not in ("TRANSACTION", "WORK", "ISOLATION", "READ", "TRAN", "NAME"):
        state.declaring = False
        cursor.next()
        cursor.take_any(("ATOMIC", "TRY", "CATCH"))
        cursor.take("STATEMENT", "SET")
    elif word in ("IF", "ELSEIF", "ELSIF", "WHEN", "CASE"):
        cursor.next()
        state.branches += word in _BRANCHES
        condition = cursor.until("THEN")
        if not cursor.take("THEN"):
            cursor.at = 1
            condition = cursor.until("BEGIN", "INSERT", "DROP", "CREATE", "UPDATE", "DELETE", "TRUNCATE", "EXEC")
        note_reads(state, condition)
    elif word in ("WHILE", "FOR", "FOREACH"):
        _loop(state, cursor)
    elif word in ("LOOP", "REPEAT", "ELSE", "EXCEPTION") or (word == HOLE and cursor.peek(1)):
        state.branches += word in _BRANCHES
        cursor.next()
    elif word in ("END", "UNTIL"):
        state.branches -= bool(state.branches) and (word == "UNTIL" or cursor.peek(1) in _BRANCHES)
        cursor.next()
        cursor.until("ELSE", "BEGIN", "INSERT", "CREATE", "SELECT", "UPDATE", "DELETE", "MERGE")
    elif cursor.peek(1) == ":" and cursor.peek(2) in ("BEGIN", *_BRANCHES):
        cursor.at += 2
    elif cursor.take("<", "<"):
        cursor.at = min(cursor.at + 3, len(cursor.words))
    elif cursor.take("USING", "EXTERNAL", "FUNCTION"):
        cursor.until("SELECT", "WITH", "INSERT", "CREATE", "UNLOAD")
    else:
        return _pass_flink_wrapper(cursor) or _pass_routine_header(state, cursor)
    return True


def _loop(state: ScriptState, cursor: TokenCursor) -> None:
    state.branches += 1
    if cursor.next() == "WHILE":
        note_reads(state, cursor.until(*_LOOP_BODIES, "BEGIN"))
    else:
        name = cursor.next().lower()
        cursor.seek("IN")
        state.locals[name] = HOLE
        found = derived_from(state, cursor.until(*_LOOP_BODIES))
        state.queried[name] = found.reads if found else Reads()
        if found:
            state.rows[name] = found
    cursor.take_any(_LOOP_BODIES)


def _pass_flink_wrapper(cursor: TokenCursor) -> bool:
    if cursor.take("EXECUTE", "STATEMENT", "SET") or cursor.take("STATEMENT", "SET"):
        return True
    if cursor.peek() == "COMPILE":
        return cursor.seek("FOR")
    return cursor.peek(1) == "INSERT" and cursor.take("EXECUTE")


def _pass_routine_header(state: ScriptState, cursor: TokenCursor) -> bool:
    """The head of a procedure, task, pipe, flow or scheduled query whose body follows unquoted."""
    if not cursor.take_any(CREATING):
        return False
    modifiers(cursor)
    what = cursor.next()
    if what in SCHEDULED_KINDS and _pass_scheduled(state, cursor, what):
        return True
    if what == "DEFINER" and cursor.seek("TRIGGER"):
        what = "TRIGGER"
    if what == "TRIGGER" and not (
        cursor.rest().seek("EXECUTE", "FUNCTION") or cursor.rest().seek("EXECUTE", "PROCEDURE")
    ):
        return routines.pass_trigger_header(state, cursor)
    if what in ("PROCEDURE", "PROC", "FUNCTION") and not has_quoted_body(cursor):
        state.open_routine = declare_routine(state, cursor)
        if (start := cursor.find("BEGIN", "DECLARE")) is not None and what != "FUNCTION":
            cursor.at = start
            return True
        if what != "FUNCTION" and _pass_header(cursor):
            return True
        routines.read_returned_query(state, state.open_routine, cursor)
    cursor.at = 0
    return False


def _pass_scheduled(state: ScriptState, cursor: TokenCursor, what: str) -> bool:
    if what == "TASK":
        cursor.take("IF", "NOT", "EXISTS")
        state.open_routine = state.add_routine(cursor.name())
    return _pass_header(cursor)


def _pass_header(cursor: TokenCursor) -> bool:
    # Hive's scheduled queries begin with DEFINED AS, which elsewhere is part of a row format.
    if (start := body_start(cursor)) is None:
        return cursor.seek("DEFINED", "AS")
    cursor.at = start + 1
    return True


def has_quoted_body(cursor: TokenCursor) -> bool:
    head = cursor.rest().until("BEGIN", "DECLARE")
    return head.seek("AS", STRING)


def declare_routine(state: ScriptState, cursor: TokenCursor) -> Routine:
    """Read a routine's name and parameters."""
    cursor.take("IF", "NOT", "EXISTS")
    routine = state.add_routine(cursor.name())
    for parameter in cursor.group().definitions() if cursor.peek() == "(" else ():
        parameter.take_any(("IN", "OUT", "INOUT"))
        if parameter.peek(1):
            assign(state, parameter.tokens[parameter.at].text, cursor.made(HOLE))
    return routine
