"""The statements that a Hive log has begun and not yet ended."""

import re
from enum import StrEnum

from msgspec import Struct, field

from collectors.formats.common.hive_loads import Load, writes_of
from collectors.framing.log_lines import Clock, LogEntry, remember
from collectors.model.facts import Fact, Failure, Observation, Sql, Status
from collectors.model.times import DAY, SECOND, format_duration
from collectors.sql.problems import MAX_STATEMENT_CHARACTERS

MAX_OPEN = 500
MAX_AGE = DAY
MAX_SQL_SIZE = MAX_STATEMENT_CHARACTERS
# Hive announces a backup task straight after the failure that calls for it.
BACKUP_WAIT = 5 * SECOND

_MAX_EVIDENCE_LINES = 200
_MAX_SESSIONS = 500
_MAX_ENDED = 50
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Stage(StrEnum):
    # Hive 1 logs no id until a statement starts, and logs the text of views in the same words.
    PARSING = "parsing"
    PARSED = "parsed"
    COMPILING = "compiling"
    COMPILED = "compiled"
    EXECUTING = "executing"
    # Executing, and no line with its id will say that it ended: in Hive 1, or if its start was not seen.
    STARTED = "started"


class HiveStatement(Struct, omit_defaults=True):
    stage: Stage
    where: str
    started_at: int
    last_at: int
    # This is None once the thread has gone on to another statement.
    thread: str | None
    query_id: str = ""
    session: str = ""
    # The first line up to the SQL, the SQL's lines, and the later lines that concern the statement.
    prefix: str = ""
    sql_lines: list[str] = []
    sql_size: int = 0
    evidence: list[str] = []
    loads: list[Load] = []
    failed: bool = False

    @property
    def sql(self) -> str:
        return "\n".join(self.sql_lines).strip()

    @property
    def raw(self) -> str:
        opening = [self.prefix + "\n".join(self.sql_lines)] if self.prefix else []
        return "\n".join(opening + self.evidence)

    @property
    def is_running(self) -> bool:
        return self.stage in (Stage.EXECUTING, Stage.STARTED)

    @property
    def is_tentative(self) -> bool:
        return self.stage in (Stage.PARSING, Stage.PARSED)

    @property
    def awaits_backup(self) -> bool:
        return self.failed and self.stage is Stage.STARTED

    def add_sql(self, line: str) -> None:
        self.sql_size += len(line) + 1
        if self.sql_size <= MAX_SQL_SIZE:
            self.sql_lines.append(line)

    def note(self, line: str, at: int) -> None:
        self.last_at = at
        # The last line is always kept, as it tells the outcome.
        self.evidence[_MAX_EVIDENCE_LINES:] = [line]


class State(Struct):
    clock: Clock = field(default_factory=Clock)
    # The oldest statement comes first.
    open: list[HiveStatement] = []
    # Lines without a prefix continue the SQL of the newest statement, or repeat SQL that is known.
    in_sql: bool = False
    in_repeat: bool = False
    # A key for the session that each thread serves, where thread names hold no session id.
    sessions: dict[str, str] = {}
    # Hive gives a query that it runs again the same id.
    ended_ids: list[str] = []
    # In a layout without threads, a FAILED line waits here for the next end of a statement.
    unclaimed_failure: str = ""
    # No statement needs giving up before then.
    review_at: int = 0
    # These count the lines in unknown layouts since the last known one, and hold the last query reported from them.
    foreign_lines: int = 0
    foreign_id: str = ""

    def by_id(self, query_id: str) -> HiveStatement | None:
        return next((each for each in reversed(self.open) if each.query_id == query_id), None)

    def on_thread(self, thread: str) -> list[HiveStatement]:
        return [each for each in self.open if each.thread == thread]

    def bind(self, statement: HiveStatement, thread: str) -> None:
        if thread:
            for other in self.on_thread(thread):
                if not other.is_tentative:
                    other.thread = None
        statement.thread = thread

    def open_session(self, entry: LogEntry) -> None:
        remember(self.sessions, entry.thread, f"{entry.thread}@{entry.at}", _MAX_SESSIONS)

    def session_of(self, entry: LogEntry) -> str:
        if session_id := _SESSION_ID.match(entry.thread):
            return session_id[0]
        session = self.sessions.get(entry.thread, f"{entry.thread}@{entry.at}")
        remember(self.sessions, entry.thread, session, _MAX_SESSIONS)
        return session

    def drop(self, statement: HiveStatement) -> None:
        self.open = [each for each in self.open if each is not statement]

    def await_backup(self, statement: HiveStatement) -> None:
        self.review_at = min(self.review_at, statement.last_at + BACKUP_WAIT)

    def end(self, statement: HiveStatement) -> list[Fact]:
        self.drop(statement)
        run_id = statement.query_id
        if run_id in self.ended_ids:
            run_id = f"{run_id}@{statement.started_at}"
        elif run_id:
            self.ended_ids = [*self.ended_ids[1 - _MAX_ENDED :], run_id]
        whole = statement.sql_size <= MAX_SQL_SIZE
        sql = statement.sql
        observation = Observation(
            raw=statement.raw,
            where=statement.where,
            status=Status.FAILED if statement.failed else Status.SUCCEEDED,
            run_id=run_id,
            engine_run_id=statement.query_id,
            engine="hive",
            started_at=statement.started_at,
            ended_at=max(statement.started_at, statement.last_at),
            sql=Sql(sql, session=statement.session) if whole and sql else None,
            writes=writes_of(statement.loads, succeeded=not statement.failed),
        )
        if whole:
            return [observation]
        message = f"the SQL is longer than {MAX_SQL_SIZE:,} characters"
        return [observation, _failure(statement, "statement_too_long", message)]

    def give_up(self, statement: HiveStatement, reason: str) -> list[Fact]:
        if statement.is_tentative:
            self.drop(statement)
            return []
        if statement.failed or statement.stage is Stage.COMPILED:
            # It is known to have written nothing: it failed, or was cancelled or refused its locks.
            statement.failed = True
            return self.end(statement)
        self.drop(statement)
        return [_failure(statement, "unfinished_statement", f"the log shows no end of it, and {reason}")]

    def review(self, now: int) -> list[Fact]:
        """End the statements that need not be waited for any longer."""
        facts: list[Fact] = []
        for statement in [each for each in self.open if _deadline(each) <= now]:
            facts += self.give_up(statement, f"nothing about it for {format_duration(MAX_AGE)}")
        self.review_at = min([now + MAX_AGE, *map(_deadline, self.open)])
        return facts

    def make_room(self) -> list[Fact]:
        if len(self.open) < MAX_OPEN:
            return []
        oldest = min(self.open, key=lambda each: (not each.is_tentative, each.is_running, each.last_at))
        return self.give_up(oldest, f"{MAX_OPEN} statements are open")


def _deadline(statement: HiveStatement) -> int:
    return statement.last_at + (BACKUP_WAIT if statement.awaits_backup else MAX_AGE)


def _failure(statement: HiveStatement, error: str, message: str) -> Failure:
    return Failure(
        raw=statement.raw,
        where=statement.where,
        error=error,
        message=message,
        at=statement.started_at,
        tables=tuple(sorted({load.table for load in statement.loads})),
    )
