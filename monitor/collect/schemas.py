"""Answers the SQL engine's questions about columns from the store."""

from monitor.model.naming import Scope
from monitor.store import Store, columns, rows
from monitor.store.datasets import id_of

_MOST_KEPT = 50_000
_MOST_RENEWED = 5_000
_MOST_LISTED = 10_000


class StoredSchemas:
    def __init__(self, store: Store, scope: Scope) -> None:
        self._store = store
        self._scope = scope
        self._generation: int | None = -1
        self._known: dict[str, tuple[str, ...] | None] = {}
        # Where few tables have known columns, asking the store about each of the others would be most of the work.
        self._described: set[int] | None = None

    def renew(self) -> None:
        """Forget what may have changed. An answer that is out of date is mended later all the same."""
        if len(self._known) > _MOST_KEPT:
            self._known.clear()
        with self._store.read() as db:
            generation = rows.get_mark(db, columns.GENERATION)
            if generation != self._generation:
                if len(self._known) > _MOST_RENEWED:
                    self._known.clear()
                self._described = columns.described(db, _MOST_LISTED)
                ids = {table: id_of(self._scope.name(table)) for table in self._known}
                believed = columns.believed(db, set(filter(self._may_know, ids.values())))
                self._known = {table: believed.get(id) for table, id in ids.items()}
        self._generation = generation

    def __call__(self, table: str) -> tuple[str, ...] | None:
        if table not in self._known:
            self._known[table] = self._look_up(id_of(self._scope.name(table)))
        return self._known[table]

    def _look_up(self, id: int) -> tuple[str, ...] | None:
        if not self._may_know(id):
            return None
        with self._store.read() as db:
            return columns.believed(db, [id]).get(id)

    def _may_know(self, id: int) -> bool:
        return self._described is None or id in self._described
