"""The week's news, with which every form of the report leads."""

from collections import Counter
from typing import Literal, NamedTuple

from monitor.model.words import counted, first_few
from monitor.queries.ratio import Ratio
from monitor.reports.model import Fix, GapLine, GapStatus, IncidentLine, WeeklyReport
from monitor.reports.wording import Wording, headed, hours, titled

# So many fit on the first printed page.
_INCIDENTS, _CAPTURES, _ASKS = 3, 4, 4


class Ask(NamedTuple):
    who: str
    about: str
    what: str


class GapCount(NamedTuple):
    status: str
    gaps: int
    tables: str


class News:
    def __init__(self, report: WeeklyReport) -> None:
        self._report = report
        self._words = Wording(report)
        self._critical = [one for one in report.incidents if one.severity == "critical"]
        self._open = [one for one in report.incidents if one.resolved_at is None]

    @property
    def mood(self) -> Literal["bad", "wary", "good"]:
        if any(one.resolved_at is None for one in self._critical):
            return "bad"
        is_known = self._report.coverage.tables.total and self._report.watched_from_at is not None
        return "wary" if self._critical or self._open or self._words.shortfall or not is_known else "good"

    @property
    def headline(self) -> str:
        report = self._report
        if still := sum(one.resolved_at is None for one in self._critical):
            when = "open at the week's end" if report.is_finished else "still open"
            return f"{counted(still, 'critical incident')}, {when}"
        if self._critical:
            return (
                f"{counted(len(self._critical), 'critical incident')}: lineage was lost for {hours(report.outage_ms)}"
            )
        if report.incidents:
            return f"{counted(len(report.incidents), 'warning')}, and no critical incident"
        return "No incident" if report.watched_from_at is not None else "Incidents were not watched"

    @property
    def incidents(self) -> list[IncidentLine]:
        def urgency(one: IncidentLine) -> tuple[bool, bool, int]:
            return one.severity != "critical", one.resolved_at is not None, -one.duration_ms

        return sorted(self._report.incidents, key=urgency)[:_INCIDENTS]

    @property
    def capture(self) -> list[tuple[str, Ratio]]:
        """The worst come first."""
        return sorted(self._words.capture, key=lambda line: line[1].share or 0)[:_CAPTURES]

    @property
    def asks(self) -> list[Ask]:
        return self._all_asks[:_ASKS]

    @property
    def later_asks(self) -> list[Ask]:
        return self._all_asks[_ASKS:]

    @property
    def _all_asks(self) -> list[Ask]:
        urgent = sorted((one for one in self._open if one.next_step), key=lambda one: one.severity != "critical")
        asks = [Ask(_who(one.owners), headed(one), one.next_step) for one in urgent]
        # A report that release 1 stored has only fixes.
        fixes = self._report.asks or self._report.fixes
        said = {ask.what for ask in asks}
        return asks + [Ask(_who(fix.owners), _about(fix), fix.fix) for fix in fixes if fix.fix not in said]

    @property
    def gaps(self) -> list[GapCount]:
        if self._report.gaps is None:
            return []
        by_status: dict[GapStatus, list[GapLine]] = {status: [] for status in GapStatus}
        # The oldest come first, and of those the ones whose cause has the most gaps.
        sizes = Counter(gap.cause for gap in self._report.gaps)
        for gap in sorted(self._report.gaps, key=lambda gap: (gap.first_seen_at or 0, -sizes[gap.cause])):
            by_status[gap.status].append(gap)
        return [
            GapCount(titled(status), len(gaps), first_few(list(dict.fromkeys(gap.table for gap in gaps)), most=5))
            for status, gaps in by_status.items()
        ]

    @property
    def gaps_in_brief(self) -> str:
        return ", ".join(f"{one.gaps:,} {one.status.lower()}" for one in self.gaps if one.gaps)


def _who(owners: list[str]) -> str:
    return first_few(owners, most=5) or "No owner"


def _about(fix: Fix) -> str:
    return f"{titled(fix.kind)} on {first_few(fix.tables, most=2)}"
