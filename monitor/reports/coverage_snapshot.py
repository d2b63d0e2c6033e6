"""Which tables counted at one moment, and what follows from them: groups, gaps and the change."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from collectors.model.names import is_path
from monitor.model.naming import family_of, schema_of
from monitor.queries.figures import Coverage, coverage_of
from monitor.queries.gaps import GapHead
from monitor.queries.graph import Graph
from monitor.queries.ratio import Ratio
from monitor.reconcile.results import Gap
from monitor.reports.model import CoverageChange, Group, WeekPoint

# Whether each counted table, or family, has lineage.
Standing = dict[str, bool]


class Stopped(Exception):
    """The service is shutting down."""


class _Entry(NamedTuple):
    name: str
    owner: str
    tally: Counter[str]
    open_gaps: int


class CoverageSnapshot:
    def __init__(self, graph: Graph, should_stop: Callable[[], bool]) -> None:
        self._view = graph.view
        self.gaps: dict[GapHead, Gap] = {}
        # By name, or by family: its newest table comes last, and alone counts.
        self._entries: dict[str, _Entry] = {}
        written = set()
        # Most tables have one of a few tallies.
        tallies: dict[frozenset[tuple[str, int]], Counter[str]] = {}
        for name, (report, _) in graph.everything(lambda name: not is_path(name)):
            if should_stop():
                raise Stopped
            if self._view.owner not in ("", report.owner):
                continue
            for gap in report.gaps:
                head = GapHead(name, gap.kind, gap.method or "", gap.source, gap.shares, report.owner, 0, gap.accepted)
                self.gaps[head] = gap
            key = (family_of(name) if report.verdict else None) or name
            if report.last_written_at is not None:
                written.add(key)
            elif graph.is_past and key in written:
                continue  # today's inventory also lists the family's later tables
            if report.verdict or report.open_gaps:
                tally = report.tally()
                tally = tallies.setdefault(frozenset(tally.items()), tally)
                # A pattern has gaps but no verdict, and may be spelled like a family.
                self._entries[key if report.verdict else f" {key}"] = _Entry(
                    name, report.owner, tally, len(report.open_gaps)
                )

    @property
    def open_gaps(self) -> list[GapHead]:
        return [gap for gap in self.gaps if not gap.is_accepted]

    def coverage_among(self, tables: Iterable[str]) -> Coverage:
        return _coverage(entry for name in tables if (entry := self._by_name.get(name)))

    @cached_property
    def _by_name(self) -> dict[str, _Entry]:
        return {entry.name: entry for entry in self._entries.values()}

    @property
    def coverage(self) -> Coverage:
        return _coverage(self._entries.values())

    @property
    def standing(self) -> Standing:
        ratios = ((key, coverage_of(entry.tally).tables) for key, entry in self._entries.items())
        return {key: bool(ratio.part) for key, ratio in ratios if ratio.total}

    def schemas(self) -> list[Group]:
        return self._groups(lambda entry: schema_of(entry.name))

    def owners(self) -> list[Group]:
        return self._groups(lambda entry: entry.owner)

    def _groups(self, group_of: Callable[[_Entry], str]) -> list[Group]:
        """Groups the tables. The groups with most tables that lack lineage come first."""
        members = defaultdict(list)
        for entry in self._entries.values():
            members[group_of(entry)].append(entry)
        groups = []
        for name, entries in members.items():
            coverage = _coverage(entries)
            if coverage.tables.total:
                groups.append(Group(name, coverage.tables, coverage.columns, sum(e.open_gaps for e in entries)))
        return sorted(groups, key=lambda one: (one.tables.part - one.tables.total, -one.open_gaps, one.name))


def _coverage(entries: Iterable[_Entry]) -> Coverage:
    total: Counter[str] = Counter()
    for entry in entries:
        total.update(entry.tally)
    return coverage_of(total)


def change_between(week_before: str, before: Standing, after: Standing) -> CoverageChange:
    def names(was: bool | None, became: bool | None) -> list[str]:
        return sorted(name for name in {*before, *after} if (before.get(name), after.get(name)) == (was, became))

    return CoverageChange(
        previous=WeekPoint(week_before, Ratio(sum(before.values()), len(before))),
        gained=names(False, True),
        lost=names(True, False),
        came_covered=names(None, True),
        came_uncovered=names(None, False),
        went_covered=names(True, None),
        went_uncovered=names(False, None),
    )
