"""HiveServer2's log, in the stock layout of Hive 3, rolled daily."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from collectors.model.facts import Kind, Partition
from linemon.simulator.conditions import HIVE_LOG, Message, Phase, SourceSettings
from linemon.simulator.model import FILE_SYSTEM, Engine, Run, folder_of
from linemon.simulator.scenario import Scenario
from linemon.simulator.writers.base import AppendingWriter, log4j_time

# Level, logger and text.
_Line = tuple[str, str, str]

_TASK_FAILED = (
    "FAILED: Execution Error, return code 2 from org.apache.hadoop.hive.ql.exec.tez.TezTask. Vertex failed, "
    "vertexName=Map 1, diagnostics=[Container killed on request. Exit code is 137]"
)
_STACK = (
    "org.apache.hive.service.cli.HiveSQLException: Error while processing statement\n"
    "\tat org.apache.hive.service.cli.operation.Operation.toSQLException(Operation.java:335)\n"
    "\tat org.apache.hive.service.cli.operation.SQLOperation.runQuery(SQLOperation.java:226)\n"
    "\tat java.lang.Thread.run(Thread.java:748)"
)


class HiveLog(AppendingWriter):
    source = HIVE_LOG
    file_name = "hive.log"

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        self._day = ""

    def settings(self) -> SourceSettings:
        return {"type": "hiveserver2-log", "path": f"{self.source}/", "timezone": str(self.scenario.zone)}

    def moments(self, run: Run) -> Iterable[tuple[Phase, int]]:
        if run.job.engine is not Engine.HIVE:
            return ()
        if run.failed and run.statement.kind is None:
            return ((Phase.COMPILE, run.start), (Phase.START, _compiled_at(run)))
        return ((Phase.COMPILE, run.start), (Phase.START, _compiled_at(run)), (Phase.END, run.end))

    def write(self, message: Message) -> None:
        day = log4j_time(message.at, self.scenario.zone)[:10]
        if day > self._day:
            self.flush()
            if self._day and self.file.exists():
                self.file.rename(self.path / f"{self.file_name}.{self._day}")
            self._day = day
        super().write(message)

    def render(self, message: Message) -> bytes:
        lines = self._lines(message.run, message.phase)
        if message.reformatted:
            texts = [
                f"ts={message.at} level={level.lower()} class={logger} msg={json.dumps(text)}"
                for _, (level, logger, text) in lines
            ]
        else:
            time = log4j_time(message.at, self.scenario.zone)
            texts = [f"{time} {level:>5} [{thread}] {logger}: {text}" for thread, (level, logger, text) in lines]
        return "\n".join(texts).encode()

    def _lines(self, run: Run, phase: Phase) -> list[tuple[str, _Line]]:
        """A statement compiles on its session's thread, and executes on one from a pool."""
        started = re.sub(r"\D", "", log4j_time(run.start, self.scenario.zone))[:14]
        query_id = f"hive_{started}_{run.id}"
        handler = f"{run.session} HiveServer2-Handler-Pool: Thread-{40 + int(run.session[:2], 16) % 60}"
        worker = worker_thread(run)
        if phase is Phase.COMPILE:
            return [(handler, _info(f"Compiling command(queryId={query_id}): {run.sql}"))]
        if phase is Phase.END:
            return [(worker, line) for line in _ending(run, query_id)]
        compiled = _info(_completed("compiling", query_id, _compiled_at(run) - run.start))
        if run.failed and run.statement.kind is None:
            return [(handler, ("ERROR", "ql.Driver", _denied(run))), (handler, compiled)]
        return [
            (handler, _info("Semantic Analysis Completed (retrial = false)")),
            (handler, compiled),
            (worker, _info(f"Executing command(queryId={query_id}): {run.sql}")),
            (worker, _info("Starting task [Stage-1:MAPRED] in serial mode")),
        ]


def worker_thread(run: Run) -> str:
    return f"HiveServer2-Background-Pool: Thread-{100 + run.number}"


def _ending(run: Run, query_id: str) -> Iterator[_Line]:
    completed = _info(_completed("executing", query_id, run.end - _compiled_at(run)))
    if run.failed:
        yield ("ERROR", "ql.Driver", _TASK_FAILED)
        yield completed
        yield ("ERROR", "operation.Operation", f"Error running hive query: \n{_STACK}")
    else:
        yield from _loading(run)
        yield completed
        yield _info("OK")


def _loading(run: Run) -> Iterator[_Line]:
    statement = run.statement
    if statement.kind is None:
        return
    if statement.temporary:
        folder = f"{FILE_SYSTEM}/tmp/hive/{run.job.team}/{run.session}/_tmp_space.db/{run.id}"
    else:
        folder = FILE_SYSTEM + folder_of(run.target)
    staging = f"{folder}/.hive-staging_hive_{run.start}-1/-ext-10000"
    if statement.kind is Kind.CTAS:
        yield _info(f"Moving data to directory {folder} from {staging}", "exec.Task")
        return
    keys = (*run.static_values, (statement.dynamic_key, "null")) if statement.dynamic_key else run.static_values
    partition = f" partition ({_listed(keys)})" if keys else ""
    origin = FILE_SYSTEM + run.sql.split("'")[1] if statement.kind is Kind.LOAD else staging
    yield _info(f"Loading data to table {run.target}{partition} from {origin}", "exec.Task")
    if statement.dynamic_key:
        yield _info(f"\t Time taken to load dynamic partitions: 0.{run.rows % 1000:03} seconds", "exec.Task")
        for written in run.partitions:
            yield _info(f"\tLoading partition {{{_listed(written)}}}", "exec.MoveTask")


def _denied(run: Run) -> str:
    return (
        f"FAILED: HiveAccessControlException Permission denied: user [{run.job.team}] does not have [SELECT] "
        f"privilege on [{min(run.statement.flow.inputs).replace('.', '/')}]"
    )


def _compiled_at(run: Run) -> int:
    return run.start + 80 + run.rows % 700


def _completed(step: str, query_id: str, millis: int) -> str:
    return f"Completed {step} command(queryId={query_id}); Time taken: {millis / 1000} seconds"


def _listed(partition: Partition) -> str:
    return ", ".join(f"{key}={value}" for key, value in partition)


def _info(text: str, logger: str = "ql.Driver") -> _Line:
    return ("INFO", logger, text)
