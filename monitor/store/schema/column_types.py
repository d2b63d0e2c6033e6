"""The kinds of column that the store's tables are made of."""

from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Index, Integer, MetaData, event, text
from sqlalchemy.types import TypeEngine

metadata = MetaData()

# On SQLite only a plain INTEGER key is the row id, and it has 64 bits there anyway.
Number = BigInteger().with_variant(Integer(), "sqlite")
_Type = TypeEngine[Any] | type[TypeEngine[Any]]


def key(name: str, kind: _Type = Number) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def serial() -> Column[Any]:
    return Column("id", Number, primary_key=True, autoincrement=True)


def value(name: str, kind: _Type = Number) -> Column[Any]:
    return Column(name, kind, nullable=False)


def optional(name: str, kind: _Type = Number) -> Column[Any]:
    return Column(name, kind, nullable=True)


def count(name: str) -> Column[Any]:
    return Column(name, Number, nullable=False, server_default="0")


def sparse_index(name: str, column: str) -> Index:
    """Gives an index that leaves out the nulls."""
    index = Index(name, column)

    # Naming PostgreSQL's option any earlier would have every command load that dialect.
    @event.listens_for(index, "before_create")
    def leave_out_nulls(_: Index, db: Connection, **__: object) -> None:
        index.dialect_options[db.dialect.name]["where"] = text(f"{column} IS NOT NULL")

    return index
