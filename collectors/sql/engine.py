"""The door to the SQL engine: a cache in front of worker processes."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Self

from collectors.sql.cache import AnalysisCache
from collectors.sql.model import Analysis, Schemas, Script, SqlError, Statement
from collectors.sql.workers import ANALYSER, Analyser, Crashed, Overdue, WorkerPool


class SqlEngine:
    """Thread-safe. With no workers it parses in this process, and so has no deadline."""

    def __init__(self, workers: int = 2, deadline: float = 30.0, *, analyser: str = ANALYSER) -> None:
        self._deadline = deadline
        self._analyser = analyser
        self._cache = AnalysisCache()
        self._pool = WorkerPool(workers, deadline, analyser) if workers else None

    def analyse(self, script: Script, schemas: Schemas) -> Analysis:
        """SQL that cannot be analysed gives statements with errors. What `schemas` raises passes through."""
        fingerprint = self._cache.fingerprint(script)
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
            error = SqlError("timeout", f"parsing took more than {self._deadline:g} seconds")
        except Crashed as death:
            error = SqlError("crash", f"the parser's process died twice ({death})")
        else:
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
        if self._pool:
            return self._pool.analyse(script, schemas)
        analyse: Analyser = resolve_name(self._analyser)
        return analyse(script, schemas)
