"""The lock whose one holder collects on schedule and reconciles. It dies with its process."""

from __future__ import annotations

from filelock import FileLock, Timeout
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from monitor.errors import StoreError
from monitor.store.database import LEADER_LOCK, Store


class LeaderLock:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = FileLock(f"{store.file}.lock", thread_local=False) if store.file else None
        self._session: Connection | None = None

    def acquire(self) -> bool:
        """Take it if it is free, without waiting. True also if it is still ours."""
        if self._file is None:
            return self._acquire_advisory()
        try:
            if not self._file.is_locked:
                self._file.acquire(blocking=False)
        except Timeout:
            return False
        except OSError as error:
            raise StoreError(f"the store's lock {self._file.lock_file}: {error.strerror}") from error
        return True

    def release(self) -> None:
        if self._file is not None:
            self._file.release(force=True)
        if self._session is not None:
            # Ending the session frees the lock; returning it to the pool would not.
            self._session.invalidate()
            self._session.close()
            self._session = None

    def __enter__(self) -> LeaderLock:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _acquire_advisory(self) -> bool:
        try:
            if self._session is None:
                self._session = self._store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            return bool(self._session.scalar(text("SELECT pg_try_advisory_lock(:key)"), {"key": LEADER_LOCK}))
        except DBAPIError:
            self.release()
            return False
