"""What all screens share: the masthead, the banner, the prompt line and the keys that work everywhere."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Static

from monitor.queries.lineage import Direction, LineageNode
from tui import commands
from tui.dialogs import Help
from tui.look import ACCENT, text
from tui.messages import Commanded, Walk
from tui.reading import BackgroundQuery, dashboard_of
from tui.widgets.bars import VIEWS, Banner, KeyBar, Masthead, Vitals
from tui.widgets.pager import Pager
from tui.widgets.preview import Preview
from tui.widgets.row_list import RowList

_EVERYWHERE = [
    Binding("escape", "back", "Back", tooltip="Clear filter, or back"),
    Binding("slash", "prompt('/')", "Filter", tooltip="Filter; /! inverts"),
    Binding("t", "table", "Table", tooltip="Open the row's table"),
    Binding("u", "walk('up')", "Up", tooltip="Lineage upstream"),
    Binding("d", "walk('down')", "Down", tooltip="Lineage downstream"),
    Binding("tab", "next_pane", "Pane", tooltip="Next pane"),
    Binding("shift+tab", "app.focus_previous", show=False),
    Binding("y", "copy", "Copy"),
    Binding("c", "app.collect", "Collect", tooltip="Collect now"),
    Binding("colon", "prompt(':')", "Command"),
    *(Binding(str(number), f"app.view('{name}')", name.title(), show=False) for number, name in enumerate(VIEWS, 1)),
    Binding("T", "app.switch_theme", "Light or dark", show=False),
    Binding("q", "app.quit", "Quit"),
    Binding("question_mark", "help", "Help"),
]
_COMMON_ACTIONS = {binding.action for binding in _EVERYWHERE}


class _Prompt(Input):
    # These are bindings and not messages, as the next key could overtake a message.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.submit", show=False)]


class PageScreen(Screen[None], inherit_bindings=False):
    """A subclass gives `body`. For what is not in a list it adds a `BackgroundQuery` to `readers`."""

    BINDINGS: ClassVar[list[BindingType]] = [*_EVERYWHERE]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        self.readers: list[BackgroundQuery[Any]] = []
        # The pane that has the focus, or had it before the prompt took it.
        self.pane: RowList[Any] | Pager | None = None
        self._masthead = Masthead()
        self._banner = Banner()
        self._prompt = _Prompt(compact=True, select_on_focus=False)
        self._prompt.can_focus = False
        self._sign = ""

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def own_node(self) -> LineageNode | None:
        """The table that the whole screen is about."""
        return None

    def node_to_walk(self) -> LineageNode | None:
        return self.node

    def compose(self) -> ComposeResult:
        yield self._masthead
        yield self._banner
        with Vertical(id="body"):
            yield from self.body()
        with Horizontal(id="prompt"):
            yield Static()
            yield self._prompt
        yield KeyBar(_COMMON_ACTIONS)

    def show_vitals(self, vitals: Vitals) -> None:
        self._masthead.vitals = vitals
        self._masthead.refresh()
        self._banner.show(vitals)

    def reload(self) -> None:
        for reader in self.readers:
            reader.request()
        for listing in self.query(RowList):
            if listing.region or not listing.is_read:
                listing.reload()

    def on_screen_resume(self) -> None:
        self.show_vitals(dashboard_of(self).vitals)
        self.reload()

    def on_mount(self) -> None:
        self.watch(self, "focused", self._follow_focus)

    def _follow_focus(self, focused: Widget | None) -> None:
        if isinstance(focused, RowList | Pager):
            if self.pane:
                self.pane.remove_class("-active")
            self.pane = focused.add_class("-active")
            self._close_prompt()

    def on_row_list_moved(self) -> None:
        self.refresh_bindings()
        self._update_preview()

    def on_resize(self) -> None:
        self.call_after_refresh(self._update_preview)

    def _update_preview(self) -> None:
        for preview in self.query(Preview):
            if preview.display and isinstance(self.pane, RowList):
                preview.follow(self.pane)

    @property
    def node(self) -> LineageNode | None:
        item = self.pane.current if isinstance(self.pane, RowList) else None
        of_row = self.pane.node_of(item) if isinstance(self.pane, RowList) and item is not None else None
        return of_row or self.own_node()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("table", "walk"):
            return self.node is not None
        if action == "next_pane":
            return len(self.focus_chain) > 1
        if action == "back":
            is_home = self.app.current_mode == VIEWS[0] and len(self.app.screen_stack) == 1
            return bool(self._sign or (self.pane and self.pane.filter) or not is_home)
        return True

    def action_next_pane(self) -> None:
        self.focus_next()

    def action_table(self) -> None:
        if self.node:
            dashboard_of(self).open(LineageNode(self.node.table))

    def action_walk(self, direction: str) -> None:
        if node := self.node_to_walk():
            dashboard_of(self).open(Walk(node, Direction(direction)))

    def action_copy(self) -> None:
        if copied := self.pane.copied if self.pane else "":
            self.app.copy_to_clipboard(copied)
            self.notify(f"Copied {text(copied[:200]).truncate(50, ellipsis=True).plain}", markup=False, timeout=2)

    def action_help(self) -> None:
        self.app.push_screen(Help([one.binding for one in self.active_bindings.values()], _EVERYWHERE))

    async def action_back(self) -> None:
        was_prompt = self._sign
        self._close_prompt()
        if self.pane and self.pane.filter and was_prompt != ":":
            self.pane.set_filter("")
        elif was_prompt:
            return
        elif len(self.app.screen_stack) > 1:
            await self.app.pop_screen()
        else:
            await self.app.switch_mode(VIEWS[0])

    def action_prompt(self, sign: str) -> None:
        self._sign, prompt = sign, self._prompt
        is_filter = sign == "/"
        self.query_one("#prompt Static", Static).update(text(f" {sign}", f"bold {ACCENT}"))
        prompt.suggester = None if is_filter else SuggestFromList(commands.WORDS)
        prompt.placeholder = (
            "filter by name or owner; ! first inverts it" if is_filter else "a view, a table's name, up NAME, down NAME"
        )
        if is_filter and isinstance(self.pane, Pager):
            prompt.placeholder = "find in this record"
        prompt.value = self.pane.filter if is_filter and self.pane else ""
        prompt.cursor_position = len(prompt.value)
        prompt.can_focus = True
        self.add_class("-prompting")
        self.set_focus(prompt)

    def _close_prompt(self) -> None:
        if self._sign:
            self._sign = ""
            self.set_focus(self.pane)
            self._prompt.can_focus = False
            self.remove_class("-prompting")

    def on_input_changed(self) -> None:
        if self._sign == "/" and self.pane:
            self.pane.set_filter(self._prompt.value)

    def action_submit(self) -> None:
        self.on_input_changed()
        if self._sign == ":" and self._prompt.value.strip():
            self.post_message(Commanded(self._prompt.value))
        self._close_prompt()
