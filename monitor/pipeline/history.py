"""Keeps the figures that cannot be worked out again once time has moved on."""

from weakref import WeakKeyDictionary

from sqlalchemy import select

from collectors.model.times import DAY, HOUR, MINUTE
from monitor.config import Config
from monitor.queries import trends
from monitor.queries.view import View
from monitor.reports.archive import unkept_weeks, weekly_report
from monitor.store import Store, rows
from monitor.store.schema.history import hourly_figures

# For a week's last records to come.
_GRACE = 2 * DAY
_recorded_at: WeakKeyDictionary[Store, int] = WeakKeyDictionary()


def record(store: Store, config: Config, now: int) -> None:
    """Stores this hour's figures.

    The leader calls it after each refresh, and it looks at the store at most once a minute.
    """
    if 0 <= now - _recorded_at.get(store, now + 1) < MINUTE:
        return
    _recorded_at[store], hour = now, now // HOUR
    with store.read() as db:
        # A clock that is behind must not rewrite an hour that is over.
        if db.scalar(select(hourly_figures.c.hour).where(hourly_figures.c.hour.between(hour + 1, hour + 24)).limit(1)):
            return
        reading = trends.reading(View(db, config, now))
    with store.write() as db:
        rows.upsert(db, hourly_figures, [{"hour": hour, **reading._asdict()}], put=reading._fields)


def keep_weeks(store: Store, config: Config, now: int) -> None:
    """Stores finished weeks' reports, for those who only run `collect`.

    It takes minutes on a large platform, so the service has a thread for it.
    """
    with store.read() as db:
        unkept = unkept_weeks(db, config, now - _GRACE)
    for week in unkept:
        weekly_report(store, config, now, week)
