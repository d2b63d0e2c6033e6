"""The report's phrases, which its HTML and Markdown share."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

from collectors.model.facts import Method
from collectors.model.times import HOUR, MINUTE, format_duration, to_datetime
from monitor.model.incidents import REACH_LIMIT
from monitor.model.words import counted, listed
from monitor.queries.ratio import Ratio, summed
from monitor.reconcile.results import Verdict
from monitor.reports.model import BlindPeriod, Fix, IncidentLine, SourceLine, WeeklyReport

# Mail clients cut off a long page.
_MOST_INCIDENTS = 12
_MOST_STRETCHES = 5
_METHODS = {"static": "Static SQL", "hook": "Engine hooks", "log": "Logs"}
_LEFT_OUT = {
    Verdict.ROOT: "fed from outside",
    Verdict.DORMANT: "not written lately",
    Verdict.PENDING: "only just written",
    Verdict.UNKNOWN: "of which nothing is known",
}


def percent(ratio: Ratio) -> str:
    return str(ratio).rpartition("(")[2].rstrip(")") if ratio.total else "–"


def of(ratio: Ratio) -> str:
    return f"{ratio.part:,} of {ratio.total:,}"


def span(millis: float | None) -> str:
    return "–" if millis is None else format_duration(millis)


def hours(millis: int) -> str:
    return f"{millis / HOUR:,.1f} h" if millis >= HOUR or not millis else f"{math.ceil(millis / MINUTE)} min"


def titled(kind: str) -> str:
    return kind.replace("_", " ").capitalize().replace("sql", "SQL")


def headed(incident: IncidentLine) -> str:
    culprit = f"{incident.source} ({incident.producer})" if incident.producer else incident.source
    return f"{titled(incident.kind)}: {culprit}" if culprit else titled(incident.kind)


def failure_rate(source: SourceLine) -> str:
    share = Ratio(source.failures, source.records).share
    return f"{source.failures:,}" + (f" ({max(share, 0.001):.1%})" if share else "")


def gain(fix: Fix) -> list[str]:
    gains = ((fix.tables_gained, "table"), (fix.columns_gained, "column"), (fix.partitions_gained, "partition"))
    parts = [f"+{counted(count, noun)}" for count, noun in gains if count]
    if fix.downstream:
        is_least = fix.downstream >= REACH_LIMIT or (len(fix.tables) > 1 and not fix.cause)
        parts.append(f"feeds {'at least ' * is_least}{counted(fix.downstream, 'table')}")
    return parts or [f"closes {counted(len(fix.tables), 'gap')}"]


class Wording:
    def __init__(self, report: WeeklyReport) -> None:
        self._report = report
        self._zone = ZoneInfo(report.timezone)

    def _local(self, at: int) -> datetime:
        return to_datetime(at).astimezone(self._zone)

    def time(self, at: int) -> str:
        local = self._local(at)
        return f"{local:%a} {local.day} {local:%b %H:%M}"

    @property
    def title(self) -> str:
        owner = self._report.owner and f", for {self._report.owner}"
        return f"Lineage report, {self._report.week}" + ("" if self._report.is_finished else " so far") + owner

    @property
    def period(self) -> str:
        report = self._report
        first, last = self._local(report.starts_at), self._local(report.judged_at)
        days = f"{first:%A} {first.day} {first:%B} to {last:%A} {last.day} {last:%B %Y}"
        if report.is_finished:
            return f"The finished week, {days} ({report.timezone})."
        return f"The week so far, {days}, {last:%H:%M} ({report.timezone})."

    @property
    def headline(self) -> str:
        tables = self._report.coverage.tables
        return (
            f"{of(tables)} tables have lineage ({percent(tables)})" if tables.total else "No written table is on record"
        )

    @property
    def shortfall(self) -> int:
        tables = self._report.coverage.tables
        return max(math.ceil(round(self._report.target * tables.total, 6)) - tables.part, 0)

    @property
    def against_target(self) -> str:
        target = f"target of {self._report.target * 100:g}%"
        if not self._report.coverage.tables.total:
            return f"Nothing to hold against the {target}."
        return (
            f"{counted(self.shortfall, 'table')} short of the {target}." if self.shortfall else f"Meets the {target}."
        )

    @property
    def against_last_week(self) -> str:
        change, share = self._report.change, self._report.coverage.tables.share
        if change is None:
            return "There is no earlier week to compare with."
        before = change.previous.tables
        if share is None:
            return f"Last week: {before}."
        points = 100 * (share - (before.share or 0))
        if abs(points) < 0.05:
            return f"Level with last week's {before}."
        return f"{'Up' if points > 0 else 'Down'} {abs(points):.1f} points from last week's {before}."

    @property
    def changes(self) -> list[tuple[str, int, int, list[str]]]:
        """What happened, what it added to the tables with lineage and to all that count, and to which tables."""
        change = self._report.change
        if change is None:
            return []
        kinds = (
            ("Gained lineage", 1, 0, change.gained),
            ("Lost lineage", -1, 0, change.lost),
            ("Came, with lineage", 1, 1, change.came_covered),
            ("Came, without lineage", 0, 1, change.came_uncovered),
            ("Went, with lineage", -1, -1, change.went_covered),
            ("Went, without lineage", 0, -1, change.went_uncovered),
        )
        return [(what, part * len(names), total * len(names), names) for what, part, total, names in kinds if names]

    @property
    def methods(self) -> list[tuple[str, Ratio]]:
        coverage = self._report.coverage
        used = {source.method for source in self._report.sources}
        each = [
            (_METHODS[method], ratio) for method, ratio in coverage.by_method.items() if ratio.part or method in used
        ]
        return [*each, ("Two or more", coverage.confirmed)]

    @property
    def capture(self) -> list[tuple[str, Ratio]]:
        """Gives each hook and log, and below it those of its producers that missed writes."""
        lines = []
        for source in (source for source in self._report.sources if source.capture):
            lines.append((source.name, summed(source.capture.values())))
            lacking = [(by, ratio) for by, ratio in source.capture.items() if by and ratio.part < ratio.total]
            lines += [(f"{source.name} ({by})", ratio) for by, ratio in lacking if len(source.capture) > 1]
        return lines

    @property
    def counting(self) -> str:
        report = self._report
        left_out = [f"{count:,} {why}" for key, why in _LEFT_OUT.items() if (count := report.coverage.verdicts[key])]
        when = "the week's end" if report.is_finished else "this report"
        return (
            f"A table counts if it was written in the {format_duration(report.window_ms)} before {when}, or longer "
            "ago if it is written less often. A view counts too, and a family of dated tables counts once."
            + (f" Not counted: {listed(left_out)}." if left_out else "")
        )

    @property
    def caveat(self) -> str:
        if self._report.has_inventory:
            return ""
        return "There is no inventory, so only tables that a method saw are counted: true coverage may be lower."

    @property
    def watch(self) -> str:
        report = self._report
        if report.watched_from_at is None:
            return "linemon was not running in this week and read its records later, so incidents may have gone unseen."
        late = f"linemon first ran on {self.time(report.watched_from_at)}. " * (
            report.watched_from_at > report.starts_at
        )
        blind = f"Blind hours, with the monitor itself down: {hours(report.blind_ms) if report.blind_ms else 'none'}."
        return late + blind + f" A source was losing lineage for {hours(report.outage_ms)}." * bool(report.outage_ms)

    @property
    def incidents(self) -> list[IncidentLine]:
        worst = sorted(self._report.incidents, key=lambda one: (one.severity != "critical", -one.duration_ms))
        return sorted(worst[:_MOST_INCIDENTS], key=lambda one: one.since)

    @property
    def blind_stretches(self) -> list[BlindPeriod]:
        longest = sorted(self._report.blind_stretches, key=lambda one: one.started_at - one.ended_at)
        return sorted(longest[:_MOST_STRETCHES], key=lambda one: one.started_at)

    @property
    def incidents_left_out(self) -> str:
        report = self._report
        count = len(report.incidents) + len(report.blind_stretches) - len(self.incidents) - len(self.blind_stretches)
        return f"And {count:,} more, shorter or less severe. The CSV has them all." if count else ""

    @property
    def latency_note(self) -> str:
        note = "Latency runs from a statement's end until linemon has stored it."
        if any(source.method == Method.STATIC for source in self._report.sources):
            note = f"A repository's records are its statements. {note}"
        if all(source.latency_p50_ms is None for source in self._report.sources):
            return f"{note} None was measured, as records that are read long after the fact are left out."
        return note

    @property
    def no_failure_groups(self) -> str:
        if self._report.owner:
            return "No failure of these tables waits to be looked at."
        if failed := sum(source.failures for source in self._report.sources):
            return f"{counted(failed, 'record')} failed to parse, all of causes that were set aside as known."
        return "No record failed to parse."

    def lasted(self, incident: IncidentLine) -> str:
        start = self.time(incident.since)
        if incident.resolved_at is not None:
            return f"{start} to {self.time(incident.resolved_at)}"
        still = "open at the week's end" if self._report.is_finished else "still open"
        return f"Since {start}, {still}"

    def place_in_week(self, start: int, end: int | None) -> tuple[float, float]:
        """Where a stretch begins and how long it is, in percent of the week."""
        report = self._report
        left, right = (
            100 * (max(at, report.starts_at) - report.starts_at) / (report.ends_at - report.starts_at)
            for at in (start, end or report.judged_at)
        )
        width = max(right - left, 0.6)
        return min(left, 100 - width), width
