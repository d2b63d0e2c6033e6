"""The stages that follow collecting. `linemon collect` and the service both run this one list."""

from collections.abc import Callable

from monitor.alerts.watch import AlertEvaluator
from monitor.collect import Runner
from monitor.delivery.dispatcher import Dispatcher
from monitor.model.progress import Progress
from monitor.pipeline import history, retention
from monitor.pipeline.refresh import refresh
from monitor.queries.context import AppContext


class Stages:
    """Does each stage to its end. The service overrides those that it spreads over time or hands to a thread."""

    def __init__(self, context: AppContext, runner: Runner, progress: Progress | None = None) -> None:
        """The context's store is fenced by the leader lock."""
        self.context = context
        self.runner = runner
        self.evaluator = AlertEvaluator(context.store, context.config)
        self.dispatcher = Dispatcher(context)
        self._progress = progress

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Gives whether every stage was run."""
        for stage in (
            self.reconcile,
            self.record_figures,
            self.evaluate_alerts,
            self.deliver,
            self.report,
            self.expire,
        ):
            stage()
            if should_stop():
                return False
        return True

    def reconcile(self) -> None:
        self.runner.fill_in_columns(self.time_limit(0.3))
        context = self.context
        refresh(context.store, context.config, context.clock(), self._progress, self.time_limit(0.7))

    def time_limit(self, share: float) -> Callable[[], bool]:
        """Tells when a step that begins now has used this share of the time for reconciling."""
        return lambda: False

    def record_figures(self) -> None:
        history.record(self.context.store, self.context.config, self.context.clock())

    def evaluate_alerts(self) -> None:
        self.evaluator.evaluate(self.context.clock())

    def deliver(self) -> None:
        self.dispatcher.deliver_due()

    def report(self) -> None:
        history.keep_weeks(self.context.store, self.context.config, self.context.clock())

    def expire(self) -> None:
        retention.sweep(self.context.store, self.context.config, self.context.clock())
