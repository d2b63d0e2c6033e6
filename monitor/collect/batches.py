"""Cuts a pass into transactions, each under its source's lock."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext

from collectors.model.facts import Method
from collectors.model.records import Chunk
from monitor.config import Source
from monitor.store import Store

SourceLock = Callable[[], AbstractContextManager[Store]]

# A repository's record is a whole file, whose columns the next ones can use only once it is stored.
_MOST_RECORDS = {Method.HOOK: 1000, Method.LOG: 1000, Method.STATIC: 50}
_MOST_CHARACTERS = 4_000_000


def locked_batches(
    source: Source, chunks: Iterator[Chunk], lock_source: SourceLock
) -> Generator[tuple[list[Chunk], Store | None]]:
    """Gives the chunks of each transaction, and holds the lock while those that have something to store are handled."""
    if source.is_pushed:
        # The inbox is part of what is stored, so it too is read under the lock.
        while True:
            with lock_source() as store:
                if (chunk := next(chunks, None)) is None:
                    return
                yield [chunk], store
    most = _MOST_RECORDS.get(source.method, 1) if source.endpoint.key == "path" else 1
    for batch in _together(chunks, most) if most > 1 else ([chunk] for chunk in chunks):
        chunk = batch[0]
        is_news = chunk.records or chunk.cursors or chunk.gone or (chunk.caught_up and not chunk.problem)
        with lock_source() if is_news else nullcontext() as held:
            yield batch, held


def _together(chunks: Iterator[Chunk], most_records: int) -> Iterator[list[Chunk]]:
    """Joins files that were each read to their end, as a transaction costs as much as a hundred records."""
    batch: list[Chunk] = []
    records = characters = 0
    try:
        for chunk in chunks:
            is_whole = chunk.caught_up and chunk.records and not (chunk.problem or chunk.gone or chunk.passed_over)
            if batch and not is_whole:
                yield batch
                batch, records, characters = [], 0, 0
            batch.append(chunk)
            records += len(chunk.records)
            characters += sum(len(record.text) for record in chunk.records) if is_whole else 0
            if not is_whole or records >= most_records or characters >= _MOST_CHARACTERS:
                yield batch
                batch, records, characters = [], 0, 0
    except Exception:
        # What was read before the failure is kept, or a lasting failure would hold it back for good.
        yield from [batch] * bool(batch)
        raise
    yield from [batch] * bool(batch)
