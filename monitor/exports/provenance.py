"""W3C PROV: tables and columns are entities, a table's latest write is an activity, and its user an agent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from prov.model import PROV, ProvDocument

from collectors.facts import WRITE_KINDS, Basis, Kind
from collectors.names import is_path
from collectors.times import to_datetime
from monitor.exports.feeds import Feed
from monitor.queries.evidence import RunRow, runs_of
from monitor.queries.graph import Graph

_PREFIXES = ("table", "column", "write", "user", "engine")
# Enough to hold each source's record of the last write, and the ALTERs that may follow it.
_LATEST_RUNS = 12


def provenance(graph: Graph, feeds: Iterable[Feed]) -> ProvDocument:
    builder = _Builder(graph)
    for feed in feeds:
        builder.add(feed)
    return builder.document


class _Builder:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._declared: set[str] = set()
        self.document = ProvDocument()
        self.document.add_namespace("linemon", "urn:linemon:")
        for prefix in _PREFIXES:
            self.document.add_namespace(prefix, f"urn:linemon:{prefix}:")

    def add(self, feed: Feed) -> None:
        document = self.document
        table, write = self._table(feed.name), self._write(feed)
        document.wasGeneratedBy(table, write)
        for name, methods in feed.upstreams.items():
            upstream = self._table(name)
            document.used(write, upstream)
            vouching = [("linemon:method", method.value) for method in methods]
            document.wasDerivedFrom(table, upstream, write, other_attributes=vouching)
        for origin in feed.origins:
            column = self._column(feed.name, origin.column)
            for source in origin.sources:
                document.wasDerivedFrom(column, self._column(*source), write)

    def _write(self, feed: Feed) -> str:
        """With no run on record, it stands for the declared SQL, and has no times."""
        id, runs = _id("write", feed.name), self._last_write(feed.name)
        attributes = {"prov:label": f"{'define' if feed.report.is_view else 'write'} {feed.name}"}
        if not runs:
            self.document.activity(id, other_attributes=attributes)
            return id
        if job := next((run.job for run in runs if run.job), ""):
            attributes["linemon:job"] = job
        self.document.activity(id, to_datetime(runs[0].started_at), to_datetime(runs[0].ended_at), attributes)
        if user := next((run.user for run in runs if run.user), ""):
            self.document.wasAssociatedWith(id, self._agent("user", user))
        if engine := next((run.engine for run in runs if run.engine), ""):
            self.document.wasAssociatedWith(id, self._agent("engine", engine, {"prov:type": PROV["SoftwareAgent"]}))
        return id

    def _last_write(self, table: str) -> list[RunRow]:
        """As each source saw it: one may know the user, and another the job."""
        latest = runs_of(self._graph.view, table, until=self._graph.at, limit=_LATEST_RUNS)
        writes = [run for run in latest if run.lineage and run.lineage.kind in (*WRITE_KINDS, Kind.VIEW)]
        told = [run for run in writes if run.basis > Basis.WITNESS]
        return [run for run in told if run.ended_at >= told[0].started_at]

    def _table(self, name: str) -> str:
        id = _id("table", name)
        if self._is_new(id):
            report = self._graph[name].report
            kind = "Path" if is_path(name) else "View" if report.is_view else "Table"
            attributes = {"prov:label": name, "prov:type": self.document.valid_qualified_name(f"linemon:{kind}")}
            if state := report.verdict or report.absence:
                attributes["linemon:verdict"] = state.value
            self.document.collection(id, attributes)
            if owner := self._graph.view.config.report.owner_of(name) or report.owner:
                self.document.wasAttributedTo(id, self._agent("user", owner))
        return id

    def _column(self, table: str, column: str) -> str:
        id = _id("column", table, column.lower())
        if self._is_new(id):
            self.document.entity(id, {"prov:label": f"{table}.{column}"})
            self.document.hadMember(self._table(table), id)
        return id

    def _agent(self, prefix: str, name: str, attributes: Mapping[str, Any] | None = None) -> str:
        id = _id(prefix, name)
        if self._is_new(id):
            self.document.agent(id, {"prov:label": name, **(attributes or {})})
        return id

    def _is_new(self, id: str) -> bool:
        is_new = id not in self._declared
        self._declared.add(id)
        return is_new


def _id(prefix: str, *parts: str) -> str:
    return f"{prefix}:{'/'.join(quote(part, safe='') for part in parts)}"
