"""Bodies that came by HTTP. They are acknowledged once they are here, and decoded by the source's next pass."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select

from collectors.framing.encoding import decode
from collectors.framing.framer import records_in
from collectors.model.format import Framing
from collectors.model.records import Chunk, Record
from collectors.model.times import format_time
from monitor.store import rows
from monitor.store.codec import compress, decompress
from monitor.store.database import Store
from monitor.store.schema import inbox

_CURSOR = "inbox"
# Bodies that are committed together share a row, up to this size.
_ROW_BYTES = 2**20
_CHUNK_ROWS = 1000
_CHUNK_RECORDS = 20_000
_CHUNK_BYTES = 16 * 2**20


class Delivery(NamedTuple):
    source_id: int
    received_at: int
    body: bytes
    # It is known to be one JSON object, and nothing more.
    is_object: bool = False


def put(db: Connection, deliveries: Sequence[Delivery]) -> None:
    groups: dict[int, list[list[Delivery]]] = defaultdict(list)
    room: dict[int, int] = defaultdict(int)
    for one in deliveries:
        if len(one.body) >= room[one.source_id]:
            groups[one.source_id].append([])
            room[one.source_id] = _ROW_BYTES
        groups[one.source_id][-1].append(one)
        room[one.source_id] -= len(one.body)
    values = [
        {
            "source_id": source_id,
            "received_at": group[0].received_at,
            "size": sum(len(one.body) for one in group),
            "body": compress(group),
        }
        for source_id, each in groups.items()
        for group in each
    ]
    rows.insert(db, inbox, values)


def waiting_sources(db: Connection, source_ids: Sequence[int]) -> list[int]:
    return [id for id in source_ids if db.scalar(select(inbox.c.id).where(inbox.c.source_id == id).limit(1))]


def waiting_bytes(db: Connection, source_id: int) -> int:
    """Sums only the oldest rows, which is enough to tell a trickle from a flood."""
    oldest = select(inbox.c.size).where(inbox.c.source_id == source_id).order_by(inbox.c.id).limit(_CHUNK_ROWS)
    return sum(db.scalars(oldest))


def discard_read(db: Connection, source_id: int, cursors: Mapping[str, Any]) -> None:
    """Called in the transaction that stores what the bodies said."""
    if _CURSOR in cursors:
        db.execute(delete(inbox).where(inbox.c.source_id == source_id, inbox.c.id <= cursors[_CURSOR]))


class InboxTransport:
    def __init__(self, store: Store, source_id: int, framing: Framing) -> None:
        self._store = store
        self._source_id = source_id
        self._framing = framing

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        while (chunk := self._next_chunk()).cursors:
            yield chunk
            if chunk.caught_up:
                return

    def _next_chunk(self) -> Chunk:
        mine = inbox.c.source_id == self._source_id
        with self._store.read() as db:
            sizes = select(inbox.c.id, inbox.c.size).where(mine).order_by(inbox.c.id)
            waiting = db.execute(sizes.limit(_CHUNK_ROWS + 1)).all()
            if not waiting:
                return Chunk(stream="http")
            last, room = 0, _CHUNK_BYTES
            for id, size in waiting[:_CHUNK_ROWS]:
                if room > 0:
                    last, room = id, room - size
            bodies = select(inbox.c.id, inbox.c.body).where(mine, inbox.c.id <= last)
            taken = db.execute(bodies.order_by(inbox.c.id)).all()
        records: list[Record] = []
        for id, blob in taken:
            if len(records) > _CHUNK_RECORDS:
                break
            last = id
            for number, (_, received_at, body, is_object) in enumerate(decompress(blob, list[Delivery]), 1):
                for record in self._records(body, is_object, f"request {id}.{number} at {format_time(received_at)}"):
                    record.received_at = received_at
                    records.append(record)
        return Chunk(stream="http", records=records, cursors={_CURSOR: last}, caught_up=last == waiting[-1].id)

    def _records(self, body: bytes, is_object: bool, where: str) -> list[Record]:
        if self._framing is Framing.JSON and is_object:
            return [Record(decode(body.rstrip()), f"{where}:1")]
        try:
            return records_in(body, self._framing, where)
        except Exception:  # it was acknowledged, so it must end as a kept failure, and block nothing behind it
            return [Record(decode(body), where)]
