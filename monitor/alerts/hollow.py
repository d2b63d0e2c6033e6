"""Records that still arrive, and no longer say what they used to."""

from collections.abc import Iterator
from itertools import groupby

from collectors.model.facts import Method
from collectors.model.times import HOUR
from monitor.alerts.facts import ENOUGH, Finding, SourceFacts, Subject
from monitor.alerts.silence import concerns, proof, still_sends, testimony, who, worst
from monitor.model.incidents import AlertKind
from monitor.reconcile.words import counted, moment

# Without a witness, a fault must show in this many records, or in `ENOUGH` different hours.
_MANY_RECORDS = 10
# A track whose hours held writes this often is no mere reader.
_WRITER_SHARE = 0.9

# (since, what is wrong, tables)
_Complaint = tuple[int, str, tuple[str, ...]]


def hollow(facts: SourceFacts) -> Iterator[Finding]:
    findings = []
    for subject in facts.subjects:
        complaint = _unreported_writes(facts, subject) or _thinned_writes(subject)
        if not complaint and facts.source.method is Method.HOOK:
            complaint = _endless_runs(subject) or _runs_without_outputs(subject)
        if complaint:
            since, what, tables = complaint
            findings.append(
                Finding(
                    kind=AlertKind.LINEAGE_HOLLOW,
                    since=since,
                    evidence=f"{who(facts, subject)} still sends records, but {what}",
                    producer=subject.track.producer,
                    tables=tables,
                )
            )
    return worst(findings)


def _unreported_writes(facts: SourceFacts, subject: Subject) -> _Complaint | None:
    track, missed = subject.track, proof(facts, subject)
    # A live source that lacks only tables which it never had has gaps.
    if not missed or not still_sends(subject, missed) or (track.wrote_at and not any(m.is_known for m in missed)):
        return None
    first = min(one.first_at for one in missed)
    since = track.wrote_at or first
    what = "no run has ended" if track.ended_at < first else "none has named an output"
    return since, f"{what} since {moment(since)}; {testimony(missed)} since", tuple(one.table for one in missed)


def _thinned_writes(subject: Subject) -> _Complaint | None:
    for lost, last_whole_at in (("inputs", subject.track.fed_at), ("columns", subject.track.traced_at)):
        writes = [one for one in subject.thinned if one.lost == lost]
        if len(writes) >= ENOUGH and concerns(subject, (one.producer for one in writes)):
            since, tables = last_whole_at or min(one.at for one in writes), {one.table for one in writes}
            what = f"its last {counted(len(writes), 'write')} to {counted(len(tables), 'table')} name no {lost}"
            return since, f"{what}, and none has since {moment(since)}", tuple(tables)
    return None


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
    return since, f"runs only start: none has ended since {moment(since)}", ()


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
    return track.wrote_at, f"none has named an output since {moment(track.wrote_at)}, though nearly all used to", ()
