"""What is wrong with one source, if anything: a pure function of its facts, the config and the time."""

from collections.abc import Iterator

from collectors.model.times import MINUTE, format_duration
from monitor.alerts import hollow, silence, thresholds, witnesses
from monitor.alerts.facts import Finding, SourceFacts
from monitor.alerts.lost_streams import LostStreams, never_reported
from monitor.alerts.rhythm import expected_by
from monitor.config.alerts import Expect, Thresholds
from monitor.model.incidents import AlertKind
from monitor.model.words import moment

# A service tries again before it pages: twice more, or for this long.
_RETRY_FOR = 5 * MINUTE
_RETRIES = 2
_LATE_PASS = 5 * MINUTE


def judge(facts: SourceFacts, limits: Thresholds, now: int) -> list[Finding]:
    """Gives the first finding of each cause. A source that cannot be read has no other."""
    if failing := [*_failing_passes(facts, now), *_missed_passes(facts, now)]:
        return failing[:1]
    found: dict[AlertKind, Finding] = {}
    for finding in _findings(facts, limits, now):
        found.setdefault(finding.kind.cause, finding)
    return list(found.values())


def _findings(facts: SourceFacts, limits: Thresholds, now: int) -> Iterator[Finding]:
    failures = list(thresholds.parse_failures(facts, limits))
    losses = [*LostStreams(facts).findings(), *never_reported(facts), *hollow.hollow(facts)]
    yield from losses
    # A source whose latest records all failed is not quiet, only unreadable.
    is_unreadable = failures and facts.subjects and facts.failures.last_at >= facts.subjects[0].track.last_at
    if not (losses or is_unreadable):
        yield from silence.quiet(facts, now)
    # Records that cannot be read are the cause of a loss, and no second incident.
    if not losses or AlertKind.PARSE_FAILURES_HIGH in facts.open:
        yield from failures
    yield from witnesses.faults(facts, now)
    # Records whose times are behind seem to come late.
    if not facts.clock_offset:
        yield from thresholds.latency(facts, limits, now)


def _failing_passes(facts: SourceFacts, now: int) -> Iterator[Finding]:
    passes, source = facts.passes, facts.source
    if not passes.error:
        return
    since = passes.last_success_at or passes.first_seen_at
    if passes.scheduled_since is not None and AlertKind.COLLECTOR_FAILING not in facts.open:
        first_failure = max(_next_pass(facts, since) if passes.last_success_at else since, passes.scheduled_since)
        if now < first_failure + min(_RETRIES * source.every, _RETRY_FOR):
            return
    when = f"has not been read since {moment(since)}" if passes.last_success_at else "has never been read"
    yield Finding(kind=AlertKind.COLLECTOR_FAILING, since=since, evidence=f"{source.name} {when}: {passes.error}")


def _missed_passes(facts: SourceFacts, now: int) -> Iterator[Finding]:
    passes = facts.passes
    if passes.scheduled_since is None or passes.is_under_way:
        return
    since = max(passes.last_at or 0, passes.scheduled_since)
    if now > _next_pass(facts, since) + _LATE_PASS:
        evidence = f"{facts.source.name} has had no pass since {moment(since)}, for {format_duration(now - since)}"
        yield Finding(kind=AlertKind.COLLECTOR_FAILING, since=since, evidence=evidence)


def _next_pass(facts: SourceFacts, after: int) -> int:
    source = facts.source
    return expected_by(Expect(source.every, source.cron), after, source.format.settings.timezone) or 2**62
