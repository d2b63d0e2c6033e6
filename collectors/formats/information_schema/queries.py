"""What to ask each kind of database for its tables, columns, views and partitions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import filterfalse
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from collectors.model.facts import Failure
from collectors.model.names import is_system_schema
from collectors.model.records import QueryError

if TYPE_CHECKING:
    from collectors.transports.database import Database

Row = dict[str, Any]

_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"} | {
    name: name for name in ("mysql", "trino", "presto", "snowflake", "duckdb", "redshift", "databricks")
}
_NAME = "table_catalog, table_schema, table_name"
# The docs have users run this same script for an export.
_POSTGRES_QUERY = re.compile(r"(?ms)^(SELECT .*?) \\g \S+$")


def dialect_of(database: Database) -> str:
    """Gives the SQL dialect of a database, or "" if it is not known."""
    return _DIALECTS.get(database.dialect, "")


def catalog_rows(database: Database, catalogs: Sequence[str]) -> Iterator[Row | Failure]:
    dialect = dialect_of(database)
    if dialect == "postgres":
        # With no schema on the search path, a view's SQL names each table with its schema.
        list(database.rows("SELECT set_config('search_path', '', true)"))
        for query in _POSTGRES_QUERY.findall(postgres_script()):
            yield from database.rows(query)
        return
    # Snowflake folds a bare name to upper case, and keeps a quoted one as it is.
    names = [name.upper() if dialect == "snowflake" and name.islower() else name for name in catalogs]
    for prefix in [f"{_quoted(name)}." for name in names] or [""]:
        schemas = {
            _lowered(row)["schema_name"]
            for row in database.rows(f"SELECT schema_name FROM {prefix}information_schema.schemata")
        }
        for schema in sorted(filterfalse(is_system_schema, schemas)):
            yield from _Schema(database, prefix, schema).rows(has_partitions=dialect in ("trino", "presto"))


def postgres_script() -> str:
    return files(__package__).joinpath("postgres.sql").read_text("utf-8")


class _Schema:
    """Asking for one schema at a time keeps each answer small, and lets one broken table spoil no other."""

    def __init__(self, database: Database, prefix: str, name: str) -> None:
        self._database, self._prefix, self._name = database, prefix, name

    def rows(self, *, has_partitions: bool) -> Iterator[Row | Failure]:
        tables = self._ask("*", "tables")
        yield from tables
        fields = f"{_NAME}, column_name, ordinal_position" + ", extra_info" * has_partitions
        columns = self._ask(fields, "columns")
        if columns and isinstance(columns[0], Failure):
            names = [_lowered(row)["table_name"] for row in tables if not isinstance(row, Failure)]
            columns = [row for name in names for row in self._ask(fields, "columns", name)]
        known = sorted(
            (_lowered(row) for row in columns if not isinstance(row, Failure)), key=itemgetter("ordinal_position")
        )
        yield from known
        yield from (row for row in columns if isinstance(row, Failure))
        yield from self._ask(f"{_NAME}, view_definition", "views")
        # Only the Hive connector marks partition keys, and "$partitions" fails on a table without any.
        partitioned = {
            (row["table_catalog"], row["table_name"]) for row in known if row.get("extra_info") == "partition key"
        }
        for catalog, table in sorted(partitioned):
            name = ".".join(map(_quoted, (catalog, self._name, f"{table}$partitions")))
            own = {"table_catalog": catalog, "table_schema": self._name, "table_name": table}
            yield from (
                row if isinstance(row, Failure) else own | {"row": row}
                for row in self._try(f"SELECT * FROM {name}", {}, table)
            )

    def _ask(self, fields: str, view: str, table: str = "") -> Sequence[Row | Failure]:
        query = f"SELECT {fields} FROM {self._prefix}information_schema.{view} WHERE table_schema = :schema"
        parameters = {"schema": self._name} | ({"table": table} if table else {})
        return self._try(query + " AND table_name = :table" * bool(table), parameters, table)

    def _try(self, query: str, parameters: Row, table: str) -> Sequence[Row | Failure]:
        try:
            return self._database.attempt(query, parameters)
        except QueryError as error:
            where = ".".join(filter(None, (self._name, table)))
            return [Failure(raw=query, where=where, error="unreadable_table", message=str(error))]


def _lowered(row: Row) -> Row:
    return {name.lower(): value for name, value in row.items()}


def _quoted(name: str) -> str:
    """A colon would start one of SQLAlchemy's parameters."""
    return '"' + name.replace('"', '""').replace(":", r"\:") + '"'
