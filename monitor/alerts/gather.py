"""Gathers what judging needs, and works out what earlier incidents already account for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import select

from collectors.model.facts import Method
from collectors.model.times import DAY, HOUR
from monitor.alerts import thresholds
from monitor.alerts.facts import Failures, Finding, Passes, SourceFacts, Streams, Subject, Unreported
from monitor.alerts.rhythm import Span
from monitor.alerts.silence import TOGETHER
from monitor.alerts.stored_facts import EvidenceReader
from monitor.alerts.stored_streams import StreamReader
from monitor.config import Source
from monitor.config.alerts import Expect
from monitor.model.activity import KEPT_FOR, WHOLE, ActivitySeries
from monitor.model.incidents import LOSSES, OUTAGES, AlertKind, Incident
from monitor.queries import alerts, trends
from monitor.queries.ratio import Ratio
from monitor.queries.view import View
from monitor.reconcile.results import Verdict
from monitor.store import clock_offsets, losses, schema
from monitor.store.schema.alerts import incidents
from monitor.store.schema.history import hourly_figures

_REPORT_RUNS = (Method.HOOK, Method.LOG)
# Coverage is held against its best day in this long.
_HIGH_WATER_SPAN = 60 * DAY


@dataclass
class Gatherer:
    """Serves one look at the store."""

    view: View
    incidents: Sequence[Incident]

    def open_on(self, source: str) -> dict[AlertKind, Incident]:
        return {one.kind: one for one in self.incidents if one.source == source}

    def stream_reader(self, source: Source) -> StreamReader:
        alive_at = {name: min(row.last_event_at or 0, self.view.now) for name, row in self.stored.items()}
        return StreamReader(self.view, source.name, alive_at)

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
        view, row, opened = self.view, self.stored[source.name], self.open_on(source.name)
        reader = EvidenceReader(view.db, row.id, self._sources)
        offset = clock_offsets.load(view.db, row.id)
        if source.method not in _REPORT_RUNS:
            can_freeze = source.method is Method.INVENTORY and row.last_success_at and source.alerts.expect != Expect()
            return SourceFacts(
                source=source,
                passes=passes,
                failures=reader.failures_among(row.records) if row.failures else Failures(),
                clock_offset=offset,
                held_losses=losses.unexplained(view.db, row.id),
                frozen=reader.frozen(min(view.now, row.last_success_at)) if can_freeze else None,
                open=opened,
            )
        deaf = alerts.blind_stretches(view, view.now - KEPT_FOR, view.now) if source.is_pushed else []
        outages = [
            (one.since, one.resolved_at) for one in self._past if one.source == source.name and one.kind in LOSSES
        ]
        is_out = not opened.keys().isdisjoint(LOSSES) and AlertKind.PARSE_FAILURES_HIGH not in opened
        recovered_at = view.now if is_out else max((end for _, end in outages), default=0)
        limits = view.config.alerts
        limit = thresholds.failure_limit(opened, source.alerts.max_failure_rate, limits)
        others = [self.stored[other.name] for other in self._sources.values() if _can_witness(other, source)]
        awaits_files, installed = not (tracks[WHOLE].last_at or source.is_pushed), row.first_seen_at
        subjects = self._subjects(source, tracks, deaf, offset) if row.last_success_at else []
        in_incident = {id for one in opened.values() for id in one.extent.streams}
        has_no_streams = subjects and not tracks[WHOLE].wrote_at
        return SourceFacts(
            source=source,
            passes=passes,
            subjects=subjects,
            streams=self.stream_reader(source).troubled(in_incident) if subjects else Streams(),
            unreported=reader.unreported(subjects[0].excused_until, subjects[0].settled_at)
            if has_no_streams
            else Unreported(),
            failures=reader.recent_failures(row, recovered_at, view.now, limits.min_records, limit),
            outages=(*outages, *deaf),
            deaf=tuple(deaf),
            clock_offset=offset,
            has_witness=any(one.records for one in others),
            lacks_history=awaits_files and reader.others_saw_writes(installed - view.config.window, installed - HOUR),
            open=opened,
        )

    def _subjects(
        self, source: Source, tracks: Mapping[str, ActivitySeries], deaf: list[Span], offset: int
    ) -> list[Subject]:
        incident = self._outage_of(source)
        # A source is blamed only for what its last good pass should have found.
        read_at = min(self.view.now, self.stored[source.name].last_success_at) + min(offset, 0)
        delays = {name: track.usual_delay for name, track in tracks.items() if name != WHOLE and track.last_at}
        delays[WHOLE] = min(delays.values(), default=tracks[WHOLE].usual_delay)
        # An open incident is not closed by a restart, only by the source.
        deaf_until = max((end for _, end in deaf if not incident or end <= incident.opened_at), default=0)
        subjects = []
        for name, delay in sorted(delays.items()):
            resumed_at = 0 if name == WHOLE else self._resumed_at(source, tracks[WHOLE])
            excused = max(deaf_until, resumed_at, self._jobs_resumed_at(source, tracks[name]))
            subjects.append(Subject(tracks[name], read_at - max(source.settle, delay), excused))
        return subjects

    def _outage_of(self, source: Source) -> Incident | None:
        return next((one for one in self.open_on(source.name).values() if one.kind in OUTAGES), None)

    def _resumed_at(self, source: Source, whole: ActivitySeries) -> int:
        """When the whole source last came back. Its slower producers have had no chance to show that they did too."""
        incident = self._outage_of(source)
        if incident and not incident.producer and whole.last_at > incident.since:
            return self.view.now
        mine = (one for one in self._past if one.source == source.name and not one.producer and one.kind in OUTAGES)
        return max((one.resolved_at for one in mine), default=0)

    def _jobs_resumed_at(self, source: Source, track: ActivitySeries) -> int:
        """The end of another source's quiet spell, in which this one was quiet too."""
        spells = (one for one in self._past if one.kind == AlertKind.SOURCE_QUIET and one.source != source.name)
        ends = (one.resolved_at for one in spells if track.last_at <= one.since + TOGETHER)
        return 0 if self._outage_of(source) else max(ends, default=0)

    def coverage(self) -> Finding | None:
        """Readings from before an outage's end, a new source or the first day are nothing to compare with."""
        view, incident = self.view, self.open_on("").get(AlertKind.COVERAGE_DROPPED)
        configured = [self.stored[source.name] for source in self._sources.values()]
        events = [self.stored[s.name].first_event_at for s in self._sources.values() if s.method in _REPORT_RUNS]
        start = max(
            *(row.caught_up_at or view.now for row in configured),
            *(one.resolved_at for one in self._past if one.kind in LOSSES),
            # A loss that was held back has its own incident, and a person has accepted it once that ends.
            *(
                one.resolved_at or view.now
                for one in (*self._past, *self.incidents)
                if one.source and one.kind == AlertKind.COVERAGE_DROPPED
            ),
            min(filter(None, events), default=0) + DAY,
        )
        since = incident.since if incident else view.now
        hour = hourly_figures.c.hour
        query = select(hour, hourly_figures.c.covered, hourly_figures.c.total)
        days: dict[int, list[Ratio]] = defaultdict(list)
        for at, *ratio in view.db.execute(
            query.where(hour.between(max(start, since - _HIGH_WATER_SPAN) // HOUR, since // HOUR - 1))
        ):
            days[at * HOUR // DAY].append(Ratio(*ratio))
        # A day counts by its middle reading, so that one odd hour sets no mark.
        earlier = [
            sorted(each, key=lambda one: (one.share or 0, one.total))[(len(each) - 1) // 2] for each in days.values()
        ]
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
