"""Records that still arrive and no longer name writes, where no witness shows the writes."""

from collections.abc import Iterator
from itertools import groupby

from collectors.model.facts import Method
from collectors.model.times import HOUR
from monitor.alerts.facts import ENOUGH, Finding, SourceFacts, Subject
from monitor.alerts.silence import who, worst
from monitor.model.incidents import AlertKind
from monitor.model.words import moment

# Without a witness, a fault must show in this many records, or in `ENOUGH` different hours.
_MANY_RECORDS = 10
# A track whose hours held writes this often is no mere reader.
_WRITER_SHARE = 0.9

# A complaint is when it began, and what is wrong.
_Complaint = tuple[int, str]


def hollow(facts: SourceFacts) -> Iterator[Finding]:
    findings = []
    for subject in facts.subjects if facts.source.method is Method.HOOK else ():
        if complaint := _endless_runs(subject) or _runs_without_outputs(subject):
            since, what = complaint
            findings.append(
                Finding(
                    kind=AlertKind.LINEAGE_HOLLOW,
                    since=since,
                    evidence=f"{who(facts, subject)} still sends records, but {what}",
                    producer=subject.track.producer,
                )
            )
    return worst(findings)


def _endless_runs(subject: Subject) -> _Complaint | None:
    track = subject.track
    start = max(track.ended_at, subject.excused_until)
    hours = [pulse for pulse in track.after(start) if pulse.started_at > start]
    if len(hours) < ENOUGH and (len(hours) < 2 or sum(pulse.records for pulse in hours) < _MANY_RECORDS):
        return None
    before = track.hours[: -len(track.after(start))]
    streaks = (len(list(run)) for ended, run in groupby(before, lambda pulse: bool(pulse.ended_at)) if not ended)
    if subject.settled_at - hours[0].started_at < max(ENOUGH, 2 * (max(streaks, default=0) + 1)) * HOUR:
        return None
    since = track.ended_at or hours[0].first_at
    return since, f"runs only start: none has ended since {moment(since)}"


def _runs_without_outputs(subject: Subject) -> _Complaint | None:
    track = subject.track
    start = max(track.wrote_at, subject.excused_until)
    hours = [pulse for pulse in track.after(start) if start < pulse.succeeded_at <= subject.settled_at]
    if len(hours) <= ENOUGH:
        return None
    before = [bool(pulse.wrote_at) for pulse in track.hours if 0 < pulse.succeeded_at <= track.wrote_at]
    longest = max((len(list(run)) for wrote, run in groupby(before) if not wrote), default=0)
    if len(before) < 24 or sum(before) < _WRITER_SHARE * len(before) or len(hours) <= ENOUGH + 2 * longest:
        return None
    return track.wrote_at, f"none has named an output since {moment(track.wrote_at)}, though nearly all used to"
