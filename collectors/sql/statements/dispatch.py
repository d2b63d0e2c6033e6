"""Tells what kind of statement a text is, and has it analysed."""

import re
from collections.abc import Callable

from collectors.model.facts import Write
from collectors.sql.problems import MAX_BODY_NESTING, UNKNOWN_PROCEDURE, Problem
from collectors.sql.state import Routine, ScriptState
from collectors.sql.statements import alterations, blocks, ddl, routines, settings, transfers, updates
from collectors.sql.statements.dml import QUERY_STARTS, WRITING, query_of
from collectors.sql.statements.missing_semicolons import check_ended
from collectors.sql.text.placeholders import HOLE
from collectors.sql.text.routines import CREATING
from collectors.sql.text.splitter import skip_blanks, split
from collectors.sql.tokens import STRING, TokenCursor, tokenise
from collectors.sql.values import evaluate

_HANDLERS: dict[str, Callable[[ScriptState, TokenCursor, list[Write]], None]] = {
    "ALTER": alterations.alter,
    "CACHE": ddl.cache,
    "DROP": alterations.drop,
    "REFRESH": alterations.refresh,
    "RENAME": alterations.rename,
    "TRUNCATE": alterations.truncate,
    **dict.fromkeys(("ANALYZE", "ANALYSE", "VACUUM", "OPTIMIZE", "REORG", "RESTORE"), alterations.maintain),
    **dict.fromkeys(("MSCK", "MSCK REPAIR", "FSCK", "REPAIR"), alterations.maintain),
    **dict.fromkeys(("APPLY", "AUTO"), updates.apply_changes),
    "COPY": transfers.copy,
    "EXPORT": transfers.export,
    "IMPORT": transfers.import_,
    "LOAD": transfers.load,
    "UNLOAD": transfers.unload,
}
# Statements that move no data between tables. They are not even tokenised.
_HARMLESS = re.compile(
    r"(?i)[!\\/]|(?:SHOW|DESC|DESCRIBE|EXPLAIN|GRANT|REVOKE|DENY|COMMENT|COMMIT|ROLLBACK|ABORT|START|SAVEPOINT"
    r"|RELEASE|RESET|UNSET|ADD|LIST|LS|RM|REMOVE|PUT|GET|DFS|UNCACHE|CLEAR|LOCK|UNLOCK|RAISE|ASSERT|PRINT|LEAVE"
    r"|BREAK|CONTINUE|ITERATE|EXIT|QUIT|NULL|OPEN|CLOSE|FETCH|MOVE|DEALLOCATE|DISCARD|LISTEN|NOTIFY|REINDEX"
    r"|CLUSTER|CHECKPOINT|RELOAD|UNDROP|KILL|CANCEL|STOP|GO|PRAGMA|INVALIDATE|COMPUTE|REASSIGN|SIGNAL|AWAIT"
    r"|UNLISTEN|GENERATE|SECURITY\s+LABEL|CONVERT\s+TO\s+DELTA|(?:AT|DE)TACH\s+(?:RLS|MASKING)"
    r"|UNLOAD\s+MODULE|DELETE\s+(?:JAR|FILE|ARCHIVE)S?)(?![\w.]|\s*:=)"
)
_EXPLAIN_ANALYZE = re.compile(r"(?i)EXPLAIN\s+(?:ANALYZE(?:\s+VERBOSE)?|\(\s*ANALYZE(?!\s+(?:FALSE|OFF))[^)]*\))")
# Things to create that hold no rows.
_OTHER_OBJECTS = frozenset(
    {"SCHEMA", "DATABASE", "CATALOG", "NAMESPACE", "INDEX", "SEQUENCE", "TYPE", "DOMAIN", "EXTENSION", "FUNCTION"}
    | {"MACRO", "AGGREGATE", "OPERATOR", "CAST", "TRIGGER", "ROLE", "USER", "GROUP", "POLICY", "TAG", "MODEL"}
    | {"FILE FORMAT", "WAREHOUSE", "INTEGRATION", "STORAGE INTEGRATION", "SECRET", "SHARE", "DATASHARE", "SERVER"}
    | {"MONITOR", "ALERT", "STATISTICS", "PUBLICATION", "TABLESPACE", "COLLATION", "VOLUME", "CONNECTION"}
    | {"LIBRARY", "SYNONYM", "RESERVATION", "ASSIGNMENT", "WIDGET", "WRAPPER", "LOCATION", "VARIABLE"}
    | {"NETWORK", "CAPACITY", "PROJECT", "CONFIGURATION", "SERVICE"}
)
# Nor does a thing of any other kind, if none of these is said of it.
_SIGNS_OF_ROWS = frozenset({"TABLE", "VIEW", "CLONE", *QUERY_STARTS, *WRITING})
# The schemas of the procedures that engines bring along.
_BUILT_IN = ("system", "sys", "bq")
_OTHER_LANGUAGE = "a procedure in a language other than SQL is not understood"
_QUERY = re.compile(r"(?i)[\s(]*(?:SELECT|WITH)\b")
_KEYWORD = re.compile(r"[A-Z]{2,20}")


class StatementAnalyser:
    """Analyses one statement of the script, with those that it holds in strings."""

    def __init__(self, state: ScriptState) -> None:
        self.state = state
        self.writes: list[Write] = []
        self._depth = 0

    def run(self, text: str) -> None:
        at = 0
        try:
            while (at := skip_blanks(text, at, self.state.dialect)) < len(text):
                passed = self._step(text[at:])
                if not passed:
                    return
                at += passed
        except Problem as problem:
            problem.offset = at + (problem.offset or 0)
            raise

    def _step(self, text: str) -> int:
        """Analyse the statement, or give the length of what stands before it."""
        state = self.state
        if text[:5].lower() == "\\copy":
            return 1
        if state.dialect.family in ("postgres", "trino") and (explain := _EXPLAIN_ANALYZE.match(text)):
            return explain.end()
        check_ended(text, state.dialect)
        if settings.set_in_text(state, text) or (_HARMLESS.match(text) and not state.declaring):
            return 0
        # A fixed-width export pads its texts with NUL.
        cursor = tokenise(text.rstrip("; \n\0"), state.dialect)
        cursor.check_nesting()
        if blocks.pass_control(state, cursor):
            return cursor.tokens[min(cursor.at, len(cursor.tokens)) - 1].end
        if cursor:
            first, names_routine = len(self.writes), _names_routine(cursor)
            self._dispatch(cursor)
            if (state.routines or state.queried or state.trigger_table) and not names_routine:
                routines.complete(state, cursor, self.writes, first)
        return 0

    def _dispatch(self, cursor: TokenCursor) -> None:
        state = self.state
        word = cursor.peek()
        if word == "DECLARE" or state.declaring:
            cursor.take("DECLARE")
            is_section = state.dialect.family == "snowflake" or (self._depth and state.dialect.family == "postgres")
            state.declaring = bool(is_section)
            if cursor.peek() == "BEGIN":
                self.run(cursor.text())
            else:
                settings.declare(state, cursor)
        elif word == "LET" or _is_assignment(cursor):
            self._assign(cursor)
        elif word in CREATING or (word == "REPLACE" and cursor.peek(1) == "TABLE"):
            cursor.next()
            self._create(cursor)
        elif word in QUERY_STARTS or word in WRITING:
            state.result, reads = query_of(state, cursor, self.writes)
            state.reads.add(reads)
        elif handler := _HANDLERS.get(word):
            cursor.next()
            handler(state, cursor, self.writes)
        else:
            self._other(cursor)

    def _other(self, cursor: TokenCursor) -> None:
        state = self.state
        word = cursor.next()
        if word == "USE":
            settings.use(state, cursor)
        elif word == "SET":
            settings.set_(state, cursor)
        elif word in ("RETURN", "PERFORM"):
            cursor.take("QUERY")
            if found := settings.note_reads(state, cursor):
                state.result = found.relation
        elif word == "DO":
            cursor.until(STRING)
            self._body(cursor.string())
        elif word == "PREPARE":
            prepared = state.add_routine(cursor.name())
            cursor.until("AS", "FROM")
            cursor.next()
            start = len(self.writes)
            self._body(cursor.text())
            prepared.writes, self.writes[start:] = self.writes[start:], []
        elif word in ("EXECUTE", "EXEC", "CALL"):
            self._execute(cursor, word)
        elif word == "ASYNC":
            self._body(cursor.group().text())
        elif word == HOLE:
            raise Problem("unsupported", "the statement is known only at run time")
        elif word not in ("BEGIN", "BEGIN TRANSACTION"):
            named = f"a statement that begins with {word}" if _KEYWORD.fullmatch(word) else "the statement"
            raise Problem("unsupported", f"{named} is not understood")

    def _assign(self, cursor: TokenCursor) -> None:
        cursor.take("LET")
        value = cursor.rest()
        if value.seek(":=", "(") and value.peek() in ("EXECUTE", "CALL", *WRITING):
            value.at -= 1
            self._body(value.group().text())
        else:
            settings.declare(self.state, cursor)

    def _execute(self, cursor: TokenCursor, verb: str) -> None:
        state = self.state
        if cursor.take_any(("TASK", "ALERT")):
            routines.called(state.routine(cursor.name()) or Routine(), self.writes)
            return
        if verb != "CALL" and (cursor.take("IMMEDIATE") or cursor.peek() in (STRING, "(") or self._depth):
            if cursor.peek() == "FROM":
                raise cursor.problem("the statement is in a file on a stage", "unsupported")
            self._body(evaluate(state, cursor.until("USING", "INTO")))
            return
        parts = cursor.name()
        if routine := state.routine(parts):
            routines.called(routine, self.writes)
        elif not any(part.lower() in _BUILT_IN or part.lower().startswith("system$") for part, _ in parts):
            raise Problem("unsupported", UNKNOWN_PROCEDURE)

    def _create(self, cursor: TokenCursor) -> None:
        state = self.state
        said = ddl.modifiers(cursor)
        if cursor.peek() in ("TABLE", "VIEW") and cursor.peek(1) != "FUNCTION":
            ddl.create_table(state, cursor, said, self.writes)
        elif cursor.take("STREAM"):
            ddl.create_stream(state, cursor, self.writes)
        elif cursor.take("STAGE"):
            transfers.create_stage(state, cursor)
        elif cursor.take("TRIGGER") or cursor.take("CONSTRAINT", "TRIGGER"):
            self._trigger(cursor)
        elif cursor.take("TABLE", "FUNCTION"):
            routines.read_returned_query(state, blocks.declare_routine(state, cursor), cursor)
        elif (what := cursor.take_any(("PROCEDURE", "FUNCTION"))) and blocks.has_quoted_body(cursor):
            self._routine(cursor, what)
        elif what == "PROCEDURE":
            raise Problem("unsupported", _OTHER_LANGUAGE)
        elif not what and _may_hold_rows(cursor.words[cursor.at :]):
            raise Problem("unsupported", "this kind of CREATE is not understood")

    def _routine(self, cursor: TokenCursor, what: str) -> None:
        state = self.state
        outer = dict(state.locals), dict(state.queried), dict(state.rows)
        routine = blocks.declare_routine(state, cursor)
        header = cursor.rest()
        language = header.text().split()[0].strip("'").upper() if header.seek("LANGUAGE") and header else "SQL"
        signature = cursor.rest()
        cursor.seek("AS", STRING)
        body = cursor.tokens[cursor.at - 1].text
        is_sql = language in ("SQL", "PLPGSQL")
        try:
            if is_sql and signature.rest().seek("RETURNS", "TRIGGER"):
                routine.trigger_body = body
            elif is_sql and (what == "PROCEDURE" or state.dialect.family == "postgres" or _QUERY.match(body)):
                self._run_as(routine, body)
                routines.name_returned_columns(state, routine, signature)
            elif what == "PROCEDURE":
                routine.problem = Problem("unsupported", _OTHER_LANGUAGE)
                raise routine.problem
            elif signature.seek("RETURNS") and signature.peek() in ("TABLE", "SETOF"):
                routine.reads.opaque.add(next(name for name, one in state.routines.items() if one is routine))
        finally:
            state.locals, state.queried, state.rows = outer

    def _trigger(self, cursor: TokenCursor) -> None:
        """Reads a trigger that names a function. Without that function's SQL it writes nothing that is known."""
        state = self.state
        try:
            trigger = routines.begin_trigger(state, cursor)
            cursor.seek("EXECUTE")
            cursor.next()
            if function := state.routine(cursor.name()):
                self._run_as(trigger, function.trigger_body)
        finally:
            routines.end_body(state)

    def _run_as(self, routine: Routine, body: str) -> None:
        state, first = self.state, len(self.writes)
        outer, state.reads, state.result = state.reads, routine.reads, routine.relation
        try:
            self._body(body)
        except Problem as problem:
            routine.problem = problem
            raise
        finally:
            routine.writes, routine.relation, state.reads = self.writes[first:], state.result, outer

    def _body(self, text: str) -> None:
        """Statements held in a string. One that fails does not stop the rest."""
        if self._depth >= MAX_BODY_NESTING:
            raise Problem("too_deep", f"statements in strings nest more than {MAX_BODY_NESTING} levels deep")
        self._depth += 1
        first: Problem | None = None
        for start, end in split(text, self.state.dialect):
            try:
                self.run(text[start:end])
            except Problem as problem:
                first = first or problem
                first.text = first.text or text[start:end]
        self._depth -= 1
        self.state.declaring = False
        if first:
            raise first


def _may_hold_rows(words: list[str]) -> bool:
    return _OTHER_OBJECTS.isdisjoint(words[:3]) and not _SIGNS_OF_ROWS.isdisjoint(words)


def _is_assignment(cursor: TokenCursor) -> bool:
    """`x := 1`, and PL/pgSQL's `x = 1` and `NEW.x := 1`."""
    return cursor.peek(3 if cursor.peek(1) == "." else 1) in (":=", "=")


def _names_routine(cursor: TokenCursor) -> bool:
    """Whether the statement defines, drops or calls a routine by name, and so is no query that uses one."""
    first = cursor.peek()
    is_definition = first in CREATING and not {"FUNCTION", "PROCEDURE", "TRIGGER"}.isdisjoint(cursor.words[:5])
    return is_definition or first in ("DROP", "ALTER", "CALL", "EXEC", "EXECUTE", "PREPARE")
