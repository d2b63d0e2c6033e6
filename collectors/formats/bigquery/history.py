"""BigQuery's INFORMATION_SCHEMA.JOBS."""

import re
from collections.abc import Iterable

from collectors.formats.bigquery.jobs import BigQueryJob, read_job
from collectors.formats.common.query_history import (
    OWN_QUERY,
    OWN_SELECT,
    ROUTINE,
    UNFINISHED,
    Polling,
    WarehouseLog,
    Window,
)
from collectors.formats.common.rows import Row
from collectors.model.facts import Basis, Fact, Kind, Lineage, Observation, Read, Skip, Sql, Status, Write
from collectors.model.format import Capability, NoState, Settings
from collectors.model.records import BadRecord, Record, SourceError
from collectors.model.times import MINUTE
from collectors.sql.text.classify import implied_schema
from collectors.sql.text.comments import LEADING
from collectors.sql.text.routines import is_routine

_QUERY = """\
{select} job_id, project_id, parent_job_id, session_info.session_id AS session_id, user_email,
  creation_time, start_time, end_time, state, job_type, statement_type, query, query_dialect,
  TO_JSON_STRING(error_result) AS error_result,
  TO_JSON_STRING(destination_table) AS destination_table,
  TO_JSON_STRING(referenced_tables) AS referenced_tables
FROM {project}`region-{region}`.INFORMATION_SCHEMA.JOBS
WHERE creation_time >= TIMESTAMP '{window.earliest}' AND creation_time < TIMESTAMP '{window.until}'
  AND end_time >= TIMESTAMP '{window.since}' AND end_time < TIMESTAMP '{window.until}'
  AND state = 'DONE'
ORDER BY end_time, job_id"""

_NO_TABLE_WRITTEN = Skip("job that runs no SQL and writes no table")

_KINDS = {
    "SELECT": Kind.INSERT,
    "INSERT": Kind.INSERT,
    "MERGE": Kind.MERGE,
    "UPDATE": Kind.UPDATE,
    "DELETE": Kind.DELETE,
    "LOAD_DATA": Kind.LOAD,
    "TRUNCATE_TABLE": Kind.ALTER,
    "CREATE_TABLE_AS_SELECT": Kind.CTAS,
    "CREATE_SNAPSHOT_TABLE": Kind.CTAS,
    "CREATE_TABLE": Kind.CREATE,
    "CREATE_EXTERNAL_TABLE": Kind.CREATE,
    "CREATE_VIEW": Kind.VIEW,
    "CREATE_MATERIALIZED_VIEW": Kind.VIEW,
    **{f"DROP_{what}": Kind.DROP for what in ("TABLE", "VIEW", "MATERIALIZED_VIEW", "SNAPSHOT_TABLE")},
}
# Where BigQuery keeps cached results and temporary tables. People may begin a name with "_" too.
_HIDDEN_DATASET = re.compile(r"\._(?:script)?[0-9a-f_]{32,}\.")
_CACHED_RESULT = re.compile(r"\._\w*\.anon\w*\Z")
_BARE_QUERY = re.compile(rf"{LEADING}(?:\(|(?:select|with|from)\b)", re.IGNORECASE | re.DOTALL)
_IDENTIFIER = re.compile(r"[\w.:-]*")


class Options(Polling, frozen=True):
    # With `url`, this names where the jobs ran, such as "us" or "europe-west2".
    region: str = ""
    # With `url`, this names the project whose jobs are read, if it is not the url's own.
    project: str = ""


class BigQuery(WarehouseLog[Options, NoState]):
    capability = Capability(engine="bigquery", failed_runs=True, settle=15 * MINUTE)
    default_dialect = "bigquery"
    options_type = Options
    view = "INFORMATION_SCHEMA.JOBS"
    required = (("job_id", "jobreference", "extra_info"), ("state", "status", "extra_info"))

    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__(settings, options)
        for key, value in (("region", options.region), ("project", options.project)):
            if not _IDENTIFIER.fullmatch(value):
                raise ValueError(f'"{value}" is not the name of a {key}')

    def query(self, window: Window) -> str:
        region, project = self.options.region.lower().removeprefix("region-"), self.options.project
        if not region:
            raise SourceError('a bigquery source with a url needs a region, such as region = "us"')
        return _QUERY.format(select=OWN_SELECT, project=project and f"`{project}`.", region=region, window=window)

    def facts(self, row: Row, record: Record, state: NoState) -> Iterable[Fact]:
        job = read_job(row, self.options.time_format)
        if skip := _skip(job):
            return (skip,)
        write = _write(job)
        sql = _sql(job, write) if job.query and not job.is_legacy_sql else None
        if not (sql or write or job.inputs or job.query or job.status is Status.FAILED):
            if job.type == "QUERY" or job.statement_type:
                raise BadRecord("missing_sql", "the query job has neither its SQL nor its tables")
            return (_NO_TABLE_WRITTEN,)
        observation = Observation(
            raw=record.text,
            where=record.where,
            basis=Basis.EXECUTED if job.type == "LOAD" else Basis.HOOK if job.inputs else Basis.WITNESS,
            status=job.status,
            run_id=f"{job.project}:{job.id}",
            engine_run_id=job.id,
            engine="bigquery",
            producer=job.project,
            user=job.user,
            started_at=job.started_at,
            ended_at=job.ended_at,
            sql=sql,
            writes=(write,) if write else (),
            reads=() if write else tuple(map(Read, _lasting(job.inputs))),
        )
        return (observation,)


def _skip(job: BigQueryJob) -> Skip | None:
    if job.status is Status.STARTED:
        return UNFINISHED
    if job.statement_type == "SCRIPT" or is_routine(job.query):
        return ROUTINE
    if job.query.startswith(OWN_SELECT):
        return OWN_QUERY
    return _NO_TABLE_WRITTEN if job.type in ("EXTRACT", "DRY_RUN") else None


def _lasting(tables: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in tables if not (_HIDDEN_DATASET.search(name) or _CACHED_RESULT.search(name)))


def _write(job: BigQueryJob) -> Write | None:
    """The job's own account, which expands views and has no columns. It stands in where the SQL cannot."""
    kind = Kind.LOAD if job.type in ("LOAD", "COPY") else _KINDS.get(job.statement_type or "SELECT")
    if kind is None or not job.destination or not _lasting([job.destination]):
        return None
    inputs = _lasting(job.inputs)
    lost = len(inputs) < len(job.inputs)
    return Write(Lineage(job.destination, kind, tuple(t for t in inputs if t != job.destination), inputs_lost=lost))


def _sql(job: BigQueryJob, write: Write | None) -> Sql:
    text = job.query
    tables = _lasting(filter(None, (job.destination, *job.inputs)))
    if write and _BARE_QUERY.match(text):
        # The destination is a setting of the job. As in a CTAS, its columns are matched by name.
        text = f"CREATE TABLE `{job.destination}` AS {text}"
    project, _, dataset = implied_schema(text, tables).rpartition(".")
    return Sql(text, default_catalog=project or job.project, default_schema=dataset, session=job.session)
