"""Stores what an inventory lists, with the writes that it shows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, delete, select, update

from collectors.model.digest import digest
from collectors.model.facts import Basis, Inventory, Lineage, Partitions
from collectors.model.names import WILDCARD, is_path
from monitor.model.naming import Scope, Shape, schema_of, without_catalog
from monitor.store import columns, datasets, locations, rows, schema
from monitor.store.codec import compress, decompress, pack
from monitor.store.datasets import id_of, short_id_of
from monitor.store.lineage_batch import LineageBatch
from monitor.store.listed_writes import Listed, PartitionList, writes_shown
from monitor.store.schema import listed_schemas, listings, results, runs

_TIMES = ("created_at", "changed_at", "written_at")


def digests(db: Connection, source_id: int, names: Iterable[str]) -> dict[int, int]:
    """Gives the digests of those among these tables that the inventory is known to have, by id."""
    query = select(listings.c.dataset_id, listings.c.digest)
    query = query.where(listings.c.source_id == source_id, listings.c.gone_at.is_(None))
    return dict(rows.select_in(db, query, listings.c.dataset_id, map(id_of, names)))


def has_changed(table: Inventory, stored_digest: int | None) -> bool:
    return not table.is_unchanged and (stored_digest is None or bool(table.commits) or stored_digest != _digest(table))


def _digest(table: Inventory) -> int:
    return digest(pack(replace(table, commits=()) if table.commits else table))


def save(db: Connection, source_id: int, scope: Scope, tables: Sequence[Inventory], now: int) -> None:
    named = {scope.name(table.name): table for table in tables}
    query = select(listings).where(listings.c.source_id == source_id)
    before = {row.dataset_id: row for row in rows.select_in(db, query, listings.c.dataset_id, map(id_of, named))}

    batch = LineageBatch(source_id, scope)
    writes: list[dict[str, Any]] = []
    last_pass_at = db.scalar(select(schema.sources.c.last_success_at).where(schema.sources.c.id == source_id))
    partitions = {}
    for name, table in named.items():
        stored = before.get(id_of(name))
        known = dict(decompress(stored.partitions, PartitionList)) if stored else {}
        every = tuple((known | dict(table.partitions)).items()) if table.has_more_partitions else table.partitions
        partitions[name] = compress(every)
        for write in writes_shown(table, stored, known, min(last_pass_at or now, now), now):
            writes.append(
                {"dataset_id": id_of(name), "source_id": source_id, "started_at": write.earliest, "ended_at": write.at}
                | {"key": write.key, "job": 0, "lineage_id": batch.add_plain(Lineage(table.name))[0], "parsed": False}
                | {"basis": Basis.WITNESS, "vague": write.is_vague, "engine_run": write.engine_run}
                | {"partitions": pack(Partitions(write.partitions)) if write.partitions else None}
            )
    batch.save(db)
    # A log that is read again gives its commits again.
    commits = [
        {name: one[name] for name in ("dataset_id", "source_id", "ended_at", "key")} for one in writes if one["key"]
    ]
    rows.delete_each(db, runs, commits)
    rows.insert(db, runs, writes)

    values = [
        {
            "dataset_id": id_of(name),
            "source_id": source_id,
            "short_id": short_id_of(name),
            "digest": _digest(table),
            "body": pack(
                Listed(table.is_view, table.partition_keys, table.owner, table.contents, table.commits is not None)
            ),
            "partitions": partitions[name],
            "gone_at": None,
        }
        for name, table in named.items()
    ]
    rows.upsert(db, listings, values, put=["digest", "body", "partitions", "gone_at"])
    datasets.register(db, named)
    datasets.runs_changed(db, ((write["dataset_id"], write["started_at"]) for write in writes))
    _listing_changed(db, named)
    locations.save(
        db, {other: at for name, table in named.items() for other, at in _other_names(scope, name, table, now)}
    )
    accounts = [
        columns.KnownColumns(scope.name(name), source_id, columns.INVENTORY_RANK, 0, table.columns)
        for table in tables
        for name in filter(None, (table.name, table.folder_name))
    ]
    columns.record(db, accounts)


def _other_names(scope: Scope, name: str, table: Inventory, now: int) -> Iterator[tuple[locations.OtherName, int]]:
    if table.location:
        yield locations.OtherName(name, scope.name(table.location)), now
    if table.folder_name:
        yield locations.OtherName(scope.name(table.folder_name), name), locations.LAST_RESORT
    for part in table.parts:
        yield locations.OtherName(name, scope.name(part), is_partition=True), now


def end_snapshot(db: Connection, source_id: int, names: Collection[str], as_of: int, now: int) -> list[str]:
    """Note that the inventory holds these tables and no others. Returns those that it has lost."""
    present = (listings.c.source_id == source_id, listings.c.gone_at.is_(None))
    lost_ids = set(db.scalars(select(listings.c.dataset_id).where(*present))) - set(map(id_of, names))
    for batch in rows.batched(lost_ids):
        db.execute(update(listings).where(*present, listings.c.dataset_id.in_(batch)).values(gone_at=now))
    query = select(schema.datasets.c.name)
    lost = [row.name for row in rows.select_in(db, query, schema.datasets.c.id, lost_ids)]
    _listing_changed(db, lost)

    mine = listed_schemas.c.source_id == source_id
    known = {row.schema: row.as_of for row in db.execute(select(listed_schemas).where(mine))}
    schemas = {schema_of(name) for name in names if not is_path(name)} | known.keys()
    for name in schemas - known.keys():
        datasets.make_due_where(db, datasets.named_like(Shape.TABLE, f"{name}.{WILDCARD}"))
    if any(before != as_of for before in known.values()):
        unlisted = select(results.c.dataset_id).where(results.c.awaits_listing.is_not(None))
        datasets.make_due_where(db, schema.datasets.c.id.in_(unlisted))
    db.execute(delete(listed_schemas).where(mine))
    rows.insert(db, listed_schemas, [{"source_id": source_id, "schema": s, "as_of": as_of} for s in schemas])
    return lost


def newest_time(table: Inventory) -> int:
    """The latest time that the inventory shows for this table, or 0."""
    every = [table.contents, *map(itemgetter(1), table.partitions)]
    return max(max(filter(None, map(attrgetter(time), every)), default=0) for time in _TIMES)


def _listing_changed(db: Connection, names: Collection[str]) -> None:
    short_names = filter(None, map(without_catalog, names))
    datasets.facts_changed(db, {*map(id_of, names), *map(id_of, short_names)})
