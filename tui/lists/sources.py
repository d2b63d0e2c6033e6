"""A row for each source and producer, and the writes that one has missed or reported."""

from collections.abc import Hashable, Sequence

from textual.content import Content

from collectors.model.times import format_age, format_duration
from monitor.queries import evidence
from monitor.queries.evidence import MissRow, RunRow
from monitor.queries.lineage import LineageNode
from monitor.queries.senders import Sender, senders
from monitor.queries.source_states import SourceRow
from monitor.queries.view import View
from tui import look
from tui.look import BAD, GOOD, MUTED, WARN, joined, text
from tui.messages import Claims
from tui.widgets.columns import Column
from tui.widgets.facts import Fact
from tui.widgets.hour_grid import GRID_KEY, hour_axis, hour_grid
from tui.widgets.row_list import RowList

_MOST_MISSES = 1000


def state_of(row: SourceRow) -> Content:
    if row.incident and not row.health.error:
        return look.by_severity(row.incident, row.word)
    mark, style = {"failing": ("✗", BAD), "ok": ("✓", GOOD), "empty": ("○", WARN)}.get(row.word, ("○", MUTED))
    return text(f"{mark} {row.word}", style)


def sender_facts(sender: Sender, now: int) -> list[Fact]:
    row, health = sender.row, sender.row.health
    quantiles = ((percent, health.latency_at(percent / 100)) for percent in (50, 95, 99))
    latency = [f"p{percent} {format_duration(millis)}" for percent, millis in quantiles if millis is not None]
    name = f"{health.name} ({sender.producer})" if sender.producer else health.name
    records = (f"{health.records:,}", f"last {format_age(health.last_event_at, now)}")
    own: list[Fact] = [
        ("", joined(text(name, "bold"), state_of(row), text(f"{health.method}, {health.type}", MUTED), by="  ")),
        ("Error", text(health.error or "", BAD)),
        ("Incident", row.incident.evidence if row.incident else ""),
        ("Capture", f"{sender.capture} of the last day's expected writes" if sender.capture else ""),
    ]
    if sender.producer:
        return [*own, ("Last write", format_age(sender.last_at, now))]
    return [
        *own,
        ("Records", joined(*records, f"failed {health.parse_failures}")),
        ("Skipped", ", ".join(f"{count:,} {reason}" for reason, count in sorted(health.skipped.items()))),
        ("Passes", joined(f"last {format_age(health.last_pass_at, now)}", f"ended well {health.passes}")),
        ("Latency", joined(*latency, f"{health.clock_skews:,} with clock skew" if health.clock_skews else "")),
    ]


class SourceList(RowList[Sender]):
    title = "Sources"

    def __init__(self) -> None:
        super().__init__()
        self._hours = 0
        self._fit_grid(80)

    def on_resize(self) -> None:
        self._fit_grid(self.size.width)

    def _fit_grid(self, width: int) -> None:
        hours = 72 if width >= 170 else 48 if width >= 125 else 24
        if hours != self._hours:
            self._hours = hours
            self.columns = (
                Column("Source", least=14, keep_end=True),
                Column("State"),
                Column("Capture", right=True),
                Column(hour_axis(hours)),
                Column("Last seen", right=True, optional=True),
                Column("Method", optional=True),
                Column("Failed", right=True, optional=True),
                Column("Latency p95", right=True, optional=True),
                Column("Records", right=True, optional=True),
                Column("Good passes", right=True, optional=True),
                Column("Type", optional=True),
            )
            if self.is_mounted:
                self.start_over()

    def remarks(self) -> Sequence[Content]:
        return [GRID_KEY]

    def items(self, view: View) -> Sequence[Sender]:
        return list(senders(view, self._hours))

    def key(self, item: Sender) -> Hashable:
        return item.row.health.name, item.producer

    def copy_of(self, item: Sender) -> str:
        return item.producer or item.row.health.name

    def preview(self, view: View, item: Sender) -> list[Fact]:
        return sender_facts(item, view.now)

    def cells(self, item: Sender, now: int) -> Sequence[Content]:
        health, share = item.row.health, item.capture.share if item.capture else None
        shared = (
            text("└ ", MUTED) + text(item.producer) if item.producer else text(health.name),
            state_of(item.row),
            text(look.percent(share), MUTED if share is None else "" if share == 1 else f"bold {WARN}"),
            hour_grid(item.hours),
            text(format_age(item.last_at, now)),
        )
        if item.producer:
            return *shared, *[Content()] * (len(self.columns) - len(shared))
        p95, rate = health.latency_at(0.95), health.parse_failures.share
        return (
            *shared,
            text(health.method, MUTED),
            text(look.percent(rate), WARN if rate else MUTED),
            look.NOTHING if p95 is None else text(format_duration(p95)),
            text(f"{health.records:,}"),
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
