"""Spark's event log: the plans, and sometimes the SQL, of everything an application ran."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field

from collectors.formats.spark import events
from collectors.formats.spark.description import is_dataframe_write, is_micro_batch, is_shared_server, statement_in
from collectors.formats.spark.jobs import job_name
from collectors.formats.spark.plans.scans import reads_of
from collectors.formats.spark.plans.text import table_name
from collectors.formats.spark.plans.tree import is_command, is_wrapper, read_plan
from collectors.formats.spark.plans.writes import writes_of
from collectors.formats.spark.statement import Application, SparkStatement
from collectors.model.facts import Fact, Failure, Method, Skip, Status
from collectors.model.format import Advice, Capability, Format, NoOptions
from collectors.model.numbers import whole_number
from collectors.model.records import Record
from collectors.model.times import MINUTE
from collectors.secrets import excerpt

_OTHER_EVENT = Skip("event that is not about a statement")
_BLANK_LINE = Skip("blank line")
_WRAPPER = Skip("execution that only returns a command's result")
_NO_START = Skip("end of an execution whose start is not in the log")

_EVENT_NAME = re.compile(r'\s*\{\s*"Event"\s*:\s*"(?:[^"]*\.)?([^".]+)"')
_PARTITION_COUNTER = re.compile(rb'"number of dynamic part",\s*"accumulatorId":\s*(\d{1,18})')
_ROLLING_FILE = re.compile(r"(.*eventlog_v2_[^/\\]+)[/\\]events_\d+_[^/\\]+")
# Databricks rolls `eventlog` into eventlog-2026-12-24--08-00.gz.
_FILE_SUFFIXES = re.compile(r"(?:(?<=eventlog)-\d[\d-]+)?(?:\.(?:lz4|lzf|snappy|zstd))?(?:\.inprogress)?(?:\.gz)?$")
_DESCRIPTION_LIMIT = "spark.sql.event.truncate.length"
_CATALOG_SETTING = re.compile(r"spark\.sql\.catalog\.([^.]+)")

_EVIDENCE_CHARACTERS = 4000
# Spark drops events under load, so some executions never end. The oldest make room.
_MAX_OPEN = 200
# The next branch of a multi-insert starts as soon as it is planned.
_BRANCH_PATIENCE = 10 * MINUTE


class State(Struct, omit_defaults=True):
    application: Application = field(default_factory=Application)
    description_limit: int | None = None
    catalogs: dict[str, str] = {}
    open: list[SparkStatement] = []
    # Executions whose end is still to come, and will say nothing new.
    wrappers: list[int] = []

    def running(self, execution: int) -> SparkStatement | None:
        return next((statement for statement in self.open if execution in statement.running), None)

    def close(self, statement: SparkStatement) -> Iterator[Fact]:
        self.open.remove(statement)
        return statement.facts(self.application)

    def expect_wrapper(self, execution: int) -> None:
        if execution not in self.wrappers:
            self.wrappers = [*self.wrappers[-_MAX_OPEN:], execution]


class SparkEventLog(Format[NoOptions, State]):
    method = Method.LOG
    advice: ClassVar = {"": Advice("`spark.eventLog.enabled` and `spark.eventLog.dir`")}
    # Spark 3 never names dynamic partitions, and Spark 4 only some.
    capability = Capability(engine="spark", partition_values=False, failed_runs=True, settle=15 * MINUTE)
    default_dialect = "spark"
    state_type = State
    transports = ("path",)
    # An application's id begins with its cluster manager's prefix.
    file_patterns = (
        "application_*",
        "app-*",
        "local-*",
        "spark-*",
        "driver-*",
        "[0-9]*",
        "events_*",
        "eventlog",
    )

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        text = record.text
        if not text.strip():
            return (_BLANK_LINE,)
        try:
            quick = _EVENT_NAME.match(text) if text.rstrip().endswith("}") else None
            name = quick[1] if quick else msgspec.json.decode(text, type=events.AnyEvent).name.rpartition(".")[2]
            is_idle_job = name.startswith("SparkListenerJob") and not any(s.judged_by_job for s in state.open)
            if is_idle_job or name not in _HANDLERS:
                return (_OTHER_EVENT,)
            event_type, handle = _HANDLERS[name]
            return list(handle(msgspec.json.decode(text, type=event_type), record, state))
        except msgspec.ValidationError as error:
            return (_failure(record, "invalid_event", f"not a Spark event: {error}"),)
        except msgspec.DecodeError:
            return (_failure(record, "invalid_json", "the line is not valid JSON"),)
        except RecursionError:
            return (_failure(record, "too_deep", "the event is nested too deeply"),)

    def reject(self, head: str) -> str | None:
        lines = [line for line in head.splitlines() if line.strip()]
        # A lone line may be the first event, half written.
        if not lines or (len(lines) == 1 and '{"Event":"'.startswith(lines[0][:10])):
            return None
        if any(_EVENT_NAME.match(line) for line in lines) or re.search(r'"Event"\s*:\s*"\S*SparkList', head):
            return None
        return 'no line is a Spark event, which begins with {"Event":'

    def stream_of(self, path: str) -> str | None:
        rolling = _ROLLING_FILE.fullmatch(path)
        return rolling[1] if rolling else _FILE_SUFFIXES.sub("", path, count=1)


def _failure(record: Record, error: str, message: str) -> Failure:
    return Failure(raw=record.text, where=record.where, error=error, message=message)


def _on_environment(event: events.Environment, _: Record, state: State) -> Iterator[Fact]:
    state.description_limit = _limit(event.properties, None)
    state.catalogs = _catalogs(event.properties)
    yield _OTHER_EVENT


def _catalogs(properties: dict[str, Any]) -> dict[str, str]:
    settings = ((_CATALOG_SETTING.fullmatch(key), value) for key, value in properties.items())
    return {setting[1]: str(value) for setting, value in settings if setting}


def _limit(properties: dict[str, Any], otherwise: int | None) -> int | None:
    limit = whole_number(properties.get(_DESCRIPTION_LIMIT))
    return otherwise if limit is None else limit


def _on_application_start(event: events.ApplicationStart, record: Record, state: State) -> Iterator[Fact]:
    yield from _on_application_end(None, record, state)
    state.application = Application(
        id="/".join(filter(None, (event.id, event.attempt))),
        job=job_name(event.name),
        user=event.user,
    )


def _on_application_end(_: object, __: Record, state: State) -> Iterator[Fact]:
    if not state.open:
        yield _OTHER_EVENT
    while state.open:
        yield from state.close(state.open[0])
    state.wrappers = []


def _on_start(event: events.Start, record: Record, state: State) -> Iterator[Fact]:
    if state.running(event.execution_id):
        yield _OTHER_EVENT
        return
    plan_info = bytes(event.spark_plan_info)
    plan = read_plan(event.physical_plan_description or "", plan_info)
    fresh = _statement(event, record, state)
    if is_shared_server(event.details or ""):
        state.application.note_shared(fresh.sql)
    yield from _close_abandoned(state, event.time)
    statement = next((other for other in state.open if _continues(other, fresh)), None)
    if is_wrapper(plan):
        state.expect_wrapper(event.execution_id)
        yield from state.close(statement) if statement and not statement.running else [_WRAPPER]
        return
    writes = writes_of(plan, state.catalogs | _catalogs(event.modified_configs or {}))
    reads = [] if writes else reads_of(plan)
    if statement is None:
        state.open.append(statement := fresh)
    elif writes:
        statement.evidence = fresh.evidence
    statement.has_command |= bool(writes) or is_command(plan)
    statement.begin(event.execution_id, writes, reads)
    statement.watch_counters(event.execution_id, _counters(plan_info))
    if fresh.root != event.execution_id and fresh.root not in statement.running:
        state.expect_wrapper(fresh.root)


def _statement(event: events.Start, record: Record, state: State) -> SparkStatement:
    description, stack = event.description or "", event.details or ""
    root = event.root_execution_id
    return SparkStatement(
        id=event.execution_id,
        root=event.execution_id if root is None or root < 0 else root,
        where=record.where,
        evidence=f"{_bounded(description)}\n\n{_bounded(event.physical_plan_description or '')}".strip(),
        started_at=event.time,
        sql=statement_in(description, stack, _limit(event.modified_configs or {}, state.description_limit)),
        query_id=event.query_id or "",
        dataframe=is_dataframe_write(description, stack),
        streaming=is_micro_batch(description),
        judged_by_job=root is None,
    )


def _bounded(text: str) -> str:
    text = text.strip()
    excess = len(text) - _EVIDENCE_CHARACTERS
    return f"{excerpt(text, _EVIDENCE_CHARACTERS)}\n[{excess} more characters]" if excess > 0 else text


def _continues(statement: SparkStatement, fresh: SparkStatement) -> bool:
    return statement.root == fresh.root or (statement.sql == fresh.sql and statement.awaits_inserts)


def _close_abandoned(state: State, now: int | None) -> Iterator[Fact]:
    for statement in [other for other in state.open if not other.running]:
        if now and statement.ended_at and now - statement.ended_at > _BRANCH_PATIENCE:
            yield from state.close(statement)
    if len(state.open) >= _MAX_OPEN:
        yield from state.close(state.open[0])


def _on_end(event: events.End, record: Record, state: State) -> Iterator[Fact]:
    execution, error = event.execution_id, event.error_message
    statement = state.running(execution)
    if statement is None:
        if execution in state.wrappers:
            state.wrappers.remove(execution)
            yield _WRAPPER
            return
        if not error:
            yield _NO_START
            return
        # Spark 4 logs no start for a statement that fails analysis.
        statement = SparkStatement(execution, execution, record.where, evidence="", running=[execution])
        state.open.append(statement)
    failed = bool(error) or (error is None and statement.job_failed)
    statement.end(execution, Status.FAILED if failed else Status.SUCCEEDED, event.time)
    if error and not statement.running:
        statement.evidence = f"{statement.evidence}\n\n{_bounded(error)}".strip()
    if not statement.running and not statement.awaits_inserts:
        yield from state.close(statement)


def _on_job_start(event: events.JobStart, _: Record, state: State) -> Iterator[Fact]:
    execution = whole_number(event.properties.get("spark.sql.execution.id"))
    statement = None if execution is None else state.running(execution)
    if statement and statement.judged_by_job:
        statement.last_job, statement.job_failed = event.id, False
    yield _OTHER_EVENT


def _on_job_end(event: events.JobEnd, _: Record, state: State) -> Iterator[Fact]:
    for statement in state.open:
        if statement.last_job == event.id:
            statement.job_failed = event.result.get("Result") == "JobFailed"
    yield _OTHER_EVENT


def _counters(plan_info: bytes) -> list[int]:
    return [int(number) for number in _PARTITION_COUNTER.findall(plan_info)]


def _on_new_plan(event: events.NewPlan, _: Record, state: State) -> Iterator[Fact]:
    if statement := state.running(event.execution_id):
        statement.watch_counters(event.execution_id, _counters(bytes(event.spark_plan_info)))
    yield _OTHER_EVENT


def _on_accumulators(event: events.Accumulators, _: Record, state: State) -> Iterator[Fact]:
    if statement := state.running(event.execution_id):
        statement.count_partitions(dict(event.accum_updates))
    yield _OTHER_EVENT


def _on_new_partitions(event: events.NewPartitions, _: Record, state: State) -> Iterator[Fact]:
    table = table_name(f"{event.database}.{event.name}")
    specs = [{key.lower(): value or "" for key, value in spec.items()} for spec in event.part_specs]
    if not any(statement.name_partitions(table, specs) for statement in state.open):
        yield _OTHER_EVENT


_HANDLERS: dict[str, tuple[type[Struct], Callable[[Any, Record, State], Iterator[Fact]]]] = {
    "SparkListenerEnvironmentUpdate": (events.Environment, _on_environment),
    "SparkListenerApplicationStart": (events.ApplicationStart, _on_application_start),
    "SparkListenerApplicationEnd": (events.AnyEvent, _on_application_end),
    "SparkListenerSQLExecutionStart": (events.Start, _on_start),
    "SparkListenerSQLExecutionEnd": (events.End, _on_end),
    "SparkListenerSQLAdaptiveExecutionUpdate": (events.NewPlan, _on_new_plan),
    "SparkListenerDriverAccumUpdates": (events.Accumulators, _on_accumulators),
    "SparkListenerJobStart": (events.JobStart, _on_job_start),
    "SparkListenerJobEnd": (events.JobEnd, _on_job_end),
    "CreatePartitionsEvent": (events.NewPartitions, _on_new_partitions),
}
