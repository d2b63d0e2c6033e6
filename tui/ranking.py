"""How far each gap's table reaches. On a large platform that takes seconds, so the list does not wait for it."""

from collections.abc import Collection

from collectors.model.times import MINUTE
from monitor.queries import tables
from monitor.queries.lineage import downstream_reach
from monitor.queries.view import View

# So few are measured on the spot.
_FEW = 40
_LASTS = 10 * MINUTE


class Ranking:
    """Until a table is measured, the number of its direct readers ranks it."""

    def __init__(self) -> None:
        self.reach: dict[str, int] = {}
        self._direct: dict[str, int] = {}
        self._measured_at: dict[str, int] = {}

    @property
    def waiting(self) -> int:
        return len(self._direct) - len(self.reach)

    def weight(self, table: str) -> int:
        return self.reach.get(table, self._direct[table])

    def meet(self, view: View, names: Collection[str]) -> None:
        if new := [name for name in names if name not in self._direct]:
            self._direct = self._direct | tables.direct_readers(view, new)
        if len(unmeasured := [name for name in names if name not in self.reach]) <= _FEW:
            self._measure(view, unmeasured)

    def advance(self, view: View) -> bool:
        """Measure all that are due together, as their walks read much the same edges."""
        due = [name for name in self._direct if view.now - self._measured_at.get(name, 0) > _LASTS]
        self._measure(view, due)
        return bool(due)

    def _measure(self, view: View, names: Collection[str]) -> None:
        self.reach.update(downstream_reach(view, names))
        self._measured_at.update(dict.fromkeys(names, view.now))
