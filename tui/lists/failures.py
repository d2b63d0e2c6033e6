"""Failures, grouped by cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from collectors.model.times import format_age
from monitor.model.words import counted
from monitor.queries import failures
from monitor.queries.failures import FailureGroup
from monitor.queries.lineage import LineageNode
from monitor.queries.view import View
from monitor.service.backend import Backend
from tui import dialogs
from tui.dialogs import Form, FormField
from tui.look import MUTED, WARN, text
from tui.messages import Asked
from tui.widgets.columns import Column
from tui.widgets.row_list import RowList

FAILURE_KEYS: list[BindingType] = [
    Binding("r", "retry", "Retry", tooltip="Replay these failures"),
    Binding("i", "ignore", "Ignore", tooltip="Ignore this cause"),
]


def retry(asker: Widget, group: FailureGroup) -> None:
    def deed(backend: Backend) -> str:
        tried, mended = backend.retry_failures([group.cause], group.source)
        return f"Retried {counted(tried, 'failure')}: {mended:,} mended, {tried - mended:,} still failing."

    asker.post_message(Asked(deed, "retrying"))


def ignore(asker: Widget, group: FailureGroup) -> None:
    def request(reason: str) -> Asked:
        def deed(backend: Backend) -> str:
            backend.ignore_failures(group.cause, reason)
            return f"Ignoring {group.error} in {group.source}."

        return Asked(deed)

    about = f"{group.error} in {group.source} leaves the queue. Its failures are still kept and counted."
    fields = [FormField("Reason", group.ignored_because or "", "why it does not matter", dialogs.reason)]
    asker.app.push_screen(Form("Ignore this cause", about, fields, request))


def error_of(group: FailureGroup) -> Content:
    if group.ignored_because is None:
        return text(f"▲ {group.error}", WARN)
    return text(f"✓ {group.error} (ignored)", MUTED)


class FailureList(RowList[FailureGroup]):
    BINDINGS: ClassVar[list[BindingType]] = [*FAILURE_KEYS, Binding("A", "show_ignored", "Show ignored", show=False)]

    title = "Causes of failure"
    columns = (
        Column("Count", right=True),
        Column("Source", least=8),
        Column("Error", least=12),
        Column("Last", right=True),
        Column("Message", least=16),
        Column("Where", least=20, optional=True),
    )
    row_actions = ("retry", "ignore")
    empty = "✓ No failures to look into. Press A to see any that are ignored."

    def __init__(self, source: str = "") -> None:
        super().__init__()
        self._source = source
        self._with_ignored = False

    def action_retry(self) -> None:
        if self.current:
            retry(self, self.current)

    def action_ignore(self) -> None:
        if self.current:
            ignore(self, self.current)

    def action_show_ignored(self) -> None:
        self._with_ignored = not self._with_ignored
        self.empty = "✓ No failures, ignored or not." if self._with_ignored else FailureList.empty
        self.start_over()

    def remarks(self) -> Sequence[str]:
        return ["with ignored"] * self._with_ignored

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[FailureGroup], int]:
        source, ignored, terms = self._source, self._with_ignored, self.terms
        found = failures.failure_groups(view, source=source, ignored=ignored, **terms, offset=offset, limit=limit)
        return found, failures.count_groups(view, source=source, ignored=ignored, **terms)

    def key(self, item: FailureGroup) -> int:
        return item.cause

    def node_of(self, item: FailureGroup) -> LineageNode | None:
        return LineageNode(item.tables[0]) if item.tables else None

    def copy_of(self, item: FailureGroup) -> str:
        return item.text

    def cells(self, item: FailureGroup, now: int) -> Sequence[Content]:
        return (
            text(f"{item.count:,}"),
            text(item.source),
            error_of(item),
            text(format_age(item.last_at, now), MUTED),
            text(item.message),
            text(item.where, MUTED),
        )
