"""The Hive metastore's backing database, in SQLite."""

import sqlite3
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from collectors.model.facts import Partition
from collectors.model.names import partition_name
from collectors.model.times import DAY
from linemon.simulator.conditions import METASTORE, Message, Phase, SourceSettings
from linemon.simulator.model import FILE_SYSTEM, Run, Table, folder_of, type_of
from linemon.simulator.scenario import Scenario
from linemon.simulator.writers.base import Writer

_FILE_NAME = "metastore.db"
_AGE_OF_TABLES = 200 * DAY
_ORC = "org.apache.hadoop.hive.ql.io.orc.Orc"
_SCHEMA = """
CREATE TABLE DBS (DB_ID INTEGER PRIMARY KEY, "DESC" TEXT, DB_LOCATION_URI TEXT, NAME TEXT, OWNER_NAME TEXT,
    OWNER_TYPE TEXT);
CREATE TABLE TBLS (TBL_ID INTEGER PRIMARY KEY, CREATE_TIME INTEGER, DB_ID INTEGER, LAST_ACCESS_TIME INTEGER,
    OWNER TEXT, RETENTION INTEGER, IS_REWRITE_ENABLED TEXT, SD_ID INTEGER, TBL_NAME TEXT, TBL_TYPE TEXT,
    VIEW_EXPANDED_TEXT TEXT, VIEW_ORIGINAL_TEXT TEXT);
CREATE TABLE SDS (SD_ID INTEGER PRIMARY KEY, CD_ID INTEGER, INPUT_FORMAT TEXT, IS_COMPRESSED TEXT,
    IS_STOREDASSUBDIRECTORIES TEXT, LOCATION TEXT, NUM_BUCKETS INTEGER, OUTPUT_FORMAT TEXT, SERDE_ID INTEGER);
CREATE TABLE COLUMNS_V2 (CD_ID INTEGER, COMMENT TEXT, COLUMN_NAME TEXT, TYPE_NAME TEXT, INTEGER_IDX INTEGER,
    PRIMARY KEY (CD_ID, COLUMN_NAME));
CREATE TABLE PARTITION_KEYS (TBL_ID INTEGER, PKEY_COMMENT TEXT, PKEY_NAME TEXT, PKEY_TYPE TEXT,
    INTEGER_IDX INTEGER, PRIMARY KEY (TBL_ID, PKEY_NAME));
CREATE TABLE PARTITIONS (PART_ID INTEGER PRIMARY KEY, CREATE_TIME INTEGER, LAST_ACCESS_TIME INTEGER,
    PART_NAME TEXT, SD_ID INTEGER, TBL_ID INTEGER, UNIQUE (TBL_ID, PART_NAME));
CREATE TABLE TABLE_PARAMS (TBL_ID INTEGER, PARAM_KEY TEXT, PARAM_VALUE TEXT, PRIMARY KEY (TBL_ID, PARAM_KEY))
    WITHOUT ROWID;
CREATE TABLE PARTITION_PARAMS (PART_ID INTEGER, PARAM_KEY TEXT, PARAM_VALUE TEXT,
    PRIMARY KEY (PART_ID, PARAM_KEY)) WITHOUT ROWID;
"""


class Metastore(Writer):
    """Each write is one transaction, so a reader never waits long and never sees half of one."""

    source = METASTORE

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        self._connection: sqlite3.Connection | None = None
        self._schema_ids: dict[str, int] = {}
        self._table_ids: dict[str, int] = {}
        self._partition_ids: dict[tuple[str, Partition], int] = {}
        self._storage_ids = count(1)

    def settings(self) -> SourceSettings:
        return {"type": "hive-metastore", "url": f"sqlite:///{self.source}/{_FILE_NAME}"}

    def create(self) -> None:
        self.path.mkdir()
        self._database.executescript(_SCHEMA)
        with self._database:
            for table in self.scenario.tables:
                self._add_table(table, (self.scenario.start - _AGE_OF_TABLES) // 1000)
        self.flush()

    def moments(self, run: Run) -> Iterable[tuple[Phase, int]]:
        return ((Phase.END, run.end),) if run.wrote else ()

    def write(self, message: Message) -> None:
        run, target = message.run, message.run.target
        # Hive alters the table shortly before the statement ends.
        second = run.end // 1000 - 1
        with self._database:
            if target not in self._table_ids:
                statement = run.statement
                self._add_table(Table(target, statement.columns, run.job.team, statement.partition_keys), second)
            partitions = run.partitions
            if not partitions:
                self._set("TABLE_PARAMS", self._table_ids[target], _statistics(run.rows, second))
            for rank, partition in enumerate(partitions, 1):
                if (target, partition) not in self._partition_ids:
                    self._add_partition(target, partition, second)
                statistics = _statistics(run.rows // rank, second)
                self._set("PARTITION_PARAMS", self._partition_ids[target, partition], statistics)

    def flush(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @property
    def _database(self) -> sqlite3.Connection:
        if not self._connection:
            self._connection = sqlite3.connect(self.path / _FILE_NAME, timeout=60)
            # A simulation need not survive a power cut.
            self._connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
        return self._connection

    def _add_table(self, table: Table, second: int) -> None:
        schema, _, name = table.name.partition(".")
        if schema not in self._schema_ids:
            self._schema_ids[schema] = len(self._schema_ids) + 1
            location = f"{FILE_SYSTEM}/warehouse/{schema}.db"
            self._insert("DBS", self._schema_ids[schema], None, location, schema, "hive", "USER")
        table_id = self._table_ids[table.name] = len(self._table_ids) + 1
        definition = table.definition or None
        storage_id = self._add_storage(table_id, None if definition else FILE_SYSTEM + folder_of(table.name))
        table_type = "VIRTUAL_VIEW" if definition else "MANAGED_TABLE"
        row = (
            table_id,
            second,
            self._schema_ids[schema],
            0,
            table.owner,
            0,
            "N",
            storage_id,
            name,
            table_type,
        )
        self._insert("TBLS", *row, definition, definition)
        for index, column in enumerate(table.columns):
            self._insert("COLUMNS_V2", table_id, None, column, type_of(column), index)
        for index, key in enumerate(table.partition_keys):
            self._insert("PARTITION_KEYS", table_id, None, key, "string", index)
        holds_files = not (definition or table.partition_keys)
        params = _statistics(0, second) if holds_files else {"transient_lastDdlTime": second}
        self._set("TABLE_PARAMS", table_id, params)

    def _add_partition(self, table: str, partition: Partition, second: int) -> None:
        partition_id = self._partition_ids[table, partition] = len(self._partition_ids) + 1
        table_id, name = self._table_ids[table], partition_name(partition)
        storage_id = self._add_storage(table_id, f"{FILE_SYSTEM}{folder_of(table)}/{name}")
        self._insert("PARTITIONS", partition_id, second, 0, name, storage_id, table_id)

    def _add_storage(self, columns_id: int, location: str | None) -> int:
        storage_id = next(self._storage_ids)
        row = (storage_id, columns_id, f"{_ORC}InputFormat", "N", "N", location, -1, f"{_ORC}OutputFormat")
        self._insert("SDS", *row, storage_id)
        return storage_id

    def _insert(self, table: str, *values: object) -> None:
        self._database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def _set(self, table: str, owner_id: int, params: Mapping[str, int]) -> None:
        rows = [(owner_id, key, str(value)) for key, value in params.items()]
        self._database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", rows)


def _statistics(rows: int, second: int) -> dict[str, int]:
    files = -(-rows // 100_000)
    return {"numFiles": files, "numRows": rows, "totalSize": rows * 47, "transient_lastDdlTime": second}
