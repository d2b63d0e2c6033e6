"""Loads the runs that a dataset is judged by: all of its window's, or a stored abridgement and what came since."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, case, func, null, select

from collectors.model.facts import NO_PARTITIONS, Basis, Kind, Lineage, Partitions
from monitor.reconcile.compaction import continued
from monitor.reconcile.facts import CLOCK_SKEW, CompactedHistory, Repeats, Run, SourceRules
from monitor.reconcile.jobs import RECENT_RUNS
from monitor.store import lineages, rows, sources
from monitor.store.codec import compress, decompress, unpack
from monitor.store.schema import actors, results, runs, versions

_BATCH_RUNS = 20_000
_BASES = tuple(Basis)
# A lineage may be revised, so a stored routine holds only its id.
_LEFT_OUT = Lineage("")
_RUN_COLUMNS = tuple(
    runs.c[name]
    for name in (
        *("dataset_id", "source_id", "lineage_id", "actor_id", "started_at", "ended_at", "key"),
        *("basis", "parsed", "vague", "job", "job_run", "engine_run", "partitions"),
    )
)
_WRITES = select(*_RUN_COLUMNS).where(runs.c.lineage_id.is_not(None))


def in_order(run: Run) -> tuple[int, bool, str, int, str, tuple[str, ...]]:
    lineage = run.lineage
    return run.ended_at, lineage.kind is Kind.RENAME, run.source, run.key, lineage.kind, lineage.inputs


def in_batches(db: Connection, ids: Collection[int], loaded: ColumnElement[bool]) -> list[list[int]]:
    """Cuts the ids into groups whose `loaded` runs fit in memory together."""
    query = select(runs.c.dataset_id, func.count()).where(loaded).group_by(runs.c.dataset_id)
    counts = dict(rows.select_in(db, query, runs.c.dataset_id, ids))
    batches: list[list[int]] = []
    room = 0
    for id in ids:
        if room <= 0:
            batches.append([])
            room = _BATCH_RUNS
        batches[-1].append(id)
        room -= counts.get(id, 0)
    return batches


def compacted_columns(compacted: CompactedHistory | None) -> dict[str, Any]:
    """Gives the values under which a compacted history is stored in `results`."""
    if compacted is None or not compacted.repeats:
        return {"routine_until": None, "routine": None}
    kept = [replace(run, lineage=_LEFT_OUT) for run in compacted.kept]
    return {"routine_until": compacted.until, "routine": compress(replace(compacted, kept=kept))}


class HistoryReader:
    """Serves one read transaction."""

    def __init__(self, db: Connection, configured: Mapping[int, SourceRules], now: int) -> None:
        self._db = db
        self._sources = configured
        self._now = now
        self._lineages: dict[int, Lineage] = {}

    def whole(self, ids: Collection[int], window: int) -> dict[int, list[Run]]:
        """The window's runs, and before it the last few of each job and lineage."""
        start = self._now - window - CLOCK_SKEW
        recency = func.row_number().over(
            partition_by=(runs.c.dataset_id, runs.c.source_id, runs.c.job, runs.c.lineage_id),
            order_by=(runs.c.ended_at.desc(), runs.c.key),
        )
        found: list[Any] = []
        for batch in rows.batched(ids):
            mine = _WRITES.where(runs.c.dataset_id.in_(batch))
            older = mine.add_columns(recency.label("recency")).where(runs.c.ended_at < start).subquery()
            found += self._db.execute(select(*list(older.c)[:-1]).where(older.c.recency <= RECENT_RUNS)).all()
            found += self._db.execute(mine.where(runs.c.ended_at >= start)).all()
        if ids and self._now < sources.expired_until(self._db):
            found += self._rolled_up(ids)
        loaded = self._runs(found)
        return {id: loaded[id] for id in ids}

    def abridged(self, due: Iterable[Any], window: int) -> dict[int, tuple[list[Run], list[Repeats]]]:
        """Loads the compacted history of each of these rows of `datasets`, if it still holds."""
        changed_from = {row.id: row.changed_from for row in due}
        query = select(results.c.dataset_id, results.c.routine_until, results.c.routine)
        compacted_by_id = {
            id: decompress(blob, CompactedHistory)
            for id, until, blob in rows.select_in(self._db, query, results.c.dataset_id, changed_from)
            if blob and (changed_from[id] is None or changed_from[id] > until + CLOCK_SKEW)
        }
        is_later = (results.c.dataset_id == runs.c.dataset_id) & (runs.c.ended_at >= results.c.routine_until)
        query = _WRITES.select_from(results.join(runs, is_later))
        kept = [run for compacted in compacted_by_id.values() for run in compacted.kept]
        found = list(rows.select_in(self._db, query, results.c.dataset_id, compacted_by_id))
        later = self._runs(found, also={run.lineage_id for run in kept})
        for run in kept:
            run.lineage = self._lineages[run.lineage_id]
        start = self._now - window - CLOCK_SKEW
        return {
            id: both for id, compacted in compacted_by_id.items() if (both := continued(compacted, later[id], start))
        }

    def _rolled_up(self, ids: Collection[int]) -> Iterable[Any]:
        """Gives each expired version as one run, at its last moment up to now."""
        v = versions.c
        at = case((v.last_at < self._now, v.last_at), else_=self._now)
        what = (v.dataset_id, v.source_id, v.lineage_id, v.actor_id)
        job = (v.job, case((v.is_named, v.first_at)))
        # The columns are in the order of `_RUN_COLUMNS`.
        query = select(*what, at, at.label("end"), v.first_at, v.basis, v.parsed, v.basis < 0, *job, null(), null())
        return rows.select_in(self._db, query.where(v.first_at <= self._now), v.dataset_id, ids)

    def _runs(self, found: list[Any], also: Collection[int] = ()) -> dict[int, list[Run]]:
        """Makes runs of rows, and loads their lineages with those in `also`."""
        known = self._lineages
        known |= lineages.load(self._db, {*also, *(row[2] for row in found)} - known.keys())
        query = select(actors.c.id, actors.c.engine, actors.c.producer, actors.c.user, actors.c.job)
        who = {id: rest for id, *rest in rows.select_in(self._db, query, actors.c.id, {row[3] for row in found})}
        # Most tables are written in the same few partitions.
        partitions_in = cache(lambda blob: unpack(blob, Partitions) if blob else NO_PARTITIONS)
        loaded = defaultdict(list)
        for dataset, source_id, lineage, actor, start, end, key, basis, parsed, vague, *rest in found:
            # Facts of a source that is no longer configured stay stored, and count for nothing.
            if source := self._sources.get(source_id):
                job, job_run, engine_run, partitions = rest
                engine, producer, user, job_name = who.get(actor, ("", "", "", ""))
                run = Run(
                    source=source.name,
                    method=source.method,
                    started_at=start - source.clock_offset,
                    ended_at=end - source.clock_offset,
                    user=user,
                    job_name=job_name,
                    lineage=known[lineage],
                    lineage_id=lineage,
                    basis=_BASES[basis],
                    key=key,
                    parsed=parsed,
                    vague=vague,
                    job=job,
                    job_run=job_run,
                    engine_run=engine_run,
                    engine=engine,
                    producer=producer,
                    partitions=partitions_in(partitions),
                )
                loaded[dataset].append(run)
        for each in loaded.values():
            each.sort(key=in_order)
        return loaded
