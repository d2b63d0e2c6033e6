"""Which names are taken for one dataset, and which identities evidence has not settled."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from sqlalchemy import func, select

from monitor.queries.view import View
from monitor.store import rows, systems
from monitor.store.namesakes import Namesakes
from monitor.store.schema import datasets, results


class Collision(NamedTuple):
    """Two addresses that are taken for two systems, though they have names in common."""

    addresses: tuple[str, ...]
    # Each is the name of a table under the first address, and that of its namesake under the second.
    tables: list[tuple[str, ...]]


def namesakes_in(view: View) -> Namesakes:
    return Namesakes(view.db, view.rules, view.source_ids)


def collisions(view: View) -> list[Collision]:
    rules, namesakes, shared = view.rules, namesakes_in(view), systems.shared_names(view.db)
    names = dict(rows.select_in(view.db, select(datasets.c.id, datasets.c.name), datasets.c.id, shared))
    namesakes.load(names.values())
    system = rules.systems.by_address
    settled = {frozenset(map(system.get, pair)) for pair in rules.names.separate}
    found = defaultdict(list)
    for id, seen in shared.items():
        for pair in combinations((row.address for row in seen), 2):
            tables = tuple(namesakes.name_at(address, names[id]) for address in pair)
            if tables[0] != tables[1] and frozenset(map(system.get, pair)) not in settled:
                found[pair].append(tables)
    return [Collision(pair, sorted(tables)) for pair, tables in sorted(found.items())]


def twins(view: View) -> list[tuple[str, str]]:
    """Finds the tables whose names differ only by a catalog or in case. The fuller name comes first."""
    short = results.alias("short")
    query = select(results.c.name, short.c.name).join(datasets, datasets.c.id == results.c.dataset_id)
    query = query.join(short, short.c.dataset_id == datasets.c.short_id)
    found = {
        (one, other)
        for one, other in view.db.execute(query.where(results.c.verdict.is_not(None), short.c.verdict.is_not(None)))
    }
    ends = (func.min(results.c.name), func.max(results.c.name))
    cased = select(*ends).where(results.c.verdict.is_not(None)).group_by(func.lower(results.c.name))
    found.update((one, other) for one, other in view.db.execute(cased.having(func.count() > 1)))
    return sorted(pair for pair in found if not view.config.names.separates(*pair))
