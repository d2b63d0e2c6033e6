"""Finds the names in changed SQL that neither the repositories nor the store know."""

from collections.abc import Iterator

from collectors.model.facts import Method
from collectors.model.names import is_path, is_pattern, is_system_table
from collectors.sql.model import Schemas
from linemon.review.findings import Unknown
from linemon.review.losses import Loss, new_statements
from linemon.review.trees import Account
from monitor.model.naming import matches
from monitor.queries.graph import Graph
from monitor.reconcile.results import Absence, Verdict


def unknown_names(
    graph: Graph, base: Account, head: Account, schemas: Schemas, losses: list[Loss]
) -> Iterator[Unknown]:
    """`head` is read with no columns known, so that each name stays as it is written."""
    config, lost = graph.view.config, {(loss.table, loss.column) for loss in losses}
    known = {name for one in base.statements for name in one.lineage.names} | head.made.keys()
    has_runs = any(source.method is not Method.STATIC for source in config.sources)

    def is_known(table: str) -> bool:
        if table in known or is_path(table) or is_pattern(table) or matches(table, config.roots + config.exclude):
            return True
        report = graph[table].report
        # Where only repositories are collected, the store may have the name from this very change.
        is_listed = report.verdict is not None and (has_runs or report.verdict is not Verdict.UNKNOWN)
        return is_listed or report.absence in (Absence.ALIAS, Absence.SCRATCH, Absence.SYSTEM) or is_system_table(table)

    for lineage, place, _ in new_statements(base, head):
        yield from (Unknown(table, "table", *place) for table in lineage.inputs if not is_known(table))
        for table, column in sorted(lineage.columns_read - lost):
            if (columns := schemas(table)) and column not in columns:
                yield Unknown(f"{table}.{column}", "column", *place)
