"""Stores posted bodies durably, many to a transaction."""

import asyncio
from collections.abc import Callable, Iterable

from collectors.secrets import mask
from monitor.model.errors import StoreError
from monitor.store import Store, inbox

_Waiting = tuple[inbox.Delivery, asyncio.Future[None]]


class Overloaded(Exception):
    pass


class Receiver:
    """Stores bodies in batches: while one transaction commits, those that arrive gather for the next."""

    def __init__(self, store: Store, on_stored: Callable[[], None], patience: float) -> None:
        """`patience` is how many seconds a transaction may take."""
        self._store = store
        self._on_stored = on_stored
        self._patience = patience
        self._waiting: list[_Waiting] = []
        self._writer: asyncio.Task[None] | None = None
        self._is_hung = False

    async def store(self, delivery: inbox.Delivery) -> None:
        """Returns once it is committed. Raises StoreError."""
        if self._is_hung:
            raise _no_answer()
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        await stored

    async def _write_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            watchdog = loop.call_later(self._patience, self._give_up, batch)
            try:
                await loop.run_in_executor(None, self._commit, [delivery for delivery, _ in batch])
            except Exception as error:  # each waiting request answers with it
                _answer(batch, error)
            else:
                _answer(batch, None)
            watchdog.cancel()
            self._is_hung = False

    def _give_up(self, batch: list[_Waiting]) -> None:
        waiting, self._waiting, self._is_hung = self._waiting, [], True
        _answer((*batch, *waiting), _no_answer())

    def _commit(self, deliveries: list[inbox.Delivery]) -> None:
        masked = [one._replace(body=_masked(one.body)) for one in deliveries]
        with self._store.write() as db:
            inbox.put(db, masked)
        self._on_stored()


def _answer(batch: Iterable[_Waiting], failure: Exception | None) -> None:
    for _, stored in batch:
        if stored.done():
            continue
        if failure:
            stored.set_exception(failure)
        else:
            stored.set_result(None)


def _no_answer() -> StoreError:
    return StoreError("the store does not answer")


def _masked(body: bytes) -> bytes:
    text = body.decode("utf-8", "surrogateescape")
    masked = mask(text)
    return body if masked is text else masked.encode("utf-8", "surrogateescape")
