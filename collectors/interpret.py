"""The step between a decoder and the store: has an observation's SQL parsed, and joins the two accounts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from collectors.merge import united
from collectors.model.digest import digest
from collectors.model.facts import (
    NO_PARTITIONS,
    Basis,
    Inventory,
    Lineage,
    Method,
    Observation,
    Partitions,
    Read,
    Sql,
    SqlUse,
    Status,
    Write,
)
from collectors.model.format import AnyFormat
from collectors.model.names import is_pattern, last_part, same_table
from collectors.model.times import MINUTE
from collectors.own_account import attributed, checked_against_sql
from collectors.sql.dialects import Dialect, dialect_named
from collectors.sql.engine import SqlEngine
from collectors.sql.model import Analysis, Context, Schemas, Script, Statement
from collectors.sql.runtime.execution import executed
from collectors.sql.runtime.library import Library, Stored
from collectors.sql.runtime.sessions import MAX_SESSIONS, Sessions
from collectors.sql.runtime.transactions import Transactions
from collectors.sql.text.comments import LEADING

_FIRST_CHECKPOINT = 15 * MINUTE
_CREATE = re.compile(rf"{LEADING}create\b", re.IGNORECASE)
_FILLS_TABLE = re.compile(
    r"(?!.*\btemp(?:orary)?\s+(?:table|view)\b).*\b(?:select|insert|merge|update|copy)\b", re.IGNORECASE | re.DOTALL
)


class SqlMemory(Struct, omit_defaults=True):
    """What the SQL of one stream has set up so far. Stored with the cursor."""

    sessions: Sessions = field(default_factory=Sessions)
    # Tables that a hook's SQL declared temporary, oldest first.
    temporary: list[str] = []
    # The database that a session connected to, where one of its writes has shown it. Oldest first.
    connected_to: dict[str, str] = {}
    transactions: Transactions = field(default_factory=Transactions)

    def note_database(self, session: str, schema: str) -> None:
        if session:
            self.connected_to.pop(session, None)
            self.connected_to[session] = schema
            if len(self.connected_to) > MAX_SESSIONS:
                del self.connected_to[next(iter(self.connected_to))]


class Claim(Struct, gc=False):
    """One write of a record, with what it rests on."""

    lineage: Lineage
    partitions: Partitions
    basis: Basis
    # Lineage that is parsed from the SQL has its place among the script's writes, and its statement.
    position: int | None = None
    statement: Statement | None = None
    # The target is only what a statement that could not be parsed seems to write.
    presumed: bool = False


class Interpretation(Struct, gc=False):
    """All that one record says, once its SQL is understood."""

    observation: Observation
    claims: list[Claim]
    reads: tuple[Read, ...] = ()
    script: Script | None = None
    analysis: Analysis | None = None
    # The statements that should have given lineage, and did not.
    failed: tuple[Statement, ...] = ()
    # These are the script's statements, less those that only define a routine.
    ran: tuple[Statement, ...] = ()
    # These are the routines, triggers and materialized views that it defines or drops.
    definitions: Sequence[Stored] = ()

    @property
    def fingerprint(self) -> int:
        """Stands for the job where the record names none."""
        if self.analysis:
            return self.analysis.job
        return digest(repr([(claim.lineage.target, claim.lineage.inputs) for claim in self.claims]))


class Interpreter:
    def __init__(self, format: AnyFormat, engine: SqlEngine, library: Library | None = None) -> None:
        settings = format.settings
        self._engine = engine
        self.library = library or Library()
        self._basis = Basis.DECLARED if format.method is Method.STATIC else Basis.EXECUTED
        self._context = Context(
            settings.dialect,
            settings.default_catalog,
            settings.default_schema,
            tuple(sorted(settings.variables.items())),
        )

    def read(self, observation: Observation, memory: SqlMemory, schemas: Schemas) -> Interpretation:
        if not _has_written(observation):
            return Interpretation(observation, [])
        sql = observation.sql
        if sql is None:
            return _own_reading(observation, attributed(observation))
        if sql.use is SqlUse.HINTS:
            # Hints need no columns, and so no schemas.
            analysis = self._engine.analyse(Script(sql.text, self._context_of(sql)), lambda _: None, with_columns=False)
            reading = _own_reading(observation, checked_against_sql(observation, analysis, memory.temporary))
            reading.analysis, reading.ran = analysis, analysis.statements
            return reading
        if not sql.default_schema and sql.session in memory.connected_to:
            sql = replace(sql, default_schema=memory.connected_to[sql.session])
        script = memory.sessions.script(sql.session, sql.text, self._context_of(sql))
        reading = self.read_script(observation, script, schemas)
        if observation.writes and (schema := _true_schema(reading)):
            memory.note_database(sql.session, schema)
            script = replace(script, context=replace(script.context, default_schema=schema))
            reading = self.read_script(observation, script, schemas)
        memory.sessions.note(sql.session, script, reading.ran)
        assert reading.analysis
        slices = [(statement.start, statement.end) for statement in reading.analysis.statements]
        reading.definitions = self.note_definitions(sql, slices)
        return reading

    def note_definitions(self, sql: Sql, slices: Sequence[tuple[int, int]]) -> list[Stored]:
        """A repository's scripts are in no order, so what one drops may be what another needs."""
        found = self.library.changes_by(sql.text, self.dialect_of(sql), slices, drops=self._basis is Basis.EXECUTED)
        self.library.add(found)
        return found

    def dialect_of(self, sql: Sql) -> Dialect:
        return dialect_named(sql.dialect or self._context.dialect)

    def read_script(self, observation: Observation, script: Script, schemas: Schemas) -> Interpretation:
        """Read an observation whose session is already folded into `script`."""
        # A repository's trigger is declared where it is defined, and not again by each statement that would fire it.
        if needed := self.library.needed_by(script.text, triggers=self._basis is Basis.EXECUTED):
            script = replace(script, prelude=(*(text for text in script.prelude if text not in needed), *needed))
        analysis = self._engine.analyse(script, schemas)
        # This is one plain loop, as every row of a log comes through here.
        claims: list[Claim] = []
        failed: tuple[Statement, ...] = ()
        reads: tuple[Read, ...] = ()
        position = 0
        ran = executed(script, analysis.statements) if self._basis is Basis.EXECUTED else analysis.statements
        for statement in analysis.statements:
            if ran is not analysis.statements and statement not in ran:
                position += len(statement.writes)
                continue
            for write in statement.writes:
                if not write.lineage.temporary:
                    claims.append(Claim(write.lineage, write.partitions, self._basis, position, statement))
                position += 1
            if statement.error:
                failed += (statement,)
            reads += statement.reads
        if observation.writes:
            claims = _with_own_writes(claims, observation, analysis, stand_in=bool(failed))
        if failed and self._basis is Basis.EXECUTED:
            claims += _presumed_writes(failed, claims)
        elif failed and not observation.writes:
            claims += _unparsed_writes(failed, script.text)
        if not claims:
            reads = _with_partitions(reads, observation.reads)
        return Interpretation(observation, claims, reads, script, analysis, failed, ran)

    def in_present_settings(self, observation: Observation, script: Script) -> Script:
        """A stored script, under the dialect and variables that the source has now."""
        assert observation.sql
        return replace(script, context=self._context_of(observation.sql))

    def as_create_view(self, view: Inventory, definition: Sql) -> Sql:
        """An inventory gives a view's whole CREATE VIEW, or only its query."""
        if _CREATE.match(definition.text):
            return definition
        quote = dialect_named(self._context_of(definition).dialect).quote
        columns = f" ({', '.join(map(quote, view.columns))})" if view.columns else ""
        name = ".".join(map(quote, view.name.split(".")))
        return replace(definition, text=f"CREATE VIEW {name}{columns} AS {definition.text}")

    def _context_of(self, sql: Sql) -> Context:
        usual = self._context
        if not (sql.dialect or sql.default_catalog or sql.default_schema or sql.variables):
            return usual
        return Context(
            sql.dialect or usual.dialect,
            sql.default_catalog or usual.default_catalog,
            sql.default_schema or self._default_schema(sql.dialect),
            tuple(sorted((dict(usual.variables) | dict(sql.variables)).items())),
        )

    def _default_schema(self, dialect: str) -> str:
        """A record in another dialect than its source's has that dialect's default, unless the user has set one."""
        usual = self._context
        is_set = usual.default_schema != dialect_named(usual.dialect).default_schema
        return dialect_named(dialect).default_schema if dialect and not is_set else usual.default_schema


def writes_of(analysis: Analysis) -> Iterator[tuple[Statement, Write]]:
    """A script's writes in the order that gives each its `position`."""
    return ((statement, write) for statement in analysis.statements for write in statement.writes)


def _has_written(observation: Observation) -> bool:
    if observation.status is not Status.FAILED or observation.streaming_at is None:
        return observation.status not in (Status.FAILED, Status.STARTED)
    # A stream that sent a checkpoint, or that ran for long, has committed rows before it failed.
    began = observation.started_at or observation.streaming_at
    return observation.streaming_at > began or (observation.ended_at or began) - began > _FIRST_CHECKPOINT


def _own_reading(observation: Observation, writes: list[Write]) -> Interpretation:
    claims = [Claim(w.lineage, w.partitions, observation.basis) for w in writes if not w.lineage.temporary]
    return Interpretation(observation, claims, () if writes else observation.reads)


def _with_own_writes(claims: list[Claim], observation: Observation, analysis: Analysis, stand_in: bool) -> list[Claim]:
    """Add the decoder's partitions to the parsed writes, and keep its writes that the SQL does not explain."""
    temporary = {last_part(w.lineage.target) for _, w in writes_of(analysis) if w.lineage.temporary}
    # SQL may name its target only at run time, while the engine's own record has the name.
    claims = [claim for claim in claims if not is_pattern(claim.lineage.target)]
    extra = []
    for write in attributed(observation):
        own = write.lineage
        same = [claim for claim in claims if same_table(claim.lineage.target, own.target)]
        if same:
            # The engine's spelling of a value is the one that the inventory has.
            if write.partitions.named and len(same) == 1:
                same[0].partitions = replace(same[0].partitions, named=())
            same[0].partitions = united(same[0].partitions, write.partitions)
        elif (stand_in or not claims) and not own.temporary and last_part(own.target) not in temporary:
            extra.append(Claim(own, write.partitions, observation.basis))
    return claims + extra


def _true_schema(reading: Interpretation) -> str | None:
    """The session's database, where the engine's own name for a target shows that it was not the one assumed.

    A client can choose it when connecting, which leaves no USE in the log.
    """
    for write in reading.observation.writes:
        *qualifiers, table = write.lineage.target.split(".")
        targets = [claim.lineage.target for claim in reading.claims if claim.position is not None]
        if qualifiers and not any(same_table(target, write.lineage.target) for target in targets):
            assert reading.script
            assumed = f"{reading.script.context.default_schema}.{table}"
            if any(same_table(target, assumed) for target in targets):
                return qualifiers[-1]
    return None


def _presumed_writes(failed: tuple[Statement, ...], claims: list[Claim]) -> list[Claim]:
    targets = {table for statement in failed if statement.error for table in statement.error.tables}
    return [
        Claim(Lineage(target), NO_PARTITIONS, Basis.WITNESS, presumed=True)
        for target in sorted(targets)
        if not any(last_part(target) == last_part(claim.lineage.target) for claim in claims)
    ]


def _unparsed_writes(failed: tuple[Statement, ...], text: str) -> Iterator[Claim]:
    for statement in failed:
        if statement.error and _FILLS_TABLE.match(text, statement.start, statement.end):
            for target in statement.error.tables:
                yield Claim(Lineage(target, unparsed=True), NO_PARTITIONS, Basis.DECLARED, statement=statement)


def _with_partitions(parsed: tuple[Read, ...], own: tuple[Read, ...]) -> tuple[Read, ...]:
    known = {read.name: read for read in own}
    return tuple(known.get(read.name, read) for read in parsed) or own
