"""What becomes of a chunk's facts, by the kind of source that they come from.

An intake does its slow work, parsing, before the transaction, and hands back the step that stores the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from collectors.interpret import Interpretation, Interpreter, SqlMemory
from collectors.model.facts import Observation
from collectors.model.records import Chunk
from monitor.collect.decoding import Decoded
from monitor.collect.schemas import StoredSchemas
from monitor.config import Source
from monitor.store import Store

Save = Callable[[Connection], None]
# This is a chunk with its facts, and the memory of its stream.
Part = tuple[Chunk, list[Decoded], SqlMemory]


@dataclass
class Intake:
    """Serves one pass of one source."""

    store: Store
    source: Source
    source_id: int
    interpreter: Interpreter
    schemas: StoredSchemas
    # No pass has read to the end before, so what comes is history.
    is_first: bool
    reread: bool
    started_at: int
    # Called for each record, as a chunk of new SQL can take long.
    on_progress: Callable[[], None] = lambda: None
    # A person asked for all to be read again, and so accepts that much may be gone.
    accepts_losses: bool = False
    # These are the config's patterns of scratch tables.
    scratch: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.records = 0
        self.failures = 0
        # This pass has changed a definition that files which were read before it may use.
        self.needs_rereading = False

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        raise NotImplementedError

    def take_together(self, parts: Sequence[Part], now: int) -> Save:
        saves = [self.take(*part, now) for part in parts]

        def save(db: Connection) -> None:
            for one in saves:
                one(db)

        return save

    def held_back(self, now: int) -> Iterable[Save]:
        """What could not be stored until every part of the source was read. Each gets its own transaction."""
        return ()

    def finish(self, db: Connection, now: int, *, complete: bool) -> None:
        """`complete` says that every part of the source was read."""

    def read(self, observation: Observation, memory: SqlMemory) -> Interpretation:
        reading = self.interpreter.read(observation, memory, self.schemas)
        self.failures += len(reading.failed)
        self.on_progress()
        return reading
