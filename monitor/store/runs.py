"""Stores what hooks and logs report: each record once, and each run under the datasets that it touches."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from collectors.interpret import Claim, Interpretation
from collectors.model.digest import digest
from collectors.model.facts import NO_PARTITIONS, WRITE_KINDS, Basis, Failure, Lineage, Observation, Partitions, Status
from collectors.model.name_dates import without_run_stamps
from collectors.model.names import is_path
from collectors.model.times import DAY, WEEK, latest_reading
from monitor.model.naming import Scope, Shape, partition_in_path, schema_of, shape_of
from monitor.store import (
    activity,
    columns,
    datasets,
    elapsed,
    failures,
    lineages,
    locations,
    raw,
    rows,
    sources,
    streams,
)
from monitor.store.codec import pack
from monitor.store.datasets import id_of
from monitor.store.lineage_batch import LineageBatch
from monitor.store.locations import OtherName
from monitor.store.schema import actors, reach, runs, seen
from monitor.store.schema.streams import task_runs
from monitor.store.sightings import SightingBatch

# A record that comes later than this is a backfill, and no measure of latency.
_BACKFILL = DAY

_READ = {"lineage_id": None, "basis": Basis.WITNESS, "parsed": False, "vague": False}


class Arrival(Struct, gc=False):
    """A decoded record."""

    fact: Observation | Failure
    received_at: int
    # The record's own time, or 0. With `key` it tells the record from all others of its source.
    stamp: int
    key: int

    @property
    def at(self) -> int:
        return self.stamp or self.received_at

    @property
    def size(self) -> int:
        return len(self.fact.raw)


def arrival(fact: Observation | Failure, received_at: int, merges_runs: bool) -> Arrival:
    if isinstance(fact, Failure):
        # A failure is known by its run's id, so that it is replaced if the run's record is completed later.
        identity = f"{fact.run_id} {Status.SUCCEEDED}" if fact.run_id else f"{fact.error} {fact.raw}"
        return Arrival(fact, received_at, fact.at or 0, digest(identity))
    stamp = fact.ended_at or fact.started_at or 0
    named = fact.run_id and not merges_runs
    return Arrival(fact, received_at, stamp, digest(f"{fact.run_id} {fact.status}" if named else fact.raw))


def already_seen(db: Connection, source_id: int, arrivals: Sequence[Arrival]) -> dict[tuple[int, int], int]:
    """The sizes of those among these that the source has delivered before, by (stamp, key)."""
    query = select(seen.c.at, seen.c.key, seen.c.size).where(seen.c.source_id == source_id)
    # Most records are newer than all before them.
    newest = db.scalar(select(func.max(seen.c.at))) or 0
    stamps = {item.stamp for item in arrivals if item.stamp <= newest}
    return {(at, key): size for at, key, size in rows.select_in(db, query, seen.c.at, stamps)}


class RunBatch:
    """Gathers one chunk outside any transaction, and saves it in one."""

    def __init__(self, source_id: int, scope: Scope, engine: str, now: int, zone: tzinfo = UTC) -> None:
        self._source_id = source_id
        self._scope = scope
        self._engine = engine
        self._now = now
        self._zone = zone
        self._lineages = LineageBatch(source_id, scope, keep_addresses=True)
        self._sightings = SightingBatch(scope)
        self._pulses = activity.ActivityBatch(source_id, now)
        self._arrivals: list[Arrival] = []
        self._again: list[Arrival] = []
        self._failures: list[dict[str, Any]] = []
        self._raws: list[raw.RawRecord] = []
        self._rows: list[dict[str, Any]] = []
        self._actors: dict[tuple[str, str, str, str], int] = {}
        self._touched: dict[tuple[int, str], tuple[bool, list[int]]] = {}
        self._written: set[str] = set()
        self._read: set[str] = set()
        self._reach: set[tuple[str, str]] = set()
        self._columns: dict[int, columns.KnownColumns] = {}
        self._locations: dict[OtherName, int] = {}
        self._writes: list[tuple[int, str]] = []
        self._tasks: list[dict[str, Any]] = []
        self._begun: dict[tuple[int, int], int] = {}
        # These runs have a further record.
        self.continued: set[int] = set()
        self.outdated: list[tuple[int, int]] = []
        # The runs whose raw records it stores.
        self.evidenced: set[int] = set()

    def count(self, item: Arrival) -> None:
        """Note a record that was not seen before."""
        self._arrivals.append(item)
        if isinstance(item.fact, Observation):
            self._pulses.note_record(item.fact, self._latest(item.at, item.received_at), item.received_at)

    def _latest(self, at: int, received_at: int) -> int:
        """A source must not look silent or late while its local times repeat an hour."""
        return latest_reading(at, self._zone, received_at + sources.CLOCK_TOLERANCE)

    def redo(self, item: Arrival) -> None:
        """Note a record that replaces what was stored of it."""
        self._again.append(item)
        self.outdated.append((item.stamp, item.key))

    def add_failure(self, item: Arrival) -> None:
        assert isinstance(item.fact, Failure)
        entry = failures.of_record(item.fact, self._scope)
        self._failures.append(failures.row(self._source_id, (item.stamp, item.key), entry, item.at))

    def add_run(self, reading: Interpretation, key: int, at: int) -> None:
        observation = reading.observation
        self._pulses.note_run(observation, reading.claims, self._latest(at, self._now))
        for table, path in observation.locations:
            self._note_name(OtherName(self._scope.name(table), self._scope.name(path), self._scope.address(table)), at)
            if is_path(path):
                self._sightings.note_location(table, path)
        # One record is one failure, however many of its statements failed.
        for entry in failures.of_sql(reading, self._scope, in_file=False):
            entry.kept.run_key = key
            self._failures.append(failures.row(self._source_id, (at, key), entry, at))
            break
        if observation.status is Status.STARTED:
            self._begun |= {(id_of(self._scope.name(one.lineage.target)), key): at for one in observation.writes}
        if observation.is_task and observation.status is Status.SUCCEEDED:
            self._tasks.append(
                {"ended_at": at, "key": key, "started_at": observation.started_at or at, "job": observation.job}
            )
        if reading.claims or reading.reads:
            self._add_rows(reading, key, at)

    def _note_name(self, name: OtherName, at: int) -> None:
        self._locations[name] = max(at, self._locations.get(name, at))

    def _add_rows(self, reading: Interpretation, key: int, at: int) -> None:
        observation = reading.observation
        engine = observation.engine or self._engine
        # A name alone does not say which statements make one run of the job.
        named = bool(observation.job and observation.job_run)
        common = {
            "ended_at": at,
            "source_id": self._source_id,
            "key": key,
            "started_at": min(observation.started_at or at, at),
            "job": digest(f"{observation.producer} {without_run_stamps(observation.job)}")
            if named
            else reading.fingerprint,
            "job_run": digest(observation.job_run) if named else None,
            "engine_run": digest(observation.engine_run_id) if observation.engine_run_id else None,
            "actor_id": self._actor(engine, observation),
            "raw_index": len(self._raws),
        }
        query = observation.sql.text if observation.sql and reading.reads else ""
        self._raws.append(raw.RawRecord(observation.where, observation.raw, query))
        self.evidenced.add(key)
        for claim in reading.claims:
            lineage_id, lineage = self._lineages.add(claim, reading)
            if (lineage_id, engine) not in self._touched:
                self._touched[lineage_id, engine] = self._note_lineage(lineage, engine)
            defines_columns, touched = self._touched[lineage_id, engine]
            partitions = _packed(_partitions_of(claim))
            for dataset_id in touched:
                self._rows.append(
                    dict(
                        common,
                        dataset_id=dataset_id,
                        lineage_id=lineage_id,
                        basis=int(claim.basis),
                        parsed=claim.position is not None,
                        vague=claim.presumed,
                        partitions=partitions,
                    )
                )
            self._sightings.note_write(lineage, at)
            if lineage.kind in WRITE_KINDS:
                self._writes.append((at, observation.producer))
            if lineage.location or lineage.partition_of:
                for other in locations.named_in(lineage):
                    self._note_name(other, at)
            if defines_columns:
                # A statement that may have done nothing gives way to any other.
                since = 0 if lineage.if_absent else at
                account = columns.KnownColumns(lineage.target, lineage_id, claim.basis, since, lineage.schema)
                self._columns[lineage_id] = max(account, self._columns.get(lineage_id, account))
        for read in reading.reads:
            name = self._scope.name(read.name)
            self._read.add(name)
            self._sightings.note_read(read.name)
            facts = {**_READ, "partitions": _packed(Partitions(read.partitions))}
            self._rows.append({"dataset_id": id_of(name), **common, **facts})

    def _note_lineage(self, lineage: Lineage, engine: str) -> tuple[bool, list[int]]:
        """Notes a lineage once for all its runs.

        Gives whether it defines columns, and the ids of the datasets that it touches.
        """
        touched = lineages.touched_by(lineage)
        self._sightings.note_lineage(lineage)
        self._written.update(touched)
        self._read.update(lineage.inputs)
        if lineage.kind in WRITE_KINDS:
            self._reach.add((engine, lineage.target))
        return lineages.defines_columns(lineage), [id_of(name) for name in touched]

    def _actor(self, engine: str, observation: Observation) -> int:
        actor = (engine, observation.producer, observation.job, observation.user)
        if actor not in self._actors:
            self._actors[actor] = digest(repr(actor))
        return self._actors[actor]

    def save(self, db: Connection, *, measure_latency: bool, overwrite: bool) -> None:
        source = {"source_id": self._source_id}
        self._drop_outdated(db)
        self._lineages.save(db, overwrite=overwrite)
        links = raw.save(db, self._raws, self._now)
        for row in self._rows:
            row["raw_block"], row["raw_index"] = links[row["raw_index"]]
        rows.insert(db, runs, self._rows)
        # An actor must outlive its runs, also if the clock is behind them.
        met_at = max([self._now, *(row["ended_at"] for row in self._rows)]) // WEEK * WEEK
        named = [
            {"id": id, "engine": engine, "producer": producer, "job": job, "user": user, "met_at": met_at}
            for (engine, producer, job, user), id in self._actors.items()
        ]
        rows.upsert(db, actors, named, put=["met_at"])
        schemas = {(engine, schema_of(table)) for engine, table in self._reach if shape_of(table) is Shape.TABLE}
        rows.upsert(db, reach, [source | {"engine": e, "schema": s, "is_new": True} for e, s in schemas])

        datasets.register(db, self._written)
        datasets.register(db, self._read, read=True)
        datasets.wake_unjudged(db, {row["dataset_id"] for row in self._rows if row["lineage_id"] is None})
        writes = (row for row in self._rows if row["lineage_id"] is not None)
        datasets.runs_changed(db, ((row["dataset_id"], row["started_at"]) for row in writes))
        locations.save(db, self._locations)
        self._sightings.save(db)
        streams.count_writes(db, self._source_id, self._writes)
        streams.note_open_runs(db, self._source_id, self._begun, self.continued, self._now)
        rows.upsert(db, task_runs, [source | task for task in self._tasks], put=["started_at"])
        columns.record(db, self._columns.values())

        met = [
            source | {"at": item.stamp, "key": item.key, "size": item.size} for item in (*self._arrivals, *self._again)
        ]
        rows.upsert(db, seen, met, put=["size"])
        failed_at = failures.save(db, self._failures)
        sources.count_records(db, self._source_id, (item.at for item in self._arrivals), failed_at)
        self._note_times(db, measure_latency)
        self._pulses.save(db, measure_latency=measure_latency)

    def _drop_outdated(self, db: Connection) -> None:
        outdated = set(self.outdated)
        query = select(runs.c.dataset_id, runs.c.started_at, runs.c.ended_at, runs.c.key)
        query = query.add_columns(runs.c.lineage_id, actors.c.producer).outerjoin(
            actors, actors.c.id == runs.c.actor_id
        )
        query = query.where(runs.c.source_id == self._source_id)
        found = rows.select_in(db, query, runs.c.ended_at, {at for at, _ in outdated})
        stored = [row for row in found if (row.ended_at, row.key) in outdated]
        keys = [{"dataset_id": row.dataset_id, "ended_at": row.ended_at, "key": row.key} for row in stored]
        rows.delete_each(db, runs, keys, runs.c.source_id == self._source_id)
        known = lineages.load(db, {row.lineage_id for row in stored} - {None})
        writes = [row for row in stored if row.lineage_id and known[row.lineage_id].kind in WRITE_KINDS]
        streams.count_writes(db, self._source_id, ((row.ended_at, row.producer or "") for row in writes), sign=-1)
        datasets.runs_changed(db, ((row.dataset_id, row.started_at) for row in stored))
        # Records that still fail are kept and counted anew.
        sources.count_records(db, self._source_id, (), failures.drop(db, self._source_id, outdated), sign=-1)

    def _note_times(self, db: Connection, measure_latency: bool) -> None:
        observed = [(item, item.fact) for item in self._arrivals if isinstance(item.fact, Observation)]
        past = [item for item, _ in observed if item.at <= item.received_at + sources.CLOCK_TOLERANCE]
        if times := [item.at for item in past]:
            sources.note_events(db, self._source_id, min(times), max(times), self._now)
            elapsed.note_dates(db, (item.stamp for item in past if item.stamp))
        if measure_latency:
            delays = (
                item.received_at - self._latest(fact.ended_at, item.received_at)
                for item, fact in observed
                if fact.ended_at is not None and fact.status is not Status.STARTED
            )
            sources.count_latencies(db, self._source_id, (d for d in delays if d < _BACKFILL), self._now)


def _partitions_of(claim: Claim) -> Partitions:
    in_path = partition_in_path(claim.lineage.target)
    if in_path and not claim.partitions.named and not claim.partitions.dynamic_keys:
        return replace(claim.partitions, named=(in_path,))
    return claim.partitions


def _packed(partitions: Partitions) -> bytes | None:
    return None if partitions == NO_PARTITIONS else pack(partitions)
