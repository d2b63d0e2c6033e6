"""What becomes of a chunk's facts, by the kind of source that they come from.

An intake does its slow work, parsing, before the transaction, and hands back the step that stores the result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from collectors.interpret import Interpretation, Interpreter, SqlMemory
from collectors.model.digest import digest
from collectors.model.facts import Failure, Inventory, Observation
from collectors.model.records import Chunk
from monitor.collect.decoding import Decoded
from monitor.collect.schemas import StoredSchemas
from monitor.config import Source
from monitor.model.naming import matches
from monitor.store import Store, declarations, listings, losses, runs, sources
from monitor.store.merging import Merger

Save = Callable[[Connection], None]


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

    def __post_init__(self) -> None:
        self.records = 0
        self.failures = 0

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        raise NotImplementedError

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


class RunIntake(Intake):
    """Hooks and logs: records add up, and each counts once."""

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        merges = self.source.format.merges_runs
        arrivals = [runs.arrival(f, at or now, merges) for f, at in facts if not isinstance(f, Inventory)]
        with self.store.read() as db:
            expired_until = sources.expired_until(db, self.source_id)
            # Nothing is left by which to tell whether such a record was counted before.
            too_old = sum(0 < item.stamp < expired_until for item in arrivals)
            arrivals = [item for item in arrivals if not 0 < item.stamp < expired_until] if too_old else arrivals
            seen = runs.already_seen(db, self.source_id, arrivals)
            run_ids = (f.run_id for f, _ in facts if isinstance(f, Observation)) if merges else ()
            merger = Merger(db, self.source_id, run_ids)
        batch = runs.RunBatch(
            self.source_id, self.source.scope, self.source.engine, now, self.source.format.settings.timezone
        )
        for identity, item in _fullest(arrivals).items():
            if identity not in seen:
                batch.count(item)
                self.records += 1
            elif item.stamp and (item.size > seen[identity] or (self.reread and item.size == seen[identity])):
                batch.redo(item)
            else:
                continue
            if isinstance(item.fact, Failure):
                self.failures += 1
                batch.add_failure(item)
            elif merges and item.fact.run_id:
                key = merger.add(item.fact)
                if identity in seen:
                    # Its run is stored, though its merged records may have expired.
                    batch.outdated.append((item.stamp, key))
            else:
                batch.add_run(self.read(item.fact, memory), item.key, item.at)
        batch.outdated += merger.outdated()
        batch.continued = merger.continued()
        for key, run in merger.merged.items():
            batch.add_run(self.read(run, memory), key, run.ended_at or run.started_at or now)

        def save(db: Connection) -> None:
            if too_old:
                sources.count_skips(db, self.source_id, Counter({"older than the retention of runs": too_old}))
            merger.save(db, batch.evidenced, now)
            is_live = self.source.is_pushed or not (self.is_first or self.reread)
            batch.save(db, measure_latency=is_live, overwrite=self.reread)

        return save


def _fullest(arrivals: list[runs.Arrival]) -> dict[tuple[int, int], runs.Arrival]:
    """Of several records of one run the longest counts: the others were read while it was being written."""
    found: dict[tuple[int, int], runs.Arrival] = {}
    for item in arrivals:
        if item.size > found.setdefault((item.stamp, item.key), item).size:
            found[item.stamp, item.key] = item
    return found


class RepositoryIntake(Intake):
    """Static sources: each file replaces what it said before."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._files: set[str] = set()
        with self.store.read() as db:
            self._known_before = declarations.unit_names(db, self.source_id)

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        if not (chunk.records or chunk.gone):
            return lambda _: None
        unit = declarations.Unit(self.source_id, self.source.scope, chunk.stream, chunk.revision)
        if chunk.gone:
            # Only the end of the pass shows how many have gone.
            return lambda db: losses.hold(db, self.source_id, [unit.name], now)
        for fact, _ in facts:
            if isinstance(fact, Observation):
                unit.add(self.read(fact, memory))
            elif isinstance(fact, Failure):
                self.failures += 1
                unit.add(fact)
        self.records += unit.statements
        self._files.add(unit.name)

        def save(db: Connection) -> None:
            # What the first read finds is taken to have always been there.
            unit.save(db, now, valid_from=0 if self.is_first else now, overwrite=self.reread)
            sources.note_events(db, self.source_id, now, now, now)

        return save

    def finish(self, db: Connection, now: int, *, complete: bool) -> None:
        known = declarations.unit_names(db, self.source_id)
        # Without its cursors, the transport could not tell which files have gone.
        gone = (known if complete and self.reread else known & losses.held(db, self.source_id).keys()) - self._files
        # Files that were moved come under new names in the same pass.
        lost = len(gone) - len(known - self._known_before)
        is_doubtful = not self.accepts_losses and losses.is_too_much(lost, len(self._known_before))
        losses.hold_only(db, self.source_id, gone if is_doubtful else (), now)
        for name in () if is_doubtful else gone:
            declarations.Unit(self.source_id, self.source.scope, name).save(db, now, valid_from=now)
        declarations.count_statements(db, self.source_id)


class InventoryIntake(Intake):
    """Inventories: each pass is a snapshot of all that exists."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._names: set[str] = set()
        self._newest = 0
        self._has_bad_rows = False

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        scope, wanted = self.source.scope, self.source.tables
        tables = [
            f for f, _ in facts if isinstance(f, Inventory) and (not wanted or matches(scope.name(f.name), wanted))
        ]
        self._names.update(scope.name(table.name) for table in tables)
        self._newest = max([self._newest, *map(listings.newest_time, tables)])
        with self.store.read() as db:
            changed = listings.changed_among(db, self.source_id, scope, tables)
        self.records += len(changed)
        views = [self._definition(table) for table in (tables if self.reread else changed) if table.is_view]
        bad_rows = declarations.Unit(self.source_id, scope, f"rows {digest(chunk.stream)}")
        for fact, _ in facts:
            if isinstance(fact, Failure):
                self.failures += 1
                self._has_bad_rows = True
                bad_rows.add(fact)

        def save(db: Connection) -> None:
            listings.save(db, self.source_id, scope, changed, now)
            for unit in views:
                unit.save(db, now, valid_from=0 if self.is_first else now, overwrite=self.reread)
            if bad_rows.statements or chunk.caught_up:
                bad_rows.save(db, now, valid_from=now)

        return save

    def _definition(self, view: Inventory) -> declarations.Unit:
        name = self.source.scope.name(view.name)
        unit = declarations.Unit(self.source_id, self.source.scope, name)
        if view.definition:
            sql = self.interpreter.as_create_view(view, view.definition)
            reading = self.read(Observation(raw=sql.text, where=f"view {name}", sql=sql), SqlMemory())
            unit.add(reading)
        return unit

    def finish(self, db: Connection, now: int, *, complete: bool) -> None:
        if not complete:
            return
        # A table that is missing may be in a row that could not be read.
        if not self._has_bad_rows:
            # The snapshot is dated by its own times if it has any, as a copy of a metastore may be much older than this
            # pass.
            as_of = min(self._newest or now, now)
            doubtful = set() if self.accepts_losses else losses.doubtful_tables(db, self.source_id, self._names)
            losses.hold_only(db, self.source_id, doubtful, now)
            lost = listings.end_snapshot(db, self.source_id, self._names | doubtful, as_of, now)
            for view in declarations.unit_names(db, self.source_id).intersection(lost):
                declarations.Unit(self.source_id, self.source.scope, view).save(db, now, valid_from=now)
        declarations.count_statements(db, self.source_id)
        sources.change(db, self.source_id, records=len(self._names), last_event_at=self._newest or None)
