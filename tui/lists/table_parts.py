"""The lists on one table's screen. Each row opens to the raw records behind it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from textual.binding import Binding, BindingType
from textual.content import Content

from collectors.model.facts import Method, Origin
from collectors.model.names import partition_name
from collectors.model.times import format_duration
from monitor.queries import evidence, tables
from monitor.queries.evidence import Claim, RunRow
from monitor.queries.graph import Graph
from monitor.queries.lineage import LineageNode, Version, versions
from monitor.queries.view import View
from monitor.reconcile.results import LINEAGE_METHODS, Assessment, Evidence
from tui import look
from tui.documents import partitions_said
from tui.look import BAD, GOOD, MUTED, WARN, joined, text
from tui.messages import Claims
from tui.widgets.columns import Column
from tui.widgets.row_list import RowList

T = TypeVar("T")

_METHOD_COLUMNS = tuple(Column(method.title()) for method in LINEAGE_METHODS)
_YES = text("✓ yes", GOOD)


def report_of(view: View, table: str) -> Assessment:
    return tables.reports(view, [table]).get(table, Assessment())


class _Part(RowList[T]):
    def __init__(self, table: str) -> None:
        super().__init__()
        self.table = table


class Upstream(NamedTuple):
    name: str
    is_reconciled: bool
    # A cell for each method.
    said: Sequence[Content]


class UpstreamList(_Part[Upstream]):
    title = "Upstreams by method"
    columns = (Column("Upstream", least=20, keep_end=True), Column("Believed"), *_METHOD_COLUMNS)
    empty = "No method names an upstream of this table."

    def items(self, view: View) -> Sequence[Upstream]:
        graph = Graph(view)
        report = graph[self.table].report
        names = {*report.upstreams, *(name for account in report.methods.values() for name in account.upstreams)}
        behind_views = {base for name in report.upstreams for base in graph[name].link.behind or ()}

        def said(name: str, method: Method) -> Content:
            account = report.methods.get(method)
            if account is None or not account.has_lineage:
                return look.NOTHING
            if name in account.upstreams:
                is_odd = name not in report.upstreams and name not in behind_views
                return text("+ adds", f"bold {WARN}") if is_odd else _YES
            if name not in report.upstreams:
                return look.NOTHING
            has_its_tables = method in graph.vouching(name, report)
            return text("✓ its tables", GOOD) if has_its_tables else text("✗ lacks", f"bold {BAD}")

        return [
            Upstream(name, name in report.upstreams, [said(name, method) for method in LINEAGE_METHODS])
            for name in sorted(names)
        ]

    def key(self, item: Upstream) -> str:
        return item.name

    def node_of(self, item: Upstream) -> LineageNode:
        return LineageNode(item.name)

    def subject(self, item: Upstream) -> Claims:
        def says(claim: Claim) -> bool:
            return claim.lineage is not None and item.name in claim.lineage.inputs

        def find(view: View) -> list[Claim]:
            # A source that lacks the upstream now is shown as it is now, whatever it once said.
            current = report_of(view, self.table).methods.values()
            vouching = {source for account in current if item.name in account.upstreams for source in account.sources}
            return evidence.latest_claims(view, self.table, lambda claim: claim.source in vouching and says(claim))

        return Claims(self.table, f"what each source says of {item.name}", find, item.name)

    def cells(self, item: Upstream, now: int) -> Sequence[Content]:
        return text(item.name), text("yes") if item.is_reconciled else text("no", MUTED), *item.said


class ColumnOrigin(NamedTuple):
    name: str
    origin: Origin | None
    is_expected: bool


class ColumnList(_Part[ColumnOrigin]):
    title = "Columns"
    columns = (Column("Column", least=16), Column("Comes from", least=20))
    empty = "No source lists its columns. An inventory would."

    def items(self, view: View) -> Sequence[ColumnOrigin]:
        report = report_of(view, self.table)
        is_expected = "columns" in report.tally()
        unknown = [ColumnOrigin(name, None, is_expected) for name in report.columns_without_origin]
        return unknown + [ColumnOrigin(origin.column, origin, is_expected) for origin in report.columns]

    def key(self, item: ColumnOrigin) -> str:
        return item.name

    def node_of(self, item: ColumnOrigin) -> LineageNode:
        return LineageNode(self.table, item.name)

    def subject(self, item: ColumnOrigin) -> Claims:
        def says(claim: Claim) -> bool:
            return (
                any(one.column.lower() == item.name.lower() for one in claim.lineage.columns)
                if claim.lineage
                else False
            )

        topic = f"what each source says of the column {item.name}"
        return Claims(self.table, topic, lambda view: evidence.latest_claims(view, self.table, says), item.name)

    def cells(self, item: ColumnOrigin, now: int) -> Sequence[Content]:
        if item.origin is None:
            return text(item.name), text("▲ unknown", WARN) if item.is_expected else look.NOTHING
        sources = (text(f"{table}.", MUTED) + text(column) for table, column in item.origin.sources)
        return text(item.name), joined(*sources, by=", ") or text("a constant", MUTED)


class PartitionRow(NamedTuple):
    name: str
    methods: tuple[Method, ...]
    probable_run: Evidence | None


class PartitionList(_Part[PartitionRow]):
    title = "Written in the window"
    columns = (
        Column("Partition", least=20, keep_end=True),
        Column("Named by"),
        Column("Probable run", least=12),
    )
    empty = "No partition was written in the window."

    def items(self, view: View) -> Sequence[PartitionRow]:
        report = report_of(view, self.table)
        probable = {n: run for gap in report.gaps for n, run in zip(gap.partitions, gap.probable_runs, strict=True)}
        return [PartitionRow(name, methods, probable.get(name)) for name, methods in reversed(report.partitions)]

    def key(self, item: PartitionRow) -> str:
        return item.name

    def copy_of(self, item: PartitionRow) -> str:
        return item.name

    def subject(self, item: PartitionRow) -> Claims:
        def says(claim: Claim) -> bool:
            return isinstance(claim, RunRow) and item.name in map(partition_name, claim.partitions.named)

        def find(view: View) -> list[Claim | None]:
            probable = evidence.find(view, self.table, item.probable_run) if item.probable_run else None
            return [probable, *filter(says, evidence.latest_claims(view, self.table, says))]

        return Claims(self.table, f"who wrote {item.name}", find)

    def cells(self, item: PartitionRow, now: int) -> Sequence[Content]:
        run = item.probable_run
        return (
            text(item.name),
            text(f"✓ {', '.join(item.methods)}", GOOD) if item.methods else text("✗ nobody", BAD),
            text(f"{run.source}, {look.clock(run.at, now)}") if run and run.at else look.NOTHING,
        )


class RunList(_Part[RunRow]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("R", "switch", "Reads", tooltip="Reads, or writes")]

    title = "Writes"
    columns = (
        Column("Ended (UTC)"),
        Column("Source", least=8),
        Column("Kind"),
        Column("Took", right=True),
        Column("Inputs", right=True),
        Column("Partitions", least=14),
        Column("Job", least=14, optional=True),
        Column("User", least=6, optional=True),
    )
    empty = "No source saw a write to this table."
    _reads = False

    def action_switch(self) -> None:
        self._reads = not self._reads
        self.title = "Reads" if self._reads else RunList.title
        self.empty = "No source saw a statement that only read this table." if self._reads else RunList.empty
        self.start_over()

    def items(self, view: View) -> Sequence[RunRow]:
        """What a filter looks through."""
        return evidence.runs_of(view, self.table, reads=self._reads, limit=2000)

    def page(self, view: View, offset: int, limit: int) -> tuple[Sequence[RunRow], int]:
        if self.filter:
            return super().page(view, offset, limit)
        found = evidence.runs_of(view, self.table, reads=self._reads, offset=offset, limit=limit)
        return found, evidence.count_runs(view, self.table, reads=self._reads)

    def key(self, item: RunRow) -> Hashable:
        return item.source, item.ended_at, item.raw_link, item.partitions

    def copy_of(self, item: RunRow) -> str:
        return f"{self.table}: {item.source} at {look.stamp(item.ended_at)} UTC {item.job}".strip()

    def subject(self, item: RunRow) -> Claims:
        return Claims(self.table, "one run", lambda _: [item])

    def cells(self, item: RunRow, now: int) -> Sequence[Content]:
        took = item.ended_at - item.started_at
        return (
            text(look.stamp(item.ended_at)),
            text(item.source),
            text(item.lineage.kind if item.lineage else "read", MUTED),
            text(format_duration(took)) if took > 0 else look.NOTHING,
            text(len(item.lineage.inputs)) if item.lineage and item.lineage.inputs else look.NOTHING,
            text(partitions_said(item.partitions)),
            text(item.job, MUTED),
            text(item.user, MUTED),
        )


class VersionList(_Part[Version]):
    title = "Versions of its lineage"
    columns = (
        Column("From"),
        Column("To"),
        Column("Source", least=8),
        Column("Runs", right=True),
        Column("Upstreams", least=20),
        Column("Job", least=14, optional=True),
    )
    empty = "No source has told its lineage."

    def items(self, view: View) -> Sequence[Version]:
        return versions(view, self.table)

    def key(self, item: Version) -> Hashable:
        return item.source, item.job, item.first_at, item.lineages

    def copy_of(self, item: Version) -> str:
        return ", ".join(item.upstreams)

    def subject(self, item: Version) -> Claims:
        def find(view: View) -> list[Claim]:
            found: Sequence[Claim]
            if item.runs:
                found = evidence.runs_of(view, self.table, source=item.source, until=item.last_at)
            else:
                found = [one for one in evidence.declarations_of(view, self.table) if one.valid_from == item.first_at]
            return [one for one in found if one.source == item.source and one.lineage in item.lineages][:1]

        return Claims(self.table, "the last record of this version", find)

    def cells(self, item: Version, now: int) -> Sequence[Content]:
        changes = [text(f"+{name}", f"bold {GOOD}") for name in item.added]
        changes += [text(f"-{name}", f"bold {BAD}") for name in item.removed]
        return (
            text(look.clock(item.first_at, now)) if item.first_at else text("first read", MUTED),
            text("now" if item.last_at is None else look.clock(item.last_at, now)),
            text(item.source),
            text(f"{item.runs:,}") if item.runs else look.NOTHING,
            joined(*changes, *(name for name in item.upstreams if name not in item.added), by=", ") or look.NOTHING,
            text(item.job, MUTED),
        )
