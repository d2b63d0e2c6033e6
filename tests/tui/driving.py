"""Uses the dashboard as a person would: by keys, and by reading the screen."""

import re
from contextlib import asynccontextmanager

from textual import events

from tui.app import Dashboard


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    async def wait(self):
        """Until nothing more is being read."""
        for _ in range(2):
            await self.pilot.pause()
            while any(not worker.is_finished for worker in self.app.workers):
                await self.pilot.pause(0.01)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.wait()

    async def enter(self, typed):
        """Types in one burst."""
        for letter in typed:
            self.app.post_message(events.Key({":": "colon", "/": "slash"}.get(letter, letter), letter))
        await self.pilot.press("enter")
        await self.wait()

    async def refresh(self):
        self.app.tick()
        await self.wait()

    async def click(self, words, times=1):
        y, line = next((y, line) for y, line in enumerate(self.lines) if words in line)
        await self.pilot.click(offset=(line.index(words), y), times=times)
        await self.wait()

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    def sees(self, words):
        """Whatever the spacing or wrapping."""
        shown = "\n".join(self.lines)
        return _squeezed(words) in _squeezed(shown)

    def line_with(self, words):
        found = [line for line in self.lines if words in line]
        assert found, "\n".join(self.lines)
        return " ".join(found[0].lstrip("▌").split())

    @property
    def cursor_row(self):
        return self.line_with("▌")

    @property
    def told(self):
        return [notification.message for notification in self.app._notifications]

    def picture(self):
        """An SVG that needs no font from elsewhere."""
        svg = re.sub(r"\s*@font-face \{.*?\}", "", self.app.export_screenshot(), flags=re.DOTALL)
        svg = svg.replace("Fira Code", "ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas")
        svg = re.sub(r"\s*<!--.*?-->", "", re.sub(r"terminal-\d+-", "t-", svg))
        return "".join(line.strip() + "\n" for line in svg.split("\n") if line.strip())


def _squeezed(words):
    return re.sub(r"[\s▌]+", "", words)


@asynccontextmanager
async def dashboard(backend, size=(80, 24)):
    async with Dashboard(backend, refresh_seconds=None).run_test(size=size) as pilot:
        user = User(pilot)
        await user.wait()
        yield user
