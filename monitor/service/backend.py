"""A config and its store together: all that a front end can read or ask for."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from collectors.model.facts import Method
from monitor.config import Config, Source
from monitor.config.section import suggestion
from monitor.model.clock import Clock, system_clock
from monitor.model.errors import UsageError
from monitor.pipeline import history, retention
from monitor.pipeline.preview import Preview
from monitor.pipeline.refresh import refresh
from monitor.queries import failures as failure_queries
from monitor.queries import tables
from monitor.queries.view import View
from monitor.store import Store, datasets, requests, rows, schema, sources
from monitor.store.codec import unpack
from monitor.store.lock import LeaderLock

if TYPE_CHECKING:
    from monitor.collect import Outcome

# (what is under way, how much is done, how much there is if known)
Progress = Callable[[str, int, int | None], None]

_POLL_SECONDS = 0.1


class Retried(NamedTuple):
    tried: int
    mended: int


def _unseen(task: str, done: int, total: int | None) -> None:
    pass


class Station:
    def __init__(self, config: Config, clock: Clock = system_clock) -> None:
        self.config = config
        self.clock = clock
        self.store = Store(config.store_url)
        self._preview = Preview(self.store)

    def close(self) -> None:
        self._preview.close()
        self.store.close()

    def __enter__(self) -> Station:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def on(self, store: Store) -> Station:
        """The same station, on a fenced or impatient copy of its store."""
        other = copy(self)
        other.store, other._preview = store, Preview(store)
        return other

    @contextmanager
    def view(self) -> Iterator[View]:
        with self._preview.newest() as db:
            yield View(db, self.config, self.clock())

    def source(self, name: str) -> Source:
        named = {source.name: source for source in self.config.sources}
        if name not in named:
            raise UsageError(f'no source "{name}" in {self.config.path}; {suggestion(name, named)}')
        return named[name]

    def preview(self, progress: Progress = _unseen) -> None:
        """Have later views show what holds at the clock's time. Nothing is stored."""
        self._preview.update(self.config, self.clock(), partial(progress, "reconciling"))

    def catch_up(self) -> None:
        """Judge and store what has fallen due after an action, unless a lock holder is there to do it."""
        with LeaderLock(self.store) as lock:
            if lock.acquire():
                refresh(lock.fenced_store(), self.config, self.clock())

    def collect(
        self, names: Sequence[str] = (), *, reread: bool = False, progress: Progress = _unseen
    ) -> list[Outcome]:
        """One pass over these sources, or all. If another process holds the lock, it is asked to make the pass."""
        from monitor.collect import Outcome

        chosen = [self.source(name) for name in dict.fromkeys(names)] or list(self.config.sources)
        # The columns that inventories and repositories know spare the others' SQL a second parse.
        chosen.sort(key=lambda source: (source.method is not Method.INVENTORY, source.method is not Method.STATIC))
        with LeaderLock(self.store) as lock:
            if not lock.acquire() and (answers := self._ask_holder(lock, chosen, reread, progress)):
                return [unpack(answer, Outcome) for answer in answers]
            return self.on(lock.fenced_store())._collect_here(chosen, reread, progress)

    def _collect_here(self, chosen: Sequence[Source], reread: bool, progress: Progress) -> list[Outcome]:
        from collectors.sql.engine import SqlEngine
        from monitor.alerts.watch import Watch
        from monitor.collect import Runner
        from monitor.delivery.dispatcher import Courier

        with SqlEngine() as engine:
            runner = Runner(self.store, self.config, engine, self.clock)
            try:
                outcomes = [runner.collect(s, reread=reread, progress=partial(progress, s.name)) for s in chosen]
                runner.fill_in_columns()
            finally:
                runner.stop()
        refresh(self.store, self.config, self.clock(), partial(progress, "reconciling"))
        history.record(self.store, self.config, self.clock())
        Watch(self.store, self.config).look(self.clock())
        Courier(self).deliver_due()
        history.keep_weeks(self.store, self.config, self.clock())
        retention.sweep(self.store, self.config, self.clock())
        return outcomes

    def _ask_holder(self, lock: LeaderLock, chosen: Sequence[Source], reread: bool, progress: Progress) -> list[bytes]:
        """Its answers; or none, with the lock taken, if it goes away first."""
        with self.store.write() as db:
            source_ids = sources.register(db, self.config.sources, self.clock())
            asked = requests.ask(db, [source_ids[source.name] for source in chosen], reread)
        try:
            while not lock.acquire():
                with self.store.read() as db:
                    answers = requests.answers(db, asked)
                progress("waiting for the running linemon", len(answers), len(asked))
                if len(answers) == len(asked):
                    return answers
                time.sleep(_POLL_SECONDS)
            return []
        finally:
            with self.store.write() as db:
                requests.withdraw(db, asked)

    def accept_gaps(self, table: str, kind: str, method: str, reason: str, until: int) -> list[tables.GapRow]:
        """Accept the table's gaps of this kind and method; either may be empty for all."""
        with self.view() as view:
            row = tables.table(view, table)
        found = [gap for gap in row.report.gaps if kind in ("", gap.kind) and method in ("", gap.method)]
        if not found:
            has = ", ".join(sorted({gap.kind for gap in row.report.gaps})) or "none"
            raise UsageError(f"{row.name} has no such gap; it has: {has}")
        id = datasets.id_of(row.name)
        decision = {"dataset_id": id, "reason": reason, "until": until}
        with self.store.write() as db:
            values = [decision | {"kind": gap.kind, "method": gap.method or ""} for gap in found]
            rows.upsert(db, schema.acceptances, values, put=["reason", "until"])
            datasets.make_due(db, [id])
        self.catch_up()
        return [tables.GapRow(row.name, gap, self.clock(), reason, until) for gap in found]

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
                    with runner.turn(each) as store:
                        intake = runner.intake(each, is_first=True, reread=False, store=store)
                        retry(intake, [group.cause], self.clock())
        if standing := [each.name for each in affected if each.method not in (Method.HOOK, Method.LOG)]:
            self.collect(standing, reread=True)
        self.catch_up()
        with self.view() as view:
            left = sum(group.count for group in failure_queries.failure_groups(view, source=source, ignored=True))
        tried = sum(group.count for group in chosen)
        return Retried(tried, min(max(sum(group.count for group in known) - left, 0), tried))
