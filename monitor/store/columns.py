"""What is known of each table's columns, for the SQL engine and for column coverage."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from collectors.model.facts import Basis
from monitor.store import datasets, rows
from monitor.store.codec import pack, unpack
from monitor.store.datasets import id_of, short_id_of
from monitor.store.schema import script_needs, scripts, table_columns

INVENTORY_RANK = max(Basis) + 1
# Goes up whenever the believed columns of any table change.
GENERATION = "columns_generation"

Columns = tuple[str, ...]


class KnownColumns(NamedTuple):
    table: str
    # Who says so: a lineage's id, or an inventory's.
    account: int
    rank: int
    at: int
    names: Columns


def believed(db: Connection, ids: Collection[int]) -> dict[int, Columns]:
    """The columns of those that have known ones. A name without its catalog counts if it fits one table."""
    own = _best(rows.select_in(db, select(table_columns), table_columns.c.dataset_id, ids))
    fuller: dict[int, list[Any]] = defaultdict(list)
    for row in rows.select_in(db, select(table_columns), table_columns.c.short_id, set(ids) - own.keys()):
        fuller[row.short_id].append(row)
    for short_id, found in fuller.items():
        if len(candidates := _best(found)) == 1:
            (own[short_id],) = candidates.values()
    return own


def described(db: Connection, most: int) -> set[int] | None:
    """The ids for which `believed` may have an answer, or None if there are more than `most` accounts."""
    found = db.execute(select(table_columns.c.dataset_id, table_columns.c.short_id).limit(most + 1)).all()
    return {id for row in found for id in row} if len(found) <= most else None


def _best(found: Iterable[Any]) -> dict[int, Columns]:
    ranked = sorted((row.rank, row.at, row.names, row.dataset_id) for row in found if row.names != _UNKNOWN)
    return {id: unpack(names, Columns) for id, names in {id: names for *_, names, id in ranked}.items()}


_UNKNOWN = pack(())


def record(db: Connection, accounts: Collection[KnownColumns], withdrawn: Collection[tuple[str, int]] = ()) -> None:
    """Store accounts, drop the withdrawn (table, account) pairs, and have what they change redone."""
    query = select(*(table_columns.c[name] for name in ("dataset_id", "account", "rank", "at", "names")))
    found = rows.select_in(db, query, table_columns.c.dataset_id, {id_of(account.table) for account in accounts})
    standing = {(id, account): (rank, at, names) for id, account, rank, at, names in found}
    best = {id: names for (id, _), (*_, names) in sorted(standing.items(), key=itemgetter(1)) if names != _UNKNOWN}
    # Most runs repeat what is believed already.
    moved = {table for table, _ in withdrawn}
    values: dict[tuple[int, int], dict[str, Any]] = {}
    for table, account, rank, at, names in accounts:
        key, packed = (id_of(table), account), pack(names)
        known = standing.get(key, (0, 0, packed))
        if not packed == known[2] == best.get(key[0]):
            moved.add(table)
        rank, at, _ = standing[key] = (*max((rank, at), known[:2]), packed)
        values[key] = {"dataset_id": key[0], "account": account, "short_id": short_id_of(table)}
        values[key] |= {"rank": rank, "at": at, "names": packed}
    ids = {id for table in moved for id in (id_of(table), short_id_of(table)) if id is not None}
    before = believed(db, ids)
    rows.delete_each(db, table_columns, [{"dataset_id": id_of(t), "account": by} for t, by in withdrawn])
    rows.upsert(db, table_columns, list(values.values()), put=["rank", "at", "names"])
    after = believed(db, ids)
    if changed := {id for id in ids if before.get(id) != after.get(id)}:
        rows.set_mark(db, GENERATION, (rows.get_mark(db, GENERATION) or 0) + 1)
        datasets.facts_changed(db, changed)
        for batch in rows.batched(changed):
            needy = select(script_needs.c.script_id).where(script_needs.c.dataset_id.in_(batch))
            db.execute(update(scripts).where(scripts.c.id.in_(needy)).values(stale=True))


def revise(db: Connection, schemas: dict[tuple[str, int], Columns]) -> None:
    """Give accounts that still stand new columns, by (table, account)."""
    query = select(table_columns.c.dataset_id, table_columns.c.account)
    ids = {id_of(table) for table, _ in schemas}
    standing = {tuple(row) for row in rows.select_in(db, query, table_columns.c.dataset_id, ids)}
    record(
        db,
        [KnownColumns(t, by, 0, 0, names) for (t, by), names in schemas.items() if (id_of(t), by) in standing],
    )
