"""Hears of each execution's end, on a thread of Spark's that no job waits for."""

from __future__ import annotations

import atexit
import os
import random
import re
import time
import uuid
from collections import deque
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any, Iterator, NamedTuple

from collectors.spark_hook.commands import Command, read_command
from collectors.spark_hook.datasets import query_flow, scala_items, scala_option
from collectors.spark_hook.delivery import Sender
from collectors.spark_hook.events import Application, run_events
from collectors.spark_hook.model import Change, Dataset, Execution, log
from collectors.spark_hook.partitions import Entry, parse_listing, written_partitions

# An insert may turn out to be a step of a CREATE TABLE AS, which ends a little later and has the same SQL or none.
_MAY_HAVE_STEPS = re.compile(r"^$|\b(?:create|replace|directory)\b", re.IGNORECASE)
_HOLD_SECONDS = 10.0
_DRAIN_SECONDS = 30.0
_LAST_SEND_SECONDS = 5.0
# The names of all later writes depend on these.
_NEVER_SAMPLED = ("view", "rename", "drop")
# The hook runs without the rest of linemon, and so cannot share its pattern.
_RUN_STAMP = re.compile(r"[ _-]*(?<!\d)20\d\d-?[01]\d-?[0-3]\d(?:[T_ -]?\d[\d:]*)?")
_CREATED_NAME = re.compile(
    r"^[ \t]*(?:create|replace)[\w\s]{0,30}?\s(?:table|view)\s+(?:if\s+not\s+exists\s+)?([^\s(]+)",
    re.IGNORECASE | re.MULTILINE,
)
_INSTALLED = "_linemon_hook"


def install(
    spark: Any,
    url: str | None = None,
    *,
    token: str | None = None,
    sample_rate: float | None = None,
    spool: str | None = None,
    namespace: str | None = None,
) -> bool:
    """Report this session's writes to the linemon at `url`. Never raises: it warns and returns False.

    An argument that is left out is read from Spark's settings (`spark.linemon.url`), or else from the
    environment (`LINEMON_URL`).
    """

    def setting(name: str, given: object, default: str = "") -> str:
        if given is not None:
            return str(given)
        return str(spark.conf.get(f"spark.linemon.{name}", "") or os.environ.get(f"LINEMON_{name.upper()}") or default)

    try:
        if not hasattr(spark, "_jsparkSession"):
            raise ValueError("it needs a classic SparkSession; Spark Connect has no listeners")
        # Spark cannot unregister a Python listener, and Python may wrap one session many times.
        installed = vars(spark.sparkContext).setdefault(_INSTALLED, set())
        session = spark._jvm.System.identityHashCode(spark._jsparkSession)
        if session in installed:
            return True
        rate = float(setting("sample_rate", sample_rate, "1"))
        if not 0 < rate <= 1:
            raise ValueError("sample_rate must be above 0 and at most 1")
        application = _application(spark, setting("namespace", namespace, "spark"))
        import_module("pyspark.java_gateway").ensure_callback_server_started(spark.sparkContext._gateway)
        sender = Sender(setting("url", url), setting("token", token), setting("spool", spool))
        spark._jsparkSession.listenerManager().register(_Listener(spark, application, sender, rate))
        atexit.register(_drain, spark.sparkContext._jsc.sc().listenerBus(), sender)
        installed.add(session)
    except Exception as error:
        log.warning("linemon hook: it is off: %s", _first_line(error))
        return False
    return True


def _application(spark: Any, namespace: str) -> Application:
    context = spark.sparkContext
    uris = spark.conf.get("hive.metastore.uris", "") or context._jsc.hadoopConfiguration().get("hive.metastore.uris")
    metastore = (uris or "local").split(",")[0].strip().rpartition("://")[2]
    name = _RUN_STAMP.sub("", context.appName) or context.appName
    return Application(
        context.applicationId, name, context.sparkUser(), spark.version, namespace, f"hive://{metastore}"
    )


def _drain(bus: Any, sender: Sender) -> None:
    """A job that ends without `spark.stop()` would lose what Spark has not yet handed to its listeners."""
    with suppress(Exception):
        bus.waitUntilEmpty(int(_DRAIN_SECONDS * 1000))
    sender.close(_LAST_SEND_SECONDS)


def _first_line(error: object) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    # py4j's first line says only that Java raised.
    return (lines[1] if lines[1:] and lines[1].startswith(": ") else lines[0]).lstrip(": ")[:500]


class _Step(NamedTuple):
    change: Change
    started_at: float
    # Its name with the sender. Empty if it was not sampled.
    spooled: str


class _Listener:
    class Java:
        implements = ["org.apache.spark.sql.util.QueryExecutionListener"]  # noqa: RUF012

    def __init__(self, spark: Any, application: Application, sender: Sender, sample_rate: float) -> None:
        self._jvm = spark._jvm
        self._state = spark._jsparkSession.sessionState()
        self._application = application
        self._sender = sender
        self._sample_rate = sample_rate
        # The shared generator is avoided, as the job may have seeded it.
        self._random = random.Random()
        self._steps: deque[_Step] = deque(maxlen=64)

    def onSuccess(self, action: str, execution: Any, nanoseconds: int) -> None:
        self._hear(execution, nanoseconds / 1e9, None)

    def onFailure(self, action: str, execution: Any, exception: Any) -> None:
        self._hear(execution, None, exception)

    def _hear(self, query_execution: Any, seconds: float | None, exception: Any) -> None:
        try:
            # A command runs in an execution of its own. The others are reads, or fetch a command's result.
            if query_execution.mode().toString() == "ALL":
                return
            root = query_execution.analyzed()
            plans = list(scala_items(root.children())) if root.nodeName() == "Union" else [root]
            for position, plan in enumerate(plans):
                self._report(query_execution, plan, position, seconds, exception)
        except Exception as error:
            log.warning("linemon hook: an execution was not reported: %s", _first_line(error))

    def _report(self, query_execution: Any, plan: Any, position: int, seconds: float | None, exception: Any) -> None:
        try:
            command = read_command(plan)
        except Exception as error:
            command = Command(Change(Dataset(), problem=f"{plan.nodeName()}: {_first_line(error)}"))
        if command is None:
            return
        change = command.change
        execution = _execution(query_execution, seconds, exception)
        execution.sql = _sql_of(plan) or _sql_of(query_execution.logical()) or _creating_sql(command)
        step = self._take_step(change, execution) if change.delegates else None
        if change.optional and not step and not execution.error:
            return
        is_sampled = bool(step.spooled) if step else self._random.random() < self._sample_rate
        may_be_step = change.kind == "insert" and not change.delegates and _MAY_HAVE_STEPS.search(execution.sql)
        spooled = ""
        if is_sampled or change.kind in _NEVER_SAMPLED:
            try:
                if command.query:
                    change.flow = query_flow(command.query)
                if change.keys and not change.delegates and not execution.error:
                    self._find_partitions(change, execution, query_execution, position)
            except Exception as error:
                change.problem = f"{plan.nodeName()}: {_first_line(error)}"
            if not execution.sql and change.kind in ("insert", "ctas"):
                change.kind = "dataframe"
            events = run_events(self._application, execution, change)
            spooled = self._sender.send(execution.run_id, events, _HOLD_SECONDS if may_be_step else 0.0)
        if may_be_step:
            self._steps.append(_Step(change, execution.started_at, spooled))

    def _take_step(self, change: Change, execution: Execution) -> _Step | None:
        """The write that a command ran for itself knows the place and the partitions, but maybe not the table."""
        for step in reversed(self._steps):
            if step.started_at >= execution.started_at and _is_same(step.change.target, change.target):
                self._steps.remove(step)
                if step.spooled:
                    self._sender.withdraw(step.spooled)
                change.target = change.target._replace(location=step.change.target.location)
                change.keys, change.problem = step.change.keys, step.change.problem
                change.partitions, change.partition_count = step.change.partitions, step.change.partition_count
                return step
        return None

    def _find_partitions(self, change: Change, execution: Execution, query_execution: Any, position: int) -> None:
        if not change.dynamic_keys:
            change.partitions = [{key: change.fixed[key] for key in change.keys}]
            return
        writer = list(_writers(query_execution.executedPlan()))[position]
        change.partition_count = writer.metrics().apply("numParts").value()
        if not change.partition_count:
            return
        path = self._jvm.org.apache.hadoop.fs.Path
        as_text = self._jvm.scala.runtime.ScalaRunTime.stringOf
        storage = path(change.target.location).getFileSystem(self._state.newHadoopConf())

        def list_folder(folder: str) -> list[Entry]:
            try:
                return parse_listing(as_text(storage.listStatus(path(folder))))
            except Exception as error:
                # The job has gone on, and may have moved it.
                if "FileNotFoundException" in str(error):
                    return []
                raise

        change.partitions = written_partitions(change, execution, list_folder)


def _execution(query_execution: Any, seconds: float | None, exception: Any) -> Execution:
    """The callback may come long after the end, so the times are counted from the planning."""
    now = time.time()
    planned = scala_option(query_execution.tracker().phases().get("optimization"))
    started_at = planned.startTimeMs() / 1000 if planned else now - (seconds or 0)
    return Execution(
        run_id=str(uuid.uuid4()),
        started_at=started_at,
        ended_at=now if seconds is None else min(now, started_at + seconds),
        # Only the exception's class is sent, as Spark's messages quote the data.
        error=exception.getClass().getName() if exception else "",
    )


def _sql_of(plan: Any) -> str:
    return str(scala_option(plan.origin().sqlText()) or "").strip()


def _creating_sql(command: Command) -> str:
    """Spark 4 keeps a CREATE's text only on its query, where a cached plan may bring an older statement's."""
    sql = _sql_of(command.query) if command.query else ""
    created = _CREATED_NAME.search(sql)
    name = re.sub(r"\$\{.*?\}", "*", created[1].replace("`", "")).rpartition(".")[2] if created else ""
    return sql if name and fnmatchcase(command.change.target.table.rpartition(".")[2].lower(), name.lower()) else ""


def _is_same(written: Dataset, created: Dataset) -> bool:
    if written.table:
        return written.table.lower() == created.table.lower()
    folder = (created.location.rstrip("/") or created.table.replace(".", "/")).rpartition("/")[2]
    return written.location.lower().rstrip("/").endswith(f"/{folder.lower()}")


def _writers(plan: Any) -> Iterator[Any]:
    """The nodes of an executed plan that write, below whatever adaptive execution wrapped round them."""
    kind = plan.nodeName()
    if kind.startswith("Execute "):
        yield plan
    elif kind == "AdaptiveSparkPlan":
        yield from _writers(plan.executedPlan())
    else:
        for child in [plan.plan()] if kind.endswith("QueryStage") else scala_items(plan.children()):
            yield from _writers(child)
