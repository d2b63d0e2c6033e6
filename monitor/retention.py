"""The sweep that bounds the store. It is for the lock holder, and goes in short transactions."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from sqlalchemy import Column, ColumnElement, Connection, func, select

from collectors.facts import Method
from collectors.times import DAY, SECOND, WEEK
from monitor.clock import Clock, Leaps
from monitor.config import Config
from monitor.reports.archive import needs_runs_from, unkept_weeks
from monitor.store import Store, expiry, histories, rollups, rows, schema, sources
from monitor.store.schema import actors, datasets, failures, partial_runs, raw_blocks, seen

_SWEPT_AT = "swept_at"
_DATASETS = 400
_ROWS = 5000
_BLOCKS = 100
_PAGES = 2000
_SLICE_SECONDS = 0.25
_REST_SECONDS = 600.0


def sweep(store: Store, config: Config, now: int) -> None:
    for _ in _steps(store, config, now, leap=0):
        pass


class Sweeper:
    """Sweeps a slice at a time, between the service's other work."""

    def __init__(self, store: Store, config: Config, clock: Clock, leaps: Leaps) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._leaps = leaps
        self._steps: Iterator[None] | None = None
        self._rests_until = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if self._steps is None and now >= self._rests_until:
            self._steps = _steps(self._store, self._config, self._clock(), round(self._leaps.seconds() * SECOND))
            self._rests_until = now + _REST_SECONDS
        for _ in self._steps or ():
            if time.monotonic() > now + _SLICE_SECONDS:
                return
        self._steps = None


def _steps(store: Store, config: Config, now: int, leap: int) -> Iterator[None]:
    """`leap` is how far the clock has been set forward while linemon ran."""
    with store.read() as db:
        is_swept = (rows.get_mark(db, _SWEPT_AT) or 0) // DAY == now // DAY
        # What a wrong clock deletes is gone for good, so the engines' clocks must agree that the time has passed.
        present = min(now, _newest_event(db, config))
    raw_horizon = max(present, now - max(leap, 0)) - config.retention.raw
    yield from _deleting(store, raw_blocks.c.stored_at, _BLOCKS, raw_blocks.c.stored_at < raw_horizon)
    yield from _deleting(store, partial_runs.c.updated_at, _ROWS, partial_runs.c.updated_at < raw_horizon)
    if is_swept:
        return
    horizon = present - config.retention.runs
    with store.write() as db:
        # A week keeps its runs until its report is stored.
        waiting = unkept_weeks(db, config, now + WEEK)
        horizon = min([horizon, *(needs_runs_from(week, config) for week in waiting)])
        horizons = _move_horizons(db, horizon, known_before=raw_horizon)
    oldest = min(horizon, present - config.retention.versions)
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
    yield from _repeating(store, lambda db: expiry.release_pages(db, _PAGES))
    with store.write() as db:
        rows.set_mark(db, _SWEPT_AT, now)


def _deleting(store: Store, order: Column[int], most: int, *old: ColumnElement[bool]) -> Iterator[None]:
    return _repeating(store, lambda db: expiry.delete_some(db, order, most, *old))


def _newest_event(db: Connection, config: Config) -> int:
    timed = [source.name for source in config.sources if source.method in (Method.HOOK, Method.LOG, Method.INVENTORY)]
    return db.scalar(select(func.max(schema.sources.c.last_event_at)).where(schema.sources.c.name.in_(timed))) or 0


def _move_horizons(db: Connection, horizon: int, known_before: int) -> dict[int, int]:
    """Up to when each source's runs expire. A new source is spared, so that it can be given old logs."""
    found = {}
    for row in db.execute(select(schema.sources).where(schema.sources.c.first_seen_at < known_before)).all():
        # A source that was away may yet bring what it has never delivered.
        found[row.id] = min(horizon, (row.last_event_at or 0) + 1)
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
