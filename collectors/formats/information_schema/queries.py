"""What to ask each kind of database for its tables, columns, views and partitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collectors.transports.database import Database

Row = dict[str, Any]

_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"} | {
    name: name for name in ("mysql", "trino", "presto", "snowflake", "duckdb", "redshift", "databricks")
}
_NAME = "table_catalog, table_schema, table_name"
_STANDARD = (
    "SELECT * FROM {}information_schema.tables",
    f"SELECT {_NAME}, column_name, ordinal_position FROM {{}}information_schema.columns",
    f"SELECT {_NAME}, view_definition FROM {{}}information_schema.views",
)
# PostgreSQL's information_schema hides what the account may not read and the SQL of others' views, leaves out
# materialized views, and lists each partition as a table.
_POSTGRES_NAME = "current_database() AS table_catalog, n.nspname AS table_schema, c.relname AS table_name"
_POSTGRES_FROM = (
    "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
    "AND c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition "
    "AND n.nspname NOT IN ('pg_catalog', 'information_schema')"
)
_POSTGRES = (
    f"SELECT {_POSTGRES_NAME}, pg_get_userbyid(c.relowner) AS table_owner FROM {_POSTGRES_FROM}",
    f"SELECT {_POSTGRES_NAME}, a.attname AS column_name, a.attnum AS ordinal_position FROM {_POSTGRES_FROM} "
    "JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped",
    f"SELECT {_POSTGRES_NAME}, pg_get_viewdef(c.oid) AS view_definition FROM {_POSTGRES_FROM} "
    "WHERE c.relkind IN ('v', 'm')",
)


def dialect_of(database: Database) -> str:
    """Gives the SQL dialect of a database, or "" if it is not known."""
    return _DIALECTS.get(database.dialect, "")


def catalog_rows(database: Database, catalogs: Sequence[str]) -> Iterator[Row]:
    dialect = dialect_of(database)
    if dialect == "postgres":
        # With no schema on the search path, a view's SQL names each table with its schema.
        list(database.rows("SELECT set_config('search_path', '', true)"))
        for query in _POSTGRES:
            yield from database.rows(query)
        return
    # Snowflake folds a bare name to upper case, and keeps a quoted one as it is.
    names = [name.upper() if dialect == "snowflake" and name.islower() else name for name in catalogs]
    for prefix in [f"{_quoted(name)}." for name in names] or [""]:
        for query in _STANDARD:
            yield from database.rows(query.format(prefix))
        if dialect in ("trino", "presto"):
            yield from _hive_partitions(database, prefix)


def _hive_partitions(database: Database, prefix: str) -> Iterator[Row]:
    """Only the Hive connector marks partition keys, and "$partitions" fails on a table without any."""
    query = f"SELECT {_NAME}, column_name, extra_info FROM {prefix}information_schema.columns"
    keys = list(database.rows(f"{query} WHERE extra_info = 'partition key' ORDER BY ordinal_position"))
    yield from keys
    for catalog, schema, table in sorted(
        {(key["table_catalog"], key["table_schema"], key["table_name"]) for key in keys}
    ):
        name = ".".join(map(_quoted, (catalog, schema, f"{table}$partitions")))
        for row in database.rows(f"SELECT * FROM {name}"):
            yield {"table_catalog": catalog, "table_schema": schema, "table_name": table, "row": row}


def _quoted(name: str) -> str:
    """A colon would start one of SQLAlchemy's parameters."""
    return '"' + name.replace('"', '""').replace(":", r"\:") + '"'
