"""What the exports are made from: each dataset that has upstreams."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from collectors.facts import Method, Origin
from collectors.names import is_pattern
from monitor.naming import matches
from monitor.queries.graph import Graph
from monitor.reconcile.report import Absence, Report


class Feed(Struct):
    name: str
    report: Report
    # Each upstream, with the methods that vouch for it.
    upstreams: dict[str, tuple[Method, ...]]

    @property
    def origins(self) -> list[Origin]:
        """Without sources in the table itself."""
        return [
            Origin(origin.column, tuple(source for source in origin.sources if source[0] != self.name))
            for origin in self.report.columns
        ]


def feeds(graph: Graph, patterns: tuple[str, ...] = ()) -> Iterator[Feed]:
    """In order of name. A dropped table is among them only while it links two others."""
    for name, judgement in graph.everything(paths=True):
        report = judgement.report
        if judgement.is_other_name or (patterns and not matches(name, patterns)):
            continue
        # A catalog would take a name that is known only at run time for a real table.
        upstreams = [upstream for upstream in report.upstreams if not is_pattern(upstream)]
        if upstreams and (report.absence not in (Absence.DROPPED, Absence.EXCLUDED) or _is_read(graph, name)):
            yield Feed(name, report, {upstream: graph.vouching(upstream, report) for upstream in upstreams})


def _is_read(graph: Graph, name: str) -> bool:
    return any(name in graph[reader].report.upstreams for reader in graph.possible_readers([name])[name])
