"""A real `linemon run` on loopback."""

import contextlib
import re
import subprocess
import sys
from datetime import UTC, datetime

import httpx
from sqlalchemy import select

from monitor.store import Store, schema
from tests.support.receivers import eventually
from tests.support.world import event

ANY_PORT = {"listen": "127.0.0.1:0"}
HOOK = {"name": "hook", "type": "openlineage", "http": True}


def fresh_event(table, **keys):
    return event(0, ["ods.a"], [table], **keys) | {"eventTime": datetime.now(UTC).isoformat()}


def post(process, body, path="/api/v1/lineage"):
    return httpx.post(process.url + path, json=body, trust_env=False, timeout=60)


def get(process, path):
    return httpx.get(process.url + path, trust_env=False, timeout=60)


def records(site):
    """By source. It takes no lock, where `status` would try for the leader's."""
    return {row.name: row.records for row in stored(site, schema.sources)}


def stored(site, table):
    with Store(site.url) as store, store.read() as db:
        return db.execute(select(table)).all()


def leads(process):
    return "this process leads" in process.log.read_text()


@contextlib.contextmanager
def running(site, name="run", python=("-m", "linemon")):
    """Yields the process, with its `url` and the path of its `log`."""
    log = site.folder / f"{name}.log"
    with log.open("w") as errors:
        process = subprocess.Popen([sys.executable, *python, "--config", site.config, "run"], stderr=errors)

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"listening on (\S+)", log.read_text())

    try:
        process.url, process.log = eventually(address)[1], log
        yield process
    finally:
        process.kill()
        process.wait()
