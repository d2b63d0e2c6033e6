"""Gathers the evidence of which addresses are one system, and stores the grouping that follows from it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import combinations, count
from typing import Any

from sqlalchemy import Connection, delete, select

from collectors.model.facts import FEEDING_KINDS
from monitor.model.addresses import labels_for
from monitor.model.naming import DEFAULT_WAREHOUSE, catalog_of
from monitor.reconcile.facts import Rules, Run
from monitor.reconcile.matching import match
from monitor.reconcile.systems import Grouping, Pair, SystemEvidence, group_addresses
from monitor.store import rows
from monitor.store.histories import HistoryReader, in_order
from monitor.store.schema import datasets, results
from monitor.store.schema.identity import addresses, implied_catalogs, locations, sightings, source_systems
from monitor.store.systems import shared_names

# The runs of so many tables are looked at for each address, each pair of them and each catalog.
_SAMPLE = 12


def settle(db: Connection, rules: Rules, source_ids: Mapping[str, int], now: int) -> None:
    reader = HistoryReader(db, {source_ids[name]: source for name, source in rules.sources.items()}, now)

    def writes_to(ids: Collection[int]) -> dict[int, list[Run]]:
        found = reader.whole(ids, rules.window)
        return {id: [run for run in found[id] if run.lineage.kind in FEEDING_KINDS] for id in ids}

    def histories_of(ids: Collection[int]) -> list[list[Run]]:
        query = select(results.c.dataset_id, results.c.same_as)
        table_of = dict(rows.select_in(db, query, results.c.same_as, ids)) | {id: id for id in ids}
        found: dict[int, list[Run]] = defaultdict(list)
        for id, writes in writes_to(table_of).items():
            found[table_of[id]] += writes
        return [sorted(each, key=in_order) for each in found.values()]

    shared = shared_names(db)
    if shared or rules.systems.order:
        places, sample = _compared(db, shared)
        first_writes = {row.address: row.first_write_at for row in db.execute(select(addresses)) if row.first_write_at}
        system = rules.systems.by_address
        joined = {(one, other) for one, other in combinations(sorted(system), 2) if system[one] == system[other]}
        evidence = SystemEvidence(places, histories_of(sample), first_writes, joined)
        _save(db, group_addresses(evidence, rules, now), rules, source_ids)
    for catalog, pairs in _short_and_full(db, rules).items():
        writes = writes_to({id for pair in pairs for id in pair})
        if any(_are_the_same_runs(writes[short], writes[full]) for short, full in pairs):
            rows.insert(db, implied_catalogs, [{"name": catalog}])


def _compared(db: Connection, shared: Mapping[int, list[Any]]) -> tuple[dict[Pair, Counter[bool]], set[int]]:
    """Compares the locations of shared names, and picks the tables whose runs are to be compared."""
    places: dict[Pair, Counter[bool]] = defaultdict(Counter)
    written_by_both: dict[Pair, list[int]] = defaultdict(list)
    for id, seen in shared.items():
        for one, other in combinations(seen, 2):
            pair = one.address, other.address
            places[pair][one.location == other.location] += bool(one.location and other.location)
            if one.is_written and other.is_written:
                written_by_both[pair].append(id)
    sample = {id for ids in written_by_both.values() for id in ids[:_SAMPLE]}
    written = select(sightings.c.dataset_id).where(sightings.c.is_written).order_by(sightings.c.dataset_id)
    for address in {address for pair in places for address in pair}:
        sample.update(db.scalars(written.where(sightings.c.address == address).limit(_SAMPLE)))
    return places, sample


def _save(db: Connection, grouping: Grouping, rules: Rules, source_ids: Mapping[str, int]) -> None:
    labels = {row.address: row.label for row in db.execute(select(addresses))}
    warehouses = {DEFAULT_WAREHOUSE, *(name for source in rules.sources.values() for name in source.warehouses)}
    values = {address: {"address": address, "system": None, "rank": None} for address in labels}
    for rank, system in enumerate(grouping.systems):
        for address in system:
            labels[address] = labels[address] or _free_label(address, {*warehouses, *labels.values()})
            values[address] |= {"system": labels[system[0]], "rank": rank}
    labelled = [each | {"label": labels[address]} for address, each in values.items()]
    rows.upsert(db, addresses, labelled, put=["label", "system", "rank"])
    # A source that has gone quiet stays with its system.
    was_at = {name: source.system for name, source in rules.sources.items()}
    homes = {name: grouping.sources.get(name) or _address_labelled(labels, label) for name, label in was_at.items()}
    db.execute(delete(source_systems))
    found = {name: values[address]["system"] for name, address in homes.items() if address}
    rows.insert(db, source_systems, [{"source_id": source_ids[n], "system": s} for n, s in found.items() if s])


def _address_labelled(labels: Mapping[str, str | None], label: str) -> str:
    return next((address for address, its in labels.items() if its == label), "")


def _free_label(address: str, taken: Collection[str | None]) -> str:
    labels = list(labels_for(address))
    numbered = (f"{labels[0]}-{number}" for number in count(2))
    return next(label for each in (labels, numbered) for label in each if label not in taken)


def _short_and_full(db: Connection, rules: Rules) -> dict[str, list[tuple[int, int]]]:
    """Finds, by catalog, some tables with new runs that are named both with it and without."""
    short = datasets.alias("short")
    is_other_name = select(locations.c.at).where(locations.c.path_id == datasets.c.id).exists()
    query = select(datasets.c.name, short.c.id, datasets.c.id).join(short, short.c.id == datasets.c.short_id)
    found: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for changed in (datasets, short):
        due = query.where(changed.c.due_at == 0, ~is_other_name).order_by(datasets.c.id)
        for name, short_id, full_id in db.execute(due):
            if catalog_of(name) not in rules.implied_catalogs:
                found[catalog_of(name)].append((short_id, full_id))
    return {catalog: pairs[: 4 * _SAMPLE] for catalog, pairs in found.items()}


def _are_the_same_runs(short: list[Run], full: list[Run]) -> bool:
    """A source that spells a table both ways may mean two tables, so it takes two sources that each use one."""
    ours, theirs = {run.source for run in short}, {run.source for run in full}
    if not (ours and theirs and ours.isdisjoint(theirs)):
        return False
    told = ({run.source for run in matched.runs} for matched in match(sorted((*short, *full), key=in_order)))
    return 2 * sum(bool(sources & ours and sources & theirs) for sources in told) > min(len(short), len(full))
