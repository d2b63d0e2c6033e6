"""A pane that says more of the row under the cursor."""

from typing import Any

from monitor.queries.view import View
from tui import look
from tui.reading import BackgroundQuery
from tui.widgets.facts import Fact, FactSheet
from tui.widgets.row_list import RowList


class Preview(FactSheet):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.border_title = look.title("Preview")
        self._row: tuple[RowList[Any], object] | None = None
        self._reader = BackgroundQuery(self, self._read, self.show)

    def follow(self, listing: RowList[Any]) -> None:
        self._row = None if listing.current is None else (listing, listing.current)
        self._reader.request()

    def _read(self, view: View) -> list[Fact]:
        row = self._row
        return row[0].preview(view, row[1]) if row else []
