"""Reads the metastore's own tables, a page at a time. Names are quoted, as PostgreSQL needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from collectors.model.digest import digest
from collectors.model.records import SourceError

if TYPE_CHECKING:
    from collectors.transports.database import Database

Row = dict[str, Any]

_TABLES_AT_ONCE = 500
_PARTITIONS_A_PAGE = 20_000
_STATISTICS = ("transient_lastDdlTime", "last_modified_time", "numFiles", "numRows", "totalSize")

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
_PIVOT = ", ".join(
    f"""MAX(CASE WHEN v."PARAM_KEY" = '{key}' THEN v."PARAM_VALUE" END) AS "{key}" """ for key in _STATISTICS
)
_PARTITIONS = f"""
    SELECT p."TBL_ID" AS id, p."PART_NAME" AS name, p."CREATE_TIME" AS created, {_PIVOT}
    FROM "PARTITIONS" p LEFT JOIN "PARTITION_PARAMS" v ON v."PART_ID" = p."PART_ID"
    WHERE p."TBL_ID" IN ({{}})
    GROUP BY p."TBL_ID", p."PART_ID", p."PART_NAME", p."CREATE_TIME" ORDER BY p."TBL_ID", p."PART_ID" """
# The database sums up each table's partitions, so that those of an unchanged table need not be sent.
_CHECKSUM = """
    SELECT p."TBL_ID" AS id, {} AS checksum
    FROM "PARTITIONS" p LEFT JOIN "PARTITION_PARAMS" v ON v."PART_ID" = p."PART_ID"
    WHERE p."TBL_ID" BETWEEN :first AND :last GROUP BY p."TBL_ID" """
_FIELDS = ('p."PART_NAME"', 'p."CREATE_TIME"', 'v."PARAM_KEY"', 'v."PARAM_VALUE"')
_CHECKSUMS = {
    "postgresql": f"SUM(hashtext(concat_ws(' ', {', '.join(_FIELDS)})))",
    **dict.fromkeys(("mysql", "mariadb"), f"SUM(CRC32(concat_ws(' ', {', '.join(_FIELDS)})))"),
    "sqlite": """group_concat(p."PART_NAME") || total(p."CREATE_TIME") || ifnull(group_concat(v."PARAM_VALUE"), '')""",
}


def table_pages(database: Database, catalog: str, is_unchanged: Callable[[Row], bool]) -> Iterator[list[Row]]:
    """Gives pages of tables, each with its `columns`, `keys`, `parameters` and `checksum`.

    Only a table that has changed gets its `partitions`. Each other one is marked `is_unchanged`.
    """
    query = _TABLES.format(catalog=_catalog_filter(database, catalog), limit=_TABLES_AT_ONCE)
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
        if summed := _CHECKSUMS.get(database.dialect):
            sums = {row["id"]: row["checksum"] for row in _rows(database, _CHECKSUM.format(summed), span)}
            for table in tables:
                table["checksum"] = digest(repr((table, sums.get(table["id"]))))
        if unchanged := [table | {"is_unchanged": True} for table in tables if is_unchanged(table)]:
            yield unchanged
        if changed := [table for table in tables if not is_unchanged(table)]:
            ids = ", ".join(str(int(table["id"])) for table in changed)
            yield from _with_partitions(changed, _rows(database, _PARTITIONS.format(ids), {}))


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
