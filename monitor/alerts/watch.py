"""Judges every source, and brings the stored incidents into line. For the holder of the leader lock."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from collectors.model.times import MINUTE
from monitor.alerts.facts import Finding, Passes
from monitor.alerts.gather import Gatherer
from monitor.alerts.judge import judge
from monitor.alerts.lifecycle import IncidentLog
from monitor.alerts.silence import folded
from monitor.config import Config, Source
from monitor.model.incidents import LOSSES, AlertKind
from monitor.queries.view import View
from monitor.store import Store, incidents, rows
from monitor.store.activity import ActivityReader
from monitor.store.schema.alerts import blind_stretches

_WATCHED_AT = "watched_at"
# The first one-shot pass since a service last watched.
_RELIEVED_AT = "relieved_at"
# A quicker restart is no blind stretch.
_BLINK = MINUTE


class Duty(NamedTuple):
    """What a service knows of its own passes."""

    since: int
    # The sources whose pass is under way, and those that have had none yet.
    busy: Collection[str] = ()
    unread: Collection[str] = ()


class AlertEvaluator:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._readers: dict[int, ActivityReader] = {}

    def begin_duty(self, now: int) -> None:
        """A service starts, or wakes. The time since one last watched was blind, unless one-shot passes took over."""
        with self._store.write() as db:
            watched_at, end = rows.get_mark(db, _WATCHED_AT), rows.get_mark(db, _RELIEVED_AT) or now
            if watched_at and end - watched_at > _BLINK:
                rows.upsert(db, blind_stretches, [{"started_at": watched_at, "ended_at": end}], put=["ended_at"])
            rows.set_mark(db, _WATCHED_AT, now)
            rows.set_mark(db, _RELIEVED_AT, 0)

    def evaluate(self, now: int, duty: Duty | None = None) -> None:
        """Call it after reconciling. Without `duty` it ends a one-shot pass."""
        with self._store.read() as db:
            gatherer = Gatherer(
                View(db, self._config, now), {i.source: i for i in incidents.load(db, incidents.IS_OPEN)}
            )
            # Until a source has been read again, what was known of it stands.
            undecided = {*duty.unread, *([""] if duty.unread else [])} if duty else set()
            findings = {
                source.name: finding
                for source in self._config.sources
                if source.name not in undecided and (finding := self._judge(gatherer, source, duty))
            }
            quiet = {name: one.since for name, one in gatherer.open.items() if one.kind is AlertKind.SOURCE_QUIET}
            findings = folded(findings, quiet)
            # An outage's drop in coverage belongs to it.
            explained = any(one.kind in LOSSES for one in findings.values())
            if not explained and "" not in undecided and (drop := gatherer.coverage()):
                findings[""] = drop
        with self._store.write() as db:
            IncidentLog(db, self._config, now).reconcile(findings, undecided)
            _leave_mark(db, now, duty)

    def _judge(self, gatherer: Gatherer, source: Source, duty: Duty | None) -> Finding | None:
        view, row = gatherer.view, gatherer.stored[source.name]
        passes = Passes(
            first_seen_at=row.first_seen_at,
            last_at=row.last_pass_at,
            last_success_at=row.last_success_at,
            error=row.error,
            scheduled_since=duty.since if duty else None,
            is_under_way=bool(duty and source.name in duty.busy),
        )
        tracks = self._readers.setdefault(row.id, ActivityReader(row.id)).read(view.db, view.now)
        return judge(gatherer.facts(source, tracks, passes), self._config.alerts, view.now)


def _leave_mark(db: Connection, now: int, duty: Duty | None) -> None:
    if duty:
        rows.set_mark(db, _WATCHED_AT, now)
    elif not rows.get_mark(db, _RELIEVED_AT):
        rows.set_mark(db, _RELIEVED_AT, now)
