"""Keeps the figures that cannot be worked out again once time has moved on."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from sqlalchemy import select

from collectors.times import DAY, HOUR, MINUTE
from monitor.config import Config
from monitor.queries import trends
from monitor.queries.view import View
from monitor.reports.archive import count_runs, watched_since, weekly_report
from monitor.reports.weeks import Week
from monitor.store import Store, rows
from monitor.store.history_tables import hourly_figures, week_reports

_GRACE = 2 * DAY
_recorded_at: WeakKeyDictionary[Store, int] = WeakKeyDictionary()


def record(store: Store, config: Config, now: int) -> None:
    """For the lock holder, after each refresh. It looks at the store at most once a minute."""
    if 0 <= now - _recorded_at.get(store, now + 1) < MINUTE:
        return
    _recorded_at[store] = now
    with store.read() as db:
        reading = trends.reading(View(db, config, now))
    with store.write() as db:
        rows.upsert(db, hourly_figures, [{"hour": now // HOUR, **reading._asdict()}], put=reading._fields)
    keep_weeks(store, config, now)


def keep_weeks(store: Store, config: Config, now: int) -> None:
    """Store the report of each week that linemon lived through, if nobody has asked for it by Wednesday.

    The service's schedule normally has, on a thread of its own, which leaves nothing to do here.
    """
    with store.read() as db:
        week = Week.containing(watched_since(db) or now, config.report.timezone)
        kept = set(db.scalars(select(week_reports.c.week)))
        missing = []
        while week.end + _GRACE <= now:
            if week.name not in kept and count_runs(db, week.start, week.end):
                missing.append(week)
            week = week.shifted(1)
    for week in missing:
        weekly_report(store, config, now, week)
