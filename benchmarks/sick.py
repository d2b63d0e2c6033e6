"""What unhealthy shapes cost, each as a ratio to a healthy one in the same run.

    python -m benchmarks.sick [SHAPE...] [--release-1 PYTHONPATH]

Times are CPU-seconds of a whole `linemon` command, start-up and workers included, as the least of three.
"""

import argparse
import json
import os
import pty
import resource
import shutil
import sqlite3
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from collectors.model.times import to_millis
from monitor.config import load_config
from monitor.model.clock import stopped_clock
from monitor.service.backend import Backend

NOW = datetime(2026, 11, 18, 12, tzinfo=UTC)
_ROUNDS = 3
_LOG = 'name = "log"\ntype = "query-log"\ndialect = "spark"\npath = "log.jsonl"'
_HOOK = 'name = "hook"\ntype = "openlineage"\npath = "hook/"'
_METASTORE = 'name = "metastore"\ntype = "hive-metastore"\nurl = "sqlite:///metastore.db"'
_SCHEMA = """
CREATE TABLE DBS (DB_ID INTEGER PRIMARY KEY, NAME TEXT);
CREATE TABLE TBLS (TBL_ID INTEGER PRIMARY KEY, CREATE_TIME, DB_ID, OWNER, SD_ID, TBL_NAME, TBL_TYPE,
                   VIEW_EXPANDED_TEXT, VIEW_ORIGINAL_TEXT);
CREATE TABLE SDS (SD_ID INTEGER PRIMARY KEY, CD_ID INTEGER, LOCATION);
CREATE TABLE COLUMNS_V2 (CD_ID INTEGER, COLUMN_NAME, INTEGER_IDX, PRIMARY KEY (CD_ID, COLUMN_NAME));
CREATE TABLE PARTITION_KEYS (TBL_ID INTEGER PRIMARY KEY, PKEY_NAME, INTEGER_IDX);
CREATE TABLE PARTITIONS (PART_ID INTEGER PRIMARY KEY, CREATE_TIME INTEGER, PART_NAME TEXT, TBL_ID INTEGER);
CREATE INDEX PARTITIONS_BY_TABLE ON PARTITIONS (TBL_ID);
CREATE TABLE TABLE_PARAMS (TBL_ID INTEGER, PARAM_KEY, PARAM_VALUE, PRIMARY KEY (TBL_ID, PARAM_KEY));
CREATE TABLE PARTITION_PARAMS (PART_ID INTEGER, PARAM_KEY TEXT, PARAM_VALUE TEXT, PRIMARY KEY (PART_ID, PARAM_KEY));
INSERT INTO DBS VALUES (1, 'dw');
"""

Row = tuple[str, float, str, float]


class Site:
    def __init__(self, folder: Path, *sources: str) -> None:
        self.folder = folder
        (folder / "hook").mkdir(parents=True)
        (folder / "linemon.toml").write_text('roots = ["ods.*"]\n' + "".join(f"[[source]]\n{one}\n" for one in sources))
        with closing(sqlite3.connect(folder / "metastore.db")) as db:
            db.executescript(_SCHEMA)

    def append(self, name: str, records: Iterable[dict[str, Any]]) -> None:
        with (self.folder / name).open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)

    def add_partitions(self, tables: int, times: dict[int, datetime]) -> None:
        with closing(sqlite3.connect(self.folder / "metastore.db")) as db, db:
            for id in range(1, tables + 1):
                db.execute(
                    "REPLACE INTO TBLS VALUES (?, 1e9, 1, 'etl', ?, ?, 'MANAGED_TABLE', '', '')", (id, id, f"t{id}")
                )
                db.execute("REPLACE INTO SDS VALUES (?, ?, ?)", (id, id, f"/warehouse/t{id}"))
                db.execute("REPLACE INTO COLUMNS_V2 VALUES (?, 'a', 0)", (id,))
                db.execute("REPLACE INTO PARTITION_KEYS VALUES (?, 'p', 0)", (id,))
                for value, at in times.items():
                    seconds = int(at.timestamp())
                    part = db.execute("INSERT INTO PARTITIONS VALUES (NULL, ?, ?, ?)", (seconds, f"p={value}", id))
                    parameters = {"transient_lastDdlTime": seconds, "numFiles": 1, "totalSize": 1000 + value}
                    rows = [(part.lastrowid, *pair) for pair in parameters.items()]
                    db.executemany("INSERT INTO PARTITION_PARAMS VALUES (?, ?, ?)", rows)

    def collect(self) -> float:
        """Each round starts from the same store."""
        store, seconds = self.folder / "linemon.db", []
        before = store.read_bytes() if store.exists() else b""
        for _ in range(_ROUNDS):
            store.write_bytes(before)
            seconds.append(cpu_of(self.folder, "-m", "linemon", "--now", NOW.isoformat(), "collect"))
        return min(seconds)


def cpu_of(folder: Path, *arguments: str, pythonpath: str = "") -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | ({"PYTHONPATH": pythonpath} if pythonpath else {})
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cpu_of_first_screen(folder: Path, pythonpath: str) -> float:
    """Runs the demo in a terminal until its overview has a figure. Needs Linux."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    environment = os.environ | {"PYTHONPATH": pythonpath, "TERM": "xterm-256color"}
    with TemporaryDirectory() as kept:
        command = [sys.executable, "-m", "linemon", "demo", "--folder", kept]
        with subprocess.Popen(command, cwd=folder, env=environment, stdin=theirs, stdout=theirs, stderr=theirs) as demo:
            os.close(theirs)
            shown = b""
            while b"Latency p95" not in shown:
                shown += os.read(ours, 65536)
            # These are its own times, and those of the workers that have ended.
            ticks = Path(f"/proc/{demo.pid}/stat").read_text().split()[13:17]
            demo.kill()
    os.close(ours)
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def ago(seconds: float) -> datetime:
    return NOW - timedelta(seconds=seconds)


def log_row(id: int, at: datetime, sql: str) -> dict[str, Any]:
    return {"query_id": id, "start_time": f"{at - timedelta(seconds=20)}", "end_time": f"{at}", "sql": sql}


def event(id: int, job: str, inputs: Iterable[str], outputs: Iterable[str]) -> dict[str, Any]:
    return {
        "eventType": "COMPLETE",
        "eventTime": ago(7200 + 30 * id).isoformat(),
        "run": {"runId": f"run-{id}"},
        "job": {"namespace": "etl", "name": job},
        "inputs": [{"namespace": "hive", "name": name} for name in inputs],
        "outputs": [{"namespace": "hive", "name": name} for name in outputs],
    }


def unnamed_partitions(folder: Path) -> Iterator[Row]:
    first, again = {}, {}
    for count in (1000, 10_000):
        site, times = Site(folder / str(count), _LOG, _METASTORE), {n: ago(7200 + 50 * n) for n in range(count)}
        sql = "INSERT INTO dw.t1 PARTITION (p) SELECT a, p FROM ods.s"
        site.append("log.jsonl", (log_row(n, at, sql) for n, at in times.items()))
        site.add_partitions(1, times)
        first[count] = site.collect()
        site.append("log.jsonl", [log_row(-1, ago(3600), sql)])
        site.add_partitions(1, {-1: ago(3600)})
        again[count] = site.collect()
    yield "10,000 unnamed partitions", first[10_000], "1,000", first[1000]
    yield "one more run after those", again[10_000], "after 1,000", again[1000]


def new_partition(folder: Path) -> Iterator[Row]:
    seconds = {}
    for count in (500, 50_000):
        site = Site(folder / str(count), _METASTORE)
        site.add_partitions(1, {n: ago(7200 + 3600 * n) for n in range(count)})
        site.collect()
        site.add_partitions(1, {-1: ago(3600)})
        seconds[count] = site.collect()
    yield "one new partition in a table of 50,000", seconds[50_000], "of 500", seconds[500]


def unchanged_metastore(folder: Path) -> Iterator[Row]:
    """These are passes of one process, as `linemon run` makes them."""
    site, seconds = Site(folder, _METASTORE), []
    site.add_partitions(2000, {n: ago(7200 + 86400 * n) for n in range(30)})
    with Backend(load_config(folder / "linemon.toml"), stopped_clock(to_millis(NOW))) as backend:
        for _ in range(1 + _ROUNDS):
            began = time.process_time()
            backend.collect()
            seconds.append(time.process_time() - began)
    yield "a pass over an unchanged metastore", min(seconds[1:]), "the first pass", seconds[0]


def event_files(folder: Path) -> Iterator[Row]:
    one, each = Site(folder / "one", _HOOK), Site(folder / "each", _HOOK)
    for id in range(5000):
        for site, name in ((one, "hook/all.json"), (each, f"hook/e{id}.json")):
            site.append(name, [event(id, f"load{id % 10}", ["ods.s"], [f"dw.t{id % 10}"])])
    yield "5,000 events, one to a file", each.collect(), "in one file", one.collect()


def many_jobs(folder: Path) -> Iterator[Row]:
    seconds = {}
    for count in (200, 10_000):
        site = Site(folder / str(count), _HOOK)
        site.append("hook/all.json", (event(id, f"job{id}", ["ods.s"], ["dw.t"]) for id in range(count)))
        site.collect()
        site.append("hook/all.json", [event(-100, "last", ["ods.s"], ["dw.t"])])
        seconds[count] = site.collect()
    yield "one more run on a table with 10,000 jobs", seconds[10_000], "with 200", seconds[200]


def wide_event(folder: Path) -> Iterator[Row]:
    seconds = {}
    for count in (100, 1000):
        site, numbers = Site(folder / str(count), _HOOK), range(count)
        site.append("hook/all.json", [event(0, "wide", (f"ods.s{n}" for n in numbers), (f"dw.t{n}" for n in numbers))])
        seconds[count] = site.collect()
    yield "one event with 1,000 inputs and outputs", seconds[1000], "with 100", seconds[100]


def beside_release_1(folder: Path, pythonpath: str) -> Iterator[Row]:
    status: dict[str, float] = {}
    demo, screen = {}, {}
    for path in ("", pythonpath):
        site = Site(folder / str(len(status)), _HOOK)
        site.append("hook/all.json", (event(id, f"load{id % 50}", ["ods.s"], [f"dw.t{id % 50}"]) for id in range(500)))
        command = ("-m", "linemon", "--now", NOW.isoformat())
        cpu_of(site.folder, *command, "collect", pythonpath=path)
        status[path] = min(cpu_of(site.folder, *command, "status", pythonpath=path) for _ in range(3 * _ROUNDS))
        demo[path] = min(cpu_of(site.folder, "-m", "linemon", "demo", pythonpath=path) for _ in range(_ROUNDS))
        screen[path] = min(cpu_of_first_screen(site.folder, path) for _ in range(_ROUNDS))
    yield "status", status[""], "release 1", status[pythonpath]
    yield "the demo without a terminal", demo[""], "release 1", demo[pythonpath]
    yield "the demo in a terminal, up to its first screen", screen[""], "release 1", screen[pythonpath]


def main() -> None:
    shapes: list[Callable[[Path], Iterator[Row]]] = [unnamed_partitions, new_partition, unchanged_metastore]
    by_name = {shape.__name__: shape for shape in (*shapes, event_files, many_jobs, wide_event)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", metavar="SHAPE", help=f"of {', '.join(by_name)} and release_1; default: all"
    )
    parser.add_argument("--release-1", metavar="PYTHONPATH", help="a checkout of release 1, and its dependencies")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the sites, for a profiler")
    arguments = parser.parse_args()
    if arguments.release_1:
        by_name["release_1"] = lambda folder: beside_release_1(folder, arguments.release_1)
    for name in arguments.shapes or by_name:
        with TemporaryDirectory() as folder:
            for what, seconds, other, usual in by_name[name](Path(folder, name)):
                print(f"{what}: {seconds:.2f}; {other}: {usual:.2f}; ratio {seconds / usual:.2f}", flush=True)
            if arguments.keep:
                shutil.copytree(folder, arguments.keep, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
