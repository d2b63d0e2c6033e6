"""Bodies that came by HTTP. They are acknowledged once they are here, and decoded by the source's next pass."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import zstandard
from sqlalchemy import Connection, delete, select

from collectors.formats import Framing
from collectors.records import Chunk, Record
from collectors.times import format_time
from collectors.transports.framing import records_in
from monitor.store import rows
from monitor.store.database import Store
from monitor.store.schema import inbox

_CURSOR = "inbox"
_CHUNK_BODIES = 500
_CHUNK_BYTES = 8 * 2**20


class Delivery(NamedTuple):
    source_id: int
    received_at: int
    body: bytes


def put(db: Connection, deliveries: Sequence[Delivery]) -> None:
    rows.insert(db, inbox, [one._asdict() | {"body": zstandard.compress(one.body, 1)} for one in deliveries])


def waiting_sources(db: Connection, source_ids: Sequence[int]) -> list[int]:
    return [id for id in source_ids if db.scalar(select(inbox.c.id).where(inbox.c.source_id == id).limit(1))]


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
        query = select(inbox).where(inbox.c.source_id == self._source_id).order_by(inbox.c.id)
        with self._store.read() as db:
            waiting = db.execute(query.limit(_CHUNK_BODIES + 1)).all()
        records: list[Record] = []
        size = taken = 0
        for row in waiting[:_CHUNK_BODIES]:
            body = zstandard.decompress(row.body)
            for record in records_in(body, self._framing, f"request {row.id} at {format_time(row.received_at)}"):
                record.received_at = row.received_at
                records.append(record)
            size += len(body)
            taken += 1
            if size > _CHUNK_BYTES:
                break
        cursors = {_CURSOR: waiting[taken - 1].id} if taken else {}
        return Chunk(stream="http", records=records, cursors=cursors, caught_up=taken == len(waiting))
