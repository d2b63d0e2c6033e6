"""Warehouses of any size and age, for alert tests and benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import UTC
from enum import StrEnum, auto
from functools import partial
from random import Random
from zoneinfo import ZoneInfo

from benchmarks.simulation.faults import CollectorHangs, FormatChanges, InputsLost, JobsStop, LogVanishes, OnlyStarts
from benchmarks.simulation.quirks import Backfill, Duplicates, EventsAtEnd, LateDelivery, OnlyTables, Sampled
from collectors.model.times import DAY, HOUR, MINUTE, SECOND
from linemon.simulator.conditions import HIVE_HOOK, HIVE_LOG, METASTORE, SPARK_HOOK, SPARK_LOG, Condition
from linemon.simulator.faults import Fault, QueriesFail, SourceStops
from linemon.simulator.model import Engine, Job, Statement, insert, load, select, tables_filled_by
from linemon.simulator.scenario import Scenario
from linemon.simulator.schedules import WEEKDAYS, Daily, Every, Schedule

# Hive and each of these Spark producers write at least once a `PULSE`, at any time of day.
BUSY_PRODUCERS = ("orders", "growth")
PULSE = 20 * MINUTE

_OWNERS = ((Engine.HIVE, ""), *((Engine.SPARK, producer) for producer in BUSY_PRODUCERS))
_LAYERS = ("dwd", "dws", "ads")
_COLUMNS = "entity_id label amount"
_DBT_MODELS = 12
_DBT_BUILD = 2 * HOUR
# With no witness, a shorter pause in the jobs is nothing to speak of.
_NOTICEABLE_STOP = 6 * HOUR
_FAULTS: tuple[Callable[..., Fault], ...] = (
    *(partial(SourceStops, source) for source in (HIVE_HOOK, SPARK_HOOK, HIVE_LOG, SPARK_LOG)),
    *(partial(SourceStops, SPARK_HOOK, producer) for producer in BUSY_PRODUCERS),
    partial(OnlyStarts, SPARK_HOOK),
    *(partial(InputsLost, hook) for hook in (HIVE_HOOK, SPARK_HOOK)),
    *(partial(fault, log) for fault in (FormatChanges, LogVanishes) for log in (HIVE_LOG, SPARK_LOG)),
    *(partial(CollectorHangs, source) for source in (SPARK_HOOK, HIVE_LOG, METASTORE)),
    *(partial(JobsStop, engine) for engine in (Engine.HIVE, Engine.SPARK)),
)


class Quirk(StrEnum):
    # Each of these four is the only job of its own Spark producer, and runs on Hive as well.
    WEEKDAY_JOBS = auto()
    NIGHTLY_JOBS = auto()
    WEEKLY_JOBS = auto()
    MONTHLY_JOBS = auto()
    # Schedules and Hive's logs keep Berlin time, which changes on the last Sundays of March and October.
    CLOCK_CHANGE = auto()
    LATE_LOGS = auto()
    DBT_BUILD = auto()
    BACKFILLS = auto()
    DUPLICATES = auto()
    FAILED_QUERIES = auto()
    READ_ONLY_TRAFFIC = auto()
    SAMPLED_HOOK = auto()
    TABLES_OUTSIDE_PATTERNS = auto()
    RETIRED_JOBS = auto()
    # An engine that only the metastore sees writes a table of its own, and one that Hive writes too.
    SECOND_ENGINE = auto()


_CALENDARS: dict[Quirk, tuple[str, Schedule]] = {
    Quirk.WEEKDAY_JOBS: ("weekday", Daily(9, 30, weekdays=WEEKDAYS)),
    Quirk.NIGHTLY_JOBS: ("nightly", Daily(2, 30)),
    Quirk.WEEKLY_JOBS: ("weekly", Daily(5, weekdays=[6])),
    Quirk.MONTHLY_JOBS: ("monthly", Daily(6, days_of_month=[1])),
}


def generated_scenario(
    start: int,
    seed: int,
    *,
    tables: int = 20,
    days: int = 90,
    faults: Iterable[Condition] = (),
    quirks: Collection[Quirk] = (),
) -> Scenario:
    """A warehouse on Hive and Spark in which all accounts agree, but for `faults`.

    Quirks add tables of their own, and those that come and go are spread over the first `days`. The jobs go
    on for as long as the simulator is advanced. Pass `set(Quirk)` for every quirk.
    """
    if tables <= len(_OWNERS):
        raise ValueError(f"a generated warehouse needs at least {len(_OWNERS) + 1} tables, not {tables}")
    random = Random(seed)
    jobs = _regular_jobs(random, tables)
    root = jobs[0].statements[0].target
    jobs += _quirky_jobs(quirks, root, retire_at=start + days * DAY // 3)
    conditions = _quirky_conditions(random, quirks, range(start, start + days * DAY), jobs[:tables])
    return Scenario(
        start=start,
        seed=seed,
        tables=tables_filled_by(jobs),
        jobs=tuple(jobs),
        # Quirks come first, so that a fault is not blamed for what sampling would have dropped anyway.
        conditions=(*conditions, *faults),
        zone=ZoneInfo("Europe/Berlin") if Quirk.CLOCK_CHANGE in quirks else UTC,
    )


def random_faults(start: int, seed: int, count: int, *, length: int = 6 * HOUR, pause: int = 6 * HOUR) -> list[Fault]:
    """Faults for a generated scenario, one after another, with at least `pause` between them.

    Every kind comes once before any comes again.
    """
    random = Random(seed)
    kinds: list[Callable[..., Fault]] = []
    faults = []
    for _ in range(count):
        kinds = kinds or random.sample(_FAULTS, len(_FAULTS))
        start += random.randrange(HOUR)
        fault = kinds.pop()(start=start)
        end = start + (max(length, _NOTICEABLE_STOP) if isinstance(fault, JobsStop) else length)
        faults.append(replace(fault, end=end))
        start = end + pause
    return faults


def _regular_jobs(random: Random, tables: int) -> list[Job]:
    """Makes one job for each table: first the loads, then layers that each read from what came before."""
    loaded = max(1, min(tables // 5, tables - len(_OWNERS)))
    names = [f"ods.feed_{number}" for number in range(loaded)]
    jobs = [_job(load(name, _COLUMNS, by="dt"), _every(random, 6 * HOUR)) for name in names]
    for number in range(tables - loaded):
        name = f"{_LAYERS[number * len(_LAYERS) // (tables - loaded)]}.table_{number}"
        statement = _computed(name, *random.sample(names, min(len(names), random.randint(1, 2))))
        period = PULSE if number < len(_OWNERS) else random.choice((3, 6, 12, 24)) * HOUR
        jobs.append(_job(statement, _every(random, period), *_OWNERS[number % len(_OWNERS)]))
        names.append(name)
    return jobs


def _quirky_jobs(quirks: Collection[Quirk], root: str, retire_at: int) -> Iterator[Job]:
    for quirk, (name, schedule) in _CALENDARS.items():
        if quirk in quirks:
            yield _job(_computed(f"ads.{name}_hive", root), schedule)
            yield _job(_computed(f"ads.{name}_spark", root), schedule, Engine.SPARK, name)
    if Quirk.DBT_BUILD in quirks:
        names = [f"dws.model_{number}" for number in range(_DBT_MODELS)]
        models = tuple(map(_computed, names, [root, *names]))
        pace = _DBT_BUILD // _DBT_MODELS
        yield Job("dbt_build", "etl", Daily(3), models, Engine.SPARK, "dbt", dbt=True, duration=pace)
    for engine, producer in _OWNERS[:2]:
        if Quirk.READ_ONLY_TRAFFIC in quirks:
            question = select(f"SELECT a.label, a.amount FROM {root} a WHERE a.dt = '${{dt}}' LIMIT 100")
            job = Job(f"questions_{engine}", "analysts", Every(47 * MINUTE), (question,), engine, producer)
            yield replace(job, duration=10 * SECOND, in_git=False)
        if Quirk.RETIRED_JOBS in quirks:
            job = _job(_computed(f"ads.retired_{engine}", root), Every(HOUR, 7 * MINUTE), engine, producer)
            yield replace(job, until=retire_at)
    if Quirk.SECOND_ENGINE in quirks:
        yield _job(_computed("dws.shared", root), Daily(4, 10))
        for table in ("dws.shared", "dws.foreign"):
            job = _job(_computed(table, root), Every(2 * HOUR, 41 * MINUTE), Engine.OUTSIDE)
            yield replace(job, name=f"outside_{job.name}", in_git=False)
    if Quirk.TABLES_OUTSIDE_PATTERNS in quirks:
        yield _job(_computed("sandbox.trial", root), Every(HOUR, 13 * MINUTE), *_OWNERS[1])


def _quirky_conditions(random: Random, quirks: Collection[Quirk], span: range, jobs: list[Job]) -> Iterator[Condition]:
    def now_and_then(period: int) -> list[int]:
        return [at + random.randrange(min(period, span.stop - at)) for at in span[::period]]

    if Quirk.FAILED_QUERIES in quirks:
        yield QueriesFail()
    if Quirk.SAMPLED_HOOK in quirks:
        yield Sampled(HIVE_HOOK)
    if Quirk.TABLES_OUTSIDE_PATTERNS in quirks:
        yield OnlyTables(SPARK_HOOK, tuple(f"{layer}.*" for layer in _LAYERS))
    if Quirk.DBT_BUILD in quirks:
        yield EventsAtEnd(SPARK_HOOK, "dbt")
    if Quirk.LATE_LOGS in quirks:
        for log in (HIVE_LOG, SPARK_LOG):
            yield from (LateDelivery(log, start=at, end=at + 8 * HOUR) for at in now_and_then(5 * DAY))
    if Quirk.DUPLICATES in quirks:
        yield from map(Duplicates, (HIVE_HOOK, SPARK_HOOK, SPARK_LOG))
    if Quirk.BACKFILLS in quirks:
        yield from (Backfill(random.choice(jobs).name, start=at) for at in now_and_then(15 * DAY))


def _computed(target: str, first: str, second: str = "") -> Statement:
    amount = "a.amount + b.amount AS amount" if second else "a.amount"
    join = f"\nJOIN {second} b ON b.entity_id = a.entity_id" if second else ""
    query = f"SELECT a.entity_id, a.label, {amount}\nFROM {first} a{join}\nWHERE a.dt = '${{dt}}'"
    return insert(target, query, by="dt")


def _job(statement: Statement, schedule: Schedule, engine: Engine = Engine.HIVE, producer: str = "") -> Job:
    name = statement.target.partition(".")[2]
    return Job(name, producer or "etl", schedule, (statement,), engine, producer)


def _every(random: Random, period: int) -> Every:
    return Every(period, random.randrange(0, period, MINUTE))
