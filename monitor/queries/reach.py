"""How many tables a table, or a group of tables, feeds however indirectly."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import func, select

from collectors.model.times import MINUTE
from monitor.model.incidents import REACH_LIMIT
from monitor.queries.view import View
from monitor.store import rows
from monitor.store.datasets import Dependency, id_of
from monitor.store.schema import dependencies, results

_WALKS_AT_ONCE = 200
# A walk goes on from so many tables at a time, so that it stops soon after its limit.
_STEP = 200
_MOST_RANKED = 400
_MEASURE_LASTS = 10 * MINUTE

Group = frozenset[str]


def reach_in_words(reach: int) -> str:
    return f"{reach:,}" + "+" * (reach >= REACH_LIMIT)


def downstream_reach(view: View, names: Iterable[str]) -> dict[str, int]:
    return {name: reach for (name,), reach in reach_of_groups(view, (Group([name]) for name in names)).items()}


def reach_of_groups(view: View, groups: Iterable[Group]) -> dict[Group, int]:
    """Counts the existing tables outside each group that any of its tables feeds, up to `REACH_LIMIT`."""
    readers: dict[int, tuple[int, ...]] = {}
    judged: set[int] = set()
    query = select(dependencies.c.other_id, dependencies.c.dataset_id, results.c.severity)
    query = query.join(results, results.c.dataset_id == dependencies.c.dataset_id)
    query = query.where(dependencies.c.kind == Dependency.UPSTREAM)
    reach: dict[Group, int] = {}
    # Walks go in step, so that a step costs one query for all of them.
    for some in rows.batched(set(groups), _WALKS_AT_ONCE):
        reach |= dict.fromkeys(some, 0)
        walks = [(group, set(map(id_of, group)), list(map(id_of, group))) for group in some]
        while walks:
            unread = {id for _, _, frontier in walks for id in frontier[-_STEP:] if id not in readers}
            found = defaultdict(list)
            for id, reader, severity in rows.select_in(view.db, query, dependencies.c.other_id, unread):
                found[id].append(reader)
                if severity is not None:
                    judged.add(reader)
            readers |= {id: tuple(found[id]) for id in unread}
            going = []
            for group, seen, frontier in walks:
                new = set[int]().union(*map(readers.__getitem__, frontier[-_STEP:])) - seen
                frontier[-_STEP:] = new
                reach[group] = min(reach[group] + len(new & judged), REACH_LIMIT)
                if frontier and reach[group] < REACH_LIMIT:
                    seen |= new
                    going.append((group, seen, frontier))
            walks = going
    return reach


def direct_readers(view: View, names: Collection[str]) -> dict[str, int]:
    """How many datasets have each one as an upstream."""
    query = select(dependencies.c.other_id, func.count()).where(dependencies.c.kind == Dependency.UPSTREAM)
    query = query.group_by(dependencies.c.other_id)
    counts = dict(rows.select_in(view.db, query, dependencies.c.other_id, map(id_of, names)))
    return {name: counts.get(id_of(name), 0) for name in names}


def reach_for_ranking(view: View, names: Collection[str]) -> dict[str, int]:
    """Of very many tables, only those with most direct readers are measured. The others count just these readers."""
    if len(names) <= _MOST_RANKED:
        return downstream_reach(view, names)
    direct = direct_readers(view, names)
    return direct | downstream_reach(view, sorted(names, key=lambda name: (-direct[name], name))[:_MOST_RANKED])


def furthest_first(view: View, names: Collection[str]) -> list[str]:
    reach = reach_for_ranking(view, names)
    return sorted(names, key=lambda name: (-reach[name], name))


class ReachCache:
    """Serves those who ask again and again, as measuring all the groups of a large platform takes seconds."""

    def __init__(self) -> None:
        self._measured: dict[Group, tuple[int, int]] = {}
        self._guessed: dict[Group, int] = {}

    @property
    def waiting(self) -> int:
        return len(self._guessed.keys() - self._measured.keys())

    def of(self, view: View, groups: Collection[Group], most: int | None = None) -> Mapping[Group, tuple[int, bool]]:
        """Gives each group's reach, and whether it is measured.

        It measures `most` groups at a time, the likeliest first. Until then a group counts its direct readers.
        """
        known = self._guessed
        direct = direct_readers(view, {name for group in groups if group not in known for name in group})
        guessed = {group: known[group] if group in known else sum(map(direct.__getitem__, group)) for group in groups}
        measured = {group: one for group in groups if (one := self._measured.get(group))}
        due = [
            group for group in groups if group not in measured or abs(view.now - measured[group][1]) > _MEASURE_LASTS
        ]
        due.sort(key=lambda group: (group in measured, -guessed[group]))
        measured |= {group: (reach, view.now) for group, reach in reach_of_groups(view, due[:most]).items()}
        self._guessed, self._measured = guessed, measured
        return {group: (measured[group][0], True) if group in measured else (guessed[group], False) for group in groups}
