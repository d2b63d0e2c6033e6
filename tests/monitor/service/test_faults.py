"""Faults around a real `linemon run`. Nothing acknowledged is lost or doubled, and it resumes by itself."""

import contextlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest

from collectors.model.records import Chunk, Record
from collectors.model.times import HOUR
from collectors.sql.engine import SqlEngine
from monitor.collect import Runner
from monitor.config import load_config
from monitor.model.clock import system_clock
from monitor.service.backend import Backend
from monitor.store import Store, schema
from monitor.store.schema import alerts
from tests.support import outage, postgres
from tests.support.databases import DATABASES
from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, get, post, records, running, stored
from tests.support.site import Site
from tests.support.world import log_row

pytestmark = pytest.mark.one_store

LOG = {"name": "log", "type": "query-log", "path": "log.jsonl", "every": "200ms", "expect": "1h"}


class Platform(Site):
    """Writes tables, which its hook and its log report."""

    def __init__(self, folder, url, *more_sources):
        super().__init__(folder, HOOK, LOG, *more_sources, now=None, server=ANY_PORT, store={"url": url})
        (folder / "log.jsonl").touch()
        self.written, self.refused = [], []

    def write(self, service, padding=0):
        """Gives the hook's status."""
        table = f"dw.t{len(self.written)}"
        self.written.append(table)
        # Each has a shape of its own, and so needs a parser.
        row = log_row(0, f"INSERT INTO {table} SELECT c{len(self.written)} FROM ods.a")
        now = datetime.now(UTC).isoformat()
        with (self.folder / "log.jsonl").open("a") as log:
            log.write(json.dumps(row | {"start_time": now, "end_time": now}) + "\n")
        event = fresh_event(table) | {"padding": os.urandom(padding).hex()}
        status = post(service, event).status_code
        self.refused += [event] if status != 200 else []
        return status

    def assert_resumes(self, service):
        eventually(lambda: get(service, "/healthz").status_code == 200)
        while self.refused:
            assert post(service, self.refused.pop()).status_code == 200
        assert self.write(service) == 200
        count = len(self.written)
        eventually(lambda: min(records(self)[name] for name in ("hook", "log")) >= count)
        eventually(lambda: {row.name for row in stored(self, schema.results)} >= set(self.written))
        assert records(self).items() >= {"hook": count, "log": count}.items()
        assert not stored(self, schema.failures)
        assert not [one for one in stored(self, alerts.incidents) if one.source in ("hook", "log")]
        assert "Traceback" not in service.log.read_text()


@pytest.fixture(params=DATABASES)
def database(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else f"sqlite:///{tmp_path}/l.db"


@pytest.fixture
def small_disk():
    """A folder on a 32 MB disk of its own, or None where that cannot be mounted."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
            yield None
            return
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(folder):
    with (folder / "ballast").open("wb", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
        while True:
            ballast.write(bytes(2**16))
    yield
    (folder / "ballast").unlink()


@contextlib.contextmanager
def files_cannot_grow(process):
    before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2**16, before[1]))
    yield
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def read_only(url):
    """What hosted servers do when their disk is full."""
    server, _, name = url.rpartition("/")
    end_sessions = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    setting = f"ALTER DATABASE {name} SET default_transaction_read_only ="
    postgres.execute(f"{server}/postgres", f"{setting} on", end_sessions)
    yield
    postgres.execute(f"{server}/postgres", f"{setting} off", end_sessions)


def assert_refuses_while(fault, site, service):
    site.assert_resumes(service)
    with fault:
        eventually(lambda: site.write(service, padding=100_000) == 503)
    site.assert_resumes(service)


def test_a_full_disk_under_sqlite(small_disk, tmp_path):
    site = Platform(tmp_path, f"sqlite:///{small_disk or tmp_path}/l.db")
    with running(site) as service:
        assert_refuses_while(filled(small_disk) if small_disk else files_cannot_grow(service), site, service)


def test_a_full_disk_under_postgresql_and_a_crash_of_the_server(small_disk, postgres_server, tmp_path):
    with contextlib.ExitStack() as cleanup:
        if small_disk:
            shutil.chown(small_disk, outage.data_folder(postgres_server).owner())
            postgres.execute(f"{postgres_server}/postgres", f"CREATE TABLESPACE small LOCATION '{small_disk}'")
            cleanup.callback(postgres.execute, f"{postgres_server}/postgres", "DROP TABLESPACE small")
        url = postgres.create_database(postgres_server, "TABLESPACE small" if small_disk else "")
        cleanup.callback(postgres.drop_database, url)
        site = Platform(tmp_path, url)
        with running(site) as service:
            assert_refuses_while(filled(small_disk) if small_disk else read_only(url), site, service)
            with outage.crashed(postgres_server):
                assert (site.write(service), get(service, "/healthz").status_code) == (503, 503)
            site.assert_resumes(service)


def test_a_locked_store_refuses_senders_and_does_not_keep_the_service_from_stopping(database, tmp_path):
    site = Platform(tmp_path, database)
    with running(site) as service, Store(database) as other:
        assert_refuses_while(other.write(), site, service)
        with other.write():
            service.send_signal(signal.SIGTERM)
            assert service.wait(30) == 0


def children_of(process):
    return [int(pid) for task in Path(f"/proc/{process.pid}/task").iterdir() for pid in _words(task / "children")]


def is_running(pid):
    return _words(Path(f"/proc/{pid}/stat"))[2:3] not in ([], ["Z"])


def _words(path):
    try:
        return path.read_text().split()
    except OSError:
        return []


def test_a_killed_parser_is_replaced_and_none_outlives_the_service(tmp_path):
    site = Platform(tmp_path, f"sqlite:///{tmp_path}/l.db")
    with running(site) as service:
        site.assert_resumes(service)
        killed = eventually(lambda: children_of(service))
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        site.assert_resumes(service)
        workers = eventually(lambda: set(children_of(service)) - set(killed))
    eventually(lambda: not any(map(is_running, workers)))


def test_a_flood_is_read_by_a_second_process_whose_death_loses_nothing(tmp_path):
    site = Site(tmp_path, HOOK, server=ANY_PORT, now=None)

    def flood(number):
        events = [fresh_event(f"dw.t{number}_{each}") | {"padding": "x" * 50_000} for each in range(100)]
        assert post(service, events).status_code == 200

    with running(site) as service:
        flood(0)
        eventually(lambda: records(site) == {"hook": 100})
        (killed,) = children_of(service)
        flood(1)
        os.kill(killed, signal.SIGKILL)
        eventually(lambda: records(site) == {"hook": 200})
        flood(2)
        eventually(lambda: records(site) == {"hook": 300})
        (worker,) = children_of(service)
    eventually(lambda: not is_running(worker))
    assert len(stored(site, schema.runs)) == 300


def test_a_hung_source_is_reported_and_holds_up_neither_the_others_nor_a_stop(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        hung = {"name": "catalog", "type": "marquez", "url": url, "every": "200ms", "timeout": "500ms"}
        site = Platform(tmp_path, f"sqlite:///{tmp_path}/l.db", hung)
        with running(site) as service:
            site.assert_resumes(service)
            (incident,) = eventually(lambda: stored(site, alerts.incidents))
            assert (incident.kind, incident.source) == ("collector_failing", "catalog")
            assert "no progress for 500ms" in incident.evidence
            service.send_signal(signal.SIGTERM)
            assert service.wait(30) == 0


def test_a_pass_takes_the_place_of_a_hung_one_which_then_stores_nothing(tmp_path, monkeypatch):
    class Once:
        def read(self, cursors):
            if not cursors:
                yield Chunk(stream="s", records=[Record("", "s:1", {"skipped": "empty"})], cursors={"s": 1})

    def take_late(*arguments):
        released.wait()
        try:
            take(*arguments)
        finally:
            ended.set()

    released, ended, take = threading.Event(), threading.Event(), Runner.take
    site = Site(tmp_path, {"name": "etl", "type": "sql", "path": ".", "timeout": "1s"})
    with Backend(load_config(site.config)) as backend:
        runner, source = Runner(backend.store, backend.config, SqlEngine(0), backend.clock), backend.source("etl")
        monkeypatch.setattr(Runner, "take", take_late)
        assert "no progress" in runner.collect(source, via=Once()).error
        monkeypatch.undo()
        eventually(lambda: not runner.collect(source, via=Once()).error)
        released.set()
        assert ended.wait(60)
    assert [row.count for row in stored(site, schema.skips)] == [1]


def test_a_clock_that_leaps_forward_and_back_stops_no_schedule_and_raises_no_alert(tmp_path):
    def leap_to(hours):
        (tmp_path / "next").write_text(str(hours * 3600))
        (tmp_path / "next").replace(tmp_path / "leap")

    def is_watched_at(hours):
        marks = {row.name: row.value for row in stored(site, schema.marks)}
        times = [marks["watched_at"], *(row.last_success_at for row in stored(site, schema.sources))]
        return all(abs(at - system_clock() - hours * HOUR) < HOUR / 2 for at in times)

    site = Platform(tmp_path, f"sqlite:///{tmp_path}/l.db")
    leap_to(0)
    with running(site, python=("-m", "tests.support.leaping")) as service:
        site.assert_resumes(service)
        for hours in (3, 0):
            leap_to(hours)
            eventually(lambda hours=hours: is_watched_at(hours))
            # A request is answered only after alerts were judged.
            site.collect("log")
        site.assert_resumes(service)
    assert all(row.ended_at <= system_clock() for row in stored(site, alerts.blind_stretches))
