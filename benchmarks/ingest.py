"""HTTP ingest of 10 KB OpenLineage events, beside a bare receiver, in one run.

python -m benchmarks.ingest [--events N] [--tables N] [--rounds N]

linemon's clock stops only when every event is decoded and stored, and every table is reconciled. Both servers first
get one untimed run of each job, as a service that has been up for a day has had.
"""

from __future__ import annotations

import argparse
import selectors
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sqlalchemy import select

from benchmarks.serving import Served
from benchmarks.workload import Job
from collectors.model.times import HOUR, MINUTE
from monitor.config import load_config
from monitor.model.clock import system_clock
from monitor.queries import figures
from monitor.queries.ratio import Ratio
from monitor.service.backend import Backend
from monitor.store.schema import datasets, sources

CONFIG = """
[server]
listen = "127.0.0.1:0"

[[source]]
name = "hook"
type = "openlineage"
http = true
"""
CONNECTIONS = 64


def requests_for(jobs: Sequence[Job], events: int, until: int) -> list[bytes]:
    """Each job runs hourly up to `until`, and each run sends a START and a COMPLETE."""
    runs = events // 2
    found = []
    for number in range(runs):
        at = until - (runs - number) * HOUR // len(jobs)
        for kind in ("START", "COMPLETE"):
            body = jobs[number % len(jobs)].event(at, kind).encode()
            head = "POST /api/v1/lineage HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            found.append(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    return found


def post(port: int, requests: Sequence[bytes]) -> None:
    """Plain sockets, as an HTTP library would cost more than the servers do."""
    unsent, unanswered = iter(requests), len(requests)
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, connection)
            connection.sendall(next(unsent, b""))
        while unanswered:
            for ready, _ in selector.select():
                answer = ready.data.recv(4096)
                if not (answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"\r\n\r\n")):
                    raise RuntimeError(f"the server answered {answer!r}")
                unanswered -= 1
                ready.data.sendall(next(unsent, b""))


def timed(port: int, requests: Sequence[bytes], is_done: Callable[[], bool] = lambda: True) -> tuple[float, float]:
    """The seconds until all are acknowledged, and until all are done."""
    began = time.perf_counter()
    post(port, requests)
    acknowledged = time.perf_counter() - began
    while not is_done():
        time.sleep(0.02)
    return acknowledged, time.perf_counter() - began


def bare_seconds(folder: Path, warming: Sequence[bytes], requests: Sequence[bytes]) -> float:
    with Served(folder / "bare.log", "benchmarks.bare_receiver", folder / "bare.db") as bare:
        timed(bare.port, warming)
        return timed(bare.port, requests)[1]


def linemon_seconds(
    folder: Path, warming: Sequence[bytes], requests: Sequence[bytes], tables: int
) -> tuple[float, float]:
    config = folder / "linemon.toml"
    config.write_text(CONFIG)
    with Served.linemon(config) as service, Backend(load_config(config)) as own:

        def has_reconciled(records: int) -> bool:
            with own.view() as view:
                due = select(datasets.c.id).where(datasets.c.due_at <= view.now - MINUTE).limit(1)
                return view.db.scalar(select(sources.c.records)) == records and view.db.scalar(due) is None

        timed(service.port, warming, lambda: has_reconciled(len(warming)))
        seconds = timed(service.port, requests, lambda: has_reconciled(len(warming) + len(requests)))
        with own.view() as view:
            status = figures.status(view)
        if status.coverage.tables != Ratio(tables, tables) or status.sources[0].failures:
            raise RuntimeError(f"not every table is covered: {status}")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=60_000)
    parser.add_argument("--tables", type=int, default=1_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    jobs = [Job(number, options.tables) for number in range(options.tables)]
    every = requests_for(jobs, 2 * len(jobs) + options.events, system_clock())
    warming, requests = every[: 2 * len(jobs)], every[2 * len(jobs) :]
    size = sum(map(len, requests)) / len(requests)
    print(f"{len(requests):,} events of {size:,.0f} bytes on {len(jobs):,} tables, over {CONNECTIONS} connections")
    print(f"{'events a second':18}{'bare':>8}{'acknowledged':>14}{'reconciled':>12}{'ratio':>8}")
    ratios = []
    for number in range(1, options.rounds + 1):
        with TemporaryDirectory() as folder:
            bare = bare_seconds(Path(folder), warming, requests)
            acknowledged, done = linemon_seconds(Path(folder), warming, requests, len(jobs))
        ratios.append(bare / done)
        rates = [len(requests) / seconds for seconds in (bare, acknowledged, done)]
        print(f"round {number:<12}{rates[0]:8,.0f}{rates[1]:14,.0f}{rates[2]:12,.0f}{ratios[-1]:8.2f}", flush=True)
    print(f"median ratio: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
