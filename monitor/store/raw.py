"""Records as they came, compressed in blocks, as the evidence behind each claim."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from sqlalchemy import Connection, select

from monitor.store import rows
from monitor.store.codec import compress, decompress
from monitor.store.schema import raw_blocks

_BLOCK_RECORDS = 256

# A record's block, and its place in it.
RawPosition = tuple[int, int]


class RawRecord(Struct, array_like=True, gc=False):
    where: str
    text: str
    # The query, if the record is of a read. A write's SQL is stored with its lineage.
    sql: str = ""


def save(db: Connection, records: Sequence[RawRecord], now: int) -> list[RawPosition]:
    links: list[RawPosition] = []
    for block in rows.batched(records, _BLOCK_RECORDS):
        statement = raw_blocks.insert().returning(raw_blocks.c.id)
        block_id = db.execute(statement, {"stored_at": now, "body": compress(block)}).scalar_one()
        links += ((block_id, index) for index in range(len(block)))
    return links


def load(db: Connection, block_id: int, index: int) -> RawRecord | None:
    return load_all(db, [(block_id, index)]).get((block_id, index))


def load_all(db: Connection, links: Iterable[RawPosition]) -> dict[RawPosition, RawRecord]:
    """Loads those of the records that have not expired."""
    wanted = defaultdict(list)
    for block_id, index in links:
        wanted[block_id].append(index)
    found: dict[RawPosition, RawRecord] = {}
    for block_id, indexes in wanted.items():
        if body := db.scalar(select(raw_blocks.c.body).where(raw_blocks.c.id == block_id)):
            block = decompress(body, list[RawRecord])
            found |= {(block_id, index): block[index] for index in indexes}
    return found
