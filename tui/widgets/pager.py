"""Shows a raw record: numbered, wrapped, searchable, and with an error's place pointed out."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, chop_cells
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.look import ACCENT, BAD, MUTED, text, title
from tui.widgets.facts import Fact, fact_lines
from tui.widgets.paint import paint

_FOUND = "bold reverse"


class Pointer(NamedTuple):
    # Counted from 0, in `Document.lines`.
    line: int
    offset: int | None
    message: str


class Document(NamedTuple):
    title: str = ""
    facts: Sequence[Fact] = ()
    lines: Sequence[Content] = ()
    # This is the text as it came, for the clipboard.
    raw: str = ""
    pointer: Pointer | None = None
    # Names to point out.
    marked: Sequence[str] = ()
    source: str = ""


class _Piece(NamedTuple):
    """A part of a line that fits the width."""

    line: int
    start: int
    end: int


class Pager(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "find(1)", "Next match"),
        Binding("N", "find(-1)", "Previous match", show=False),
        Binding("j,down", "move(1)", "Down", show=False),
        Binding("k,up", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+f,space", "turn(1)", "Page down", show=False),
        Binding("pageup,ctrl+b", "turn(-1)", "Page up", show=False),
        Binding("g,home", "first", "First line", show=False),
        Binding("G,end", "last", "Last line", show=False),
    ]
    ALLOW_SELECT = False

    def __init__(self, document: Document | None = None) -> None:
        super().__init__(classes="pane")
        self.document = document or Document()
        self.filter = ""
        self._rows: list[Content | _Piece] = []
        self._width = 0
        self._gutter = 0
        self._sought: re.Pattern[str] | None = None
        self._matches: list[int] = []
        self._match = -1

    @property
    def copied(self) -> str:
        return self.document.raw

    def show(self, document: Document) -> None:
        self.document = document
        self._arrange()

    def set_filter(self, filter: str) -> None:
        self.filter = filter
        self._search()
        self.action_find(1)

    def on_resize(self) -> None:
        if self.size.width != self._width:
            self._arrange()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "find" or bool(self._matches)

    def action_find(self, step: int) -> None:
        if self._matches:
            self._match = (self._match + step) % len(self._matches)
            self._reveal(self._matches[self._match])

    def action_move(self, rows: int) -> None:
        self._scroll(self.scroll_offset.y + rows)

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * (self.size.height - 1))

    def action_first(self) -> None:
        self._scroll(0)

    def action_last(self) -> None:
        self._scroll(len(self._rows))

    def _scroll(self, row: int) -> None:
        self.scroll_to(y=max(row, 0), animate=False, immediate=True, force=True)

    def _reveal(self, row: int) -> None:
        self._scroll(0 if row < self.size.height - 1 else row - self.size.height // 2)

    def _arrange(self) -> None:
        document, self._width = self.document, self.size.width
        if not self._width:
            return
        self._gutter = len(str(len(document.lines))) + 2
        room = max(self._width - self._gutter - 2, 2)
        self._rows = [line.pad_left(1) for line in fact_lines(document.facts, self._width - 3)]
        self._rows += [Content()] * bool(self._rows)
        pointed_at = 0
        for number, line in enumerate(document.lines):
            ends = list(accumulate(map(len, chop_cells(line.plain, room)))) or [0]
            pieces: list[Content | _Piece] = [_Piece(number, *span) for span in zip([0, *ends], ends, strict=False)]
            if (pointer := document.pointer) and pointer.line == number:
                at = min(bisect_right(ends, pointer.offset or 0), len(ends) - 1)
                before = line.plain[ends[at - 1] if at else 0 : pointer.offset or 0]
                pieces.insert(at + 1, self._caret(cell_len(before), pointer.message, room))
                pointed_at = len(self._rows) + at + 1
            self._rows += pieces
        self.virtual_size = Size(self._width - 1, len(self._rows))
        self._search()
        self._reveal(pointed_at)

    def _caret(self, column: int, message: str, room: int) -> Content:
        """The message goes on whichever side has more room."""
        if column + 2 + cell_len(message) <= room or column < room // 2:
            line = text(f"^ {message}").truncate(room - column + 1, ellipsis=True).pad_left(column)
        else:
            said = text(message).truncate(column - 1, ellipsis=True)
            line = said.pad_left(column - 1 - said.cell_length) + " ^"
        return line.pad_left(self._gutter).stylize(f"bold {BAD}")

    def _search(self) -> None:
        names = [rf"(?<!\w){re.escape(name)}(?!\w)" for name in self.document.marked if name]
        wanted = re.escape(self.filter) or "|".join(names)
        self._sought = re.compile(wanted, re.IGNORECASE) if wanted else None
        starts = [[start for start, _ in self._found(line)] for line in self.document.lines]
        self._matches = [
            at
            for at, row in enumerate(self._rows)
            if isinstance(row, _Piece) and any(row.start <= start < row.end for start in starts[row.line])
        ]
        self._match = -1
        found = text(f"/{self.filter} ({sum(map(len, starts)):,} found)", ACCENT) if self.filter else ""
        self.border_title = title(self.document.title, found)
        self.refresh_bindings()
        self.refresh()

    def _found(self, line: Content) -> list[tuple[int, int]]:
        return [match.span() for match in self._sought.finditer(line.plain)] if self._sought else []

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        row = self._rows[index] if index < len(self._rows) else Content()
        if isinstance(row, Content):
            return paint(self, row)
        line = self.document.lines[row.line]
        piece = line[row.start : row.end]
        for start, end in self._found(line):
            if start < row.end and end > row.start:
                piece = piece.stylize(_FOUND, max(start - row.start, 0), end - row.start)
        is_at_fault = self.document.pointer is not None and self.document.pointer.line == row.line
        number = "" if row.start else str(row.line + 1)
        return paint(self, text(f"{number} ".rjust(self._gutter), f"bold {BAD}" if is_at_fault else MUTED) + piece)
