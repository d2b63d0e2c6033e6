"""Stores posted bodies durably, many to a transaction."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from collectors.secrets import mask
from monitor.store import Store, inbox

# A body waits on for a store that hangs, after its request has given up.
MOST_WAITING_BYTES = 256 * 2**20


class Overloaded(Exception):
    pass


class Receiver:
    """While one transaction commits, the bodies that arrive gather for the next."""

    def __init__(self, store: Store, on_stored: Callable[[], None]) -> None:
        self._store = store
        self._on_stored = on_stored
        self._waiting: list[tuple[inbox.Delivery, asyncio.Future[None]]] = []
        self._bytes = 0
        self._writer: asyncio.Task[None] | None = None

    async def store(self, delivery: inbox.Delivery) -> None:
        """Returns once it is committed. Raises Overloaded or StoreError."""
        if self._bytes + len(delivery.body) > MOST_WAITING_BYTES:
            raise Overloaded
        self._bytes += len(delivery.body)
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        await stored

    async def _write_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            failure: Exception | None = None
            try:
                await asyncio.to_thread(self._commit, [delivery for delivery, _ in batch])
            except Exception as error:  # each waiting request answers with it
                failure = error
            for delivery, stored in batch:
                self._bytes -= len(delivery.body)
                if stored.cancelled():
                    continue
                if failure:
                    stored.set_exception(failure)
                else:
                    stored.set_result(None)

    def _commit(self, deliveries: list[inbox.Delivery]) -> None:
        masked = [one._replace(body=_masked(one.body)) for one in deliveries]
        with self._store.write() as db:
            inbox.put(db, masked)
        self._on_stored()


def _masked(body: bytes) -> bytes:
    return mask(body.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
