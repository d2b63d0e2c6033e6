"""OpenLineage events, from any producer. Each is one observation; the monitor merges those of a run."""

import re
from collections.abc import Iterable
from typing import ClassVar

import msgspec

from collectors.formats.openlineage.airflow import as_part_of_task
from collectors.formats.openlineage.datasets import Touched, touched_by
from collectors.formats.openlineage.events import Event, ExtractionError, Job, Run, read_event
from collectors.formats.openlineage.names import unquoted
from collectors.model.facts import Basis, Fact, Failure, Method, Observation, Skip, Sql, SqlUse, Status
from collectors.model.format import Advice, Capability, Format, Framing, NoOptions, NoState
from collectors.model.records import Record
from collectors.model.times import MINUTE, parse_time
from collectors.secrets import excerpt
from collectors.sql import dialects

_ENGINES = ("spark", "hive", "flink", "trino")
_TOOLS = (*_ENGINES, "dbt", "airflow")
_TOOL_IN_URL = re.compile(rf"/(?:integration|plugin|apache)/({'|'.join(_TOOLS)})\b")
_ENDINGS = {"COMPLETE": Status.SUCCEEDED, "FAIL": Status.FAILED, "ABORT": Status.FAILED}
_EVENT_TYPES = ("START", "RUNNING", *_ENDINGS, "OTHER")
_TRINO_QUERY_ID = re.compile(r"\d{8}_\d{6}_\d{5}_\w{5}")
_EVENT_KEY = re.compile(r'"(?:eventTime|runId|_?schemaURL|facets)"\s*:|"(?:inputs|outputs)"\s*:\s*\[\s*\{\s*"name')


class _InvalidEvent(Exception):
    pass


class OpenLineage(Format[NoOptions, NoState]):
    method = Method.HOOK
    advice: ClassVar = {
        "spark": Advice("`spark.extraListeners` and `spark.openlineage.transport.url`", "RDD jobs"),
        "airflow": Advice(
            "`AIRFLOW__OPENLINEAGE__TRANSPORT`, without `AIRFLOW__OPENLINEAGE__DISABLED`",
            "a task that runs SQL through a client of its own",
        ),
        "dbt": Advice("`dbt-ol` in place of `dbt`, with `OPENLINEAGE_URL`", "pre-hooks, post-hooks and operations"),
        "flink": Advice("`execution.job-status-changed-listeners`"),
        "trino": Advice("`event-listener.config-files`"),
        "": Advice("an OpenLineage transport that reaches linemon"),
    }
    capability = Capability(partition_values=True, failed_runs=True, settle=15 * MINUTE)
    framing = Framing.JSON
    file_patterns = (
        "*.json",
        "*.json.*",
        "*.jsonl",
        "*.jsonl.*",
        "*.ndjson",
        "*.ndjson.*",
        "*.log",
        "*.log.*",
    )
    merges_runs = True

    def decode(self, record: Record, state: NoState) -> Iterable[Fact]:
        try:
            event, bad_facets = read_event(record.text)
            fact = self._fact(record, event)
        except msgspec.ValidationError as error:
            return [_failure(record, "invalid_event", f"not an OpenLineage event: {error}")]
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            return [_failure(record, "invalid_json", f"the event is not JSON: {error}")]
        except _InvalidEvent as error:
            return [_failure(record, "invalid_event", str(error))]
        if isinstance(fact, Skip):
            return [fact]
        facts: list[Fact] = [fact]
        if bad_facets:
            facts.append(_failure(record, "invalid_facet", "; ".join(bad_facets), fact))
        is_mended = any(write.lineage.through_client for write in fact.writes)
        if event.run and not is_mended and (message := _extraction_error(event.run.facets.extraction_error)):
            facts.append(_failure(record, "extraction_error", message, fact))
        return facts

    def reject(self, head: str) -> str | None:
        text = head.lstrip("\ufeff").strip()
        if text in ("", "[]") or _EVENT_KEY.search(text):
            return None
        if text[0] not in "{[":
            return "it is not JSON"
        if len(text) < 200 and text[-1] not in "}]":
            return None  # too little is written yet to tell
        return "it is JSON, but has none of the keys of an OpenLineage event, such as eventTime"

    def _fact(self, record: Record, event: Event) -> Observation | Skip:
        tool = _tool(event)
        if not all(unquoted(each.name) for each in (*event.inputs, *event.outputs, event.dataset) if each):
            raise _InvalidEvent("a dataset has an empty name")
        touched = touched_by(event, tool, self.settings.default_schema)
        if event.run is None:
            return self._without_run(record, event, touched)
        if not event.run.run_id:
            raise _InvalidEvent("the event's run has no runId")
        if event.job is None:
            raise _InvalidEvent("the event has a run but no job")
        observation = self._run(record, event, event.run, event.job, tool, touched)
        return as_part_of_task(observation, event.run, event.job) if tool == "airflow" else observation

    def _run(self, record: Record, event: Event, run: Run, job: Job, tool: str, touched: Touched) -> Observation:
        event_type = event.event_type.upper() or ("COMPLETE" if touched.writes else "OTHER")
        status = _status(event_type, job, tool)
        at = self._time(event)
        facets = run.facets
        # Trino names a job after its query's id, which no other run shares.
        id_as_name = job.name if _TRINO_QUERY_ID.fullmatch(job.name) else ""
        return Observation(
            raw=record.text,
            where=record.where,
            basis=Basis.DECLARED if tool == "dbt" else Basis.HOOK,
            status=status,
            # Airflow has given tasks of two DAGs one run id. An engine may rename its job in the middle of a run.
            run_id=run.run_id if tool in _ENGINES else f"{run.run_id} {job.namespace} {job.name}",
            engine_run_id=facets.external_query.external_query_id
            or facets.hive_query.query_id
            or facets.trino_metadata.query_id
            or id_as_name,
            engine=tool if tool in _ENGINES else "",
            producer=job.namespace,
            job="" if id_as_name else job.name,
            job_run=facets.parent.run.run_id or run.run_id,
            user=facets.hive_session.username or facets.trino_context.user or facets.spark_application.user_name,
            started_at=None if event_type in _ENDINGS else at,
            ended_at=None if status is Status.STARTED else at,
            # linemon's own hook has said all that its SQL could hint at, and with the variables filled in.
            sql=None if any(each.output_facets.own_write for each in event.outputs) else _sql(event, job, tool),
            writes=touched.writes,
            reads=touched.reads,
            locations=touched.locations,
            columns_name_reads=True,
            streaming_at=at if status is Status.RUNNING else None,
        )

    def _without_run(self, record: Record, event: Event, touched: Touched) -> Observation | Skip:
        subject = event.job or event.dataset
        if subject is None:
            raise _InvalidEvent("not an OpenLineage event: it has no run, job or dataset")
        if event.schema_url.endswith("RunEvent") and event.event_type:
            raise _InvalidEvent("the run event has no run")
        kind = "job" if event.job else "dataset"
        if not touched.locations:
            return Skip(f"a {kind} event, which shows no run")
        return Observation(
            raw=record.text,
            where=record.where,
            status=Status.STARTED,
            run_id=f"{kind}:{subject.namespace}/{subject.name}@{event.event_time}",
            started_at=self._time(event),
            locations=touched.locations,
        )

    def _time(self, event: Event) -> int | None:
        if not event.event_time:
            return None
        try:
            # Java's ZonedDateTime adds the zone's name in brackets.
            return parse_time(event.event_time.partition("[")[0].upper(), self.settings.timezone)
        except (ValueError, OverflowError):
            raise _InvalidEvent(f'the eventTime "{excerpt(event.event_time, 60)}" is not an ISO 8601 time') from None


def _tool(event: Event) -> str:
    """The engine or scheduler that sent an event, if it is a known one."""
    integration = event.job.facets.job_type.integration.lower() if event.job else ""
    engine = event.run.facets.processing_engine.name.lower() if event.run else ""
    for name in (integration, engine):
        if name in _TOOLS:
            return name
    in_url = _TOOL_IN_URL.search(event.producer)
    return in_url[1] if in_url else ""


def _status(event_type: str, job: Job, tool: str) -> Status:
    if event_type not in _EVENT_TYPES:
        raise _InvalidEvent(f'the eventType "{excerpt(event_type, 60)}" is none of {", ".join(_EVENT_TYPES)}')
    if event_type in _ENDINGS:
        return _ENDINGS[event_type]
    processing = job.facets.job_type.processing_type.upper()
    streams = processing == "STREAMING" or (tool == "flink" and not processing)
    return Status.RUNNING if streams and event_type != "OTHER" else Status.STARTED


def _sql(event: Event, job: Job, tool: str) -> Sql | None:
    """A scheduler names no dialect, but the namespace of what was read shows which engine ran the SQL."""
    facet = job.facets.sql
    engines = (facet.dialect, tool, *(each.namespace.partition(":")[0] for each in (*event.inputs, *event.outputs)))
    dialect = next(filter(None, map(dialects.of_engine, engines)), "") if facet.query else ""
    return Sql(facet.query, SqlUse.HINTS, dialect) if dialect else None


def _extraction_error(facet: ExtractionError) -> str:
    if not facet.errors and not facet.failed_tasks:
        return ""
    reason = next((each.error_message.strip() for each in facet.errors if each.error_message.strip()), "")
    return "the producer could not extract all lineage" + (
        f": {excerpt(reason.splitlines()[0], 300)}" if reason else ""
    )


def _failure(record: Record, error: str, message: str, of: Observation | None = None) -> Failure:
    return Failure(
        raw=record.text,
        where=record.where,
        error=error,
        message=message,
        at=(of.ended_at or of.started_at) if of else None,
        tables=tuple(write.lineage.target for write in of.writes) if of else (),
    )
