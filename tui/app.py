"""The on-call dashboard."""

from __future__ import annotations

from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Static

from monitor.queries import figures
from monitor.station import Station
from tui import look
from tui.lists.sources import SourceList
from tui.lists.tables import TableList
from tui.reading import read
from tui.widgets.listing import Listing

_REFRESH_SECONDS = 2


class Dashboard(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "quit", "Quit")]

    def __init__(self, station: Station) -> None:
        super().__init__()
        self.station = station
        self.register_theme(look.DARK)
        self.theme = look.DARK.name

    def compose(self) -> ComposeResult:
        yield Static()
        yield SourceList()
        yield TableList(classes="-active")
        yield Footer()

    async def on_mount(self) -> None:
        self.query_one(TableList).focus()
        self.set_interval(_REFRESH_SECONDS, self._reload)
        await self._reload()

    async def _reload(self) -> None:
        coverage = (await read(self.station, figures.status)).coverage
        shown = (f" Tables {coverage.tables}", f"Columns {coverage.columns}", f"Partitions {coverage.partitions}")
        self.query_one(Static).update(look.joined(*shown))
        for listing in self.query(Listing):
            listing.reload()


def run(station: Station) -> None:
    Dashboard(station).run()
