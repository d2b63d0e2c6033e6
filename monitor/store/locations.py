"""Stores the other names that records give a table: its folder, its name with a catalog, and its partitions' names."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from collectors.model.facts import Lineage
from collectors.model.names import WILDCARD, is_path
from monitor.model.naming import Shape
from monitor.store import datasets, rows, schema
from monitor.store.datasets import id_of
from monitor.store.schema.identity import locations

# With more new folders than this, it is quicker to judge all paths than to look for those under each.
_MOST_LOOKED_FOR = 100
# A name with this time gives way to any other.
LAST_RESORT = -1


class OtherName(NamedTuple):
    table: str
    name: str
    address: str = ""
    is_partition: bool = False


def named_in(lineage: Lineage) -> list[OtherName]:
    found = [
        OtherName(lineage.target, lineage.location, lineage.address),
        OtherName(lineage.partition_of, lineage.target, lineage.address, is_partition=True),
    ]
    return [one for one in found if one.table and one.name]


def save(db: Connection, said_at: Mapping[OtherName, int]) -> None:
    """Notes when each was last said."""
    owners: dict[int, dict[int, int]] = defaultdict(dict)
    for row in rows.select_in(db, select(locations), locations.c.path_id, {id_of(one.name) for one in said_at}):
        owners[row.path_id][row.dataset_id] = row.at
    later = {
        (one.name, one.table): (one, at)
        for one, at in sorted(said_at.items(), key=lambda item: item[1])
        if one.name != one.table and at > owners[id_of(one.name)].get(id_of(one.table), LAST_RESORT - 1)
    }
    values = [
        {"dataset_id": id_of(one.table), "path_id": id_of(one.name), "at": at}
        | {"address": one.address or None, "is_partition": one.is_partition or None}
        for one, at in later.values()
    ]
    rows.upsert(db, locations, values, put=["at", "address"])
    moved = {(name, table) for name, table in later if owners[id_of(name)].keys() != {id_of(table)}}
    datasets.register(db, {table for _, table in moved})
    former = {id for name, _ in moved for id in owners[id_of(name)]}
    datasets.make_due(db, former | {id_of(name) for pair in moved for name in pair})
    folders = {name for name, _ in moved if is_path(name)}
    if len(folders) > _MOST_LOOKED_FOR:
        datasets.make_due_where(db, schema.datasets.c.shape == Shape.PATH)
    else:
        for folder in folders:
            datasets.make_due_where(db, datasets.named_like(Shape.PATH, f"{folder}/{WILDCARD}"))
