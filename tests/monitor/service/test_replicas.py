"""Several services on one store."""

import signal
import threading

import pytest

from collectors.model.records import Chunk, Record
from collectors.sql.engine import SqlEngine
from monitor.collect import Runner
from monitor.config import load_config
from monitor.model.errors import StoreError
from monitor.pipeline.time_budget import TimeBudget
from monitor.service.backend import Backend
from monitor.store import Store, rows, schema, sources
from monitor.store.lock import LeaderLock, Presence, source_lock
from monitor.store.schema import alerts
from tests.support.databases import DATABASES
from tests.support.kafka import QUICK_GROUP
from tests.support.kafka import cluster as kafka  # noqa: F401
from tests.support.postgres import execute
from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, get, leads, post, records, running, stored
from tests.support.site import Site

pytestmark = pytest.mark.one_store

END_LOCK_SESSIONS = (
    "SELECT pg_terminate_backend(pid, 5000) FROM (SELECT DISTINCT pid FROM pg_locks JOIN pg_database d "
    "ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()) AS holders"
)


@pytest.fixture
def cluster(kafka):  # noqa: F811
    return kafka


@pytest.fixture(params=DATABASES)
def database(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else f"sqlite:///{tmp_path}/l.db"


def test_a_replica_that_does_not_lead_parses_and_stores_and_its_end_is_no_outage(postgres_url, tmp_path):
    site = Site(tmp_path, HOOK, now=None, server=ANY_PORT, store={"url": postgres_url})
    with Store(postgres_url) as store, LeaderLock(store) as lock, Presence(store) as another:
        assert lock.acquire() and another.acquire()
        with running(site) as follower:
            assert post(follower, fresh_event("dw.a")).status_code == 200
            eventually(lambda: records(site) == {"hook": 1})
            assert [get(follower, path).status_code for path in ("/healthz", "/metrics")] == [200, 200]
            follower.send_signal(signal.SIGTERM)
            assert follower.wait(30) == 0
        assert not leads(follower)
        assert not stored(site, schema.results)
        assert site.json("status")["service_running"]


def test_two_replicas_share_a_topic_and_the_survivor_reads_all_of_it(cluster, postgres_url, tmp_path):
    def send(prefix):
        for partition in range(4):
            cluster.send("t", fresh_event(f"dw.{prefix}{partition}"), "", partition=partition)

    send("a")
    source = cluster.source("openlineage", "t", every="300ms")
    # A replica that stores nothing, and so shows which partitions are its own.
    idle = "import linemon.cli as c, monitor.collect as m; m.Runner._follow_on = lambda *_: False; c.main()"
    site = Site(tmp_path, source, now=None, server=ANY_PORT, store={"url": postgres_url})
    with running(site, "first") as first:
        eventually(lambda: records(site) == {"t": 4})
        with running(site, "second", ("-c", idle)):

            def has_only_half():
                before = records(site)["t"]
                send(f"b{len(sent)}_")
                sent.append(4)
                eventually(lambda: records(site)["t"] >= before + 2)
                return records(site)["t"] == before + 2

            sent = [4]
            eventually(has_only_half)
        eventually(lambda: records(site) == {"t": sum(sent)})
        assert site.collect("--reread").json("status")["sources"][0]["records"] == sum(sent)
        eventually(lambda: sum(cluster.committed("linemon-t", "t", p) for p in range(4)) == 2 * sum(sent))
    assert [row.count for row in stored(site, schema.skips)] == [sum(sent)]
    assert not stored(site, alerts.incidents)
    assert "ERROR" not in first.log.read_text()


def test_partitions_that_another_program_holds_fail_the_pass(cluster, tmp_path):
    import confluent_kafka

    for partition in range(4):
        cluster.send("t", fresh_event(f"dw.t{partition}"), partition=partition)
    site = Site(tmp_path, cluster.source("openlineage", "t", timeout="1s"), now=None, server=ANY_PORT)
    stranger = confluent_kafka.Consumer({"bootstrap.servers": cluster.bootstrap, "group.id": "linemon-t"} | QUICK_GROUP)
    stranger.subscribe(["t"])
    with running(site):
        eventually(lambda: any("no linemon reads partition" in (r.error or "") for r in stored(site, schema.sources)))
        stranger.close()
        eventually(lambda: records(site) == {"t": 4})


def test_a_chunk_from_a_partition_that_another_has_read_since_is_dropped(tmp_path):
    class Member:
        def __init__(self, meanwhile=lambda: None):
            self.meanwhile = meanwhile

        def read(self, cursors):
            self.meanwhile()
            yield Chunk(stream="t", records=[Record("", "t/0@0", {"skipped": "empty"})], cursors={"t/0": 1})

    site = Site(tmp_path, {"name": "t", "type": "openlineage", "kafka": {"bootstrap": "unused", "topic": "t"}})
    with Backend(load_config(site.config)) as backend:
        runner, source = Runner(backend.store, backend.config, SqlEngine(0), backend.clock), backend.source("t")
        assert not runner.take_share(source, Member(lambda: runner.take_share(source, Member())))
    assert [row.count for row in stored(site, schema.skips)] == [1]


def test_one_process_at_a_time_has_a_source(database):
    with Store(database) as one, Store(database) as other:
        with source_lock(one, 1, lambda: True):
            with source_lock(other, 2, lambda: True):
                pass
            with pytest.raises(StoreError, match="another process is reading"), source_lock(other, 1, lambda: True):
                pass
        with source_lock(other, 1, lambda: True) as store, store.write() as db:
            assert sources.ids(db) == {}


def test_a_former_leader_cannot_write_even_when_it_leads_again(database):
    with Store(database) as store, LeaderLock(store) as lock:
        assert lock.acquire()
        former = lock.fenced_store()
        lock.release()
        assert lock.acquire()
        with pytest.raises(StoreError, match="lost its leader lock"), former.write():
            pass


def test_a_holder_whose_session_was_ended_cannot_write(postgres_url):
    with Store(postgres_url) as store, LeaderLock(store) as lock, source_lock(store, 1, lambda: True) as of_source:
        assert lock.acquire()
        of_leader = lock.fenced_store()
        execute(postgres_url, END_LOCK_SESSIONS)
        for fenced in (of_source, of_leader):
            with pytest.raises(StoreError, match="has lost its"), fenced.write():
                pass
        assert [lock.acquire(), lock.acquire()] == [False, True]


def test_the_next_holder_sees_the_write_that_the_last_one_had_begun(postgres_url):
    def read_in_turn():
        with source_lock(other, 1, lambda: False) as store, store.read() as db:
            seen.append(rows.get_mark(db, "last"))

    seen = []
    with Store(postgres_url) as store, Store(postgres_url) as other, source_lock(store, 1, lambda: True) as held:
        with held.write() as db:
            rows.set_mark(db, "last", 1)
            pid = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()
            execute(postgres_url, f"{END_LOCK_SESSIONS} WHERE pid <> {pid}")
            (successor := threading.Thread(target=read_in_turn)).start()
            eventually(lambda: seen or db.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar())
        successor.join()
    assert seen == [1]


def test_stores_in_two_schemas_have_a_leader_each(postgres_url):
    execute(postgres_url, "CREATE SCHEMA other")
    with Store(postgres_url) as one, Store(f"{postgres_url}?options=-csearch_path%3Dother") as other:  # noqa: SIM117
        with LeaderLock(one) as first, LeaderLock(other) as second:
            assert first.acquire() and second.acquire()


@pytest.mark.parametrize(("took", "rest"), [(0.1, 0.9), (1, 9), (30, 10)])
def test_reconciling_gets_a_tenth_of_the_time_only_while_records_wait(took, rest):
    now, backlog = [0], [True]
    pace = TimeBudget(lambda: backlog[0], lambda: now[0])
    with pace.work_period():
        is_over = pace.limit(1)
        now[0] += took
        assert is_over() == (took > 1)
    now[0] += rest - 0.01
    assert not pace.is_due()
    backlog[0] = False
    assert pace.is_due() and not is_over()
    now[0], backlog[0] = now[0] + 0.02, True
    assert pace.is_due()
