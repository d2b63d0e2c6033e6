"""Judges every source, and brings the stored incidents into line. For the holder of the leader lock."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from collectors.model.facts import Method
from collectors.model.times import MINUTE
from monitor.alerts.facts import Finding, Passes, SourceFacts
from monitor.alerts.gather import Gatherer
from monitor.alerts.impact import with_impact
from monitor.alerts.judge import judge
from monitor.alerts.lifecycle import IncidentLog
from monitor.alerts.silence import folded
from monitor.config import Config, Source
from monitor.model.incidents import OUTAGES, AlertKind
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
            gatherer = Gatherer(View(db, self._config, now), incidents.load(db, incidents.IS_OPEN))
            # Until a source has been read again, what was known of it stands.
            undecided = {*duty.unread, *([""] if duty.unread else [])} if duty else set()
            findings = {
                source.name: judge(self.facts_of(gatherer, source, duty), self._config.alerts, now)
                for source in self._config.sources
                if source.name not in undecided
            }
            self._fold_quiet(findings, gatherer)
            # An outage's drop in coverage belongs to it.
            explained = any(
                one.kind in OUTAGES and one.severity != "warning" for each in findings.values() for one in each
            )
            if not explained and "" not in undecided and (drop := gatherer.coverage()):
                findings[""] = [drop]
            _add_impacts(findings, gatherer)
        with self._store.write() as db:
            IncidentLog(db, self._config, now).reconcile(findings, undecided)
            _leave_mark(db, now, duty)

    def _fold_quiet(self, findings: dict[str, list[Finding]], gatherer: Gatherer) -> None:
        reporting = {source.name for source in self._config.sources if source.method in (Method.HOOK, Method.LOG)}
        outages = {name: one for name in reporting for one in findings.get(name, ()) if one.kind in OUTAGES}
        quiet = {one.source: one.since for one in gatherer.incidents if one.kind is AlertKind.SOURCE_QUIET}
        kept = folded(outages, {name: since for name, since in quiet.items() if name in reporting})
        for name, finding in outages.items():
            findings[name].remove(finding)
            findings[name] += [kept[name]] if name in kept else []

    def facts_of(self, gatherer: Gatherer, source: Source, duty: Duty | None = None) -> SourceFacts:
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
        return gatherer.facts(source, tracks, passes)


def _add_impacts(findings: dict[str, list[Finding]], gatherer: Gatherer) -> None:
    sources = {source.name: source for source in gatherer.view.config.sources}
    before = {(one.source, one.kind.cause): one for one in gatherer.incidents}
    for name, each in findings.items():
        each[:] = (
            with_impact(gatherer.view, sources.get(name), one, before.get((name, one.kind.cause))) for one in each
        )


def _leave_mark(db: Connection, now: int, duty: Duty | None) -> None:
    if duty:
        rows.set_mark(db, _WATCHED_AT, now)
    elif not rows.get_mark(db, _RELIEVED_AT):
        rows.set_mark(db, _RELIEVED_AT, now)
