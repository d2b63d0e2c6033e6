"""What SQL a command-line client runs, given its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from collectors.formats.sql_files.embedded import Embedded, Text, Variants, content_of, is_hole, is_sql, is_sql_file


class _Client(NamedTuple):
    dialect: str
    # These are the client's options for each purpose. If it has none for SQL, the SQL is a plain argument.
    sql: tuple[str, ...]
    schema: tuple[str, ...] = ()
    catalog: tuple[str, ...] = ()
    variable: tuple[str, ...] = ()


_HIVE = _Client("hive", ("-e",), ("--database",), (), ("--hivevar", "-hivevar", "--define", "-d"))
_HIVE_SETTING = ("--hiveconf", "-hiveconf")
_TRINO = _Client("trino", ("--execute",), ("--schema",), ("--catalog",))
_CLIENTS = {
    "hive": _HIVE,
    "beeline": _HIVE._replace(variable=("--hivevar",)),
    **dict.fromkeys(("spark-sql", "spark-submit"), _HIVE._replace(dialect="spark")),
    "impala-shell": _Client("hive", ("-q", "--query"), ("-d", "--database"), (), ("--var",)),
    "trino": _TRINO,
    "presto": _TRINO._replace(dialect="presto"),
    "psql": _Client("postgres", ("-c", "--command"), variable=("-v", "--set", "--variable")),
    "snowsql": _Client(
        "snowflake", ("-q", "--query"), ("-s", "--schemaname"), ("-d", "--dbname"), ("-D", "--variable")
    ),
    "mysql": _Client("mysql", ("-e", "--execute"), ("-D", "--database")),
    "duckdb": _Client("duckdb", ("-c",)),
    "bq": _Client("bigquery", (), ("--dataset_id",), ("--project_id",)),
}
_FILE_OPTIONS = ("-f", "--file", "--filename", "--query_file")
_JDBC_SCHEMA = re.compile(r"jdbc:hive2://[^/]*/([\w${}]+)")


def scripts_run_by(words: list[Variants], stdin: Variants) -> Iterator[Embedded]:
    """The client may follow a launcher, such as sudo, timeout or docker exec."""
    for at, word in enumerate(words):
        if client := _client(word[0].text):
            yield from _scripts(client, words[at + 1 :], stdin)
            return


def _client(word: str) -> _Client | None:
    name = word.rpartition("/")[2].lower()
    if is_hole(name):
        name = re.sub(r"_(?:bin|cmd|cli)$", "", name[2:-1]).replace("_", "-")
    return _CLIENTS.get(re.sub(r"(?<=spark)\d|-cli.*|\.sh$", "", name))


def _scripts(client: _Client, words: list[Variants], stdin: Variants) -> Iterator[Embedded]:
    options = list(_options(words))

    def values(names: tuple[str, ...]) -> list[str]:
        return [value[0].text for name, value in options if name in names]

    given = [value for name, value in options if name in client.sql] if client.sql else words
    texts = [text for value in given for text in value if is_sql(text.text)]
    files = (content_of(value) for name, value in options if name in _FILE_OPTIONS and is_sql_file(value[0].text))
    texts += [text for value in files for text in value]
    texts = texts or [text for text in stdin if is_sql(text.text)]
    in_url = [match[1] for word in words if (match := _JDBC_SCHEMA.search(word[0].text))]
    schema, catalog = [*in_url, *values(client.schema)], values(client.catalog)
    definitions = values(client.variable) + [f"hiveconf:{setting}" for setting in values(_HIVE_SETTING)]
    pairs = [definition.partition("=") for definition in definitions]
    for text in texts:
        yield Embedded(
            text.text,
            text.line,
            client.dialect,
            connection=f"command {texts[0].line}" if len(given) > 1 and len(texts) > 1 else "",
            default_catalog=_name(catalog),
            default_schema=_name(schema),
            variables=tuple((name, value) for name, equals, value in pairs if equals and not is_hole(value)),
            target="".join(values(("--destination_table",))[-1:]),
        )


def _options(words: list[Variants]) -> Iterator[tuple[str, Variants]]:
    """Each option with what would be its value, if it takes one."""
    for word, following in zip(words, [*words[1:], (Text(""),)], strict=False):
        text = word[0].text
        if attached := re.match(r"(--[\w-]+)=", text):
            yield attached[1], tuple(Text(one.text[attached.end() :], one.line) for one in word)
        elif re.fullmatch(r"-[A-Za-z]{1,4}[ce]", text):
            yield f"-{text[-1]}", following
        elif text.startswith("-"):
            yield text, following


def _name(values: list[str]) -> str:
    return re.sub(r"\$\{[^}]*\}", "*", values[-1]).lower() if values else ""
