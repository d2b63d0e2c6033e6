"""The work that every running service shares in: emptying the inboxes, and reading its part of each queue."""

from __future__ import annotations

import logging
import threading
from functools import partial
from typing import Any

from collectors.model.times import SECOND
from collectors.sql.engine import SqlEngine
from collectors.transports.queues import QueueClient
from monitor.collect import Outcome, Runner
from monitor.config import Source
from monitor.model.clock import ClockJumps
from monitor.model.errors import StoreError
from monitor.model.loops import LoopGuard
from monitor.queries.context import AppContext
from monitor.service.inbox_worker import InboxWorker
from monitor.store import inbox, sources

log = logging.getLogger(__name__)

# How often to look for bodies that another replica left behind.
_LOOK_SECONDS = 1.0
# Under load, bodies gather this long, as many small passes cost more than a few large.
_REST_SECONDS = 0.2
_RETRY_SECONDS = 2.0
# This much gathers between two passes only when hundreds of events come each second.
_FLOOD_BYTES = 4 * 2**20


class Replica:
    def __init__(self, context: AppContext, took: threading.Event) -> None:
        """`took` is set whenever records were stored."""
        self._context = context
        self._took = took
        self.started_at = context.clock()
        self.clock_jumps = ClockJumps()
        self._stopping = threading.Event()
        self.engine = SqlEngine()
        self.runner = Runner(context.store, context.config, self.engine, context.clock)
        # This maps each source to the reason why its last pass failed.
        self._errors: dict[str, str] = {}
        self._arrivals = {source.name: threading.Event() for source in context.config.sources if source.is_pushed}
        self._workers = {name: InboxWorker(context.config, context.source(name)) for name in self._arrivals}
        self._members: dict[str, QueueClient] = {}
        self._shares: dict[str, LoopGuard] = {}
        self.threads = [
            threading.Thread(target=loop, args=[source], name=source.name, daemon=True)
            for source in context.config.sources
            if (loop := self._drain if source.is_pushed else self._consume if source.endpoint.queue else None)
        ]

    def note_arrival(self) -> None:
        for arrival in self._arrivals.values():
            arrival.set()

    def stop(self) -> None:
        self._stopping.set()
        self.runner.stop()
        for worker in self._workers.values():
            worker.close()
        self.note_arrival()

    def has_backlog(self) -> bool:
        """Whether records wait that are being worked off. Those of a source that fails are not."""
        if any(member.is_behind for member in list(self._members.values())):
            return True
        ids = [self.runner.source_ids[name] for name in self._arrivals if not self._errors.get(name)]
        with self._context.store.read() as db:
            return bool(inbox.waiting_sources(db, ids))

    def overseer(self, source: Source) -> QueueClient:
        def load_cursors() -> dict[str, Any]:
            with self._context.store.read() as db:
                return sources.load_cursors(db, self.runner.source_ids[source.name])

        def member_error() -> str:
            share = self._shares.get(source.name)
            return share.fault if share and not share.is_store_fault else ""

        assert source.endpoint.queue
        patience = source.timeout / SECOND
        return source.endpoint.queue.overseer(source.format, source.name, load_cursors, member_error, patience)

    def collect(self, runner: Runner, source: Source, **options: Any) -> Outcome:
        """Makes one pass, and logs it if it ends otherwise than the last."""
        try:
            is_plain = source.is_pushed and not any(options.values())
            outcome = (self._collect_elsewhere(source) if is_plain else None) or runner.collect(source, **options)
        except StoreError as error:
            outcome = Outcome(source.name, error=str(error))
        if outcome.error != self._errors.get(source.name, "") and not runner.is_stopping():
            self._errors[source.name] = outcome.error
            level = logging.ERROR if outcome.error else logging.INFO
            log.log(level, "%s: %s", source.name, outcome.error or "reads again")
        if outcome.records and not outcome.error:
            self._took.set()
        return outcome

    def _collect_elsewhere(self, source: Source) -> Outcome | None:
        with self._context.store.read() as db:
            is_flooded = inbox.waiting_bytes(db, self.runner.source_ids[source.name]) > _FLOOD_BYTES
        return self._workers[source.name].collect(self._context.clock(), is_needed=is_flooded)

    def _drain(self, source: Source) -> None:
        def step() -> None:
            with self._context.store.read() as db:
                is_filled = inbox.waiting_sources(db, [self.runner.source_ids[source.name]])
            if is_filled and self.collect(self.runner, source).error:
                self._stopping.wait(_RETRY_SECONDS)

        guarded_step, arrival = LoopGuard(step, source.name), self._arrivals[source.name]
        while not self._stopping.is_set():
            arrival.clear()
            guarded_step()
            self._stopping.wait(_REST_SECONDS)
            arrival.wait(_LOOK_SECONDS - _REST_SECONDS)

    def _consume(self, source: Source) -> None:
        assert source.endpoint.queue
        member = self._members[source.name] = source.endpoint.queue.member(source.format, source.name)
        guarded_step = self._shares[source.name] = LoopGuard(partial(self._take_share, source, member), source.name)
        while not self._stopping.is_set():
            guarded_step()
            if guarded_step.fault:
                member.is_behind = False
                self._stopping.wait(_RETRY_SECONDS)
        member.close()

    def _take_share(self, source: Source, member: QueueClient) -> None:
        if self.runner.take_share(source, member):
            self._took.set()
