"""Rolls old runs up into versions, and old hours into days."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Table, delete, func, select

from collectors.model.facts import FEEDING_KINDS, Basis, Lineage
from collectors.model.times import DAY, HOUR
from monitor.reconcile.facts import CLOCK_SKEW
from monitor.reconcile.jobs import RECENT_RUNS
from monitor.store import datasets, lineages, rows, schema
from monitor.store.schema import activity, latencies, results, runs, versions
from monitor.store.schema.history import hourly_figures

_RUN_KEY = ("dataset_id", "ended_at", "source_id", "key")
_HOURS_A_DAY = DAY // HOUR
# A job that pauses for longer than this, and for several of its usual intervals, starts a new version.
_PAUSE = 7 * DAY
_USUAL_INTERVALS = 4


@dataclass
class RunSpan:
    """One or more runs of a job in a row, which had the same lineages."""

    first_at: int
    last_at: int
    runs: int
    # A row of `runs` or `versions` for each lineage, by its id.
    told: dict[int, Any]
    is_named: bool
    is_expired: bool = True

    def goes_on_in(self, other: RunSpan) -> bool:
        usual = (self.last_at - self.first_at) // (self.runs - 1) if self.runs > 1 else other.first_at - self.last_at
        is_soon = other.first_at - self.last_at <= max(_PAUSE, _USUAL_INTERVALS * usual)
        return is_soon and self.told.keys() == other.told.keys()


def stored_spans(found: Iterable[Any]) -> list[RunSpan]:
    """Reads one job's rows of `versions`."""
    stretches: dict[int, RunSpan] = {}
    for row in found:
        new = RunSpan(row.first_at, row.last_at, row.runs, {}, row.is_named)
        stretches.setdefault(row.first_at, new).told[row.lineage_id] = row
    return list(stretches.values())


def job_runs(found: Iterable[Any]) -> list[list[Any]]:
    """Groups one job's rows of `runs`, oldest first, by the run of the job that each belongs to."""
    grouped = defaultdict(list)
    for row in found:
        grouped[row.key if row.job_run is None else row.job_run].append(row)
    return list(grouped.values())


def stretch_of(job_run: Sequence[Any], *, is_expired: bool) -> RunSpan:
    last = job_run[-1]
    told = {row.lineage_id: row for row in job_run}
    return RunSpan(last.ended_at, last.ended_at, 1, told, last.job_run is not None, is_expired)


def roll_up_runs(db: Connection, ids: Collection[int], horizons: Mapping[int, int], oldest: int, now: int) -> set[int]:
    """Rolls up these datasets' runs before each source's horizon, but for those that judging looks at.

    What is older than `oldest` goes altogether. Returns the ids of the lineages that lost a use.
    """
    query = select(results.c.dataset_id, results.c.window).where(results.c.window.is_not(None))
    starts = {id: now - window - CLOCK_SKEW for id, window in rows.select_in(db, query, results.c.dataset_id, ids)}
    query = select(runs).where(runs.c.ended_at < max(horizons.values())).order_by(runs.c.ended_at, runs.c.key)
    old = [
        row
        for row in rows.select_in(db, query, runs.c.dataset_id, starts)
        if row.ended_at < min(horizons.get(row.source_id, 0), starts[row.dataset_id])
    ]
    known = lineages.load(db, {row.lineage_id for row in old} - {None})
    staying = set(map(id, _staying(old, known, oldest)))
    gone = [row for row in old if id(row) not in staying]

    jobs = defaultdict(list)
    for row in old:
        if row.lineage_id is not None and row.basis > Basis.WITNESS and known[row.lineage_id].kind in FEEDING_KINDS:
            jobs[row.dataset_id, row.source_id, row.job].append(row)
    _save_versions(db, {job: each for job, each in jobs.items() if not staying.issuperset(map(id, each))}, staying)

    for is_read in (True, False):
        found = [{name: getattr(row, name) for name in _RUN_KEY} for row in gone if (row.lineage_id is None) == is_read]
        rows.delete_each(db, runs, found, runs.c.lineage_id.is_(None) if is_read else runs.c.lineage_id.is_not(None))
    if ancient := {row.dataset_id for row in gone if row.ended_at < oldest}:
        datasets.make_due_afresh(db, schema.datasets.c.id.in_(ancient))
    outlived = delete(versions).where(versions.c.dataset_id.in_(ids), versions.c.last_at < oldest)
    return {*db.scalars(outlived.returning(versions.c.lineage_id)), *(row.lineage_id for row in gone)} - {None}


def _staying(old: Sequence[Any], known: Mapping[int, Lineage], oldest: int) -> Iterator[Any]:
    """The last few of each job and lineage. However old: a dataset's last read, and its last statement of each kind."""
    met: Counter[tuple[Any, ...]] = Counter()
    wanted = set()
    candidates = []
    for row in reversed(old):
        kind = known[row.lineage_id].kind if row.lineage_id is not None else None
        of_kind = ("kind", row.dataset_id, row.source_id, kind)
        of_role = ("role", row.dataset_id, row.source_id, row.job, row.lineage_id)
        of_job_run = (*of_role, _job_run_of(row))
        met.update((of_kind, of_role, of_job_run))
        if met[of_kind] == 1 or (kind and row.ended_at >= oldest and met[of_role] <= RECENT_RUNS):
            wanted.add(_job_run_of(row))
        if met[of_job_run] <= RECENT_RUNS:
            candidates.append(row)
    # One run of a job keeps all its lineages, or none.
    return (row for row in candidates if _job_run_of(row) in wanted)


def _job_run_of(row: Any) -> tuple[int, int, int]:
    is_named_write = row.job_run is not None and row.lineage_id is not None
    # An inventory's writes have no key.
    return row.dataset_id, row.source_id, row.job_run if is_named_write else row.key or row.ended_at


def _save_versions(db: Connection, jobs: Mapping[tuple[int, int, int], list[Any]], staying: Collection[int]) -> None:
    stored = defaultdict(list)
    for row in rows.select_in(db, select(versions), versions.c.dataset_id, {dataset for dataset, _, _ in jobs}):
        stored[row.dataset_id, row.source_id, row.job].append(row)
    keys, values = [], []
    for job, found in jobs.items():
        stretches = stored_spans(stored[job])
        stretches += [stretch_of(each, is_expired=id(each[-1]) not in staying) for each in job_runs(found)]
        key = dict(zip(("dataset_id", "source_id", "job"), job, strict=True))
        keys.append(key)
        for one in _joined(stretches):
            span = {"first_at": one.first_at, "last_at": one.last_at, "runs": one.runs, "is_named": one.is_named}
            for lineage_id, row in one.told.items():
                told = {"lineage_id": lineage_id, "basis": row.basis, "parsed": row.parsed, "actor_id": row.actor_id}
                values.append(key | span | told)
    rows.delete_each(db, versions, keys)
    rows.upsert(db, versions, values, add=["runs"])


def _joined(stretches: Iterable[RunSpan]) -> list[RunSpan]:
    """The expired ones, with neighbours that are alike made one."""
    joined: list[RunSpan] = []
    for one in sorted(stretches, key=lambda one: one.first_at):
        if joined and joined[-1].is_expired and one.is_expired and joined[-1].goes_on_in(one):
            last = joined[-1]
            last.last_at, last.runs, last.told = max(last.last_at, one.last_at), last.runs + one.runs, one.told
        else:
            joined.append(one)
    return [one for one in joined if one.is_expired]


def roll_up_hours(db: Connection, before: int, oldest: int) -> None:
    """Before `before` a day's counts go to its first hour, and before `oldest` all to hour 0. No sum changes."""
    for table in (activity, latencies):
        _regroup(db, table, before // DAY * _HOURS_A_DAY, _HOURS_A_DAY)
        _regroup(db, table, oldest // HOUR, oldest // HOUR)
    hour = hourly_figures.c.hour
    last_of_days = select(func.max(hour)).group_by(hour // _HOURS_A_DAY)
    db.execute(delete(hourly_figures).where(hour < before // HOUR, hour.not_in(last_of_days)))


def _regroup(db: Connection, table: Table, before: int, hours: int) -> None:
    if hours > 0:
        moved = delete(table).where(table.c.hour < before, table.c.hour % hours != 0).returning(*table.c)
        values = [{**row, "hour": row["hour"] - row["hour"] % hours} for row in db.execute(moved).mappings().all()]
        rows.upsert(db, table, values, add=[column.name for column in table.c if not column.primary_key])
