"""Reads the evidence against a source. While all is well, each query finds next to nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from collectors.model.times import DAY, HOUR
from monitor.alerts.facts import ENOUGH, Failures, Unreported
from monitor.config import Source
from monitor.store.schema import (
    activity,
    datasets,
    failures,
    ignored_causes,
    misses,
    runs,
    sources,
)
from monitor.store.schema.streams import streams

# Hive's hook says this of many a statement that it then reports in full.
_HARMLESS = "%Result schema has % fields, but%"
_RECENT = 2 * DAY
# An export that runs once a day is this far behind at most.
_FROZEN_AFTER = 30 * HOUR


class EvidenceReader:
    """Serves one source in one read transaction."""

    def __init__(self, db: Connection, source_id: int, sources: Mapping[int, Source]) -> None:
        self._db = db
        self._id = source_id
        self._sources = sources

    def others_saw_writes(self, start: int, end: int) -> bool:
        query = select(runs.c.key).where(runs.c.ended_at.between(start, end), runs.c.source_id != self._id)
        return (
            self._db.scalar(query.where(runs.c.lineage_id.is_not(None), runs.c.vague.is_(False)).limit(1)) is not None
        )

    def unreported(self, after: int, until: int) -> Unreported:
        query = select(datasets.c.name, misses.c.witness_id, func.count(), func.min(misses.c.at))
        query = query.join(datasets, datasets.c.id == misses.c.dataset_id).group_by(
            datasets.c.name, misses.c.witness_id
        )
        found = self._db.execute(
            query.where(misses.c.source_id == self._id, misses.c.at.between(after + 1, until))
        ).all()
        return Unreported(
            writes=sum(row[2] for row in found),
            first_at=min((row[3] for row in found), default=0),
            tables=tuple({row.name for row in found}),
            witnesses=tuple({self._sources[row.witness_id].name for row in found if row.witness_id in self._sources}),
        )

    def frozen(self, read_at: int) -> tuple[int, int] | None:
        """Gives an inventory's last write, and the first of several later ones that it has long failed to show."""
        mine = select(runs.c.ended_at).where(runs.c.source_id == self._id, runs.c.vague.is_(False))
        newest = self._db.scalar(select(sources.c.last_event_at).where(sources.c.id == self._id))
        if not newest or newest > read_at - _FROZEN_AFTER:
            return None
        others = runs.alias("others")
        is_watched = mine.where(runs.c.dataset_id == others.c.dataset_id).exists()
        is_stream = select(streams.c.id).where(streams.c.dataset_id == others.c.dataset_id).exists()
        later = select(others.c.ended_at).where(
            others.c.ended_at.between(newest + HOUR, read_at), is_watched, is_stream
        )
        later = later.where(others.c.source_id != self._id, others.c.lineage_id.is_not(None))
        times = self._db.scalars(later.order_by(others.c.ended_at).limit(ENOUGH)).all()
        return (newest, times[0]) if len(times) == ENOUGH and times[0] < read_at - _FROZEN_AFTER else None

    def recent_failures(self, stored: Any, after: int, now: int, least: int, limit: float) -> Failures:
        """Over the fewest latest hours that hold `least` records. `stored` is the source's row."""
        if not stored.failures:
            return Failures()
        # Failures without a time of their own are dated by the first read, however old they are.
        undated = failures.c.at.between(stored.first_seen_at, stored.caught_up_at or now)
        start = max(after, now - _RECENT)
        first_read = self.failures_among(stored.records, undated) if stored.first_seen_at >= start else Failures()
        if first_read.failed > limit * stored.records:
            return first_read
        query = select(activity.c.hour, activity.c.records, activity.c.failures).where(
            activity.c.source_id == self._id, activity.c.hour.between(start // HOUR, now // HOUR)
        )
        records, failed, first_hour = -first_read.failed, -first_read.failed, 0
        for hour, tried, lost in self._db.execute(query.order_by(activity.c.hour.desc())).all():
            if records < least:
                records, failed, first_hour = records + tried, failed + lost, hour
        if failed <= limit * records:
            return Failures()
        return self.failures_among(records, failures.c.at.between(max(first_hour * HOUR, after), now), ~undated)

    def failures_among(self, records: int, *conditions: ColumnElement[bool]) -> Failures:
        query = (
            select(func.count(), func.min(failures.c.message), func.min(failures.c.at), func.max(failures.c.at))
            .where(failures.c.source_id == self._id, *conditions, failures.c.message.not_like(_HARMLESS))
            .where(failures.c.cause.not_in(select(ignored_causes.c.cause)))
            .group_by(failures.c.cause)
        )
        causes = sorted(map(tuple, self._db.execute(query)))
        if not causes:
            return Failures(records=records)
        counts, messages, firsts, lasts = zip(*causes, strict=True)
        return Failures(
            records=records, failed=sum(counts), first_at=min(firsts), last_at=max(lasts), commonest=messages[-1]
        )
