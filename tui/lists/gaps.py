"""Gaps, and accepting them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from collectors.model.names import fits
from collectors.model.times import format_age, parse_duration
from monitor.model.words import listed, moment
from monitor.queries.causes import Cause, CauseFinder, furthest_gaps_first
from monitor.queries.gaps import GapHead, GapKey, GapRow, gap_heads, gap_rows, gaps_on
from monitor.queries.lineage import LineageNode
from monitor.queries.reach import downstream_reach, reach_for_ranking, reach_in_words
from monitor.queries.view import View
from monitor.reconcile.results import GapKind
from monitor.service.backend import Backend
from tui import dialogs
from tui.dialogs import Form, FormField
from tui.look import BAD, MUTED, WARN, text
from tui.messages import Asked
from tui.widgets.columns import Column
from tui.widgets.facts import Fact
from tui.widgets.row_list import RowList, Terms

T = TypeVar("T")

ACCEPT_KEY = Binding("a", "accept", "Accept", tooltip="Accept this, or the marked")


class RankedGap(NamedTuple):
    row: GapRow
    reach: int = 0


def kind_of(row: GapRow) -> Content:
    return marked_kind(row.gap.kind, row.gap.kind, is_accepted=row.gap.accepted)


def marked_kind(kind: str, label: str, *, is_accepted: bool) -> Content:
    if is_accepted:
        return text(f"✓ {label} (accepted)", MUTED)
    return text(f"✗ {label}", BAD) if kind == GapKind.NO_LINEAGE else text(f"▲ {label}", WARN)


def gap_summary(row: GapRow) -> str:
    return f"{row.table} {row.gap.kind}: {row.gap.detail}\nFix: {row.gap.fix}"


def accept(asker: Widget, gaps: Collection[GapKey], reason: str = "", done: Callable[[], None] = lambda: None) -> None:
    what = f"{listed(gap.kind for gap in gaps)} on {listed((gap.table for gap in gaps), 2)}"

    def request(reason: str, length: str) -> Asked:
        def deed(backend: Backend) -> str:
            until = backend.clock() + parse_duration(length)
            backend.accept_gaps(gaps, reason, until)
            return f"Accepted {what} until {moment(until)}."

        done()
        return Asked(deed)

    fields = (
        FormField("Reason", reason, "why it can stay", dialogs.reason),
        FormField("For", "30d", check=dialogs.positive_duration),
    )
    title = "Accept this gap" if len(gaps) == 1 else f"Accept {len(gaps):,} gaps"
    asker.app.push_screen(Form(title, f"Until it expires, {what} no longer counts as open.", fields, request))


def gap_facts(row: GapRow) -> list[Fact]:
    accepted = f"until {moment(row.accepted_until)}: {row.reason}" if row.accepted_until else ""
    return [("What", row.gap.detail), ("Fix", row.gap.fix), ("Owner", row.owner), ("Accepted", accepted)]


class AcceptingList(RowList[T]):
    """Its rows stand for gaps, and can be marked to be accepted together."""

    BINDINGS: ClassVar[list[BindingType]] = [ACCEPT_KEY, Binding("space", "mark", "Mark", tooltip="Mark this row")]
    row_actions = ("accept", "mark")

    def __init__(self) -> None:
        super().__init__()
        self._marked: dict[Hashable, T] = {}

    def gaps_of(self, item: T) -> list[GapKey]:
        raise NotImplementedError

    def is_marked(self, item: T) -> bool:
        return self.key(item) in self._marked

    def action_mark(self) -> None:
        if (item := self.current) is not None:
            if self._marked.pop(self.key(item), None) is None:
                self._marked[self.key(item)] = item
            self.action_move(1)

    def action_accept(self) -> None:
        if self.current is not None:
            chosen = self._marked.values() or [self.current]
            accept(self, [gap for item in chosen for gap in self.gaps_of(item)], done=self._marked.clear)


class _GapList(AcceptingList[RankedGap]):
    title = "Gaps"

    def gaps_of(self, item: RankedGap) -> list[GapKey]:
        return [self.key(item)]

    def key(self, item: RankedGap) -> GapKey:
        return GapKey.of(item.row)

    def subject(self, item: RankedGap) -> GapRow:
        return item.row

    def node_of(self, item: RankedGap) -> LineageNode:
        return LineageNode(item.row.table)

    def copy_of(self, item: RankedGap) -> str:
        return gap_summary(item.row)

    def preview(self, view: View, item: RankedGap) -> list[Fact]:
        return [("", text(item.row.table, "bold")), *gap_facts(item.row)]


class CauseGapList(_GapList):
    """The gaps of one cause, those that reach furthest downstream first."""

    columns = (
        Column("Table", least=20, keep_end=True),
        Column("Gap"),
        Column("Feeds", right=True),
        Column("Owner", least=10, optional=True),
        Column("First seen", right=True, optional=True),
        Column("What", least=40, optional=True),
    )
    empty = "✓ It has no gaps any more."

    def __init__(self, cause: Cause) -> None:
        super().__init__()
        self._id = cause.id
        self._reach: dict[str, int] = {}

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[RankedGap], int]:
        finder = CauseFinder(view)
        own = [gap for gap in gap_heads(view, accepted=True) if finder.cause_of(gap)[0] == self._id]
        self._reach |= reach_for_ranking(view, {gap.table for gap in own} - self._reach.keys())
        heads = furthest_gaps_first((gap for gap in own if passes(gap, self.terms)), self._reach)
        rows = gap_rows(view, heads[offset : offset + limit])
        shown = downstream_reach(view, (gap.table for gap in heads[offset : offset + limit]))
        return [RankedGap(row, shown[row.table]) for row in rows], len(heads)

    def cells(self, item: RankedGap, now: int) -> Sequence[Content]:
        row = item.row
        return (
            text(row.table),
            kind_of(row),
            text(reach_in_words(item.reach), "" if item.reach else MUTED),
            text(row.owner),
            text(format_age(row.first_seen_at, now), MUTED),
            text(row.gap.detail, MUTED),
        )


def passes(gap: GapHead, terms: Terms, also: str = "") -> bool:
    """The filter looks at the table, the kind, the method, the owner and what the gap shares."""
    pattern = f"*{terms['containing'] or terms['lacking']}*"
    words = (gap.table, gap.kind, gap.method, gap.owner, gap.shares, also)
    return pattern == "**" or any(fits(word, pattern) for word in words) != bool(terms["lacking"])


class TableGapList(_GapList):
    """The gaps of one table."""

    columns = (Column(""), Column(""), Column(""))
    has_heading = False
    empty = "✓ None."

    def __init__(self, table: str) -> None:
        super().__init__()
        self.table = table

    def items(self, view: View) -> Sequence[RankedGap]:
        return [RankedGap(row) for row in gaps_on(view, [self.table]).values()]

    def cells(self, item: RankedGap, now: int) -> Sequence[Content]:
        row = item.row
        return kind_of(row), text(row.gap.method or ""), text(f"first seen {format_age(row.first_seen_at, now)}", MUTED)

    def note(self, item: RankedGap, now: int) -> Content:
        return text(f"{item.row.gap.detail}. ") + text(f"Fix: {item.row.gap.fix}", MUTED)
