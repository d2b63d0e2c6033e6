import json
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support.site import Site

LOG = "query_id,start_time,sql\nq1,2026-12-25T10:00:00Z,INSERT INTO dw.a SELECT * FROM ods.b\n"
QUERIES = {"name": "log", "type": "query-log", "path": "queries.csv"}
HOOK = {"name": "hook", "type": "openlineage", "http": True}


@pytest.fixture
def site(tmp_path):
    (tmp_path / "queries.csv").write_text(LOG)
    return lambda *sources, **settings: Site(tmp_path, *sources, **{"server": {"listen": "127.0.0.1:0"}, **settings})


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture
def closed_port():
    """It is ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def examined(site):
    """The exit status, and the details that were found for each subject and state."""
    ran = site.run("doctor", "--json")
    return ran.status, {(check["subject"], check["state"]): check["detail"] for check in json.loads(ran.out)}


def test_a_sound_config_passes_and_no_store_is_made(site, tmp_path):
    status, found = examined(site(QUERIES, HOOK))
    assert (status, found["source log", "ok"]) == (0, "read 1 record: 1 observation")
    assert not (tmp_path / "linemon.db").exists()


def test_a_file_that_is_passed_over_is_counted_and_named(site, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/events.jsonl").touch()
    (tmp_path / "logs/more.dat").write_text("{}")
    made = site({"name": "hook", "type": "openlineage", "path": "logs"})
    assert "passed over 1 file: more.dat" in made.run("doctor").out
    (source,) = made.collect().collect().json("status")["sources"]
    assert source["skipped"] == {"file that is not read; `linemon doctor` names it": 1}


def test_nothing_in_the_store_changes(site, tmp_path):
    def dump():
        with closing(sqlite3.connect(tmp_path / "linemon.db")) as db:
            return list(db.iterdump())

    ready = site(QUERIES).collect()
    (tmp_path / "queries.csv").write_text(LOG + "q2,2026-12-25T11:00:00Z,INSERT INTO dw.c SELECT * FROM ods.b\n")
    before = dump()
    assert examined(ready)[0] == 0
    assert dump() == before


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"type": "sql", "path": "nowhere"}, "nowhere does not exist"),
        ({"type": "openlineage", "path": "queries.csv"}, "not JSON"),
        ({"type": "hive-metastore", "url": "sqlite:///nowhere.db"}, "nowhere.db"),
    ],
)
def test_a_source_that_cannot_be_read_is_broken_and_the_others_are_still_tried(site, source, cause):
    status, found = examined(site({"name": "bad", **source}, QUERIES))
    assert status == 1
    assert cause in found["source bad", "broken"]
    assert ("source log", "ok") in found


def test_a_catalog_is_tried_as_a_service(site, closed_port):
    _, found = examined(site({"name": "catalog", "type": "marquez", "url": f"http://127.0.0.1:{closed_port}"}))
    assert "cannot connect" in found["source catalog", "broken"]


def test_sql_that_does_not_parse_points_to_the_dialect(site, tmp_path):
    (tmp_path / "a.sql").write_text("INSERT INTO [dbo].[a] SELECT TOP 5 * FROM [dbo].[b]")
    ran = site({"name": "etl", "type": "sql", "path": "a.sql"}).run("doctor")
    assert ran.status == 0
    assert "1 of 1 statements do not parse as hive" in ran.out


def test_a_store_that_is_no_database_is_broken(site, tmp_path):
    (tmp_path / "linemon.db").write_text("not a database, though long enough to have a header")
    status, found = examined(site(QUERIES))
    assert status == 1
    assert "not a database" in found["store", "broken"]


def test_a_taken_port_is_broken_only_for_those_who_receive(site, listener):
    server = {"listen": f"127.0.0.1:{listener.getsockname()[1]}"}
    assert ("server", "broken") in examined(site(HOOK, server=server))[1]
    assert ("server", "warning") in examined(site(QUERIES, server=server))[1]


def test_a_route_is_reached_and_sent_nothing(site, listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/page"
    assert ("route webhook", "ok") in examined(site(QUERIES, route=[{"webhook": url}]))[1]
    with listener.accept()[0] as connection:
        assert connection.recv(100) == b""


def test_an_unreachable_route_is_broken_and_its_url_stays_secret(site, closed_port):
    ran = site(QUERIES, route=[{"webhook": f"http://127.0.0.1:{closed_port}/s3cret"}]).run("doctor")
    assert ran.status == 1
    assert "Connection refused" in ran.out
    assert "s3cret" not in ran.out + ran.err


def test_an_apprise_url_is_checked_without_sending(site):
    assert ("route apprise", "broken") in examined(site(QUERIES, route=[{"apprise": "nosuch://token"}]))[1]


def test_a_topic_is_found_and_its_group_is_not_moved(site):
    kafka = pytest.importorskip("confluent_kafka")
    producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    producer.produce("events", b"{}", partition=0)
    producer.flush(10)
    (broker,) = producer.list_topics(timeout=10).brokers.values()
    options = {"bootstrap": f"{broker.host}:{broker.port}", "topic": "events", "group": "g"}
    assert ("source k", "ok") in examined(site({"name": "k", "type": "openlineage", "kafka": options}))[1]
    with closing(kafka.Consumer({"bootstrap.servers": options["bootstrap"], "group.id": "g"})) as consumer:
        assert consumer.committed([kafka.TopicPartition("events", 0)], 10)[0].offset < 0


@pytest.mark.parametrize(
    ("other", "is_witness"),
    [
        (QUERIES, True),
        (QUERIES | {"tables": ["dw.a*"], "engine": "spark"}, True),
        (QUERIES | {"tables": ["ads.*"]}, False),
        (QUERIES | {"engine": "hive"}, False),
        (QUERIES | {"warehouse": "crm"}, False),
        (HOOK | {"name": "second"}, False),
        ({"name": "etl", "type": "sql", "path": "."}, False),
    ],
)
def test_a_witness_is_another_method_that_sees_the_same_writes(site, other, is_witness):
    status, found = examined(site(HOOK | {"tables": ["dw.*"], "engine": "spark"}, other))
    assert status == 0
    assert ("no independent witness" in found.get(("source hook", "warning"), "")) is not is_witness
