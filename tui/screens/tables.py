"""The screens for the list of tables and for one table."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widget import Widget

from collectors.model.facts import Method
from collectors.model.times import format_age, format_duration
from monitor.model.incidents import REACH_LIMIT
from monitor.model.words import counted
from monitor.queries.figures import Summary
from monitor.queries.lineage import LineageNode
from monitor.queries.reach import downstream_reach
from monitor.queries.view import View
from monitor.reconcile.results import LINEAGE_METHODS, Assessment
from tui import look
from tui.lists.gaps import TableGapList
from tui.lists.table_parts import ColumnList, PartitionList, RunList, UpstreamList, VersionList, report_of
from tui.lists.tables import TableList
from tui.look import BAD, GOOD, MUTED, WARN, joined, text
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.widgets.bars import Vitals
from tui.widgets.deck import Deck
from tui.widgets.facts import Fact, FactSheet
from tui.widgets.preview import Preview


def coverage_line(status: Summary) -> Content:
    """Gives all the coverage figures but the headline."""
    coverage = status.coverage
    capture = ", ".join(f"{method} {ratio}" for method, ratio in status.capture.items())
    methods = ", ".join(f"{method} {ratio.part:,}" for method, ratio in coverage.by_method.items())
    return joined(
        *([text("capture ", MUTED) + text(capture)] if capture else []),
        text("columns ", MUTED) + text(coverage.columns),
        text("partitions ", MUTED) + text(coverage.partitions),
        text("by method ", MUTED) + text(f"{methods}, two or more {coverage.confirmed.part:,}"),
        "" if status.has_inventory else text("no inventory, so only tables that a method saw are counted", WARN),
    )


class Tables(PageScreen):
    def __init__(self) -> None:
        super().__init__()
        self._coverage = FactSheet()

    def body(self) -> ComposeResult:
        yield self._coverage
        yield Container(TableList(), Preview(), classes="previewed")

    def show_vitals(self, vitals: Vitals) -> None:
        super().show_vitals(vitals)
        if status := vitals.status:
            headline = text(f"Over {format_duration(status.window)}: tables ") + text(status.coverage.tables, "bold")
            self._coverage.show([("", joined(headline, coverage_line(status)))])


class PartitionStrip(Widget):
    """A cell for each partition, in order of name. Where several share a cell, an unnamed one shows."""

    partitions: Sequence[tuple[str, tuple[Method, ...]]] = ()

    def render(self) -> Content:
        found, cells = self.partitions, min(len(self.partitions), self.size.width)
        if not cells:
            return Content()
        shares = (found[at * len(found) // cells : (at + 1) * len(found) // cells] for at in range(cells))
        strip = (text("■", GOOD) if all(by for _, by in share) else text("✗", BAD) for share in shares)
        named = sum(bool(by) for _, by in found)
        key = (
            text(f"■ {named:,} named", GOOD),
            text(f"✗ {len(found) - named:,} unnamed", BAD),
            text("oldest first", MUTED),
        )
        return look.lines((Content().join(strip), joined(*key)))


class TableScreen(PageScreen):
    def __init__(self, table: str) -> None:
        super().__init__()
        self.table = table
        self._heading = FactSheet()
        self._strip = PartitionStrip()
        self.readers.append(BackgroundQuery(self, self._read, self._show))

    def own_node(self) -> LineageNode:
        return LineageNode(self.table)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_here = action == "table" and self.node is not None and self.node.table == self.table
        return not is_here and super().check_action(action, parameters)

    def node_to_walk(self) -> LineageNode:
        """The table, though the cursor is on one of its upstreams; or one of its columns."""
        return self.node if self.node and self.node.table == self.table else self.own_node()

    def body(self) -> ComposeResult:
        table = self.table
        yield self._heading
        yield Deck(
            ("Upstreams", Vertical(UpstreamList(table), TableGapList(table), id="claims")),
            ("Columns", ColumnList(table)),
            ("Partitions", Vertical(self._strip, PartitionList(table))),
            ("Runs", RunList(table)),
            ("Versions", VersionList(table)),
        )

    def _read(self, view: View) -> tuple[Assessment, list[Fact]]:
        report = report_of(view, self.table)
        reach = downstream_reach(view, [self.table])[self.table]
        about = joined(
            "a view" if report.is_view else f"written {format_age(report.last_written_at, view.now)}",
            f"feeds {counted(reach, 'table')}" + " or more" * (reach >= REACH_LIMIT),
            report.owner and f"owner {report.owner}",
        )
        accounts = [
            text(f"{method} ", MUTED) + text(f"{report.summary(method)} ({', '.join(account.sources)})")
            for method in LINEAGE_METHODS
            if (account := report.methods.get(method))
        ]
        title = joined(text(self.table, "bold"), look.verdict(report), about, by="  ")
        return report, [("", title), ("", joined(*accounts))]

    def _show(self, found: tuple[Assessment, list[Fact]]) -> None:
        report, facts = found
        self._heading.show(facts)
        self._strip.partitions = report.partitions
        self._strip.display = bool(report.partitions)
        self._strip.refresh()
        gaps = self.query_one(TableGapList)
        if not gaps.has_class("-placed"):
            gaps.add_class("-placed")
            if report.open_gaps and not report.upstreams and isinstance(self.focused, UpstreamList):
                self.set_focus(gaps)
