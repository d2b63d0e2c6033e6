"""A list of any length that holds only the rows near the screen."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypedDict, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from monitor.queries.lineage import LineageNode
from monitor.queries.view import View
from tui import look
from tui.look import ACCENT, MUTED, text
from tui.reading import BackgroundQuery, dashboard_of
from tui.widgets.columns import Column, fit, lay_out
from tui.widgets.facts import Fact, wrap
from tui.widgets.paint import paint

T = TypeVar("T")

# Rows fetched beyond each edge of the screen.
_MARGIN = 40
_NOTE_INDENT = 3
_MOST_NOTE_LINES = 5
_WIDEST_CELL = 400


class Terms(TypedDict):
    """A filter, as the queries take it."""

    containing: str
    lacking: str


class _Row(NamedTuple, Generic[T]):
    item: T
    key: Hashable
    cells: Sequence[Content]
    note: Content | None


class _Page(NamedTuple, Generic[T]):
    # The value of `RowList._edition` that it was read for.
    edition: int
    offset: int
    rows: Sequence[_Row[T]]
    total: int


class RowList(ScrollView, Generic[T], can_focus=True, inherit_bindings=False):
    """A subclass gives `columns`, `key` and `cells`, and `items` or, if there can be many, `page`.

    All but the first run in a thread.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", tooltip="Open this row", key_display="enter"),
        Binding("j,down", "move(1)", "Down", show=False),
        Binding("k,up", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+f", "turn(1)", "Page down", show=False),
        Binding("pageup,ctrl+b", "turn(-1)", "Page up", show=False),
        Binding("g,home", "first", "First row", show=False),
        Binding("G,end", "last", "Last row", show=False),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"listing--cursor"}
    ALLOW_SELECT = False

    title = ""
    columns: Sequence[Column] = ()
    has_heading = True
    empty = "Nothing here."
    opens = True
    # These actions need a row under the cursor.
    row_actions: Sequence[str] = ()

    class Moved(Message):
        """The cursor is on another row, or its row was read again."""

        def __init__(self, listing: RowList[Any]) -> None:
            super().__init__()
            self.listing = listing

    def __init__(self, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=f"pane {classes}")
        self.filter = ""
        self.cursor = 0
        self._edition = 0
        self._page: _Page[T] = _Page(-1, 0, (), 0)
        self._span = (0, 2 * _MARGIN)
        self._wanted: list[int] = []
        self._widths: list[int] = []
        self._row_lines = 1
        self._reader = BackgroundQuery(self, self._read, self._show)

    def items(self, view: View) -> Sequence[T]:
        raise NotImplementedError

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[T], int]:
        """Some of the items that pass the filter, and how many do."""
        found = self.sifted(self.items(view), view.now)
        return found[offset : offset + limit], len(found)

    def key(self, item: T) -> Hashable:
        """What the cursor stays on when rows move."""
        raise NotImplementedError

    def cells(self, item: T, now: int) -> Sequence[Content]:
        raise NotImplementedError

    def note(self, item: T, now: int) -> Content | None:
        """A sentence to wrap under the row."""
        return None

    def subject(self, item: T) -> object:
        """What `enter` opens."""
        return item

    def node_of(self, item: T) -> LineageNode | None:
        """The table or column that the row is about."""
        return None

    def copy_of(self, item: T) -> str:
        return str(self.node_of(item) or self.key(item))

    def remarks(self) -> Sequence[str | Content]:
        """Said in the title, after the count."""
        return ()

    def preview(self, view: View, item: T) -> list[Fact]:
        """Gives what a preview pane says of the row."""
        return []

    def is_marked(self, item: T) -> bool:
        return False

    @property
    def total(self) -> int:
        return self._page.total

    @property
    def is_read(self) -> bool:
        return self._page.edition >= 0

    @property
    def is_awaited(self) -> bool:
        """Whether the row under the cursor is still on its way."""
        return self._reader.is_busy and (self._page.edition != self._edition or self.current is None)

    @property
    def current(self) -> T | None:
        row = self._row(self.cursor)
        return row.item if row else None

    @property
    def copied(self) -> str:
        return "" if self.current is None else self.copy_of(self.current)

    @property
    def terms(self) -> Terms:
        is_inverted = self.filter.startswith("!")
        wanted = self.filter.removeprefix("!").strip()
        return Terms(containing="" if is_inverted else wanted, lacking=wanted if is_inverted else "")

    def sifted(self, found: Sequence[T], now: int) -> Sequence[T]:
        """Gives the rows whose words, as shown, pass the filter."""
        containing, lacking = self.terms["containing"], self.terms["lacking"]
        wanted = (containing or lacking).casefold()
        return [one for one in found if (wanted in self._words(one, now)) != bool(lacking)] if wanted else found

    def set_filter(self, filter: str) -> None:
        if filter != self.filter:
            self.filter = filter
            self.start_over()

    def start_over(self) -> None:
        """Reads the list anew from the top, as the question has changed and not only the store."""
        self._edition += 1
        self.cursor = 0
        self.scroll_to(y=0, animate=False, immediate=True)
        self.reload()

    def reload(self) -> None:
        first = max(self._top - _MARGIN, 0)
        self._span = (first, self._top - first + self.app.size.height + _MARGIN)
        self._reader.request()

    def on_mount(self) -> None:
        self.border_title = look.title(self.title)
        self.reload()

    def on_resize(self) -> None:
        self._measure()
        self.go_to(self.cursor)
        self._fetch_if_short()

    def on_focus(self) -> None:
        self.post_message(self.Moved(self))

    def on_show(self) -> None:
        self.reload()

    def on_click(self, event: events.Click) -> None:
        if self.go_to_pointer(event) and event.chain == 2:
            self.action_open()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        # The wheel takes the cursor along, so that no key acts on a row that is out of sight.
        inside = min(max(self.cursor, self._top), self._top + self._rows_shown - 1)
        if inside != self.cursor:
            self.cursor = inside
            self.post_message(self.Moved(self))
        self._fetch_if_short()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open":
            return self.opens and self.current is not None
        return action not in self.row_actions or self.current is not None

    def action_open(self) -> None:
        if self.opens and self.current is not None:
            dashboard_of(self).open(self.subject(self.current))

    def action_move(self, rows: int) -> None:
        self.go_to(self.cursor + rows)

    def action_turn(self, pages: int) -> None:
        self.go_to(self.cursor + pages * self._rows_shown)

    def action_first(self) -> None:
        self.go_to(0)

    def action_last(self) -> None:
        self.go_to(self.total - 1)

    def go_to_pointer(self, event: events.MouseEvent) -> bool:
        """Whether it is on a row."""
        place = event.get_content_offset(self)
        if place is None or place.y < self.has_heading:
            return False
        index = (place.y - self.has_heading + self.scroll_offset.y) // self._row_lines
        if index < self.total:
            self.go_to(index)
        return index < self.total

    def go_to_key(self, key: Hashable) -> None:
        self.go_to(self._index_of(key))

    def _index_of(self, key: Hashable) -> int:
        """The cursor's own, if no row near the screen has this key."""
        return next((at for at, row in enumerate(self._page.rows, self._page.offset) if row.key == key), self.cursor)

    def go_to(self, index: int, top: int | None = None) -> None:
        self.cursor = max(min(index, self.total - 1), 0)
        top = max(min(self._top if top is None else top, self.cursor), self.cursor - self._rows_shown + 1, 0)
        self.scroll_to(y=top * self._row_lines, animate=False, immediate=True, force=True)
        self.refresh()
        self.post_message(self.Moved(self))

    @property
    def _top(self) -> int:
        return -(-self.scroll_offset.y // self._row_lines)

    @property
    def _rows_shown(self) -> int:
        return max((self.size.height - self.has_heading) // self._row_lines, 1)

    def _row(self, index: int) -> _Row[T] | None:
        page = self._page
        return page.rows[index - page.offset] if 0 <= index - page.offset < len(page.rows) else None

    def _words(self, item: T, now: int) -> str:
        return " ".join(cell.plain for cell in (*self.cells(item, now), self.note(item, now)) if cell).casefold()

    def _fetch_if_short(self) -> None:
        first, limit = self._span
        needed = max(self._top - _MARGIN // 2, 0), min(self._top + self._rows_shown + _MARGIN // 2, self.total)
        if needed[0] < first or needed[1] > first + limit:
            self.reload()

    def _read(self, view: View) -> _Page[T]:
        edition, (offset, limit) = self._edition, self._span
        items, total = self.page(view, offset, limit)
        rows = [_Row(item, self.key(item), self.cells(item, view.now), self.note(item, view.now)) for item in items]
        return _Page(edition, offset, rows, total)

    def _show(self, page: _Page[T]) -> None:
        if page.edition != self._edition:
            return
        same_question = page.edition == self._page.edition
        held, top = self._row(self.cursor) if same_question else None, self._top
        self._page = page
        wanted = [_width_wanted(column, [row.cells[at] for row in page.rows]) for at, column in enumerate(self.columns)]
        # Columns only grow, so that they do not jump about while scrolling.
        keeps = same_question and len(wanted) == len(self._wanted)
        self._wanted = list(map(max, wanted, self._wanted)) if keeps else wanted
        index = self._index_of(held.key) if held else self.cursor
        self._measure()
        self.go_to(index, top + index - self.cursor if top else 0)
        count = f" ({page.total:,})" if page.total or self.filter else ""
        shown_filter = text(f"/{self.filter}", ACCENT) if self.filter else ""
        self.border_title = look.title(self.title + count, *self.remarks(), shown_filter)

    def _measure(self) -> None:
        width = self.size.width - 2
        if width <= _NOTE_INDENT:
            return
        self._widths = fit(self.columns, self._wanted, width) if self._wanted else []
        notes = (len(self._wrapped(row.note)) for row in self._page.rows if row.note)
        self._row_lines = 1 + max(notes, default=0)
        height = self.total * self._row_lines + self.has_heading if self.total else len(self._apology())
        self.virtual_size = Size(width, height)

    def _wrapped(self, note: Content) -> list[Content]:
        return wrap(note, self.size.width - _NOTE_INDENT - 1, _MOST_NOTE_LINES)

    def _apology(self) -> list[Content]:
        """An empty list is news only once it was read for the present question, from results that are up to date."""
        words = f'Nothing fits "{self.filter}". Press esc to see all.' if self.filter else self.empty
        is_empty = self._page.edition == self._edition and not self.total and dashboard_of(self).is_settled
        return text(words if is_empty else "Reading…", MUTED).wrap(max(self.size.width - 2, 1))

    def render_line(self, y: int) -> Strip:
        if not self.total or not self._widths:
            lines = self._apology()
            return paint(self, lines[y].pad_left(1) if y < len(lines) else Content())
        if self.has_heading and y == 0:
            titles = [text(column.title, MUTED) for column in self.columns]
            return paint(self, lay_out(titles, self.columns, self._widths).pad_left(1))
        index, part = divmod(y - self.has_heading + self.scroll_offset.y, self._row_lines)
        row = self._row(index)
        if row is None or len(row.cells) != len(self._widths):
            return paint(self, text(" …" if index < self.total else "", MUTED))
        if part:
            notes = self._wrapped(row.note) if row.note else []
            line = notes[part - 1].pad_left(_NOTE_INDENT - 1) if part <= len(notes) else Content()
        else:
            line = lay_out(row.cells, self.columns, self._widths)
        is_current = index == self.cursor and self.has_class("-active")
        sign = text("●" if self.is_marked(row.item) else "▌" if is_current else " ", ACCENT)
        return paint(self, sign + line, *["listing--cursor"] * is_current)


def _width_wanted(column: Column, cells: Sequence[Content]) -> int:
    widest = max((cell.cell_length for cell in cells), default=0)
    return 0 if column.optional and not widest else min(max(widest, len(column.title)), _WIDEST_CELL)
