"""Panes under a one-line row of tabs."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from tui.look import ACCENT, MUTED, clickable, text


class Deck(Vertical):
    """Panes behind tabs. With the class `spread`, a wide terminal shows them all side by side."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "step(1)", "Tab", tooltip="Next tab", key_display="←→"),
        Binding("left,h", "step(-1)", "Previous tab", show=False),
    ]

    def __init__(self, *panes: tuple[str, Widget], first: int = 0, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._panes = panes
        self._index = first

    @property
    def front(self) -> Widget:
        return self._panes[self._index][1]

    def compose(self) -> ComposeResult:
        yield Static(classes="tabs")
        with Horizontal():
            for _, pane in self._panes:
                yield pane.add_class("card")

    def on_mount(self) -> None:
        self._turn_to(self._index)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("tab")) is not None:
            self._turn_to(index)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for index, (_, pane) in enumerate(self._panes):
            if index != self._index and event.widget.has_focus and pane in event.widget.ancestors_with_self:
                self._turn_to(index)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self._panes) > 1

    def action_step(self, by: int) -> None:
        self._turn_to((self._index + by) % len(self._panes))

    def _turn_to(self, index: int) -> None:
        self._index = index
        labels = []
        for at, (title, pane) in enumerate(self._panes):
            pane.set_class(at == index, "-front")
            label = text(f"[{title}]", f"bold {ACCENT}") if at == index else text(f" {title} ", MUTED)
            labels.append(clickable(label, tab=at))
        self.query_one(".tabs", Static).update(Content(" ").join(labels))
        self.screen.set_focus(next(one for one in self.front.walk_children(Widget, with_self=True) if one.can_focus))
