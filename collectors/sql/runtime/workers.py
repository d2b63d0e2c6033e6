"""Parsing in other processes, which can be killed when it runs away."""

from __future__ import annotations

import faulthandler
import logging
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from logging.handlers import QueueHandler
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, cast

from collectors.processes import collect_garbage_seldom, join_parent, start_child
from collectors.sql.model import Schemas, Script, Statement

log = logging.getLogger("collectors.sql")

Analyser = Callable[[Script, Schemas], tuple[Statement, ...]]

ANALYSER = "collectors.sql.analyse:analyse_script"

_START_SECONDS = 60.0
# Python seldom gives memory back, so a worker that has parsed this much at once is replaced.
_RETIRING_LENGTH = 200_000


class Overdue(Exception):
    """The deadline passed, and the worker was killed."""


class Crashed(Exception):
    """The worker died. The message says how."""


class WorkerPool:
    """A thread-safe pool of up to `size` workers, each started when it is first needed."""

    def __init__(self, size: int, deadline: float, analyser: str = ANALYSER) -> None:
        self._deadline = deadline
        self._analyser = analyser
        self._vacancies = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._closed = False

    def analyse(self, script: Script, schemas: Schemas) -> tuple[Statement, ...]:
        """Raises Overdue, or Crashed if a second, fresh worker dies as well."""
        with self._vacancies:
            try:
                return self._attempt(script, schemas, fresh=False)
            except Crashed:
                return self._attempt(script, schemas, fresh=True)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, busy, self._idle = self._idle, list(self._busy), []
        for worker in busy:
            worker.kill()
        for worker in idle:
            worker.stop()

    def _attempt(self, script: Script, schemas: Schemas, fresh: bool) -> tuple[Statement, ...]:
        with self._lock:
            if self._closed:
                raise RuntimeError("the SQL engine is closed")
            worker = self._idle.pop() if self._idle and not fresh else _Worker(self._analyser, self._deadline)
            self._busy.add(worker)
        reusable = False
        try:
            statements = worker.analyse(script, schemas)
            reusable = len(script.text) < _RETIRING_LENGTH
            return statements
        finally:
            with self._lock:
                self._busy.remove(worker)
                reusable = reusable and not self._closed
                if reusable:
                    self._idle.append(worker)
            if not reusable:
                worker.stop()


class _Worker:
    def __init__(self, analyser: str, deadline: float) -> None:
        self._deadline = deadline
        self._ready = False
        self._process, self._pipe = start_child(
            __name__, analyser, str(deadline), str(log.getEffectiveLevel()), stdout=subprocess.DEVNULL
        )

    def analyse(self, script: Script, schemas: Schemas) -> tuple[Statement, ...]:
        if not self._ready:
            self._receive(_START_SECONDS)
            self._ready = True
        # Only waiting counts: the time that `schemas` takes is not the parser's fault.
        remaining = self._deadline
        self._send(script)
        while True:
            began = time.monotonic()
            message = self._receive(remaining)
            if isinstance(message, tuple):
                return message
            remaining -= time.monotonic() - began
            if isinstance(message, logging.LogRecord):
                log.handle(message)
            else:
                self._send(schemas(str(message)))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        self.kill()
        self._pipe.close()
        if self._process.stdin:
            self._process.stdin.close()

    def _send(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError as error:
            raise self._death() from error

    def _receive(self, seconds: float) -> object:
        try:
            if seconds <= 0 or not self._pipe.poll(seconds):
                raise Overdue
            return self._pipe.recv()
        except (EOFError, OSError) as error:
            raise self._death() from error

    def _death(self) -> Crashed:
        try:
            status = self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            return Crashed("it stopped answering")
        return Crashed(f"signal {-status}" if status < 0 else f"exit status {status}")


def serve() -> None:
    """A worker's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe = join_parent()
    analyse: Analyser = resolve_name(sys.argv[2])
    if int(sys.argv[4]) <= logging.DEBUG:
        faulthandler.enable()
        log.setLevel(logging.DEBUG)
        # The parent masks and prints each record.
        log.addHandler(QueueHandler(cast(Any, SimpleNamespace(put_nowait=pipe.send))))
    collect_garbage_seldom()
    # Compiled code can keep the watching thread from running. The kernel then ends an orphan by this timer.
    cpu_limit = float(sys.argv[3]) + 5

    def ask(table: str) -> tuple[str, ...] | None:
        pipe.send(table)
        columns: tuple[str, ...] | None = pipe.recv()
        return columns

    try:
        pipe.send(None)
        while True:
            script = pipe.recv()
            signal.setitimer(signal.ITIMER_PROF, cpu_limit)
            pipe.send(analyse(script, ask))
    except (EOFError, ConnectionError):
        return
