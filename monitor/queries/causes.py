"""Groups gaps by their cause: an incident, a group of failures, or a source, job, file or variable that they share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import func, or_, select

from collectors.model.digest import digest
from monitor.model.errors import UsageError
from monitor.model.incidents import LOSSES, AlertKind, Incident
from monitor.model.words import counted
from monitor.queries import alerts
from monitor.queries.failures import short_id
from monitor.queries.gaps import GapHead, GapRow, gap_heads, gaps_on
from monitor.queries.owners import commonest_first
from monitor.queries.reach import Group, ReachCache, downstream_reach, reach_for_ranking
from monitor.queries.view import View
from monitor.reconcile.results import GapKind
from monitor.store import incidents as stored
from monitor.store import rows
from monitor.store.datasets import id_of
from monitor.store.schema import failures

_GRAVITY = {kind.value: rank for rank, kind in enumerate(GapKind)}
_UNREPORTED = (GapKind.METHOD_MISSING, GapKind.MISSED_RUNS)
_UNTRACED = (GapKind.NO_LINEAGE, GapKind.MISSING_COLUMNS)
_SUMMED_AT_ONCE = 200
_MEASURED_TOGETHER = 50


@dataclass(eq=False)
class Cause:
    # It stays the same for as long as the cause lasts.
    id: str
    # This is what its gaps share, such as "job nightly". It is empty for a gap that stands alone.
    shared: str
    gaps: list[GapHead]
    incident: Incident | None = None
    # This counts the other tables that its tables feed. Until it is measured, it counts their direct readers.
    reach: int = 0
    is_measured: bool = False

    @cached_property
    def tables(self) -> Group:
        return Group(gap.table for gap in self.gaps)

    @property
    def subject(self) -> str:
        """Names it in a few words."""
        return self.gaps[0].table if len(self.tables) == 1 and not self.incident else self.shared

    @property
    def kind(self) -> str:
        return self.incident.kind if self.incident else min((gap.kind for gap in self.gaps), key=_GRAVITY.__getitem__)

    @property
    def label(self) -> str:
        """Gives its kind, with the method at fault if there is one."""
        methods = {gap.method for gap in self.gaps}
        return (
            f"{self.kind} ({methods.pop()})" if len(methods) == 1 and all(methods) and not self.incident else self.kind
        )

    @property
    def owners(self) -> list[str]:
        """Those with the most of its gaps come first."""
        return commonest_first(gap.owner for gap in self.gaps)

    @property
    def first_seen_at(self) -> int:
        return self.incident.since if self.incident else min(gap.first_seen_at for gap in self.gaps)

    @property
    def is_accepted(self) -> bool:
        return all(gap.is_accepted for gap in self.gaps)

    def what(self, example: GapRow) -> str:
        """`example` is the gap of its table that reaches furthest."""
        if self.incident:
            return self.incident.evidence
        return example.gap.detail if len(self.tables) == 1 else f"as on {example.table}: {example.gap.detail}"

    def fix(self, example: GapRow) -> str:
        if self.incident and self.incident.impact.next_step:
            return self.incident.impact.next_step
        if self.id.startswith("failure-"):
            return f"Mend the {self.shared}, or the source's `dialect`; `linemon failures` shows the SQL and the place."
        return example.gap.fix

    def size(self) -> str:
        return counted(len(self.tables), "table")


class CauseFinder:
    """Knows the incidents and failures of one moment."""

    def __init__(self, view: View, at: int | None = None) -> None:
        self._view = view
        self._at = view.now if at is None else at
        known = alerts.incidents(replace(view, owner=""), resolved=at is not None, since=at)
        self._outages = [
            (one, stored.tables_hit(view.db, one.id, self._at))
            for one in known
            if one.kind in LOSSES and (at is None or one.since <= at)
        ]

    def grouped(self, gaps: Iterable[GapHead]) -> list[Cause]:
        causes: dict[str, Cause] = {}
        for gap in gaps:
            id, shared, incident = self.cause_of(gap)
            if id not in causes:
                causes[id] = Cause(id, shared, [], incident)
            causes[id].gaps.append(gap)
        return list(causes.values())

    def cause_of(self, gap: GapHead) -> tuple[str, str, Incident | None]:
        table = id_of(gap.table)
        for incident, tables in self._outages:
            if _follows_from(gap, incident, is_hit=table in tables):
                return f"incident-{incident.id}", incident.culprit, incident
        for source, cause in self._failed.get(table, ()):
            if gap.kind in _UNTRACED or (gap.kind in _UNREPORTED and gap.source == source):
                return f"failure-{short_id(cause)}", f"parse failure {short_id(cause)} of {source}", None
        # Gaps of different kinds need different fixes, even if they come from one job.
        return short_id(digest(f"{gap.kind} {gap.method} {gap.shares or gap.table}")), gap.shares, None

    @cached_property
    def _failed(self) -> dict[int, list[tuple[str, int]]]:
        """Maps a table to the sources and causes of its failed records, the commonest first."""
        view, keys = self._view, (failures.c.dataset_id, failures.c.source_id, failures.c.cause)
        is_recent = or_(failures.c.unit.is_not(None), failures.c.at.between(self._at - view.config.window, self._at))
        query = select(*keys).where(failures.c.dataset_id.is_not(None), failures.c.source_id.in_(view.source_names))
        query = query.where(is_recent).group_by(*keys).order_by(func.count().desc(), failures.c.cause)
        found = defaultdict(list)
        for table, source_id, cause in view.db.execute(query):
            found[table].append((view.source_names[source_id], cause))
        return found


def _follows_from(gap: GapHead, incident: Incident, *, is_hit: bool) -> bool:
    is_its_source = gap.source == incident.source
    if incident.kind is AlertKind.COLLECTOR_FAILING and is_its_source and gap.kind == GapKind.MISSED_RUNS:
        return True
    if not is_hit:
        return False
    if incident.kind is AlertKind.LINEAGE_HOLLOW and (is_its_source or gap.kind in _UNTRACED):
        return True
    # Partitions that no run was under way for are those of the runs that it did not report.
    is_of_no_run = gap.kind == GapKind.MISSING_PARTITIONS and not gap.shares
    return gap.kind == GapKind.NO_LINEAGE or is_of_no_run or (is_its_source and gap.kind in _UNREPORTED)


def ranked(
    view: View, causes: Sequence[Cause], cache: ReachCache | None = None, most: int | None = None
) -> list[Cause]:
    """Puts first those that touch the most tables: their own, and all that these feed."""
    reach = (cache or ReachCache()).of(view, {cause.tables for cause in causes}, most)
    for cause in causes:
        cause.reach, cause.is_measured = reach[cause.tables]
    return sorted(
        causes, key=lambda one: (-one.reach - len(one.tables), not one.incident, _GRAVITY.get(one.kind, 0), one.gaps[0])
    )


def cause_named(view: View, id: str, *, accepted: bool = False) -> Cause:
    """Finds the cause whose id is or begins so. Raises UsageError."""
    causes = CauseFinder(view).grouped(gap_heads(view, accepted=accepted))
    wanted = id.strip().lower()
    found = [one for one in causes if one.id == wanted] or [one for one in causes if one.id.startswith(wanted)]
    if len(found) != 1 or not wanted:
        raise UsageError(f'{"several causes have" if found else "no cause has"} the id "{id}"; see `linemon gaps`')
    return found[0]


class CauseSummary(NamedTuple):
    """A cause, with its gaps in order of their tables' reach, and the first of them whole."""

    cause: Cause
    gaps: list[GapHead]
    example: GapRow

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(gap.table for gap in self.gaps))


def summaries(view: View, causes: Iterable[Cause]) -> Iterator[CauseSummary]:
    for some in rows.batched(causes, _SUMMED_AT_ONCE):
        large = [cause for cause in some if len(cause.tables) > _MEASURED_TOGETHER]
        small = (cause for cause in some if 1 < len(cause.tables) <= _MEASURED_TOGETHER)
        reach = {name: count for cause in large for name, count in reach_for_ranking(view, cause.tables).items()}
        reach |= downstream_reach(view, (table for cause in small for table in cause.tables))
        ordered = [furthest_gaps_first(cause.gaps, reach) for cause in some]
        whole = gaps_on(view, (gaps[0].table for gaps in ordered))
        for cause, gaps in zip(some, ordered, strict=True):
            if example := whole.get(gaps[0].key):
                yield CauseSummary(cause, gaps, example)


def furthest_gaps_first(gaps: Iterable[GapHead], reach: Mapping[str, int]) -> list[GapHead]:
    return sorted(gaps, key=lambda gap: (-reach.get(gap.table, 0), _GRAVITY[gap.kind], gap))
