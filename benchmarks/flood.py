"""The service's peak memory while many senders post large or hostile bodies at once. Needs Linux.

python -m benchmarks.flood [--senders N]
"""

from __future__ import annotations

import argparse
import gzip
import json
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.kills import event
from benchmarks.serving import Served, wait_for
from collectors.framing.compression import zstd
from monitor.model.clock import system_clock
from monitor.store import Store, inbox

CONFIG = 'server = { listen = "127.0.0.1:0" }\nsource = [{ name = "hook", type = "openlineage", http = true }]\n'
MB = 2**20


def large_event(size: int) -> bytes:
    plan = {"_producer": "https://example.com/flood", "plan": ["Project [a#1, b#2, c#3, d#44]"] * (size // 33)}
    whole = json.loads(event(system_clock()))
    whole["run"]["facets"] = {"spark.logicalPlan": plan}
    return json.dumps(whole).encode()


BODIES: dict[str, Callable[[], bytes]] = {
    "1 MB events": lambda: large_event(MB),
    "10 MB events": lambda: large_event(10 * MB),
    "60 MB events": lambda: large_event(60 * MB),
    "60 MB events, gzipped": lambda: gzip.compress(large_event(60 * MB)),
    "100 MB bodies": lambda: b" " * (100 * MB),
    "gzip bombs of 1 GB": lambda: gzip.compress(b" " * (1024 * MB), 6),
    "zstd bombs of 1 GB": lambda: zstd.compress(b" " * (1024 * MB)),
    "20 million records": lambda: gzip.compress(b"{}\n" * (20 * MB)),
    "80,000 records": lambda: b"{}\n" * 80_000,
    "60 MB of brackets": lambda: gzip.compress(b"[" * (60 * MB)),
}


def post(port: int, body: bytes) -> tuple[str, float]:
    connection, began = HTTPConnection("127.0.0.1", port, timeout=120), time.monotonic()
    try:
        connection.request("POST", "/api/v1/lineage", body)
        return str(connection.getresponse().status), time.monotonic() - began
    except OSError:
        return "cut off", time.monotonic() - began
    finally:
        connection.close()


def flood(folder: Path, body: bytes, senders: int) -> str:
    (folder / "linemon.toml").write_text(CONFIG)
    with Served.linemon(folder / "linemon.toml") as service:
        with ThreadPoolExecutor(senders) as pool, Store(f"sqlite:///{folder}/linemon.db") as store:
            answers = list(pool.map(post, [service.port] * senders, [body] * senders))

            def is_read() -> bool:
                with store.read() as db:
                    return not inbox.waiting_sources(db, [1])

            wait_for(is_read)
        peak = service.peak_mb()
    statuses = ", ".join(f"{count} x {status}" for status, count in sorted(Counter(s for s, _ in answers).items()))
    return f"{peak:34}  slowest {max(seconds for _, seconds in answers):4.1f} s  {statuses}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--senders", type=int, default=100)
    senders = parser.parse_args().senders
    for name, make_body in BODIES.items():
        with TemporaryDirectory() as folder:
            print(f"{name:24}", flood(Path(folder), make_body(), senders), flush=True)


if __name__ == "__main__":
    main()
