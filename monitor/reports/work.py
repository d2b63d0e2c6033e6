"""What a week leaves to do: its gaps, and the fixes that would gain most."""

from collections.abc import Collection, Iterator

from monitor.queries.causes import Cause, CauseFinder, furthest_gaps_first, ranked
from monitor.queries.gaps import GapKey, GapRow, gap_heads
from monitor.queries.ratio import Ratio
from monitor.queries.reach import reach_for_ranking
from monitor.queries.view import View
from monitor.reconcile.results import GapKind
from monitor.reports.coverage_snapshot import CoverageSnapshot
from monitor.reports.model import Fix, GapLine, GapStatus

_MOST_FIXES = 10
_MOST_ASKS = 30


class Work:
    """`at` is the end of a finished week, or None for now."""

    def __init__(self, view: View, snapshot: CoverageSnapshot, at: int | None) -> None:
        self._view = view
        self._snapshot = snapshot
        self._finder = CauseFinder(view, at)
        # The sort is stable, so causes that add as many tables to coverage stay in order of their reach.
        causes = ranked(view, self._finder.grouped(snapshot.open_gaps))
        self._causes = sorted(causes, key=lambda cause: -self._gain(cause, "tables"))

    def fixes(self) -> list[Fix]:
        return [self._fix(cause) for cause in self._causes[:_MOST_FIXES]]

    def asks(self) -> list[Fix]:
        """Gives each owner's first fix, and the first of the tables that have no owner."""
        firsts = {owner: cause for cause in reversed(self._causes) for owner in cause.owners or [""]}
        asked = set(firsts.values())
        return [self._fix(cause) for cause in [one for one in self._causes if one in asked][:_MOST_ASKS]]

    def gaps(self, before: Collection[GapKey] | None, start: int, end: int) -> Iterator[GapLine]:
        """`before` are the gaps that were open when the week began, if that is known."""
        first_seen = {gap.key: gap.first_seen_at for gap in gap_heads(self._view, accepted=True)}
        for gap in self._snapshot.gaps:
            since = first_seen.get(gap.key)
            is_old = gap.key in before if before is not None else since is not None and since < start
            yield GapLine(
                **gap.key._asdict(),
                status=GapStatus.ACCEPTED if gap.is_accepted else GapStatus.AGEING if is_old else GapStatus.NEW,
                owner=gap.owner,
                cause=self._finder.cause_of(gap)[0],
                # A gap that was judged later than it opened has no true first time.
                first_seen_at=since if since is not None and since <= (start if is_old else end) else None,
            )
        for key in sorted(set(before or ()) - {gap.key for gap in self._snapshot.gaps}):
            yield GapLine(**key._asdict(), status=GapStatus.CLOSED)

    def _gain(self, cause: Cause, level: str) -> int:
        mended_by = {"columns": GapKind.MISSING_COLUMNS, "partitions": GapKind.MISSING_PARTITIONS}.get(level)
        mended = {gap.table for gap in cause.gaps if gap.kind in (GapKind.NO_LINEAGE, mended_by)}
        if not mended:
            return 0
        ratio: Ratio = getattr(self._snapshot.coverage_among(mended), level)
        return ratio.total - ratio.part

    def _fix(self, cause: Cause) -> Fix:
        gaps = furthest_gaps_first(cause.gaps, reach_for_ranking(self._view, cause.tables))
        example = GapRow(gaps[0].table, self._snapshot.gaps[gaps[0]], 0)
        return Fix(
            kind=example.gap.kind,
            tables=list(dict.fromkeys(gap.table for gap in gaps)),
            detail=example.gap.detail,
            fix=cause.fix(example),
            owners=cause.owners,
            tables_gained=self._gain(cause, "tables"),
            columns_gained=self._gain(cause, "columns"),
            partitions_gained=self._gain(cause, "partitions"),
            downstream=cause.reach,
            cause=cause.id,
            subject=cause.subject,
        )
