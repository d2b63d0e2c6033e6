"""The headline figures with their charts, and the timeline of incidents."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from collectors.model.times import DAY, HOUR, to_datetime
from monitor.queries.alerts import Incident
from tui import look
from tui.look import ACCENT, BAD, MUTED, WARN, joined, lines, text

_BARS = " ▁▂▃▄▅▆▇█"
_MOST_LANES = 5
_LABEL_WIDTH = 16
_TICK_STEPS = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 28 * DAY, 364 * DAY)


class Chart(NamedTuple):
    """A level is drawn near its own range, and anything else from zero. None is a step with no measurement."""

    series: Sequence[float | None] = ()
    label: Callable[[float], str] = str
    span: str = ""
    is_level: bool = False

    def drawn(self, width: int, height: int) -> list[Content]:
        """One line has the scale before it. More have it as an axis, and the span below."""
        known = [value for value in self.series if value is not None]
        if not known:
            return [text("·" * width, MUTED)]
        low = max(math.floor(min(*known, max(known) - 0.1) * 10) / 10, 0) if self.is_level else 0
        high = 1 if self.is_level else max(known)
        bottom, top = self.label(low) if low else "0", self.label(high)
        if height < 3:
            scale = f"{bottom.rstrip('%')}–{top} " if high else "0 "
            return [text(scale, MUTED) + self._bars(width - len(scale), 1, low, high)[0]]
        gutter = max(len(bottom), len(top)) + 1
        labels = [f"{top}┤", *["│"] * (height - 3), f"{bottom}┤"]
        bars = self._bars(width - gutter, height - 1, low, high)
        axis = f"{' ' * gutter}-{self.span}".ljust(width - len("now")) + "now"
        return [
            *(text(label.rjust(gutter), MUTED) + bar for label, bar in zip(labels, bars, strict=True)),
            text(axis, MUTED),
        ]

    def _bars(self, width: int, height: int, low: float, high: float) -> list[Content]:
        series = self.series
        rows: list[list[Content]] = [[] for _ in range(height)]
        for at in range(width):
            first = at * len(series) // width
            step = [one for one in series[first : max((at + 1) * len(series) // width, first + 1)] if one is not None]
            # Where steps share a cell, the worst shows.
            worst = min(step, default=low) if self.is_level else max(step, default=low)
            eighths = max(round((worst - low) / (high - low) * height * 8), 1) if high > low else 1
            for above, row in enumerate(reversed(rows)):
                bar = text(_BARS[min(max(eighths - 8 * above, 0), 8)], ACCENT)
                row.append(bar if step else text(" " if above else "·", MUTED))
        return [Content().join(row) for row in rows]


class Figure(Widget):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._value = self._aside = Content()
        self._chart = Chart()

    def show(self, title: str, value: Content, aside: Content, chart: Chart) -> None:
        self.border_title = look.title(title)
        self._value, self._aside, self._chart = value, aside, chart
        self.refresh()

    def render(self) -> Content:
        both = joined(self._value, self._aside, by=" ")
        headline = both if both.cell_length <= self.size.width else self._value
        return lines((headline, *self._chart.drawn(self.size.width, self.size.height - 1)))


class Stretch(NamedTuple):
    """What the timeline draws."""

    start: int
    end: int
    incidents: Sequence[Incident]
    blind: Sequence[tuple[int, int]]


class Timeline(Widget):
    """A lane for each source that had an incident, and one for linemon itself."""

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._stretch = Stretch(0, 1, (), ())
        self._chosen: Incident | None = None
        key = (text("█ critical", BAD), text("▒ warning", WARN), text("╳ linemon down", MUTED))
        self.border_title = look.title("Timeline, UTC", joined(*key, by="  "))

    def show(self, stretch: Stretch) -> None:
        self._stretch = stretch
        self.refresh(layout=True)

    def choose(self, incident: Incident | None) -> None:
        self._chosen = incident
        self.refresh()

    def render(self) -> Content:
        stretch, chosen = self._stretch, self._chosen
        names = list(dict.fromkeys(one.source for one in stretch.incidents))[:_MOST_LANES]
        if chosen and names and chosen.source not in names:
            names[-1] = chosen.source
        lanes = [(name or "all sources", self._lane(name)) for name in names]
        lanes.append(("linemon", self._drawn([(*blind, text("╳", MUTED)) for blind in stretch.blind])))
        labelled = [text(name).truncate(_LABEL_WIDTH - 1, ellipsis=True, pad=True) + " " + lane for name, lane in lanes]
        return lines([*labelled, self._axis().pad_left(_LABEL_WIDTH)])

    @property
    def _cells(self) -> int:
        return max(self.size.width - _LABEL_WIDTH, 1)

    def _cell(self, at: int) -> int:
        start, end = self._stretch[:2]
        return min(max((at - start) * self._cells // max(end - start, 1), 0), self._cells - 1)

    def _lane(self, source: str) -> Content:
        own = [one for one in self._stretch.incidents if one.source == source]
        spans = []
        for one in sorted(own, key=lambda one: (self._is_chosen(one), one.severity == "critical")):
            sign, style = ("█", BAD) if one.severity == "critical" else ("▒", WARN)
            mark = text(sign, style if self._is_chosen(one) else f"{style} 55%")
            spans.append((one.since, one.resolved_at or self._stretch.end, mark))
        return self._drawn(spans)

    def _is_chosen(self, incident: Incident) -> bool:
        return self._chosen is not None and self._chosen.id == incident.id

    def _drawn(self, spans: Sequence[tuple[int, int, Content]]) -> Content:
        cells = [text("·", MUTED)] * self._cells
        for start, end, mark in spans:
            for at in range(self._cell(start), self._cell(end) + 1):
                cells[at] = mark
        return Content().join(cells)

    def _axis(self) -> Content:
        start, end = self._stretch[:2]
        step = next((step for step in _TICK_STEPS if step * self._cells >= 9 * (end - start)), _TICK_STEPS[-1])
        axis = ""
        for at in range(-(-start // step) * step, end, step):
            label = f"╵{to_datetime(at):%H:%M}" if at % DAY else f"╵{to_datetime(at):%b %d}"
            if self._cell(at) + len(label) < self._cells - len("now"):
                axis = axis.ljust(self._cell(at)) + label
        return text(axis.ljust(self._cells - len("now")) + "now", MUTED)
