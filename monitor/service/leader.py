"""The work of the one service that holds the leader lock: schedules, requests, reconciling and alerts."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from apscheduler.executors.pool import ThreadPoolExecutor as SchedulerPool
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger

from collectors.model.times import SECOND, to_datetime, to_millis
from monitor.alerts.watch import Duty
from monitor.collect import Outcome, Runner
from monitor.config import Source
from monitor.model.cron import next_time
from monitor.model.errors import StoreError
from monitor.queries.context import AppContext
from monitor.service.paced_stages import PacedStages
from monitor.service.replica import Replica
from monitor.store import clock_jumps, requests
from monitor.store.codec import pack

# After so long without a store, passes have been missed and senders refused.
_OUTAGE_SECONDS = 60.0
# A clock that has leapt may be set right again. For this long no alert, hourly figure or report rests on it.
_DOUBT_SECONDS = 300.0


class Leader:
    def __init__(self, context: AppContext, replica: Replica) -> None:
        """The context's store is fenced by the leader lock."""
        self._context = context
        self._replica = replica
        self._runner = Runner(context.store, context.config, replica.engine, context.clock)
        self._sources = {self._runner.source_ids[source.name]: source for source in context.config.sources}
        self._overseers = {
            source.name: replica.overseer(source) for source in self._sources.values() if source.endpoint.queue
        }
        # Passes that another process asked for, by request id.
        self._pool = ThreadPoolExecutor(len(self._sources))
        self._asked: dict[int, Future[Outcome]] = {}
        # A source's name for each pass that is under way.
        self._busy: list[str] = []
        self._unread = {source.name for source in self._sources.values()}
        self._jumps_known = replica.clock_jumps.count()
        self._duty_since = context.clock()
        self._failing_since: float | None = None
        with context.store.write() as db:
            clock_jumps.forget_future(db, replica.started_at, self._duty_since)
        self._stages = PacedStages(context, self._runner, self._has_backlog, Duty(self._duty_since))
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": SchedulerPool(len(self._sources))},
            # A late pass is run late, and once; APScheduler would drop it after a second.
            job_defaults={"coalesce": True, "misfire_grace_time": None, "max_instances": 1},
        )
        for source in self._sources.values():
            if source.cron:
                trigger = _CronTrigger(source.cron, source.format.settings.timezone)
            else:
                trigger = IntervalTrigger(seconds=source.every / SECOND, timezone=UTC)
            self._scheduler.add_job(self._collect, trigger, [source], next_run_time=datetime.now(UTC))
        self._scheduler.start()

    def close(self) -> None:
        """Passes that are under way end by themselves, and can store nothing once the lock is released."""
        self._runner.stop()
        self._scheduler.shutdown(wait=False)
        self._pool.shutdown(wait=False, cancel_futures=True)
        for overseer in self._overseers.values():
            threading.Thread(target=overseer.close, name="close", daemon=True).start()
        self._stages.close()

    def interrupt(self) -> None:
        self._runner.stop()

    @property
    def is_outdated(self) -> bool:
        """Tells whether a new leader must begin, as this one's schedules and overdue passes no longer hold."""
        has_failed_for = 0 if self._failing_since is None else time.monotonic() - self._failing_since
        return self._replica.clock_jumps.count() != self._jumps_known or has_failed_for > _OUTAGE_SECONDS

    def tick(self) -> None:
        began = time.monotonic()
        try:
            self._work()
        except StoreError:
            self._failing_since = self._failing_since or began
            raise

    def _work(self) -> None:
        context = self._context
        with context.store.read() as db:
            waiting = requests.waiting(db)
        self._asked = {row.id: self._asked.get(row.id) or self._start(row.source_id, row.reread) for row in waiting}
        # Answered only after what they brought is reconciled.
        finished = {id: future.result() for id, future in self._asked.items() if future.done()}
        stages = self._stages
        if not (finished or stages.budget.is_due()):
            return
        stages.trusts_clock = not self._replica.clock_jumps.has_jumped_within(_DOUBT_SECONDS)
        stages.duty, stages.is_awaited = self._duty(stages.trusts_clock), bool(finished)
        if not stages.run(lambda: self._runner.is_stopping() or self.is_outdated):
            return
        self._failing_since = None
        if finished:
            with context.store.write() as db:
                for id, outcome in finished.items():
                    requests.answer(db, id, pack(outcome))

    def _duty(self, trusts_clock: bool) -> Duty:
        undecided = [*self._unread] if trusts_clock else [source.name for source in self._sources.values()]
        if self._has_backlog():
            # Coverage, which has no source. A source itself is judged only up to its last pass that read to the end.
            undecided.append("")
        return Duty(self._duty_since, tuple(self._busy), undecided)

    def _has_backlog(self) -> bool:
        return any(overseer.is_behind for overseer in self._overseers.values()) or self._replica.has_backlog()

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


@dataclass
class _CronTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own counts weekdays from Monday, and fires twice in the hour that comes twice."""

    expression: str
    zone: tzinfo

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        at = next_time(self.expression, self.zone, to_millis(previous_fire_time or now) + 1)
        return None if at is None else to_datetime(at)
