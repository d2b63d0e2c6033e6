"""Stores streams, the runs that are still open, and how many writes each producer reported."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, delete, select

from collectors.model.digest import digest
from collectors.model.times import DAY, HOUR
from monitor.model.streams import Stream
from monitor.model.text import shortened
from monitor.store import datasets, rows
from monitor.store.codec import pack, unpack
from monitor.store.schema.streams import open_runs, reported_writes, streams, task_runs

# No run that is older than this excuses a write.
_LONGEST_OPEN = 7 * DAY


def load(db: Connection, ids: Iterable[int]) -> dict[int, list[Stream]]:
    found = defaultdict(list)
    for id, body in rows.select_in(db, select(streams.c.dataset_id, streams.c.body), streams.c.dataset_id, ids):
        found[id].append(unpack(body, Stream))
    return found


def save(db: Connection, judged: Mapping[int, list[Stream]], source_ids: Mapping[str, int]) -> None:
    for batch in rows.batched(judged):
        db.execute(delete(streams).where(streams.c.dataset_id.in_(batch)))
    rows.insert(db, streams, [_row(id, one, source_ids) for id, each in judged.items() for one in each])


def _row(dataset_id: int, stream: Stream, source_ids: Mapping[str, int]) -> dict[str, Any]:
    return {
        "dataset_id": dataset_id,
        "source_id": source_ids[stream.source],
        "id": digest(repr((dataset_id, stream.producer, stream.engine, stream.job))),
        "producer": stream.producer,
        "engine": stream.engine,
        "reported_at": stream.reported_at,
        "idle_at": stream.idle_at,
        "is_troubled": stream.is_troubled or None,
        "body": pack(stream),
    }


def open_runs_on(db: Connection, ids: Iterable[int], names: Mapping[int, str]) -> dict[int, list[tuple[str, int]]]:
    """`names` are those of the sources, by id."""
    found = defaultdict(list)
    for row in rows.select_in(db, select(open_runs), open_runs.c.dataset_id, ids):
        if row.source_id in names:
            found[row.dataset_id].append((names[row.source_id], row.started_at))
    return found


def note_open_runs(
    db: Connection, source_id: int, begun: Mapping[tuple[int, int], int], changed: Collection[int], now: int
) -> None:
    """`begun` has the start by dataset and run. `changed` are the runs that have a new record."""
    mine = open_runs.c.source_id == source_id
    if changed or begun:
        stored = db.execute(select(open_runs).where(mine)).all()
        over = [row for row in stored if row.key in changed or row.started_at < now - _LONGEST_OPEN]
        rows.delete_each(db, open_runs, [row._asdict() for row in over])
        values = [
            {"dataset_id": id, "source_id": source_id, "key": key, "started_at": at} for (id, key), at in begun.items()
        ]
        rows.upsert(db, open_runs, values)
        datasets.facts_changed(db, {*(row.dataset_id for row in over), *(id for id, _ in begun)})


def count_writes(db: Connection, source_id: int, writes: Iterable[tuple[int, str]], sign: int = 1) -> None:
    """Each write is its time and its producer."""
    counts = Counter((at // HOUR, shortened(producer)) for at, producer in writes)
    values = [
        {"hour": hour, "source_id": source_id, "producer": by, "count": sign * n} for (hour, by), n in counts.items()
    ]
    rows.upsert(db, reported_writes, values, add=["count"])


def expire_counts(db: Connection, horizon: int) -> None:
    db.execute(delete(reported_writes).where(reported_writes.c.hour < horizon // HOUR))
    db.execute(delete(task_runs).where(task_runs.c.ended_at < horizon))


def has_tasks(db: Connection) -> bool:
    return db.scalar(select(task_runs.c.key).limit(1)) is not None


def tasks_at(db: Connection, at: int) -> list[tuple[int, str]]:
    """Gives the source and the name of each task that was running at this time."""
    query = select(task_runs.c.source_id, task_runs.c.job).where(task_runs.c.ended_at.between(at, at + DAY))
    return sorted({(row[0], row[1]) for row in db.execute(query.where(task_runs.c.started_at <= at))})
