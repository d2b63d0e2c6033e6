"""Copies a whole store: to move it to another database, or as a backup."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, literal, select

from monitor.model.errors import StoreError, UsageError
from monitor.model.progress import Progress
from monitor.store import migrations
from monitor.store.bulk import Bulk
from monitor.store.database import Store
from monitor.store.lock import LeaderLock
from monitor.store.migrations import UNFINISHED_COPY, whole_metadata

# Any command that opens a new store leaves rows in these.
_BOOKKEEPING = ("marks", "sources")


def move(source: Store, target: Store, progress: Progress) -> int:
    """Copies a store that is not in use, so that nothing is left behind. Gives the number of rows."""
    _check_source(source)
    if _identity(source) == _identity(target):
        raise UsageError(f"{target.place} is the store that is to be copied; name another")
    with _held_still(source):
        return _copy(source, target, progress)


def back_up(source: Store, file: Path, progress: Progress, *, replace: bool = False) -> int:
    """Writes the store as of now to a SQLite file, whatever else is using it. Gives the number of rows."""
    _check_source(source)
    try:
        _check_backup_file(source, file, replace)
        handle, draft = tempfile.mkstemp(prefix=f".{file.name}.", suffix=".part", dir=file.parent)
        os.close(handle)
        try:
            with Store(URL.create("sqlite", database=draft).render_as_string(), prepare=False) as target:
                target.place = str(file)
                rows = _copy(source, target, progress)
            _check_backup_file(source, file, replace)
            Path(draft).replace(file)
        finally:
            for leftover in (draft, f"{draft}-journal"):
                Path(leftover).unlink(missing_ok=True)
        _sync_folder(file.parent)
    except OSError as error:
        raise StoreError(f"the backup {file}: {error.strerror}") from error
    return rows


def _check_source(source: Store) -> None:
    """It was opened unprepared, so that a wrong name makes no new store and a backup is not written to."""
    found = None
    if source.file is None or source.file.is_file():
        with source.read() as db:
            found = migrations.format_of(source, db)
    if found is None:
        raise UsageError(f"there is no store at {source.place}")
    if found != migrations.CURRENT:
        migrations.ensure_current(source)


def _check_backup_file(source: Store, file: Path, replace: bool) -> None:
    if file.is_dir():
        raise UsageError(f"{file} is a folder; name a file in it")
    if source.file and file.exists() and file.samefile(source.file):
        raise UsageError(f"{file} is the store itself; name another file")
    # SQLite would apply such a log to the new file.
    for log in (Path(f"{file}-wal"), Path(f"{file}-journal")):
        if log.exists():
            raise UsageError(f"{file} is in use, or was not closed, as {log.name} is beside it; name another file")
    if file.exists() and not (replace and file.is_file()):
        raise UsageError(f"{file} exists; name another file, or replace it with --force")


def _identity(store: Store) -> object:
    """The same for all of a store's URLs."""
    if store.file:
        return store.file.resolve()
    with store.read() as db:
        return db.exec_driver_sql("SELECT pg_postmaster_start_time(), current_database(), current_schema()").one()


@contextmanager
def _held_still(source: Store) -> Iterator[None]:
    with source.read() as db:
        # linemon puts each file that it works on into WAL mode. A backup is not, and may be on a read-only disk.
        is_backup = source.file and db.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal"
    if is_backup:
        yield
        return
    with LeaderLock(source) as lock:
        if not lock.acquire():
            raise StoreError(
                f"the store {source.place} is in use, and a copy would lack what comes after it; "
                "stop `linemon run` first, or use `linemon db backup`"
            )
        # A service that starts now can acknowledge nothing.
        with source.write() as db:
            source.allow_pauses(db)
            yield


def _copy(source: Store, target: Store, progress: Progress) -> int:
    _claim(target)
    with source.read() as snapshot:
        old = Bulk(source, snapshot)
        counts = {table: old.count(table) for table in whole_metadata().sorted_tables}
        done, total = 0, sum(counts.values())
        with target.write() as db:
            target.allow_pauses(db)
            new = Bulk(target, db)
            if migrations.table_names(target, db) != {UNFINISHED_COPY}:
                raise StoreError(f"the store {target.place} was filled by another copy meanwhile")
            migrations.create(db)
            for table, count in counts.items():
                # An index is quicker made at once than kept up.
                for index in table.indexes:
                    index.drop(db)
                with closing(old.batches(table)) as batches:
                    for batch in batches:
                        new.insert(table, batch)
                        progress(done := done + len(batch), total)
                for index in table.indexes:
                    index.create(db)
                if (arrived := new.count(table)) != count:
                    raise StoreError(f"the store {target.place} got {arrived:,} of the {count:,} rows of {table.name}")
                if table.autoincrement_column is not None and (last_id := old.last_id(table)):
                    new.set_last_id(table, last_id)
                if not target.file:
                    db.exec_driver_sql(f'ANALYZE "{table.name}"')
            db.exec_driver_sql(f"DROP TABLE {UNFINISHED_COPY}")
    return total


def _claim(target: Store) -> None:
    """Marks it, so that no other command takes it for a store, or makes a new one there, until the copy is whole."""
    with target.read() as db:
        is_empty_store = _check_target(target, db)
    with LeaderLock(target) as lock:
        if is_empty_store and not lock.acquire():
            raise StoreError(f"the store {target.place} is in use; stop the `linemon run` on it first")
        with target.write() as db:
            if _check_target(target, db):
                whole_metadata().drop_all(db, checkfirst=False)
                db.exec_driver_sql("DROP TABLE alembic_version")
            db.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {UNFINISHED_COPY} (unused INTEGER)")


def _check_target(target: Store, db: Connection) -> bool:
    """Whether it is a store with nothing in it, as `linemon doctor` leaves one. Raises if it holds anything."""
    names = migrations.table_names(target, db)
    if names <= {UNFINISHED_COPY}:
        return False
    tables = whole_metadata().tables
    if (
        migrations.format_of(target, db) != migrations.CURRENT
        or names != {"alembic_version", *tables}
        or any(
            db.scalar(select(literal(1)).select_from(tables[name]).limit(1)) for name in tables.keys() - _BOOKKEEPING
        )
    ):
        raise StoreError(f"the store {target.place} already holds data, and is left as it is; name an empty one")
    return True


def _sync_folder(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
