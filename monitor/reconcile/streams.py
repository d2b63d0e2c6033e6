"""Finds a dataset's streams, and sorts each write that a witness saw into reported, pending, missed or foreign."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from collectors.model.facts import Method
from monitor.model.jobs import job_label
from monitor.model.streams import Excuse, Lapse, Stream, Writer
from monitor.reconcile.degradation import degradation_of
from monitor.reconcile.expectation import covering, may_be_running, settles_at
from monitor.reconcile.facts import CLOCK_SKEW, Run, Sender
from monitor.reconcile.history import RunHistory
from monitor.reconcile.matching import MatchedWrite, match
from monitor.reconcile.results import Miss
from monitor.reconcile.schedule import Schedule

# The writer is told by so many of a stream's latest reports, and so many of its lapses are kept.
_REPORTS_COMPARED = 10
_LAPSES_KEPT = 200
# So many streams of one sender to one dataset are followed.
_MOST_STREAMS = 50
_END = attrgetter("ended_at")


@dataclass
class _Reports:
    """One job's reports, with those of the jobs that it took over from."""

    sender: Sender
    job: int
    # Each write comes with the job's own records of it.
    writes: list[tuple[MatchedWrite, list[Run]]] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    known: Writer | None = None

    @property
    def last(self) -> Run:
        return self.writes[-1][1][-1]

    def others(self, matched: MatchedWrite) -> list[Run]:
        return [run for run in matched.runs if run.sender != self.sender]

    def writer(self) -> Writer:
        latest = [self.others(matched) for matched, _ in self.writes[-_REPORTS_COMPARED:]]
        seen = [run for others in latest for run in others]
        if not seen:
            return self.known or Writer()
        # Two senders may meet once by chance, as when a job is moved during a retry.
        met = Counter(
            sender for others in latest for sender in {r.sender for r in others if r.method is self.last.method}
        )
        return Writer(
            users=_distinct(run.user for run in seen if run.user),
            jobs=tuple(sorted({(run.source, run.job) for run in seen})),
            partners=tuple(sorted(sender for sender, times in met.items() if times > 1 or len(latest) == 1)),
        )


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(texts)))


def streams_of(history: RunHistory) -> tuple[list[Stream], list[Miss]]:
    expected = {source.name for source in covering(history.rules, history.facts.name, Method.HOOK, Method.LOG)}
    senders = {run.sender for run in history.writes}
    is_shared = len(senders) > len({source for source, _, _ in senders})
    writes = match(history.writes, by_sender=True) if is_shared else history.matched_writes
    streams, misses = [], []
    for reports in _followed(_joined(_by_job(history, writes, expected))):
        tracker = _Tracker(history, reports, writes)
        if tracker.has_retired or tracker.is_taken_over:
            continue
        stream = tracker.stream()
        # A job that has ended leaves no state behind, unless it is the last of its source.
        if stream.is_troubled or stream.idle_at > history.now.at or tracker.is_sources_last:
            streams.append(stream)
            misses += tracker.misses
    return streams, misses


def _by_job(history: RunHistory, writes: list[MatchedWrite], sources: set[str]) -> list[_Reports]:
    found: dict[tuple[Sender, int], _Reports] = {}
    for matched in writes:
        own = defaultdict(list)
        for run in matched.runs:
            if run.source in sources:
                own[run.sender, run.job].append(run)
        for key, runs in own.items():
            reports = found.setdefault(key, _Reports(*key))
            reports.writes.append((matched, runs))
            reports.ends.append(runs[-1].ended_at)
    known = {((one.source, one.producer, one.engine), one.job): one.writer for one in history.facts.streams}
    repeated: dict[tuple[str, int], list[int]] = defaultdict(list)
    for each in history.facts.repeats:
        repeated[each.source, each.job] += each.ends
    for key, reports in found.items():
        reports.known = known.get(key)
        reports.ends = sorted((*reports.ends, *repeated[reports.sender[0], reports.job]))
    return sorted(found.values(), key=lambda reports: (reports.ends[0], reports.sender, reports.job))


def _joined(jobs: list[_Reports]) -> list[_Reports]:
    """A job that begins where another ended has taken its stream over, as after a rename or a move."""
    streams: list[_Reports] = []
    began = {job.sender: job.ends[0] for job in reversed(jobs)}
    for job in jobs:
        ended = [one for one in streams[-_REPORTS_COMPARED:] if one.ends[-1] + CLOCK_SKEW < job.ends[0]]
        if stream := next((one for one in reversed(ended) if _goes_on_as(one, job, began[job.sender])), None):
            stream.sender, stream.job, stream.known = job.sender, job.job, job.known or stream.known
            stream.writes += job.writes
            stream.ends += job.ends
        else:
            streams.append(job)
    return streams


def _followed(streams: list[_Reports]) -> list[_Reports]:
    """Where each run has a job's name of its own, the latest of them stand for the rest."""
    if len(streams) <= _MOST_STREAMS:
        return streams
    by_sender = defaultdict(list)
    for stream in sorted(streams, key=lambda one: (len(one.ends) > 1, one.ends[-1]), reverse=True):
        by_sender[stream.sender].append(stream)
    kept = {id(stream) for each in by_sender.values() for stream in each[:_MOST_STREAMS]}
    return [stream for stream in streams if id(stream) in kept]


def _goes_on_as(stream: _Reports, job: _Reports, sender_began_at: int) -> bool:
    (source, _, engine), ended_at = stream.sender, stream.ends[-1] + CLOCK_SKEW
    if (source, engine) != (job.last.source, job.last.engine):
        return False
    if stream.sender != job.sender and sender_began_at <= ended_at:
        return False
    ours, theirs = stream.writer(), job.writer()
    if ours.users and theirs.users and set(ours.users).isdisjoint(theirs.users):
        return False
    if not set(ours.jobs).isdisjoint(theirs.jobs):
        return True
    schedule = Schedule(stream.ends)
    if ours.jobs and theirs.jobs:
        return schedule.is_usual(job.ends[0])
    return schedule.is_due(job.ends[0], stream.ends[-1])


class _Tracker:
    """Follows one stream through the writes that came after its last report."""

    def __init__(self, history: RunHistory, reports: _Reports, writes: list[MatchedWrite]) -> None:
        self._history = history
        self._reports = reports
        self._writes = writes
        self._source = history.rules.sources[reports.sender[0]]
        self._writer = reports.writer()
        self._schedule = Schedule(reports.ends)
        self._reported_at = reports.ends[-1]
        self.misses: list[Miss] = []

    @property
    def is_sources_last(self) -> bool:
        last = next((run for run in reversed(self._history.writes) if run.source == self._source.name), None)
        return last is None or last.ended_at <= self._reported_at

    @property
    def has_retired(self) -> bool:
        """A job that was found to have ended, while its source went on, is not blamed for later writes."""
        known = [one.reported_at for one in self._history.facts.streams if one.source == self._source.name]
        return (
            self._reports.known is None and max(known, default=0) > self._reported_at + self._schedule.longest_silence
        )

    @property
    def is_taken_over(self) -> bool:
        """Whether another job, producer or source has reported what would have been its next run."""
        for matched in reversed(self._writes):
            if matched is self._reports.writes[-1][0] or matched.ended_at <= self._reported_at + CLOCK_SKEW:
                return False
            if not self._lacks_report(matched):
                jobs = {(run.source, run.job) for run in matched.runs}
                is_next = self._schedule.is_due(matched.ended_at, self._reported_at)
                if not jobs.isdisjoint(self._writer.jobs) or (is_next and self._schedule.is_usual(matched.ended_at)):
                    return True
        return False

    def _lacks_report(self, matched: MatchedWrite) -> bool:
        """Any sender of its method may stand in for it, other than its partners."""
        return all(run.method is not self._source.method or run.sender in self._writer.partners for run in matched.runs)

    def stream(self) -> Stream:
        source, producer, engine = self._reports.sender
        stream = Stream(
            source=source,
            producer=producer,
            engine=engine,
            job=self._reports.job,
            job_name=job_label(self._reports.last.job_name),
            writer=self._writer,
            reported_at=self._reported_at,
            period=self._schedule.period,
        )
        stream.lost, stream.whole_at, thin = degradation_of(self._history, self._reports.writes)
        stream.degraded = [Lapse(at, self._schedule.is_usual(at)) for at in thin[-_LAPSES_KEPT:]]
        seen_at = self._reported_at
        for matched in self._unreported():
            at = matched.ended_at
            if excuse := self._excuse(matched, stream.missed):
                stream.excused[excuse] = (stream.excused.get(excuse, (0, 0))[0] + 1, at)
                continue
            witness = max(matched.runs, key=lambda run: (run.method is not self._source.method, run.basis)).source
            stream.witnesses = _distinct((*stream.witnesses, witness))
            stream.missed_writes, seen_at = stream.missed_writes + 1, at
            if self._history.in_window(at):
                self.misses.append(Miss(source, producer, at, witness))
            # Until the job has missed its usual time, a burst of writes may be one backfill.
            is_overdue = any(lapse.is_at_usual_time for lapse in stream.missed[:3])
            if not stream.missed or is_overdue or self._schedule.is_due(at, stream.missed[-1].at):
                stream.missed.append(Lapse(at, self._schedule.is_usual(at + self._lag)))
        del stream.missed[:-_LAPSES_KEPT]
        stream.idle_at = seen_at + self._schedule.longest_silence
        return stream

    def _unreported(self) -> list[MatchedWrite]:
        both = (self._writes, self._history.unseen)
        later = (one for each in both for one in each[bisect_right(each, self._reported_at, key=_END) :])
        certain = (matched for matched in later if not all(run.vague for run in matched.runs))
        return sorted(filter(self._lacks_report, certain), key=lambda matched: matched.ended_at)

    @cached_property
    def _lag(self) -> int:
        """This is how long after a write its report usually comes, as a task reports only at its end."""
        lags = [
            own[-1].ended_at - min(run.ended_at for run in matched.runs)
            for matched, own in self._reports.writes[-_REPORTS_COMPARED:]
        ]
        return sorted(lags)[len(lags) // 2]

    def _excuse(self, matched: MatchedWrite, missed: list[Lapse]) -> Excuse | None:
        if excuse := self._foreign(matched, missed):
            return excuse
        # The job's own run may yet come, if this is a write by someone else at about its time.
        wait = max(self._lag * 3 // 2, self._schedule.tolerance if self._schedule.period and not missed else 0)
        due = max(settles_at(self._history, matched, self._source), matched.ended_at + wait)
        is_settled = self._history.now.reached(due) and not may_be_running(self._history, matched, self._source)
        return None if is_settled else Excuse.PENDING

    def _foreign(self, matched: MatchedWrite, missed: list[Lapse]) -> Excuse | None:
        at, writer, schedule = matched.ended_at + self._lag, self._writer, self._schedule
        is_usual = schedule.is_usual(at) and schedule.is_due(at, self._reported_at)
        jobs = {(run.source, run.job) for run in matched.runs}
        is_its_job = not jobs.isdisjoint(writer.jobs)
        users = {run.user for run in matched.runs} - {""}
        if users and writer.users and users.isdisjoint(writer.users) and not (is_its_job and is_usual):
            return Excuse.OTHER_USER
        if not is_its_job:
            if not jobs.isdisjoint(self._strangers) and not (is_usual and matched.runs[0].method is Method.INVENTORY):
                return Excuse.OTHER_JOB
            # It may be the job after an edit, or one that the witness cannot tell from others.
            is_told_apart = any(source == other for source, _ in jobs for other, _ in writer.jobs)
            has_ended = at > (missed[-1].at if missed else self._reported_at) + schedule.longest_silence
            if (has_ended and not is_usual) or not self._could_report(matched):
                return Excuse.OTHER_JOB
            if is_told_apart and not is_usual and schedule.is_usual(self._reported_at):
                return Excuse.OTHER_JOB
        return None if is_usual or schedule.is_due(at, self._reported_at) else Excuse.OFF_SCHEDULE

    def _could_report(self, matched: MatchedWrite) -> bool:
        if matched.runs[0].method is Method.INVENTORY:
            return True
        engines = {run.engine for run in matched.runs} - {""}
        is_its_engine = not (engines and self._source.engines) or not engines.isdisjoint(self._source.engines)
        return is_its_engine and any(run.lineage.kind in self._source.capability.kinds for run in matched.runs)

    @cached_property
    def _strangers(self) -> set[tuple[str, int]]:
        """These jobs wrote the dataset beside it, while it was still reporting."""
        own = {id(matched) for matched, _ in self._reports.writes}
        return {
            (run.source, run.job)
            for matched in (*self._writes, *self._history.unseen)
            if id(matched) not in own
            and self._source.since <= matched.ended_at < self._reported_at
            # What it missed at its usual time was an earlier outage.
            and (matched.runs[0].method is not Method.INVENTORY or not self._schedule.is_usual(matched.ended_at))
            for run in matched.runs
        }
