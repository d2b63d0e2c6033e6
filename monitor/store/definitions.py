"""Stores the definitions of routines, triggers and materialized views."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from collectors.model.digest import digest
from collectors.sql.runtime.library import Library, Stored
from monitor.store import rows
from monitor.store.codec import compress, decompress
from monitor.store.schema import definitions

# This goes up with each change.
GENERATION = "definitions_generation"


def load(db: Connection, source_ids: Sequence[int]) -> Library:
    """Of two definitions of one thing, that of the later source counts, and in a repository that of the later file."""
    found = db.execute(select(definitions).where(definitions.c.source_id.in_(source_ids))).all()
    found = sorted(found, key=lambda row: (source_ids.index(row.source_id), row.unit))
    return Library(decompress(row.body, Stored) for row in found)


def save(db: Connection, source_id: int, unit: str, given: Iterable[Stored], *, are_all: bool) -> set[Stored]:
    """With `are_all`, the unit's other definitions go. Gives those that came or went."""
    wanted = {digest(repr(one.key)): one for one in given}
    if not (wanted or are_all):
        return set()
    mine = (definitions.c.source_id == source_id, definitions.c.unit == unit)
    stored = {row.id: decompress(row.body, Stored) for row in db.execute(select(definitions).where(*mine))}
    gone = {id: one for id, one in stored.items() if are_all and id not in wanted}
    new = {id: one for id, one in wanted.items() if stored.get(id) != one}
    rows.delete_each(db, definitions, [{"id": id} for id in gone], *mine)
    values = [{"source_id": source_id, "unit": unit, "id": id, "body": compress(one)} for id, one in new.items()]
    rows.upsert(db, definitions, values, put=["body"])
    if gone or new:
        rows.set_mark(db, GENERATION, (rows.get_mark(db, GENERATION) or 0) + 1)
    return {*gone.values(), *new.values()}
