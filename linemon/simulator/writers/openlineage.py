"""Spark's OpenLineage events, as the file transport writes them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import msgspec

from collectors.model.facts import Column
from linemon.simulator.conditions import SPARK_HOOK, Message, Phase, SourceSettings
from linemon.simulator.model import FILE_SYSTEM, Engine, Job, Run, Statement, folder_of, type_of
from linemon.simulator.queries import Flow
from linemon.simulator.scenario import Scenario
from linemon.simulator.writers.base import AppendingWriter, utc_time

_SPEC = "https://openlineage.io/spec"
_INTEGRATIONS = "https://github.com/OpenLineage/OpenLineage/tree/1.52.0/integration"
_METASTORE = "hive://metastore:9083"
_THRIFT_SERVER = "spark://thrift:10001"
_FACET_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "ErrorMessageRunFacet": "1-0-1",
    "JobTypeJobFacet": "2-0-4",
    "LifecycleStateChangeDatasetFacet": "1-0-1",
    "ParentRunFacet": "1-2-0",
    "ProcessingEngineRunFacet": "1-1-1",
    "SchemaDatasetFacet": "1-2-0",
    "SymlinksDatasetFacet": "1-0-1",
}

_Json = dict[str, object]


class OpenLineage(AppendingWriter):
    source = SPARK_HOOK
    file_name = "events.jsonl"

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        self._views = scenario.views()
        self._columns = {table.name: table.columns + table.partition_keys for table in scenario.tables}
        # Most of an event is the same in every run.
        self._datasets: dict[tuple[Statement, str, bool], _Json] = {}

    def settings(self) -> SourceSettings:
        return {"type": "openlineage", "path": f"{self.source}/"}

    def moments(self, run: Run) -> Iterable[tuple[Phase, int]]:
        return ((Phase.START, run.start), (Phase.END, run.end)) if run.job.engine is Engine.SPARK else ()

    def render(self, message: Message) -> bytes:
        run = message.run
        event_type = "START" if message.phase is Phase.START else "FAIL" if run.failed else "COMPLETE"
        key = (run.statement, run.target, message.without_inputs)
        if key not in self._datasets:
            self._datasets[key] = self._describe(run, message.without_inputs)
        return msgspec.json.encode(
            {
                "eventTime": utc_time(message.at),
                "producer": _producer(run.job),
                "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
                "eventType": event_type,
                "run": {"runId": run.id, "facets": _run_facets(run, event_type)},
                "job": _job(run),
                **self._datasets[key],
            }
        )

    def _describe(self, run: Run, without_inputs: bool) -> _Json:
        job, statement = run.job, run.statement
        flow = Flow() if without_inputs else statement.flow.through(self._views)
        inputs = [_dataset(job, name, self._columns[name], {}) for name in sorted(flow.inputs)]
        outputs = []
        if statement.target:
            change = _facet(job, "LifecycleStateChangeDatasetFacet", lifecycleStateChange="OVERWRITE")
            facets: _Json = {} if job.dbt else {"lifecycleStateChange": change}
            if flow.columns:
                facets["columnLineage"] = _column_lineage(job, flow)
            outputs.append(_dataset(job, run.target, statement.columns + statement.partition_keys, facets))
        return {"inputs": _encoded(inputs), "outputs": _encoded(outputs)}


def _job(run: Run) -> _Json:
    job, target = run.job, run.statement.target
    if job.dbt:
        name, integration, job_type = target.replace(".", f".{job.name}."), "DBT", "MODEL"
    else:
        step = f"execute_insert_into_hive_table.{target.replace('.', '_')}" if target else "collect_limit"
        name, integration, job_type = f"{job.name}.{step}", "SPARK", "SQL_JOB"
    facet = _facet(job, "JobTypeJobFacet", processingType="BATCH", integration=integration, jobType=job_type)
    return {"namespace": job.producer, "name": name, "facets": {"jobType": facet}}


def _run_facets(run: Run, event_type: str) -> _Json:
    job = run.job
    parent = {"namespace": job.producer, "name": job.name}
    engine = {"name": "dbt", "version": "1.10.13"} if job.dbt else {"name": "spark", "version": "3.5.6"}
    facets: _Json = {
        "parent": _facet(job, "ParentRunFacet", run={"runId": run.session}, job=parent),
        "processing_engine": _facet(job, "ProcessingEngineRunFacet", **engine),
    }
    if event_type == "FAIL":
        reason = "Job aborted due to stage failure: ExecutorLostFailure"
        facets["errorMessage"] = _facet(job, "ErrorMessageRunFacet", message=reason, programmingLanguage="JAVA")
    return facets


def _dataset(job: Job, table: str, columns: Iterable[str], more_facets: _Json) -> _Json:
    fields = [{"name": column, "type": type_of(column)} for column in columns]
    facets: _Json = {"schema": _facet(job, "SchemaDatasetFacet", fields=fields)}
    if not job.dbt:
        link = {"namespace": _METASTORE, "name": table, "type": "TABLE"}
        facets["symlinks"] = _facet(job, "SymlinksDatasetFacet", identifiers=[link])
    return {**_identity(job, table), "facets": facets | more_facets}


def _column_lineage(job: Job, flow: Flow) -> _Json:
    def fields(columns: Iterable[Column], kind: str, subtype: str) -> list[_Json]:
        how = [{"type": kind, "subtype": subtype}]
        return [{**_identity(job, table), "field": name, "transformations": how} for table, name in sorted(columns)]

    direct = {
        column: {"inputFields": fields(sources, "DIRECT", "TRANSFORMATION")} for column, sources in flow.columns.items()
    }
    indirect = fields(flow.indirect, "INDIRECT", "FILTER")
    return _facet(job, "ColumnLineageDatasetFacet", fields=direct, dataset=indirect)


def _identity(job: Job, table: str) -> _Json:
    """dbt names a table as SQL does; Spark names it by its folder."""
    if job.dbt:
        return {"namespace": _THRIFT_SERVER, "name": table}
    return {"namespace": FILE_SYSTEM, "name": folder_of(table)}


def _facet(owner: Job, schema: str, /, **fields: object) -> _Json:
    url = f"{_SPEC}/facets/{_FACET_VERSIONS[schema]}/{schema}.json#/$defs/{schema}"
    return {"_producer": _producer(owner), "_schemaURL": url, **fields}


def _producer(job: Job) -> str:
    return f"{_INTEGRATIONS}/{'dbt' if job.dbt else 'spark'}"


def _encoded(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))
