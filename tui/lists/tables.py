"""The table-by-method matrix."""

from __future__ import annotations

from collections.abc import Sequence

from textual.content import Content

from collectors.facts import Method
from monitor.queries import tables
from monitor.queries.tables import TableRow
from monitor.queries.view import View
from monitor.reconcile.report import LINEAGE_METHODS, Report
from tui import look
from tui.look import MUTED, WARN, text
from tui.widgets.columns import Column
from tui.widgets.listing import Listing


class TableList(Listing[TableRow]):
    title = "Tables"
    columns = (
        Column("Table", least=20, keep_end=True),
        Column("Verdict"),
        *(Column(method.title()) for method in LINEAGE_METHODS),
        Column("Gaps", least=8, optional=True),
        Column("Written", right=True, optional=True),
        Column("Owner", least=8, optional=True),
    )
    empty = "No tables yet. Press c to collect."

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[TableRow], int]:
        found = tables.tables(view, containing=self.filter, offset=offset, limit=limit)
        return list(found), tables.count_tables(view, containing=self.filter)

    def key(self, item: TableRow) -> str:
        return item.name

    def table_of(self, item: TableRow) -> str:
        return item.name

    def cells(self, item: TableRow, now: int) -> Sequence[Content]:
        report = item.report
        return (
            text(item.name),
            look.verdict(report),
            *(_method_cell(report, method) for method in LINEAGE_METHODS),
            text(", ".join(dict.fromkeys(gap.kind for gap in report.open_gaps))),
            text("view" if report.is_view else look.ago(report.last_written_at, now), MUTED),
            text(report.owner, MUTED),
        )


def _method_cell(report: Report, method: Method) -> Content:
    """Marked where a gap blames the method."""
    said = report.summary(method)
    if any(gap.method is method for gap in report.open_gaps):
        return text(f"{said if method in report.methods else 'none'} !", f"bold {WARN}")
    return text(said) if method in report.methods else look.NOTHING
