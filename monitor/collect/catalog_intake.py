"""Catalogs: each pass is a snapshot of what people are shown."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection

from collectors.interpret import Claim, Interpretation, SqlMemory
from collectors.model.facts import NO_PARTITIONS, Basis, Failure, Lineage, Observation
from collectors.model.records import Chunk
from monitor.collect.decoding import Decoded
from monitor.collect.intake import Intake, Save
from monitor.model.text import storable
from monitor.store import catalogs, declarations, rows, sources
from monitor.store.lineage_batch import LineageBatch

_TABLES_AT_ONCE = 100
# Each edge of a record keeps its own copy.
_EVIDENCE_KEPT = 2000
_FAILURES = "unreadable records"


class CatalogIntake(Intake):
    """Stores nothing until it has the whole snapshot, as any record may add to any table."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # This holds each table's edges by their id.
        self._tables: dict[str, dict[int, Interpretation]] = defaultdict(dict)
        self._failed = self._unit(_FAILURES)

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        for fact, _ in facts:
            if isinstance(fact, Failure):
                self.failures += 1
                self._failed.add(fact)
            elif isinstance(fact, Observation):
                evidence = replace(fact, raw=fact.raw[:_EVIDENCE_KEPT], writes=(), reads=())
                for write in fact.writes:
                    # Edge by edge, so that each keeps the time from which it was shown.
                    edges = [replace(write.lineage, inputs=(name,)) for name in write.lineage.inputs]
                    for edge in edges or [write.lineage]:
                        self._add(edge, evidence)
        return lambda _: None

    def _add(self, spelled: Lineage, evidence: Observation) -> None:
        id, lineage = LineageBatch(self.source_id, self.source.scope).add_plain(spelled)
        if lineage.inputs_lost or set(lineage.inputs) - {lineage.target}:
            reading = Interpretation(evidence, [Claim(spelled, NO_PARTITIONS, Basis.DECLARED)])
            self._tables[storable(lineage.target)].setdefault(id, reading)

    def held_back(self, now: int) -> Iterator[Save]:
        with self.store.read() as db:
            stored = catalogs.standing(db, self.source_id)
        names = sorted(stored.keys() | self._tables.keys())
        changed = [name for name in names if stored.get(name) != self._tables.get(name, {}).keys()]
        self.records += len(changed)
        for batch in rows.batched(changed, _TABLES_AT_ONCE):
            yield partial(self._save, batch, now)

    def _save(self, names: list[str], now: int, db: Connection) -> None:
        for name in names:
            unit = self._unit(name)
            for reading in self._tables.get(name, {}).values():
                unit.add(reading)
            unit.save(db, now, valid_from=0 if self.is_first else now)
        catalogs.wake_readers(db, names)

    def _unit(self, name: str) -> declarations.Unit:
        return declarations.Unit(self.source_id, self.source.scope, name)

    def finish(self, db: Connection, now: int, *, complete: bool) -> None:
        if not complete:
            return
        self._failed.save(db, now, valid_from=now)
        # What reached the catalog during the pass may have been missed.
        catalogs.end_snapshot(db, self.source_id, self.started_at)
        failures = self._failed.statements
        sources.change(db, self.source_id, records=len(self._tables) + failures, failures=failures, last_event_at=now)
