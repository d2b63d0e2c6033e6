"""Reads the evidence against a source. Each query covers only the time since its last good sign, so is mostly empty."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, literal, or_, select

from collectors.model.facts import WRITE_KINDS, Kind, Lineage, Method
from collectors.model.times import DAY, HOUR
from monitor.alerts.facts import Failures, Missed, Thinned
from monitor.config import Source
from monitor.model.activity import WHOLE, ActivitySeries
from monitor.store import lineages, rows
from monitor.store.datasets import Dependency
from monitor.store.schema import activity, actors, datasets, dependencies, failures, ignored_causes, misses, runs

# Hive's hook says this of many a statement that it then reports in full.
_HARMLESS = "%Result schema has % fields, but%"
_RECENT = 2 * DAY
# How much of a hollow stretch is looked at.
_THIN_HOURS, _THIN_WRITES = 24, 200
_FED_KINDS = WRITE_KINDS - {Kind.LOAD, Kind.UPDATE, Kind.DELETE}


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

    def last_misses(self, after: int) -> dict[str, int]:
        """By producer, and for the whole source."""
        query = select(misses.c.producer, func.max(misses.c.at)).where(misses.c.source_id == self._id)
        found = {row[0]: row[1] for row in self._db.execute(query.where(misses.c.at > after).group_by("producer"))}
        return found | {WHOLE: max(found.values(), default=0)}

    def missed(
        self, track: ActivitySeries, after: int, settled: Mapping[str, int], *, only_current: bool
    ) -> list[Missed]:
        """`settled` is by producer. `only_current` leaves out tables with facts that are not yet reconciled."""
        until = case(settled, value=misses.c.producer, else_=literal(settled[WHOLE]))
        group = (misses.c.dataset_id, misses.c.producer, misses.c.witness_id)
        query = select(*group, func.count(), func.min(misses.c.at), func.max(misses.c.at)).group_by(*group)
        query = query.where(misses.c.source_id == self._id, misses.c.at > after, misses.c.at <= until)
        if track.producer != WHOLE:
            query = query.where(misses.c.producer == track.producer)
        found = [row for row in self._db.execute(query.order_by(*group)) if row.witness_id in self._sources]
        tables = self._tables({row.dataset_id for row in found}, track.wrote_at)
        return [
            Missed(
                table=table.name,
                producer=producer,
                witness=self._sources[witness].name,
                count=count,
                first_at=first,
                last_at=last,
                is_known=table.reported_at is not None,
                standing=table.standing,
                is_shared=self._sources[witness].method is Method.INVENTORY and 0 < table.unseen == table.earlier,
            )
            for id, producer, witness, count, first, last in found
            if (table := tables[id]).due_at != 0 or not only_current
        ]

    def _tables(self, ids: Collection[int], alive_until: int) -> dict[int, Any]:
        if not ids:
            return {}
        # Reports may be filed under another name of the table, such as its path.
        names = select(dependencies.c.other_id).where(
            dependencies.c.dataset_id == datasets.c.id, dependencies.c.kind == Dependency.FOLLOWS
        )
        own = (runs.c.source_id == self._id, runs.c.lineage_id.is_not(None))
        last = select(func.max(runs.c.ended_at)).where(*own)
        reported_at = func.coalesce(
            last.where(runs.c.dataset_id == datasets.c.id).correlate(datasets).scalar_subquery(),
            last.where(runs.c.dataset_id.in_(names.correlate(datasets))).correlate(datasets).scalar_subquery(),
        )

        def earlier(*conditions: ColumnElement[bool]) -> Any:
            mine = (misses.c.dataset_id == datasets.c.id, misses.c.source_id == self._id, misses.c.at <= alive_until)
            return select(func.count()).select_from(misses).where(*mine, *conditions).scalar_subquery()

        inventories = [id for id, source in self._sources.items() if source.method is Method.INVENTORY]
        query = select(
            datasets.c.id,
            datasets.c.name,
            datasets.c.due_at,
            reported_at.label("reported_at"),
            earlier().label("earlier"),
            earlier(misses.c.witness_id.in_(inventories)).label("unseen"),
            earlier(misses.c.at > func.coalesce(reported_at, 0)).label("standing"),
        )
        return {row.id: row for row in rows.select_in(self._db, query, datasets.c.id, ids)}

    def thinned(self, track: ActivitySeries, excused_until: int, until: int) -> list[Thinned]:
        """Its writes since the last one with inputs, or with columns, by jobs that used to have them."""
        after = max(min(track.fed_at, track.traced_at or track.fed_at), excused_until)
        hours = [pulse for pulse in track.after(after) if pulse.wrote_at > after and pulse.first_at <= until]
        if not hours or until <= after:
            return []
        spans = (runs.c.ended_at.between(pulse.first_at, pulse.wrote_at) for pulse in hours[-_THIN_HOURS:])
        older = runs.alias("older")
        by_job = select(older.c.lineage_id).where(
            older.c.dataset_id == runs.c.dataset_id,
            older.c.source_id == self._id,
            older.c.lineage_id.is_not(None),
            older.c.job == runs.c.job,
        )

        def usual(moment: int) -> Any:
            latest = by_job.where(older.c.ended_at <= moment).order_by(older.c.ended_at.desc(), older.c.lineage_id)
            return latest.limit(1).scalar_subquery()

        has_upstreams = select(dependencies.c.kind).where(
            dependencies.c.dataset_id == runs.c.dataset_id, dependencies.c.kind == Dependency.UPSTREAM
        )
        query = (
            select(datasets.c.name, actors.c.producer, runs.c.ended_at, runs.c.lineage_id)
            .add_columns(usual(track.fed_at).label("fed"), usual(track.traced_at).label("traced"))
            .add_columns(has_upstreams.exists().label("has_upstreams"))
            .join_from(runs, actors, actors.c.id == runs.c.actor_id)
            .join(datasets, datasets.c.id == runs.c.dataset_id)
            .where(or_(*spans), runs.c.ended_at > after, runs.c.ended_at <= until, runs.c.source_id == self._id)
            # SQL that was parsed is taken at its word, and SQL that was not is a parse failure.
            .where(runs.c.lineage_id.is_not(None), runs.c.parsed.is_(False), runs.c.vague.is_(False))
        )
        if track.producer != WHOLE:
            query = query.where(actors.c.producer == track.producer)
        found = self._db.execute(query.order_by(runs.c.ended_at.desc(), datasets.c.name).limit(_THIN_WRITES)).all()
        known = lineages.load(self._db, {id for row in found for id in (row.lineage_id, row.fed, row.traced) if id})
        return [
            Thinned(table=row.name, producer=row.producer, at=row.ended_at, lost=lost)
            for row in found
            if (lost := _lost(row, track, known))
        ]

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


def _lost(row: Any, track: ActivitySeries, known: Mapping[int, Lineage]) -> str:
    lineage = known[row.lineage_id]
    if lineage.kind not in _FED_KINDS:
        return ""
    if not lineage.own_inputs:
        # One that never named an input has no past to be held against, only the other methods.
        should_have = bool(row.fed and known[row.fed].own_inputs) if track.fed_at else row.has_upstreams
        return "inputs" if should_have and row.ended_at > track.fed_at else ""
    had_columns = row.traced and any(origin.sources for origin in known[row.traced].columns)
    return "columns" if had_columns and row.ended_at > track.traced_at else ""
