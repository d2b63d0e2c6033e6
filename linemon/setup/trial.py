"""Reads the start of a source the way a pass would, and keeps nothing."""

from __future__ import annotations

from dataclasses import dataclass, field

from collectors.model.facts import Failure, Inventory, Observation
from collectors.model.format import AnyFormat
from collectors.model.records import Chunk, SourceError, Transport
from collectors.secrets import mask
from monitor.collect.decoding import Stream


@dataclass
class Trial:
    records: int = 0
    observations: list[Observation] = field(default_factory=list)
    tables: list[Inventory] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    # Why the source, or a part of it, could not be read.
    problems: list[str] = field(default_factory=list)
    # The files in its folder that are not read.
    passed_over: list[str] = field(default_factory=list)
    # The decoder kept something in mind for later records.
    remembered: bool = False

    @property
    def findings(self) -> int:
        """The statements and tables that it told of."""
        return len(self.tables) + sum(bool(each.sql or each.writes or each.reads) for each in self.observations)


def try_reading(transport: Transport, format: AnyFormat, *, enough: int, most_records: int) -> Trial:
    """Stops at `enough` findings. Reading must have no effect on the transport's side."""
    trial = Trial()
    streams: dict[str, Stream] = {}

    def take(chunk: Chunk) -> None:
        stream = streams.setdefault(chunk.stream, Stream(format))
        trial.records += len(chunk.records)
        for fact, _ in stream.decode(chunk):
            if isinstance(fact, Observation):
                trial.observations.append(fact)
            elif isinstance(fact, Inventory):
                trial.tables.append(fact)
            else:
                trial.failures.append(fact)

    try:
        for chunk in transport.read({}):
            if chunk.problem:
                trial.problems.append(mask(chunk.problem))
            trial.passed_over += chunk.passed_over
            take(chunk)
            if trial.findings >= enough or trial.records >= most_records:
                break
    except SourceError as error:
        trial.problems.append(mask(str(error)))
    except Exception as error:  # a driver's or a plug-in's own
        trial.problems.append(mask(f"{type(error).__name__}: {error}")[:500])
    trial.remembered = any(stream.stored() != Stream(format).stored() for stream in streams.values())
    return trial
