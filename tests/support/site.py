"""Helpers for tests that go through the real config, store and commands."""

import contextlib
import io
import json
import shutil
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from linemon.cli import main
from monitor.config import load_config
from monitor.store import Store
from monitor.store.migrations import whole_metadata
from tests.support import databases

AFTER_CAPTURES = "2026-12-26T00:00:00Z"


@dataclass
class Ran:
    status: int
    out: str
    err: str


def linemon(*arguments):
    """Run the command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    status = 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
    return Ran(status, out.getvalue(), err.getvalue())


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


class Site:
    """A folder with a linemon.toml. `sources` are its [[source]] tables, and `settings` its other keys."""

    def __init__(self, folder, *sources, now=AFTER_CAPTURES, **settings):
        self.folder = folder
        self.now = now
        self.config = folder / "linemon.toml"
        folder.mkdir(parents=True, exist_ok=True)
        self.configure(*sources, **settings)

    @classmethod
    def existing(cls, folder, now=None):
        """A folder that has its linemon.toml already."""
        site = cls.__new__(cls)
        site.folder, site.now, site.config = folder, now, folder / "linemon.toml"
        return site

    def configure(self, *sources, **settings):
        if "store" not in settings:
            settings |= databases.stores.settings(self.folder)
        lines = [f"{key} = {toml(value)}" for key, value in settings.items() if not _is_tables(value)]
        tables = [("source", source) for source in sources]
        tables += [(key, table) for key, value in settings.items() if _is_tables(value) for table in value]
        for name, table in tables:
            lines += ["", f"[[{name}]]", *(f"{key} = {toml(value)}" for key, value in table.items())]
        self.config.write_text("\n".join(lines) + "\n", "utf-8")

    def copy_to(self, folder):
        """With a store of its own."""
        copy = Site.existing(shutil.copytree(self.folder, folder), self.now)
        if settings := databases.stores.settings(folder, like=self.folder):
            copy.config.write_text(self.config.read_text("utf-8").replace(self.url, settings["store"]["url"]), "utf-8")
        return copy

    @property
    def url(self):
        return load_config(self.config).store_url

    def execute(self, *statements):
        """SQL on the store, behind linemon's back."""
        with Store(self.url) as store, store.write() as db:
            for statement in statements:
                db.exec_driver_sql(statement)

    def stored_bytes(self):
        """All that the store holds; of a file, also what was deleted."""
        with Store(self.url) as store, store.read() as db:
            rows = [db.execute(select(table)).all() for table in whole_metadata().tables.values()]
        values = repr([tuple(row) for table in rows for row in table]).encode()
        return values + b"".join(file.read_bytes() for file in self.folder.glob("linemon.db*"))

    def run(self, *arguments):
        return linemon("--config", self.config, *(("--now", self.now) if self.now else ()), *arguments)

    def collect(self, *arguments):
        ran = self.run("collect", *arguments)
        assert ran.status == 0, ran.err
        return self

    def json(self, *arguments):
        ran = self.run(*arguments, "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    def tables(self, *arguments):
        return {row["table"]: row for row in self.json("tables", *arguments)}

    def gaps(self):
        return {(gap["table"], gap["kind"], gap["method"]) for gap in self.json("gaps")}


def _is_tables(value):
    return isinstance(value, list) and value and isinstance(value[0], dict)


def metastore_of(capture, folder):
    """Load a capture's metastore into SQLite, and give its source."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "metastore.db"
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript((capture / "inventory/metastore.sql").read_text())
    return {"name": "metastore", "type": "hive-metastore", "url": f"sqlite:///{path}"}


def capture_sources(capture, folder):
    """The sources of a Hive or Spark capture, by method."""
    is_hive = capture.name.startswith("hive")
    sources = {
        "static": {"name": "etl", "type": "sql", "path": capture / "sql", "dialect": "hive" if is_hive else "spark"},
        "log": {"name": "log", "type": "hiveserver2-log" if is_hive else "spark-event-log", "path": capture / "log"},
        "inventory": metastore_of(capture, folder),
    }
    if is_hive:
        sources["hook"] = {"name": "hook", "type": "hive-lineage", "path": capture / "hook"}
    return sources
