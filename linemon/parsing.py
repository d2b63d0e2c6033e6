"""Static lineage of single files, with no config or store."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from collectors.formats.sql_files.repository import Options, SqlRepository
from collectors.formats.sql_files.rules import FileRule
from collectors.framing.encoding import misfit_in_file
from collectors.interpret import Interpretation, Interpreter, SqlMemory
from collectors.model.facts import Failure, Lineage, Observation, Skip
from collectors.model.format import NoState, Settings
from collectors.model.names import is_path, is_pattern
from collectors.model.records import Record, SourceError, file_and_line
from collectors.secrets import mask_fact
from collectors.sql.engine import SqlEngine
from collectors.transports.files.transport import file_transport
from monitor.model.errors import UsageError
from monitor.model.naming import Scope

Edge = tuple[str, str]
Schemas = Mapping[str, tuple[str, ...]]

_DEFINES = re.compile(r"\b(?:proc|procedure|function|task|materialized)\b", re.IGNORECASE)


class ParseFailure(Struct):
    line: int
    error: str


class Dynamic(Struct):
    """A name that is known only at run time."""

    line: int
    table: str
    variables: tuple[str, ...] = ()


class Parsed(Struct):
    file: str
    tables: list[Edge] = []
    columns: list[Edge] = []
    # These edges lead from a column that joins, filters or groups to the table that it shapes.
    indirect: list[Edge] = []
    failures: list[ParseFailure] = []
    dynamic: list[Dynamic] = []
    skipped: str | None = None
    blind_spots: list[str] = []


def read_schema(path: Path) -> Schemas:
    try:
        found = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, tuple[str, ...]] | None) or {}
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f'{path}: not a schema like {{"db.table": ["column"]}}: {error}') from None
    return {table.lower(): tuple(map(str.lower, columns)) for table, columns in found.items()}


def parse_files(
    paths: Iterable[Path], settings: Settings, schemas: Schemas, rules: Sequence[FileRule] = ()
) -> list[Parsed]:
    repository = SqlRepository(settings, Options())
    with SqlEngine(workers=1) as engine:
        interpreter = Interpreter(repository, engine)
        records = [each for path in paths for each in _records(path, repository)]
        # Rules see each path as it was given.
        repository = SqlRepository(settings, Options(list(rules)))
        for problem in repository.unused_options([file.as_posix() for file, _ in records]):
            raise UsageError(problem.partition(";")[0])
        # A file may call a routine that a later one defines.
        for file, found in records:
            if isinstance(found, Record) and _DEFINES.search(found.text):
                _parse(file, found, repository, interpreter, schemas)
        return [
            found if isinstance(found, Parsed) else _parse(file, found, repository, interpreter, schemas)
            for file, found in records
        ]


def _records(path: Path, repository: SqlRepository) -> Iterator[tuple[Path, Record | Parsed]]:
    """Gives each file's text, or its final answer if it has no text."""
    try:
        for chunk in file_transport(str(path.absolute()), repository).read({}):
            file = path / chunk.stream if path.is_dir() else path
            if chunk.problem:
                yield file, Parsed(str(file), failures=[ParseFailure(1, chunk.problem)])
            for record in chunk.records:
                yield file, Parsed(str(file), skipped=record.row["skipped"]) if record.row else record
    except SourceError as error:
        yield path, Parsed(str(path), failures=[ParseFailure(1, str(error))])


def _parse(file: Path, record: Record, repository: SqlRepository, interpreter: Interpreter, schemas: Schemas) -> Parsed:
    parsed = Parsed(str(file))
    own = file.with_suffix(".schema.json")
    try:
        known = {**schemas, **(read_schema(own) if own.is_file() else {})}
    except UsageError as error:
        known = dict(schemas)
        parsed.failures.append(ParseFailure(1, str(error)))
    default = f"{repository.settings.default_schema}."

    def columns_of(table: str) -> tuple[str, ...] | None:
        return known.get(table.lower()) or known.get(table.lower().removeprefix(default))

    memory = SqlMemory()
    misfit = misfit_in_file(record.text, record.where, repository.settings.encoding)
    if misfit:
        misfit.message = misfit.message.replace("`encoding`", "--encoding")
    for fact in [misfit] if misfit else repository.decode(replace(record, where=file.as_posix()), NoState()):
        if isinstance(fact, Observation) and fact.blind_spot:
            parsed.blind_spots.append(f"{fact.where}: {fact.blind_spot}")
        elif isinstance(fact, Observation):
            _add_reading(parsed, interpreter.read(mask_fact(fact), memory, columns_of))
        elif isinstance(fact, Failure):
            line = file_and_line(fact.where)[1]
            parsed.failures.append(ParseFailure(line, f"{fact.error}: {mask_fact(fact).message}"))
        elif isinstance(fact, Skip):
            parsed.skipped = fact.reason
    for edges in (parsed.tables, parsed.columns, parsed.indirect):
        edges[:] = sorted(set(edges))
    return parsed


def _add_reading(parsed: Parsed, reading: Interpretation) -> None:
    assert reading.observation.sql
    first_line = reading.observation.sql.line - 1
    for claim in (claim for claim in reading.claims if not claim.lineage.unparsed):
        lineage = Scope().lineage(claim.lineage)
        _add_edges(parsed, lineage)
        line = first_line + (claim.statement.line if claim.statement else 1)
        names = (lineage.target, *lineage.inputs)
        parsed.dynamic += [
            Dynamic(line, name, lineage.variables) for name in names if is_pattern(name) and not is_path(name)
        ]
    for error in filter(None, (statement.error for statement in reading.failed)):
        parsed.failures.append(ParseFailure(first_line + error.line, f"{error.error}: {error.message}"))


def _add_edges(parsed: Parsed, lineage: Lineage) -> None:
    target = lineage.target

    def is_edge(source: str) -> bool:
        return source != target and not is_path(source) and not is_path(target)

    parsed.tables += [(source, target) for source in lineage.inputs if is_edge(source)]
    parsed.columns += [
        (f"{table}.{column}", f"{target}.{origin.column}")
        for origin in lineage.columns
        for table, column in origin.sources
        if is_edge(table)
    ]
    parsed.indirect += [(f"{table}.{column}", target) for table, column in lineage.indirect if is_edge(table)]
