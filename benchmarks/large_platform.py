"""A large platform for benchmarks.scale, with its store.

Each table has SQL in a repository and a daily job, whose runs a hook and two logs report. The first day, and every
pass that is measured, go through the real collectors. The days between are copies of the first, shifted in time.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import requests
from sqlalchemy import NullPool, create_engine, func, make_url, select, text
from sqlalchemy.schema import CreateSchema

from benchmarks.serving import Served
from benchmarks.workload import Job, day_of
from collectors.model.digest import digest
from collectors.model.facts import Partitions
from collectors.model.times import DAY, HOUR, MINUTE, format_time, parse_time
from collectors.sql.engine import SqlEngine
from monitor.alerts.watch import AlertEvaluator
from monitor.collect import Runner
from monitor.config import load_config
from monitor.pipeline import retention
from monitor.pipeline.refresh import refresh
from monitor.queries import figures
from monitor.service.backend import Backend
from monitor.store import datasets, rows, schema, sources
from monitor.store.codec import pack

CONFIG = """
[server]
listen = "127.0.0.1:0"

[retention]
raw = "1h"

[[source]]
name = "git"
type = "sql"
path = "sql"
dialect = "spark"

[[source]]
name = "hook"
type = "openlineage"
path = "hook.jsonl"
"""
LOG_SOURCE = '\n[[source]]\nname = "{0}"\ntype = "query-log"\npath = "{0}.jsonl"\ndialect = "spark"\n'
# How long after a run each source reports it.
LAGS = {"hook": 0, "log": MINUTE, "audit": 4 * MINUTE}
# It is a Friday, so that a week ends with the tenth day.
START = parse_time("2026-02-27T00:00:00Z")
JITTER = 10 * MINUTE
NEW_RECORDS = 1000
WARMING_PASSES, PASSES = 4, 9
# So many tables' SQL fits in the engine's cache, and so is parsed once for all sources.
GROUP = 500
_POSTGRESQL_BYTES = """
    SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"""


class Pass(NamedTuple):
    seconds: float
    reconcile_seconds: float
    judged: int


class Usage(NamedTuple):
    # These are by the clock, as a server's work counts too.
    seconds: float
    cpu_seconds: float
    peak_mb: float


def usage_of(site: Path, now: int, *command: str) -> Usage:
    arguments = ("-m", "linemon", "--config", str(site / "linemon.toml"), "--now", format_time(now), *command)
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-m", "benchmarks.usage", *arguments])
    return Usage(time.perf_counter() - began, **json.loads(printed))


@dataclass
class Platform:
    folder: Path
    tables: int
    days: int = 1
    now: int = START
    # The hook has lost every job whose number is a multiple of this.
    lost_every: int = 0

    def backend(self) -> Backend:
        return Backend(load_config(self.folder / "linemon.toml"), lambda: self.now)

    def run_at(self, number: int, day: int) -> int:
        """Jobs are spread over the day, and each runs a little earlier or later each time."""
        usual = JITTER + number * (DAY - 3 * JITTER) // self.tables
        return START + day * DAY + usual + digest(f"{number} {day}") % JITTER

    def append(self, source: str, job: Job, at: int) -> None:
        with (self.folder / f"{source}.jsonl").open("a") as file:
            file.write((job.event(at, with_sql=False) if source == "hook" else job.log_row(at)) + "\n")

    def live_first_day(self) -> None:
        (self.folder / "sql").mkdir(parents=True)
        (self.folder / "linemon.toml").write_text(CONFIG + "".join(map(LOG_SOURCE.format, ("log", "audit"))))
        with self.backend() as backend, SqlEngine(workers=0) as engine:
            runner = Runner(backend.store, backend.config, engine, backend.clock)
            self.now = START + DAY
            # The hook comes first, as it tells every table's columns.
            for names in (["hook"], ["git", "log", "audit"]):
                for numbers in rows.batched(range(self.tables), GROUP):
                    jobs = [Job(number, self.tables) for number in numbers]
                    for name in names:
                        self._write(name, jobs)
                        if error := runner.collect(backend.source(name)).error:
                            raise RuntimeError(error)
            runner.fill_in_columns()
        self.empty_files()

    def _write(self, source: str, jobs: list[Job]) -> None:
        if source == "git":
            for some in rows.batched(jobs, 100):
                (self.folder / f"sql/{some[0].number}.sql").write_text(";\n".join(job.sql("${day}") for job in some))
            return
        (self.folder / f"{source}.jsonl").unlink(missing_ok=True)
        for job in jobs:
            self.append(source, job, self.run_at(job.number, 0))

    def empty_files(self) -> None:
        for source in LAGS:
            (self.folder / f"{source}.jsonl").write_text("")

    def repeat_first_day(self, days: int) -> None:
        numbers = {datasets.id_of(Job(number, self.tables).target): number for number in range(self.tables)}
        with self.backend() as backend:
            with backend.store.read() as db:
                first = [row._asdict() for row in db.execute(select(schema.runs).order_by(schema.runs.c.ended_at))]
            for day in range(1, days):
                for some in rows.batched(first, 10_000):
                    copies = [self._shifted(run, numbers[run["dataset_id"]], day) for run in some]
                    met = [
                        {"at": run["ended_at"], "source_id": run["source_id"], "key": run["key"], "size": 1000}
                        for run in copies
                    ]
                    with backend.store.write() as db:
                        rows.insert(db, schema.runs, copies)
                        rows.insert(db, schema.seen, met)
                        for source_id in {run["source_id"] for run in copies}:
                            times = [run["ended_at"] for run in copies if run["source_id"] == source_id]
                            sources.count_records(db, source_id, times, ())
                            sources.note_events(db, source_id, min(times), max(times), max(times))
        self.days, self.now = days, START + days * DAY

    def _shifted(self, run: dict[str, Any], number: int, day: int) -> dict[str, Any]:
        shift = self.run_at(number, day) - self.run_at(number, 0)
        times = {name: run[name] + shift for name in ("started_at", "ended_at")}
        ids = {name: run[name] and digest(f"{run[name]} {day}") for name in ("key", "job_run", "engine_run")}
        named = Partitions(named=((("dt", day_of(times["ended_at"])),),))
        return run | times | ids | {"partitions": run["partitions"] and pack(named)}

    def arrivals(self) -> Iterator[list[tuple[int, str, int, int]]]:
        """The next days' records by the thousand, in order of arrival: (when, source, job, its end)."""
        days = range(self.days, self.days + 1 + NEW_RECORDS * PASSES // self.tables)
        ends = [(number, self.run_at(number, day)) for day in days for number in range(self.tables)]
        every = sorted((at + lag, source, number, at) for number, at in ends for source, lag in LAGS.items())
        return rows.batched((one for one in every if one[1] != "hook" or not self.is_lost(one[2])), NEW_RECORDS)

    def is_lost(self, number: int) -> bool:
        return bool(self.lost_every) and number % self.lost_every == 0

    def advance(self, until: int) -> None:
        """Writes the records that arrive until then."""
        for arrival, source, number, at in chain.from_iterable(self.arrivals()):
            if self.now < arrival <= until:
                self.append(source, Job(number, self.tables), at)
        self.now = until

    def lose_streams(self, every: int, days: int) -> None:
        self.lost_every = every
        lost = [datasets.id_of(Job(n, self.tables).target) for n in range(self.tables) if self.is_lost(n)]
        runs = schema.runs
        with self.backend() as backend, backend.store.write() as db:
            late = (runs.c.source_id == sources.ids(db)["hook"], runs.c.ended_at > self.now - days * DAY)
            for some in rows.batched(lost):
                db.execute(runs.delete().where(runs.c.dataset_id.in_(some), *late))

    def passes(self) -> Iterator[Pass]:
        """As the service makes them: collect, reconcile and judge alerts. The SQL of each run is new to the cache."""
        with self.backend() as backend, SqlEngine(workers=0) as engine:
            runner = Runner(backend.store, backend.config, engine, backend.clock)
            watch = AlertEvaluator(backend.store, backend.config)
            for records in self.arrivals():
                for _, source, number, at in records:
                    self.append(source, Job(number, self.tables), at)
                self.now = records[-1][0]
                began = time.perf_counter()
                stored = sum(runner.collect(backend.source(name)).records for name in LAGS)
                collected = time.perf_counter()
                runner.fill_in_columns()
                judged = refresh(backend.store, backend.config, self.now)
                reconciled = time.perf_counter()
                watch.evaluate(self.now)
                if stored != len(records):
                    raise RuntimeError(f"{stored} of {len(records)} records were stored")
                yield Pass(time.perf_counter() - began, reconciled - collected, judged)

    def recompute(self) -> float:
        with self.backend() as backend:
            began = time.perf_counter()
            with backend.store.write() as db:
                datasets.make_due_afresh(db)
            refresh(backend.store, backend.config, self.now)
            return time.perf_counter() - began

    def results(self) -> tuple[int, figures.Coverage]:
        """A hash of every table's report, and the totals."""
        with self.backend() as backend, backend.view() as view:
            reports = view.db.scalars(select(schema.results.c.report))
            return sum(map(digest, reports)), figures.status(view).coverage

    def size(self) -> tuple[int, int]:
        """Gives the store's bytes once raw records have expired, and its observations."""
        with self.backend() as backend:
            retention.sweep(backend.store, backend.config, self.now + DAY)
            with backend.store.read() as db:
                observations = db.scalar(select(func.count()).select_from(schema.runs)) or 0
                if not backend.store.file:
                    return int(db.scalar(text(_POSTGRESQL_BYTES))), observations
        return sum(file.stat().st_size for file in self.folder.glob("linemon.db*")), observations

    def move_to(self, url: str) -> None:
        """Moves the store to a new schema of this PostgreSQL database."""
        server = create_engine(make_url(url).set(drivername="postgresql+psycopg"), poolclass=NullPool)
        with server.begin() as db:
            db.execute(CreateSchema(self.folder.name))
        own = make_url(url).update_query_dict({"options": f"-csearch_path={self.folder.name}"})
        self.usage("db", "copy", address := own.render_as_string(hide_password=False))
        with (self.folder / "linemon.toml").open("a") as config:
            config.write(f"\n[store]\nurl = {json.dumps(address)}\n")
        (self.folder / "linemon.db").unlink()

    def usage(self, *command: str) -> Usage:
        return usage_of(self.folder, self.now, *command)

    def serving_peak(self) -> str:
        """Through a start, an hour's records at once, scrapes, and the weekly report."""
        self.advance(self.now + HOUR)
        with Served.linemon(self.folder / "linemon.toml", "--now", format_time(self.now)) as service:
            while not list(self.folder.glob("reports/*.html")):
                requests.get(f"http://127.0.0.1:{service.port}/metrics", timeout=60).raise_for_status()
                time.sleep(5)
            return service.peak_mb()
