"""Joins the records of one run. The result is the same in any order, and with any record repeated."""

from collections.abc import Iterable

from msgspec.structs import replace

from collectors.model.facts import (
    NO_PARTITIONS,
    Column,
    Kind,
    Observation,
    Origin,
    Partitions,
    Read,
    Status,
    Write,
)

_PROGRESS = (Status.STARTED, Status.RUNNING, Status.SUCCEEDED, Status.FAILED)


def merge(one: Observation, other: Observation) -> Observation:
    """The raw text and place are those of the record that got furthest."""
    early, late = sorted((one, other), key=_progress)
    starts = [time for time in (early.started_at, late.started_at) if time is not None]
    return replace(
        late,
        basis=max(early.basis, late.basis),
        engine_run_id=max(early.engine_run_id, late.engine_run_id),
        engine=max(early.engine, late.engine),
        user=max(early.user, late.user),
        # A parent's id, which only some events of a run carry, says more than the run's own.
        job_run=max(early.job_run, late.job_run, key=lambda run: (run not in ("", late.run_id.partition(" ")[0]), run)),
        started_at=min(starts, default=None),
        sql=late.sql or early.sql,
        writes=_merge_writes((*early.writes, *late.writes)),
        reads=_merge_reads((*early.reads, *late.reads)),
        columns_name_reads=early.columns_name_reads or late.columns_name_reads,
        streaming_at=max(filter(None, (early.streaming_at, late.streaming_at)), default=None),
        locations=tuple(sorted({*early.locations, *late.locations})),
    )


def _progress(observation: Observation) -> tuple[int, int, str]:
    return _PROGRESS.index(observation.status), observation.ended_at or 0, observation.where


def _merge_reads(reads: Iterable[Read]) -> tuple[Read, ...]:
    merged: dict[str, Read] = {}
    for read in reads:
        known = merged.get(read.name, read)
        merged[read.name] = Read(read.name, tuple(sorted({*known.partitions, *read.partitions})))
    return tuple(merged[name] for name in sorted(merged))


def _merge_writes(writes: Iterable[Write]) -> tuple[Write, ...]:
    merged: dict[str, Write] = {}
    for write in writes:
        known = merged.setdefault(write.lineage.target, write)
        if known != write:
            merged[write.lineage.target] = _merge_write(known, write)
    return tuple(merged[target] for target in sorted(merged))


def _merge_write(one: Write, other: Write) -> Write:
    first, second = one.lineage, other.lineage
    sources: dict[str, set[Column]] = {}
    for origin in (*first.columns, *second.columns):
        sources.setdefault(origin.column, set()).update(origin.sources)
    lineage = replace(
        first,
        # INSERT is what an event says when it does not know, and CREATE when it saw no input.
        kind=max(first.kind, second.kind, key=lambda kind: (kind != Kind.INSERT, kind != Kind.CREATE, kind)),
        inputs=tuple(sorted({*first.inputs, *second.inputs})),
        columns=tuple(Origin(column, tuple(sorted(sources[column]))) for column in sorted(sources)),
        indirect=tuple(sorted({*first.indirect, *second.indirect})),
        schema=max(first.schema, second.schema, key=lambda schema: (len(schema), schema)),
    )
    return Write(lineage, united(one.partitions, other.partitions))


def united(one: Partitions, other: Partitions) -> Partitions:
    """What two accounts of one write say together."""
    if one == NO_PARTITIONS or other == NO_PARTITIONS:
        return other if one == NO_PARTITIONS else one
    counts = [count for count in (one.count, other.count) if count is not None]
    return Partitions(
        named=tuple(sorted({*one.named, *other.named})),
        dynamic_keys=max(one.dynamic_keys, other.dynamic_keys),
        fixed=max(one.fixed, other.fixed),
        count=max(counts, default=None),
    )
