"""The sweep that bounds the store. It is for the lock holder, and goes in short transactions."""

import time
from collections.abc import Callable, Iterator

from sqlalchemy import Column, ColumnElement, Connection, func, select

from collectors.model.facts import Method
from collectors.model.times import DAY, WEEK
from monitor.config import Config
from monitor.model.activity import KEPT_FOR
from monitor.model.clock import Clock
from monitor.reports.archive import forget_outdated, needs_runs_from, unkept_weeks
from monitor.store import Store, activity, elapsed, expiry, histories, rollups, rows, schema, sources, streams
from monitor.store.schema import actors, datasets, failures, partial_runs, raw_blocks, seen

_SWEPT_AT = "swept_at"
_DATASETS = 400
_ROWS = 5000
_BLOCKS = 100
_PAGES = 2000
_SLICE_SECONDS = 0.25
_REST_SECONDS = 600.0


def sweep(store: Store, config: Config, now: int) -> None:
    for _ in _steps(store, config, now):
        pass


class Sweeper:
    """Sweeps a slice at a time, between the service's other work."""

    def __init__(self, store: Store, config: Config, clock: Clock) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._steps: Iterator[None] | None = None
        self._rests_until = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if self._steps is None and now >= self._rests_until:
            self._steps = _steps(self._store, self._config, self._clock())
            self._rests_until = now + _REST_SECONDS
        for _ in self._steps or ():
            if time.monotonic() > now + _SLICE_SECONDS:
                return
        self._steps = None


def _steps(store: Store, config: Config, now: int) -> Iterator[None]:
    kept = config.retention
    with store.read() as db:
        is_swept = (rows.get_mark(db, _SWEPT_AT) or 0) // DAY == now // DAY
        raw_horizon = elapsed.horizon(db, now, kept.raw)
        old_blocks = _stored_before(db, raw_blocks.c.stored_at, raw_horizon, now)
        old_parts = _stored_before(db, partial_runs.c.updated_at, raw_horizon, now)
    yield from _deleting(store, raw_blocks.c.stored_at, _BLOCKS, *old_blocks)
    yield from _deleting(store, partial_runs.c.updated_at, _ROWS, *old_parts)
    if is_swept:
        return
    with store.write() as db:
        # Runs stay while nothing new comes.
        newest = _newest_event(db, config)
        horizon, oldest = (min(elapsed.horizon(db, now, age), newest - age) for age in (kept.runs, kept.versions))
        present = horizon + kept.runs
        # A week keeps its runs until its report is stored.
        forget_outdated(db, config)
        waiting = unkept_weeks(db, config, now + WEEK)
        horizon = min([horizon, *(needs_runs_from(week, config) for week in waiting)])
        horizons = _move_horizons(db, horizon, known_before=raw_horizon)
        activity.expire(db, elapsed.horizon(db, now, KEPT_FOR))
        elapsed.forget_dates(db, now)
    oldest = min(horizon, oldest)
    for source_id, until in horizons.items():
        # A record without a time is dated 0, and must be known for ever.
        yield from _deleting(store, seen.c.at, _ROWS, seen.c.source_id == source_id, seen.c.at.between(1, until - 1))
        of_records = (failures.c.source_id == source_id, failures.c.unit.is_(None), failures.c.at < horizon)
        yield from _deleting(store, failures.c.at, _ROWS, *of_records)
    if horizons:
        yield from _rolling_up(store, horizons, horizon, oldest, present)
        yield from _deleting(store, actors.c.id, _ROWS, actors.c.met_at < oldest - WEEK)
        with store.write() as db:
            expiry.drop_needs_of_lost_scripts(db)
            rollups.roll_up_hours(db, horizon, oldest)
            streams.expire_counts(db, horizon)
    yield from _repeating(store, lambda db: expiry.release_pages(db, _PAGES))
    with store.write() as db:
        rows.set_mark(db, _SWEPT_AT, now)


def _stored_before(db: Connection, time: Column[int], horizon: int, now: int) -> list[ColumnElement[bool]]:
    """A row that was stored after one that stays is not old, whatever the clock said then."""
    id = time.table.c.id
    first_staying = db.scalar(select(func.min(id)).where(time.between(horizon, now)))
    return [time < horizon, *([] if first_staying is None else [id < first_staying])]


def _deleting(store: Store, order: Column[int], most: int, *old: ColumnElement[bool]) -> Iterator[None]:
    return _repeating(store, lambda db: expiry.delete_some(db, order, most, *old))


def _newest_event(db: Connection, config: Config) -> int:
    timed = [source.name for source in config.sources if source.method in (Method.HOOK, Method.LOG, Method.INVENTORY)]
    return db.scalar(select(func.max(schema.sources.c.last_event_at)).where(schema.sources.c.name.in_(timed))) or 0


def _move_horizons(db: Connection, horizon: int, known_before: int) -> dict[int, int]:
    """Gives the time up to which each source's runs expire.

    A new source is spared, so that it can be given old logs.
    """
    found = {}
    for row in db.execute(select(schema.sources).where(schema.sources.c.first_seen_at < known_before)).all():
        # Only what may repeat an expired record is too old, so a record that is newer than those is always taken.
        found[row.id] = sources.newest_before(db, row.id, horizon) + 1
        sources.change(db, row.id, expired_until=max(found[row.id], row.expired_until or 0))
    return found


def _repeating(store: Store, step: Callable[[Connection], bool]) -> Iterator[None]:
    has_more = True
    while has_more:
        with store.write() as db:
            has_more = step(db)
        yield


def _rolling_up(store: Store, horizons: dict[int, int], horizon: int, oldest: int, now: int) -> Iterator[None]:
    after: tuple[ColumnElement[bool], ...] = ()
    while True:
        with store.read() as db:
            page = db.scalars(select(datasets.c.id).where(*after).order_by(datasets.c.id).limit(_DATASETS)).all()
            batches = histories.in_batches(db, page, schema.runs.c.ended_at < horizon)
        if not page:
            return
        after = (datasets.c.id > page[-1],)
        for ids in batches:
            with store.write() as db:
                freed = rollups.roll_up_runs(db, ids, horizons, oldest, now)
                freed |= expiry.drop_retired(db, ids, oldest)
                freed |= expiry.forget_unused(db, ids, horizon, oldest)
                expiry.drop_orphans(db, freed)
            yield
