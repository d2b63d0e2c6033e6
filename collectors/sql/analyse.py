"""Turns a SQL script into the lineage of each of its statements."""

import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from collectors.model.facts import NO_PARTITIONS, Read, Write
from collectors.model.names import WILDCARD, is_path, is_pattern
from collectors.sql import dialects
from collectors.sql.model import Schemas, Script, SqlError, Statement
from collectors.sql.problems import (
    MAX_SCRIPT_CHARACTERS,
    MAX_STATEMENT_CHARACTERS,
    Problem,
    too_deep,
    too_large,
)
from collectors.sql.relations import OtherColumns, Reads
from collectors.sql.state import ScriptState
from collectors.sql.statements import routines
from collectors.sql.statements.dispatch import StatementAnalyser
from collectors.sql.text.fingerprint import without_comments, without_strings
from collectors.sql.text.placeholders import HOLE
from collectors.sql.text.routines import definitions_among
from collectors.sql.text.splitter import split
from collectors.sql.text.templates import Rendered, render, unset_in_names
from collectors.sql.tokens import read_name

# sqlglot takes some thirty frames for each level of nesting.
_RECURSION_LIMIT = 8000
_TURN = threading.RLock()
_TARGET = re.compile(
    r"(?i)\b(?:(?:INSERT|MERGE|COPY)\s+(?:(?:OVERWRITE|INTO|TABLE)\s+)+(?!(?:LOCAL\s+)?DIRECTORY\b)"
    r"|INTO\s+TABLE\s+|DELETE\s+FROM\s+|UPDATE\s+(?!SET\b)"
    r"|CREATE\s+(?:\w+\s+){0,4}?(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?)"
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")
_TEMPORARY = re.compile(r"(?i)\bTEMP(?:ORARY)?\b")


def analyse_script(script: Script, schemas: Schemas) -> tuple[Statement, ...]:
    """Analyses each statement of the script.

    A problem with the SQL is never raised, but becomes its statement's `error`.
    """
    text = script.text
    dialect = dialects.find(script.context.dialect)
    if dialect is None:
        return (Statement(1, 0, len(text), error=SqlError("unsupported", "the dialect is not known")),)
    if len(text) > MAX_SCRIPT_CHARACTERS:
        problem = too_large("script", MAX_SCRIPT_CHARACTERS)
        return (Statement(1, 0, len(text), error=SqlError(problem.error, problem.message)),)
    with _deep_stack():
        state = ScriptState(dialect, script.context, schemas)
        for earlier in script.prelude:
            list(_statements(state, earlier))
        return tuple(_statements(state, text))


@contextmanager
def _deep_stack() -> Iterator[None]:
    """For one thread at a time: the limit is the whole process's, and so are sqlglot's parsers."""
    with _TURN:
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(max(usual, _RECURSION_LIMIT))
        try:
            yield
        finally:
            sys.setrecursionlimit(usual)


def _statements(state: ScriptState, text: str) -> Iterator[Statement]:
    line, counted = 1, 0
    slices = list(split(text, state.dialect))
    # A routine whose body is not quoted stays open after each of these.
    unfinished = {at for one in definitions_among(text, state.dialect, slices) for at in one.statements[:-1]}
    for number, (start, end) in enumerate(slices):
        line, counted = line + text.count("\n", counted, start), start
        state.reads = Reads()
        writes, problem, tables = _analyse(state, text[start:end])
        if routine := state.open_routine:
            routine.writes += writes
            routine.reads.add(state.reads)
            routine.problem = routine.problem or problem
            if number not in unfinished:
                routines.end_body(state)
        elif state.triggers:
            writes += tuple(routines.fired_by(state, writes, text[start:end]))
        error = None
        if problem:
            at = min(start + (problem.offset or 0), end)
            place = line + text.count("\n", start, at), at - text.rfind("\n", 0, at)
            error = SqlError(problem.error, problem.message, *place, tables)
        reads = () if writes or error else tuple(map(Read, sorted(state.reads.inputs)))
        yield Statement(line, start, end, writes, reads, error)


def _analyse(state: ScriptState, text: str) -> tuple[tuple[Write, ...], Problem | None, tuple[str, ...]]:
    writes: list[Write] = []
    rendered = Rendered(text)
    runner = StatementAnalyser(state)
    try:
        if len(text) > MAX_STATEMENT_CHARACTERS:
            raise too_large("statement", MAX_STATEMENT_CHARACTERS)
        for rendered in render(text, state.dialect, state.variables):
            runner = StatementAnalyser(state)
            runner.run(rendered.text)
            writes = _unite(writes, runner.writes)
        return tuple(_with_variables(state, text, writes) if HOLE in rendered.text or state.unset else writes), None, ()
    except Problem as raised:
        problem = raised
    except RecursionError:
        problem = too_deep()
    except Exception as error:
        logging.getLogger(__name__).debug("the SQL analyser crashed", exc_info=True)
        problem = Problem("crash", f"the analysis failed with {type(error).__name__}")
    if not problem.text and (odd := _CONTROL.match(rendered.text, problem.offset or 0)):
        problem = Problem("syntax", f"the SQL holds the control character U+{ord(odd[0]):04X}", problem.offset)
    inner = rendered.text.find(problem.text) if problem.text else 0
    problem.offset = rendered.original_offset(max(inner, 0) if problem.text else problem.offset or 0)
    tables = _probable_targets(state, problem.text or rendered.text)
    return tuple(_unite(writes, runner.writes)), problem, tables


def _with_variables(state: ScriptState, text: str, writes: list[Write]) -> Iterator[Write]:
    """A name may have its hole from an earlier statement, such as USE or one that fills a temporary table."""
    own = unset_in_names(text, state.dialect, state.variables)
    state.unset |= own
    for write in writes:
        lineage = write.lineage
        is_dynamic = any(is_pattern(name) and not is_path(name) for name in (lineage.target, *lineage.inputs))
        wanted = tuple(sorted(own or state.unset)) if is_dynamic else ()
        yield Write(replace(lineage, variables=wanted), write.partitions) if wanted else write


def _unite(writes: list[Write], others: list[Write]) -> list[Write]:
    """Join the writes of two renderings of one statement."""
    if not writes:
        return others
    united = list(writes)
    for other in others:
        theirs = other.lineage
        at = next((at for at, own in enumerate(writes) if own.lineage.target == theirs.target), None)
        if at is None:
            united.append(other)
            continue
        ours = united[at].lineage
        origins = {origin.column: origin for origin in ours.columns}
        for origin in theirs.columns:
            sources = {*origin.sources, *origins.get(origin.column, origin).sources}
            origins[origin.column] = replace(origin, sources=tuple(sorted(sources)))
        lineage = replace(
            ours,
            inputs=tuple(sorted({*ours.inputs, *theirs.inputs})),
            indirect=tuple(sorted({*ours.indirect, *theirs.indirect})),
            columns=tuple(origins.values()),
            schema=ours.schema if ours.schema == theirs.schema else (),
        )
        united[at] = Write(lineage, other.partitions if other.partitions == united[at].partitions else NO_PARTITIONS)
    return united


def _probable_targets(state: ScriptState, text: str) -> tuple[str, ...]:
    """The tables that a failed statement names as targets. The temporary ones may now hold anything."""
    tables = []
    text = without_strings(without_comments(text[:MAX_STATEMENT_CHARACTERS], state.dialect), state.dialect)
    for found in _TARGET.finditer(text):
        if not (parts := read_name(text, found.end())[0]):
            continue
        if _TEMPORARY.search(found[0]):
            state.add_temporary(state.temporary_name(parts), [OtherColumns()], Reads())
        state.fill(state.table(parts), [OtherColumns()], Reads({WILDCARD}))
        tables.append(state.table(parts, new=True))
    return tuple(dict.fromkeys(tables))
