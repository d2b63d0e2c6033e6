"""The table-by-method matrix."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from collectors.model.facts import Method
from collectors.model.times import format_age
from monitor.model.words import first_few
from monitor.queries import tables
from monitor.queries.lineage import LineageNode
from monitor.queries.reach import downstream_reach, reach_in_words
from monitor.queries.tables import Order, TableRow
from monitor.queries.view import View
from monitor.reconcile.results import LINEAGE_METHODS, Assessment, Verdict
from tui import look
from tui.look import MUTED, WARN, joined, text
from tui.widgets.columns import Column
from tui.widgets.facts import Fact
from tui.widgets.row_list import RowList


class TableList(RowList[TableRow]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "sort", "Sort", tooltip="Next sort order"),
        Binding("f,ctrl+z", "faults", "Faults", tooltip="Only faults, or all"),
    ]

    title = "Tables"
    columns = (
        Column("Table", least=20, keep_end=True),
        Column("Verdict"),
        *(Column(method.title()) for method in LINEAGE_METHODS),
        Column("Owner", least=11, optional=True),
        Column("Gaps", least=18, optional=True),
        Column("Written", right=True, optional=True),
    )
    empty = "No tables yet. Press c to collect, or run `linemon doctor` to try each source."

    def __init__(self) -> None:
        super().__init__()
        self._order = Order.WORST
        self._only_faults = False

    def action_sort(self) -> None:
        orders = list(Order)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self.start_over()

    def action_faults(self) -> None:
        self._only_faults = not self._only_faults
        self.empty = "No table is uncovered or partial. Press f to see all." if self._only_faults else TableList.empty
        self.start_over()

    def remarks(self) -> Sequence[str]:
        return self._order, "only faults" if self._only_faults else ""

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[TableRow], int]:
        terms, verdicts = self.terms, (Verdict.UNCOVERED, Verdict.PARTIAL) if self._only_faults else ()
        found = list(
            tables.tables(
                view, **terms, in_owner=True, verdicts=verdicts, order=self._order, offset=offset, limit=limit
            )
        )
        # A page that is not full tells the count, and spares a second look at every name.
        is_last = len(found) < limit and bool(found or not offset)
        return found, offset + len(found) if is_last else tables.count_tables(
            view, **terms, in_owner=True, verdicts=verdicts
        )

    def key(self, item: TableRow) -> str:
        return item.name

    def node_of(self, item: TableRow) -> LineageNode:
        return LineageNode(item.name)

    def subject(self, item: TableRow) -> LineageNode:
        return LineageNode(item.name)

    def preview(self, view: View, item: TableRow) -> list[Fact]:
        report, reach = item.report, downstream_reach(view, [item.name])[item.name]
        return [
            ("", joined(text(item.name, "bold"), look.verdict(report), by="  ")),
            ("Owner", report.owner),
            ("From", first_few(report.upstreams, most=8)),
            ("Feeds", f"{reach_in_words(reach)} table{'s' * (reach != 1)}"),
            *(fact for gap in report.open_gaps for fact in (("Gap", f"{gap.kind}: {gap.detail}"), ("Fix", gap.fix))),
        ]

    def cells(self, item: TableRow, now: int) -> Sequence[Content]:
        report = item.report
        return (
            text(item.name),
            look.verdict(report),
            *(_method_cell(report, method) for method in LINEAGE_METHODS),
            text(report.owner, MUTED),
            text(", ".join(dict.fromkeys(gap.kind for gap in report.open_gaps))),
            text("view" if report.is_view else format_age(report.last_written_at, now), MUTED),
        )


def _method_cell(report: Assessment, method: Method) -> Content:
    """Marked where a gap blames the method."""
    said = report.summary(method)
    if any(gap.method is method for gap in report.open_gaps):
        return text(f"{said if method in report.methods else 'none'} !", f"bold {WARN}")
    return text(said) if method in report.methods else look.NOTHING
