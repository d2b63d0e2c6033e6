"""Answers the SQL engine's questions about columns from the store."""

from __future__ import annotations

from monitor.naming import Scope
from monitor.store import Store, columns, rows
from monitor.store.datasets import id_of

_MOST_KEPT = 50_000


class StoredSchemas:
    def __init__(self, store: Store, scope: Scope) -> None:
        self._store = store
        self._scope = scope
        self._generation: int | None = None
        self._known: dict[str, tuple[str, ...] | None] = {}

    def renew(self) -> None:
        """Forget what may have changed. An answer that is out of date is mended later all the same."""
        with self._store.read() as db:
            generation = rows.get_mark(db, columns.GENERATION)
            if len(self._known) > _MOST_KEPT:
                self._known.clear()
            elif generation != self._generation:
                ids = {table: id_of(self._scope.name(table)) for table in self._known}
                believed = columns.believed(db, set(ids.values()))
                self._known = {table: believed.get(id) for table, id in ids.items()}
        self._generation = generation

    def __call__(self, table: str) -> tuple[str, ...] | None:
        if table not in self._known:
            id = id_of(self._scope.name(table))
            with self._store.read() as db:
                self._known[table] = columns.believed(db, [id]).get(id) if columns.has_account(db, id) else None
        return self._known[table]
