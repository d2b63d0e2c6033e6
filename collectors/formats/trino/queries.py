"""Trino's and Presto's own list of queries: `system.runtime.queries`, or saved answers of `/v1/query`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from collectors.formats.common.column_names import plain
from collectors.formats.common.rows import record_of, row_of, time_in
from collectors.formats.trino.common import has_no_lineage, is_query, status_of
from collectors.formats.trino.default_schemas import DefaultSchemas
from collectors.framing.framer import columns_in
from collectors.model.facts import Fact, Method, Observation, Skip, Sql, Status
from collectors.model.format import Capability, Format, Framing, Settings
from collectors.model.records import BadRecord, Page, Record

if TYPE_CHECKING:
    from collectors.transports.database import Database

_NEEDED = ("queryid", "state", "query")
_METADATA = re.compile(r'\b(?:from|join)\s+(?:"?(?:system|jmx)"?\.|[\w."]*(?:\binformation_schema\b|\$))', re.I)
_PAGE_SIZE = 2000


class Options(Struct, frozen=True):
    # With `url`, this may name another table of the same columns, such as an archive.
    table: str = "system.runtime.queries"


class TrinoQueries(Format[Options, DefaultSchemas]):
    method = Method.LOG
    capability = Capability(engine="trino", failed_runs=True)
    default_dialect = "trino"
    options_type = Options
    state_type = DefaultSchemas
    transports = ("path", "http", "url")
    framing = Framing.ROWS
    file_patterns = ("*.csv", "*.tsv", "*.json", "*.jsonl", "*.ndjson")

    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__(settings, options)
        # "default" is what the setting holds when nobody has set it.
        self._configured = (
            settings.default_catalog,
            "" if settings.default_schema == "default" else settings.default_schema,
        )

    def reject(self, head: str) -> str | None:
        names = columns_in(head)
        return _lacking(map(plain, names)) if names else None

    def stream_of(self, path: str) -> str:
        """Each export holds only the latest queries, and what earlier ones taught still holds."""
        return "queries"

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        """The coordinator keeps few queries, so each pass takes them all and the store drops those it has."""
        table = self.options.table.replace(":", r"\:")
        records = []
        for row in database.rows(f"SELECT * FROM {table} WHERE state IN ('FINISHED', 'FAILED') ORDER BY created"):
            records.append(record_of(row, f"{self.options.table}:{row.get('query_id')}"))
            if len(records) == _PAGE_SIZE:
                yield Page(records)
                records = []
        yield Page(records)

    def decode(self, record: Record, state: DefaultSchemas) -> Iterable[Fact]:
        try:
            return [self._fact(record, state)]
        except BadRecord as bad:
            return [bad.failure(record)]

    def _fact(self, record: Record, places: DefaultSchemas) -> Observation | Skip:
        row = {plain(name): value for name, value in row_of(record).items()}
        if reason := _lacking(name for name, value in row.items() if value):
            raise BadRecord("malformed_row", reason)
        try:
            status = status_of(str(row["state"]))
        except ValueError as error:
            raise BadRecord("unknown_status", str(error)) from None
        query = str(row.get("preparedquery") or row["query"])
        if status is Status.STARTED:
            return Skip("query that has not ended")
        if is_query(query) and _METADATA.search(query):
            return Skip("read of the engine's own tables")
        session, times = _part(row, "session"), _part(row, "querystats")
        user = str(session.get("user") or row.get("user") or "")
        observation = Observation(
            raw=record.text,
            where=record.where,
            status=status,
            run_id=str(row["queryid"]),
            engine_run_id=str(row["queryid"]),
            user=user,
            started_at=time_in(times or row, "createTime" if times else "created", self.settings.timezone),
            ended_at=time_in(times or row, "endTime" if times else "end", self.settings.timezone),
        )
        if status is Status.SUCCEEDED:
            client = f"{user} {row.get('source') or ''}"
            if not session:
                places.learn(client, query)
            if not has_no_lineage(query):
                observation.sql = self._sql(query, session, client, places)
        return observation

    def _sql(self, query: str, session: Mapping[str, Any], client: str, places: DefaultSchemas) -> Sql | None:
        if session:
            catalog, schema = (str(session.get(key) or "").lower() for key in ("catalog", "schema"))
        elif place := places.of(client, query, self._configured):
            catalog, schema = place
        elif is_query(query):
            return None
        else:
            raise BadRecord(
                "unknown_schema",
                "the statement's table has no schema, and system.runtime.queries does not record the session's; "
                "set default_catalog and default_schema, or read /v1/query",
            )
        return Sql(query, default_catalog=catalog, default_schema=schema)


def _lacking(names: Iterable[str]) -> str | None:
    present = set(names)
    missing = [name.replace("queryid", "query_id") for name in _NEEDED if name not in present]
    return f"it has no {' or '.join(missing)}, as system.runtime.queries and /v1/query do" if missing else None


def _part(row: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    part = row.get(name)
    return part if isinstance(part, dict) else {}
