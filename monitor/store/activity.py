"""Keeps each source's and producer's signs of life, by the hour."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select

from collectors.interpret import Claim
from collectors.model.facts import WRITE_KINDS, Basis, Observation, Status
from collectors.model.times import DAY, HOUR
from monitor.model.activity import KEPT_FOR, WHOLE, ActivitySeries, HourlyActivity
from monitor.model.text import shortened
from monitor.reconcile.facts import CLOCK_SKEW
from monitor.store import rows
from monitor.store.codec import pack, unpack
from monitor.store.schema import sources
from monitor.store.schema.alerts import pulses


class ActivityBatch:
    """Gathers one chunk."""

    def __init__(self, source_id: int, now: int) -> None:
        self._source_id = source_id
        self._now = now
        self._pulses: dict[tuple[str, int], HourlyActivity] = defaultdict(HourlyActivity)
        # Each ending is the hour's activity, when the statement ended, and when its record came.
        self._endings: list[tuple[HourlyActivity, int, int]] = []

    def note_record(self, observation: Observation, at: int, received_at: int) -> None:
        """Counts a record. The caller does so once, however often the record is delivered."""
        pulse = self._pulses[observation.producer, at // HOUR]
        pulse.records += 1
        if at > pulse.last_at:
            pulse.last_at = at
        if at < pulse.first_at or not pulse.first_at:
            pulse.first_at = at
        if observation.ended_at is not None:
            self._endings.append((pulse, at, received_at))

    def note_run(self, observation: Observation, claims: Sequence[Claim], at: int) -> None:
        pulse = self._pulses[observation.producer, at // HOUR]
        if observation.status is Status.STARTED:
            pulse.started_at = max(pulse.started_at, at)
            return
        pulse.ended_at = max(pulse.ended_at, at)
        if observation.status is not Status.FAILED:
            pulse.succeeded_at = max(pulse.succeeded_at, at)
        for claim in claims:
            lineage = claim.lineage
            if lineage.kind in WRITE_KINDS:
                pulse.wrote_at = max(pulse.wrote_at, at)
                if lineage.own_inputs:
                    pulse.fed_at = max(pulse.fed_at, at)
                if claim.basis is Basis.DECLARED:
                    pulse.declared_at = max(pulse.declared_at, at)

    def save(self, db: Connection, *, measure_latency: bool) -> None:
        if not self._pulses:
            return
        if measure_latency:
            self._note_delays(db)
        merged: dict[tuple[str, int], HourlyActivity] = defaultdict(HourlyActivity)
        for (producer, hour), pulse in self._pulses.items():
            for name in {shortened(producer), WHOLE}:
                merged[name, hour].absorb(pulse)
        mine = pulses.c.source_id == self._source_id
        for row in rows.select_in(db, select(pulses).where(mine), pulses.c.hour, {hour for _, hour in merged}):
            if (row.producer, row.hour) in merged:
                merged[row.producer, row.hour].absorb(unpack(row.body, HourlyActivity))
        revision = (db.scalar(select(func.max(pulses.c.revision)).where(mine)) or 0) + 1
        common = {"source_id": self._source_id, "revision": revision}
        values = [common | {"producer": name, "hour": hour, "body": pack(one)} for (name, hour), one in merged.items()]
        rows.upsert(db, pulses, values, put=["revision", "body"])

    def _note_delays(self, db: Connection) -> None:
        """Measures delays only up to the pass before, as the time in which nobody looked is not the source's doing."""
        looked_at = db.scalar(select(sources.c.last_success_at).where(sources.c.id == self._source_id)) or 0
        for pulse, ended_at, received_at in self._endings:
            delay = max(min(received_at, looked_at) - ended_at, 0)
            if delay < DAY:
                pulse.stored_at = self._now
                if delay > pulse.most_delay:
                    pulse.most_delay = delay
                if pulse.least_delay is None or delay < pulse.least_delay:
                    pulse.least_delay = delay


def expire(db: Connection, horizon: int) -> None:
    """Deletes the hours before `horizon`. A source that has gone quiet keeps its last weeks."""
    for id, newest in db.execute(
        select(pulses.c.source_id, func.max(pulses.c.hour)).group_by(pulses.c.source_id)
    ).all():
        before = min(horizon // HOUR, newest - KEPT_FOR // HOUR)
        db.execute(delete(pulses).where(pulses.c.source_id == id, pulses.c.hour < before))


class ActivityReader:
    """Keeps one source's tracks, and reads only the hours that changed."""

    def __init__(self, source_id: int) -> None:
        self._source_id = source_id
        self._revision = 0
        self._last_hour = 0
        self._hours: dict[str, dict[int, HourlyActivity]] = defaultdict(dict, {WHOLE: {}})
        self._tracks: dict[str, ActivitySeries] = {}

    def read(self, db: Connection, now: int) -> dict[str, ActivitySeries]:
        """Gives each producer's activity. Records dated in the future show only when their time has come."""
        query = select(pulses).where(pulses.c.source_id == self._source_id, pulses.c.revision > self._revision)
        for row in db.execute(query):
            self._hours[row.producer][row.hour] = unpack(row.body, HourlyActivity)
            self._tracks.pop(row.producer, None)
            self._revision = max(self._revision, row.revision)
        if (last_hour := (now + CLOCK_SKEW) // HOUR) != self._last_hour:
            self._last_hour = last_hour
            self._tracks.clear()
        for producer in self._hours.keys() - self._tracks.keys():
            hours = self._hours[producer]
            known = [hour for hour in sorted(hours) if hour <= last_hour]
            while known and known[0] < known[-1] - KEPT_FOR // HOUR:
                del hours[known.pop(0)]
            self._tracks[producer] = ActivitySeries(producer, map(hours.__getitem__, known))
        return self._tracks
