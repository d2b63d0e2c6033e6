"""One BigQuery job, from any of the shapes in which jobs are exported."""

import re
from datetime import UTC
from typing import Any

from msgspec import Struct

from collectors.formats.common.rows import Row, object_in, objects_in, status_in, text_in, time_in
from collectors.model.facts import Status
from collectors.model.records import BadRecord

# A partition, or a point in time.
_DECORATOR = re.compile(r"[$@].*")
# This tells legacy SQL in exports that have no query_dialect.
_LEGACY_SQL = re.compile(r"\A#legacySQL|\bfrom\s+\[[\w-]+[.:][\w.:@$-]+\]", re.IGNORECASE)
_TABLE_PARTS = (("project_id", "projectId"), ("dataset_id", "datasetId"), ("table_id", "tableId"))


class BigQueryJob(Struct, kw_only=True):
    id: str
    project: str
    # The script or session whose temporary tables it shares.
    session: str
    user: str
    status: Status
    started_at: int | None
    ended_at: int | None
    type: str
    statement_type: str
    query: str
    is_legacy_sql: bool
    destination: str
    inputs: tuple[str, ...]


def read_job(row: Row, time_format: str) -> BigQueryJob:
    """Raises BadRecord."""
    if "jobreference" in row:
        row = _from_resource(row)
    elif "extra_info" in row:
        row = _from_datahub(row)
    if not (job_id := text_in(row, "job_id")):
        raise BadRecord("missing_column", "the row has no job_id")
    status = status_in(row, "state")
    if any(_struct(row, "error_result").values()):
        status = Status.FAILED
    session = text_in(row, "session_id") or text_in(_struct(row, "session_info"), "session_id")
    query, dialect = text_in(row, "query"), text_in(row, "query_dialect").upper()
    tables = filter(None, map(_table, objects_in(row, "referenced_tables")))
    return BigQueryJob(
        id=job_id,
        project=text_in(row, "project_id").lower(),
        session=session or text_in(row, "parent_job_id"),
        user=text_in(row, "user_email"),
        status=status,
        started_at=time_in(row, "start_time", UTC, time_format) or time_in(row, "creation_time", UTC, time_format),
        ended_at=time_in(row, "end_time", UTC, time_format),
        type=text_in(row, "job_type").upper(),
        statement_type=text_in(row, "statement_type").upper(),
        query=query,
        is_legacy_sql="LEGACY" in dialect if dialect else _LEGACY_SQL.search(query) is not None,
        destination=_table(_struct(row, "destination_table")),
        inputs=tuple(sorted({*tables, *row.get("source_uris", ())})),
    )


def _struct(row: Row, column: str) -> dict[str, Any]:
    """A spreadsheet gives each of its fields a column."""
    if column in row:
        return object_in(row, column)
    prefix = f"{column}."
    return {name.removeprefix(prefix): text_in(row, name) for name in row if name.startswith(prefix)}


def _table(reference: Row) -> str:
    parts = [str(reference.get(key) or reference.get(other) or "") for key, other in _TABLE_PARTS]
    if any(parts) and not all(parts):
        raise BadRecord("invalid_field", "a table lacks its project, dataset or name")
    return _DECORATOR.sub("", ".".join(parts)).lower() if all(parts) else ""


def _from_resource(job: Row) -> Row:
    """The REST API's job, which `bq show -j` prints. Unlike the view, it names what a load or a copy read."""
    reference, configuration, statistics, status = (
        object_in(job, key) for key in ("jobreference", "configuration", "statistics", "status")
    )
    kind = next((kind for kind in ("query", "load", "copy", "extract") if kind in configuration), "")
    work, outcome = object_in(configuration, kind), object_in(statistics, "query")
    copied = objects_in(work, "sourceTables") or [object_in(work, "sourceTable")]
    return {
        "job_id": reference.get("jobId"),
        "project_id": reference.get("projectId"),
        "parent_job_id": statistics.get("parentJobId"),
        "session_id": object_in(statistics, "sessionInfo").get("sessionId"),
        "user_email": job.get("user_email"),
        "state": status.get("state"),
        "error_result": status.get("errorResult"),
        "creation_time": statistics.get("creationTime"),
        "start_time": statistics.get("startTime"),
        "end_time": statistics.get("endTime"),
        "job_type": "DRY_RUN" if configuration.get("dryRun") else kind,
        "statement_type": outcome.get("statementType"),
        "query": work.get("query"),
        "query_dialect": "LEGACY_SQL" if work.get("useLegacySql") else "",
        "destination_table": outcome.get("ddlTargetTable") or work.get("destinationTable"),
        "referenced_tables": outcome.get("referencedTables") or copied,
        "source_uris": [str(uri) for uri in work.get("sourceUris") or ()],
    }


def _from_datahub(entry: Row) -> Row:
    """DataHub's audit log of the view, which holds only query jobs that succeeded."""
    return {
        **object_in(entry, "extra_info"),
        "project_id": entry.get("default_db"),
        "session_id": entry.get("session_id"),
        "user_email": text_in(entry, "user").removeprefix("urn:li:corpuser:"),
        "state": "DONE",
        "creation_time": entry.get("timestamp"),
        "query": entry.get("query"),
    }
