"""W3C PROV: tables and columns are entities, a table's latest write is an activity, and its user an agent."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import count
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote

from collectors.model.digest import digest
from collectors.model.facts import FEEDING_KINDS, Basis
from collectors.model.names import is_path
from collectors.model.times import to_datetime
from collectors.sql.text.literals import with_sql_as_shape
from monitor.exports.feeds import Feed
from monitor.model.text import escape_controls
from monitor.queries.evidence import RunRow, runs_of
from monitor.queries.graph import Graph
from monitor.store.rows import batched

_PREFIXES = {"linemon": "urn:linemon:"} | {
    prefix: f"urn:linemon:{prefix}:" for prefix in ("table", "column", "write", "user", "engine")
}
# Enough to hold each source's record of the last write, and the ALTERs that may follow it.
_LATEST_RUNS = 12
_TABLES_AT_ONCE = 400
_RECORDS_AT_ONCE = 2000


class Provenance:
    """Writes PROV-JSON itself, as the prov library's objects cost most of an export's time and memory."""

    def __init__(self, graph: Graph, feeds: Iterable[Feed]) -> None:
        self._graph = graph
        # Records of one kind must stand together, so each kind waits in a file.
        self._sections: dict[str, IO[str]] = {}
        self._numbers = count(1)
        # A large platform has millions of columns, so the ids that were declared are on disk too.
        with closing(sqlite3.connect("")) as self._declared:
            self._declared.execute("CREATE TABLE declared (id INTEGER PRIMARY KEY)")
            for some in batched(feeds, _TABLES_AT_ONCE):
                graph.load(name for feed in some for name in (feed.name, *feed.upstreams))
                for feed in some:
                    self._add(feed)

    def as_json(self) -> Iterator[str]:
        """Gives the JSON once, in pieces, with a record on each line."""
        yield f'{{"prefix": {json.dumps(_PREFIXES)}'
        for kind, records in self._written():
            yield f',\n"{kind}": {{'
            yield from records
            yield "\n}"
        yield "}\n"

    def as_provn(self) -> Iterator[str]:
        """Gives the PROV-N once, in pieces."""
        from prov.model import ProvDocument

        def document(records: str) -> ProvDocument:
            return ProvDocument.deserialize(content=f'{{"prefix": {json.dumps(_PREFIXES)}{records}}}')

        yield document("").get_provn().removesuffix("endDocument")
        for kind, records in self._written():
            for lines in batched(filter(str.strip, records), _RECORDS_AT_ONCE):
                part = document(f', "{kind}": {{{"".join(lines).rstrip().removesuffix(",")}}}')
                yield from (f"  {escape_controls(record.get_provn())}\n" for record in part.get_records())
        yield "endDocument\n"

    def _written(self) -> Iterator[tuple[str, IO[str]]]:
        for kind, records in self._sections.items():
            with records:
                records.seek(0)
                yield kind, records

    def _add(self, feed: Feed) -> None:
        table, write = self._table(feed.name), self._write(feed)
        self._relate("wasGeneratedBy", {"prov:entity": table, "prov:activity": write})
        for name, methods in feed.upstreams.items():
            upstream = self._table(name)
            self._relate("used", {"prov:activity": write, "prov:entity": upstream})
            vouching = {"linemon:method": methods} if methods else {}
            self._relate("wasDerivedFrom", _derivation(table, upstream, write) | vouching)
        for origin in feed.origins:
            column = self._column(feed.name, origin.column)
            for source in origin.sources:
                self._relate("wasDerivedFrom", _derivation(column, self._column(*source), write))

    def _write(self, feed: Feed) -> str:
        """Adds a write's activity. If no run is on record, it stands for the declared SQL, and has no times."""
        id, runs = _id("write", feed.name), self._last_write(feed.name)
        attributes = {"prov:label": f"{'define' if feed.report.is_view else 'write'} {feed.name}"}
        if runs:
            attributes["prov:startTime"] = to_datetime(runs[0].started_at).isoformat()
            attributes["prov:endTime"] = to_datetime(runs[0].ended_at).isoformat()
        if job := next((run.job for run in runs if run.job), ""):
            attributes["linemon:job"] = with_sql_as_shape(job)
        self._record("activity", id, attributes)
        if user := next((run.user for run in runs if run.user), ""):
            self._relate("wasAssociatedWith", {"prov:activity": id, "prov:agent": self._agent("user", user)})
        if engine := next((run.engine for run in runs if run.engine), ""):
            self._relate("wasAssociatedWith", {"prov:activity": id, "prov:agent": self._agent("engine", engine)})
        return id

    def _last_write(self, table: str) -> list[RunRow]:
        """As each source saw it: one may know the user, and another the job."""
        latest = runs_of(self._graph.view, table, until=self._graph.at, limit=_LATEST_RUNS)
        writes = [run for run in latest if run.lineage and run.lineage.kind in FEEDING_KINDS]
        told = [run for run in writes if run.basis > Basis.WITNESS]
        return [run for run in told if run.ended_at >= told[0].started_at]

    def _table(self, name: str) -> str:
        id = _id("table", name)
        if self._is_new(id):
            report = self._graph[name].report
            kind = "Path" if is_path(name) else "View" if report.is_view else "Table"
            attributes = {"prov:label": name, "prov:type": [_type(f"linemon:{kind}"), _type("prov:Collection")]}
            if state := report.verdict or report.absence:
                attributes["linemon:verdict"] = state
            self._record("entity", id, attributes)
            if owner := report.owner:
                self._relate("wasAttributedTo", {"prov:entity": id, "prov:agent": self._agent("user", owner)})
        return id

    def _column(self, table: str, column: str) -> str:
        id = _id("column", table, column.lower())
        if self._is_new(id):
            self._record("entity", id, {"prov:label": f"{table}.{column}"})
            self._relate("hadMember", {"prov:collection": self._table(table), "prov:entity": id})
        return id

    def _agent(self, prefix: str, name: str) -> str:
        id = _id(prefix, name)
        if self._is_new(id):
            software = {"prov:type": _type("prov:SoftwareAgent")} if prefix == "engine" else {}
            self._record("agent", id, {"prov:label": name, **software})
        return id

    def _is_new(self, id: str) -> bool:
        return self._declared.execute("INSERT OR IGNORE INTO declared VALUES (?)", (digest(id),)).rowcount == 1

    def _relate(self, kind: str, attributes: object) -> None:
        self._record(kind, f"_:id{next(self._numbers)}", attributes)

    def _record(self, kind: str, id: str, attributes: object) -> None:
        separator = "," * (kind in self._sections)
        if not separator:
            self._sections[kind] = TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self._sections[kind].write(f'{separator}\n"{id}": {json.dumps(attributes)}')


def _derivation(target: str, source: str, write: str) -> dict[str, Any]:
    return {"prov:generatedEntity": target, "prov:usedEntity": source, "prov:activity": write}


def _type(name: str) -> dict[str, str]:
    return {"$": name, "type": "xsd:QName"}


def _id(prefix: str, *parts: str) -> str:
    return f"{prefix}:{'/'.join(map(_quoted, parts))}"


@lru_cache(maxsize=4096)
def _quoted(part: str) -> str:
    return quote(part, safe="")
