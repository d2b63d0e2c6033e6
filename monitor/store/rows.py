"""Statements on many rows at once, for SQLite and PostgreSQL alike."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

import msgspec
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Dialect,
    Select,
    Table,
    any_,
    bindparam,
    delete,
    func,
    select,
)

from monitor.store.schema import marks
from monitor.store.schema.texts import Text

T = TypeVar("T")
Values = Mapping[str, Any]
# The columns to overwrite, and those to sum.
_OnConflict = tuple[tuple[str, ...], tuple[str, ...]]

# Well under both databases' limits on parameters.
_IN_LIST = 5000
# Numbers go as one parameter, as a parameter for each costs more than looking them up.
_JSON_NUMBERS = select(func.json_each(bindparam("numbers")).table_valued("value").c.value)
_ANY_NUMBER = any_(bindparam("numbers", type_=ARRAY(BigInteger)))
_to_json = msgspec.json.encode


def batched(items: Iterable[T], size: int = _IN_LIST) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def select_in(
    db: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Iterable[Any]
) -> Iterator[Any]:
    for batch in batched(values):
        if type(batch[0]) is not int:
            found = db.execute(query.where(column.in_(batch)))
        elif db.dialect.name == "sqlite":
            found = db.execute(query.where(column.in_(_JSON_NUMBERS)), {"numbers": _to_json(batch).decode()})
        else:
            found = db.execute(query.where(column == _ANY_NUMBER), {"numbers": batch})
        yield from found.all()


def absent(db: Connection, table: Table, ids: Collection[int]) -> set[int]:
    return set(ids) - {row.id for row in select_in(db, select(table.c.id), table.c.id, ids)}


def insert(db: Connection, table: Table, rows: Sequence[Values]) -> None:
    _insert_many(db, table, rows, None)


def upsert(
    db: Connection, table: Table, rows: Sequence[Values], *, put: Iterable[str] = (), add: Iterable[str] = ()
) -> None:
    """Insert. Where the key exists, overwrite the columns in `put`, sum those in `add`, and keep the rest."""
    _insert_many(db, table, rows, (tuple(put), tuple(add)))


def _insert_many(db: Connection, table: Table, rows: Sequence[Values], on_conflict: _OnConflict | None) -> None:
    """Straight to the driver: only text needs conversion, and checking each value for it cost more than the insert."""
    if rows:
        if texts := [(name, kind.fitted) for name in rows[0] if isinstance(kind := table.c[name].type, Text)]:
            rows = [{**row, **{name: row[name] and fitted(row[name]) for name, fitted in texts}} for row in rows]
        sql, order = _insert_sql(db.dialect, table, tuple(rows[0]), on_conflict)
        db.exec_driver_sql(sql, _by_position(rows, order) if order else list(rows))


def _by_position(rows: Sequence[Values], order: Sequence[str]) -> list[tuple[Any, ...]]:
    return list(map(itemgetter(*order), rows)) if len(order) > 1 else [(row[order[0]],) for row in rows]


@lru_cache(maxsize=512)
def _insert_sql(
    dialect: Dialect, table: Table, names: tuple[str, ...], on_conflict: _OnConflict | None
) -> tuple[str, Sequence[str] | None]:
    """The statement, and the order of its parameters if they go by position."""
    statement = import_module(f"sqlalchemy.dialects.{dialect.name}").insert(table).inline()
    if on_conflict:
        put, add = on_conflict
        changes = {name: statement.excluded[name] for name in put}
        changes |= {name: table.c[name] + statement.excluded[name] for name in add}
        if changes:
            statement = statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
        else:
            statement = statement.on_conflict_do_nothing()
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    return compiled.string, compiled.positiontup


def delete_each(db: Connection, table: Table, rows: Sequence[Values], *conditions: ColumnElement[bool]) -> None:
    """Delete the rows that have the values of any of these, which all name the same columns."""
    if rows:
        db.execute(delete(table).where(*(table.c[name] == bindparam(name) for name in rows[0]), *conditions), rows)


def get_mark(db: Connection, name: str) -> int | None:
    value: int | None = db.scalar(select(marks.c.value).where(marks.c.name == name))
    return value


def set_mark(db: Connection, name: str, value: int) -> None:
    upsert(db, marks, [{"name": name, "value": value}], put=["value"])
