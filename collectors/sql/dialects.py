"""The dialects, and what sets each apart. Importing this does not load sqlglot."""

from functools import cache, lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace


class Dialect(Struct, frozen=True, cache_hash=True):
    # The sqlglot dialect that parses its queries, and the engine whose scripts it resembles.
    grammar: str
    family: str = ""
    # The case that unquoted names fold to, where a quoted name in another case is a different name.
    folds_to: Literal["", "lower", "upper"] = ""
    # What the engine calls a select item that has no name, given its position. Empty: not knowable.
    unnamed: str = ""
    # The character that quotes a name.
    name_quote: str = '"'
    backslash_escapes: bool = False
    dollar_quotes: bool = False
    nested_comments: bool = False
    line_comments: tuple[str, ...] = ("--",)
    # A select item may use the alias of an earlier one.
    lateral_aliases: bool = False
    # A table's alias, used as a value, is its whole row.
    row_values: bool = False
    # A CTE may refer to itself without the word RECURSIVE.
    implicit_recursion: bool = False
    # A "database" holds schemas, so that a table's name has three parts. Otherwise it is the schema.
    database_is_catalog: bool = False
    # A ROLLBACK undoes CREATE, DROP and ALTER too. Elsewhere each of them commits the transaction.
    transactional_ddl: bool = False
    # An error undoes the whole transaction, and not only its statement.
    error_aborts: bool = False
    # A table that is named without a schema is in this one.
    default_schema: str = "default"

    def quote(self, name: str) -> str:
        opening, closing = self.name_quote, self.name_quote.replace("[", "]")
        return f"{opening}{name.replace(closing, closing * 2)}{closing}"

    @property
    def double_quoted_strings(self) -> bool:
        return self.name_quote == "`" and self.family != "flink"


_HIVE = Dialect("hive", "hive", unnamed="_c{}", name_quote="`", backslash_escapes=True)
_SPARK = Dialect("spark", "spark", name_quote="`", backslash_escapes=True, nested_comments=True, lateral_aliases=True)
_TRINO = Dialect("trino", "trino", unnamed="_col{}")
_POSTGRES = Dialect(
    "postgres",
    "postgres",
    "lower",
    dollar_quotes=True,
    nested_comments=True,
    row_values=True,
    database_is_catalog=True,
    transactional_ddl=True,
    error_aborts=True,
    default_schema="public",
)
_MYSQL = Dialect("mysql", "mysql", name_quote="`", backslash_escapes=True, line_comments=("--", "#"))
_TSQL = Dialect(
    "tsql", "tsql", implicit_recursion=True, database_is_catalog=True, transactional_ddl=True, default_schema="dbo"
)

_DIALECTS = {
    "hive": _HIVE,
    "spark": _SPARK,
    "spark2": replace(_SPARK, grammar="spark2"),
    "databricks": replace(_SPARK, grammar="databricks", dollar_quotes=True),
    "flink": Dialect("spark", "flink", unnamed="EXPR${}", name_quote="`"),
    "trino": _TRINO,
    "presto": _TRINO,
    "athena": _TRINO,
    "bigquery": Dialect(
        "bigquery",
        "bigquery",
        name_quote="`",
        database_is_catalog=True,
        backslash_escapes=True,
        line_comments=("--", "#"),
        row_values=True,
    ),
    "snowflake": Dialect(
        "snowflake",
        "snowflake",
        "upper",
        backslash_escapes=True,
        dollar_quotes=True,
        line_comments=("--", "//"),
        lateral_aliases=True,
        implicit_recursion=True,
        database_is_catalog=True,
        default_schema="public",
    ),
    "redshift": Dialect(
        "redshift",
        "postgres",
        backslash_escapes=True,
        dollar_quotes=True,
        lateral_aliases=True,
        database_is_catalog=True,
        transactional_ddl=True,
        error_aborts=True,
        default_schema="public",
    ),
    "postgres": _POSTGRES,
    "postgresql": _POSTGRES,
    "materialize": replace(_POSTGRES, grammar="materialize"),
    "risingwave": replace(_POSTGRES, grammar="risingwave"),
    "mysql": _MYSQL,
    "doris": replace(_MYSQL, grammar="doris"),
    "starrocks": replace(_MYSQL, grammar="starrocks"),
    "singlestore": replace(_MYSQL, grammar="singlestore"),
    "tsql": _TSQL,
    "fabric": replace(_TSQL, grammar="fabric"),
    "oracle": Dialect("oracle", folds_to="upper", implicit_recursion=True),
    "exasol": Dialect("exasol", folds_to="upper"),
    "clickhouse": Dialect("clickhouse", backslash_escapes=True, lateral_aliases=True),
    "duckdb": Dialect(
        "duckdb",
        dollar_quotes=True,
        lateral_aliases=True,
        row_values=True,
        database_is_catalog=True,
        transactional_ddl=True,
        default_schema="main",
    ),
    "teradata": Dialect("teradata", lateral_aliases=True),
    "sqlite": Dialect("sqlite", implicit_recursion=True, transactional_ddl=True, default_schema="main"),
    **{name: Dialect(name) for name in ("dremio", "drill", "druid", "dune", "solr")},
    "tableau": Dialect("tableau", name_quote="["),
}


# What engines call themselves in the records that they send.
_ALIASES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql", "sparksql": "spark", "awsathena": "athena"}


def of_engine(name: str) -> str:
    """The name of the dialect that an engine of this name speaks, or "" if that is not known."""
    name = _ALIASES.get(name.lower(), name.lower())
    return name if name in _DIALECTS else ""


def names() -> list[str]:
    return sorted(_DIALECTS)


def is_known(name: str) -> bool:
    return find(name) is not None


def find(name: str) -> Dialect | None:
    return _DIALECTS.get(name.lower()) or _from_sqlglot(name.lower())


@lru_cache(maxsize=64)
def dialect_named(name: str) -> Dialect:
    """Asking about a dialect that is not listed would load sqlglot, so that one gets cautious defaults."""
    return (name.lower() in names() and find(name)) or Dialect(name)


@cache
def _from_sqlglot(name: str) -> Dialect | None:
    """A dialect that a later sqlglot, or a plug-in of it, has added."""
    if not name.isidentifier():
        return None
    import sqlglot

    return Dialect(name) if sqlglot.Dialect.get(name) else None
