"""Opens the store, and hands out short transactions."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from monitor.model.errors import StoreError, UsageError
from monitor.store.migrations import ensure_current
from monitor.store.permissions import create_private

# Advisory locks are numbered from here, which no other program is likely to use. Each schema has its own.
WRITER_KEY = 0x6C6D0000
LOCK_ARGUMENTS = ":key, hashtext(current_schema())"
# A process that holds a lock and sends PostgreSQL nothing for this long counts as frozen, and loses its session.
FROZEN_SECONDS = 15

_PATIENCE_SECONDS = 60.0
# A lock is waited for in turns of this length, between which the wait can be given up.
_TURN_SECONDS = 2
_LOCK_NOT_AVAILABLE = "55P03"
# These codes mean no privilege, no schema, and read-only.
_NOT_OUR_FAULT = ("42501", "3F000", "25006")
# Both ends notice within half a minute that the other's machine is gone, and its locks are freed.
_POSTGRESQL_CLIENT = {
    "connect_timeout": 10,
    "client_encoding": "utf8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_POSTGRESQL_SESSION = (
    f"SET lock_timeout = '{_TURN_SECONDS}s'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
    "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000"
)
# Only writes are limited. A read keeps nobody waiting, and may pause for as long as it likes.
_BEGIN_WRITING = (
    f"SELECT set_config('idle_in_transaction_session_timeout', :limit, true), pg_advisory_xact_lock({LOCK_ARGUMENTS})"
)
# No time-out runs while the server waits for the rest of a pipeline of statements, or for a client to take its rows.
_END_FROZEN_WRITER = """
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid::bigint = :key AND objid = hashtext(current_schema())::oid
    AND datname = current_database() AND usename = current_user
    AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - CAST(:limit AS interval)
"""

# Called in each writing transaction. Raises StoreError if it may not go on.
Fence = Callable[[Connection], None]


class Store:
    def __init__(self, url: str, *, prepare: bool = True, setting: str = "store.url") -> None:
        """Opens the store. Without `prepare`, it is neither created nor migrated. `setting` names the URL in errors."""
        try:
            parsed = make_url(url)
            if parsed.drivername == "postgres":
                parsed = parsed.set(drivername="postgresql")
            if "@" in (parsed.host or ""):
                raise UsageError(f"{setting}: write @ in the password as %40")
            backend = parsed.get_backend_name()
            if backend not in ("sqlite", "postgresql"):
                raise UsageError(f"{setting}: {backend} cannot be the store; use sqlite or postgresql")
            if backend == "sqlite" and (parsed.database or ":memory:").startswith((":memory:", "file:")):
                raise UsageError(f'{setting}: name a file, like "sqlite:///linemon.db"')
            self.file = Path(parsed.database or "") if backend == "sqlite" else None
            defaults: dict[str, Any] = {"timeout": _TURN_SECONDS} if self.file else _POSTGRESQL_CLIENT
            options = {name: value for name, value in defaults.items() if name not in parsed.query}
            self.engine = create_engine(parsed, connect_args=options, pool_pre_ping=not self.file, max_overflow=-1)
        except (ArgumentError, ValueError):
            raise UsageError(f'{setting}: not a database URL like "sqlite:///linemon.db"') from None
        except ImportError as error:
            raise UsageError(f"{setting}: {error.name} is missing; install linemon's postgres extra") from None
        self.place = str(self.file or parsed.difference_update_query(["password", "sslpassword"]).render_as_string())
        # Threads queue here in turn, where SQLite would have them poll.
        self._writer = threading.Lock()
        self._patience = _PATIENCE_SECONDS
        self._fences: tuple[Fence, ...] = ()
        self._give_up: Callable[[], bool] = lambda: False
        event.listen(self.engine, "connect", _prepare_sqlite if self.file else _prepare_postgresql)
        if self.file:
            event.listen(self.engine, "do_connect", self._create_file)
        if prepare:
            self._prepare()

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fenced(self, fence: Fence) -> Store:
        """The same store, whose writes must also pass `fence`."""
        other = copy(self)
        other._fences = (*self._fences, fence)
        return other

    def impatient(self, seconds: float = _PATIENCE_SECONDS, give_up: Callable[[], bool] | None = None) -> Store:
        """The same store, whose writes wait for another's for about `seconds`, or until `give_up` says so."""
        other = copy(self)
        other._patience, other._give_up = seconds, give_up or self._give_up
        return other

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Gives one consistent view of the store."""
        with self.explained(), self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only writing transaction of any process. It is durable once the block ends."""
        deadline = time.monotonic() + self._patience
        while not self._writer.acquire(timeout=_TURN_SECONDS):
            self._check_patience(deadline)
        try:
            with self.explained(), self.engine.connect() as connection:
                self._insist(connection, self._begin_writing, deadline)
                for fence in self._fences:
                    fence(connection)
                yield connection
                connection.commit()
        finally:
            self._writer.release()

    def allow_pauses(self, connection: Connection) -> None:
        """Keeps this one write from counting as frozen, however long it pauses between statements."""
        if not self.file:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the database's troubles into StoreError. A fault of ours keeps its traceback."""
        try:
            yield
        except DBAPIError as error:
            if (
                isinstance(error, OperationalError)
                or error.connection_invalidated
                or error.statement is None
                or type(error.orig).__name__ == "DatabaseError"
                or getattr(error.orig, "sqlstate", None) in _NOT_OUR_FAULT
            ):
                cause = str(error.orig).strip().splitlines()[0]
                raise StoreError(f"the store {self.place}: {cause}") from error
            raise

    def _create_file(self, *_: object) -> None:
        """SQLite would leave the mode to the umask. It gives its -wal, -shm and -journal the mode of this file."""
        assert self.file
        with suppress(OSError):  # SQLite meets the same trouble, and reports it
            create_private(self.file)
        if os.path.isfile(self.file) and not os.access(self.file, os.R_OK):  # noqa: PTH113
            raise StoreError(f"the store {self.place}: this user may not read it; run linemon as the file's owner")

    def _prepare(self) -> None:
        try:
            ensure_current(self)
            if self.file:
                # WAL is turned on only now, as it changes the file, which might have been another program's.
                with self.explained(), self.engine.connect() as connection:
                    self._insist(connection, _use_wal, time.monotonic() + self._patience)
        except BaseException:
            self.close()
            raise

    def _begin_writing(self, connection: Connection) -> None:
        if self.file:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return
        values = {"key": WRITER_KEY, "limit": f"{FROZEN_SECONDS}s"}
        try:
            connection.execute(text(_BEGIN_WRITING), values)
        except OperationalError as error:
            if is_busy(error):
                connection.rollback()
                connection.execute(text(_END_FROZEN_WRITER), values)
            raise

    def _insist(self, connection: Connection, step: Callable[[Connection], None], deadline: float) -> None:
        while True:
            try:
                return step(connection)
            except OperationalError as error:
                if not is_busy(error):
                    raise
            connection.rollback()
            self._check_patience(deadline)

    def _check_patience(self, deadline: float) -> None:
        if time.monotonic() >= deadline or self._give_up():
            raise StoreError(f"the store {self.place}: it is locked by another transaction")


def is_busy(error: DBAPIError) -> bool:
    """Whether a turn of waiting for a lock ran out."""
    if isinstance(error.orig, sqlite3.Error):
        return error.orig.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE


def _use_wal(connection: Connection) -> None:
    connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `read` and `write` begin their own transactions
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        # Lets retention give space back. Only an empty file can be told so.
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA cache_size = -4000")  # for each connection; the system caches the rest
    connection.execute("PRAGMA journal_size_limit = 67108864")


def _prepare_postgresql(connection: Any, _: object) -> None:
    connection.execute(_POSTGRESQL_SESSION)
    connection.commit()
