"""The names of the tables that a dbt project's nodes stand for."""

from collectors.formats.dbt.artifacts import Node
from collectors.sql.dialects import dialect_named
from collectors.sql.stored_names import stored_name


def table_of(node: Node, dialect: str) -> str:
    parts = (_database(node, dialect), node.schema, node.identifier or node.alias or node.name)
    return ".".join(_spelled(part, node, dialect) for part in parts if part)


def catalog_of(node: Node, dialect: str) -> str:
    return _spelled(_database(node, dialect) or "", node, dialect)


def _database(node: Node, dialect_name: str) -> str | None:
    """For an engine without catalogs, dbt leaves the database out or repeats the schema as it."""
    dialect = dialect_named(dialect_name)
    has_catalogs = dialect.database_is_catalog or dialect.family == "trino" or dialect.grammar == "databricks"
    return node.database if has_catalogs or node.database != node.schema else None


def _spelled(part: str, node: Node, dialect: str) -> str:
    return stored_name(part, dialect) if f'"{part}"' in (node.relation_name or "") else part.lower()
