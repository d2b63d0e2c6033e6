"""The lines at the top and bottom of every screen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from textual import events
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from collectors.model.times import SECOND, format_duration
from monitor.queries.figures import Summary
from tui import look
from tui.look import ACCENT, BAD, GOOD, MUTED, WARN, joined, text

VIEWS = ("overview", "tables", "gaps", "failures", "incidents")


@dataclass(frozen=True)
class Vitals:
    """What every screen says of the monitor itself."""

    status: Summary | None = None
    open_incidents: int = 0
    # Why the store cannot be read, while it cannot.
    trouble: str = ""
    doing: str = ""


class _Bar(Widget):
    """A line whose parts stand for keys, and can be clicked."""

    ALLOW_SELECT = False

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)

    def spread(self, left: Sequence[Content], right: Content) -> Content:
        """Lays out as many of the left parts as leave room for the right one."""
        line = Content()
        for part in left:
            if line.cell_length + part.cell_length + right.cell_length > self.size.width:
                break
            line += part
        return line.pad_right(max(self.size.width - line.cell_length - right.cell_length, 0)) + right


class Masthead(_Bar):
    def __init__(self) -> None:
        super().__init__()
        self.vitals = Vitals()

    def render(self) -> Content:
        tabs = [self._tab(number, name) for number, name in enumerate(VIEWS, 1)]
        life = self._life().pad_right(1)
        brand = text(" linemon ", "bold")
        has_room = sum(part.cell_length for part in (brand, *tabs, life)) + 8 < self.size.width
        return self.spread([brand, *tabs] if has_room else tabs, life)

    def _tab(self, number: int, name: str) -> Content:
        alarm = "!" if name == "incidents" and self.vitals.open_incidents else " "
        if name == self.app.current_mode:
            label = text(f" {number} {name.title()}{alarm}", "bold $background on $primary")
        else:
            label = text(f" {number} ", ACCENT) + text(name.title()) + text(alarm, f"bold {BAD}")
        return look.clickable(label, key=str(number))

    def _life(self) -> Content:
        status = self.vitals.status
        if self.vitals.doing:
            return text(f"◌ {self.vitals.doing}…", WARN)
        if status is None or self.vitals.trouble:
            return text("✗ no store", BAD) if self.vitals.trouble else Content()
        collected_at = _collected_at(status)
        age = format_duration(max(status.now - collected_at, SECOND)) if collected_at else ""
        alive = text("● live", GOOD) if status.service_running else text("✗ down", BAD)
        time = f"{look.clock(status.now, status.now)} UTC" if self.size.width >= 100 else ""
        return joined(alive, f"data {age} old" if age else "no data", text(time, MUTED))


def _collected_at(status: Summary) -> int:
    return max((source.last_success_at or 0 for source in status.sources), default=0)


class Banner(Static):
    """Loud, as a dead monitor looks just like a quiet night."""

    def show(self, vitals: Vitals) -> None:
        words = ""
        if vitals.trouble:
            words = f"CANNOT USE THE STORE, so what you see may be old: {vitals.trouble}"
        elif vitals.status and not vitals.status.service_running:
            words = "NOTHING IS COLLECTING. Start `linemon run`, or press c to collect once."
        self.display = bool(words)
        if self.content != text(words):
            self.update(text(words))


class KeyBar(_Bar):
    """Drawn from the bindings in force. Whatever else has no room, help has."""

    def __init__(self, common_actions: Collection[str]) -> None:
        super().__init__()
        self._common_actions = common_actions

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        shown = [active.binding for active in self.screen.active_bindings.values() if active.binding.show]
        shown.sort(key=lambda binding: binding.action in self._common_actions)
        labels = {}
        for action, (binding, *_) in groupby(shown, lambda binding: binding.action):
            key = text(f" {self.app.get_key_display(binding)} ", f"bold {ACCENT}")
            labels[action] = look.clickable(key + text(f"{binding.description} "), key=binding.key)
        help = labels.pop("help", Content())
        return self.spread(list(labels.values()), help)
