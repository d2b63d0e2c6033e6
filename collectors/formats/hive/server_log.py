"""The log of HiveServer2 or of Hive's command line: each statement, its outcome and what it loaded.

Only some lines carry a query id. The others belong to the statement that their thread last began.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from collectors.formats.common.hive_loads import Load
from collectors.formats.hive.statements import BACKUP_WAIT, HiveStatement, Stage, State
from collectors.framing.log_lines import LogEntry, has_known_layout, read_entry, resembles_entry
from collectors.model.facts import WRITE_KINDS, Fact, Failure, Kind, Method, Skip
from collectors.model.format import Advice, Capability, Format, NoOptions
from collectors.model.records import Record
from collectors.model.times import MINUTE

_STATEMENT_IN_ANY_LAYOUT = re.compile(
    r"(?:Compiling|Executing|Starting) command(?:\(queryId(?:=|\\u003d)([\w.@$-]+)\))?:(?: |$)"
)
_FOREIGN_LINES_A_FAILURE = 100
_TASK_FAILED = "FAILED: Execution Error"
_BACKUP_TASK = "ATTEMPT: Execute BackupTask"
# Only the tasks of a map join have a backup.
_MAY_HAVE_BACKUP = re.compile(r"\b(?:MapredLocal|MapRed|Spark)Task\b")

_OTHER_LINE = Skip("not about a statement")
_UNSEEN_START = Skip("about a statement whose start is not in the log")


class HiveServer2Log(Format[NoOptions, State]):
    method = Method.LOG
    advice: ClassVar = {"": Advice("HiveServer2's log at the level `INFO`")}
    capability = Capability(
        engine="hive",
        kinds=WRITE_KINDS - {Kind.DATAFRAME} | {Kind.VIEW},
        partition_values=True,
        failed_runs=True,
        settle=5 * MINUTE,
    )
    state_type = State
    file_patterns = ("*.log", "*.log.*")

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        entry = read_entry(record.text, state.clock, self.settings.timezone)
        if entry is None:
            return _continuation(record, state)
        if state.in_sql:
            _adopt_session(state)
        state.in_sql = state.in_repeat = False
        state.foreign_lines = 0
        overdue = _overdue(entry, state) if entry.at + BACKUP_WAIT >= state.review_at else []
        if _ANY_MESSAGE.match(entry.message):
            for pattern, handle in _MESSAGES:
                if match := pattern.match(entry.message):
                    return overdue + handle(_Line(record, entry, match), state)
        return [*overdue, _OTHER_LINE]

    def reject(self, head: str) -> str | None:
        if has_known_layout(head) or not head.strip() or ("\n" not in head and len(head) < 200):
            return None
        lines = head.splitlines()
        if any(resembles_entry(line) or _STATEMENT_IN_ANY_LAYOUT.search(line) for line in lines):
            return "its lines are in none of the known layouts of a Hive log"
        if any(line.startswith("\tat ") for line in lines):
            return None  # a log that was cut inside a long stack trace
        return "it holds no line of a Hive log"


@dataclass(slots=True)
class _Line:
    record: Record
    entry: LogEntry
    match: re.Match[str]

    def note_in(self, statement: HiveStatement) -> None:
        statement.note(self.record.text, self.entry.at)


def _overdue(entry: LogEntry, state: State) -> list[Fact]:
    """Hive 1 logs no end after FAILED. The failure is final once its thread logs anything but a backup."""
    facts: list[Fact] = []
    if entry.thread and not entry.message.startswith(_BACKUP_TASK):
        for statement in state.on_thread(entry.thread):
            if statement.awaits_backup:
                facts += state.end(statement)
    return facts + state.review(entry.at)


def _continuation(record: Record, state: State) -> list[Fact]:
    """A line without a known prefix: more SQL, a stack trace, or an entry in another layout."""
    line = record.text
    statement = _STATEMENT_IN_ANY_LAYOUT.search(line) if " command" in line else None
    in_text = state.in_sql or state.in_repeat
    # SQL may quote log lines, but such a line of SQL has a quote before its time.
    quoted = in_text and "'" in line[: statement.start() if statement else 80]
    foreign = resembles_entry(line) and not line[0].isspace() and not quoted
    if statement and not quoted and (foreign or statement[1] or not in_text):
        state.in_sql = state.in_repeat = False
        if statement[1] and statement[1] == state.foreign_id:
            return []
        state.foreign_id = statement[1] or ""
        return [_unknown_layout(record)]
    if state.in_sql:
        state.open[-1].add_sql(line)
    if in_text:
        return []
    if foreign:
        state.foreign_lines += 1
        if state.foreign_lines % _FOREIGN_LINES_A_FAILURE == 0:
            return [_unknown_layout(record)]
    return [_OTHER_LINE]


def _unknown_layout(record: Record) -> Failure:
    message = "the line is in none of the known layouts of a Hive log; check the pattern in hive-log4j2"
    return Failure(raw=record.text, where=record.where, error="unknown_layout", message=message)


def _begin(line: _Line, state: State, stage: Stage, query_id: str = "") -> list[Fact]:
    entry = line.entry
    facts = state.make_room()
    sql = entry.message[line.match.end() :]
    statement = HiveStatement(stage, line.record.where, entry.at, entry.at, entry.thread, query_id)
    statement.session = state.session_of(entry)
    statement.prefix = line.record.text.removesuffix(sql)
    statement.add_sql(sql)
    if not statement.is_tentative:
        state.bind(statement, entry.thread)
    state.open.append(statement)
    state.in_sql = True
    return facts


def _adopt_session(state: State) -> None:
    """Hive 1 parses on the session's thread and starts on any, so only the text ties the two together."""
    started = state.open[-1]
    if started.stage is not Stage.STARTED:
        return
    sql = started.sql
    twins = [each for each in state.open if each.is_tentative and each.sql == sql]
    if twins:
        parsed = next((each for each in twins if each.thread == started.thread), twins[-1])
        started.session, started.started_at = parsed.session, parsed.started_at
        state.drop(parsed)


def _parsing(line: _Line, state: State) -> list[Fact]:
    thread = line.entry.thread
    if any(each.stage is Stage.COMPILING for each in state.on_thread(thread)):
        state.in_repeat = True
        return [_OTHER_LINE]
    return _begin(line, state, Stage.PARSING)


def _analysed(line: _Line, state: State) -> list[Fact]:
    parsing = [each for each in state.on_thread(line.entry.thread) if each.stage is Stage.PARSING]
    if parsing:
        parsing[0].stage = Stage.PARSED
    if line.entry.thread:
        for view in parsing[1:]:
            state.drop(view)
    return [_OTHER_LINE]


def _compiling(line: _Line, state: State) -> list[Fact]:
    for parsed in [each for each in state.on_thread(line.entry.thread) if each.is_tentative]:
        state.drop(parsed)
    earlier = state.by_id(line.match["id"])
    facts: list[Fact] = []
    if earlier and earlier.is_running:
        facts = state.give_up(earlier, "its id was used again")
    elif earlier:
        state.drop(earlier)  # Hive compiles again when its snapshot went stale during the wait for locks
    return facts + _begin(line, state, Stage.COMPILING, line.match["id"])


def _executing(line: _Line, state: State) -> list[Fact]:
    query_id = line.match["id"] or ""
    statement = state.by_id(query_id) if query_id else None
    stage = Stage.EXECUTING if line.entry.message.startswith("Executing") else Stage.STARTED
    if statement is None or statement.is_running:
        return _begin(line, state, stage, query_id)
    statement.stage = stage
    statement.note(line.record.text.removesuffix(line.entry.message[line.match.end() :]), line.entry.at)
    state.bind(statement, line.entry.thread)
    state.in_repeat = True
    return []


def _completed(line: _Line, state: State) -> list[Fact]:
    thread, query_id = line.entry.thread, line.match["id"]
    executed = line.match["verb"].lower() == "executing"
    statement = state.by_id(query_id)
    if statement is None and executed:
        statement = next((each for each in state.on_thread(thread) if not each.prefix), None)
    failure = ""
    if not thread and state.unclaimed_failure and executed == (_TASK_FAILED in state.unclaimed_failure):
        failure, state.unclaimed_failure = state.unclaimed_failure, ""
    if statement is None:
        return [_UNSEEN_START]
    statement.query_id = query_id
    if failure:
        statement.note(failure, line.entry.at)
    line.note_in(statement)
    statement.failed |= bool(failure) or "interrupted" in line.match[0]
    if executed or statement.failed:
        return state.end(statement)
    statement.stage = Stage.COMPILED
    return []


def _ok(line: _Line, state: State) -> list[Fact]:
    on_thread = state.on_thread(line.entry.thread)
    started = [each for each in on_thread if each.stage is Stage.STARTED and not each.failed]
    # Without threads there may be several: one that has loaded its data is the nearest to its end.
    statement = max(reversed(started), key=lambda each: bool(each.loads), default=None)
    if statement is None:
        return [_OTHER_LINE]
    line.note_in(statement)
    return state.end(statement)


def _failed(line: _Line, state: State) -> list[Fact]:
    if line.entry.level not in ("ERROR", "FATAL"):
        return [_OTHER_LINE]
    task_failed = line.entry.message.startswith(_TASK_FAILED)
    candidates = state.on_thread(line.entry.thread)
    parsing = [each for each in candidates if each.stage is Stage.PARSING]
    if parsing and not task_failed:
        for view in parsing[1:]:
            state.drop(view)
        statement = parsing[0]
    else:
        candidates = [each for each in candidates if not each.is_tentative]
        # If the layout has no threads, the id on the next Completed line says which statement it was.
        if len(candidates) > 1 and any(each.stage is not Stage.STARTED for each in candidates):
            state.unclaimed_failure = line.record.text
            return []
        if not candidates:
            return [_UNSEEN_START]
        statement = candidates[-1]
    line.note_in(statement)
    statement.failed = True
    if statement.stage in (Stage.COMPILING, Stage.EXECUTING):
        return []
    if statement.stage is Stage.STARTED and _MAY_HAVE_BACKUP.search(line.entry.message):
        state.await_backup(statement)
        return []
    return state.end(statement)


def _backup_task(line: _Line, state: State) -> list[Fact]:
    if state.unclaimed_failure:
        state.unclaimed_failure = ""
        return []
    failed = [each for each in state.on_thread(line.entry.thread) if each.failed]
    if not failed:
        return [_UNSEEN_START]
    line.note_in(failed[-1])
    failed[-1].failed = False
    return []


def _loading_data(line: _Line, state: State) -> list[Fact]:
    entry = line.entry
    load = Load.parse(entry.message, entry.thread)
    if load is None:
        message = "the table and partition of a Loading data line cannot be read"
        return [Failure(raw=line.record.text, where=line.record.where, error="invalid_line", message=message)]
    facts: list[Fact] = []
    statement = _loader(load, state)
    if statement is None:
        facts = state.make_room()
        statement = HiveStatement(Stage.STARTED, line.record.where, entry.at, entry.at, entry.thread)
        state.open.append(statement)
    load.mend_values(statement.sql)
    statement.loads.append(load)
    line.note_in(statement)
    return facts


def _loader(load: Load, state: State) -> HiveStatement | None:
    running = [each for each in state.open if each.is_running]
    own = [each for each in running if each.thread == load.thread]
    if own and load.thread:
        return own[-1]
    # The layout has no threads, or `hive.exec.parallel` gave the task a thread of its own.
    likely = [each for each in running if load.is_target_of(each.sql)]
    if not likely:
        return own[0] if len(own) == 1 else None

    def fit(statement: HiveStatement) -> tuple[int, bool]:
        values = sum(value in statement.sql for _, value in load.spec if value)
        return values, all(other.table != load.table for other in statement.loads)

    return max(likely, key=fit)


def _loading_partition(line: _Line, state: State) -> list[Fact]:
    thread, logged = line.entry.thread, line.match["spec"]
    loads = [(statement, load) for statement in state.open for load in statement.loads]
    own = [(statement, load) for statement, load in loads if load.thread == thread]
    if own and thread:
        # A reused thread's earlier statement may still be open.
        candidates = [max(reversed(own), key=lambda pair: pair[0].last_at)]
    else:
        # A statement's latest load is the one in progress.
        latest = [(statement, load) for statement, load in loads if load is statement.loads[-1]]
        candidates = [(statement, load) for statement, load in latest if load.partition(logged)]
    if not candidates:
        return [_UNSEEN_START]
    if len(candidates) == 1:
        statement, load = candidates[0]
        load.add(logged)
        line.note_in(statement)
    elif not any(logged in load.loaded for _, load in candidates):
        # No guess: a partition under the wrong table is worse than one that is not named.
        for _, load in candidates:
            load.incomplete = True
    return []


def _loading_path(line: _Line, state: State) -> list[Fact]:
    """A pool thread's word on a dynamic partition. It names no table, but its path lies in the load's."""
    for statement in reversed(state.open):
        for load in statement.loads:
            if load.source and line.match["path"].startswith(f"{load.source}/"):
                load.add(line.match["spec"])
                return []
    return [_OTHER_LINE]


def _session_opened(line: _Line, state: State) -> list[Fact]:
    state.open_session(line.entry)
    return [_OTHER_LINE]


_ID = r"\(queryId=(?P<id>[^)]+)\)"
_HANDLERS: dict[str, Callable[[_Line, State], list[Fact]]] = {
    rf"Compiling command{_ID}: ?": _compiling,
    rf"Executing command{_ID}: ?": _executing,
    rf"Starting command(?:{_ID})?: ?": _executing,
    rf"Completed (?P<verb>compiling|executing) command{_ID}": _completed,
    rf"(?P<verb>Compiling|Executing) command{_ID} has been interrupted": _completed,
    r"OK\s*$": _ok,
    r"FAILED: ": _failed,
    _BACKUP_TASK: _backup_task,
    r"Loading data to table ": _loading_data,
    r"\s*Loading partition \{(?P<spec>.*)\}": _loading_partition,
    r"New loading path = (?>(?P<path>.*?) with ?[pP]artSpec \{)(?P<spec>.*)\}": _loading_path,
    r"Parsing command: ?": _parsing,
    r"Semantic Analysis Completed": _analysed,
    r"Client protocol version: |Session opened, |Opened a session ": _session_opened,
    r"Logging initialized using|Hive Session ID = ": _session_opened,
}
_MESSAGES = [(re.compile(pattern), handle) for pattern, handle in _HANDLERS.items()]
# Most lines are none of those, and one pattern turns them away faster than a dozen.
_ANY_MESSAGE = re.compile(re.sub(r"\?P<\w+>", "?:", "|".join(_HANDLERS)))
