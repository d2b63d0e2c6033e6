"""What becomes of an inventory's snapshot."""

from sqlalchemy import Connection

from collectors.interpret import SqlMemory
from collectors.model.digest import digest
from collectors.model.facts import Failure, Inventory, Observation
from collectors.model.records import Chunk
from collectors.sql.runtime.library import Stored
from collectors.sql.text.splitter import split
from monitor.collect.decoding import Decoded
from monitor.collect.intake import Intake, Save
from monitor.model.naming import matches
from monitor.store import declarations, definitions, listings, losses, sources
from monitor.store.datasets import id_of


class InventoryIntake(Intake):
    """Inventories: each pass is a snapshot of all that exists."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._names: set[str] = set()
        self._newest = 0
        self._has_bad_rows = self._rests_on_last_pass = False
        self._definitions: list[Stored] = []

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        scope, wanted = self.source.scope, self.source.tables
        tables = [f for f, _ in facts if isinstance(f, Inventory)]
        tables = [
            t for t in tables if not wanted or any(matches(scope.name(n), wanted) for n in (t.name, t.folder_name) if n)
        ]
        named = {scope.name(table.name): table for table in tables}
        self._names.update(named)
        self._newest = max([self._newest, *map(listings.newest_time, tables)])
        with self.store.read() as db:
            stored = listings.digests(db, self.source_id, named)
        partial = {name for name, table in named.items() if table.rests_on_last_pass}
        self._rests_on_last_pass |= bool(partial)
        # The store lacks the rest of these if the source's settings have changed.
        lacking = {name for name in partial if id_of(name) not in stored}
        self.needs_rereading |= bool(lacking)
        changed = [
            table
            for name, table in named.items()
            if name not in lacking and listings.has_changed(table, stored.get(id_of(name)))
        ]
        self.records += len(changed)
        views = [
            self._definition(table)
            for table in (tables if self.reread else changed)
            if table.is_view or table.definition
        ]
        self._note_definitions(facts)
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

    def _note_definitions(self, facts: list[Decoded]) -> None:
        scripts = [fact.sql for fact, _ in facts if isinstance(fact, Observation)]
        scripts += [fact.definition for fact, _ in facts if isinstance(fact, Inventory) and not fact.is_view]
        for sql in filter(None, scripts):
            self._definitions += self.interpreter.note_definitions(
                sql, list(split(sql.text, self.interpreter.dialect_of(sql)))
            )

    def _definition(self, view: Inventory) -> declarations.Unit:
        name = self.source.scope.name(view.name)
        unit = declarations.Unit(self.source_id, self.source.scope, name)
        if view.definition:
            sql = self.interpreter.as_create_view(view, view.definition)
            reading = self.read(Observation(raw=sql.text, where=f"view {name}", sql=sql), SqlMemory())
            unit.add(reading)
        return unit

    def finish(self, db: Connection, now: int, *, complete: bool) -> None:
        if not complete or self.needs_rereading:
            return
        if self._rests_on_last_pass:
            self._newest = max(self._newest, sources.last_event_at(db, self.source_id) or 0)
        # A table that is missing may be in a row that could not be read.
        if not self._has_bad_rows:
            # The snapshot is dated by its own times if it has any, as a copy of a metastore may be much older than this
            # pass.
            as_of = min(self._newest or now, now)
            doubtful = (
                set() if self.accepts_losses else losses.doubtful_tables(db, self.source_id, self._names, self.scratch)
            )
            losses.hold_only(db, self.source_id, doubtful, now)
            lost = listings.end_snapshot(db, self.source_id, self._names | doubtful, as_of, now)
            for view in declarations.unit_names(db, self.source_id).intersection(lost):
                declarations.Unit(self.source_id, self.source.scope, view).save(db, now, valid_from=now)
        definitions.save(db, self.source_id, "", self._definitions, are_all=not self._has_bad_rows)
        declarations.count_statements(db, self.source_id)
        sources.change(db, self.source_id, records=len(self._names), last_event_at=self._newest or None)
