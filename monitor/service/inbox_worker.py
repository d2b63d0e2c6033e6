"""Makes the passes over a full inbox in another process, so that decoding does not slow the answers to senders.

It holds nothing that the store does not, and so may be killed at any moment.
"""

import pickle
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from collectors.processes import collect_garbage_seldom, join_parent, start_child
from collectors.sql.engine import SqlEngine
from monitor.collect import Outcome, Runner
from monitor.config import Config, Source
from monitor.config.routes import Routing
from monitor.model.clock import system_clock
from monitor.model.errors import StoreError
from monitor.store import Store

_IDLE_SECONDS = 60.0


class InboxWorker:
    """One source's worker. The process starts with the first pass, and ends when none was asked for in a while."""

    def __init__(self, config: Config, source: Source) -> None:
        self._config = replace(config, sources=(source,), routing=Routing())
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection | None = None
        self._needed_until = 0.0
        self._is_closed = False

    def collect(self, now: int, *, is_needed: bool) -> Outcome | None:
        """Makes one pass.

        Gives None if this process is to make it instead, as the worker has failed or has long not been needed.
        """
        with self._lock:
            if is_needed:
                self._needed_until = time.monotonic() + _IDLE_SECONDS
            if time.monotonic() < self._needed_until and not self._is_closed:
                # A format in an envelope, or from another package, may not survive pickling.
                with suppress(EOFError, OSError, pickle.PicklingError, AttributeError, TypeError):
                    pipe = self._pipe or self._start()
                    pipe.send(now)
                    outcome: Outcome = pipe.recv()
                    return outcome
            self._stop()
            return None

    def close(self) -> None:
        """Ends the worker. Any thread may call it."""
        self._is_closed = True
        if process := self._process:
            process.kill()
        with self._lock:
            self._stop()

    def _start(self) -> Connection:
        config = pickle.dumps(self._config)
        self._process, self._pipe = start_child(__name__)
        self._pipe.send_bytes(config)
        return self._pipe

    def _stop(self) -> None:
        pipe, process, self._pipe, self._process = self._pipe, self._process, None, None
        self._needed_until = 0.0
        if pipe:
            pipe.close()
        if process:
            process.kill()
            process.communicate()


def serve() -> None:
    pipe = join_parent()
    offset = 0
    with suppress(EOFError, ConnectionError, StoreError), SqlEngine(workers=1) as engine:
        config: Config = pipe.recv()
        runner = Runner(Store(config.store_url), config, engine, lambda: system_clock() + offset)
        collect_garbage_seldom()
        while True:
            offset = pipe.recv() - system_clock()
            pipe.send(runner.collect(config.sources[0]))
