"""What happens to an estate: harmless events that must not page, and faults that must alert."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks.simulation.estates import Estate, Job
from collectors.model.times import DAY, HOUR, MINUTE


def _hooked(estate: Estate) -> list[Job]:
    return [job for job in estate.jobs if job.has_hook]


def _some(estate: Estate, most: int) -> list[Job]:
    jobs = _hooked(estate)
    return estate.random.sample(jobs, estate.random.randint(1, min(most, len(jobs))))


def backfill(estate: Estate, at: int) -> None:
    """Someone runs some jobs' SQL by hand several times, now and then with the jobs' own login."""
    user = estate.random.choice(["analyst", "analyst", ""])
    for number, job in enumerate(_some(estate, 5)):
        for day in range(estate.random.randint(1, 6)):
            moment = at + (10 * number + day) * MINUTE
            estate.later(moment, partial(estate.write, job, moment, user=user))


def sandbox(estate: Estate, at: int) -> None:
    job = replace(estate.jobs[0], table=f"sandbox.try{estate.random.randrange(3)}", user="analyst")
    for moment in range(at, at + 3 * HOUR, 30 * MINUTE):
        estate.later(moment, partial(estate.write, job, moment))


def compaction(estate: Estate, at: int) -> None:
    for job in estate.jobs:
        estate.later(at, partial(estate.compact, job.table, at))


def retry(estate: Estate, at: int) -> None:
    (job,) = _some(estate, 1)
    estate.later(at, partial(estate.write, job, at, status="failed"))
    estate.later(at, partial(estate.report, job, at, "FAIL"))
    estate.plan_run(job, at + 10 * MINUTE)


def lost_record(estate: Estate, at: int) -> None:
    (job,) = _some(estate, 1)
    estate.later(at, partial(estate.write, job, at))


def rename(estate: Estate, _at: int) -> None:
    for job in _some(estate, 10):
        job.name += "_v"


def move(estate: Estate, _at: int) -> None:
    old = estate.random.choice(_hooked(estate)).producer
    for job in (job for job in estate.jobs if job.producer == old):
        job.producer += "x"


def edit(estate: Estate, _at: int) -> None:
    for job in _some(estate, 4):
        job.revision += 1


def replacement(estate: Estate, _at: int) -> None:
    estate.jobs.remove(_some(estate, 1)[0])
    estate.jobs.append(estate.new_job())


HARMLESS = (backfill, backfill, sandbox, compaction, retry, lost_record, rename, move, edit, replacement)


class Fault(NamedTuple):
    name: str
    source: str
    # These jobs' runs show it.
    jobs: list[Job]
    mend: Callable[[], None]


def plant_fault(estate: Estate, seasoned: list[Job]) -> Fault:
    """`seasoned` are the jobs that have reported often enough to be missed."""
    chance = estate.random
    names = ["stopped"] * 4 + ["only starts", "no inputs", "no columns"]
    names += ["no join", "log stopped"] * ("log" in estate.witnesses) + ["frozen", "emptied"] * (
        "inventory" in estate.witnesses
    )
    name = chance.choice(names)
    if name in ("frozen", "emptied"):
        estate.inventory_damage = name
        return Fault(f"inventory {name}", "inventory", seasoned, partial(setattr, estate, "inventory_damage", ""))
    if name == "log stopped":
        estate.log_is_off = True
        return Fault(name, "log", seasoned, partial(setattr, estate, "log_is_off", False))
    producer = chance.choice(seasoned).producer
    size, jobs = chance.choice(
        [
            ("all", _hooked(estate)),
            ("a producer", [job for job in _hooked(estate) if job.producer == producer]),
            ("some jobs", chance.sample(seasoned, chance.randint(1, len(seasoned)))),
        ]
    )

    def damage(what: str) -> None:
        for job in jobs:
            job.damage = what

    damage(name)
    # Someone tries the hook by hand, and an edit is deployed in the middle of the outage.
    trial, at = (
        replace(jobs[0], table="sandbox.trial", name="trial", damage="", task_lag=None),
        estate.now + chance.randrange(DAY),
    )
    if chance.random() < 0.3:
        estate.plan_run(trial, at)
    if chance.random() < 0.2:
        edit(estate, at)
    return Fault(f"{name}: {size}", "hook", [job for job in jobs if job in seasoned], partial(damage, ""))
