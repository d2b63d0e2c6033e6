"""The tables, views and partitions in a Hive metastore's database."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

from msgspec import Struct, convert, to_builtins

from collectors.formats.hive.metastore_partitions import Checksums
from collectors.formats.hive.metastore_tables import key_of, table_pages
from collectors.model.facts import Contents, Fact, Failure, Inventory, Method, Skip, Sql
from collectors.model.format import Format, Framing, NoState
from collectors.model.names import parse_partition
from collectors.model.numbers import whole_number
from collectors.model.records import Page, Record
from collectors.model.times import SECOND

if TYPE_CHECKING:
    from collectors.transports.database import Database

_TRINO_VIEW = re.compile(r"/\* Presto (?:Materialized )?View: (\S+) \*/")
_SPARK_SCHEMA = "spark.sql.sources.schema"
# An ALTER reads the clock twice, once for each of its two times.
_ALTER_SLACK_SECONDS = 1
_DECODING_ERRORS = (ValueError, KeyError, TypeError)


class Options(Struct, frozen=True):
    # From Hive 3 on, a metastore holds several catalogs.
    catalog: str = "hive"


class HiveMetastore(Format[Options, NoState]):
    method = Method.INVENTORY
    options_type = Options
    transports = ("url",)
    framing = Framing.ROWS

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        known, found = convert(cursor or {}, Checksums), Checksums()
        for tables in table_pages(database, self.options.catalog, known):
            for table in tables:
                if "checksum" in table and _is_sound(table):
                    found.tables.append(table["checksum"])
                if table.get("is_large") and (slices := table.get("slices") or known.slices.get(key_of(table))):
                    found.slices[key_of(table)] = slices
            yield Page([Record(_name(table), f"TBLS:{table['id']}", table) for table in tables])
        found.tables.sort()
        if found != known:
            yield Page((), to_builtins(found))

    def decode(self, record: Record, state: NoState) -> Iterator[Fact]:
        table = record.row
        if table is None:
            raise ValueError("a metastore's table can only be read from its database")
        if table["kind"] == "INDEX_TABLE":
            yield Skip("index table")
            return
        if not (table["db"] and table["name"]):
            message = "the table or its database has no name"
            yield Failure(raw=record.text, where=record.where, error="invalid_metadata", message=message)
            return
        if "is_unchanged" in table:
            yield Inventory(name=_name(table), is_unchanged=True)
            return
        is_view = (table["kind"] or "").endswith("_VIEW")
        columns, definition = table["columns"], None
        try:
            columns = _spark_columns(table["parameters"]) or columns
            if is_view:
                definition, own_columns = _view(table)
                columns = own_columns or columns
        except _DECODING_ERRORS as error:
            # The table still exists, but its stored columns are only a placeholder.
            columns = [] if columns in (["col"], ["dummy"]) else columns
            message = f"the schema or view that Spark or Trino stored cannot be decoded ({error!r})"
            raw = json.dumps({key: table[key] for key in ("db", "name", "original", "parameters")})
            yield Failure(
                raw=raw, where=record.where, error="invalid_metadata", message=message, tables=(_name(table),)
            )
        keys = _lower(table["keys"] or _numbered(table["parameters"], f"{_SPARK_SCHEMA}.partCol."))
        yield Inventory(
            name=_name(table),
            is_view=is_view,
            columns=(*(name for name in _lower(columns) if name not in keys), *keys),
            partition_keys=keys,
            location=table["location"] or "",
            owner=table["owner"] or "",
            definition=definition,
            contents=_contents(table["created"], table["parameters"]),
            partitions=tuple(
                (parse_partition(row["name"] or ""), _contents(row["created"], row)) for row in table["partitions"]
            ),
            has_more_partitions="has_more_partitions" in table,
        )


def _name(table: Mapping[str, Any]) -> str:
    return f"{table['db']}.{table['name']}".lower()


def _is_sound(table: Mapping[str, Any]) -> bool:
    """A view is always read, as what it reads may have changed."""
    try:
        if "is_unchanged" not in table:
            _spark_columns(table["parameters"])
    except _DECODING_ERRORS:
        return False
    return not (table["kind"] or "").endswith("_VIEW")


def _lower(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.lower() for name in names)


def _numbered(parameters: Mapping[str, str], prefix: str) -> list[str]:
    keys = takewhile(parameters.__contains__, (f"{prefix}{index}" for index in count()))
    return [parameters[key] for key in keys]


def _spark_columns(parameters: Mapping[str, str]) -> list[str]:
    """Only for data-source tables: Hive may have added columns to its own since Spark noted them."""
    if parameters.get("spark.sql.sources.provider", "hive").lower() == "hive":
        return []
    schema = parameters.get(_SPARK_SCHEMA) or "".join(_numbered(parameters, f"{_SPARK_SCHEMA}.part."))
    return [field["name"] for field in json.loads(schema)["fields"]] if schema else []


def _view(table: Mapping[str, Any]) -> tuple[Sql | None, list[str]]:
    """The definition, and the columns if they are stored with it."""
    database, parameters = table["db"].lower(), table["parameters"]
    if encoded := _TRINO_VIEW.match(table["original"] or ""):
        view = json.loads(base64.b64decode(encoded[1]))
        sql = Sql(view["originalSql"], dialect="trino", default_schema=view.get("schema") or database)
        return sql, [column["name"] for column in view.get("columns", ())]
    text = table["expanded"] or table["original"]
    if not text:
        return None, []
    if "spark.sql.create.version" not in parameters and "view.query.out.numCols" not in parameters:
        return Sql(text, dialect="hive", default_schema=database), []
    # Spark leaves names unqualified, and notes which database was current.
    namespace = _numbered(parameters, "view.catalogAndNamespace.part.")[1:]
    current = namespace[-1] if namespace else parameters.get("view.default.database", database)
    return Sql(text, dialect="spark", default_schema=current.lower()), []


def _contents(created: object, parameters: Mapping[str, Any]) -> Contents:
    changed = whole_number(parameters.get("transient_lastDdlTime"))
    altered = whole_number(parameters.get("last_modified_time"))
    if changed and altered and abs(changed - altered) <= _ALTER_SLACK_SECONDS:
        changed = None
    return Contents(
        created_at=_millis(whole_number(created)),
        changed_at=_millis(changed),
        files=whole_number(parameters.get("numFiles")),
        rows=whole_number(parameters.get("numRows")),
        size=whole_number(parameters.get("totalSize")),
    )


def _millis(seconds: int | None) -> int | None:
    if not seconds:
        return None
    # Some writers other than Hive store milliseconds.
    return seconds if seconds > 10**11 else seconds * SECOND
