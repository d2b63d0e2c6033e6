"""The work of the one service that holds the leader lock: schedules, requests, reconciling and alerts."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor as SchedulerPool
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from collectors.model.times import SECOND
from monitor.alerts.watch import Duty, Watch
from monitor.collect import Outcome, Runner
from monitor.config import Source
from monitor.delivery.dispatcher import Courier
from monitor.model.cron import cron_trigger
from monitor.model.errors import StoreError
from monitor.pipeline import history
from monitor.pipeline.refresh import refresh
from monitor.pipeline.retention import Sweeper
from monitor.pipeline.time_budget import Pace
from monitor.reports.schedule import ReportSchedule
from monitor.service.backend import Station
from monitor.service.replica import Replica
from monitor.store import clock_jumps, requests
from monitor.store.codec import pack

_LOOK_SECONDS = 2.0
# In a large outage alerts are judged less often, so as to take no more than this share of the time.
_LOOK_SHARE = 0.1
# After so long without a store, passes have been missed and senders refused.
_OUTAGE_SECONDS = 60.0
# A clock that has leapt may be set right again. For this long no alert, hourly figure or report rests on it.
_DOUBT_SECONDS = 300.0


class Leader:
    def __init__(self, station: Station, replica: Replica) -> None:
        """The station's store is fenced by the leader lock."""
        self._station = station
        self._replica = replica
        self._runner = Runner(station.store, station.config, replica.engine, station.clock)
        self._sources = {self._runner.source_ids[source.name]: source for source in station.config.sources}
        self._overseers = {source.name: replica.overseer(source) for source in self._sources.values() if source.kafka}
        # Passes that another process asked for, by request id.
        self._pool = ThreadPoolExecutor(len(self._sources))
        self._asked: dict[int, Future[Outcome]] = {}
        self._watch = Watch(station.store, station.config)
        self._next_look = 0.0
        self._pace = Pace(self._has_backlog)
        # A source's name for each pass that is under way.
        self._busy: list[str] = []
        self._unread = {source.name for source in self._sources.values()}
        self._leaps_known = replica.leaps.count()
        self._duty_since = station.clock()
        self._failing_since: float | None = None
        with station.store.write() as db:
            clock_jumps.forget_future(db, replica.started_at, self._duty_since)
        self._watch.begin_duty(self._duty_since)
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": SchedulerPool(len(self._sources))},
            # A late pass is run late, and once; APScheduler would drop it after a second.
            job_defaults={"coalesce": True, "misfire_grace_time": None, "max_instances": 1},
        )
        for source in self._sources.values():
            if source.cron:
                trigger = cron_trigger(source.cron, source.format.settings.timezone)
            else:
                trigger = IntervalTrigger(seconds=source.every / SECOND, timezone=UTC)
            self._scheduler.add_job(self._collect, trigger, [source], next_run_time=datetime.now(UTC))
        self._courier = Courier(station)
        self._reports = ReportSchedule(station)
        self._sweeper = Sweeper(station.store, station.config, station.clock)
        self._scheduler.start()
        self._courier.start()

    def close(self) -> None:
        """Passes that are under way end by themselves, and can store nothing once the lock is released."""
        self._runner.stop()
        self._scheduler.shutdown(wait=False)
        self._pool.shutdown(wait=False, cancel_futures=True)
        for overseer in self._overseers.values():
            threading.Thread(target=overseer.close, name="close", daemon=True).start()
        self._reports.close()
        self._courier.close()

    def interrupt(self) -> None:
        self._runner.stop()

    @property
    def is_outdated(self) -> bool:
        """Its schedules and its idea of which passes are overdue no longer hold, so a new one must begin."""
        has_failed_for = 0 if self._failing_since is None else time.monotonic() - self._failing_since
        return self._replica.leaps.count() != self._leaps_known or has_failed_for > _OUTAGE_SECONDS

    def tick(self) -> None:
        began = time.monotonic()
        try:
            self._work()
        except StoreError:
            self._failing_since = self._failing_since or began
            raise

    def _work(self) -> None:
        station = self._station
        with station.store.read() as db:
            waiting = requests.waiting(db)
        self._asked = {row.id: self._asked.get(row.id) or self._start(row.source_id, row.reread) for row in waiting}
        # Answered only after what they brought is reconciled.
        finished = {id: future.result() for id, future in self._asked.items() if future.done()}
        if not (finished or self._pace.is_due()):
            return

        trusts_clock = not self._replica.leaps.has_leapt_within(_DOUBT_SECONDS)
        duty = self._duty(trusts_clock)
        with self._pace.stint():
            # Each gets its part, so that neither can keep the other waiting.
            self._runner.fill_in_columns(self._limit(0.3, bool(finished)))
            refresh(station.store, station.config, station.clock(), should_stop=self._limit(0.7, bool(finished)))
        now = station.clock()
        if self._runner.is_stopping() or self.is_outdated:
            return
        self._failing_since = None
        if trusts_clock:
            history.record(station.store, station.config, now)
            self._reports.tick()
            if not self._reports.is_busy:
                self._sweeper.tick()
        if finished or time.monotonic() >= self._next_look:
            self._look(now, duty)
        if finished:
            with station.store.write() as db:
                for id, outcome in finished.items():
                    requests.answer(db, id, pack(outcome))
        self._courier.beat()

    def _duty(self, trusts_clock: bool) -> Duty:
        undecided = [*self._unread] if trusts_clock else [source.name for source in self._sources.values()]
        if self._has_backlog():
            # Coverage, which has no source. A source itself is judged only up to its last pass that read to the end.
            undecided.append("")
        return Duty(self._duty_since, tuple(self._busy), undecided)

    def _limit(self, part: float, is_awaited: bool) -> Callable[[], bool]:
        is_over = self._pace.limit(part)
        return lambda: self._runner.is_stopping() or (not is_awaited and is_over())

    def _has_backlog(self) -> bool:
        return any(overseer.is_behind for overseer in self._overseers.values()) or self._replica.has_backlog()

    def _look(self, now: int, duty: Duty) -> None:
        began = time.monotonic()
        self._watch.look(now, duty)
        self._next_look = began + max(_LOOK_SECONDS, (time.monotonic() - began) / _LOOK_SHARE)

    def _start(self, source_id: int, reread: bool) -> Future[Outcome]:
        if source_id in self._sources:
            return self._pool.submit(self._collect, self._sources[source_id], reread, is_asked=True)
        problem = "the running linemon does not know this source; restart it with the new config"
        return self._pool.submit(Outcome, "a new source", error=problem)

    def _collect(self, source: Source, reread: bool = False, *, is_asked: bool = False) -> Outcome:
        runner = self._replica.runner if source.is_pushed else self._runner
        via = None if is_asked else self._overseers.get(source.name)
        self._busy.append(source.name)
        try:
            return self._replica.collect(runner, source, reread=reread, via=via)
        finally:
            self._busy.remove(source.name)
            self._unread.discard(source.name)
