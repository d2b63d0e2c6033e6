"""Reads a source's streams, without those that have retired."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sqlalchemy import ColumnElement, func, select

from monitor.alerts.facts import Streams, WatchedStream
from monitor.model.streams import Lapse, Stream
from monitor.queries.view import View
from monitor.reconcile.schedule import Schedule
from monitor.store import rows
from monitor.store.codec import unpack
from monitor.store.schema import datasets, misses, results
from monitor.store.schema.streams import retirements, streams

_IS_RETIRED = (
    select(retirements.c.at)
    .where(retirements.c.dataset_id == streams.c.dataset_id, retirements.c.source_id == streams.c.source_id)
    .where(retirements.c.at >= streams.c.reported_at)
    .exists()
)


class StreamReader:
    """Serves one source in one read transaction. `alive_at` has the newest record of each source."""

    def __init__(self, view: View, source: str, alive_at: Mapping[str, int]) -> None:
        self._view = view
        self._source = source
        self._id = view.source_ids[source]
        self._alive_at = alive_at

    def troubled(self, in_incident: Collection[int]) -> Streams:
        # The report that a stream seems to lack may be stored, and not yet reconciled.
        found = [
            one
            for one, is_current in self._load(streams.c.is_troubled.is_not(None))
            if is_current or one.id in in_incident
        ]
        found = [one for one in (*found, *self.families()) if not self._has_ended(one.stream)]
        if not found:
            return Streams()
        sender = (streams.c.producer, streams.c.engine)
        query = select(*sender, func.count()).where(streams.c.source_id == self._id, ~_IS_RETIRED).group_by(*sender)
        query = query.where(streams.c.is_troubled.is_(None), streams.c.idle_at > self._view.now)
        # Each table of a dated family is written once, so the family is one stream.
        query = query.join(results, results.c.dataset_id == streams.c.dataset_id).where(results.c.counted)
        counts = defaultdict(
            int, {(producer, engine): count for producer, engine, count in self._view.db.execute(query)}
        )
        for one in found:
            counts[one.stream.producer, one.stream.engine] += 1
        return Streams(found, counts)

    def everything(self) -> list[WatchedStream]:
        found = (*(one for one, _ in self._load()), *self.families())
        return [one for one in found if not self._has_ended(one.stream)]

    def _has_ended(self, stream: Stream) -> bool:
        """A witness that is itself alive has shown no write for long. With none, the source's own reports tell."""
        if stream.idle_at > self._view.now:
            return False
        return all(
            self._alive_at.get(name, stream.idle_at) >= stream.idle_at for name in stream.witnesses or (self._source,)
        )

    def _load(self, *conditions: ColumnElement[bool]) -> Iterator[tuple[WatchedStream, bool]]:
        query = select(streams.c.id, datasets.c.name, streams.c.body, datasets.c.changed_from)
        query = query.join(datasets, datasets.c.id == streams.c.dataset_id)
        for id, name, body, changed in self._view.db.execute(
            query.where(streams.c.source_id == self._id, ~_IS_RETIRED, *conditions)
        ):
            yield WatchedStream(id, name, unpack(body, Stream)), changed is None

    def families(self) -> Iterator[WatchedStream]:
        """A job that writes a new dated table each time misses its runs on tables that it has never reported."""
        db, names = self._view.db, self._view.source_names
        query = select(results.c.family, misses.c.at, misses.c.witness_id).where(results.c.family.is_not(None))
        query = query.join(misses, (misses.c.dataset_id == results.c.dataset_id) & (misses.c.source_id == self._id))
        missed: dict[str, list[Any]] = defaultdict(list)
        for row in db.execute(
            query.where(misses.c.producer == "", misses.c.witness_id.in_(names)).order_by(misses.c.at)
        ):
            missed[row.family].append(row)
        members = select(
            results.c.family, streams.c.id, streams.c.reported_at, streams.c.body, _IS_RETIRED.label("retired")
        )
        members = members.join(
            streams, (streams.c.dataset_id == results.c.dataset_id) & (streams.c.source_id == self._id)
        )
        reported: dict[str, list[Any]] = defaultdict(list)
        for row in rows.select_in(db, members.order_by(streams.c.reported_at), results.c.family, missed):
            reported[row.family].append(row)
        for family, each in reported.items():
            stream, schedule = unpack(each[-1].body, Stream), Schedule([row.reported_at for row in each])
            if stream.is_troubled or each[-1].retired:
                continue
            for row in missed[family]:
                if schedule.is_due(row.at, stream.missed[-1].at if stream.missed else stream.reported_at):
                    stream.missed.append(Lapse(row.at, schedule.is_usual(row.at)))
                    stream.witnesses = tuple({*stream.witnesses, names[row.witness_id]})
            if stream.missed:
                stream.missed_writes, stream.idle_at = (
                    len(stream.missed),
                    stream.missed[-1].at + schedule.longest_silence,
                )
                yield WatchedStream(each[-1].id, family, stream)
