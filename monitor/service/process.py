"""`linemon run`: the HTTP server, a replica's work and the leader's, in one process."""

from __future__ import annotations

import logging
import os
import socket
import threading
import time

from monitor.model.errors import UsageError
from monitor.model.loops import LoopGuard
from monitor.queries.context import AppContext
from monitor.queries.figures import SERVICE_SEEN_AT
from monitor.server.app import Api
from monitor.server.connections import WebServer
from monitor.service.leader import Leader
from monitor.service.replica import Replica
from monitor.store import rows
from monitor.store.lock import LeaderLock, Presence

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
# Under load, passes gather this long, as many small ones cost more than a few large.
_REST_SECONDS = 0.2
_MARK_SECONDS = 5.0
# A thread that takes longer to end hangs in a driver, and is left behind.
_STOP_SECONDS = 15.0


class Service:
    """Runs in threads of its own between `__enter__` and `__exit__`."""

    def __init__(self, context: AppContext) -> None:
        self._stopping = threading.Event()
        self._context = context = context.on(context.store.impatient(give_up=self._stopping.is_set))
        self._wake = threading.Event()
        self._leader: Leader | None = None
        self._socket = _listen(context)
        self._replica = Replica(context, self._wake)
        self._server = WebServer(Api(context, on_stored=self._replica.note_arrival).app())
        self._threads = [
            threading.Thread(target=self._server.run, args=([self._socket],), name="http", daemon=True),
            threading.Thread(target=self._lead, name="leader", daemon=True),
            threading.Thread(target=self._leave_marks, name="marks", daemon=True),
            *self._replica.threads,
        ]

    @property
    def url(self) -> str:
        host, port = self._socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    @property
    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def __enter__(self) -> Service:
        log.info("listening on %s", self.url)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._stopping.set()
        self._wake.set()
        if leader := self._leader:
            leader.interrupt()
        self._replica.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._replica.engine.close()
        self._socket.close()
        log.info("stopped")

    def _lead(self) -> None:
        """Another service on the same store waits here, still receiving and storing, until the lock is free."""
        with LeaderLock(self._context.store) as lock:

            def step() -> None:
                self._replica.clock_jumps.count()  # a follower too must note when it happens
                if self._leader and (self._leader.is_outdated or not lock.acquire()):
                    self._resign()
                    log.info("this process stops leading")
                    # The lock is released, so that what is left of the old leader's passes cannot write beside the next
                    # one's.
                    lock.release()
                if self._leader is None and lock.acquire():
                    self._leader = Leader(self._context.on(lock.fenced_store()), self._replica)
                    log.info("this process leads")
                if self._leader:
                    self._leader.tick()

            guarded_step = LoopGuard(step)
            while not self._stopping.is_set():
                self._wake.clear()
                guarded_step()
                self._stopping.wait(_REST_SECONDS)
                self._wake.wait(_TICK_SECONDS - _REST_SECONDS)
            self._resign()

    def _resign(self) -> None:
        leader, self._leader = self._leader, None
        if leader:
            leader.close()

    def _leave_marks(self) -> None:
        """Notes in the store that a service runs.

        It has its own thread, as a long first reconcile keeps the leader's busy.
        """

        def mark(at: int) -> None:
            with self._context.store.write() as db:
                rows.set_mark(db, SERVICE_SEEN_AT, at)

        def stay() -> None:
            if presence.acquire() or presence.acquire(wait=True):
                mark(self._context.clock())

        def leave() -> None:
            if presence.leave():
                mark(0)

        with Presence(self._context.store) as presence:
            alive = LoopGuard(stay)
            alive()
            while not self._stopping.wait(_MARK_SECONDS):
                alive()
            LoopGuard(leave)()


def _listen(context: AppContext) -> socket.socket:
    server = context.config.server
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    try:
        listener = socket.create_server((server.host, server.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(f"{context.config.path}: [server]: cannot listen on {server.address}: {cause}") from None
    # Accepted connections inherit it; without it each small answer waits for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
