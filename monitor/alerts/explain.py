"""Why a source has, or has not, an incident: its streams, and the writes that were not held against it."""

from typing import Literal, NamedTuple

from sqlalchemy import func, select

from monitor.alerts.gather import Gatherer
from monitor.alerts.lost_streams import LostStreams
from monitor.alerts.watch import AlertEvaluator
from monitor.config.model import Source
from monitor.model.naming import family_of
from monitor.model.streams import Stream
from monitor.queries import alerts
from monitor.queries.view import View
from monitor.store.database import Store
from monitor.store.schema import datasets, misses

State = Literal["lost", "degraded", "doubted", "reporting"]
_WORST_FIRST: tuple[State, ...] = ("lost", "degraded", "doubted", "reporting")


class StreamRow(NamedTuple):
    table: str
    state: State
    stream: Stream


class ExcusedWrites(NamedTuple):
    table: str
    reason: str
    writes: int
    last_at: int


def streams_of(store: Store, view: View, source: Source) -> list[StreamRow]:
    if source.name not in view.source_ids:
        return []
    gatherer = Gatherer(view, alerts.incidents(view))
    lost = LostStreams(AlertEvaluator(store, view.config).facts_of(gatherer, source))
    states: dict[int, State] = {one.id: "degraded" for one in lost.degraded}
    states |= {one.id: "lost" for one in lost.missed}
    found = [
        StreamRow(table, states.get(id, "doubted" if stream.missed else "reporting"), stream)
        for id, table, stream in gatherer.stream_reader(source).everything()
    ]
    return sorted(found, key=lambda row: (_WORST_FIRST.index(row.state), row.table, row.stream.producer))


def excused_writes(view: View, source: Source, watched: list[StreamRow]) -> list[ExcusedWrites]:
    found = [
        ExcusedWrites(table, reason, count, last_at)
        for table, _, stream in watched
        for reason, (count, last_at) in stream.excused.items()
    ]
    query = select(datasets.c.name, func.count(), func.max(misses.c.at)).group_by(datasets.c.name)
    query = query.join(misses, misses.c.dataset_id == datasets.c.id)
    tables = {row.table for row in watched}
    for table, count, last_at in view.db.execute(query.where(misses.c.source_id == view.source_ids.get(source.name))):
        if table not in tables and family_of(table) not in tables:
            found.append(ExcusedWrites(table, "it has no stream on this table", count, last_at))
    return sorted(found, key=lambda one: (-one.last_at, one.table))
