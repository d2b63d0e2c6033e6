"""Reads a metastore's partitions. The database sums them up first, so that those that are unchanged are not sent."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from collectors.model.digest import digest

Row = dict[str, Any]
Query = Callable[[str, Row], Iterator[Row]]

# A table with so many rows of partitions and their parameters is summed up in slices too.
_LARGE = 2000
# It is a prime, as Hive hands out ids in steps.
_SLICES = 61
_STATISTICS = ("transient_lastDdlTime", "last_modified_time", "numFiles", "numRows", "totalSize")
_SLICE = f'p."PART_ID" % {_SLICES}'
_FROM = 'FROM "PARTITIONS" p LEFT JOIN "PARTITION_PARAMS" v ON v."PART_ID" = p."PART_ID"'
_PIVOT = ", ".join(
    f"""MAX(CASE WHEN v."PARAM_KEY" = '{key}' THEN v."PARAM_VALUE" END) AS "{key}" """ for key in _STATISTICS
)
_PARTITIONS = f"""
    SELECT p."TBL_ID" AS id, p."PART_NAME" AS name, p."CREATE_TIME" AS created, {_PIVOT} {_FROM} WHERE {{}}
    GROUP BY p."TBL_ID", p."PART_ID", p."PART_NAME", p."CREATE_TIME" ORDER BY p."TBL_ID", p."PART_ID" """
_BY_TABLE = f"""
    SELECT p."TBL_ID" AS id, {{}} AS checksum, COUNT(*) AS size {_FROM}
    WHERE p."TBL_ID" BETWEEN :first AND :last GROUP BY p."TBL_ID" """
_BY_SLICE = f"""SELECT {_SLICE} AS slice, {{}} AS checksum {_FROM} WHERE p."TBL_ID" = :id GROUP BY 1"""
_NEWEST = 'SELECT MAX("PART_ID") AS newest FROM "PARTITIONS" WHERE "TBL_ID" = :id'
_NAMES = 'SELECT {} AS checksum FROM "PARTITIONS" p WHERE p."TBL_ID" = :id AND p."PART_ID" <= :newest'
_NAME = 'p."PART_NAME"'
_ROW = f"""concat_ws(' ', {_NAME}, p."CREATE_TIME", v."PARAM_KEY", v."PARAM_VALUE")"""
# Each database sums up texts in its own way.
_SUMS = {
    "postgresql": "SUM(hashtext({}))",
    **dict.fromkeys(("mysql", "mariadb"), "SUM(CRC32({}))"),
    "sqlite": "group_concat({})",
}
# SQLite may lack `concat_ws`.
_SQLITE_ROWS = f"""group_concat({_NAME}) || total(p."CREATE_TIME") || ifnull(group_concat(v."PARAM_VALUE"), '')"""


class Slices(Struct, array_like=True):
    """A large table's partitions as a pass found them: the highest id, and checksums of their names and each slice."""

    newest: int = 0
    names: int = 0
    checksums: list[int] = []


class Checksums(Struct):
    """What a pass leaves for the next."""

    # There is one for each table that was read without a failure.
    tables: list[int] = []
    slices: dict[str, Slices] = {}


class PartitionReader:
    def __init__(self, query: Query, dialect: str) -> None:
        self._query = query
        summed = _SUMS.get(dialect, "")
        self._sum = _SQLITE_ROWS if dialect == "sqlite" else summed.format(_ROW)
        self._sum_of_names = summed.format(_NAME)

    def sum_up(self, tables: Sequence[Row], span: Row) -> None:
        """Gives each table its `checksum` and `is_large`, if the database can tell."""
        if self._sum:
            sums = {row["id"]: row for row in self._query(_BY_TABLE.format(self._sum), span)}
            for table in tables:
                own = sums.get(table["id"], {})
                table.update(checksum=digest(repr((table, own))), is_large=own.get("size", 0) >= _LARGE)

    def of_tables(self, tables: Sequence[Row]) -> Iterator[Row]:
        """Gives the partitions in order of their tables' ids."""
        ids = ", ".join(str(int(table["id"])) for table in tables)
        return self._query(_PARTITIONS.format(f'p."TBL_ID" IN ({ids})'), {})

    def changed(self, table: Row, before: Slices) -> Row:
        """Gives a large table its `slices`, and the `partitions` of those that differ from before."""
        (ids,) = self._query(_NEWEST, {"id": table["id"]})
        newest = ids["newest"] or 0
        names = self._names(table, newest)
        sums = {row["slice"]: row["checksum"] for row in self._query(_BY_SLICE.format(self._sum), {"id": table["id"]})}
        after = Slices(newest, names, [digest(repr(sums.get(n))) for n in range(_SLICES)])
        # Only the whole list shows which partition was dropped or renamed.
        if not before.checksums or self._names(table, before.newest) != before.names:
            return table | {"slices": after, "partitions": list(self.of_tables([table]))}
        differing = ", ".join(str(n) for n in range(_SLICES) if before.checksums[n] != after.checksums[n])
        query = _PARTITIONS.format(f'p."TBL_ID" = :id AND {_SLICE} IN ({differing})')
        partitions = list(self._query(query, {"id": table["id"]})) if differing else []
        return table | {"slices": after, "partitions": partitions, "has_more_partitions": True}

    def _names(self, table: Row, newest: int) -> int:
        """Gives a checksum of the names of the partitions up to this id."""
        (row,) = self._query(_NAMES.format(self._sum_of_names), {"id": table["id"], "newest": newest})
        return digest(repr(row["checksum"]))
