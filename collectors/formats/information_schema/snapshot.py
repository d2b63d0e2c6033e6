"""Gathers rows about tables, columns, views and partitions, in any order and however often they are repeated."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from collectors.formats.common.column_names import plain
from collectors.formats.common.rows import time_in
from collectors.formats.information_schema.warehouse_files import DataFile, with_file
from collectors.model.facts import UNKNOWN_CONTENTS, Contents, Inventory, Observation, Partition, RowCounter, Sql
from collectors.model.format import Settings
from collectors.model.names import NULL_PARTITION_VALUE, is_system_schema, parse_partition
from collectors.model.numbers import whole_number
from collectors.model.records import BadRecord
from collectors.secrets import excerpt
from collectors.sql.dialects import dialect_named
from collectors.sql.stored_names import stored_name

_SPELLINGS = {
    "catalog": "tablecatalog catalogname databasename catalog database",
    "schema": "tableschema schemaname schema",
    "table": "tablename viewname table",
    "column": "columnname column",
    "position": "ordinalposition columnindex position",
    "definition": "viewdefinition definition sql",
    "type": "tabletype type",
    "owner": "tableowner owner",
    "partition": "partition partitionname row",
}
_SYSTEM_CATALOGS = ("system", "temp", "jmx")
_NO_TABLE = re.compile("TEMPORARY|SYSTEM VIEW|SEQUENCE", re.IGNORECASE)
_READ = re.compile(r"\b(?:from|join)\s+(?:(read_\w+\(\s*+\[?\s*+'(?!/|\w+://))|\S)", re.IGNORECASE)
# MySQL has no catalogs, and calls its one "def".
_NO_CATALOG = "def"
_MYSQL_SCHEMAS = ("mysql", "sys")
# Iceberg's and Delta's "$partitions" give statistics beside the partition, or in place of it.
_STATISTICS = frozenset({"record_count", "file_count", "total_size"})

# A key is the catalog, the schema and the table.
_Key = tuple[str, str, str]


@dataclass
class _Table:
    # A row about a partition alone does not show that the table still exists.
    is_listed: bool = False
    is_view: bool = False
    owner: str = ""
    location: str = ""
    definition: Sql | None = None
    contents: Contents = UNKNOWN_CONTENTS
    positions: dict[str, int] = field(default_factory=dict)
    counters: dict[int, RowCounter] = field(default_factory=dict)
    parts: set[str] = field(default_factory=set)
    keys: dict[str, None] = field(default_factory=dict)
    partitions: dict[Partition, Contents] = field(default_factory=dict)


class Snapshot:
    def __init__(self, settings: Settings, dialect: str) -> None:
        self._settings = settings
        self._dialect = dialect
        self._tables: dict[_Key, _Table] = defaultdict(_Table)
        self._left_out: set[_Key] = set()
        self.has_system_tables = False
        self._routines: dict[str, None] = {}

    @property
    def is_empty(self) -> bool:
        return not any(table.is_listed for table in self._tables.values())

    def add_row(self, original: Mapping[str, Any]) -> None:
        """Raises BadRecord."""
        row = {plain(name): value.strip() if isinstance(value, str) else value for name, value in original.items()}
        fields = {
            name: next(row[word] for word in words.split() if word in row)
            for name, words in _SPELLINGS.items()
            if not row.keys().isdisjoint(words.split())
        }
        if "routinedefinition" in row:
            self._routines[str(row["routinedefinition"] or "")] = None
            return
        if "table" not in fields or isinstance(fields["table"], dict | list):
            has = ", ".join(excerpt(name, 40) for name in list(original)[:12])
            raise BadRecord("unknown_export", f"it has no table_name column; it has {has}")
        key = self._key(fields)
        if key is None:
            self.has_system_tables = True
            return
        if "column" not in fields and _NO_TABLE.search(str(fields.get("type"))):
            self._left_out.add(key)
            return
        if row.get("roottable"):
            table = self._tables[key[0], self._folded(row["rootschema"]), self._folded(row["roottable"])]
            table.parts.add(".".join(filter(None, key)))
            table.counters |= _counters(row)
        else:
            self._add_to(key, fields, row)

    def _add_to(self, key: _Key, fields: Mapping[str, Any], row: Mapping[str, Any]) -> None:
        table = self._tables[key]
        if "partition" in fields:
            table.partitions.setdefault(_partition(fields["partition"]), UNKNOWN_CONTENTS)
            table.partitions.pop((), None)
            return
        table.is_listed = True
        if "column" in fields:
            self._add_column(table, fields, row)
            return
        definition = str(fields.get("definition") or "").strip()
        # DuckDB's own listing of tables has their CREATE TABLE in "sql".
        is_view = "viewname" in row or "viewdefinition" in row or "VIEW" in str(fields.get("type")).upper()
        table.is_view |= is_view
        if is_view and definition and not _only_reads_local_files(definition):
            dialect = "duckdb" if {"viewname", "sql"} <= row.keys() else self._dialect
            table.definition = Sql(definition, dialect=dialect, default_catalog=key[0], default_schema=key[1])
        elif definition and fields.get("type") == "MATERIALIZED":
            name = ".".join(map(dialect_named("postgres").quote, key[1:]))
            table.definition = Sql(
                f"CREATE MATERIALIZED VIEW {name} AS {definition}", dialect="postgres", default_catalog=key[0]
            )
        table.counters |= _counters(row)
        table.owner = str(fields.get("owner") or table.owner)
        if (contents := self._contents(row)) != UNKNOWN_CONTENTS:
            table.contents = contents

    def add_files(self, files: Iterable[DataFile]) -> None:
        by_name = defaultdict(list)
        for key, table in self._tables.items():
            if table.is_listed:
                by_name[key[2].lower()].append(key)
        schemas = {key[1].lower() for key in self._tables}
        for file in files:
            # Iceberg keeps a table's files in folders of its own.
            above, _, folder = file.folder.rpartition("/")
            found = _owner(file, by_name, schemas)
            if folder == "data" and not (found and found[0][1].lower() == above.rpartition("/")[2].removesuffix(".db")):
                found = _owner(file._replace(folder=above), by_name, schemas) or found
            if found:
                table = self._tables[found[0]]
                table.location = "" if table.is_view else found[1]
                if file.partition:
                    table.partitions[file.partition] = with_file(table.partitions.get(file.partition), file)
                else:
                    table.contents = with_file(table.contents, file)

    def tables(self) -> Iterator[Inventory]:
        for key, table in sorted(self._tables.items(), key=lambda item: item[0]):
            if not table.is_listed or key in self._left_out:
                continue
            keys = tuple(table.keys) or tuple(name for name, _ in max(table.partitions, key=len, default=()))
            yield Inventory(
                name=".".join(filter(None, key)),
                is_view=table.is_view,
                columns=tuple(sorted(table.positions, key=table.positions.__getitem__)),
                partition_keys=keys,
                location=table.location,
                owner=table.owner,
                definition=table.definition,
                contents=replace(table.contents, counters=tuple(one for _, one in sorted(table.counters.items()))),
                parts=tuple(sorted(table.parts)),
                partitions=tuple(sorted(item for item in table.partitions.items() if len(item[0]) == len(keys))),
            )

    def routines(self) -> Iterator[Observation]:
        for text in filter(None, self._routines):
            yield Observation(raw=text, where="routines", sql=Sql(text, dialect=self._dialect))

    def _key(self, fields: Mapping[str, Any]) -> _Key | None:
        """Gives the table's key, or None if it is one of the engine's own."""
        catalog, schema, table = (str(fields.get(part) or "") for part in ("catalog", "schema", "table"))
        if not schema:
            catalog, schema, table = ["", "", *table.rsplit(".", 2)][-3:]
        if not table:
            raise BadRecord("malformed_row", "the row has no table name")
        is_mysql = catalog == _NO_CATALOG
        if is_system_schema(schema) or catalog in _SYSTEM_CATALOGS or (is_mysql and schema in _MYSQL_SCHEMAS):
            return None
        catalog = "" if is_mysql else self._folded(catalog)
        return catalog, self._folded(schema) or self._settings.default_schema, self._folded(table)

    def _folded(self, name: str) -> str:
        return stored_name(name, self._dialect)

    def _add_column(self, table: _Table, fields: Mapping[str, Any], row: Mapping[str, Any]) -> None:
        if not fields["column"]:
            raise BadRecord("malformed_row", "the row has no column name")
        name = self._folded(str(fields["column"]))
        position = whole_number(fields.get("position"))
        table.positions.setdefault(name, len(table.positions) if position is None else position)
        if row.get("extrainfo") == "partition key":
            table.keys[name] = None

    def _contents(self, row: Mapping[str, Any]) -> Contents:
        """Snowflake's and MySQL's figures. MySQL's row count is an estimate that moves by itself."""
        zone = self._settings.timezone
        return Contents(
            created_at=time_in(row, "created", zone) or time_in(row, "createtime", zone),
            changed_at=time_in(row, "lastaltered", zone),
            written_at=time_in(row, "updatetime", zone),
            rows=whole_number(row.get("rowcount")),
            size=whole_number(row.get("bytes")),
        )


def _only_reads_local_files(definition: str) -> bool:
    """A relative path names no dataset, so such SQL must not overrule those who know what wrote the files."""
    reads = _READ.findall(definition)
    return bool(reads) and all(reads)


def _counters(row: Mapping[str, Any]) -> dict[int, RowCounter]:
    """Reads the columns of PostgreSQL's pg_stat_user_tables."""
    relation = whole_number(row.get("relationid"))
    if relation is None:
        return {}
    touched = sum(whole_number(row.get(f"ntup{verb}")) or 0 for verb in ("ins", "upd", "del"))
    others = (whole_number(row.get(name)) or 0 for name in ("nmodsinceanalyze", "analyses"))
    return {relation: RowCounter(relation, touched, *others)}


def _partition(told: object) -> Partition:
    """From its name, or from a row of Trino's "$partitions"."""
    if not isinstance(told, dict):
        return parse_partition(str(told or ""))
    if told.keys() >= _STATISTICS:
        return ()
    return tuple((key.lower(), _partition_value(value)) for key, value in told.items())


def _partition_value(value: object) -> str:
    if value is None:
        return NULL_PARTITION_VALUE
    return str(value).lower() if isinstance(value, bool) else str(value)


def _owner(file: DataFile, by_name: Mapping[str, list[_Key]], schemas: set[str]) -> tuple[_Key, str] | None:
    """The one table that the file's folder is named after, and its location if the path is absolute."""
    above, _, name = file.folder.lower().rpartition("/")
    parent = above.rpartition("/")[2].removesuffix(".db")
    keys = by_name.get(name, [])
    if parent in schemas or above.endswith(".db"):
        keys = [key for key in keys if key[1].lower() == parent]
    if len(keys) > 1:
        keys = [key for key in keys if key[0].lower() in above.split("/")]
    is_absolute = file.folder.startswith("/") or "://" in file.folder
    return (keys[0], file.folder if is_absolute else "") if len(keys) == 1 else None
