"""What is wrong with one source, if anything: a pure function of its facts, the config and the time."""

from collections.abc import Iterator

from collectors.model.times import MINUTE, format_duration
from monitor.alerts import hollow, silence, thresholds
from monitor.alerts.facts import Finding, SourceFacts
from monitor.alerts.rhythm import expected_by
from monitor.config.alerts import Expect, Thresholds
from monitor.model.incidents import AlertKind
from monitor.reconcile.words import moment

# A service tries again before it pages: twice more, or for this long.
_RETRY_FOR = 5 * MINUTE
_RETRIES = 2
_LATE_PASS = 5 * MINUTE


def judge(facts: SourceFacts, limits: Thresholds, now: int) -> Finding | None:
    """The first finding that fits, as the later ones tend to follow from it."""
    return next(_findings(facts, limits, now), None)


def _findings(facts: SourceFacts, limits: Thresholds, now: int) -> Iterator[Finding]:
    yield from _failing_passes(facts, now)
    yield from _missed_passes(facts, now)
    yield from silence.stopped(facts)
    yield from hollow.hollow(facts)
    failures = list(thresholds.parse_failures(facts, limits))
    # A source whose latest records all failed is not quiet, only unreadable.
    if not facts.subjects or facts.failures.last_at >= facts.subjects[0].track.last_at:
        yield from failures
    yield from silence.quiet(facts, now)
    yield from failures
    yield from thresholds.latency(facts, limits, now)


def _failing_passes(facts: SourceFacts, now: int) -> Iterator[Finding]:
    passes, source = facts.passes, facts.source
    if not passes.error:
        return
    since = passes.last_success_at or passes.first_seen_at
    if passes.scheduled_since is not None and facts.open_kind is not AlertKind.COLLECTOR_FAILING:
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
