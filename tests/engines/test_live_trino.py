"""A live Trino posts its events to a running linemon.

LINEMON_TEST_TRINO names a conda environment with conda-forge's `trino-server`.
"""

import ipaddress
import json
import os
import struct
import sys
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from tests.support import receivers
from tests.support.serving import ANY_PORT, eventually, running
from tests.support.site import Site

pytestmark = pytest.mark.engines

STATEMENTS = (
    "CREATE SCHEMA hive.raw",
    "CREATE SCHEMA hive.mart",
    "CREATE TABLE hive.raw.customers AS SELECT 1 AS id, varchar 'DE' AS country",
    """CREATE TABLE hive.raw.orders AS SELECT customer_id, CAST(dt AS varchar) AS dt
       FROM (VALUES (1, '2026-01-01'), (1, '2026-01-02')) t (customer_id, dt)""",
    "CREATE TABLE hive.mart.sales (country varchar, dt varchar) WITH (partitioned_by = ARRAY['dt'])",
    """INSERT INTO hive.mart.sales
       SELECT c.country, o.dt FROM hive.raw.orders o JOIN hive.raw.customers c ON c.id = o.customer_id""",
)
_LISTENING = "0A"


@pytest.fixture
def environment(unavailable):
    folder = Path(os.environ.get("LINEMON_TEST_TRINO", ""))
    if not (folder / "opt/trino-server").is_dir():
        unavailable("needs LINEMON_TEST_TRINO=DIR, after `micromamba create -p DIR -c conda-forge trino-server`")
    return folder.absolute()


def configure(home, folder, address, events_url):
    for name in ("etc/catalog", "plugin", "warehouse", "delta", "iceberg"):
        (folder / name).mkdir(parents=True)
    # Loading every plug-in would take minutes.
    for plugin in ("hive", "delta-lake", "iceberg", "http-event-listener"):
        (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
    files = {
        "node.properties": (
            *("node.environment=test", f"node.data-dir={folder}/data"),
            *("node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1"),
        ),
        "jvm.config": ("-Xmx2G", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"),
        "config.properties": (
            f"http-server.http.port={address.partition(':')[2]}",
            f"discovery.uri=http://{address}",
            f"plugin.dir={folder}/plugin",
        ),
        "catalog/hive.properties": (
            *("connector.name=hive", "hive.security=allow-all"),
            *("hive.metastore=file", f"hive.metastore.catalog.dir=file://{folder}/warehouse"),
        ),
        "catalog/delta.properties": (
            "connector.name=delta_lake",
            *("hive.metastore=file", f"hive.metastore.catalog.dir=file://{folder}/delta"),
        ),
        "catalog/iceberg.properties": (
            *("connector.name=iceberg", "iceberg.catalog.type=TESTING_FILE_METASTORE"),
            f"hive.metastore.catalog.dir=file://{folder}/iceberg",
        ),
        # As docs/sources/trino.md gives it.
        "event-listener.properties": (
            "event-listener.name=http",
            f"http-event-listener.connect-ingest-uri={events_url}",
            "http-event-listener.log-completed=true",
            "http-event-listener.connect-retry-count=5",
            "http-event-listener.connect-http-headers=Authorization:Bearer ${ENV:LINEMON_TOKEN}",
        ),
    }
    for name, lines in files.items():
        (folder / "etc" / name).write_text("\n".join(lines) + "\n")


def listening_addresses(pid):
    """From Linux's /proc, which prints an address as 32-bit words in the machine's byte order."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            sockets.add(str(descriptor.readlink()))
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for fields in map(str.split, table.read_text().splitlines()[1:]):
            if fields[3] == _LISTENING and f"socket:[{fields[9]}]" in sockets:
                words = struct.iter_unpack(">I", bytes.fromhex(fields[1].partition(":")[0]))
                address = ipaddress.ip_address(b"".join(struct.pack("=I", word) for (word,) in words))
                yield str(getattr(address, "ipv4_mapped", None) or address)


@contextmanager
def trino(environment, folder, events_url):
    """Yields a client of the server, once it takes queries."""
    home, address, log = environment / "opt/trino-server", receivers.free_address(), folder / "server.log"
    configure(home, folder, address, events_url)
    command = [sys.executable, home / "bin/launcher.py", "run", "--etc-dir", folder / "etc"]
    client = httpx.Client(base_url=f"http://{address}", headers={"X-Trino-User": "etl"}, timeout=120, trust_env=False)
    with client, receivers.running(command, log) as server:

        def has_started():
            assert server.poll() is None, log.read_text()[-5000:]
            addresses = set(listening_addresses(server.pid))
            assert addresses <= {"127.0.0.1"}
            with suppress(httpx.TransportError):
                return addresses and (info := client.get("/v1/info")).is_success and not info.json()["starting"]

        eventually(has_started, 1200)
        yield client


def execute(client, sql):
    answer = client.post("/v1/statement", content=sql).raise_for_status().json()
    while "nextUri" in answer:
        answer = client.get(answer["nextUri"]).raise_for_status().json()
    assert "error" not in answer, answer["error"]["message"]


def test_a_table_that_trino_writes_appears_with_its_upstreams_and_partitions(environment, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("LINEMON_TOKEN", "s3cret")
    source = {"name": "trino-hook", "type": "trino-events", "http": True}
    site = Site(tmp_path, source, now=None, server=ANY_PORT | {"token": "${LINEMON_TOKEN}"})

    def has_reconciled():
        (status,) = site.json("status")["sources"]
        return status["records"] >= 4 and site.tables().get("hive.mart.sales", {}).get("upstreams")

    with (
        running(site) as service,
        trino(environment, tmp_path / "trino", f"{service.url}/sources/trino-hook") as client,
    ):
        for sql in STATEMENTS:
            execute(client, sql)
        eventually(has_reconciled, 120)

    sales = site.json("table", "hive.mart.sales")
    assert (sales["verdict"], sales["upstreams"]) == ("covered", ["hive.raw.customers", "hive.raw.orders"])
    assert sales["partitions"] == [{"partition": f"dt=2026-01-0{day}", "methods": ["hook"]} for day in (1, 2)]
    assert sorted(sales["columns"]) == [
        ["hive.raw.customers.country", "hive.mart.sales.country"],
        ["hive.raw.orders.dt", "hive.mart.sales.dt"],
    ]
    assert site.json("failures") == []


def test_commits_give_trinos_writes_their_partitions_and_optimize_is_no_write(environment, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("LINEMON_TOKEN", "s3cret")
    kinds = {"delta": "partitioned_by", "iceberg": "partitioning"}
    hook = {"name": "hook", "type": "trino-events", "path": "events.jsonl"}
    site = Site(tmp_path, hook, *({"name": kind, "type": kind, "path": f"trino/{kind}"} for kind in kinds))
    site.now = (datetime.now(UTC) + timedelta(hours=2)).isoformat()

    with receivers.Receiver() as receiver, trino(environment, tmp_path / "trino", receiver.url) as client:
        statements = list(STATEMENTS[:4])
        for kind, option in kinds.items():
            table = f"{kind}.{kind}_mart.sales WITH ({option} = ARRAY['dt'])"
            statements += [f"CREATE SCHEMA {kind}.{kind}_mart", f"CREATE TABLE {table} AS TABLE hive.raw.orders"]
        # On a local disk, Trino can only create a Delta table.
        statements.append("INSERT INTO iceberg.iceberg_mart.sales SELECT * FROM hive.raw.orders")
        for sql in statements:
            execute(client, sql)
        eventually(lambda: len(receiver.taken) == len(statements))
        (tmp_path / "events.jsonl").write_text("".join(json.dumps(body) + "\n" for body in receiver.bodies()))
        execute(client, "ALTER TABLE iceberg.iceberg_mart.sales EXECUTE optimize")
        execute(client, "CREATE TABLE delta.delta_mart.manual AS SELECT 1 AS id")

    tables = site.collect().tables()
    for kind in kinds:
        sales = site.json("table", f"{kind}.{kind}_mart.sales")
        assert (sales["verdict"], sales["upstreams"]) == ("covered", ["hive.raw.orders"])
        assert sales["partitions"] == [{"partition": f"dt=2026-01-0{day}", "methods": ["hook"]} for day in (1, 2)]
    assert [name for name, row in tables.items() if row["verdict"] == "uncovered"] == ["delta_mart.manual"]
    assert site.json("alerts") == []
