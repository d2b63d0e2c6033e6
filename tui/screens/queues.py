"""The two queues of work: gaps and failures. Each previews the row under the cursor."""

from textual.app import ComposeResult
from textual.containers import Container

from monitor.queries.causes import CauseSummary
from monitor.queries.failures import FailureGroup
from tui.documents import document_of_failure
from tui.lists.causes import CauseList, cause_facts
from tui.lists.failures import FailureList
from tui.lists.gaps import CauseGapList
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.widgets.facts import FactSheet
from tui.widgets.pager import Document, Pager
from tui.widgets.preview import Preview


class GapsScreen(PageScreen):
    def body(self) -> ComposeResult:
        yield Container(CauseList(), Preview(), classes="previewed always")


class CauseScreen(PageScreen):
    def __init__(self, summary: CauseSummary) -> None:
        super().__init__()
        self._summary = summary

    def body(self) -> ComposeResult:
        heading = FactSheet()
        heading.show(fact for fact in cause_facts(self._summary) if fact[0] != "Tables")
        yield heading
        yield Container(CauseGapList(self._summary.cause), Preview(), classes="previewed")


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
