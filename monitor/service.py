"""`linemon run`: the HTTP server and the leader's work in one process."""

from __future__ import annotations

import logging
import os
import socket
import threading
from collections.abc import Callable

import uvicorn

from monitor.errors import StoreError, UsageError
from monitor.leader import Leader
from monitor.queries.figures import SERVICE_SEEN_AT
from monitor.server.app import Api
from monitor.station import Station
from monitor.store import rows
from monitor.store.lock import LeaderLock

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
# Under load, passes gather this long, as many small ones cost more than a few large.
_REST_SECONDS = 0.2
_MARK_SECONDS = 5.0
_GRACE_SECONDS = 5


class Service:
    """Runs in threads of its own between `__enter__` and `__exit__`."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._stopping = threading.Event()
        self._wake = threading.Event()
        self._leader: Leader | None = None
        self._socket = _listen(station)
        app = Api(station, on_stored=self._wake.set).app()
        settings = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=_GRACE_SECONDS
        )
        self._server = uvicorn.Server(settings)
        self._threads = [
            threading.Thread(target=self._server.run, args=([self._socket],), name="http"),
            threading.Thread(target=self._lead, name="leader"),
            threading.Thread(target=self._leave_marks, name="marks"),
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
        for thread in self._threads:
            thread.join()
        self._socket.close()
        log.info("stopped")

    def _lead(self) -> None:
        """Another service on the same store waits here, still receiving, until the lock is free."""
        with LeaderLock(self._station.store) as lock:

            def step() -> None:
                if lock.acquire():
                    self._leader = self._leader or Leader(self._station, self._wake)
                    self._leader.tick()
                else:
                    self._resign()

            survive = _Survivor(step)
            while not self._stopping.is_set():
                self._wake.clear()
                survive()
                self._stopping.wait(_REST_SECONDS)
                self._wake.wait(_TICK_SECONDS - _REST_SECONDS)
            self._resign()

    def _resign(self) -> None:
        leader, self._leader = self._leader, None
        if leader:
            leader.close()

    def _leave_marks(self) -> None:
        """Apart from the leader's loop, which a long first reconcile keeps busy."""

        def mark(at: int) -> None:
            with self._station.store.write() as db:
                rows.set_mark(db, SERVICE_SEEN_AT, at)

        alive = _Survivor(lambda: mark(self._station.clock()))
        alive()
        while not self._stopping.wait(_MARK_SECONDS):
            alive()
        _Survivor(lambda: mark(0))()


class _Survivor:
    """Runs a step of an endless loop, and logs each new fault once."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._fault = ""

    def __call__(self) -> None:
        try:
            self._step()
        except Exception as error:  # the monitor must be the last thing to fail
            if str(error) != self._fault:
                log.error("%s", error, exc_info=not isinstance(error, StoreError))
            self._fault = str(error)
        else:
            self._fault = ""


def _listen(station: Station) -> socket.socket:
    server = station.config.server
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    try:
        listener = socket.create_server((server.host, server.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(f"{station.config.path}: [server]: cannot listen on {server.address}: {cause}") from None
    # Accepted connections inherit it; without it each small answer waits for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
