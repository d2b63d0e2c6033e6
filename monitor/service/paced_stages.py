"""The stages of a pass as the service runs them: again and again, so that none may take long."""

import time
from collections.abc import Callable

from monitor.alerts.watch import Duty
from monitor.collect import Runner
from monitor.pipeline.retention import Sweeper
from monitor.pipeline.stages import Stages
from monitor.pipeline.time_budget import TimeBudget
from monitor.queries.context import AppContext
from monitor.reports.schedule import ReportSchedule

_ALERT_SECONDS = 2.0
# In a large outage alerts are evaluated less often, so as to take no more than this share of the time.
_ALERT_SHARE = 0.1


class PacedStages(Stages):
    def __init__(self, context: AppContext, runner: Runner, has_backlog: Callable[[], bool], duty: Duty) -> None:
        super().__init__(context, runner)
        # The leader sets these three before each run.
        self.duty = duty
        self.trusts_clock = True
        # Another process waits for the result, so nothing may be left for the next run.
        self.is_awaited = False
        self.budget = TimeBudget(has_backlog)
        self._next_alerts = 0.0
        self._reports = ReportSchedule(context)
        self._sweeper = Sweeper(context.store, context.config, context.clock)
        self.evaluator.begin_duty(duty.since)
        self.dispatcher.start()

    def close(self) -> None:
        self._reports.close()
        self.dispatcher.close()

    def reconcile(self) -> None:
        with self.budget.work_period():
            super().reconcile()

    def time_limit(self, share: float) -> Callable[[], bool]:
        is_over = self.budget.limit(share)
        return lambda: self.runner.is_stopping() or (not self.is_awaited and is_over())

    def record_figures(self) -> None:
        if self.trusts_clock:
            super().record_figures()

    def evaluate_alerts(self) -> None:
        began = time.monotonic()
        if self.is_awaited or began >= self._next_alerts:
            self.evaluator.evaluate(self.context.clock(), self.duty)
            self._next_alerts = began + max(_ALERT_SECONDS, (time.monotonic() - began) / _ALERT_SHARE)

    def deliver(self) -> None:
        """The dispatcher's own threads deliver. This tells them that the pass is alive."""
        self.dispatcher.beat()

    def report(self) -> None:
        if self.trusts_clock:
            self._reports.tick()

    def expire(self) -> None:
        if self.trusts_clock and not self._reports.is_busy:
            self._sweeper.tick()
