"""Gaps, those that reach furthest downstream first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from collectors.model.times import format_age, parse_duration
from monitor.queries import tables
from monitor.queries.lineage import REACH_LIMIT, LineageNode
from monitor.queries.tables import GapKey, GapRow
from monitor.queries.view import View
from monitor.reconcile.results import GapKind
from monitor.reconcile.words import moment
from monitor.service.backend import Backend
from tui import dialogs, look
from tui.dialogs import Form, FormField
from tui.look import BAD, MUTED, WARN, text
from tui.messages import Asked
from tui.ranking import Ranking
from tui.reading import BackgroundQuery
from tui.widgets.columns import Column
from tui.widgets.facts import Fact
from tui.widgets.row_list import RowList

ACCEPT_KEY = Binding("a", "accept", "Accept", tooltip="Accept the gap")
_GRAVITY = {kind.value: rank for rank, kind in enumerate(GapKind)}


class RankedGap(NamedTuple):
    row: GapRow
    # None until it is measured.
    reach: int | None = None


def accept(asker: Widget, row: GapRow) -> None:
    def request(reason: str, length: str) -> Asked:
        def deed(backend: Backend) -> str:
            until = backend.clock() + parse_duration(length)
            backend.accept_gaps(*GapKey.of(row), reason, until)
            return f"Accepted {row.gap.kind} on {row.table} until {moment(until)}."

        return Asked(deed)

    about = f"Until it expires, {row.gap.kind} on {row.table} no longer counts as open."
    fields = (
        FormField("Reason", row.reason or "", "why it can stay", dialogs.reason),
        FormField("For", "30d", check=dialogs.positive_duration),
    )
    asker.app.push_screen(Form("Accept this gap", about, fields, request))


def kind_of(row: GapRow) -> Content:
    if row.gap.accepted:
        return text(f"✓ {row.gap.kind} (accepted)", MUTED)
    return text(f"✗ {row.gap.kind}", BAD) if row.gap.kind is GapKind.NO_LINEAGE else text(f"▲ {row.gap.kind}", WARN)


def gap_facts(row: GapRow) -> list[Fact]:
    accepted = f"until {moment(row.accepted_until)}: {row.reason}" if row.accepted_until else ""
    return [("What", row.gap.detail), ("Fix", row.gap.fix), ("Accepted", accepted)]


def gap_summary(row: GapRow) -> str:
    return f"{row.table} {row.gap.kind}: {row.gap.detail}\nFix: {row.gap.fix}"


class _AnyGapList(RowList[RankedGap]):
    BINDINGS: ClassVar[list[BindingType]] = [ACCEPT_KEY]

    title = "Gaps"
    row_actions = ("accept",)

    def action_accept(self) -> None:
        if self.current:
            accept(self, self.current.row)

    def key(self, item: RankedGap) -> GapKey:
        return GapKey.of(item.row)

    def subject(self, item: RankedGap) -> GapRow:
        return item.row

    def node_of(self, item: RankedGap) -> LineageNode:
        return LineageNode(item.row.table)

    def copy_of(self, item: RankedGap) -> str:
        return gap_summary(item.row)


class GapList(_AnyGapList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("A", "show_accepted", "Show accepted", show=False),
    ]

    columns = (
        Column("Table", least=20, keep_end=True),
        Column("Gap"),
        Column("Method"),
        Column("Feeds", right=True),
        Column("First seen", right=True),
        Column("What", least=40, optional=True),
    )
    empty = "✓ No open gaps. Press A to see any that were accepted."

    def __init__(self) -> None:
        super().__init__()
        self._with_accepted = False
        self._ranking = Ranking()
        self._ranker = BackgroundQuery(self, self._ranking.advance, self._show_ranks)

    def reload(self) -> None:
        super().reload()
        if self.is_read and not self._ranker.is_busy:
            self._ranker.request()

    def _show_ranks(self, changed: bool) -> None:
        if changed:
            super().reload()

    def action_show_accepted(self) -> None:
        self._with_accepted = not self._with_accepted
        self.empty = "✓ No gaps, open or accepted." if self._with_accepted else GapList.empty
        self.start_over()

    def remarks(self) -> Sequence[str]:
        waiting = self._ranking.waiting
        order = f"still ranking {waiting:,} tables" if waiting else "by tables fed downstream"
        return order, "with accepted" if self._with_accepted else ""

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[RankedGap], int]:
        accepted = self._with_accepted
        keys = tables.gap_keys(view, **self.terms, accepted=accepted)
        ranking = self._ranking
        ranking.meet(view, {key.table for key in keys})
        keys.sort(key=lambda key: (-ranking.weight(key.table), _GRAVITY[key.kind], key))
        wanted = keys[offset : offset + limit]
        rows = {GapKey.of(row): row for row in tables.gap_rows(view, on={k.table for k in wanted}, accepted=accepted)}
        return [RankedGap(rows[key], ranking.reach.get(key.table)) for key in wanted], len(keys)

    def cells(self, item: RankedGap, now: int) -> Sequence[Content]:
        row = item.row
        reach = "…" if item.reach is None else f"{item.reach:,}" + "+" * (item.reach >= REACH_LIMIT)
        return (
            text(row.table),
            kind_of(row),
            text(row.gap.method) if row.gap.method else look.NOTHING,
            text(reach, "" if item.reach else MUTED),
            text(format_age(row.first_seen_at, now), MUTED),
            text(row.gap.detail, MUTED),
        )


class TableGapList(_AnyGapList):
    """The gaps of one table."""

    columns = (Column(""), Column(""), Column(""))
    has_heading = False
    empty = "✓ None."

    def __init__(self, table: str) -> None:
        super().__init__()
        self.table = table

    def items(self, view: View) -> Sequence[RankedGap]:
        return [RankedGap(row) for row in tables.gap_rows(view, on=[self.table], accepted=True)]

    def cells(self, item: RankedGap, now: int) -> Sequence[Content]:
        row = item.row
        return kind_of(row), text(row.gap.method or ""), text(f"first seen {format_age(row.first_seen_at, now)}", MUTED)

    def note(self, item: RankedGap, now: int) -> Content:
        return text(f"{item.row.gap.detail}. ") + text(f"Fix: {item.row.gap.fix}", MUTED)
