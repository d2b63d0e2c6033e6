"""Which tables counted at one moment, and what follows from them: groups, the change, and the best fixes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from monitor.model.naming import family_of, schema_of
from monitor.queries.figures import Coverage, coverage_of
from monitor.queries.graph import Graph
from monitor.queries.lineage import downstream_reach
from monitor.queries.ratio import Ratio
from monitor.reconcile.results import Gap, GapKind
from monitor.reports.model import CoverageChange, Fix, Group, WeekPoint

_MOST_FIXES = 10
# These gaps have their cause in a source, so that one fix mends them on many tables.
_SHARED_CAUSES = (GapKind.METHOD_MISSING, GapKind.MISSED_RUNS)

# Whether each counted table, or family, has lineage.
Standing = dict[str, bool]


class Stopped(Exception):
    """The service is shutting down."""


class _Entry(NamedTuple):
    name: str
    owner: str
    tally: Counter[str]
    open_gaps: list[Gap]


class CoverageSnapshot:
    def __init__(self, graph: Graph, should_stop: Callable[[], bool]) -> None:
        self._view = graph.view
        self.open_gaps = 0
        # By name, or by family: its newest table comes last, and alone counts.
        self._entries: dict[str, _Entry] = {}
        written = set()
        # Most tables have one of a few tallies.
        tallies: dict[frozenset[tuple[str, int]], Counter[str]] = {}
        for name, (report, _) in graph.everything(paths=False):
            if should_stop():
                raise Stopped
            self.open_gaps += len(report.open_gaps)
            key = (family_of(name) if report.verdict else None) or name
            if report.last_written_at is not None:
                written.add(key)
            elif graph.is_past and key in written:
                continue  # today's inventory also lists the family's later tables
            if report.verdict or report.open_gaps:
                owner = self._view.config.owner_of(name, report.owner)
                tally = report.tally()
                tally = tallies.setdefault(frozenset(tally.items()), tally)
                # A pattern has gaps but no verdict, and may be spelled like a family.
                self._entries[key if report.verdict else f" {key}"] = _Entry(name, owner, tally, report.open_gaps)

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
                groups.append(Group(name, coverage.tables, coverage.columns, sum(len(e.open_gaps) for e in entries)))
        return sorted(groups, key=lambda one: (one.tables.part - one.tables.total, -one.open_gaps, one.name))

    def fixes(self) -> list[Fix]:
        """Ranks fixes by the tables that each would add to coverage, then by the tables whose lineage depends on it."""
        gapped = [entry for entry in self._entries.values() if entry.open_gaps]
        reach = downstream_reach(self._view, (entry.name for entry in gapped))
        causes = defaultdict(list)
        for entry in sorted(gapped, key=lambda entry: (-reach[entry.name], entry.name)):
            for gap in entry.open_gaps:
                causes[gap.kind, gap.method, gap.fix, "" if gap.kind in _SHARED_CAUSES else entry.name].append(
                    (entry, gap)
                )
        fixes = [_fix(found, reach) for found in causes.values()]
        fixes.sort(key=_by_gain)
        return fixes[:_MOST_FIXES]


def _by_gain(fix: Fix) -> tuple[int, int, int, int, list[str], str]:
    touched = len(fix.tables) + fix.downstream
    return -fix.tables_gained, -touched, -fix.columns_gained, -fix.partitions_gained, fix.tables, fix.kind


def _coverage(entries: Iterable[_Entry]) -> Coverage:
    total: Counter[str] = Counter()
    for entry in entries:
        total.update(entry.tally)
    return coverage_of(total)


def _fix(found: list[tuple[_Entry, Gap]], reach: Mapping[str, int]) -> Fix:
    first, gap = found[0]
    coverage = _coverage(entry for entry, _ in found)

    def lacking(ratio: Ratio, *mended_by: GapKind) -> int:
        return ratio.total - ratio.part if gap.kind in mended_by else 0

    return Fix(
        kind=gap.kind,
        tables=[entry.name for entry, _ in found],
        detail=gap.detail,
        fix=gap.fix,
        owners=sorted({entry.owner for entry, _ in found} - {""}),
        tables_gained=lacking(coverage.tables, GapKind.NO_LINEAGE),
        columns_gained=lacking(coverage.columns, GapKind.NO_LINEAGE, GapKind.MISSING_COLUMNS),
        partitions_gained=lacking(coverage.partitions, GapKind.NO_LINEAGE, GapKind.MISSING_PARTITIONS),
        downstream=reach[first.name],
    )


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
