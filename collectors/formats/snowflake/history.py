"""Snowflake's QUERY_HISTORY, joined to ACCESS_HISTORY."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from collectors.formats.common.query_history import (
    OWN_QUERY,
    OWN_SELECT,
    ROUTINE,
    UNFINISHED,
    Polling,
    WarehouseLog,
    Window,
)
from collectors.formats.common.rows import Row, status_in, text_in, time_in
from collectors.formats.snowflake.access import Access, read_access, spelled
from collectors.framing.log_lines import remember
from collectors.model.facts import Basis, Fact, Failure, Kind, Observation, Read, Skip, Sql, SqlUse, Status, Write
from collectors.model.format import Capability, Settings
from collectors.model.records import BadRecord, Record
from collectors.model.times import HOUR
from collectors.sql.text.comments import LEADING
from collectors.sql.text.routines import is_routine

_QUERY = """\
{select} q.query_id, q.session_id, q.user_name, q.database_name, q.schema_name,
  q.start_time, q.end_time, q.execution_status, q.query_type, q.query_text{columns}
FROM {schema}.query_history q{join}
WHERE q.start_time >= {earliest} AND q.start_time < {until}
  AND q.end_time >= {since} AND q.end_time < {until}
ORDER BY q.end_time, q.query_id"""
_ACCESS_COLUMNS = ",\n  a.direct_objects_accessed, a.objects_modified, a.object_modified_by_ddl"
# Failed statements, and some others, are not in ACCESS_HISTORY.
_ACCESS_JOIN = """
LEFT JOIN {schema}.access_history a
  ON a.query_id = q.query_id AND a.query_start_time >= {earliest} AND a.query_start_time < {until}"""

_NO_TABLES = Skip("statement that touches no table")

_KINDS = {
    "INSERT": Kind.INSERT,
    "MULTI_TABLE_INSERT": Kind.INSERT,
    "CREATE_TABLE_AS_SELECT": Kind.CTAS,
    "MERGE": Kind.MERGE,
    "UPDATE": Kind.UPDATE,
    "DELETE": Kind.DELETE,
    "COPY": Kind.LOAD,
    "TRUNCATE_TABLE": Kind.ALTER,
}
# The statements for which ACCESS_HISTORY has column lineage.
_TRACED = frozenset({"INSERT", "CREATE_TABLE_AS_SELECT", "MERGE", "UPDATE"})
# USE is among these as each row names its own database and schema.
_IDLE = re.compile(
    r"USE|SHOW|DESCRIBE\w*|EXPLAIN|GRANT|REVOKE|\w+_FILES"
    r"|(?:CREATE|ALTER|DROP)_(?:SESSION|USER|ROLE|WAREHOUSE|ACCOUNT)\w*"
)
_FLAGS = re.IGNORECASE | re.DOTALL
_BLOCK = re.compile(rf"{LEADING}(?:declare|begin)\s[^;]*;\s*\S", _FLAGS)
_CREATES_TEMPORARY = re.compile(
    rf"{LEADING}create\s+(?:or\s+replace\s+)?(?:(?:secure|local|global|scoped)\s+)?(?:temp|temporary|volatile)\s+"
    r'(?:table|view)\s+(?:if\s+not\s+exists\s+)?((?:"[^"]*"|[\w$.])+)',
    _FLAGS,
)
# The SQL names a table by a bound value, a session's variable or an internal id.
_BOUND_NAME = re.compile(r"\b(?:identifier|table)\s*\(\s*[?:$\d]", re.IGNORECASE)
_SCHEMA = re.compile(r"[\w$]+(?:\.[\w$]+)?")
_LONGEST_TEXT = 100_000
_TEMPORARIES_KEPT = 2000


class Options(Polling, frozen=True):
    lookback: str = "4h"
    longest_query: str = "2d"
    # With `url`, this must be false on Standard Edition, which lacks the view.
    access_history: bool = True
    # With `url`, this is the schema that holds the two views.
    usage_schema: str = "snowflake.account_usage"


class State(Struct, omit_defaults=True):
    # "session name" of each temporary table, oldest first. ACCESS_HISTORY does not mark them.
    temporary: dict[str, bool] = {}


class Snowflake(WarehouseLog[Options, State]):
    # ACCESS_HISTORY is up to three hours late, and is seldom polled more than hourly.
    capability = Capability(engine="snowflake", failed_runs=True, settle=4 * HOUR)
    default_dialect = "snowflake"
    options_type = Options
    state_type = State
    view = "ACCOUNT_USAGE"
    required = (
        ("query_id",),
        ("query_text", "objects_modified", "execution_status"),
        ("start_time", "query_start_time", "end_time"),
    )
    patience = 3 * HOUR

    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__(settings, options)
        if not _SCHEMA.fullmatch(options.usage_schema):
            raise ValueError(f'usage_schema "{options.usage_schema}" is not of the form database.schema')

    def query(self, window: Window) -> str:
        names = {key: f"'{at}+00:00'::TIMESTAMP_LTZ" for key, at in window._asdict().items()}
        names["schema"] = self.options.usage_schema
        columns, join = (_ACCESS_COLUMNS, _ACCESS_JOIN.format(**names)) if self.options.access_history else ("", "")
        return _QUERY.format(select=OWN_SELECT, columns=columns, join=join, **names)

    def is_incomplete(self, row: Row) -> bool:
        return (
            self.options.access_history
            and row["objects_modified"] is None
            and text_in(row, "query_type") in _TRACED
            and text_in(row, "execution_status").lower() == "success"
        )

    def facts(self, row: Row, record: Record, state: State) -> Iterator[Fact]:
        text, query_type = text_in(row, "query_text"), text_in(row, "query_type").upper()
        # ACCESS_HISTORY alone lists only what succeeded.
        is_access_alone = "objects_modified" in row and "execution_status" not in row
        status = Status.SUCCEEDED if is_access_alone else status_in(row, "execution_status")
        if skip := _skip(text, query_type, status):
            yield skip
            return
        access = read_access(row, _KINDS.get(query_type))
        if query_type.startswith("REFRESH_DYNAMIC_TABLE") and not access.lineages:
            yield _NO_TABLES
            return
        is_cut = len(str(row.get("query_text"))) >= _LONGEST_TEXT
        sql = _sql(row, text, access, state) if text and not is_cut and status is Status.SUCCEEDED else None
        time = partial(time_in, row, zone=self.settings.timezone, time_format=self.options.time_format)
        observation = Observation(
            raw=record.text,
            where=record.where,
            connection=text_in(row, "session_id"),
            basis=Basis.HOOK if access.lost_tables else Basis.EXECUTED,
            status=status,
            run_id=text_in(row, "query_id"),
            engine_run_id=text_in(row, "query_id"),
            engine="snowflake",
            user=text_in(row, "user_name"),
            started_at=time("start_time") or time("query_start_time"),
            ended_at=time("end_time"),
            sql=sql,
            writes=tuple(map(Write, access.lineages)),
            reads=() if access.lineages else tuple(map(Read, access.inputs)),
        )
        if sql or status is Status.FAILED:
            yield observation
        else:
            yield from _without_sql(observation, access, is_cut, has_access="objects_modified" in row)


def _skip(text: str, query_type: str, status: Status) -> Skip | None:
    if status is Status.STARTED:
        return UNFINISHED
    if text.startswith(OWN_SELECT):
        return OWN_QUERY
    if query_type in ("CALL", "MULTI_STATEMENT") or is_routine(text) or _BLOCK.match(text):
        return ROUTINE
    return _NO_TABLES if _IDLE.fullmatch(query_type) else None


def _sql(row: Row, text: str, access: Access, state: State) -> Sql:
    """Snowflake's own account is the better one, unless it is cut or a temporary table must be seen through."""
    session = text_in(row, "session_id")
    if created := _CREATES_TEMPORARY.match(text):
        remember(state.temporary, _temporary_key(session, spelled(created[1])), True, _TEMPORARIES_KEPT)
    names = (*access.inputs, *(lineage.target for lineage in access.lineages))
    is_traced = (
        len(access.lineages) == 1
        and text_in(row, "query_type").upper() in _TRACED
        and access.inputs
        and not (created or access.lost_columns or access.lost_tables)
        and not any(_temporary_key(session, name) in state.temporary for name in names)
    )
    is_bound = access.lineages and _BOUND_NAME.search(text)
    return Sql(
        text,
        SqlUse.HINTS if is_traced or is_bound else SqlUse.LINEAGE,
        default_catalog=spelled(text_in(row, "database_name")),
        default_schema=spelled(text_in(row, "schema_name")) or "public",
        session=session,
    )


def _temporary_key(session: str, name: str) -> str:
    return f"{session} {name.rpartition('.')[2].lower()}"


def _without_sql(observation: Observation, access: Access, is_cut: bool, has_access: bool) -> Iterator[Fact]:
    has_tables = bool(access.lineages or access.inputs)
    if has_tables:
        yield observation
    if access.lost_tables or (is_cut and not has_tables):
        yield Failure(
            raw=observation.raw,
            where=observation.where,
            error="truncated",
            message="Snowflake cut the row short, and neither its SQL nor its list of tables is whole",
            at=observation.ended_at or observation.started_at,
            tables=tuple(lineage.target for lineage in access.lineages),
        )
    elif not has_tables:
        if not has_access:
            raise BadRecord("missing_sql", "the row has neither query_text nor objects_modified")
        yield _NO_TABLES
