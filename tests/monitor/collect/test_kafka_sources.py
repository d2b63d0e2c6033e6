import subprocess
import sys

import pytest

from monitor.config import load_config
from tests.collectors.formats.atlas.test_hook import envelope, packed, query
from tests.support.kafka import cluster as kafka  # noqa: F401
from tests.support.site import Site
from tests.support.spline_messages import NOON, event, plan

# Dies, with no clean-up, at the second chunk of records: before or after its transaction.
CRASH = """
import os, sys
from collectors.transports.kafka import transport as kafka
from linemon.cli import main
from monitor.collect import Runner

kafka._CHUNK_MESSAGES = 7
take, taken = Runner.take, []

def crash(runner, intake, chunks, store):
    taken.extend(chunks[0].records[:1])
    if len(taken) < 2 or sys.argv[1] == "after":
        take(runner, intake, chunks, store)
    if len(taken) == 2:
        os._exit(9)

Runner.take = crash
main(sys.argv[2:])
"""


@pytest.fixture
def cluster(kafka):  # noqa: F811
    return kafka


def runs_of(site):
    return {name: row["methods"]["hook"]["runs"] for name, row in site.tables().items() if name.startswith("dws.")}


@pytest.mark.parametrize("moment", ["before", "after"])
def test_spline_messages_survive_a_restart_with_none_lost_or_doubled(cluster, tmp_path, moment):
    for n in range(6):
        cluster.send("spline", plan(f"p{n}", f"dws.t{n}"), partition=n % 4)
        cluster.send("spline", *(event(f"p{n}", NOON + run * 60_000) for run in range(3)), partition=(n + 1) % 4)
    site = Site(tmp_path, cluster.source("spline", "spline"))
    command = [sys.executable, "-c", CRASH, moment, "--config", site.config, "--now", site.now, "collect"]
    assert subprocess.run(command, timeout=120).returncode == 9

    cluster.send("spline", event("p0", NOON + 600_000))
    assert runs_of(site.collect().collect()) == {"dws.t0": 4} | {f"dws.t{n}": 3 for n in range(1, 6)}
    (source,) = site.json("status")["sources"]
    assert (source["records"], source["failures"]) == (19, 0)
    assert sum(cluster.committed("linemon-spline", "spline", partition) for partition in range(4)) == 25


def test_reread_starts_again_and_doubles_nothing(cluster, tmp_path):
    cluster.send("spline", plan(), event())
    source = cluster.source("spline", "spline")
    source["kafka"]["start"] = "latest"
    site = Site(tmp_path, source).collect()
    assert runs_of(site) == {}
    assert runs_of(site.collect("--reread").collect("--reread")) == {"dws.totals": 1}


def test_a_spline_header_of_an_unknown_version_is_a_failure(cluster, tmp_path):
    cluster.send("spline", plan(), event(), headers={"ABSA-Spline-API-Version": "1.2"})
    cluster.send("spline", event(at=NOON + 1), headers={"ABSA-Spline-API-Version": "2"})
    site = Site(tmp_path, cluster.source("spline", "spline")).collect()
    assert runs_of(site) == {"dws.totals": 1}
    assert [failure["count"] for failure in site.json("failures")] == [1]


def test_an_atlas_message_is_joined_across_partitions(cluster, tmp_path):
    for partition, part in enumerate(packed(envelope(query()), 4)):
        cluster.send("ATLAS_HOOK", part, partition=3 - partition)
    site = Site(tmp_path, cluster.source("atlas", "ATLAS_HOOK")).collect()
    assert (runs_of(site), site.json("failures")) == ({"dws.totals": 1}, [])


def test_an_unknown_topic_fails_the_pass(cluster, tmp_path):
    ran = Site(tmp_path, cluster.source("openlineage", "absent")).run("collect")
    assert ran.status == 1
    assert "there is no such topic" in ran.out + ran.err


def test_the_table_takes_dotted_properties_and_files_beside_the_config(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    table = {"bootstrap": ["a:1", "b:2"], "topic": "t", "username": "u", "password": "${SECRET}", "ca_file": "ca.pem"}
    table["properties"] = {"fetch": {"max.bytes": 5}, "check.crcs": True}
    (source,) = load_config(Site(tmp_path, {"name": "s", "type": "spline", "kafka": table}).config).sources
    expected = {"bootstrap.servers": "a:1,b:2", "sasl.password": "hunter2", "fetch.max.bytes": "5"}
    expected |= {"check.crcs": "true", "ssl.ca.location": str(tmp_path / "ca.pem")}
    assert source.endpoint.queue.options.client_properties("s").items() >= expected.items()
    assert "hunter2" not in repr(source)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"kafka": {"bootstrap": "b", "topik": "t"}}, 'did you mean "topic"'),
        ({"kafka": {"bootstrap": "b"}}, "topic"),
        ({"kafka": "b:9092"}, "must be a table"),
        ({"kafka": {"bootstrap": "b", "topic": "t", "start": "now"}}, "start"),
        ({"kafka": {"bootstrap": "b", "topic": "t", "timeout": "soon"}}, "is not a duration"),
        ({"kafka": {"bootstrap": "b", "topic": "t", "properties": {"enable.auto.commit": True}}}, "set by linemon"),
        ({"kafka": {"bootstrap": "b", "topic": "t"}, "type": "sql"}, "needs exactly one of path"),
        ({"path": "x", "envelope": "filebeats"}, 'did you mean "filebeat"'),
        ({"path": "x", "envelope": "flume", "type": "sql"}, "only for hooks and logs"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, keys, complaint):
    ran = Site(tmp_path, {"name": "s", "type": "spline", **keys}).run("status")
    assert ran.status == 2
    assert complaint in " ".join(ran.err.split())
