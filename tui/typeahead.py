"""Keys typed ahead, as over a slow link, act in order, each on what the one before it brought up."""

import asyncio
import time

from textual import events
from textual.app import App
from textual.widgets import Input

from tui.widgets.row_list import RowList

_PATIENCE_SECONDS = 1.0
_POLL_SECONDS = 0.005


class OrderlyApp(App[None]):
    """Left to itself, Textual hands a whole burst of keys to the widget that had the focus at its start."""

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and self.app_focus:
            await self._settle()
            is_text = event.is_printable and isinstance(self.focused, Input)
            active = None if is_text else self.active_bindings.get(event.key)
            if active and await self.run_action(active.binding.action, active.node):
                return
        await super().on_event(event)

    async def _settle(self) -> None:
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while not self._is_settled() and time.monotonic() < give_up_at:
            await asyncio.sleep(_POLL_SECONDS)

    def _is_settled(self) -> bool:
        focused = self.focused
        if focused is None:
            # A screen is about to focus something, unless it says that it has nothing.
            return self.screen.has_class("-inert")
        return not focused.message_queue_size and not (isinstance(focused, RowList) and focused.is_awaited)
