"""Locks that die with their process: advisory locks on PostgreSQL, and files beside a SQLite store.

PostgreSQL also takes its locks away from a process that is frozen.
"""

from __future__ import annotations

import fcntl
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from monitor.model.errors import StoreError
from monitor.store import database
from monitor.store.database import LOCK_ARGUMENTS, WRITER_KEY, Store, is_busy
from monitor.store.permissions import create_private

_LEADER, _SERVICES, _FIRST_SOURCE = 1, 2, 16
_POLL_SECONDS = 0.01
_RENEWALS_PER_LIMIT = 10
_BOTH_HELD = (
    "SELECT count(*) = 2 FROM pg_locks "
    "WHERE locktype = 'advisory' AND granted AND pid = :pid AND classid::bigint IN (:key, :token)"
)


class _FileHold:
    def __init__(self, store_file: Path, name: str, shared: bool) -> None:
        self._store_file = store_file
        self._path = store_file.with_name(f".{store_file.name}.{name}.lock")
        self._mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        self._file: IO[bytes] | None = None

    def take(self, wait: bool) -> bool:
        try:
            create_private(self._path, like=self._store_file)
            self._file = self._path.open("ab")
            fcntl.flock(self._file, self._mode | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_POLL_SECONDS if wait else 0)
            return False
        except OSError as error:
            raise StoreError(f"the store's lock {self._path}: {error.strerror}") from error
        return True

    def stands(self, db: Connection | None = None) -> bool:
        return self._file is not None

    def end(self) -> None:
        if file := self._file:
            self._file = None
            # A worker that is just being started shares the file, so closing it is not enough.
            fcntl.flock(file, fcntl.LOCK_UN)
            file.close()


class _AdvisoryHold:
    """The server ends the session once it is idle. A thread keeps it busy, however long the holder's work takes.

    A session can end unnoticed, so each write asks the server whether this very hold still stands.
    """

    def __init__(self, store: Store, number: int, shared: bool) -> None:
        self._store = store
        self._function = "advisory_lock_shared" if shared else "advisory_lock"
        # A second lock, with a random number, tells this hold from a later one under the same process id.
        self._names = {"key": WRITER_KEY + number, "token": secrets.randbits(30), "pid": 0}
        self._session: Connection | None = None
        self._asking = threading.RLock()
        self._ended = threading.Event()

    def take(self, wait: bool) -> bool:
        with self._store.explained():
            self._session = self._store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            self._limit_idleness(f"'{database.FROZEN_SECONDS}s'")
            try:
                if wait:
                    self._ask(f"SELECT pg_{self._function}({LOCK_ARGUMENTS})")
                elif not self._ask(f"SELECT pg_try_{self._function}({LOCK_ARGUMENTS})"):
                    return False
            except DBAPIError as error:
                if is_busy(error):
                    return False
                raise
            self._names["pid"] = self._ask("SELECT pg_backend_pid(), pg_advisory_lock_shared(:token, 0)")
        threading.Thread(target=self._renew, name="lock", daemon=True).start()
        return True

    def stands(self, db: Connection | None = None) -> bool:
        if db is not None:
            return bool(db.scalar(text(_BOTH_HELD), self._names))
        with self._asking:
            try:
                return self._is_connected() and bool(self._ask(_BOTH_HELD))
            except DBAPIError:
                return False

    def end(self) -> None:
        self._ended.set()
        with self._asking:
            if session := self._session:
                try:
                    if self._is_connected():
                        self._ask("SELECT pg_advisory_unlock_all()")
                        self._limit_idleness("DEFAULT")
                except DBAPIError:
                    session.invalidate()
                self._session = None
                session.close()

    def _renew(self) -> None:
        while not self._ended.wait(database.FROZEN_SECONDS / _RENEWALS_PER_LIMIT) and self.stands():
            pass

    def _is_connected(self) -> bool:
        """SQLAlchemy would replace a lost session with a new one, which holds nothing."""
        return self._session is not None and not self._session.invalidated

    def _limit_idleness(self, limit: str) -> None:
        assert self._session is not None
        if (self._session.dialect.server_version_info or ()) >= (14,):
            self._session.exec_driver_sql(f"SET idle_session_timeout = {limit}")

    def _ask(self, sql: str) -> Any:
        assert self._session is not None
        try:
            return self._session.scalar(text(sql), self._names)
        finally:
            self._session.rollback()


class _Lock:
    """A lock between processes. Only one thread at a time may use it."""

    def __init__(self, store: Store, number: int, name: str, *, shared: bool = False) -> None:
        self._store, self._number, self._name, self._shared = store, number, name, shared
        self._hold: _FileHold | _AdvisoryHold | None = None

    def acquire(self, *, wait: bool = False) -> bool:
        """Take it if it is free, or with `wait` if it soon is. If it was ours already: whether it still is."""
        if self._hold is not None:
            if not self._hold.stands():
                self.release()
            return self._hold is not None
        file = self._store.file
        hold: _FileHold | _AdvisoryHold
        if file:
            hold = _FileHold(file.resolve(), self._name, self._shared)
        else:
            hold = _AdvisoryHold(self._store, self._number, self._shared)
        try:
            self._hold = hold if hold.take(wait) else None
        finally:
            if self._hold is None:
                hold.end()
        return self._hold is not None

    def release(self) -> None:
        hold, self._hold = self._hold, None
        if hold is not None:
            hold.end()

    def fenced_store(self) -> Store:
        """Gives the holder a store that refuses its writes from the moment that it loses the lock."""
        hold = self._hold
        assert hold is not None

        def fence(db: Connection) -> None:
            if not hold.stands(db):
                raise StoreError(f"the store {self._store.place}: this process has lost its {self._name} lock")

        fenced = self._store.fenced(fence)
        if not fenced.file:
            # A write of the last holder may have passed its fence just before. It ends before this one begins.
            with fenced.write():
                pass
        return fenced

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class LeaderLock(_Lock):
    """The lock whose one holder collects on schedule, reconciles and delivers."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, _LEADER, "leader")


class Presence(_Lock):
    """Shared by all running services."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, _SERVICES, "services", shared=True)

    def leave(self) -> bool:
        """Whether this was the last."""
        self.release()
        with _Lock(self._store, self._number, self._name) as alone:
            return alone.acquire()


@contextmanager
def source_lock(store: Store, source_id: int, give_up: Callable[[], bool]) -> Iterator[Store]:
    """Waits until no other process is between reading what is stored of this source and adding to it."""
    with _Lock(store, _FIRST_SOURCE + source_id, f"source-{source_id}") as lock:
        while not lock.acquire(wait=True):
            if give_up():
                raise StoreError(f"the store {store.place}: another process is reading this source")
        yield lock.fenced_store()
