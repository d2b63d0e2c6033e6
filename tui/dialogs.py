"""The small windows over a screen: a form for an action, and help."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.keys import format_key
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from collectors.model.times import parse_duration
from tui import legend
from tui.commands import COMMANDS
from tui.look import ACCENT, BAD, MUTED, lines, text, verdict_sign
from tui.messages import Asked


class FormField(NamedTuple):
    label: str
    value: str = ""
    hint: str = ""
    # Raises ValueError.
    check: Callable[[str], object] = str


def positive_duration(written: str) -> None:
    if not parse_duration(written):
        raise ValueError("It must last longer than 0.")


def reason(written: str) -> None:
    if not written:
        raise ValueError("Give a reason, for whoever finds this later.")


class Form(ModalScreen[None]):
    """`request` is given the fields' values, once all are right."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("down", "app.focus_next", "Next field"),
        Binding("up", "app.focus_previous", "Previous field"),
    ]

    def __init__(self, title: str, about: str, fields: Sequence[FormField], request: Callable[..., Asked]) -> None:
        super().__init__()
        self._title = title
        self._about = about
        self._fields = fields
        self._request = request

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = text(self._title)
            dialog.border_subtitle = text("enter confirm · tab next · esc cancel")
            yield Static(text(self._about), classes="about")
            for field in self._fields:
                with Horizontal():
                    yield Static(text(field.label, MUTED), classes="label")
                    entry = Input(field.value, placeholder=field.hint, compact=True)
                    entry.cursor_blink = False
                    yield entry
            yield Static(id="complaint")

    def on_input_submitted(self) -> None:
        inputs = list(self.query(Input))
        for field, given in zip(self._fields, inputs, strict=True):
            try:
                field.check(given.value.strip())
            except (ValueError, OverflowError) as error:
                self.query_one("#complaint", Static).update(text(f"✗ {error}", BAD))
                given.focus()
                return
        if self.is_active:
            self.app.post_message(self._request(*(given.value.strip() for given in inputs)))
            self.dismiss()


class Help(ModalScreen[None]):
    """Drawn from the bindings of the screen under it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,q", "dismiss", "Close"),
        Binding("j", "move(1)", "Down"),
        Binding("k", "move(-1)", "Up"),
        Binding("space", "move(20)", "Page down"),
    ]

    def __init__(self, active: Iterable[Binding], everywhere: Sequence[Binding]) -> None:
        super().__init__()
        common = {binding.action for binding in everywhere}
        self._here = [binding for binding in active if binding.action not in common]
        self._everywhere = everywhere

    def compose(self) -> ComposeResult:
        commands = [(f":{name} {command.takes}".strip(), command.does) for name, command in COMMANDS.items()]
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title = text("Keys, and below them what the words and marks mean")
            dialog.border_subtitle = text("j k space scroll · esc close")
            with Horizontal():
                yield Static(lines([*_section("Here", _keys(self._here)), Content(), *_section("Commands", commands)]))
                yield Static(lines(_section("Everywhere", _keys(self._everywhere))))
            verdicts = [(f"{verdict_sign(name)} {name}", means) for name, means in legend.VERDICTS.items()]
            for title, rows in (
                ("Verdicts", verdicts),
                ("Gaps", legend.GAP_KINDS.items()),
                ("Marks", legend.MARKS.items()),
            ):
                yield Static(lines(_section(title, list(rows))), classes="legend")

    def action_move(self, rows: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=rows, animate=False)


def _keys(bindings: Sequence[Binding]) -> list[tuple[str, str]]:
    found = []
    for _, group in groupby((one for one in bindings if one.description), lambda binding: binding.action):
        alike = list(group)
        keys = " ".join(format_key(binding.key).replace("ctrl+", "^").replace("⏎", "enter") for binding in alike)
        found.append((keys, alike[0].tooltip or alike[0].description))
    return found


def _section(title: str, rows: Sequence[tuple[str, str]]) -> list[Content]:
    width = max((len(keys) for keys, _ in rows), default=0) + 2
    return [text(title, "bold"), *(text(keys.ljust(width), ACCENT) + text(does) for keys, does in rows)]
