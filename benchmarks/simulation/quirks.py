"""Ordinary life: things that look odd, and should wake nobody."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from collectors.model.names import fits
from collectors.model.times import DAY, MINUTE, SECOND
from linemon.simulator.conditions import Condition, ExtraRun, Message, SourceSettings, happens


@dataclass(frozen=True)
class LateDelivery(Condition):
    """A source's records lag but keep their order. The backlog arrives at `end`."""

    source: str
    delay: int = 10 * MINUTE

    def deliver(self, message: Message) -> Iterable[Message]:
        if message.source != self.source:
            return (message,)
        due = message.due + self.delay
        return (message._replace(due=due if self.end is None else max(message.due, min(due, self.end - 1))),)


@dataclass(frozen=True)
class EventsAtEnd(Condition):
    """A producer holds its events until the whole job is done, as dbt's wrapper does."""

    source: str
    producer: str

    def deliver(self, message: Message) -> Iterable[Message]:
        if (message.source, message.run.job.producer) != (self.source, self.producer):
            return (message,)
        return (message._replace(due=max(message.due, message.run.session_end)),)


@dataclass(frozen=True)
class Duplicates(Condition):
    """Records arrive a second time. With a long `delay` this is a replay of old events."""

    source: str
    rate: float = 0.05
    delay: int = 5 * SECOND

    def deliver(self, message: Message) -> Iterable[Message]:
        if message.source == self.source and happens(self.rate, f"twice {self.source} {message.run.id}"):
            return (message, message._replace(due=message.due + self.delay))
        return (message,)


@dataclass(frozen=True)
class Sampled(Condition):
    """A hook reports only a share of the runs, and its config says so."""

    source: str
    rate: float = 0.5

    def deliver(self, message: Message) -> Iterable[Message]:
        if message.source != self.source or happens(self.rate, f"sample {message.run.id}"):
            return (message,)
        return ()

    def settings(self, source: str) -> SourceSettings:
        return {"sample_rate": self.rate} if source == self.source else {}


@dataclass(frozen=True)
class OnlyTables(Condition):
    """A source reports no writes outside these patterns, and its config says so."""

    source: str
    patterns: tuple[str, ...]

    def deliver(self, message: Message) -> Iterable[Message]:
        if message.source != self.source or not message.run.statement.target:
            return (message,)
        target = message.run.target
        return (message,) if any(fits(target, pattern) for pattern in self.patterns) else ()

    def settings(self, source: str) -> SourceSettings:
        return {"tables": list(self.patterns)} if source == self.source else {}


@dataclass(frozen=True)
class Backfill(Condition):
    """From `start`, a job runs again for each of the days before, oldest first."""

    job: str
    days: int = 30
    pace: int = 6 * MINUTE

    def events(self) -> Iterable[ExtraRun]:
        return [
            ExtraRun(self.start + done * self.pace, self.job, self.start - (self.days - done) * DAY)
            for done in range(self.days)
        ]
