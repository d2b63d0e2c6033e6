"""The causes of gaps, those that touch the most tables first."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from collectors.model.times import format_age
from monitor.model.words import counted, first_few
from monitor.queries.causes import Cause, CauseFinder, CauseSummary, ranked, summaries
from monitor.queries.gaps import GapKey, gap_heads
from monitor.queries.lineage import LineageNode
from monitor.queries.reach import reach_in_words
from monitor.queries.view import View
from tui import look
from tui.lists.gaps import AcceptingList, marked_kind, passes
from tui.look import MUTED, joined, text
from tui.reading import dashboard_of
from tui.widgets.columns import Column
from tui.widgets.facts import Fact

# Measuring takes seconds on a large platform, so a reading measures few, and each refresh some more.
_MEASURED_AT_FIRST, _MEASURED_LATER = 40, 1000


def kind_of(cause: Cause) -> Content:
    if cause.incident and not cause.is_accepted:
        return look.by_severity(cause.incident, cause.label)
    return marked_kind(cause.kind, cause.label, is_accepted=cause.is_accepted)


def cause_facts(summary: CauseSummary) -> list[Fact]:
    cause, example = summary.cause, summary.example
    size = f"{cause.size()}, feeding {reach_in_words(cause.reach)}" if cause.is_measured else cause.size()
    return [
        ("", joined(text(cause.subject, "bold"), kind_of(cause), size, by="  ")),
        ("What", cause.what(example)),
        ("Fix", cause.fix(example)),
        ("Owners", first_few(cause.owners, most=12)),
        ("Tables", "" if cause.subject == example.table else first_few(summary.tables)),
        ("Accepted", (example.reason or "") if cause.is_accepted else ""),
    ]


class CauseList(AcceptingList[CauseSummary]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("A", "show_accepted", "Show accepted", show=False)]
    title = "Causes of gaps"
    columns = (
        Column("Cause", least=18, keep_end=True),
        Column("Kind", least=20),
        Column("Tables", right=True),
        Column("Feeds", right=True),
        Column("Owners", least=9, optional=True),
        Column("Since", right=True, optional=True),
    )
    empty = "✓ No open gaps. Press A to see any that were accepted."

    def __init__(self) -> None:
        super().__init__()
        self._with_accepted = False

    def action_show_accepted(self) -> None:
        self._with_accepted = not self._with_accepted
        self.empty = "✓ No gaps, open or accepted." if self._with_accepted else CauseList.empty
        self.start_over()

    def remarks(self) -> Sequence[str]:
        waiting = dashboard_of(self).cause_reach.waiting
        order = f"still ranking {counted(waiting, 'cause')}" if waiting else "by the tables that they touch"
        return order, "with accepted" if self._with_accepted else ""

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[CauseSummary], int]:
        finder, terms = CauseFinder(view), self.terms
        heads = gap_heads(view, accepted=self._with_accepted)
        if self.filter:
            heads = [gap for gap in heads if passes(gap, terms, finder.cause_of(gap)[1])]
        dashboard, most = dashboard_of(self), _MEASURED_AT_FIRST
        if dashboard.cause_reach.waiting and not self.filter:
            dashboard.may_rank, most = False, _MEASURED_LATER if dashboard.may_rank else 0
        causes = ranked(view, finder.grouped(heads), dashboard.cause_reach, most)
        return list(summaries(view, causes[offset : offset + limit])), len(causes)

    def key(self, item: CauseSummary) -> str:
        return item.cause.id

    def gaps_of(self, item: CauseSummary) -> list[GapKey]:
        return [gap.key for gap in item.gaps]

    def subject(self, item: CauseSummary) -> object:
        return item.example if len(item.gaps) == 1 else item

    def node_of(self, item: CauseSummary) -> LineageNode:
        return LineageNode(item.example.table)

    def copy_of(self, item: CauseSummary) -> str:
        cause = item.cause
        return f"{cause.subject} {cause.kind}: {cause.what(item.example)}\nFix: {cause.fix(item.example)}"

    def preview(self, view: View, item: CauseSummary) -> list[Fact]:
        return cause_facts(item)

    def cells(self, item: CauseSummary, now: int) -> Sequence[Content]:
        cause = item.cause
        return (
            text(cause.subject),
            kind_of(cause),
            text(f"{len(cause.tables):,}"),
            text(reach_in_words(cause.reach) if cause.is_measured else "…", "" if cause.reach else MUTED),
            text(first_few(cause.owners, most=2)),
            text(format_age(cause.first_seen_at, now), MUTED),
        )
