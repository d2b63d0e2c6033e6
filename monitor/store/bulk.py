"""Reads and writes whole tables, by each driver's quickest way and with few rows in memory."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import Connection, Table, func, select, text
from sqlalchemy.exc import DBAPIError

from monitor.model.errors import StoreError
from monitor.store.database import Store

Row = Sequence[Any]

_BATCH_ROWS = 20_000
_BATCH_BYTES = 4 * 2**20
_POSTGRESQL_TYPES = {int: "int8", bool: "bool", float: "float8", str: "text", bytes: "bytea"}


class Bulk:
    """Serves one transaction."""

    def __init__(self, store: Store, db: Connection) -> None:
        self._store = store
        self._db = db
        self._driver: Any = db.connection.driver_connection

    def count(self, table: Table) -> int:
        with self._explained():
            return self._db.scalar(select(func.count()).select_from(table)) or 0

    def batches(self, table: Table) -> Generator[list[Row], None, None]:
        sized = [number for number, kind in enumerate(_kinds(table)) if kind in (str, bytes)]
        batch: list[Row] = []
        size = 0
        with self._explained(), self._rows(table) as rows:
            for row in rows:
                batch.append(row)
                for number in sized:
                    size += len(row[number] or "")
                if size >= _BATCH_BYTES or len(batch) >= _BATCH_ROWS:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def insert(self, table: Table, rows: Sequence[Row]) -> None:
        name, columns = self._quoted(table)
        with self._explained(), closing(self._driver.cursor()) as cursor:
            if self._store.file:
                cursor.executemany(f"INSERT INTO {name} ({columns}) VALUES ({', '.join('?' * len(table.c))})", rows)
                return
            with cursor.copy(f"COPY {name} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def last_id(self, table: Table) -> int:
        """The highest that the table has given out. Rows of other tables may still name one that is deleted."""
        assert table.autoincrement_column is not None
        with self._explained():
            if self._store.file:
                given = self._db.scalar(
                    text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name}
                )
            else:
                given = self._db.scalar(text(f"SELECT last_value FROM {self._sequence(table)} WHERE is_called"))
            return max(given or 0, self._db.scalar(select(func.max(table.autoincrement_column))) or 0)

    def set_last_id(self, table: Table, id: int) -> None:
        values = {"name": table.name, "id": id}
        with self._explained():
            if not self._store.file:
                self._db.execute(text("SELECT setval(:name, :id)"), values | {"name": self._sequence(table)})
            elif table.dialect_options["sqlite"]["autoincrement"]:
                self._db.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
                self._db.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :id)"), values)

    def _sequence(self, table: Table) -> str:
        assert table.autoincrement_column is not None
        return str(self._db.scalar(select(func.pg_get_serial_sequence(table.name, table.autoincrement_column.name))))

    @contextmanager
    def _rows(self, table: Table) -> Iterator[Iterator[Row]]:
        name, columns = self._quoted(table)
        with closing(self._driver.cursor()) as cursor:
            if self._store.file:
                yield cursor.execute(f"SELECT {columns} FROM {name}")
                return
            with cursor.copy(f"COPY {name} ({columns}) TO STDOUT") as copy:
                copy.set_types([_POSTGRESQL_TYPES[kind] for kind in _kinds(table)])
                yield copy.rows()

    def _quoted(self, table: Table) -> tuple[str, str]:
        quote = self._db.dialect.identifier_preparer.quote
        return quote(table.name), ", ".join(quote(column.name) for column in table.c)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Two stores' transactions are open, and an error must name the right one."""
        try:
            yield
        except (DBAPIError, self._db.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreError(f"the store {self._store.place}: {cause}") from error


def _kinds(table: Table) -> list[type]:
    return [getattr(column.type, "impl_instance", column.type).python_type for column in table.c]
