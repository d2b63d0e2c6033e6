"""A row for each source, and the writes that one has missed or reported."""

from collections.abc import Hashable, Sequence

from textual.content import Content

from collectors.model.times import format_age, format_duration
from monitor.queries import evidence
from monitor.queries.evidence import MissRow, RunRow
from monitor.queries.lineage import LineageNode
from monitor.queries.source_states import SourceRow, source_rows
from monitor.queries.view import View
from tui import look
from tui.look import BAD, GOOD, MUTED, WARN, text
from tui.messages import Claims
from tui.widgets.columns import Column
from tui.widgets.row_list import RowList

_MOST_MISSES = 1000


def state_of(row: SourceRow) -> Content:
    if row.incident and not row.health.error:
        return look.by_severity(row.incident, row.state)
    mark, style = {"failing": ("✗", BAD), "ok": ("✓", GOOD), "empty": ("○", WARN)}.get(row.state, ("○", MUTED))
    return text(f"{mark} {row.state}", style)


class SourceList(RowList[SourceRow]):
    title = "Sources"
    columns = (
        Column("Source", least=10, keep_end=True),
        Column("Method"),
        Column("State", least=12),
        Column("Last event", right=True),
        Column("Latency p95", right=True),
        Column("Failed", right=True),
        Column("Records", right=True, optional=True),
        Column("Last pass", right=True, optional=True),
        Column("Good passes", right=True, optional=True),
        Column("Type", optional=True),
    )

    def items(self, view: View) -> Sequence[SourceRow]:
        """Lists the sources in trouble first, as a short terminal may not show them all."""
        return sorted(source_rows(view), key=lambda row: not (row.incident or row.health.error))

    def key(self, item: SourceRow) -> str:
        return item.health.name

    def cells(self, item: SourceRow, now: int) -> Sequence[Content]:
        health = item.health
        p95, rate = health.latency_at(0.95), health.parse_failures.share
        return (
            text(health.name),
            text(health.method, MUTED),
            state_of(item),
            text(format_age(health.last_event_at, now)),
            look.NOTHING if p95 is None else text(format_duration(p95)),
            text(look.percent(rate), WARN if rate else MUTED),
            text(f"{health.records:,}"),
            text(format_age(health.last_pass_at, now)),
            text(look.percent(health.passes.share)),
            text(health.type, MUTED),
        )


class MissList(RowList[MissRow]):
    title = "Writes that a witness saw"
    columns = (
        Column("Written (UTC)"),
        Column("Table", least=20, keep_end=True),
        Column("Seen by", least=8),
        Column("Usual producer", least=8, optional=True),
    )
    empty = "No other source saw a write that this one should have reported."

    def __init__(self, source: str, producer: str = "", since: int = 0, until: int | None = None) -> None:
        super().__init__()
        self._source = source
        self._producer = producer
        self._since = since
        self._until = until

    def items(self, view: View) -> Sequence[MissRow]:
        return evidence.missed_writes(
            view, self._source, producer=self._producer, since=self._since, until=self._until, limit=_MOST_MISSES
        )

    def remarks(self) -> Sequence[str]:
        return ["the latest only"] * (self.total == _MOST_MISSES)

    def key(self, item: MissRow) -> Hashable:
        return item

    def node_of(self, item: MissRow) -> LineageNode:
        return LineageNode(item.table)

    def subject(self, item: MissRow) -> Claims:
        """Beside the witness's record, the last that the silent source did send."""
        return Claims(
            item.table,
            f"a write that {self._source} missed",
            lambda view: [
                evidence.nearest_run(view, item.table, item.witness, item.at),
                *evidence.runs_of(view, item.table, source=self._source, until=item.at, limit=1),
            ],
        )

    def cells(self, item: MissRow, now: int) -> Sequence[Content]:
        return text(look.stamp(item.at)), text(item.table), text(item.witness), text(item.producer, MUTED)


class LatestList(RowList[RunRow]):
    title = "Latest writes"
    columns = (
        Column("Ended (UTC)"),
        Column("Table", least=20, keep_end=True),
        Column("Inputs", right=True),
        Column("Columns", right=True),
        Column("Producer", least=8, optional=True),
        Column("Job", least=12, optional=True),
    )
    empty = "It has reported no runs."

    def __init__(self, source: str, producer: str = "") -> None:
        super().__init__()
        self._source = source
        self._producer = producer

    def items(self, view: View) -> Sequence[RunRow]:
        return evidence.latest_runs(view, self._source, producer=self._producer)

    def key(self, item: RunRow) -> Hashable:
        return item.ended_at, item.raw_link, item.lineage

    def node_of(self, item: RunRow) -> LineageNode:
        return LineageNode(item.lineage.target if item.lineage else "")

    def subject(self, item: RunRow) -> Claims:
        return Claims(self.node_of(item).table, "one run", lambda _: [item])

    def cells(self, item: RunRow, now: int) -> Sequence[Content]:
        counts = (len(item.lineage.inputs), len(item.lineage.columns)) if item.lineage else (0, 0)
        return (
            text(look.stamp(item.ended_at)),
            text(self.node_of(item)),
            *(text(count) if count else look.NOTHING for count in counts),
            text(item.producer, MUTED),
            text(item.job, MUTED),
        )
