"""What the exports are made from: each dataset that has upstreams."""

from collections.abc import Iterator

from msgspec import Struct

from collectors.model.facts import Method, Origin
from collectors.model.names import is_pattern
from monitor.exports.columns import ColumnNames
from monitor.model.naming import matches
from monitor.queries.graph import Graph
from monitor.reconcile.results import Absence, Assessment


class Feed(Struct):
    name: str
    report: Assessment
    # This maps each upstream to the methods that vouch for it.
    upstreams: dict[str, tuple[Method, ...]]
    # Under their exported names, and without sources in the table itself.
    origins: list[Origin]
    columns_without_origin: list[str]


def feeds(graph: Graph, patterns: tuple[str, ...] = ()) -> Iterator[Feed]:
    """In order of name. A dropped table is among them only while it links two others."""
    columns = ColumnNames()
    for name, judgement in graph.everything(lambda name: not patterns or matches(name, patterns)):
        report = judgement.report
        if judgement.is_other_name:
            continue
        # A catalog would take a name that is known only at run time for a real table.
        upstreams = [upstream for upstream in report.upstreams if not is_pattern(upstream)]
        if upstreams and (report.absence not in (Absence.DROPPED, Absence.EXCLUDED) or _is_read(graph, name)):
            yield Feed(
                name,
                report,
                {upstream: graph.vouching(upstream, report) for upstream in upstreams},
                [_exported(origin, name, columns) for origin in report.columns],
                [columns.of(name, column) for column in report.columns_without_origin],
            )


def _exported(origin: Origin, target: str, columns: ColumnNames) -> Origin:
    sources = tuple((table, columns.of(table, column)) for table, column in origin.sources if table != target)
    return Origin(columns.of(target, origin.column), sources)


def _is_read(graph: Graph, name: str) -> bool:
    return any(name in graph[reader].report.upstreams for reader in graph.possible_readers([name])[name])
