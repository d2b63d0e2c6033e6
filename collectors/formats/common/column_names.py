"""The usual spellings of a query log's columns and statuses."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from collectors.model.facts import Status

# The likeliest first. `sql` chooses before `query_id`, as Redshift's `query` is the id and Trino's the text.
_SPELLINGS = {
    "sql": "sql sql_text query_text querytxt statement_text sql_statement query_sql query_string statement "
    "sql_query query text",
    "query_id": "query_id statement_id query_execution_id execution_id run_id qid id query job_id",
    "start_time": "start_time started_at started start query_start_time query_start start_ts "
    "start_timestamp begin_time created created_at creation_time create_time submit_time submitted_at "
    "start_time_ms query_start_time_ms executed_at event_time timestamp ts time",
    "end_time": "end_time ended_at ended end query_end_time query_end end_ts end_timestamp finished_at "
    "finish_time finished completed_at completion_time end_time_ms query_end_time_ms",
    "user": "user user_name executed_by user_email usename executed_as run_by login user_id owner",
    "status": "status execution_status state query_status query_state final_status outcome result success",
    "aborted": "aborted",
    "session": "session session_id session_handle connection_id conn_id pid backend_pid spid",
    "schema": "schema schema_name default_schema current_schema",
    "database": "database database_name db db_name default_database current_database",
    "catalog": "catalog catalog_name default_catalog current_catalog",
    "engine": "engine engine_name",
    "job": "job job_name",
}
_STATUSES = {
    Status.SUCCEEDED: "success succeeded successful succeed finished completed complete done ok true",
    Status.FAILED: "failed fail failure error errored failed_with_error failed_with_incident incident "
    "canceled cancelled canceling cancelling aborted killed timeout timed_out exception false",
    Status.STARTED: "running queued started starting pending submitted planning compiling compiled blocked "
    "waiting waiting_for_resources dispatching finishing executing returning in_progress initialized "
    "resuming_warehouse",
}
_PUNCTUATION = re.compile(r"[\W_]+")


class Columns(NamedTuple):
    """A log's own name for each field, or None."""

    sql: str | None
    query_id: str | None
    start_time: str | None
    end_time: str | None
    user: str | None
    status: str | None
    aborted: str | None
    session: str | None
    schema: str | None
    database: str | None
    catalog: str | None
    engine: str | None
    job: str | None


def plain(name: str) -> str:
    """Strips a column's name of case, spacing and punctuation."""
    return _PUNCTUATION.sub("", name).lower()


STATUSES = {plain(word): status for status, words in _STATUSES.items() for word in words.split()}


def find_columns(names: Iterable[str], mapping: Mapping[str, str]) -> Columns:
    free = {plain(name): name for name in names}
    found = {field: free.get(plain(name)) for field, name in mapping.items()}
    for name in mapping.values():
        free.pop(plain(name), None)
    for field, spellings in _SPELLINGS.items():
        if field not in found:
            known = (free.pop(word) for word in spellings.replace("_", "").split() if word in free)
            found[field] = next(known, None)
    return Columns(**found)
