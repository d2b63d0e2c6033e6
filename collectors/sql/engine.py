"""The door to the SQL engine: a cache in front of worker processes."""

from __future__ import annotations

import re
from pkgutil import resolve_name
from typing import Self

from msgspec.structs import replace

from collectors.sql.dialects import dialect_named
from collectors.sql.model import Analysis, Schemas, Script, SqlError, Statement
from collectors.sql.runtime.cache import AnalysisCache
from collectors.sql.runtime.workers import ANALYSER, Analyser, Crashed, Overdue, WorkerPool
from collectors.sql.text.splitter import split

# Finding each costs a whole deadline, so a script with more fails as a whole.
_MAX_RUNAWAYS = 2


class SqlEngine:
    """Thread-safe. With no workers it parses in this process, and so has no deadline."""

    def __init__(self, workers: int = 2, deadline: float = 30.0, *, analyser: str = ANALYSER) -> None:
        self._timeout = SqlError("timeout", f"parsing took more than {deadline:g} seconds")
        self._analyser = analyser
        self._cache = AnalysisCache()
        self._pool = WorkerPool(workers, deadline, analyser) if workers else None

    def analyse(self, script: Script, schemas: Schemas, *, with_columns: bool = True) -> Analysis:
        """SQL that cannot be analysed gives statements with errors. Without columns, far more scripts fit the cache."""
        fingerprint = self._cache.fingerprint(script)
        fingerprint.lookup += (with_columns,)
        if analysis := self._cache.get(fingerprint, schemas):
            return analysis
        consulted: dict[str, tuple[str, ...] | None] = {}

        def consult(table: str) -> tuple[str, ...] | None:
            if table not in consulted:
                consulted[table] = schemas(table)
            return consulted[table]

        try:
            statements = self._parse(script, consult)
        except Overdue:
            error = self._timeout
        except Crashed as death:
            error = SqlError("crash", f"the parser's process died twice ({death})")
        else:
            if not with_columns:
                statements, consulted = tuple(map(_without_columns, statements)), {}
            return self._cache.put(fingerprint, statements, tuple(consulted.items()))
        return self._cache.put_failure(fingerprint, error)

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _parse(self, script: Script, schemas: Schemas) -> tuple[Statement, ...]:
        if not self._pool:
            analyse: Analyser = resolve_name(self._analyser)
            return analyse(script, schemas)
        try:
            return self._pool.analyse(script, schemas)
        except Overdue:
            return self._parse_around_runaways(self._pool, script, schemas)

    def _parse_around_runaways(self, pool: WorkerPool, script: Script, schemas: Schemas) -> tuple[Statement, ...]:
        """Try each statement alone, then the script with the late ones blanked out. Raises Overdue."""
        text, late = script.text, []
        slices = list(split(text, dialect_named(script.context.dialect)))
        for start, end in slices if len(slices) > 1 else ():
            try:
                pool.analyse(Script(text[start:end], script.context), schemas)
            except Overdue:
                line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
                late.append(Statement(line, start, end, error=replace(self._timeout, line=line, column=column)))
                if len(late) > _MAX_RUNAWAYS:
                    raise
                text = text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]
        if not late:
            raise Overdue
        others = pool.analyse(replace(script, text=text), schemas)
        return tuple(sorted([*others, *late], key=lambda statement: statement.start))


def _without_columns(statement: Statement) -> Statement:
    writes = (
        replace(one, lineage=replace(one.lineage, columns=(), indirect=(), schema=())) for one in statement.writes
    )
    return replace(statement, writes=tuple(writes))
