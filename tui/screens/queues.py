"""The two queues of work: gaps and failures. Each previews the row under the cursor."""

from textual.app import ComposeResult

from monitor.queries.failures import FailureGroup
from tui.documents import document_of_failure
from tui.lists.failures import FailureList
from tui.lists.gaps import GapList, gap_facts
from tui.look import title
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.widgets.facts import FactSheet
from tui.widgets.pager import Document, Pager


class GapsScreen(PageScreen):
    def __init__(self) -> None:
        super().__init__()
        self._gaps = GapList()
        self._preview = FactSheet(classes="pane")

    def body(self) -> ComposeResult:
        yield self._gaps
        yield self._preview

    def on_row_list_moved(self) -> None:
        ranked = self._gaps.current
        self._preview.visible = ranked is not None
        if ranked:
            self._preview.border_title = title(ranked.row.table)
            self._preview.show(gap_facts(ranked.row))


class FailuresScreen(PageScreen):
    def __init__(self) -> None:
        super().__init__()
        self._failures = FailureList()
        self._preview = Pager()
        self._previewed: FailureGroup | None = None
        self._previewer = BackgroundQuery(self, lambda _: self._document(), self._preview.show)

    def body(self) -> ComposeResult:
        yield self._failures
        yield self._preview

    def on_row_list_moved(self) -> None:
        group, before = self._failures.current, self._previewed
        self._previewed = group
        self._preview.display = group is not None
        # Another failure of the same cause must not scroll away what is being read.
        if group and (before is None or group.cause != before.cause):
            self._previewer.request()

    def _document(self) -> Document:
        return document_of_failure(group) if (group := self._previewed) else Document()
