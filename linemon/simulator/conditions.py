"""What passes between the warehouse and its sources, and the contract of all that can disturb it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from hashlib import blake2b
from typing import NamedTuple

from linemon.simulator.model import Job, Run

ETL = "etl"
HIVE_HOOK = "hive-hook"
SPARK_HOOK = "spark-hook"
HIVE_LOG = "hs2-log"
SPARK_LOG = "spark-log"
METASTORE = "metastore"

# Keys of a `[[source]]` in linemon.toml.
SourceSettings = Mapping[str, str | float | list[str]]


class Phase(Enum):
    COMPILE = auto()
    START = auto()
    END = auto()


class Message(NamedTuple):
    """What one source has to say about one moment of a run. It becomes text when it is delivered."""

    source: str
    run: Run
    phase: Phase
    # The time that it bears, and the time when it reaches the source's file.
    at: int
    due: int
    without_inputs: bool = False
    reformatted: bool = False


class ExtraRun(NamedTuple):
    """A run of a job outside its schedule."""

    due: int
    job: str
    # A moment in the day or hour whose data it works on.
    works_on: int


class Erasure(NamedTuple):
    """A source's files are deleted, and nothing reaches them before `until`."""

    due: int
    source: str
    until: int | None


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A fault or a quirk, in force from `start` until just before `end`. They apply in their order."""

    start: int = 0
    end: int | None = None

    def holds_at(self, moment: int) -> bool:
        return self.start <= moment and (self.end is None or moment < self.end)

    def stops(self, job: Job) -> bool:
        """Whether a job that is due does not run."""
        return False

    def fails(self, run_id: str) -> bool:
        """Whether the first attempt at a statement fails."""
        return False

    def deliver(self, message: Message) -> Iterable[Message]:
        """What arrives in place of this message."""
        return (message,)

    def events(self) -> Iterable[ExtraRun | Erasure]:
        return ()

    def settings(self, source: str) -> SourceSettings:
        """What a user who lives with this would put in the source's config."""
        return {}


def happens(rate: float, key: str) -> bool:
    """True for that share of keys, whatever else was drawn before."""
    return int.from_bytes(blake2b(key.encode(), digest_size=4).digest()) < rate * 2**32
