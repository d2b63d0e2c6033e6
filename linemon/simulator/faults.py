"""Things that go wrong, each with what a monitor should make of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from linemon.simulator.conditions import (
    HIVE_HOOK,
    HIVE_LOG,
    SPARK_HOOK,
    SPARK_LOG,
    Condition,
    Erasure,
    Message,
    Phase,
)
from linemon.simulator.model import Engine, Job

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
class _SourceFault(Fault):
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
class SourceStops(_SourceFault):
    """A source stops reporting. With a `producer`, its other producers go on."""

    def _harm(self, message: Message) -> Iterable[Message]:
        return ()

    @property
    def planted(self) -> Planted:
        return self._shows_as("lineage_stopped", "went silent, though its jobs still write", "missed_runs")


@dataclass(frozen=True)
class OnlyStarts(_SourceFault):
    source: str = SPARK_HOOK

    def _harm(self, message: Message) -> Iterable[Message]:
        return () if message.phase is Phase.END else (message,)

    @property
    def planted(self) -> Planted:
        return self._shows_as("lineage_hollow", "tells when runs start, never how they end", "lineage_stopped")


@dataclass(frozen=True)
class InputsLost(_SourceFault):
    """A hook's events lose their inputs."""

    source: str = SPARK_HOOK

    def _harm(self, message: Message) -> Iterable[Message]:
        return (message._replace(without_inputs=True),)

    @property
    def planted(self) -> Planted:
        return self._shows_as("lineage_hollow", "still sends events, but they name no inputs", "edge_conflict")


@dataclass(frozen=True)
class FormatChanges(_SourceFault):
    """For either log."""

    source: str = HIVE_LOG

    def _harm(self, message: Message) -> Iterable[Message]:
        return (message._replace(reformatted=True),)

    @property
    def planted(self) -> Planted:
        what = "is now written in another format"
        return self._shows_as("lineage_stopped", what, "parse_failures_high", "collector_failing")


@dataclass(frozen=True)
class LogVanishes(_SourceFault):
    """The folder is deleted, and comes back with the first line after `end`."""

    source: str = HIVE_LOG

    def _harm(self, message: Message) -> Iterable[Message]:
        return ()

    def events(self) -> Iterable[Erasure]:
        return (Erasure(self.start, self.source, self.end),)

    @property
    def planted(self) -> Planted:
        return self._shows_as("collector_failing", "is no longer where the config says", "lineage_stopped")


@dataclass(frozen=True)
class CollectorHangs(_SourceFault):
    """The files are as ever: whoever runs the collectors makes this source's passes hang."""

    def _harm(self, message: Message) -> Iterable[Message]:
        return (message,)

    @property
    def planted(self) -> Planted:
        return self._shows_as("collector_failing", "no longer answers")


@dataclass(frozen=True)
class JobsStop(Fault):
    """Nothing runs on an engine, or for one of Spark's producers. Collection itself is well."""

    engine: Engine = Engine.SPARK
    producer: str = ""

    def stops(self, job: Job) -> bool:
        return job.engine is self.engine and self.producer in ("", job.producer)

    @property
    def planted(self) -> Planted:
        sources = (HIVE_HOOK, HIVE_LOG) if self.engine is Engine.HIVE else (SPARK_HOOK, SPARK_LOG)
        return Planted(
            "source_quiet",
            f"The jobs of {self.producer or self.engine.title()} stopped running.",
            sources=(SPARK_HOOK,) if self.producer else sources,
            producer=self.producer,
            start=self.start,
            end=self.end,
        )
