"""What becomes of a repository's files."""

from sqlalchemy import Connection

from collectors.interpret import SqlMemory
from collectors.model.facts import Failure, Observation
from collectors.model.records import Chunk
from collectors.sql.runtime.library import Stored, words_of
from monitor.collect.decoding import Decoded
from monitor.collect.intake import Intake, Save
from monitor.store import declarations, definitions, losses, sources


class RepositoryIntake(Intake):
    """Static sources: each file replaces what it said before."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._files: set[str] = set()
        self._words: set[str] = set()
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
            self._define(db, unit.name, unit.definitions)
            self._words |= words_of("\n".join(record.text for record in chunk.records))
            sources.note_events(db, self.source_id, now, now, now)

        return save

    def _define(self, db: Connection, unit: str, given: list[Stored]) -> None:
        changed = definitions.save(db, self.source_id, unit, given, are_all=True)
        # Only a pass that reads every file knows which of them have a name.
        self.needs_rereading |= any(
            not self.reread or one.handle in self._words for one in changed if one.kind != "trigger"
        )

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
            self._define(db, name, [])
        declarations.count_statements(db, self.source_id)
