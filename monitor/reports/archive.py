"""Makes a week's report, and keeps a finished week's so that it outlives the records behind it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Table, delete, func, select

from collectors.model.digest import digest
from collectors.model.facts import Method
from monitor.config import Config
from monitor.model.errors import UsageError
from monitor.queries import alerts
from monitor.queries.gaps import GapKey
from monitor.queries.graph import Graph
from monitor.queries.ratio import Ratio
from monitor.queries.view import View
from monitor.reports import collection
from monitor.reports.coverage_snapshot import CoverageSnapshot, Standing, change_between
from monitor.reports.model import BlindPeriod, WeeklyReport, WeekPoint
from monitor.reports.redaction import redacted
from monitor.reports.weeks import Week
from monitor.reports.work import Work
from monitor.store import Store, rows
from monitor.store.codec import compress, decompress
from monitor.store.schema import runs, sources
from monitor.store.schema.history import week_reports, week_standings
from monitor.store.sources import expired_until

_TREND_WEEKS = 8


class _KeptReport(Struct):
    settings: int
    report: WeeklyReport


class _KeptStanding(Struct):
    settings: int
    standing: Standing
    # Release 1 did not keep the open gaps.
    gaps: list[GapKey] | None = None


def watched_since(db: Connection) -> int | None:
    """Gives the time at which linemon first ran on this store."""
    since: int | None = db.scalar(select(func.min(sources.c.first_seen_at)))
    return since


def _count_runs(db: Connection, start: int, end: int) -> int:
    return db.scalar(select(func.count()).where(runs.c.ended_at >= start, runs.c.ended_at < end)) or 0


def needs_runs_from(week: Week, config: Config) -> int:
    """Gives the time of the oldest run that a week's report needs: its own, and those of the window before its end."""
    return min(week.start, week.end - config.window)


def unkept_weeks(db: Connection, config: Config, ended_by: int) -> list[Week]:
    """Lists the weeks that ended while this store existed, have runs, and have no stored report."""
    week = Week.containing(watched_since(db) or ended_by, config.report.timezone)
    kept = set(db.scalars(select(week_reports.c.week)))
    found, expired = [], expired_until(db)
    while week.end <= ended_by:
        if week.name not in kept and needs_runs_from(week, config) >= expired and _count_runs(db, week.start, week.end):
            found.append(week)
        week = week.shifted(1)
    return found


def forget_outdated(db: Connection, config: Config) -> None:
    """Deletes the reports that later records or settings have overtaken, so that `unkept_weeks` lists them again."""
    expired = expired_until(db)
    week = Week.containing(max(watched_since(db) or 0, expired), config.report.timezone)
    query = select(week_reports, week_standings.c.runs.label("own_runs")).where(week_reports.c.week >= week.name)
    kept = {
        row.week: row for row in db.execute(query.join(week_standings, week_standings.c.week == week_reports.c.week))
    }
    while week.name <= max(kept, default=""):
        row = kept.get(week.name)
        if row and needs_runs_from(week, config) >= expired and (own := _count_runs(db, week.start, week.end)):
            has_more = own > row.own_runs or own + _count_runs(db, week.shifted(-1).start, week.start) > row.runs
            if has_more or decompress(row.body, _KeptReport).settings != _settings_of(config):
                db.execute(delete(week_reports).where(week_reports.c.week == week.name))
        week = week.shifted(1)


def _settings_of(config: Config) -> int:
    shaping = (config.window, config.roots, config.exclude, sorted(source.name for source in config.sources))
    return digest(repr((shaping, config.report.target, config.owners, str(config.report.timezone))))


def read_report(view: View, week: Week | None = None) -> WeeklyReport:
    """Gives a week's report.

    The default is the last finished week, or the week so far if there is no earlier one. Raises UsageError.
    """
    archive = _Archive(view, should_stop=lambda: False)
    return archive.report(week or archive.default_week)


def weekly_report(
    store: Store, config: Config, now: int, week: Week, should_stop: Callable[[], bool] = lambda: False
) -> WeeklyReport:
    """Makes the report, and stores it if the week is finished."""
    with store.read() as db:
        archive = _Archive(View(db, config, now), should_stop)
        report = archive.report(week)
    if archive.to_keep:
        with store.write() as db:
            for table, values in archive.to_keep:
                rows.upsert(db, table, [values], put=values.keys() - {"week"})
    return report


class _Archive:
    def __init__(self, view: View, should_stop: Callable[[], bool]) -> None:
        self._view = view
        self._should_stop = should_stop
        config = view.config
        self._this_week = Week.containing(view.now, config.report.timezone)
        self._first_week = Week.containing(self._first_known(), config.report.timezone)
        self._settings = _settings_of(config)
        self.to_keep: list[tuple[Table, dict[str, Any]]] = []

    def _first_known(self) -> int:
        """An inventory's write times go back years, to weeks of which no method can tell."""
        view = self._view
        flowing = [source.name for source in view.config.sources if source.method in (Method.HOOK, Method.LOG)]
        first_event = view.db.scalar(select(func.min(sources.c.first_event_at)).where(sources.c.name.in_(flowing)))
        return min(at for at in (first_event, watched_since(view.db), view.now) if at is not None)

    @property
    def default_week(self) -> Week:
        return self._this_week.shifted(-(self._first_week != self._this_week))

    def report(self, week: Week) -> WeeklyReport:
        if week.start > self._view.now:
            raise UsageError(f"--week: {week.name} has not begun; this week is {self._this_week.name}")
        if week == self._this_week:
            return self._compose(week, CoverageSnapshot(Graph(self._view), self._should_stop), self._view.now)
        kept = self._row(week_reports, week)
        if kept is None and week.start < self._first_week.start:
            raise UsageError(f"--week: there are no records of {week.name}; the first week is {self._first_week.name}")
        if self._has_expired(week):
            if kept is None:
                what = "report by owner" if self._view.owner else "report"
                raise UsageError(f"--week: the runs of {week.name} have expired, and no {what} of it was stored")
            return decompress(kept.body, _KeptReport).report
        # The change since the week before depends on that week's runs too.
        known_runs = _count_runs(self._view.db, week.shifted(-1).start, week.end)
        if kept and self._holds(kept.runs, known_runs, (body := decompress(kept.body, _KeptReport)).settings):
            return body.report
        report = self._compose(week, self._snapshot_at_end(week), week.end - 1)
        values = {"week": week.name, "runs": known_runs, "body": compress(_KeptReport(self._settings, report))}
        self.to_keep.append((week_reports, values))
        return report

    def _has_expired(self, week: Week) -> bool:
        return needs_runs_from(week, self._view.config) < expired_until(self._view.db)

    def _holds(self, runs_then: int, runs_now: int, settings_then: int) -> bool:
        """Late records and a changed config mend a week, but only until its first run expires."""
        return runs_now < runs_then or (runs_now == runs_then and settings_then == self._settings)

    def _row(self, table: Table, week: Week) -> Any:
        """What is stored is of all tables, and no use for one owner's report."""
        return (
            None if self._view.owner else self._view.db.execute(select(table).where(table.c.week == week.name)).first()
        )

    def _snapshot_at_end(self, week: Week) -> CoverageSnapshot:
        snapshot = CoverageSnapshot(Graph(self._view, week.end - 1), self._should_stop)
        tables = snapshot.coverage.tables
        values = {
            "week": week.name,
            "runs": _count_runs(self._view.db, week.start, week.end),
            "covered": tables.part,
            "total": tables.total,
            "body": compress(self._kept(snapshot)),
        }
        self.to_keep.append((week_standings, values))
        return snapshot

    def _kept(self, snapshot: CoverageSnapshot) -> _KeptStanding:
        return _KeptStanding(self._settings, snapshot.standing, [gap.key for gap in snapshot.open_gaps])

    def _standing(self, week: Week) -> _KeptStanding:
        if kept := self._row(week_standings, week):
            body = decompress(kept.body, _KeptStanding)
            known_runs = _count_runs(self._view.db, week.start, week.end)
            if self._has_expired(week) or self._holds(kept.runs, known_runs, body.settings):
                return body
        is_known = week.start >= self._first_week.start and not self._has_expired(week)
        return self._kept(self._snapshot_at_end(week)) if is_known else _KeptStanding(self._settings, {})

    def _earlier_points(self, week: Week) -> list[WeekPoint]:
        names = [week.shifted(-back).name for back in range(2, _TREND_WEEKS) if not self._view.owner]
        query = select(week_standings.c.week, week_standings.c.covered, week_standings.c.total)
        found = self._view.db.execute(query.where(week_standings.c.week.in_(names)).order_by("week"))
        return [WeekPoint(name, Ratio(covered, total)) for name, covered, total in found if total]

    def _compose(self, week: Week, snapshot: CoverageSnapshot, at: int) -> WeeklyReport:
        view, config, coverage = self._view, self._view.config, snapshot.coverage
        before = self._standing(week.shifted(-1))
        change = change_between(week.shifted(-1).name, before.standing, snapshot.standing) if before.standing else None
        work = Work(view, snapshot, None if week == self._this_week else at)
        points = [*([change.previous] if change else []), WeekPoint(week.name, coverage.tables)]
        until = min(view.now, week.end)
        incidents = collection.incident_lines(view, week.start, until)
        blind = [BlindPeriod(*pair) for pair in alerts.blind_stretches(view, week.start, until)]
        since = watched_since(view.db)
        report = WeeklyReport(
            week=week.name,
            timezone=str(week.zone),
            starts_at=week.start,
            ends_at=week.end,
            judged_at=at,
            is_finished=week != self._this_week,
            window_ms=config.window,
            target=config.report.target,
            has_inventory=any(source.method is Method.INVENTORY for source in config.sources),
            watched_from_at=max(since, week.start) if since is not None and since <= at else None,
            coverage=coverage,
            open_gaps=len(snapshot.open_gaps),
            change=change,
            trend=[*self._earlier_points(week), *points],
            schemas=snapshot.schemas(),
            owners=snapshot.owners(),
            incidents=incidents,
            blind_stretches=blind,
            blind_ms=sum(one.ended_at - one.started_at for one in blind),
            outage_ms=collection.outage_time(incidents, week.start, until),
            sources=list(collection.source_lines(view, week.start, at)),
            failure_groups=list(collection.failure_lines(view, week.start, at)),
            fixes=work.fixes(),
            asks=work.asks(),
            gaps=list(work.gaps(None if before.gaps is None else set(before.gaps), week.start, at)),
            owner=view.owner,
        )
        return redacted(report)
