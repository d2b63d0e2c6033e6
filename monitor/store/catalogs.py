"""A catalog's snapshots. They are stored as declarations, and read apart from every method's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, select

from collectors.model.facts import Method
from monitor.reconcile.facts import CatalogEntry, Declaration, SourceRules
from monitor.store import datasets, lineages, rows, schema
from monitor.store.datasets import Dependency, id_of
from monitor.store.schema import declarations, dependencies, listings, results, runs

# How many temporary tables, paths and such in a row a catalog's edge is followed through.
_DEPTH = 5


def standing(db: Connection, source_id: int) -> dict[str, set[int]]:
    """The ids of each unit's lineages."""
    query = select(declarations.c.unit, declarations.c.lineage_id)
    found = defaultdict(set)
    for unit, id in db.execute(query.where(declarations.c.source_id == source_id, declarations.c.retired_at.is_(None))):
        found[unit].add(id)
    return dict(found)


def wake_readers(db: Connection, names: Iterable[str]) -> None:
    """What the catalog shows of these has changed, and other tables' edges may pass through them."""
    query = select(dependencies.c.dataset_id).where(dependencies.c.kind == Dependency.MENTIONS)
    datasets.make_due(
        db, {row.dataset_id for row in rows.select_in(db, query, dependencies.c.other_id, map(id_of, names))}
    )


def end_snapshot(db: Connection, source_id: int, as_of: int) -> None:
    is_first = rows.get_mark(db, _mark(source_id)) is None
    rows.set_mark(db, _mark(source_id), as_of)
    waiting = select(results.c.dataset_id).where(results.c.awaits_listing.is_not(None))
    datasets.make_due_where(db, *([] if is_first else [schema.datasets.c.id.in_(waiting)]))


def _mark(source_id: int) -> str:
    return f"snapshot {source_id}"


def shown(
    db: Connection, sources: Mapping[int, SourceRules], names: Mapping[str, Collection[str]]
) -> dict[str, list[CatalogEntry]]:
    """What each catalog that has been read whole shows of these tables, given with all the names of each."""
    found: dict[str, list[CatalogEntry]] = {table: [] for table in names}
    for source_id, source in sources.items():
        as_of = rows.get_mark(db, _mark(source_id)) if source.method is Method.CATALOG else None
        if as_of is None:
            continue
        graph = _Graph(db, source_id, source.name)
        graph.explore({name for each in names.values() for name in each})
        for table, own in names.items():
            claims = [claim for name in sorted(own) for claim in graph.claims[name]]
            found[table].append(CatalogEntry(source.name, as_of, claims, graph.beyond(claims)))
    return found


class _Graph:
    def __init__(self, db: Connection, source_id: int, source: str) -> None:
        self._db, self._source_id, self._source = db, source_id, source
        self.claims: dict[str, list[Declaration]] = {}
        self._unconfirmed: set[str] = set()

    def explore(self, names: set[str]) -> None:
        for _ in range(_DEPTH + 1):
            self._load(names - self.claims.keys())
            inputs = {one for name in names for claim in self.claims[name] for one in claim.lineage.inputs}
            names = self._without_facts(inputs - self._unconfirmed)
            self._unconfirmed |= names
        self._load(names - self.claims.keys())

    def beyond(self, claims: list[Declaration]) -> dict[str, list[Declaration]]:
        found: dict[str, list[Declaration]] = {}
        for _ in range(_DEPTH):
            names = {name for claim in claims for name in claim.lineage.inputs} & self._unconfirmed
            new = {name: self.claims[name] for name in names - found.keys()}
            found |= new
            claims = [claim for each in new.values() for claim in each]
        return found

    def _load(self, names: Collection[str]) -> None:
        named = {id_of(name): name for name in names}
        query = select(*(declarations.c[name] for name in ("dataset_id", "lineage_id", "valid_from", "place")))
        query = query.where(declarations.c.source_id == self._source_id, declarations.c.retired_at.is_(None))
        found = sorted(map(tuple, rows.select_in(self._db, query, declarations.c.dataset_id, named)))
        known = lineages.load(self._db, {lineage_id for _, lineage_id, _, _ in found})
        self.claims |= {name: [] for name in names}
        for id, lineage_id, valid_from, place in found:
            self.claims[named[id]].append(
                Declaration(
                    source=self._source,
                    method=Method.CATALOG,
                    lineage=known[lineage_id],
                    valid_from=valid_from,
                    place=place,
                )
            )

    def _without_facts(self, names: Collection[str]) -> set[str]:
        """Picks the datasets that no run touched and no inventory lists."""
        table = schema.datasets
        has_facts = (select(of.c.dataset_id).where(of.c.dataset_id == table.c.id).exists() for of in (runs, listings))
        query = select(table.c.name).where(~table.c.was_read, *(~has for has in has_facts))
        return {row.name for row in rows.select_in(self._db, query, table.c.id, map(id_of, names))}
