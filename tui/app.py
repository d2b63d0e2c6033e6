"""The on-call dashboard: it keeps the screens live, opens them, and carries out what is asked."""

from __future__ import annotations

import asyncio
import dataclasses
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from monitor.model.errors import StoreError, UsageError
from monitor.model.text import escape_controls
from monitor.model.words import counted
from monitor.queries import alerts, figures
from monitor.queries.alerts import Incident
from monitor.queries.causes import CauseSummary
from monitor.queries.failures import FailureGroup
from monitor.queries.figures import Summary
from monitor.queries.gaps import GapRow
from monitor.queries.lineage import LineageNode
from monitor.queries.reach import ReachCache
from monitor.queries.senders import Sender
from monitor.queries.view import View
from monitor.service.backend import Backend
from tui import commands, look
from tui.messages import Asked, Claims, Commanded, ReadFailed, Walk
from tui.reading import read
from tui.screens.incidents import Incidents, IncidentScreen, SourceScreen
from tui.screens.lineage import LineageScreen
from tui.screens.overview import Overview
from tui.screens.page import PageScreen
from tui.screens.queues import CauseScreen, FailuresScreen, GapsScreen
from tui.screens.records import ClaimScreen, FailureScreen, GapScreen
from tui.screens.tables import Tables, TableScreen
from tui.typeahead import OrderlyApp
from tui.widgets.bars import VIEWS, Vitals

REFRESH_SECONDS = 2.0


class _Leaving(Exception):
    """Ends a long catch-up between two of its batches."""


class Dashboard(OrderlyApp):
    TITLE = "linemon"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    MODES: ClassVar = dict(zip(VIEWS, (Overview, Tables, GapsScreen, FailuresScreen, Incidents), strict=True))
    DEFAULT_MODE = VIEWS[0]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "quit", priority=True, show=False)]

    def __init__(self, backend: Backend, *, refresh_seconds: float | None = REFRESH_SECONDS) -> None:
        super().__init__()
        self.backend = backend
        self.vitals = Vitals()
        self._refresh_seconds = refresh_seconds
        self._is_refreshing = False
        self._is_catching_up = False
        # Until the results are known to be up to date, an empty list means nothing.
        self.is_settled = False
        self.cause_reach = ReachCache()
        # Each refresh but the first leaves time for one reading to measure many causes.
        self.may_rank = False
        for theme in (look.DARK, look.LIGHT):
            self.register_theme(theme)
        self.theme = look.first_theme().name

    def on_load(self) -> None:
        # From Python 3.12 on, Textual starts tasks eagerly. A mode's screen then mounts before the mode holds it,
        # and its Input crashes the app.
        asyncio.get_running_loop().set_task_factory(None)

    def on_mount(self) -> None:
        self.tick()
        if self._refresh_seconds:
            self.set_interval(self._refresh_seconds, self.tick)

    def tick(self) -> None:
        """Read everything on the screen again."""
        self.may_rank = self.is_settled
        if not self._is_refreshing:
            self._is_refreshing = True
            self.run_worker(self._refresh())

    async def _refresh(self) -> None:
        try:
            status = await self._read_vitals()
            if not status.service_running and not self._is_catching_up:
                self._is_catching_up = True
                self.run_worker(self._catch_up())
            else:
                self.is_settled |= status.service_running
                self._reload()
        except StoreError as error:
            self._tell(trouble=str(error))
        finally:
            self._is_refreshing = False

    async def _read_vitals(self, **changes: Any) -> Summary:
        status, open_incidents = await read(self.backend, _status_and_incidents)
        if status.service_running:
            changes["trouble"] = ""
        self._tell(status=status, open_incidents=open_incidents, **changes)
        return status

    async def _catch_up(self) -> None:
        """Judges what has fallen due, as nobody else does if no service runs. It does not hold up the refreshes."""

        def leave_if_asked(*_: object) -> None:
            if not self.is_running:
                raise _Leaving

        try:
            with suppress(_Leaving):
                await asyncio.to_thread(self.backend.preview, leave_if_asked)
            await self._read_vitals(trouble="")
        except (StoreError, OSError) as error:
            self._tell(trouble=str(error))
        finally:
            self._is_catching_up, self.is_settled = False, True
        self._reload()

    @property
    def page(self) -> PageScreen | None:
        """The screen in front, or the one under a dialog."""
        return next((screen for screen in reversed(self.screen_stack) if isinstance(screen, PageScreen)), None)

    def _tell(self, **changes: Any) -> None:
        self.vitals = dataclasses.replace(self.vitals, **changes)
        if self.page:
            self.page.show_vitals(self.vitals)

    def _reload(self) -> None:
        if self.page:
            self.page.reload()

    def on_read_failed(self, message: ReadFailed) -> None:
        self._tell(trouble=str(message.error))

    def open(self, subject: object) -> None:
        """Take a closer look at it."""
        self.push_screen(_screen_of(subject))

    def on_asked(self, message: Asked) -> None:
        if message.doing and self.vitals.doing:
            self._complain(f"Still {self.vitals.doing}; try again when that is done.")
            return
        if message.doing:
            self._tell(doing=message.doing)
        self.run_worker(self._carry_out(message))

    async def _carry_out(self, asked: Asked) -> None:
        try:
            self.notify(escape_controls(await asyncio.to_thread(asked.deed, self.backend)), markup=False)
        except (StoreError, UsageError, OSError) as error:
            self._complain(str(error))
        finally:
            if asked.doing:
                self._tell(doing="")
        self._reload()
        self.tick()

    def _complain(self, words: str) -> None:
        self.notify(escape_controls(f"✗ {words}"), severity="error", markup=False, timeout=8)

    def on_commanded(self, message: Commanded) -> None:
        self.run_worker(self._obey(message.line))

    async def _obey(self, line: str) -> None:
        try:
            word, rest = commands.parse(line)
            if word in VIEWS:
                await self.action_view(word)
            elif word == "collect":
                self.action_collect(*rest.split())
            elif word == "help":
                self.simulate_key("question_mark")
            elif word in ("theme", "quit"):
                await self.run_action("switch_theme" if word == "theme" else word)
            else:
                self.open(await read(self.backend, lambda view: commands.subject_of(view, word, rest)))
        except (StoreError, UsageError) as error:
            self._complain(str(error))

    async def action_view(self, name: str) -> None:
        self.clear_notifications()
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        await self.switch_mode(name)

    def action_collect(self, *sources: str) -> None:
        self.post_message(Asked(partial(_collect, sources), "collecting"))

    def action_switch_theme(self) -> None:
        self.theme = (look.LIGHT if self.current_theme.dark else look.DARK).name


def _status_and_incidents(view: View) -> tuple[Summary, int]:
    return figures.status(view), len(alerts.incidents(view))


def _collect(sources: tuple[str, ...], backend: Backend) -> str:
    outcomes = backend.collect(sources)
    said = f"Collected {counted(sum(one.records for one in outcomes), 'new record')}."
    if failed := [f"{one.source} failed: {one.error}" for one in outcomes if one.error]:
        raise UsageError("\n".join([*failed, said]))
    return said


def _screen_of(subject: object) -> PageScreen:
    match subject:
        case LineageNode():
            return TableScreen(subject.table)
        case Walk():
            return LineageScreen(subject)
        case Claims():
            return ClaimScreen(subject)
        case GapRow():
            return GapScreen(subject)
        case FailureGroup():
            return FailureScreen(subject)
        case Incident():
            return IncidentScreen(subject)
        case CauseSummary():
            return CauseScreen(subject)
        case Sender():
            return SourceScreen(subject.row.health.name, subject.row.health.method, subject.producer)
    raise TypeError(f"no screen shows {subject!r}")


def run(backend: Backend) -> None:
    dashboard = Dashboard(backend)
    dashboard.run()
    if dashboard.return_code:
        raise SystemExit(dashboard.return_code)
