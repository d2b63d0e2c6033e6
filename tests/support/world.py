"""A tiny warehouse that tests write by hand, in the real formats."""

import contextlib
import json
import sqlite3
import uuid
from datetime import UTC, datetime, timedelta

from tests.support.site import Site

START = datetime(2026, 3, 2, tzinfo=UTC)

SOURCES = {
    "static": {"name": "git", "type": "sql", "path": "sql", "dialect": "spark"},
    "hook": {"name": "hook", "type": "openlineage", "path": "events.jsonl"},
    "log": {"name": "log", "type": "query-log", "path": "log.jsonl", "dialect": "spark"},
    "inventory": {"name": "metastore", "type": "hive-metastore", "url": "sqlite:///metastore.db"},
}

_METASTORE = """
CREATE TABLE DBS (DB_ID INTEGER PRIMARY KEY, NAME TEXT UNIQUE, DB_LOCATION_URI TEXT);
CREATE TABLE TBLS (TBL_ID INTEGER PRIMARY KEY, CREATE_TIME INTEGER, DB_ID INTEGER, OWNER TEXT, SD_ID INTEGER,
                   TBL_NAME TEXT, TBL_TYPE TEXT, VIEW_EXPANDED_TEXT TEXT, VIEW_ORIGINAL_TEXT TEXT);
CREATE TABLE SDS (SD_ID INTEGER PRIMARY KEY, CD_ID INTEGER, INPUT_FORMAT TEXT, LOCATION TEXT);
CREATE TABLE COLUMNS_V2 (CD_ID INTEGER, COLUMN_NAME TEXT, TYPE_NAME TEXT, INTEGER_IDX INTEGER);
CREATE TABLE PARTITION_KEYS (TBL_ID INTEGER, PKEY_NAME TEXT, PKEY_TYPE TEXT, INTEGER_IDX INTEGER);
CREATE TABLE PARTITIONS (PART_ID INTEGER PRIMARY KEY, CREATE_TIME INTEGER, PART_NAME TEXT, SD_ID INTEGER,
                         TBL_ID INTEGER);
CREATE TABLE TABLE_PARAMS (TBL_ID INTEGER, PARAM_KEY TEXT, PARAM_VALUE TEXT, PRIMARY KEY (TBL_ID, PARAM_KEY));
CREATE TABLE PARTITION_PARAMS (PART_ID INTEGER, PARAM_KEY TEXT, PARAM_VALUE TEXT);
"""


def at(hours):
    """So many hours into the world's life."""
    return (START + timedelta(hours=hours)).isoformat()


def _seconds(hours):
    return int((START + timedelta(hours=hours)).timestamp())


def dataset(name, **facets):
    if name.startswith("/"):
        return {"namespace": "hdfs://namenode:8020", "name": name, "facets": facets}
    return {"namespace": "hive://metastore:9083", "name": name, "facets": facets}


def event(hours, inputs, outputs, *, job="job", run=None, kind="COMPLETE", producer="jobs"):
    return {
        "eventType": kind,
        "eventTime": at(hours),
        "producer": "https://example.com/producer",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_OID, run or f"{job} {hours} {outputs}"))},
        "job": {"namespace": producer, "name": job},
        "inputs": [dataset(one) if isinstance(one, str) else one for one in inputs],
        "outputs": [dataset(one) if isinstance(one, str) else one for one in outputs],
    }


def log_row(hours, sql, status="succeeded", **columns):
    id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{hours} {sql!a}"))
    times = {"start_time": at(hours - 0.01), "end_time": at(hours)}
    return {"query_id": id, **times, "user": "etl", "status": status, "sql": sql, **columns}


class World(Site):
    """Has the sources of these methods. A keyword named for a method adds keys to its source."""

    def __init__(self, folder, *methods, **settings):
        sources = [SOURCES[method] | settings.pop(method, {}) for method in methods]
        super().__init__(folder, *sources, **settings)
        (folder / "sql").mkdir()
        for name in ("events.jsonl", "log.jsonl"):
            (folder / name).touch()
        with self._metastore() as db:
            db.executescript(_METASTORE)

    def at(self, hours):
        self.now = at(hours)
        return self

    def append(self, name, *records):
        with (self.folder / name).open("a") as file:
            file.writelines((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records)

    def log(self, *arguments, **columns):
        self.append("log.jsonl", log_row(*arguments, **columns))

    def hook(self, *arguments, **keywords):
        self.append("events.jsonl", event(*arguments, **keywords))

    def commit(self, name, sql):
        (self.folder / "sql" / name).write_text(sql)

    def create(self, name, columns=("id",), *, hours=-1000, keys=(), view=None):
        schema, table = name.split(".")
        with self._metastore() as db:
            db.execute("INSERT OR IGNORE INTO DBS (NAME) VALUES (?)", [schema])
            (schema_id,) = db.execute("SELECT DB_ID FROM DBS WHERE NAME = ?", [schema]).fetchone()
            location = None if view else f"hdfs://nameservice/warehouse/{schema}.db/{table}"
            id = db.execute("INSERT INTO SDS (LOCATION) VALUES (?)", [location]).lastrowid
            db.execute("UPDATE SDS SET CD_ID = SD_ID")
            kind = "VIRTUAL_VIEW" if view else "MANAGED_TABLE"
            values = [id, _seconds(hours), schema_id, "etl", id, table, kind, view, view]
            db.execute("INSERT INTO TBLS VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            for into, names in (("COLUMNS_V2", columns), ("PARTITION_KEYS", keys)):
                db.executemany(
                    f"INSERT INTO {into} VALUES (?, ?, 'string', ?)", [(id, one, n) for n, one in enumerate(names)]
                )
        self.touch(name, hours)

    def touch(self, name, hours, **statistics):
        """A DDL on the table; with statistics such as `totalSize`, a write."""
        with self._metastore() as db:
            for key, value in {"transient_lastDdlTime": _seconds(hours), **statistics}.items():
                db.execute("REPLACE INTO TABLE_PARAMS VALUES (?, ?, ?)", [self._id(db, name), key, str(value)])

    def write(self, name, hours):
        self.touch(name, hours, numFiles=1, totalSize=_seconds(hours))

    def add_partition(self, name, partition, hours):
        with self._metastore() as db:
            values = [_seconds(hours), partition, self._id(db, name)]
            db.execute("INSERT INTO PARTITIONS (CREATE_TIME, PART_NAME, TBL_ID) VALUES (?, ?, ?)", values)

    def drop(self, name):
        with self._metastore() as db:
            db.execute("DELETE FROM TBLS WHERE TBL_ID = ?", [self._id(db, name)])

    def _id(self, db, name):
        query = "SELECT TBL_ID FROM TBLS JOIN DBS USING (DB_ID) WHERE NAME = ? AND TBL_NAME = ?"
        return db.execute(query, name.split(".")).fetchone()[0]

    @contextlib.contextmanager
    def _metastore(self):
        with contextlib.closing(sqlite3.connect(self.folder / "metastore.db")) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            yield db

    def table(self, name):
        return self.json("table", name)

    def upstreams(self, name):
        return self.table(name)["upstreams"]

    def verdict(self, name):
        return self.table(name)["verdict"]
