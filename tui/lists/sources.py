"""A row for each source."""

from __future__ import annotations

from collections.abc import Sequence

from textual.content import Content

from collectors.times import format_duration
from monitor.queries import figures
from monitor.queries.figures import SourceHealth
from monitor.queries.view import View
from tui import look
from tui.look import BAD, GOOD, MUTED, WARN, text
from tui.widgets.columns import Column
from tui.widgets.listing import Listing


class SourceList(Listing[SourceHealth]):
    title = "Sources"
    columns = (
        Column("Source", least=10, keep_end=True),
        Column("Method"),
        Column("State"),
        Column("Last event", right=True),
        Column("Latency", right=True),
        Column("Failed", right=True),
        Column("Records", right=True, optional=True),
    )

    def items(self, view: View) -> Sequence[SourceHealth]:
        return [figures.source_health(view, source) for source in view.config.sources]

    def key(self, item: SourceHealth) -> str:
        return item.name

    def cells(self, item: SourceHealth, now: int) -> Sequence[Content]:
        p95, rate = item.latency_at(0.95), item.parse_failures.share
        return (
            text(item.name),
            text(item.method, MUTED),
            text("✗ failing", BAD) if item.error else text("✓ ok", GOOD) if item.last_pass_at else text("○ new", MUTED),
            text(look.ago(item.last_event_at, now)),
            look.NOTHING if p95 is None else text(format_duration(p95)),
            text(look.percent(rate), WARN if rate else MUTED),
            text(f"{item.records:,}"),
        )
