"""The first screen: is the monitor alive, what broke and since when, and how much is affected."""

from typing import Any

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical

from collectors.model.times import format_duration
from monitor.queries import figures, trends
from monitor.queries.figures import Summary
from monitor.queries.trends import Trends
from monitor.queries.view import View
from tui import look
from tui.lists.causes import CauseList
from tui.lists.incidents import IncidentList
from tui.lists.sources import SourceList
from tui.lists.tables import TableList
from tui.look import MUTED, joined, text
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.screens.tables import coverage_line
from tui.widgets.charts import Chart, Figure
from tui.widgets.facts import FactSheet
from tui.widgets.preview import Preview
from tui.widgets.row_list import RowList

_FIGURE_LINES, _TALL_FIGURE_LINES = 3, 7
# A list is worth showing with its title, its heading and two rows.
_LEAST_LINES = 4
_ROOMY_LINES, _AMPLE_LINES = 28, 42


class Overview(PageScreen):
    def __init__(self) -> None:
        super().__init__()
        self._incidents = IncidentList(resolved=False)
        self._sources = SourceList()
        self._causes = CauseList()
        self._tables = TableList()
        self._work = Container(Vertical(self._causes, self._tables), Preview(), classes="previewed")
        self._coverage = FactSheet()
        self._is_placed = False
        self.readers.append(BackgroundQuery(self, _read, self._show))

    def body(self) -> ComposeResult:
        yield self._incidents
        with Horizontal(id="figures"):
            yield from (Figure(id=id) for id in ("coverage", "gaps", "failures", "latency"))
        yield self._coverage
        yield self._sources
        yield self._work

    def _show(self, found: tuple[Summary, Trends]) -> None:
        status, trend = found
        failed, p95 = status.parse_failures, status.latency_at(0.95)
        shown = {
            "coverage": ("Coverage" if status.has_inventory else "Covered, of seen", status.coverage.tables, ""),
            "gaps": ("Open gaps", f"{sum(status.open_gaps.values()):,}", ""),
            "failures": ("Parse failures", look.percent(failed.share), f"{failed.part:,} of {failed.total:,}"),
            "latency": ("Latency p95", "-" if p95 is None else format_duration(p95), ""),
        }
        span = format_duration(len(trend.coverage) * trend.step)
        charts = (
            Chart(trend.coverage, "{:.0%}".format, span, is_level=True),
            Chart(trend.open_gaps, "{:,.0f}".format, span),
            Chart(trend.parse_failure_rate, look.percent, span),
            Chart(trend.latency_p95, format_duration, span),
        )
        for (id, (title, value, aside)), chart in zip(shown.items(), charts, strict=True):
            self.query_one(f"#{id}", Figure).show(title, text(value, "bold"), text(aside, MUTED), chart)
        self._coverage.show([("", joined(coverage_line(status), text(f"charts span {span}", MUTED)))])

    def on_row_list_moved(self) -> None:
        if not self._is_placed and self._incidents.is_read:
            self._is_placed = True
            if not self._incidents.total and self.focused is self._incidents:
                self.set_focus(self._sources)
        self._share_height()

    def on_resize(self) -> None:
        self.call_after_refresh(self._share_height)

    def _share_height(self) -> None:
        """Incidents come first, then sources and the causes of gaps, and tables get what is left."""
        room = self.query_one("#body").size.height
        self.query_one("#figures").styles.height = charts = (
            _TALL_FIGURE_LINES if room >= _AMPLE_LINES else _FIGURE_LINES
        )
        room -= charts
        self._coverage.display = room >= _ROOMY_LINES
        room -= max(self._coverage.size.height, 1) * self._coverage.display
        incidents, sources = _lines(self._incidents), _lines(self._sources)
        incidents = max(min(incidents, room - min(sources, max(room // 3, _LEAST_LINES))), 2)
        room -= incidents
        sources = max(min(sources, room if room < 4 * _LEAST_LINES else room * 3 // 5), 2)
        room -= sources
        causes = min(_lines(self._causes), room if room < 2 * _LEAST_LINES else room - _LEAST_LINES)
        self._incidents.styles.height = incidents
        self._sources.styles.height = sources
        self._causes.styles.height = max(causes, 2)
        self._work.display = room >= _LEAST_LINES
        self._tables.display = room - causes >= _LEAST_LINES


def _read(view: View) -> tuple[Summary, Trends]:
    return figures.status(view), trends.trends(view, points=56)


def _lines(listing: RowList[Any]) -> int:
    return 1 + max(listing.virtual_size.height, 1)
