"""Silence that no witness explains, in which the jobs themselves may have stopped."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from collectors.model.times import DAY, HOUR
from monitor.alerts.facts import Finding, SourceFacts, Subject
from monitor.alerts.rhythm import SHORTEST_SILENCE, expected_by, rhythm_of
from monitor.model.incidents import AlertKind
from monitor.model.words import listed, moment

# Sources that fall silent this close together have one cause.
TOGETHER = 3 * HOUR

_FIRST_DELIVERY_WITHIN = DAY
# A producer needs this much history to be missed, and is taken to be retired after as long a silence.
_PRODUCER_MEMORY = 7 * DAY


def who(facts: SourceFacts, subject: Subject) -> str:
    return facts.source.name if subject.is_whole else f"{facts.source.name} (producer {subject.track.producer})"


def worst(findings: list[Finding]) -> Iterator[Finding]:
    """One for all: the whole source's, or else the producer's that began first."""
    if findings:
        first, *others = sorted(findings, key=lambda one: (bool(one.producer), one.since, one.producer))
        if first.producer and others:
            tables = (*first.tables, *(table for other in others for table in other.tables))
            evidence = f"{first.evidence}; likewise {listed(other.producer for other in others)}"
            first = replace(first, evidence=evidence, tables=tables)
        yield first


def quiet(facts: SourceFacts, now: int) -> Iterator[Finding]:
    if facts.subjects and not facts.subjects[0].track.last_at:
        return _never_delivered(facts, now)
    findings = []
    for subject in facts.subjects:
        # Misses that are too few for a sampled source still show that the jobs run.
        shows_work = facts.source.sample_rate < 1 and any(one.stream.missed for one in facts.streams.troubled)
        overdue_at = None if shows_work else overdue_time(facts, subject)
        if overdue_at and (subject.is_whole or _is_missed(facts, subject, overdue_at, now)):
            track = subject.track
            rhythm = "its `expect`" if subject.is_whole and facts.source.alerts.expect else "its usual rhythm"
            evidence = f"{who(facts, subject)} silent since {moment(track.last_at)}, beyond {rhythm}"
            findings.append(
                Finding(
                    kind=AlertKind.SOURCE_QUIET,
                    since=track.last_at,
                    evidence=f"{evidence}; no witness shows work, so the jobs may have stopped",
                    producer=track.producer,
                    overdue_at=overdue_at,
                )
            )
    return worst(findings)


def _never_delivered(facts: SourceFacts, now: int) -> Iterator[Finding]:
    source, (whole, *_) = facts.source, facts.subjects
    since = max(facts.passes.first_seen_at, whole.excused_until)
    overdue_at: int | None = since + _FIRST_DELIVERY_WITHIN
    if source.alerts.expect:
        overdue_at = expected_by(source.alerts.expect, since, source.format.settings.timezone)
    elif facts.lacks_history:
        overdue_at = facts.passes.first_seen_at
    if overdue_at is not None and now >= overdue_at:
        since = facts.passes.first_seen_at
        evidence = f"{source.name} has never delivered a record; it has been read since {moment(since)}"
        yield Finding(kind=AlertKind.SOURCE_QUIET, since=since, evidence=evidence, overdue_at=overdue_at)


def overdue_time(facts: SourceFacts, subject: Subject) -> int | None:
    """When its silence became too long, if it has."""
    track, expect, zone = subject.track, facts.source.alerts.expect, facts.source.format.settings.timezone
    start = max(track.last_at, subject.excused_until)
    if not track.last_at:
        return None
    if expect:
        overdue_at = expected_by(expect, start, zone)
        # It speaks of the source; of a producer it says only that no shorter silence is wrong.
        if overdue_at is None or overdue_at > subject.settled_at:
            return None
        if subject.is_whole:
            return overdue_at
    if subject.settled_at - start < SHORTEST_SILENCE:
        return None
    overdue_at = rhythm_of(track, zone, facts.outages).overdue_at(start)
    return overdue_at if overdue_at is not None and overdue_at <= subject.settled_at else None


def _is_missed(facts: SourceFacts, subject: Subject, overdue_at: int, now: int) -> bool:
    """Producers come and go, so only a steady one counts, and only if no new one took its place."""
    track = subject.track
    if track.last_at - track.first_at < _PRODUCER_MEMORY or now > overdue_at + _PRODUCER_MEMORY:
        return False
    if any(other.track.first_at > track.last_at - HOUR for other in facts.subjects):
        return False
    missed_by = rhythm_of(track, facts.source.format.settings.timezone, facts.outages).missed_by(track.last_at)
    # Where a witness would tell if lineage were lost, the end of a nightly job is no news.
    return missed_by is not None and (not facts.has_witness or missed_by - track.last_at < DAY)


def folded(findings: Mapping[str, Finding], open_since: Mapping[str, int]) -> dict[str, Finding]:
    """When the jobs stop, all their sources fall quiet. The first to be noticed speaks for the others.

    `open_since` has the sources with an open incident of this kind. One that has just come back still speaks, as
    the others are about to.
    """
    quiet_ones = {name: one for name, one in findings.items() if one.kind is AlertKind.SOURCE_QUIET}
    leads = {name: since for name, since in open_since.items() if name in quiet_ones or name not in findings}
    result, followers = dict(findings), defaultdict(list)
    for name in sorted(quiet_ones.keys() - leads.keys(), key=lambda name: (quiet_ones[name].overdue_at, name)):
        one = quiet_ones[name]
        if lead := next((lead for lead, since in leads.items() if one.since - TOGETHER <= since <= one.overdue_at), ""):
            followers[lead].append(name)
            del result[name]
        else:
            leads[name] = one.since
    for lead in followers.keys() & result.keys():
        result[lead] = replace(result[lead], evidence=f"{result[lead].evidence}; also quiet: {listed(followers[lead])}")
    return result
