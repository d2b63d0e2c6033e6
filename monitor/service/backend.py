"""What the command line and the TUI can read and ask for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from collectors.model.facts import Method
from monitor.config import Config
from monitor.model.clock import Clock, system_clock
from monitor.model.progress import TaskProgress, no_progress
from monitor.pipeline.preview import Preview
from monitor.queries import failures as failure_queries
from monitor.queries.context import AppContext
from monitor.queries.gaps import GapKey
from monitor.queries.view import View
from monitor.store import Store, datasets, rows, schema
from monitor.store.lock import LeaderLock

if TYPE_CHECKING:
    from monitor.collect import Outcome


class Retried(NamedTuple):
    tried: int
    mended: int


class Backend(AppContext):
    def __init__(self, config: Config, clock: Clock = system_clock) -> None:
        super().__init__(config, Store(config.store_url), clock)
        self._preview = Preview(self.store)

    def close(self) -> None:
        self._preview.close()
        self.store.close()

    def __enter__(self) -> Backend:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def view(self) -> Iterator[View]:
        with self._preview.newest() as db:
            yield View(db, self.config, self.clock())

    def preview(self, progress: TaskProgress = no_progress) -> None:
        """Have later views show what holds at the clock's time. Nothing is stored."""
        self._preview.update(self.config, self.clock(), partial(progress, "reconciling"))

    def catch_up(self) -> None:
        """Judge and store what has fallen due after an action, unless a lock holder is there to do it."""
        from monitor.pipeline.refresh import refresh

        with LeaderLock(self.store) as lock:
            if lock.acquire():
                refresh(lock.fenced_store(), self.config, self.clock())

    def collect(
        self, names: Sequence[str] = (), *, reread: bool = False, progress: TaskProgress = no_progress
    ) -> list[Outcome]:
        """Makes one pass over these sources, or over all.

        If another process holds the lock, it is asked to make the pass.
        """
        from monitor.pipeline.single_pass import collect_once

        chosen = [self.source(name) for name in dict.fromkeys(names)]
        return collect_once(self, chosen or self.config.sources, reread, progress)

    def accept_gaps(self, gaps: Collection[GapKey], reason: str, until: int) -> None:
        decision = {"reason": reason, "until": until}
        values = [
            decision | {"dataset_id": datasets.id_of(table), "kind": kind, "method": method}
            for table, kind, method in gaps
        ]
        with self.store.write() as db:
            rows.upsert(db, schema.acceptances, values, put=["reason", "until"])
            datasets.make_due(db, {datasets.id_of(gap.table) for gap in gaps})
        self.catch_up()

    def ignore_failures(self, cause: int, reason: str) -> None:
        """Take a cause out of the queue, also for its later failures. They are still kept and counted."""
        with self.store.write() as db:
            values = {"cause": cause, "reason": reason, "at": self.clock()}
            rows.upsert(db, schema.ignored_causes, [values], put=["reason", "at"])

    def retry_failures(self, causes: Collection[int] = (), source: str = "") -> Retried:
        """Replay these causes' failures, or all in the queue, with this process's config and SQL engine."""
        from collectors.sql.engine import SqlEngine
        from monitor.collect import Runner
        from monitor.collect.retry import retry

        with self.view() as view:
            known = failure_queries.failure_groups(view, source=source, ignored=True)
        chosen = [group for group in known if (group.cause in causes if causes else not group.ignored_because)]
        affected = [self.source(name) for name in sorted({group.source for group in chosen})]
        with SqlEngine() as engine:
            runner = Runner(self.store, self.config, engine, self.clock)
            for group in chosen:
                if (each := self.source(group.source)).method in (Method.HOOK, Method.LOG):
                    with runner.lock_source(each) as store:
                        intake = runner.intake(each, is_first=True, reread=False, store=store)
                        retry(intake, [group.cause], self.clock())
        if standing := [each.name for each in affected if each.method not in (Method.HOOK, Method.LOG)]:
            self.collect(standing, reread=True)
        self.catch_up()
        with self.view() as view:
            left = sum(group.count for group in failure_queries.failure_groups(view, source=source, ignored=True))
        tried = sum(group.count for group in chosen)
        return Retried(tried, min(max(sum(group.count for group in known) - left, 0), tried))
