"""A stand-in for a cloud warehouse: a SQLAlchemy dialect that transpiles each query onto DuckDB."""

import csv
import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import duckdb
import sqlglot
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect

from tests.support.paths import ROOT
from tests.support.site import Site

DOCS = ROOT / "docs/sources"
PASSWORD = "right-password"


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


class Warehouse:
    """Also its own DBAPI connection and cursor."""

    current = None

    def __init__(self, kind, folder, tables):
        self.kind, self.folder = kind, folder
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        self.db.execute(f"SET TimeZone = 'UTC'; {tables}")
        Warehouse.current = self

    def insert(self, table, **row):
        names = ", ".join(f'"{name}"' for name in row)
        self.db.execute(f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(row))})", list(row.values()))

    def live(self, password=PASSWORD, **options):
        source = {"name": "log", "type": self.kind, "url": f"standin://linemon:{password}@warehouse/db", **options}
        return Site(self.folder / "live", source, now=None)

    def export(self, suffix, spell=str):
        """A file with the result of the query that the docs give."""
        query = re.search(r"```sql\n(SELECT.*?)```", (DOCS / f"{self.kind}.md").read_text(), re.DOTALL)[1]
        self.execute(query)
        rows = [dict(zip((spell(c[0]) for c in self.description), row, strict=True)) for row in self.db.fetchall()]
        path = self.folder / f"export.{suffix}"
        with path.open("w", newline="") as file:
            if suffix == "json":
                json.dump(rows, file, default=str)
            else:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                writer.writerows(rows)
        return path

    def site(self, way, **options):
        return self.live(**options) if way == "live" else reading(self.kind, self.export(way), self.folder)

    def execute(self, query, parameters=None):
        # Redshift's one function without brackets that DuckDB lacks. linemon's login has this id.
        query = query.replace("current_user_id", "200")
        self.db.execute(sqlglot.transpile(query, read=self.kind, write="duckdb")[0])
        self.description = self.db.description

    def cursor(self):
        return self

    def fetchone(self):
        return self.db.fetchone()

    def fetchmany(self, size=1):
        return self.db.fetchmany(size)

    def close(self):
        pass

    rollback = close


class StandIn(DefaultDialect):
    name = "standin"
    driver = "duckdb"
    supports_statement_cache = True

    @classmethod
    def import_dbapi(cls):
        return SimpleNamespace(paramstyle="qmark", Error=duckdb.Error)

    def connect(self, password, **_):
        if password != PASSWORD:
            raise duckdb.Error(f"incorrect username or password {password}")
        return Warehouse.current


registry.impls["standin"] = lambda: StandIn


def reading(kind, path, folder, **settings):
    return Site(folder / "files", {"name": "log", "type": kind, "path": path}, **{"now": None, **settings})


def reading_rows(kind, folder, *rows):
    path = folder / "rows.jsonl"
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    return reading(kind, path, folder).collect()


def upstreams(site):
    """Of each table that has any."""
    return {name: table["upstreams"] for name, table in site.tables().items() if table["upstreams"]}


def columns(site, table):
    return sorted(map(tuple, site.json("table", table)["columns"]))


def failures(site):
    return sorted(failure["error"].partition(":")[0] for failure in site.json("failures"))


def records(site):
    return site.json("status")["sources"][0]["records"]
