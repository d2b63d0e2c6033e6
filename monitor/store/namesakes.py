"""Tells apart the tables that have one name in several systems. Their runs are all stored under that name."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Table, select

from collectors.model.facts import Lineage
from collectors.model.names import split_namespace
from monitor.model.naming import split_warehouse
from monitor.reconcile.facts import Rules, Run
from monitor.store import lineages, rows
from monitor.store.datasets import id_of
from monitor.store.schema import listings, runs
from monitor.store.schema.identity import sightings


class Namesakes:
    """Serves one read transaction."""

    def __init__(self, db: Connection, rules: Rules, source_ids: Mapping[str, int]) -> None:
        self._db = db
        self._rules = rules
        self._systems = rules.systems
        self._are_possible = len(rules.systems.order) > 1
        self._source_systems = {source_ids[name]: one.system for name, one in rules.sources.items() if one.system}
        # These are the systems that have each name, ranked.
        self._having: dict[str, list[str]] = {}
        self._placed: dict[tuple[int, str], Lineage] = {}

    def stored_name(self, name: str) -> str:
        prefix, rest = split_warehouse(name)
        return rest if prefix in self._systems.by_label else name

    def present_name(self, name: str) -> str:
        """A prefix goes when evidence joins its system to another, or when its system comes to rank first."""
        stored = self.stored_name(name)
        return name if stored == name else self._name_in(self._systems.by_label[split_warehouse(name)[0]], stored)

    def name_at(self, address: str, name: str) -> str:
        return self._name_in(self._systems.by_address.get(address, ""), name)

    def others_of(self, name: str) -> tuple[str, ...]:
        """Gives the namesakes of a name without a prefix."""
        self.load([name])
        return tuple(f"{system}:{name}" for system in self._having.get(name, [])[1:])

    def _name_in(self, system: str, name: str) -> str:
        self.load([name])
        return f"{system}:{name}" if system in self._having.get(name, [])[1:] else name

    def load(self, names: Iterable[str]) -> None:
        """Reads these together, which is quicker than one by one."""
        wanted = {id_of(name): name for name in names if name not in self._having} if self._are_possible else {}
        found: dict[int, set[str | None]] = defaultdict(set)
        for row in rows.select_in(self._db, select(sightings), sightings.c.dataset_id, wanted):
            found[row.dataset_id].add(self._systems.by_address.get(row.address))
        # A table that only a log knows in one system is still not the table that a hook names in another.
        for table in (runs, listings) if found and self._source_systems else ():
            query = select(table.c.dataset_id, table.c.source_id).where(table.c.source_id.in_(self._source_systems))
            for id, source_id in rows.select_in(self._db, query.distinct(), table.c.dataset_id, list(found)):
                found[id].add(self._source_systems[source_id])
        self._having |= {name: [one for one in self._systems.order if one in found[id]] for id, name in wanted.items()}

    def load_for(self, stored: Iterable[Run]) -> None:
        if self._are_possible:
            self.load({name for lineage in {run.lineage for run in stored} for name in lineage.names})

    def placed(self, stored: Collection[Run]) -> list[Run]:
        """Gives the runs with each table under the name that it has in its system."""
        if not self._are_possible:
            return list(stored)
        self.load_for(stored)
        found = []
        for run in stored:
            home = self._rules.sources[run.source].system
            system = self._systems.by_address.get(run.lineage.address, home)
            found.append(replace(run, lineage=self._lineage(run.lineage_id, run.lineage, home), system=system))
        return found

    def only_of(self, name: str, stored: Table) -> list[ColumnElement[bool]]:
        """Gives the conditions on `runs` or `versions` that leave out the writes to this table's namesakes."""
        base = self.stored_name(name)
        if not self.others_of(base):
            return []
        query = select(stored.c.source_id, stored.c.lineage_id).where(stored.c.dataset_id == id_of(base))
        told = self._db.execute(query.where(stored.c.lineage_id.is_not(None)).distinct()).all()
        known = lineages.load(self._db, {id for _, id in told})
        foreign = defaultdict(list)
        for source_id, id in told:
            if name not in lineages.touched_by(self._lineage(id, known[id], self._source_systems.get(source_id, ""))):
                foreign[source_id].append(id)
        return [(stored.c.source_id != source) | stored.c.lineage_id.not_in(ids) for source, ids in foreign.items()]

    def _lineage(self, id: int, stored: Lineage, home: str) -> Lineage:
        """`home` is the system of the source, for the names that have no address."""

        def name(spelled: str) -> str:
            address, table = split_namespace(spelled) if stored.addressed else (stored.address, spelled)
            return self._name_in(self._systems.by_address.get(address, home), table)

        if (id, home) not in self._placed:
            self._placed[id, home] = (stored.addressed or stored).renamed(name)
        return self._placed[id, home]
