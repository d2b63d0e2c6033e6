"""The faults that only the measurements plant. The demo's own are in `linemon.simulator.faults`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from linemon.simulator.conditions import (
    HIVE_HOOK,
    HIVE_LOG,
    SPARK_HOOK,
    SPARK_LOG,
    Erasure,
    Message,
    Phase,
)
from linemon.simulator.faults import Fault, Planted, SourceFault
from linemon.simulator.model import Engine, Job


@dataclass(frozen=True)
class OnlyStarts(SourceFault):
    source: str = SPARK_HOOK

    def _harm(self, message: Message) -> Iterable[Message]:
        return () if message.phase is Phase.END else (message,)

    @property
    def planted(self) -> Planted:
        return self._shows_as("lineage_hollow", "tells when runs start, never how they end", "lineage_stopped")


@dataclass(frozen=True)
class InputsLost(SourceFault):
    """A hook's events lose their inputs."""

    source: str = SPARK_HOOK

    def _harm(self, message: Message) -> Iterable[Message]:
        return (message._replace(without_inputs=True),)

    @property
    def planted(self) -> Planted:
        return self._shows_as("lineage_hollow", "still sends events, but they name no inputs", "edge_conflict")


@dataclass(frozen=True)
class FormatChanges(SourceFault):
    """For either log."""

    source: str = HIVE_LOG

    def _harm(self, message: Message) -> Iterable[Message]:
        return (message._replace(reformatted=True),)

    @property
    def planted(self) -> Planted:
        what = "is now written in another format"
        return self._shows_as("lineage_stopped", what, "parse_failures_high", "collector_failing")


@dataclass(frozen=True)
class LogVanishes(SourceFault):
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
class CollectorHangs(SourceFault):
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
