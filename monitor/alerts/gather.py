"""Gathers what judging needs, and works out what earlier incidents already account for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import select

from collectors.model.facts import Method
from collectors.model.times import DAY, HOUR
from monitor.alerts import thresholds
from monitor.alerts.facts import Failures, Finding, Passes, SourceFacts, Subject
from monitor.alerts.rhythm import Span
from monitor.alerts.silence import TOGETHER
from monitor.alerts.stored_facts import EvidenceReader
from monitor.config import Source
from monitor.model.activity import KEPT_FOR, WHOLE, ActivitySeries
from monitor.model.incidents import LOSSES, OUTAGES, AlertKind, Incident
from monitor.queries import alerts, trends
from monitor.queries.figures import Ratio
from monitor.queries.view import View
from monitor.reconcile.results import Verdict
from monitor.store import schema
from monitor.store.schema.alerts import incidents
from monitor.store.schema.history import hourly_figures

_REPORT_RUNS = (Method.HOOK, Method.LOG)
_READINGS_COMPARED = 24


@dataclass
class Gatherer:
    """Serves one look at the store."""

    view: View
    # By source.
    open: Mapping[str, Incident]

    @cached_property
    def stored(self) -> dict[str, Any]:
        return {row.name: row for row in self.view.db.execute(select(schema.sources))}

    @cached_property
    def _sources(self) -> dict[int, Source]:
        return {self.stored[source.name].id: source for source in self.view.config.sources}

    @cached_property
    def _past(self) -> Sequence[Any]:
        table = incidents
        query = select(table.c.source, table.c.producer, table.c.kind, table.c.since, table.c.resolved_at)
        return self.view.db.execute(
            query.where(table.c.resolved_at.between(self.view.now - KEPT_FOR, self.view.now))
        ).all()

    def facts(self, source: Source, tracks: Mapping[str, ActivitySeries], passes: Passes) -> SourceFacts:
        row, incident = self.stored[source.name], self.open.get(source.name)
        open_kind = incident.kind if incident else None
        reader = EvidenceReader(self.view.db, row.id, self._sources)
        if source.method not in _REPORT_RUNS:
            failures = reader.failures_among(row.records) if row.failures else Failures()
            return SourceFacts(source=source, passes=passes, failures=failures, open_kind=open_kind)

        # What is pushed while linemon is down is lost through no fault of the source.
        deaf = alerts.blind_stretches(self.view, self.view.now - KEPT_FOR, self.view.now) if source.is_pushed else []
        outages = [
            (one.since, one.resolved_at) for one in self._past if one.source == source.name and one.kind in LOSSES
        ]
        recovered_at = self.view.now if open_kind in LOSSES else max((end for _, end in outages), default=0)
        limits = self.view.config.alerts
        limit = thresholds.failure_limit(open_kind, source.alerts.max_failure_rate, limits)
        others = [self.stored[other.name] for other in self._sources.values() if _can_witness(other, source)]
        awaits_files, installed = not (tracks[WHOLE].last_at or source.is_pushed), row.first_seen_at
        return SourceFacts(
            source=source,
            passes=passes,
            subjects=self._subjects(source, tracks, reader, deaf) if row.last_success_at else [],
            failures=reader.recent_failures(row, recovered_at, self.view.now, limits.min_records, limit),
            outages=(*outages, *deaf),
            has_witness=any(one.records for one in others),
            lacks_history=awaits_files
            and reader.others_saw_writes(installed - self.view.config.window, installed - HOUR),
            open_kind=open_kind,
        )

    def _subjects(
        self, source: Source, tracks: Mapping[str, ActivitySeries], reader: EvidenceReader, deaf: list[Span]
    ) -> list[Subject]:
        now, incident = self.view.now, self.open.get(source.name)
        # A source is blamed only for what its last good pass should have found.
        read_at = min(now, self.stored[source.name].last_success_at)
        delays = {name: track.usual_delay for name, track in tracks.items() if name != WHOLE and track.last_at}
        delays[WHOLE] = min(delays.values(), default=tracks[WHOLE].usual_delay)
        settled = {name: read_at - max(source.settle, delay) for name, delay in delays.items()}
        last_misses = reader.last_misses(min(tracks[name].wrote_at for name in settled))
        # An open incident is not closed by a restart, only by the source.
        deaf_until = max((end for _, end in deaf if not incident or end <= incident.opened_at), default=0)

        subjects = []
        for name in sorted(settled):
            track = tracks[name]
            excused = max(deaf_until, 0 if name == WHOLE else self._resumed_at(source, tracks[WHOLE]))
            after = max(track.wrote_at, excused)
            has_misses = last_misses.get(name, 0) > after
            subjects.append(
                Subject(
                    track,
                    settled[name],
                    max(excused, self._jobs_resumed_at(source, track)),
                    reader.missed(track, after, settled, only_current=not incident) if has_misses else [],
                    reader.thinned(track, excused, settled[name]),
                )
            )
        return subjects

    def _resumed_at(self, source: Source, whole: ActivitySeries) -> int:
        """When the whole source last came back. Its slower producers have had no chance to show that they did too."""
        incident = self.open.get(source.name)
        if incident and incident.kind in OUTAGES and not incident.producer and whole.last_at > incident.since:
            return self.view.now
        mine = (one for one in self._past if one.source == source.name and not one.producer and one.kind in OUTAGES)
        return max((one.resolved_at for one in mine), default=0)

    def _jobs_resumed_at(self, source: Source, track: ActivitySeries) -> int:
        """The end of another source's quiet spell, in which this one was quiet too."""
        spells = (one for one in self._past if one.kind == AlertKind.SOURCE_QUIET and one.source != source.name)
        ends = (one.resolved_at for one in spells if track.last_at <= one.since + TOGETHER)
        return 0 if source.name in self.open else max(ends, default=0)

    def coverage(self) -> Finding | None:
        """Readings from before an outage's end, a new source or the first day are nothing to compare with."""
        view, incident = self.view, self.open.get("")
        configured = [self.stored[source.name] for source in self._sources.values()]
        events = [self.stored[s.name].first_event_at for s in self._sources.values() if s.method in _REPORT_RUNS]
        start = max(
            *(row.caught_up_at or view.now for row in configured),
            *(one.resolved_at for one in self._past if one.kind in LOSSES),
            min(filter(None, events), default=0) + DAY,
        )
        since = incident.since if incident else view.now
        hour = hourly_figures.c.hour
        query = select(hourly_figures.c.covered, hourly_figures.c.total).where(
            hour >= max(start, view.now - view.config.window) // HOUR, hour < since // HOUR
        )
        earlier = [Ratio(*row) for row in view.db.execute(query.order_by(hour.desc()).limit(_READINGS_COMPARED))]
        if not earlier:
            return None
        present = trends.reading(view)
        finding = thresholds.coverage(
            Ratio(present.covered, present.total), earlier, since, view.config.alerts, is_open=bool(incident)
        )
        if finding:
            results = schema.results
            uncovered = results.c.severity == list(Verdict).index(Verdict.UNCOVERED)
            finding.tables = tuple(view.db.scalars(select(results.c.name).where(uncovered)))
        return finding


def _can_witness(other: Source, source: Source) -> bool:
    return other.method is not source.method and other.method in (*_REPORT_RUNS, Method.INVENTORY)
