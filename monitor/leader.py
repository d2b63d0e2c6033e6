"""The work of the one service that holds the leader lock: schedules, requests, reconciling and alerts."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor as SchedulerPool
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from collectors.sql.engine import SqlEngine
from collectors.times import MINUTE, SECOND
from monitor import history
from monitor.alerts.watch import Duty, Watch
from monitor.collect import Outcome, Runner
from monitor.config import Source
from monitor.cron import cron_trigger
from monitor.delivery.courier import Courier
from monitor.errors import StoreError
from monitor.refresh import refresh
from monitor.reports.schedule import ReportSchedule
from monitor.station import Station
from monitor.store import inbox, requests
from monitor.store.codec import pack

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2.0
# In a large outage alerts are judged less often, so as to take no more than this share of the time.
_LOOK_SHARE = 0.1
# A clock that leaps this far between two ticks shows that the machine was asleep.
_SLEEP = 2 * MINUTE


class Leader:
    def __init__(self, station: Station, wake: threading.Event) -> None:
        self._station = station
        self._wake = wake
        self._engine = SqlEngine()
        self._runner = Runner(station.store, station.config, self._engine, station.clock)
        self._sources = {self._runner.source_ids[source.name]: source for source in station.config.sources}
        self._errors: dict[str, str] = {}
        # Passes that no schedule started: by request id, and by source for those that empty an inbox.
        self._pool = ThreadPoolExecutor(2 * len(self._sources))
        self._asked: dict[int, Future[Outcome]] = {}
        self._draining: dict[int, Future[Outcome]] = {}
        self._watch = Watch(station.store, station.config)
        self._next_look = 0.0
        # A source's name for each pass that is under way.
        self._busy: list[str] = []
        self._unread: set[str] = set()
        self._begin_duty()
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
        self._scheduler.start()
        self._courier.start()

    def close(self) -> None:
        self._runner.stop()
        self._scheduler.shutdown()
        self._pool.shutdown(cancel_futures=True)
        self._engine.close()
        self._reports.close()
        self._courier.close()

    def interrupt(self) -> None:
        self._runner.stop()

    def _begin_duty(self) -> None:
        self._duty_since = self._ticked_at = self._station.clock()
        self._unread.update(source.name for source in self._sources.values())
        self._watch.begin_duty(self._duty_since)

    def tick(self) -> None:
        if self._station.clock() - self._ticked_at > _SLEEP:
            self._begin_duty()
        try:
            self._work()
        finally:
            self._ticked_at = self._station.clock()

    def _work(self) -> None:
        station = self._station
        with station.store.read() as db:
            waiting = requests.waiting(db)
            filled = inbox.waiting_sources(db, [id for id, source in self._sources.items() if source.is_pushed])
        for source_id in filled:
            if source_id not in self._draining or self._draining[source_id].done():
                self._draining[source_id] = self._pool.submit(self._collect, self._sources[source_id])
        self._asked = {row.id: self._asked.get(row.id) or self._start(row.source_id, row.reread) for row in waiting}
        # Answered only after what they brought is reconciled.
        finished = {id: future.result() for id, future in self._asked.items() if future.done()}

        duty = Duty(self._duty_since, tuple(self._busy), tuple(self._unread))
        self._runner.fill_in_columns()
        refresh(station.store, station.config, station.clock(), should_stop=self._runner.is_stopping)
        if self._runner.is_stopping():
            return
        history.record(station.store, station.config, station.clock())
        if finished or time.monotonic() >= self._next_look:
            self._look(duty)
        if finished:
            with station.store.write() as db:
                for id, outcome in finished.items():
                    requests.answer(db, id, pack(outcome))
        self._courier.beat()
        self._reports.tick()

    def _look(self, duty: Duty) -> None:
        began = time.monotonic()
        self._watch.look(self._station.clock(), duty)
        self._next_look = began + max(_LOOK_SECONDS, (time.monotonic() - began) / _LOOK_SHARE)

    def _start(self, source_id: int, reread: bool) -> Future[Outcome]:
        if source_id in self._sources:
            return self._pool.submit(self._collect, self._sources[source_id], reread)
        problem = "the running linemon does not know this source; restart it with the new config"
        return self._pool.submit(Outcome, "a new source", error=problem)

    def _collect(self, source: Source, reread: bool = False) -> Outcome:
        self._busy.append(source.name)
        try:
            outcome = self._runner.collect(source, reread=reread)
        except StoreError as error:
            outcome = Outcome(source.name, error=str(error))
        finally:
            self._busy.remove(source.name)
            self._unread.discard(source.name)
        if outcome.error != self._errors.get(source.name, "") and not self._runner.is_stopping():
            self._errors[source.name] = outcome.error
            log.log(
                logging.ERROR if outcome.error else logging.INFO, "%s: %s", source.name, outcome.error or "reads again"
            )
        if outcome.records and not outcome.error:
            self._wake.set()
        return outcome
