"""Judges what has fallen due for a reader, and leaves the store as it is."""

import dataclasses
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from monitor.config import Config
from monitor.model.errors import StoreError
from monitor.model.progress import Progress
from monitor.queries.figures import is_service_running
from monitor.queries.view import View
from monitor.store import Store, schema
from monitor.store.schema import identity
from monitor.store.schema.streams import streams
from monitor.store.validity import is_current

# Judging writes only to these tables.
_COPIED = (
    *(schema.marks, schema.reach, schema.datasets, schema.results),
    *(schema.gaps, schema.misses, schema.dependencies, schema.totals),
    *(identity.addresses, identity.source_systems, identity.implied_catalogs, streams),
)


class Preview:
    """Holds temporary copies of the result tables on a connection of its own.

    Both databases look for a name among a connection's temporary tables first. So judging and every query use the
    copies without knowing, and take no lock that a writer would wait for.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._db: Connection | None = None
        self._copied_version: object = None

    def update(self, config: Config, now: int, progress: Progress) -> None:
        with self._store.read() as db:
            view = View(db, config, now)
            source_ids = view.source_ids
            # A source that the store does not know yet has nothing to be judged by.
            config = dataclasses.replace(config, sources=tuple(s for s in config.sources if s.name in source_ids))
            is_needed = not (is_service_running(view) or is_current(db, config, source_ids, now))
            version = _version(db)
        if not is_needed or version != self._copied_version:
            self.close()
        if is_needed:
            # Most readers find nothing due, and need not load what judges.
            from monitor.pipeline.refresh import judge_due

            if self._db is None:
                self._copy(version)
            judge_due(self, config, source_ids, now, progress)

    def close(self) -> None:
        with self._lock:
            if self._db is not None:
                # The pool must never hand out a connection that has the copies.
                self._db.invalidate()
                self._db.close()
                self._db = self._copied_version = None

    @contextmanager
    def newest(self) -> Iterator[Connection]:
        """Gives the copies, or the store itself if there are none."""
        with self._lock:
            if self._db is not None:
                with self.read() as db:
                    yield db
                return
        with self._store.read() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._lock, self._store.explained():
            if self._db is None:
                raise StoreError(f"the store {self._store.place}: the reader's connection was closed")
            try:
                with self._db.begin():
                    if self._store.file:
                        self._db.exec_driver_sql("BEGIN")
                    yield self._db
            except DBAPIError:
                # A connection that was lost would come back without the copies, and write to the store.
                self.close()
                raise

    read = write

    def _copy(self, version: object) -> None:
        with self._lock, self._store.explained():
            self._db = self._store.engine.connect()
            if not self._store.file:
                self._db.execution_options(isolation_level="REPEATABLE READ")
            with self.write() as db:
                for table in _COPIED:
                    _copy_table(db, table.name)
            self._copied_version = version


def _copy_table(db: Connection, name: str) -> None:
    if db.dialect.name == "sqlite":
        query = "SELECT sql FROM main.sqlite_master WHERE tbl_name = ? AND sql NOT NULL ORDER BY type DESC"
        table, *indexes = db.exec_driver_sql(query, (name,)).scalars()
        statements = [
            table.replace("TABLE", "TEMP TABLE", 1),
            f"INSERT INTO temp.{name} SELECT * FROM main.{name}",
            *(index.replace("INDEX ", "INDEX temp.", 1) for index in indexes),
        ]
    else:
        home = db.exec_driver_sql("SELECT quote_ident(current_schema())").scalar_one()
        statements = [
            f"CREATE TEMP TABLE {name} (LIKE {home}.{name} INCLUDING ALL)",
            f"INSERT INTO pg_temp.{name} SELECT * FROM {home}.{name}",
            f"ANALYZE pg_temp.{name}",
        ]
    for statement in statements:
        db.exec_driver_sql(statement)


def _version(db: Connection) -> object:
    """Differs after any pass, judgement or accepted gap."""
    due = db.scalar(select(func.count()).where(schema.datasets.c.due_at.is_not(None)))
    return due, [set(db.execute(select(table))) for table in (schema.marks, schema.sources, schema.acceptances)]
