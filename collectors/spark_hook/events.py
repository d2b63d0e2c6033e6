"""Puts a write into OpenLineage's words."""

from __future__ import annotations

import re
import uuid
from datetime import datetime, timezone
from typing import Any, Iterable, NamedTuple

from collectors.spark_hook.model import Change, Dataset, Execution

_PRODUCER = "urn:linemon:spark-hook:1"
_SPEC = "https://openlineage.io/spec"
_LIFECYCLE = {"ctas": "CREATE", "view": "CREATE", "rename": "RENAME", "drop": "DROP"}
_URL_PARTS = re.compile(r"(?:([a-zA-Z][\w+.-]*):(?://([^/]*))?)?(.*)", re.DOTALL)


class Application(NamedTuple):
    id: str
    # The same in every run.
    name: str
    user: str
    spark_version: str
    # The job namespace, which linemon shows as the producer, and the namespace of the catalog's tables.
    namespace: str
    metastore: str


def run_events(application: Application, execution: Execution, change: Change) -> list[dict[str, Any]]:
    """The run's START, and its COMPLETE or FAIL."""
    job = {"namespace": application.namespace, "name": application.name}
    parent = {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{application.namespace}/{application.id}"))}
    run_facets = {
        "parent": _facet("1-1-0/ParentRunFacet", run=parent, job=job),
        "processing_engine": _facet("1-1-1/ProcessingEngineRunFacet", name="spark", version=application.spark_version),
        "spark_applicationDetails": _facet("", applicationId=application.id, userName=application.user),
    }
    if execution.error:
        error = _facet("1-0-1/ErrorMessageRunFacet", message=execution.error, programmingLanguage="JAVA")
        run_facets["errorMessage"] = error
    if change.problem:
        errors = [{"errorMessage": change.problem}]
        run_facets["extractionError"] = _facet(
            "1-1-2/ExtractionErrorRunFacet", totalTasks=1, failedTasks=1, errors=errors
        )
    job_facets = {"sql": _facet("1-1-0/SQLJobFacet", query=execution.sql, dialect="spark")} if execution.sql else {}
    common = {"producer": _PRODUCER, "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"}
    start = {"eventType": "START", "eventTime": _iso(execution.started_at), "run": {"runId": execution.run_id}}
    end = {
        "eventType": "FAIL" if execution.error else "COMPLETE",
        "eventTime": _iso(execution.ended_at),
        "run": {"runId": execution.run_id, "facets": run_facets},
        "job": {**job, "facets": job_facets},
        "inputs": [_dataset(application, dataset) for dataset in sorted(change.flow.inputs)],
        "outputs": [_output(application, change)] if any(change.target) else [],
    }
    return [{**start, "job": job, **common}, {**end, **common}]


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, timezone.utc).isoformat(timespec="milliseconds")


def _facet(schema: str, **fields: Any) -> dict[str, Any]:
    url = f"{_SPEC}/facets/{schema}.json" if schema else f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/BaseFacet"
    return {"_producer": _PRODUCER, "_schemaURL": url, **fields}


def _identifier(application: Application, dataset: Dataset) -> dict[str, str]:
    if dataset.table:
        name = re.sub(r"^spark_catalog\.", "", dataset.table)
        return {"namespace": dataset.namespace or application.metastore, "name": name}
    parts = _URL_PARTS.fullmatch(dataset.location)
    scheme, authority, path = parts.groups("") if parts else ("", "", dataset.location)
    # What stands before an @ is Azure's container, or with a colon, somebody's keys.
    authority = re.sub(r"^[^@]*:.*@", "", authority)
    return {"namespace": f"{scheme}://{authority}" if authority else scheme or "file", "name": path or "/"}


def _dataset(application: Application, dataset: Dataset) -> dict[str, Any]:
    facets = {}
    if dataset.table and dataset.location:
        link = {**_identifier(application, Dataset(location=dataset.location)), "type": "LOCATION"}
        facets["symlinks"] = _facet("1-0-1/SymlinksDatasetFacet", identifiers=[link])
    return {**_identifier(application, dataset), "facets": facets}


def _output(application: Application, change: Change) -> dict[str, Any]:
    def fields(sources: Iterable[tuple[Dataset, str]], how: str) -> list[dict[str, Any]]:
        return [
            {**_identifier(application, dataset), "field": name, "transformations": [{"type": how}]}
            for dataset, name in sorted(sources)
        ]

    output = _dataset(application, change.target)
    facets, columns = output["facets"], change.flow.columns
    names = [column.name for column in columns] if change.names is None else change.names
    origins = {name: column.sources for name, column in zip(names, columns) if len(names) == len(columns)}
    if origins or change.flow.indirect:
        facets["columnLineage"] = _facet(
            "1-2-0/ColumnLineageDatasetFacet",
            fields={name: {"inputFields": fields(sources, "DIRECT")} for name, sources in origins.items() if sources},
            dataset=fields(change.flow.indirect, "INDIRECT"),
        )
    if names:
        schema = [*(name for name in names if name.lower() not in change.keys), *change.keys]
        facets["schema"] = _facet("1-1-1/SchemaDatasetFacet", fields=[{"name": name} for name in schema])
    if change.kind in _LIFECYCLE:
        lifecycle = _facet("1-0-1/LifecycleStateChangeDatasetFacet", lifecycleStateChange=_LIFECYCLE[change.kind])
        if change.renamed_from:
            lifecycle["previousIdentifier"] = _identifier(application, change.renamed_from)
        facets["lifecycleStateChange"] = lifecycle
    constants = {name for name, sources in origins.items() if sources == frozenset()}
    # What OpenLineage has no facet for.
    output["outputFacets"] = {
        "linemon_write": _facet(
            "",
            kind=change.kind,
            constants=sorted(constants | set(change.fixed)),
            dynamicKeys=change.dynamic_keys,
            fixed={key: change.fixed[key] for key in change.keys if key in change.fixed},
            partitionCount=change.partition_count,
        )
    }
    if change.partitions:
        condition = {"type": "partition", "partitions": [{"dimensions": values} for values in change.partitions]}
        output["outputFacets"]["subset"] = _facet("1-0-0/BaseSubsetDatasetFacet", outputCondition=condition)
    return output
