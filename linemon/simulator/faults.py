"""Things that go wrong, each with what a monitor should make of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from linemon.simulator.conditions import (
    Condition,
    Message,
    happens,
)

# This stands in place of a gap or alert kind, for a fault that shows among the kept failures.
PARSE_FAILURE = "parse_failure"


@dataclass(frozen=True)
class Planted:
    """A fault as it should be found."""

    # The gap or alert that it should cause.
    kind: str
    sentence: str
    tables: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    producer: str = ""
    # Other kinds that would be true of it as well.
    also: tuple[str, ...] = ()
    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class Fault(Condition, ABC):
    @property
    @abstractmethod
    def planted(self) -> Planted: ...


@dataclass(frozen=True)
class SourceFault(Fault):
    """Harms the messages of one source, or only those of one producer behind it."""

    source: str
    producer: str = ""

    @abstractmethod
    def _harm(self, message: Message) -> Iterable[Message]: ...

    def deliver(self, message: Message) -> Iterable[Message]:
        if message.source == self.source and self.producer in ("", message.run.job.producer):
            return self._harm(message)
        return (message,)

    def _shows_as(self, kind: str, what: str, *also: str) -> Planted:
        who = f"The producer {self.producer} of {self.source}" if self.producer else self.source
        return Planted(kind, f"{who} {what}.", (), (self.source,), self.producer, also, self.start, self.end)


@dataclass(frozen=True)
class SourceStops(SourceFault):
    """A source stops reporting. With a `producer` its other producers go on, and with `jobs` its other jobs."""

    jobs: tuple[str, ...] = ()

    def _harm(self, message: Message) -> Iterable[Message]:
        return (message,) if self.jobs and message.run.job.name not in self.jobs else ()

    @property
    def planted(self) -> Planted:
        what = f"lost {len(self.jobs)} of its jobs, which" if self.jobs else "went silent, though its jobs"
        return self._shows_as("lineage_stopped", f"{what} still write", "missed_runs")


@dataclass(frozen=True)
class QueriesFail(Condition):
    """A statement that writes is then tried again, and succeeds."""

    rate: float = 0.02

    def fails(self, run_id: str) -> bool:
        return happens(self.rate, f"fail {run_id}")
