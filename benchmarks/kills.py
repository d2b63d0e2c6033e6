"""kill -9 and SIGSTOP under load by HTTP, a rotating file and Kafka, while an incident is open.

python -m benchmarks.kills [--postgres URL] [--kills N] [--freezes N]

It runs one service on SQLite. With a URL it also runs one, and then two replicas, in schemas of their own in that
database, which are dropped afterwards. Only replicas are frozen. Kafka is librdkafka's mock cluster. The exit status
is 1 if anything was lost or doubled, a second incident opened, or a frozen replica held the other up for 30 seconds.
"""

from __future__ import annotations

import argparse
import gzip
import itertools
import json
import math
import random
import signal
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
from confluent_kafka import Producer
from sqlalchemy import Table, create_engine, make_url, select

from benchmarks.serving import Served, wait_for
from monitor.model.clock import system_clock
from monitor.model.errors import StoreError
from monitor.store import Store, schema
from monitor.store.schema import alerts

CONFIG = """
store = {{ url = "{url}" }}
server = {{ listen = "127.0.0.1:0" }}

[[source]]
name = "http"
type = "openlineage"
http = true

[[source]]
name = "file"
type = "openlineage"
path = "events.jsonl"
every = "200ms"

[[source]]
name = "kafka"
type = "openlineage"
every = "1s"

[source.kafka]
bootstrap = "{bootstrap}"
topic = "events"
# Each start waits for the killed member's session to end. The mock admits none shorter than its first rebalance.
properties = {{ "session.timeout.ms" = "4000", "heartbeat.interval.ms" = "200" }}

[[source]]
name = "broken"
type = "sql"
path = "nowhere"
every = "200ms"
"""
TRANSPORTS = ("http", "file", "kafka")
HTTP_SENDERS = 4
PAUSE_SECONDS = 0.01
ROTATE_SECONDS = 3
MOST_HELD_UP_SECONDS = 30
# A record that is read twice is stored once all the same. This one is only counted, and so shows it.
SKIPPED = json.dumps(
    {
        "eventTime": "2026-01-01T00:00:00Z",
        "producer": "https://example.com/kills",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/DatasetEvent",
        "dataset": {"namespace": "hive://metastore:9083", "name": "ods.a"},
    }
)


class Count(NamedTuple):
    acknowledged: int
    stored: int
    lost: int
    doubled: int


class Freeze(NamedTuple):
    """Seconds from freezing a replica until the other one did each thing."""

    took_an_event: float
    judged_alerts: float
    stored_from_all: float


class Result(NamedTuple):
    counts: dict[str, Count]
    incidents: int
    # Each is news to whoever is on call.
    transitions: int
    # From killing the leader until a leader has judged alerts again.
    takeover_seconds: list[float]
    freezes: list[Freeze]
    rotations: int

    @property
    def holds(self) -> bool:
        is_whole = all(count.acknowledged and not (count.lost or count.doubled) for count in self.counts.values())
        is_prompt = all(max(one.took_an_event, one.judged_alerts) < MOST_HELD_UP_SECONDS for one in self.freezes)
        return is_whole and is_prompt and (self.incidents, self.transitions) == (1, 1)


def event(at: int) -> str:
    """Its time tells it from all others."""
    table = f"dw.t{at % 50}"
    sql = {"query": f"INSERT INTO {table} SELECT c{at % 50} FROM ods.a WHERE id = {at}"}
    return json.dumps(
        {
            "eventType": "COMPLETE",
            "eventTime": datetime.fromtimestamp(at // 1000, UTC).replace(microsecond=at % 1000 * 1000).isoformat(),
            "producer": "https://example.com/kills",
            "run": {"runId": str(uuid.UUID(int=at))},
            "job": {"namespace": "jobs", "name": table, "facets": {"sql": sql}},
            "inputs": [{"namespace": "hive://metastore:9083", "name": "ods.a"}],
            "outputs": [{"namespace": "hive://metastore:9083", "name": table}],
        }
    )


class Load:
    """Keeps what each transport has taken responsibility for."""

    def __init__(self, file: Path, services: Sequence[Served]) -> None:
        self._file, self._services = file, services
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 200})
        (broker,) = self._producer.list_topics(timeout=10).brokers.values()
        self.bootstrap = f"{broker.host}:{broker.port}"
        self._client = httpx.Client(trust_env=False, timeout=10)
        self.rotations, self._rotated_at = 0, math.inf
        self._times = itertools.count(system_clock())
        self.acknowledged: dict[str, set[int]] = {name: set() for name in TRANSPORTS}
        self._ending, self._abandoned = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=self._keep_sending, args=way, daemon=True)
            for way in [("file", self._append), ("kafka", self._produce), *[("http", self._post)] * HTTP_SENDERS]
        ]

    def begin(self) -> None:
        for thread in self._threads:
            thread.start()

    def begin_rotating(self) -> None:
        """What is rotated away before linemon first looks is outside its `path`, and so is no loss."""
        self._rotated_at = time.monotonic() - ROTATE_SECONDS

    def end(self, *, abandon: bool = False) -> None:
        self._ending.set()
        if abandon:
            self._abandoned.set()
        for thread in self._threads:
            thread.join()
        self._producer.flush(60)

    def _keep_sending(self, name: str, send: Callable[[int], bool]) -> None:
        while not self._ending.is_set():
            at = next(self._times)
            # What got no answer may have been stored, and is sent again as a client would.
            while not send(at):
                if self._abandoned.wait(PAUSE_SECONDS):
                    return
            self.acknowledged[name].add(at)
            time.sleep(PAUSE_SECONDS)

    def _post(self, at: int) -> bool:
        for service in random.sample(self._services, len(self._services)):
            # A dead one's port may be anybody's.
            if service.process.poll() is None and (port := service.port):
                with suppress(httpx.TransportError):
                    return self._post_to(port, at)
        return False

    def _post_to(self, port: int, at: int) -> bool:
        return self._client.post(f"http://127.0.0.1:{port}/sources/http", content=event(at)).is_success

    def post_until_taken(self, service: Served) -> None:
        def post() -> bool:
            with suppress(httpx.TransportError):
                return self._post_to(service.port, at)
            return False

        at = next(self._times)
        wait_for(post)
        self.acknowledged["http"].add(at)

    def _rotate(self) -> None:
        """As logrotate does with `compress` and `delaycompress`."""
        for number in range(self.rotations, 1, -1):
            Path(f"{self._file}.{number}.gz").rename(f"{self._file}.{number + 1}.gz")
        if self.rotations:
            plain = Path(f"{self._file}.1").rename(f"{self._file}.2")
            Path(f"{plain}.gz").write_bytes(gzip.compress(plain.read_bytes()))
            plain.unlink()
        self._file.rename(f"{self._file}.1")
        self.rotations, self._rotated_at = self.rotations + 1, time.monotonic()

    def _append(self, at: int) -> bool:
        if time.monotonic() - self._rotated_at > ROTATE_SECONDS:
            self._rotate()
        with self._file.open("a") as file:
            file.write(f"{event(at)}\n{SKIPPED}\n")
        return True

    def _produce(self, at: int) -> bool:
        """In batches, as the mock answers each fetch with only one."""
        for value in (event(at), SKIPPED):
            self._producer.produce("events", value, partition=random.randrange(4))
        return True


class Ledger:
    """What the store says."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def rows(self, table: Table) -> Sequence[Any]:
        with self._store.read() as db:
            return db.execute(select(table)).all()

    def records(self) -> Counter[str]:
        return Counter({row.name: row.records for row in self.rows(schema.sources)})

    def has_grown_since(self, before: Counter[str]) -> bool:
        return set(TRANSPORTS) <= (self.records() - before).keys()

    def was_watched_after(self, at: int) -> bool:
        return any(row.name == "watched_at" and row.value > at for row in self.rows(schema.marks))

    def is_locked(self) -> bool:
        with suppress(StoreError), self._store.impatient(0).write():
            return False
        return True

    def count(self, name: str, acknowledged: set[int]) -> Count:
        (source,) = (row for row in self.rows(schema.sources) if row.name == name)
        runs = schema.runs.c
        with self._store.read() as db:
            stored = db.scalars(select(runs.ended_at).where(runs.source_id == source.id, runs.lineage_id.is_not(None)))
            times = Counter(stored)
        skips = sum(row.count for row in self.rows(schema.skips) if row.source_id == source.id)
        skipped = 0 if name == "http" else len(acknowledged)
        return Count(
            acknowledged=len(acknowledged) + skipped,
            stored=times.total() + skips,
            lost=len(acknowledged - times.keys()) + max(skipped - skips, 0),
            doubled=max(times.total(), source.records) - len(times) + max(skips - skipped, 0),
        )


def freeze(victim: Served, other: Served, ledger: Ledger, load: Load) -> Freeze:
    """Stops a replica in the middle of a write, and lets it go on once the other does all the work."""
    for _ in range(5000):
        victim.process.send_signal(signal.SIGSTOP)
        began, frozen_at = time.monotonic(), system_clock()
        if ledger.is_locked():
            break
        victim.process.send_signal(signal.SIGCONT)
        time.sleep(random.uniform(0, 0.1))
    else:
        raise TimeoutError("the replica was never caught in a write")
    load.post_until_taken(other)
    took_an_event, before = time.monotonic() - began, ledger.records()
    wait_for(lambda: other.leads() and ledger.was_watched_after(frozen_at))
    judged_alerts = time.monotonic() - began
    wait_for(lambda: ledger.has_grown_since(before))
    stored_from_all = time.monotonic() - began
    victim.process.send_signal(signal.SIGCONT)
    load.post_until_taken(victim)
    wait_for(lambda: not victim.leads())
    return Freeze(took_an_event, judged_alerts, stored_from_all)


def trial(folder: Path, url: str, kills: int, replicas: int = 1, freezes: int = 0) -> Result:
    """With two replicas, the leader and the other are killed in turn, and then frozen in turn."""
    chance, takeovers = random.Random(0), []
    services: list[Served] = []
    with Store(url) as store, ExitStack() as cleanup:
        ledger, load = Ledger(store), Load(folder / "events.jsonl", services)
        (folder / "linemon.toml").write_text(CONFIG.format(url=url, bootstrap=load.bootstrap))
        load.begin()
        cleanup.callback(load.end, abandon=True)
        for number in range(replicas):
            services.append(Served.linemon(folder / "linemon.toml", name=f"replica{number}"))
            cleanup.callback(services[-1].kill)
        wait_for(lambda: ledger.rows(alerts.incidents) and ledger.records()["file"])
        load.begin_rotating()

        for number in range(kills):
            before = ledger.records()
            wait_for(lambda: ledger.has_grown_since(before))  # noqa: B023
            time.sleep(chance.uniform(0, 2 * replicas - 1))
            victim = sorted(services, key=Served.leads)[-1 if number % 2 == 0 else 0]
            was_leader, began = victim.leads(), time.monotonic()
            victim.kill()
            killed_at = system_clock()
            if replicas == 1:
                victim.start()
            if was_leader:
                wait_for(lambda: ledger.was_watched_after(killed_at))  # noqa: B023
                takeovers.append(time.monotonic() - began)
            if replicas > 1:
                victim.start()

        frozen = []
        for number in range(freezes):
            wait_for(partial(ledger.has_grown_since, ledger.records()))
            wait_for(lambda: any(map(Served.leads, services)))
            victim, other = sorted(services, key=Served.leads, reverse=number % 2 == 0)
            frozen.append(freeze(victim, other, ledger, load))

        load.end()

        def counts() -> dict[str, Count]:
            return {name: ledger.count(name, load.acknowledged[name]) for name in TRANSPORTS}

        def missing() -> int:
            return sum(count.lost for count in counts().values())

        # A backlog is no loss while it shrinks.
        with suppress(TimeoutError):
            while left := missing():
                wait_for(lambda: missing() < left, 60)
                time.sleep(1)
        ended_at = system_clock()
        wait_for(lambda: ledger.was_watched_after(ended_at))
        incidents, transitions = (len(ledger.rows(t)) for t in (alerts.incidents, alerts.transitions))
        return Result(counts(), incidents, transitions, takeovers, frozen, load.rotations)


@contextmanager
def scratch_schema(url: str) -> Iterator[str]:
    name, engine = f"kills_{uuid.uuid4().hex}", create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        db.exec_driver_sql(f"CREATE SCHEMA {name}")
        try:
            yield make_url(url).update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(False)
        finally:
            db.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")


def report(title: str, result: Result) -> None:
    print(f"{title}\n{'':8}", *(f"{name:>13}" for name in Count._fields))
    for name, count in result.counts.items():
        print(f"{name:8}", *(f"{number:13,}" for number in count))
    seconds = result.takeover_seconds
    print(f"incidents {result.incidents}, changes of state {result.transitions}, rotations {result.rotations}")
    for number, one in enumerate(result.freezes):
        times = ", ".join(f"{what.replace('_', ' ')} after {took:.1f} s" for what, took in one._asdict().items())
        print(f"frozen {'follower' if number % 2 else 'leader'}: the other {times}")
    print(
        f"led again after {median(seconds):.1f} s (median of {len(seconds)}), {max(seconds):.1f} s at most\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--freezes", type=int, default=4)
    options = parser.parse_args()
    setups = {"SQLite": 1} | ({"PostgreSQL": 1, "PostgreSQL, two replicas": 2} if options.postgres else {})
    results = []
    for title, replicas in setups.items():
        with TemporaryDirectory() as folder, ExitStack() as cleanup:
            is_sqlite = title == "SQLite"
            url = f"sqlite:///{folder}/l.db" if is_sqlite else cleanup.enter_context(scratch_schema(options.postgres))
            results.append(trial(Path(folder), url, options.kills, replicas, options.freezes if replicas > 1 else 0))
        report(f"{title}, {options.kills} kills", results[-1])
    sys.exit(not all(result.holds for result in results))


if __name__ == "__main__":
    main()
