"""A process that stops answering loses its locks on PostgreSQL, and one that is only busy keeps them."""

import signal
import time
from contextlib import suppress

import pytest

from monitor.model.errors import StoreError
from monitor.store import Store, database, rows
from monitor.store.copying import move
from monitor.store.lock import LeaderLock, source_lock
from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, leads, post, records, running
from tests.support.site import Site

pytestmark = pytest.mark.one_store

LIMIT = 1
HASTY = ("-c", "import linemon.cli as c, monitor.store.database as d; d.FROZEN_SECONDS = 3; c.main()")


@pytest.fixture
def stores(postgres_url, monkeypatch):
    monkeypatch.setattr(database, "FROZEN_SECONDS", LIMIT)
    with Store(postgres_url) as one, Store(postgres_url) as other:
        yield one, other.impatient(20)


def between_statements(db):
    pass


def amid_a_pipeline(db):
    """As psycopg's `executemany` leaves the server before its last message."""
    connection = db.connection.driver_connection.pgconn
    connection.enter_pipeline_mode()
    connection.send_query_params(b"SELECT 1", None)
    connection.send_flush_request()
    connection.flush()


def amid_a_large_answer(db):
    db.connection.driver_connection.pgconn.send_query(b"SELECT repeat('x', 1000000) FROM generate_series(1, 500)")


@pytest.mark.parametrize("freeze", [between_statements, amid_a_pipeline, amid_a_large_answer])
def test_a_write_that_freezes_is_undone_and_the_next_goes_on(stores, freeze):
    frozen, other = stores
    with pytest.raises(StoreError), frozen.write() as db:
        rows.set_mark(db, "frozen", 1)
        freeze(db)
        with other.write() as its:
            rows.set_mark(its, "other", 1)
        if freeze is not between_statements:
            # The driver was bypassed, so it must be shown that the server has hung up.
            with suppress(db.dialect.loaded_dbapi.OperationalError):
                while True:
                    db.connection.driver_connection.pgconn.consume_input()
    with frozen.write() as db:
        assert [rows.get_mark(db, name) for name in ("frozen", "other")] == [None, 1]


def test_a_busy_holder_keeps_its_locks_and_a_read_may_pause(stores):
    busy, other = stores
    with LeaderLock(busy) as lock, source_lock(busy, 1, lambda: True) as held, busy.read() as view:
        assert lock.acquire() and rows.get_mark(view, "any") is None
        time.sleep(2.5 * LIMIT)
        assert not LeaderLock(other).acquire()
        for store in (lock.fenced_store(), held):
            with store.write() as db:
                rows.set_mark(db, "any", 1)
        assert rows.get_mark(view, "any") is None


def test_a_slow_statement_is_not_taken_for_frozen(stores):
    busy, other = stores
    with busy.write() as db:
        db.connection.driver_connection.pgconn.send_query(b"SELECT pg_sleep(2.4)")
        with pytest.raises(StoreError, match="locked by another"), other.impatient(0).write():
            pass
        while db.connection.driver_connection.pgconn.get_result():
            pass
        rows.set_mark(db, "any", 1)


def test_a_slow_copy_is_not_cut_off(stores, tmp_path):
    source, _ = stores
    with source.write() as db:
        rows.set_mark(db, "any", 1)
    with Store(f"sqlite:///{tmp_path}/copy.db", prepare=False) as target:
        assert move(source, target, lambda *_: time.sleep(2 * LIMIT)) == 1


def test_a_frozen_leader_is_replaced_and_follows_when_it_thaws(postgres_url, tmp_path):
    site = Site(tmp_path, HOOK, now=None, server=ANY_PORT, store={"url": postgres_url})
    with running(site, "first", HASTY) as first:
        eventually(lambda: leads(first))
        with running(site, "second") as second:
            first.send_signal(signal.SIGSTOP)
            eventually(lambda: leads(second))
            assert post(second, fresh_event("dw.a")).status_code == 200
            first.send_signal(signal.SIGCONT)
            eventually(lambda: "this process stops leading" in first.log.read_text())
            assert post(first, fresh_event("dw.b")).status_code == 200
            eventually(lambda: records(site) == {"hook": 2})
            log = first.log.read_text()
    assert log.count("this process leads") == 1
    assert "Traceback" not in log
