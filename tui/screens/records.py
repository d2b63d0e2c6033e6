"""The end of every trail: raw records, under a heading that says what they are evidence of."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from collectors.model.times import format_age
from monitor.model.words import counted, listed
from monitor.queries import evidence, failures
from monitor.queries.failures import FailureGroup
from monitor.queries.gaps import GapKey, GapRow, gaps_on
from monitor.queries.lineage import LineageNode
from monitor.queries.view import View
from tui.documents import document_of_failure, documents_of
from tui.lists import failures as failure_actions
from tui.lists import gaps as gap_actions
from tui.look import GOOD, MUTED, joined, text
from tui.messages import Claims
from tui.reading import BackgroundQuery
from tui.screens.page import PageScreen
from tui.widgets.deck import Deck
from tui.widgets.facts import Fact, FactSheet
from tui.widgets.pager import Document, Pager

# More than these do not fit side by side.
_MOST_SPREAD = 3


class _Records(PageScreen):
    """The heading is kept live. The records are read once, so that they stay put while they are being read."""

    def __init__(self) -> None:
        super().__init__()
        self._heading = FactSheet()
        self._apology = Static(text("Reading…", MUTED), classes="apology")
        self.readers.append(BackgroundQuery(self, self.heading, self._heading.show))

    def heading(self, view: View) -> list[Fact]:
        raise NotImplementedError

    def documents(self, view: View) -> list[Document]:
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield self._heading
        yield self._apology

    def on_mount(self) -> None:
        BackgroundQuery(self, self.documents, self._show).request()

    def _show(self, documents: list[Document]) -> None:
        if not documents:
            self.add_class("-inert")
            self._apology.update(text("No source has a record of this that is still kept.", MUTED))
            return
        classes = "single" if len(documents) == 1 else "spread" if len(documents) <= _MOST_SPREAD else ""
        self._apology.display = False
        pagers = ((document.source, Pager(document)) for document in documents)
        self.query_one("#body").mount(Deck(*pagers, classes=classes))


class ClaimScreen(_Records):
    def __init__(self, claims: Claims) -> None:
        super().__init__()
        self._claims = claims

    def own_node(self) -> LineageNode:
        return LineageNode(self._claims.table)

    def heading(self, view: View) -> list[Fact]:
        return [("", joined(text(self._claims.table, "bold"), self._claims.topic, by="  "))]

    def documents(self, view: View) -> list[Document]:
        table, _, find, marked = self._claims
        return documents_of(view, table, [claim for claim in find(view) if claim], marked)


class GapScreen(_Records):
    BINDINGS: ClassVar[list[BindingType]] = [gap_actions.ACCEPT_KEY]

    def __init__(self, row: GapRow) -> None:
        super().__init__()
        self._row = row

    def own_node(self) -> LineageNode:
        return LineageNode(self._row.table)

    def action_accept(self) -> None:
        gap_actions.accept(self, [GapKey.of(self._row)], self._row.reason or "")

    def heading(self, view: View) -> list[Fact]:
        opened = self._row
        current = gaps_on(view, [opened.table])
        row = current.get(GapKey.of(opened))
        since = text(f"first seen {format_age(row.first_seen_at, view.now)}", MUTED) if row else text("✓ closed", GOOD)
        title = joined(text(opened.table, "bold"), gap_actions.kind_of(row or opened), since, by="  ")
        return [("", title), *gap_actions.gap_facts(row or opened)]

    def documents(self, view: View) -> list[Document]:
        found = (evidence.find(view, self._row.table, one) for one in self._row.gap.evidence)
        return documents_of(view, self._row.table, [claim for claim in found if claim])


class FailureScreen(_Records):
    BINDINGS: ClassVar[list[BindingType]] = failure_actions.FAILURE_KEYS

    def __init__(self, group: FailureGroup) -> None:
        super().__init__()
        self._group = group

    def own_node(self) -> LineageNode | None:
        return LineageNode(self._group.tables[0]) if self._group.tables else None

    def action_retry(self) -> None:
        failure_actions.retry(self, self._group)

    def action_ignore(self) -> None:
        failure_actions.ignore(self, self._group)

    def heading(self, view: View) -> list[Fact]:
        current = failures.failure_group(view, self._group.cause)
        group = current or self._group
        times = f"first {format_age(group.first_at, view.now)}, last {format_age(group.last_at, view.now)}"
        extent = text(f"{counted(group.count, 'failure')}, {times}", MUTED) if current else text("✓ mended", GOOD)
        return [
            ("", joined(text(group.source, "bold"), failure_actions.error_of(group), extent, by="  ")),
            ("Error", group.message),
            ("Affects", listed(group.tables) if group.tables else ""),
            ("Ignored", group.ignored_because or ""),
        ]

    def documents(self, view: View) -> list[Document]:
        return [document_of_failure(self._group)]
