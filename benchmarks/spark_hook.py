"""Measure the time that linemon's Spark hook adds to a job.

python benchmarks/spark_hook.py PYTHON_WITH_PYSPARK [--pairs 30] [--rows 2000000]

Two sessions of one application, only one of them with the hook, take turns at the same dynamic-partition insert.
Each turn ends when Spark's listeners have caught up, so all the hook's work counts, although a job waits for it
only at exit.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path
from typing import Any

_WARM_UP_PAIRS = 5
_INSERT = """
    INSERT OVERWRITE TABLE totals PARTITION (shop)
    SELECT o.customer, count(*), sum(o.amount * r.rate), o.shop
    FROM orders o JOIN rates r ON r.shop = o.shop GROUP BY o.customer, o.shop"""


def run_pairs(url: str, pairs: int, rows: int) -> None:
    """Runs under the Python that has pyspark, in a folder that has the hook."""
    sys.path.insert(0, ".")
    builder = import_module("pyspark.sql").SparkSession.builder.master("local[2]")
    for key in ("spark.driver.bindAddress", "spark.driver.host"):
        builder = builder.config(key, "127.0.0.1")
    plain = builder.config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", "2").getOrCreate()
    hooked = plain.newSession()
    assert import_module("linemon_hook").install(hooked, url, spool="spool")
    orders = f"SELECT id % 50000 customer, id % 97 amount, int(id % 7) shop FROM range({rows})"
    plain.sql(f"CREATE TABLE orders USING parquet AS {orders}")
    plain.sql("CREATE TABLE rates USING parquet AS SELECT int(id) shop, id + 1 rate FROM range(7)")
    plain.sql("CREATE TABLE totals (customer LONG, n LONG, total LONG, shop INT) USING parquet PARTITIONED BY (shop)")
    bus = plain.sparkContext._jsc.sc().listenerBus()

    def timed(session: Any) -> tuple[float, float]:
        start = time.perf_counter()
        session.sql(_INSERT)
        returned = time.perf_counter()
        bus.waitUntilEmpty()
        return returned - start, time.perf_counter() - start

    times = []
    for pair in range(_WARM_UP_PAIRS + pairs):
        order = (("off", plain), ("on", hooked))[:: 1 if pair % 2 else -1]
        times.append({name: timed(session) for name, session in order})
    Path("times.json").write_text(json.dumps({"version": plain.version, "pairs": times[_WARM_UP_PAIRS:]}))


def measure(python: str, pairs: int, rows: int) -> Any:
    from collectors.spark_hook import hook_source

    named = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            named.append(b'"subset"' in self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with tempfile.TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path(folder, "linemon_hook.py").write_text(hook_source())
        url = f"http://127.0.0.1:{server.server_port}"
        command = [python, str(Path(__file__).resolve()), python, f"--pairs={pairs}", f"--rows={rows}", f"--url={url}"]
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python}
        job = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        server.shutdown()
        if job.returncode or sum(named) != _WARM_UP_PAIRS + pairs:
            sys.exit(f"{job.stderr[-2000:]}\nThe hook named the partitions of {sum(named)} writes.")
        return json.loads(Path(folder, "times.json").read_text())


def describe(label: str, off: list[float], on: list[float]) -> str:
    added = [with_hook - without for without, with_hook in zip(off, on, strict=True)]
    base, mean = statistics.mean(off), statistics.mean(added)
    noise = 2 * statistics.stdev(added) / math.sqrt(len(added))
    verdict = "within the noise" if abs(mean) <= noise else "beyond the noise"
    return (
        f"{label}: {base * 1000:.0f} ms without the hook; it adds {mean * 1000:+.0f} ± {noise * 1000:.0f} ms "
        f"({mean / base:+.1%} ± {noise / base:.1%}), {verdict}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="a Python that has pyspark")
    parser.add_argument("--pairs", type=int, default=30)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--url", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.pairs < 2:
        parser.error("--pairs must be at least 2, or there is no noise to tell")
    if arguments.url:
        run_pairs(arguments.url, arguments.pairs, arguments.rows)
        return
    result = measure(arguments.python, arguments.pairs, arguments.rows)
    print(f"Spark {result['version']}, {arguments.pairs} pairs; ± is two standard errors of the paired differences")
    off, on = ([pair[side] for pair in result["pairs"]] for side in ("off", "on"))
    for at, label in enumerate(("until the statement returns", "until the hook is done too")):
        print(describe(label, [times[at] for times in off], [times[at] for times in on]))
    after = statistics.median(done - returned for returned, done in on)
    print(f"the hook works for a median of {after * 1000:.0f} ms after each write")


if __name__ == "__main__":
    main()
