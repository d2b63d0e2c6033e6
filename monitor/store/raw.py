"""Records as they came, compressed in blocks, as the evidence behind each claim."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, select

from monitor.store import rows
from monitor.store.codec import compress, decompress
from monitor.store.schema import raw_blocks

_BLOCK_RECORDS = 256


class Raw(Struct, array_like=True, gc=False):
    where: str
    text: str


def save(db: Connection, records: Sequence[Raw], now: int) -> list[tuple[int, int]]:
    """Each record's block, and its place in it."""
    links: list[tuple[int, int]] = []
    for block in rows.batched(records, _BLOCK_RECORDS):
        statement = raw_blocks.insert().returning(raw_blocks.c.id)
        block_id = db.execute(statement, {"stored_at": now, "body": compress(block)}).scalar_one()
        links += ((block_id, index) for index in range(len(block)))
    return links


def load(db: Connection, block_id: int, index: int) -> Raw | None:
    body = db.scalar(select(raw_blocks.c.body).where(raw_blocks.c.id == block_id))
    return decompress(body, list[Raw])[index] if body else None
