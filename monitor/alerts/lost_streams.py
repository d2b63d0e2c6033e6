"""Which of a source's streams are lost, and the findings that they make."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from monitor.alerts.facts import ENOUGH, Finding, SourceFacts, Subject, WatchedStream, telling_streak
from monitor.alerts.silence import overdue_time
from monitor.model.activity import WHOLE
from monitor.model.incidents import AlertKind
from monitor.model.streams import Lapse, Stream
from monitor.model.words import counted, listed, moment

# So many lost streams are critical on a platform of any size, as are `ENOUGH` that make this share of a source's.
_MANY = 50
_CRITICAL_SHARE = 1 / 20
# On a large platform a few streams always lack their last record, so it takes this share to make each other lost.
_COMPANY_SHARE = 1 / 50


class LostStreams:
    def __init__(self, facts: SourceFacts) -> None:
        self._facts = facts
        self._subjects = {subject.track.producer: subject for subject in facts.subjects}
        self._total = sum(facts.streams.counts.values())
        self._in_incident = frozenset[int]().union(*(one.extent.streams for one in facts.open.values()))
        self.missed = self._lost(lambda stream: stream.missed)
        self.degraded = self._lost(lambda stream: stream.degraded if self._should_have(stream) else [])

    def findings(self) -> Iterator[Finding]:
        by_producer = defaultdict(list)
        for one in self.missed:
            by_producer[one.stream.producer].append(one)
        endless = [each for each in by_producer.values() if self._still_sends(each)]
        if stopped := [one for each in by_producer.values() if each not in endless for one in each]:
            yield self._finding(AlertKind.LINEAGE_STOPPED, stopped, *self._silence(stopped))
        if hollow := [one for each in endless for one in each]:
            yield self._finding(AlertKind.LINEAGE_HOLLOW, hollow + self.degraded, *self._lack_of_writes(hollow))
        elif self.degraded:
            yield self._finding(AlertKind.LINEAGE_HOLLOW, self.degraded, *self._thinness(self.degraded))

    def _subject(self, producer: str) -> Subject:
        return self._subjects.get(producer) or self._subjects[WHOLE]

    def _should_have(self, stream: Stream) -> bool:
        """A stream that never named inputs has lost nothing, unless no record of its source ever did."""
        return bool(stream.whole_at) or not self._subject(WHOLE).track.fed_at

    def _lost(self, lapses_of: Callable[[Stream], Sequence[Lapse]]) -> list[WatchedStream]:
        facts, needed = self._facts, telling_streak(self._facts.source.sample_rate)
        lost, suspects, doubted = [], [], defaultdict(list)
        for one in facts.streams.troubled:
            settled_at = self._subject(one.stream.producer).settled_at
            lapses = [
                lapse
                for lapse in lapses_of(one.stream)
                if lapse.at <= settled_at and not any(start <= lapse.at <= end for start, end in facts.deaf)
            ]
            if len(lapses) >= needed or (lapses_of(one.stream) and one.id in self._in_incident):
                lost.append(one)
            elif lapses:
                doubted[one.stream.producer].append((one, lapses))
                if needed == ENOUGH and any(lapse.is_at_usual_time for lapse in lapses):
                    suspects.append(one)
        if len(lost) + len(suspects) >= max(2, self._total * _COMPANY_SHARE):
            lost += suspects
        taken = {one.id for one in lost}
        for producer, each in doubted.items():
            if self._is_down(self._subject(producer), [lapse.at for _, lapses in each for lapse in lapses], needed):
                lost += [one for one, _ in each if one.id not in taken]
        return lost

    def _is_down(self, subject: Subject, times: list[int], needed: int) -> bool:
        """A producer that has been silent through many missed runs, or beyond its rhythm, is lost as a whole."""
        since = [at for at in times if at > subject.track.last_at]
        if needed > ENOUGH:
            return len(since) >= needed
        return bool(since) and overdue_time(self._facts, subject) is not None

    def _still_sends(self, lost: list[WatchedStream]) -> bool:
        """Whether one producer's records kept coming while its writes were missed, and none of them named a write."""
        track = self._subject(lost[0].stream.producer).track
        times = {at for one in lost for at in (one.stream.missed[0].at, one.stream.missed[-1].at)}
        first, last = min(times), max(times)
        if track.wrote_at > first:
            return False
        records = sum(pulse.records for pulse in track.after(first) if pulse.first_at <= last)
        # A stray record or two, or some that soon ceased, are silence all the same.
        return 2 * records >= len(times) and track.last_at >= (first + last) // 2

    def _finding(self, kind: AlertKind, lost: list[WatchedStream], since: int, what: str) -> Finding:
        producers = sorted({one.stream.producer for one in lost})
        who = self._facts.source.name
        # Where a source has lost all of several producers, it is the source that is at fault.
        known = {producer for producer, _ in self._facts.streams.counts} | self._subjects.keys() - {WHOLE}
        is_of_some = all(producers) and (len(producers) == 1 or len(producers) < len(known))
        if is_of_some:
            who += f" (producer{'s' * (len(producers) > 1)} {listed(producers)})"
        is_many = len(lost) >= min(_MANY, max(ENOUGH, self._total * _CRITICAL_SHARE))
        return Finding(
            kind=kind,
            since=since,
            evidence=f"{who}{what}",
            producer=producers[0] if is_of_some else "",
            tables=tuple(one.table for one in lost),
            severity="critical" if is_many or self._has_whole_producer(lost) else "warning",
            lost=tuple(lost),
        )

    def _has_whole_producer(self, lost: list[WatchedStream]) -> bool:
        counts = Counter((one.stream.producer, one.stream.engine) for one in lost)
        return any(count >= self._facts.streams.counts.get(sender, 0) for sender, count in counts.items())

    def _silence(self, lost: list[WatchedStream]) -> tuple[int, str]:
        producers = {one.stream.producer for one in lost}
        last_at = max(self._subject(producer).track.last_at for producer in producers)
        since = max(one.stream.reported_at for one in lost)
        if last_at < min(one.stream.missed[0].at for one in lost):
            return last_at or since, f" silent since {moment(last_at or since)}; {_testimony(lost)} since"
        total = sum(count for (producer, _), count in self._facts.streams.counts.items() if producer in producers)
        jobs = f"{len(lost):,} of {counted(total, 'job')} {'has' if len(lost) == 1 else 'have'}"
        return since, f": {jobs} not reported since {moment(since)}; {_testimony(lost)}"

    def _lack_of_writes(self, lost: list[WatchedStream]) -> tuple[int, str]:
        since = max(one.stream.reported_at for one in lost)
        ended_at = max(self._subject(one.stream.producer).track.ended_at for one in lost)
        what = "no run has ended" if ended_at <= since else "none has named an output"
        return since, f" still sends records, but {what} since {moment(since)}; {_testimony(lost)} since"

    def _thinness(self, lost: list[WatchedStream]) -> tuple[int, str]:
        since = max(one.stream.whole_at for one in lost) or min(one.stream.degraded[0].at for one in lost)
        writes = counted(sum(len(one.stream.degraded) for one in lost), "write")
        lacking = Counter(one.stream.lost for one in lost).most_common(1)[0][0]
        what = "lack inputs that their SQL reads" if lacking == "some inputs" else f"name no {lacking}"
        tables = counted(len({one.table for one in lost}), "table")
        return since, f" still sends records, but its last {writes} to {tables} {what}, since {moment(since)}"


def _testimony(lost: list[WatchedStream]) -> str:
    witnesses = (witness for one in lost for witness in one.stream.witnesses)
    return _saw(witnesses, sum(one.stream.missed_writes for one in lost), (one.table for one in lost))


def _saw(witnesses: Iterable[str], writes: int, tables: Iterable[str]) -> str:
    return f"{listed(witnesses)} saw {counted(writes, 'write')} to {counted(len(set(tables)), 'table')}"


def never_reported(facts: SourceFacts) -> Iterator[Finding]:
    """A source that has reported no write has no streams."""
    missed = facts.unreported
    if missed.writes >= telling_streak(facts.source.sample_rate):
        has_records = facts.subjects[0].track.last_at >= missed.first_at
        state = "still sends records, but has never named a write" if has_records else "has never delivered"
        saw = _saw(missed.witnesses, missed.writes, missed.tables)
        yield Finding(
            kind=AlertKind.LINEAGE_HOLLOW if has_records else AlertKind.LINEAGE_STOPPED,
            since=missed.first_at,
            evidence=f"{facts.source.name} {state}; {saw} since {moment(missed.first_at)}",
            tables=missed.tables,
        )
