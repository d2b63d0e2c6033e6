"""Draws a small platform from a seed, and writes its hook's events, its query log and its inventory as time goes on."""

import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from collectors.model.times import DAY, HOUR, MINUTE, SECOND, format_time, to_datetime

Json = dict[str, Any]
_NAMESPACE = "hive://metastore:9083"
_ANY_HOUR, _OFFICE_HOURS = range(24), range(8, 19)
# Each is the time between runs, the hours in which the job runs, and whether it rests at weekends.
_RHYTHMS = [
    (HOUR, _ANY_HOUR, False),
    (HOUR, _OFFICE_HOURS, True),
    *[(6 * HOUR, _ANY_HOUR, False)] * 3,
    *[(DAY, _ANY_HOUR, False)] * 12,
    *[(DAY, _ANY_HOUR, True)] * 3,
]


@dataclass(eq=False)
class Job:
    table: str
    producer: str
    user: str
    every: int
    phase: int
    hours: range = _ANY_HOUR
    rests_at_weekends: bool = False
    name: str = ""
    # Editing the job's SQL raises this.
    revision: int = 0
    has_hook: bool = True
    # Airflow reports its runs too, when their task ends this much later.
    task_lag: int | None = None
    # What a fault does to its events: "stopped", "only starts", "no inputs", "no join" or "no columns".
    damage: str = ""

    def due(self, start: int, end: int) -> Iterator[int]:
        for at in range(start + (self.phase - start) % self.every, end, self.every):
            local = to_datetime(at)
            if local.hour in self.hours and not (self.rests_at_weekends and local.weekday() > 4):
                yield at


@dataclass
class Estate:
    folder: Path
    random: Random
    now: int
    jobs: list[Job] = field(default_factory=list)
    log_is_off: bool = False
    # This is "", "frozen" or "emptied".
    inventory_damage: str = ""

    def __post_init__(self) -> None:
        chance = self.random
        self.witnesses = chance.choice([("log",), ("log",), ("inventory",), ("log", "inventory")])
        self._waiting: list[tuple[int, Callable[[], None]]] = []
        self._lines: dict[str, list[str]] = {"hook": [], "log": []}
        self._contents: dict[str, tuple[int, int, int]] = {}
        self._producers = [f"team{number}" for number in range(chance.randint(1, 3))]
        self._has_one_user, self._has_airflow = chance.random() < 0.5, chance.random() < 0.3
        self._tables = 0
        self.jobs = [self.new_job() for _ in range(chance.randint(6, 16))]
        self.jobs += [self.new_job(has_hook=False) for _ in range(chance.randint(0, 2))]
        (self.folder / "inventory").mkdir()
        sources = {
            "hook": 'type = "openlineage"\npath = "hook.jsonl"',
            "log": 'type = "query-log"\npath = "log.jsonl"\ndialect = "spark"',
            "inventory": 'type = "information-schema"\npath = "inventory/"',
        }
        tables = (f'[[source]]\nname = "{name}"\n{sources[name]}\n' for name in ("hook", *self.witnesses))
        (self.folder / "linemon.toml").write_text('roots = ["raw.*"]\n' + "".join(tables))

    def new_job(self, *, has_hook: bool = True) -> Job:
        chance = self.random
        self._tables += 1
        every, hours, rests = chance.choice(_RHYTHMS)
        producer = chance.choice(self._producers)
        table = f"{'raw' if chance.random() < 0.15 else 'mart'}.t{self._tables}"
        job = Job(
            table, producer, "etl" if self._has_one_user else producer, every, chance.randrange(every), hours, rests
        )
        job.name, job.has_hook = f"load_{table}", has_hook
        if self._has_airflow and has_hook and every == DAY and chance.random() < 0.5:
            job.task_lag = chance.choice([MINUTE, 2 * HOUR])
        return job

    def later(self, at: int, action: Callable[[], None]) -> None:
        self._waiting.append((at, action))

    def advance(self, until: int) -> None:
        for job in self.jobs:
            for due in job.due(self.now, until):
                self.plan_run(job, due + self.random.randrange(min(job.every // 12, 25 * MINUTE)))
        while ready := [item for item in self._waiting if item[0] <= until]:
            self._waiting = [item for item in self._waiting if item[0] > until]
            for _, action in sorted(ready, key=lambda item: item[0]):
                action()
        self.now = until
        for name, lines in self._lines.items():
            with (self.folder / f"{name}.jsonl").open("a") as file:
                file.writelines(lines)
            lines.clear()
        self._export()

    def plan_run(self, job: Job, at: int) -> None:
        def run() -> None:
            self.write(job, at)
            if job.has_hook:
                self.report(job, at)

        self.later(at, run)
        if job.task_lag is not None:
            task = self._event(job, at - 5 * MINUTE, "airflow", "airflow") | {
                "inputs": [],
                "outputs": [_dataset(job.table)],
            }
            end = at + job.task_lag
            self.later(at - 5 * MINUTE, lambda: self._add("hook", task | {"eventType": "START"}))
            self.later(end, lambda: self._add("hook", task | {"eventTime": format_time(end)}))

    def write(self, job: Job, at: int, *, user: str = "", status: str = "success") -> None:
        """This is what the witnesses see of a run."""
        if status == "success":
            rows = self._contents.get(job.table, (0, 1000, 0))[1] + self.random.randint(1, 500)
            self._contents[job.table] = (at, rows, 9 * rows)
        if not self.log_is_off:
            joined = f"{_source_of(job)} a JOIN raw.dim d ON a.id = d.id"
            sql = f"INSERT INTO {job.table} SELECT a.id FROM {joined} WHERE a.flag{job.revision}"
            times = {"start_time": format_time(at - 40 * SECOND), "end_time": format_time(at)}
            self._add("log", {"query_id": self._id(), "user": user or job.user, "status": status, "sql": sql, **times})

    def report(self, job: Job, at: int, kind: str = "COMPLETE") -> None:
        if job.damage != "stopped":
            kind = "START" if job.damage == "only starts" else kind
            self._add("hook", self._event(job, at + SECOND, job.producer, "spark") | {"eventType": kind})

    def compact(self, table: str, at: int) -> None:
        if table in self._contents:
            _, rows, size = self._contents[table]
            self._contents[table] = (at, rows, size // 2)

    def _event(self, job: Job, at: int, producer: str, tool: str) -> Json:
        inputs = {"no inputs": [], "no join": [_source_of(job)]}.get(job.damage, [_source_of(job), "raw.dim"])
        output = _dataset(job.table)
        if job.damage not in ("no inputs", "no columns"):
            origin = {"inputFields": [_dataset(_source_of(job)) | {"field": "id"}]}
            output["facets"] = {"columnLineage": {"fields": {"id": origin}}}
        return {
            "eventType": "COMPLETE",
            "eventTime": format_time(at),
            "producer": f"https://example.com/integration/{tool}",
            "run": {"runId": self._id()},
            "job": {"namespace": producer, "name": job.name},
            "inputs": list(map(_dataset, inputs)),
            "outputs": [output],
        }

    def _id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def _add(self, source: str, record: Json) -> None:
        self._lines[source].append(json.dumps(record) + "\n")

    def _export(self) -> None:
        file = self.folder / "inventory/tables.csv"
        if self.inventory_damage == "emptied":
            file.unlink(missing_ok=True)
        elif not self.inventory_damage:
            lines = [
                f"{table.replace('.', ',')},BASE TABLE,2025-01-01T00:00:00Z,{format_time(at)},{rows},{size}\n"
                for table, (at, rows, size) in self._contents.items()
            ]
            file.write_text(
                "table_schema,table_name,table_type,created,last_altered,row_count,bytes\n" + "".join(lines)
            )


def _source_of(job: Job) -> str:
    return f"raw.from_{job.table.rpartition('.')[2]}"


def _dataset(name: str) -> Json:
    return {"namespace": _NAMESPACE, "name": name}
