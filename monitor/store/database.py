"""Opens the store, and hands out short transactions."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from monitor.errors import StoreError, UsageError
from monitor.store.migrations import ensure_current

_BUSY_SECONDS = 60
# Any two numbers that no other program on the database uses.
_WRITER_LOCK = 0x6C696E65_6D6F6E01
LEADER_LOCK = 0x6C696E65_6D6F6E02


class Store:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
            backend = parsed.get_backend_name()
            if backend not in ("sqlite", "postgresql"):
                raise UsageError(f"store.url: {backend} cannot be the store; use sqlite or postgresql")
            self.file = Path(parsed.database or "") if backend == "sqlite" else None
            options = {"timeout": _BUSY_SECONDS} if self.file else {"connect_timeout": 10}
            self.engine = create_engine(parsed, connect_args=options, pool_pre_ping=not self.file, max_overflow=-1)
        except (ArgumentError, ValueError):
            raise UsageError('store.url: not a database URL like "sqlite:///linemon.db"') from None
        except ImportError as error:
            raise UsageError(f"store.url: {error.name} is missing; install linemon's postgres extra") from None
        self.place = str(self.file or parsed.render_as_string(hide_password=True))
        # Threads queue here in turn, where SQLite would have them poll.
        self._writer = threading.Lock()
        if self.file:
            event.listen(self.engine, "connect", _prepare_sqlite)
        ensure_current(self)

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the store."""
        with self._explained(), self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only writing transaction of any process. It is durable once the block ends."""
        with self._writer, self._explained(), self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _WRITER_LOCK})
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            # Any other kind is a fault of ours, and keeps its traceback.
            if isinstance(error, OperationalError) or type(error.orig).__name__ == "DatabaseError":
                cause = str(error.orig).strip().splitlines()[0]
                raise StoreError(f"the store {self.place}: {cause}") from error
            raise


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `read` and `write` begin their own transactions
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA cache_size = -16000")
    connection.execute("PRAGMA journal_size_limit = 67108864")
