"""Reads the metastore's own tables, a page at a time. Names are quoted, as PostgreSQL needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from collectors.formats.hive.metastore_partitions import Checksums, PartitionReader, Row, Slices
from collectors.model.digest import digest
from collectors.model.records import SourceError

if TYPE_CHECKING:
    from collectors.transports.database import Database


_TABLES_AT_ONCE = 500
_PARTITIONS_A_PAGE = 20_000

_TABLES = """
    SELECT t."TBL_ID" AS id, d."NAME" AS db, t."TBL_NAME" AS name, t."TBL_TYPE" AS kind, t."OWNER" AS owner,
           t."CREATE_TIME" AS created, t."VIEW_EXPANDED_TEXT" AS expanded, t."VIEW_ORIGINAL_TEXT" AS original,
           s."LOCATION" AS location
    FROM "TBLS" t JOIN "DBS" d ON d."DB_ID" = t."DB_ID" LEFT JOIN "SDS" s ON s."SD_ID" = t."SD_ID"
    WHERE t."TBL_ID" > :after {catalog} ORDER BY t."TBL_ID" LIMIT {limit}"""
_COLUMNS = """
    SELECT t."TBL_ID" AS id, c."COLUMN_NAME" AS name
    FROM "TBLS" t JOIN "SDS" s ON s."SD_ID" = t."SD_ID" JOIN "COLUMNS_V2" c ON c."CD_ID" = s."CD_ID"
    WHERE t."TBL_ID" BETWEEN :first AND :last ORDER BY c."INTEGER_IDX" """
_KEYS = """
    SELECT "TBL_ID" AS id, "PKEY_NAME" AS name FROM "PARTITION_KEYS"
    WHERE "TBL_ID" BETWEEN :first AND :last ORDER BY "INTEGER_IDX" """
_PARAMETERS = """
    SELECT "TBL_ID" AS id, "PARAM_KEY" AS name, "PARAM_VALUE" AS content FROM "TABLE_PARAMS"
    WHERE "TBL_ID" BETWEEN :first AND :last"""
# Spark keeps a data-source table's real path here, and may leave a placeholder as its location.
_SPARK_PATHS = """
    SELECT t."TBL_ID" AS id, v."PARAM_VALUE" AS path
    FROM "TBLS" t JOIN "SDS" s ON s."SD_ID" = t."SD_ID" JOIN "SERDE_PARAMS" v ON v."SERDE_ID" = s."SERDE_ID"
    WHERE t."TBL_ID" BETWEEN :first AND :last AND v."PARAM_KEY" = 'path' """


def table_pages(database: Database, catalog: str, known: Checksums) -> Iterator[list[Row]]:
    """Gives pages of tables, each with its `columns`, `keys`, `parameters` and `checksum`.

    Only a table that has changed gets its `partitions`, and a large one only those near a change. Each other table is
    marked `is_unchanged`.
    """
    query = _TABLES.format(catalog=_catalog_filter(database, catalog), limit=_TABLES_AT_ONCE)
    reader, sums = PartitionReader(partial(_rows, database), database.dialect), set(known.tables)
    after = -1
    while tables := list(_rows(database, query, {"after": after, "catalog": catalog})):
        after = tables[-1]["id"]
        span = {"first": tables[0]["id"], "last": after}
        columns, keys, parameters = (_by_table(database, sql, span) for sql in (_COLUMNS, _KEYS, _PARAMETERS))
        for table in tables:
            table["columns"] = [row["name"] for row in columns[table["id"]] if row["name"]]
            table["keys"] = [row["name"] for row in keys[table["id"]] if row["name"]]
            table["parameters"] = {row["name"]: row["content"] or "" for row in parameters[table["id"]]}
        _mend_placeholders(database, tables, span)
        reader.sum_up(tables, span)
        if unchanged := [table | {"is_unchanged": True} for table in tables if table.get("checksum") in sums]:
            yield unchanged
        changed = [table for table in tables if table.get("checksum") not in sums]
        if small := [table for table in changed if not table.get("is_large")]:
            yield from _with_partitions(small, reader.of_tables(small))
        for table in changed:
            if table.get("is_large"):
                yield [reader.changed(table, known.slices.get(key_of(table), Slices()))]


def key_of(table: Row) -> str:
    """A table that is renamed is new to the store, and one that is made again has new partitions."""
    return str(digest(repr((table["id"], table["db"], table["name"]))))


def _mend_placeholders(database: Database, tables: list[Row], span: Row) -> None:
    unplaced = [table for table in tables if (table["location"] or "").endswith("__PLACEHOLDER__")]
    can_tell = unplaced and database.columns("SERDE_PARAMS")
    paths = {row["id"]: row["path"] for row in _rows(database, _SPARK_PATHS, span)} if can_tell else {}
    for table in unplaced:
        table["location"] = paths.get(table["id"])


def _with_partitions(tables: list[Row], partitions: Iterator[Row]) -> Iterator[list[Row]]:
    """Both come in id order, so no more than a page and one table's partitions are held."""
    groups = groupby(partitions, itemgetter("id"))
    group = next(groups, None)
    page: list[Row] = []
    size = 0
    for table in tables:
        own: list[Row] = []
        while group and group[0] <= table["id"]:
            if group[0] == table["id"]:
                own = list(group[1])
            group = next(groups, None)
        page.append(table | {"partitions": own})
        size += len(own)
        if size >= _PARTITIONS_A_PAGE:
            yield page
            page, size = [], 0
    if page:
        yield page


def _catalog_filter(database: Database, catalog: str) -> str:
    columns = [name.upper() for name in database.columns("DBS")]
    if not columns:
        raise SourceError("it is not a Hive metastore, or this user cannot see it: there is no table DBS")
    if "CTLG_NAME" not in columns:
        return ""
    known = {row["name"] for row in _rows(database, 'SELECT DISTINCT "CTLG_NAME" AS name FROM "DBS"', {})}
    names = sorted(name or "hive" for name in known)
    if names and catalog not in names:
        raise SourceError(f'the metastore has no catalog "{catalog}"; set catalog to one of: {", ".join(names)}')
    return """AND COALESCE(d."CTLG_NAME", 'hive') = :catalog"""


def _by_table(database: Database, query: str, span: Row) -> defaultdict[int, list[Row]]:
    found = defaultdict(list)
    for row in _rows(database, query, span):
        found[row["id"]].append(row)
    return found


def _rows(database: Database, query: str, parameters: Row) -> Iterator[Row]:
    is_mysql = database.dialect in ("mysql", "mariadb")
    return database.rows(query.replace('"', "`") if is_mysql else query, parameters)
