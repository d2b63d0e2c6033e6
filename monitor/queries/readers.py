"""Who has lately queried some tables, without writing another."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from msgspec import Struct
from sqlalchemy import select

from collectors.model.facts import Partitions
from collectors.model.names import partition_name
from collectors.model.times import SECOND
from monitor.queries.view import View
from monitor.store import raw, rows
from monitor.store.codec import unpack
from monitor.store.datasets import id_of
from monitor.store.schema import actors, runs

_LATEST_READS = 5000
_MOST_READERS = 200
# Some hooks give their times in whole seconds.
_SAME_MOMENT = 1 * SECOND


class Reader(Struct, kw_only=True):
    """One user's repeats of one query on one table. `at`, `sql` and `partitions` are of the latest."""

    table: str
    user: str
    job: str
    at: int
    count: int
    # This is empty if no source gives the SQL, or if its raw record has expired.
    sql: str
    partitions: tuple[str, ...]
    sources: tuple[str, ...]


def recent_readers(view: View, tables: Collection[str], until: int) -> list[Reader]:
    """Lists the reads in the window before `until`, the latest first."""
    names = {id_of(table): table for table in tables}
    query = (
        select(runs, actors.c.user, actors.c.job.label("job_name"))
        .outerjoin(actors, actors.c.id == runs.c.actor_id)
        .where(runs.c.lineage_id.is_(None), runs.c.source_id.in_(view.source_names))
        .where(runs.c.ended_at.between(until - view.config.window, until))
        .order_by(runs.c.ended_at.desc(), runs.c.source_id, runs.c.key, runs.c.dataset_id)
        .limit(_LATEST_READS)
    )
    found = sorted(rows.select_in(view.db, query, runs.c.dataset_id, names), key=lambda row: -row.ended_at)
    repeats: dict[tuple[int, str, int], list[list[Any]]] = defaultdict(list)
    for read in _matched(found[:_LATEST_READS]):
        repeats[read[0].dataset_id, _user(read), min(read, key=lambda row: row.source_id).job].append(read)
    return [_reader(view, names[id], reads) for (id, _, _), reads in list(repeats.items())[:_MOST_READERS]]


def _matched(latest_first: list[Any]) -> list[list[Any]]:
    """Each read, as the rows of the sources that saw it."""
    reads: list[list[Any]] = []
    by_table: dict[int, list[list[Any]]] = defaultdict(list)
    for row in latest_first:
        read = next((read for read in by_table[row.dataset_id][:-20:-1] if _is_same_read(read, row)), None)
        if read is None:
            reads.append(read := [])
            by_table[row.dataset_id].append(read)
        read.append(row)
    return reads


def _is_same_read(read: list[Any], row: Any) -> bool:
    if any(other.source_id == row.source_id for other in read) or (row.user and _user(read) not in ("", row.user)):
        return False
    first = read[0]
    is_same_time = min(abs(first.started_at - row.started_at), abs(first.ended_at - row.ended_at)) <= _SAME_MOMENT
    return bool(is_same_time or (row.engine_run is not None and row.engine_run == first.engine_run))


def _user(read: list[Any]) -> str:
    return next((row.user for row in read if row.user), "")


def _reader(view: View, table: str, reads: list[list[Any]]) -> Reader:
    latest = reads[0]
    partitions = {one for row in latest if row.partitions for one in unpack(row.partitions, Partitions).named}
    return Reader(
        table=table,
        user=_user(latest),
        job=next((row.job_name for row in latest if row.job_name), ""),
        at=latest[0].ended_at,
        count=len(reads),
        sql=next(filter(None, (_sql_of(view, row) for row in latest)), ""),
        partitions=tuple(sorted(map(partition_name, partitions))),
        sources=tuple(sorted({view.source_names[row.source_id] for row in latest})),
    )


def _sql_of(view: View, row: Any) -> str:
    record = raw.load(view.db, row.raw_block, row.raw_index) if row.raw_block is not None else None
    return record.sql.strip() if record else ""
