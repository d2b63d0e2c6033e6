"""Stores what an inventory lists, and turns what changed between its snapshots into writes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, delete, select, update

from collectors.model.digest import digest
from collectors.model.facts import UNKNOWN_CONTENTS, Basis, Contents, Inventory, Lineage, Partition, Partitions
from collectors.model.names import WILDCARD
from collectors.model.times import DAY
from monitor.model.naming import Scope, Shape, schema_of, without_catalog
from monitor.store import columns, datasets, lineages, locations, rows, schema
from monitor.store.codec import compress, decompress, pack, unpack
from monitor.store.datasets import id_of, short_id_of
from monitor.store.schema import listed_schemas, listings, results, runs

# A first snapshot holds every partition ever made; older ones than this bear on no figure.
_HISTORY = 400 * DAY

_PartitionList = tuple[tuple[Partition, Contents], ...]


class Listed(Struct, frozen=True, omit_defaults=True):
    """A listing's body."""

    is_view: bool = False
    partition_keys: tuple[str, ...] = ()
    owner: str = ""
    contents: Contents = UNKNOWN_CONTENTS


def changed_among(db: Connection, source_id: int, scope: Scope, tables: Sequence[Inventory]) -> list[Inventory]:
    query = select(listings.c.dataset_id, listings.c.digest).where(
        listings.c.source_id == source_id, listings.c.gone_at.is_(None)
    )
    by_id = {id_of(scope.name(table.name)): table for table in tables}
    stored = dict(rows.select_in(db, query, listings.c.dataset_id, by_id))
    return [table for id, table in by_id.items() if stored.get(id) != digest(pack(table))]


def save(db: Connection, source_id: int, scope: Scope, tables: Sequence[Inventory], now: int) -> None:
    named = {scope.name(table.name): table for table in tables}
    query = select(listings).where(listings.c.source_id == source_id)
    before = {row.dataset_id: row for row in rows.select_in(db, query, listings.c.dataset_id, map(id_of, named))}

    batch = lineages.LineageBatch(source_id, scope)
    writes: list[dict[str, Any]] = []
    for name, table in named.items():
        for (at, vague), partitions in _writes(table, before.get(id_of(name)), now).items():
            lineage_id, _ = batch.add_plain(Lineage(table.name))
            writes.append(
                {"dataset_id": id_of(name), "source_id": source_id, "started_at": at, "ended_at": at}
                | {"key": 0, "job": 0, "lineage_id": lineage_id, "basis": Basis.WITNESS, "vague": vague}
                | {"parsed": False, "partitions": pack(Partitions(tuple(partitions))) if partitions else None}
            )
    batch.save(db)
    rows.insert(db, runs, writes)

    values = [
        {
            "dataset_id": id_of(name),
            "source_id": source_id,
            "short_id": short_id_of(name),
            "digest": digest(pack(table)),
            "body": pack(Listed(table.is_view, table.partition_keys, table.owner, table.contents)),
            "partitions": compress(table.partitions),
            "gone_at": None,
        }
        for name, table in named.items()
    ]
    rows.upsert(db, listings, values, put=["digest", "body", "partitions", "gone_at"])
    datasets.register(db, named)
    datasets.runs_changed(db, ((write["dataset_id"], write["started_at"]) for write in writes))
    _listing_changed(db, named)
    locations.save(
        db, {locations.OtherName(name, scope.name(t.location)): now for name, t in named.items() if t.location}
    )
    columns.record(
        db,
        [columns.KnownColumns(name, source_id, columns.INVENTORY_RANK, 0, t.columns) for name, t in named.items()],
    )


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
    schemas = {schema_of(name) for name in names} | known.keys()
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
    every = (table.contents, *(contents for _, contents in table.partitions))
    return max(max(c.created_at or 0, c.changed_at or 0, c.written_at or 0) for c in every)


def _listing_changed(db: Connection, names: Collection[str]) -> None:
    short_names = filter(None, map(without_catalog, names))
    datasets.facts_changed(db, {*map(id_of, names), *map(id_of, short_names)})


def _writes(table: Inventory, stored: Any, now: int) -> dict[tuple[int, bool], list[Partition]]:
    """The partitions written at each (time, whether that time is vague)."""
    if table.is_view:
        return {}
    if not table.partition_keys:
        found = _write(unpack(stored.body, Listed).contents if stored else None, table.contents, now)
        return {found: []} if found else {}
    known = dict(decompress(stored.partitions, _PartitionList)) if stored else {}
    writes: dict[tuple[int, bool], list[Partition]] = defaultdict(list)
    for partition, contents in table.partitions:
        if partition in known:
            found = _write(known[partition], contents, now)
        elif at := contents.written_at or contents.created_at:
            found = (at, False)
        else:
            found = (now, True) if stored else None
        if found and (stored or found[0] > now - _HISTORY):
            writes[found].append(partition)
    return writes


def _write(before: Contents | None, after: Contents, now: int) -> tuple[int, bool] | None:
    """When the data was written since `before`, if it was, and whether that time is vague."""
    if before and _was_compacted(before, after):
        return None
    if after.written_at:
        return (after.written_at, False) if not before or before.written_at != after.written_at else None
    if before is None or before.created_at != after.created_at:
        # The data came at some time up to the last DDL, which may have been anything.
        at = after.changed_at or after.created_at
        return (at, True) if at and (after.files or after.rows or after.size) else None
    if not _data_differs(before, after):
        return None
    if after.changed_at and after.changed_at != before.changed_at:
        return after.changed_at, False
    return now, True


def _was_compacted(before: Contents, after: Contents) -> bool:
    """Compaction moves files and bytes, and leaves the rows."""
    is_same_table = before.created_at == after.created_at
    return is_same_table and bool(before.rows) and before.rows == after.rows and before.size != after.size


def _data_differs(before: Contents, after: Contents) -> bool:
    """Statistics that were only computed, or dropped, are no new data; nor is a table that was emptied."""
    if not (after.files or after.rows or after.size):
        return False
    if not (before.files or before.rows or before.size):
        return True
    pairs = ((before.files, after.files), (before.rows, after.rows), (before.size, after.size))
    return any(old and new and old != new for old, new in pairs)
