"""Holds back a loss of many tables or files at once, which is likelier a broken export than a change."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from collectors.model.facts import Kind
from monitor.model.naming import family_of, schema_of
from monitor.reconcile.scratch import has_scratch_name
from monitor.store import lineages, rows
from monitor.store.datasets import id_of
from monitor.store.schema import datasets, listings, runs
from monitor.store.schema.streams import held_losses

_FEWEST = 5


def held(db: Connection, source_id: int) -> dict[str, int]:
    """Maps each name to when it was first missed."""
    return {row.name: row.at for row in db.execute(select(held_losses).where(held_losses.c.source_id == source_id))}


def unexplained(db: Connection, source_id: int) -> dict[str, int]:
    """A table's DROP may be read after the snapshot that lacks it."""
    found = held(db, source_id)
    left = {name: found[name] for name in found.keys() - _dropped(db, found)}
    return left if 2 * len(left) > len(found) else {}


def hold(db: Connection, source_id: int, names: Collection[str], now: int) -> None:
    rows.upsert(db, held_losses, [{"source_id": source_id, "name": name, "at": now} for name in names])


def hold_only(db: Connection, source_id: int, names: Collection[str], now: int) -> None:
    for batch in rows.batched(held(db, source_id).keys() - set(names)):
        db.execute(delete(held_losses).where(held_losses.c.source_id == source_id, held_losses.c.name.in_(batch)))
    hold(db, source_id, names, now)


def is_too_much(lost: int, before: int) -> bool:
    return lost >= max(_FEWEST, before / 5) or 2 < lost == before


def doubtful_tables(db: Connection, source_id: int, names: Collection[str], scratch: tuple[str, ...]) -> set[str]:
    """Gives the tables that a snapshot of these names lacks, if they are too many to believe without a DROP."""
    present = select(datasets.c.name).join(listings, listings.c.dataset_id == datasets.c.id)
    before = set(db.scalars(present.where(listings.c.source_id == source_id, listings.c.gone_at.is_(None))))
    # Dated tables and scratch tables come and go in numbers.
    lost = {name for name in before.difference(names) if not (family_of(name) or has_scratch_name(name, scratch))}
    lost -= _dropped(db, lost)
    schemas_left = set(map(schema_of, names))
    emptied = Counter(schema for schema in map(schema_of, lost) if schema not in schemas_left)
    is_doubtful = is_too_much(len(lost), len(before)) or any(count >= _FEWEST for count in emptied.values())
    return lost if is_doubtful else set()


def _dropped(db: Connection, names: Collection[str]) -> set[str]:
    query = select(runs.c.dataset_id, runs.c.lineage_id).where(runs.c.lineage_id.is_not(None), runs.c.key != 0)
    last = dict(rows.select_in(db, query.order_by(runs.c.ended_at), runs.c.dataset_id, map(id_of, names)))
    known = lineages.load(db, set(last.values()))
    latest = {name: known[last[id_of(name)]] for name in names if id_of(name) in last}
    # A rename is stored under both names, and takes away only the old one.
    return {
        name
        for name, one in latest.items()
        if one.kind is Kind.DROP or (one.kind is Kind.RENAME and name in one.inputs)
    }
