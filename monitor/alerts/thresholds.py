"""Rates that have crossed a line. An open incident ends only well back from it, so that it does not flap."""

from collections.abc import Collection, Iterator, Sequence

from collectors.model.times import DAY, HOUR, format_duration
from monitor.alerts.facts import Finding, SourceFacts
from monitor.config.alerts import Thresholds
from monitor.model.activity import HourlyActivity
from monitor.model.incidents import AlertKind
from monitor.model.words import counted, moment
from monitor.queries.ratio import Ratio

# Fewer tables than this come and go in ordinary life.
_FEWEST_TABLES = 5
# So does less than this share of the tables that count.
_SHRINKAGE = 0.25


def failure_limit(open_kinds: Collection[AlertKind], own: float | None, limits: Thresholds) -> float:
    limit = own or limits.max_failure_rate
    return limit / 2 if AlertKind.PARSE_FAILURES_HIGH in open_kinds else limit


def parse_failures(facts: SourceFacts, limits: Thresholds) -> Iterator[Finding]:
    recent = facts.failures
    limit = failure_limit(facts.open, facts.source.alerts.max_failure_rate, limits)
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
    """Holds table coverage, and the number of tables that count, against the best of their earlier days."""
    readings = [one for one in earlier if one.total]
    if not readings:
        return None
    easing = 2 if is_open else 1
    best, largest = max(readings, key=lambda one: one.share or 0), max(readings, key=lambda one: one.total)
    drop, lost = (best.share or 0) - (present.share or 0), (present.total - present.part) - (best.total - best.part)
    if drop >= limits.max_coverage_drop / easing and lost >= _FEWEST_TABLES / easing:
        evidence = f"table coverage is {present}, down from {best} before {moment(since)}"
    elif largest.total - present.total >= max(_FEWEST_TABLES, largest.total * _SHRINKAGE) / easing:
        evidence = f"table coverage is {present}, and counts fewer tables than the {largest} before {moment(since)}"
    else:
        return None
    return Finding(kind=AlertKind.COVERAGE_DROPPED, since=since, evidence=evidence)
