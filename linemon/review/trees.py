"""Reads all that one version of the repositories declares, and stores nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from collectors.interpret import Interpreter, SqlMemory
from collectors.model.facts import FEEDING_KINDS, Failure, Kind, Lineage, Observation
from collectors.model.names import is_path, is_pattern
from collectors.model.records import file_and_line
from collectors.sql.engine import SqlEngine
from collectors.sql.model import Schemas
from collectors.transports.files.transport import file_transport
from monitor.collect.decoding import Stream
from monitor.config import Source
from monitor.store.lineages import defines_columns

Columns = tuple[str, ...]

# Each round lets columns flow one table further down a chain of `SELECT *`.
_MOST_ROUNDS = 10


class Place(NamedTuple):
    file: str
    line: int


class Declared(NamedTuple):
    lineage: Lineage
    place: Place
    text: str


@dataclass
class Account:
    """What the files declare, under some knowledge of the tables' columns."""

    statements: list[Declared] = field(default_factory=list)
    blind_spots: dict[Place, str] = field(default_factory=dict)

    @cached_property
    def feeding(self) -> list[Declared]:
        return [one for one in self.statements if one.lineage.kind in FEEDING_KINDS]

    @cached_property
    def schemas(self) -> dict[str, Columns]:
        return {one.lineage.target: one.lineage.schema for one in self.statements if defines_columns(one.lineage)}

    @cached_property
    def made(self) -> dict[str, Declared]:
        """This has each table that the files create or write, with the statement that says most of it."""
        making = (one for one in self.statements if one.lineage.kind not in (Kind.DROP, Kind.ALTER))
        return {one.lineage.target: one for one in sorted(making, key=lambda one: bool(one.lineage.schema))}

    @cached_property
    def edges(self) -> dict[tuple[str, str], Place]:
        return {
            (name, one.lineage.target): one.place
            for one in reversed(self.feeding)
            for name in one.lineage.inputs
            if name != one.lineage.target
        }


class Tree:
    def __init__(self, paths: Sequence[tuple[Source, Path]], engine: SqlEngine) -> None:
        self._problems: dict[Place, str] = {}
        self._files = [
            (source, Interpreter(source.format, engine), list(self._facts(source, path))) for source, path in paths
        ]

    def _facts(self, source: Source, path: Path) -> Iterator[list[Observation]]:
        for chunk in file_transport(str(path), source.format).read({}) if path.exists() else ():
            if chunk.problem:
                self._problems[Place(chunk.stream, 1)] = chunk.problem
            facts = [fact for fact, _ in Stream(source.format).decode(chunk)]
            self._problems |= {_place(fact.where): fact.message for fact in facts if isinstance(fact, Failure)}
            yield [fact for fact in facts if isinstance(fact, Observation)]

    def settled(self, stored: Schemas) -> Account:
        """The files' own definitions come before what is stored."""
        account = self.read(stored)
        for _ in range(_MOST_ROUNDS):
            known = account.schemas
            account = self.read(lambda table, known=known: known.get(table) or stored(table))  # type: ignore[misc]
            if account.schemas == known:
                break
        return account

    def read(self, schemas: Schemas) -> Account:
        account = Account(blind_spots=dict(self._problems))
        for source, interpreter, files in self._files:
            for observations in files:
                memory = SqlMemory()
                for observation in observations:
                    _add(account, source, interpreter, observation, memory, schemas)
        return account


def _add(
    account: Account, source: Source, interpreter: Interpreter, seen: Observation, memory: SqlMemory, schemas: Schemas
) -> None:
    if seen.blind_spot:
        account.blind_spots[_place(seen.where)] = seen.blind_spot
        return
    reading = interpreter.read(seen, memory, lambda table: schemas(source.scope.name(table)))
    first, text = (seen.sql.line - 1, seen.sql.text) if seen.sql else (0, "")
    for claim in reading.claims:
        lineage, statement = source.scope.lineage(claim.lineage), claim.statement
        place = Place(seen.where, first + (statement.line if statement else 1))
        if any(
            is_pattern(name) and not is_path(name) for name in {lineage.target, *lineage.inputs} - {*lineage.wildcards}
        ):
            wanted = f": set {', '.join(lineage.variables)}" if lineage.variables else ""
            account.blind_spots[place] = f"a name is known only at run time{wanted}"
        if not is_pattern(lineage.target):
            account.statements.append(
                Declared(lineage, place, text[statement.start : statement.end] if statement else "")
            )
    for error in filter(None, (statement.error for statement in reading.failed)):
        account.blind_spots[Place(seen.where, first + error.line)] = f"it cannot be parsed: {error.message}"


def _place(where: str) -> Place:
    return Place(*file_and_line(where))
