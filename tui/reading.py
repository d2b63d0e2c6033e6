"""Keeps the store off the UI thread."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from textual.widget import Widget

from monitor.model.errors import StoreError
from monitor.queries.view import View
from monitor.service.backend import Backend
from tui.messages import ReadFailed

if TYPE_CHECKING:
    from tui.app import Dashboard

T = TypeVar("T")

# Each connection has a page cache of its own, so more threads would cost memory, and gain little.
_THREADS = ThreadPoolExecutor(2, "read")


def dashboard_of(widget: Widget) -> Dashboard:
    return cast("Dashboard", widget.app)


async def read(backend: Backend, query: Callable[[View], T]) -> T:
    def in_thread() -> T:
        with backend.view() as view:
            return query(view)

    return await asyncio.get_running_loop().run_in_executor(_THREADS, in_thread)


class BackgroundQuery(Generic[T]):
    """Runs a widget's query in a thread, one at a time. Requests made meanwhile become one more run."""

    def __init__(self, owner: Widget, query: Callable[[View], T], show: Callable[[T], None]) -> None:
        self._owner = owner
        self._query = query
        self._show = show
        self._wanted = False
        self.is_busy = False

    def request(self) -> None:
        self._wanted = True
        if not self.is_busy:
            self.is_busy = True
            self._owner.run_worker(self._serve, group="read")  # type: ignore[arg-type]

    async def _serve(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                answer = await read(dashboard_of(self._owner).backend, self._query)
                if self._owner.is_running and self._owner.is_attached:
                    self._show(answer)
        except StoreError as error:
            self._owner.post_message(ReadFailed(error))
        finally:
            self.is_busy = False
