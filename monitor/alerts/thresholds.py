"""Rates that have crossed a line. An open incident ends only well back from it, so that it does not flap."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from collectors.model.times import DAY, HOUR, format_duration
from monitor.alerts.facts import Finding, SourceFacts
from monitor.config.alerts import Thresholds
from monitor.model.activity import HourlyActivity
from monitor.model.incidents import AlertKind
from monitor.queries.figures import Ratio
from monitor.reconcile.words import counted, moment

# Fewer tables than this come and go in ordinary life.
_FEWEST_TABLES = 5


def failure_limit(open_kind: AlertKind | None, own: float | None, limits: Thresholds) -> float:
    limit = own or limits.max_failure_rate
    return limit / 2 if open_kind is AlertKind.PARSE_FAILURES_HIGH else limit


def parse_failures(facts: SourceFacts, limits: Thresholds) -> Iterator[Finding]:
    recent = facts.failures
    limit = failure_limit(facts.open_kind, facts.source.alerts.max_failure_rate, limits)
    if recent.records >= limits.min_records and recent.failed > limit * recent.records:
        rate = Ratio(min(recent.failed, recent.records), recent.records)
        which = "latest records" if facts.subjects else "statements"
        evidence = f"{facts.source.name} could not read {rate} of its {which}, most often: {recent.commonest}"
        yield Finding(kind=AlertKind.PARSE_FAILURES_HIGH, since=recent.first_at, evidence=evidence)


def latency(facts: SourceFacts, limits: Thresholds, now: int) -> Iterator[Finding]:
    source = facts.source
    for subject in facts.subjects:
        track = subject.track
        limit = source.alerts.max_latency or limits.max_latency or max(HOUR, source.settle, track.usual_delay)
        late: list[HourlyActivity] = []
        for pulse in reversed(track.hours):
            if pulse.least_delay is None and not pulse.ended_at:
                continue
            if (pulse.least_delay or 0) <= limit or pulse.stored_at < now - DAY:
                break
            late.append(pulse)
        records = sum(pulse.records for pulse in late)
        # What came all at once was a backlog, and is over.
        if records >= limits.min_records and late[0].stored_at - min(p.stored_at for p in late) >= HOUR // 4:
            delay = format_duration(min(pulse.least_delay or 0 for pulse in late))
            who = source.name if subject.is_whole else f"{source.name} (producer {track.producer})"
            yield Finding(
                kind=AlertKind.LATENCY_HIGH,
                since=late[-1].first_at,
                evidence=f"the last {counted(records, 'record')} of {who} all came {delay} or more late; "
                f"the limit is {format_duration(limit)}",
                producer=track.producer,
            )


def coverage(present: Ratio, earlier: Sequence[Ratio], since: int, limits: Thresholds, is_open: bool) -> Finding | None:
    """Holds table coverage against the middle one of its earlier readings."""
    readings = sorted((one for one in earlier if one.total), key=lambda one: one.share or 0)
    if not readings or present.share is None:
        return None
    usual = readings[median_low(range(len(readings)))]
    drop, lost = (usual.share or 0) - present.share, (present.total - present.part) - (usual.total - usual.part)
    easing = 2 if is_open else 1
    if drop < limits.max_coverage_drop / easing or lost < _FEWEST_TABLES / easing:
        return None
    evidence = f"table coverage is {present}, down from {usual} before {moment(since)}"
    return Finding(kind=AlertKind.COVERAGE_DROPPED, since=since, evidence=evidence)
