"""Finds the table that a name stands for. Every rule that depends on more than the name's spelling is here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from collectors.model.names import is_path
from monitor.model.naming import (
    Shape,
    catalog_of,
    has_fixed_catalog,
    parents_of,
    shape_of,
    table_of_branch,
    whole_table,
    without_catalog,
)
from monitor.reconcile.facts import Rules
from monitor.store import rows
from monitor.store.datasets import id_of
from monitor.store.locations import LAST_RESORT
from monitor.store.namesakes import Namesakes
from monitor.store.schema import datasets, listings
from monitor.store.schema.identity import locations

_LONGEST_CHAIN = 5


class _Step(NamedTuple):
    table: str
    # The name is that of a partition or a branch.
    is_part: bool = False


class Aliases:
    """Serves one read transaction."""

    def __init__(self, db: Connection, rules: Rules, source_ids: Mapping[str, int], namesakes: Namesakes) -> None:
        self._db = db
        self._rules = rules
        self._source_ids = [source_ids[name] for name in rules.sources]
        self._namesakes = namesakes
        self._steps: dict[str, _Step | None] = {}

    def chains(self, names: Collection[str]) -> dict[str, list[str]]:
        """Maps each alias among these to the names that it leads through, the last of which is its table."""
        found = {name: [name] for name in names}
        for _ in range(_LONGEST_CHAIN):
            self._load({chain[-1] for chain in found.values()})
            for chain in found.values():
                if step := self._steps[chain[-1]]:
                    chain.append(step.table)
        # Names that lead round in a ring stay apart.
        return {name: chain[1:] for name, chain in found.items() if 1 < len(chain) == len(set(chain))}

    def parts_among(self, names: Collection[str]) -> set[str]:
        self._load(names)
        return {name for name in names if (step := self._steps[name]) and step.is_part}

    def former_folders(self, ids: Collection[int]) -> dict[int, list[int]]:
        """Gives the folders of these tables that a later record gave to another table."""
        later = locations.alias("later")
        query = select(locations.c.dataset_id, locations.c.path_id).join(
            later, (later.c.path_id == locations.c.path_id) & (later.c.at > locations.c.at)
        )
        found = defaultdict(list)
        for table, folder in rows.select_in(self._db, query.distinct(), locations.c.dataset_id, ids):
            found[table].append(folder)
        return found

    def earlier_owner(self, folder: str, renamed_to: str) -> str:
        """Spark names a table that it renames by its folder."""
        owners = self._owners([folder])[id_of(folder)]
        return next((row.name for row in reversed(owners) if row.name != renamed_to), folder)

    def _load(self, names: Iterable[str]) -> None:
        if not (wanted := {name for name in names if name not in self._steps}):
            return
        places = {name: parents_of(name) if is_path(name) else [name] for name in wanted}
        owners = self._owners({place for each in places.values() for place in each})
        tables = {name for name in wanted if shape_of(name) is Shape.TABLE}
        query = select(listings.c.dataset_id).where(listings.c.source_id.in_(self._source_ids))
        listed = {id for (id,) in rows.select_in(self._db, query, listings.c.dataset_id, map(id_of, tables))}
        fuller = self._fuller({short for name in tables if (short := _shortest(name))})
        above = {id_of(table): table for table in filter(None, map(table_of_branch, tables))}
        branched = {above[id] for id in above.keys() - rows.absent(self._db, datasets, above)}

        def step(name: str) -> _Step | None:
            if name in self._rules.names.same:
                return _Step(self._rules.names.same[name])
            if (present := self._namesakes.present_name(name)) != name:
                return _Step(present)
            owner = next((owners[id_of(place)][-1] for place in places[name] if id_of(place) in owners), None)
            if owner and (owner.is_partition or id_of(name) not in listed):
                return _Step(self._namesakes.name_at(owner.address or "", owner.name), bool(owner.is_partition))
            if name not in tables or id_of(name) in listed:
                return None
            if whole_table(name) != name or table_of_branch(name) in branched:
                return _Step(table_of_branch(name) or whole_table(name), is_part=True)
            short = _shortest(name)
            if short == name:
                return _Step(fuller[name]) if name in fuller else None
            # While a table is moved from the metastore to another catalog, the short name may mean the new one.
            return _Step(short) if short and has_fixed_catalog(fuller.get(short, name)) else None

        for name in wanted:
            found = step(name)
            self._steps[name] = None if found and self._rules.names.separates(name, found.table) else found

    def _owners(self, names: Iterable[str]) -> dict[int, list[Any]]:
        """Gives the tables that each name was said to be, the latest last."""
        query = select(locations, datasets.c.name).join(datasets, datasets.c.id == locations.c.dataset_id)
        said = rows.select_in(self._db, query, locations.c.path_id, map(id_of, names))
        found = defaultdict(list)
        for row in sorted(said, key=lambda row: (row.at, row.name)):
            found[row.path_id].append(row)
        return found

    def _fuller(self, names: Collection[str]) -> dict[str, str]:
        """Finds the one table that each short name fits: among the listed ones, or else in the implied catalogs."""
        by_id = {id_of(name): name for name in names}
        is_listed = select(listings.c.digest).where(listings.c.dataset_id == datasets.c.id).exists()
        is_other_name = select(locations.c.at).where(locations.c.path_id == datasets.c.id).exists()
        query = select(datasets.c.short_id, datasets.c.name, is_listed, is_other_name)
        # A table that is known only by its folder's name may be in any catalog.
        by_folder = select(locations.c.dataset_id).where(locations.c.at == LAST_RESORT)
        guessed = {id for (id,) in rows.select_in(self._db, by_folder, locations.c.dataset_id, by_id)}
        listed, implied = defaultdict(list), defaultdict(list)
        for id, name, has_listing, is_alias in rows.select_in(self._db, query, datasets.c.short_id, by_id):
            if has_listing:
                listed[id].append(name)
            elif (id in guessed or catalog_of(name) in self._rules.implied_catalogs) and not (
                is_alias or has_fixed_catalog(name)
            ):
                implied[id].append(name)
        return {by_id[id]: found[0] for id, found in (implied | listed).items() if len(found) == 1}


def _shortest(name: str) -> str | None:
    """Gives `schema.table` for a name that has no catalog, or a fixed one."""
    return without_catalog(name) if has_fixed_catalog(name) else None if catalog_of(name) else name
