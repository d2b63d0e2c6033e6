"""Runs one pass of a source. Timing, time-outs, errors and cursors are handled here, for every source alike."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from typing import Any

from msgspec import Struct

from collectors.interpret import Interpreter
from collectors.model.facts import Method
from collectors.model.records import Chunk, SourceError, Transport
from collectors.model.times import SECOND, format_duration
from collectors.secrets import mask
from collectors.sql.dialects import dialect_named
from collectors.sql.engine import SqlEngine
from collectors.sql.problems import UNKNOWN_PROCEDURE
from collectors.sql.runtime.library import Library
from collectors.transports.queues import QueueClient
from monitor.collect.batches import SourceLock, locked_batches
from monitor.collect.catalog_intake import CatalogIntake
from monitor.collect.decoding import Stream
from monitor.collect.intake import Intake
from monitor.collect.inventory_intake import InventoryIntake
from monitor.collect.repository_intake import RepositoryIntake
from monitor.collect.retry import retry
from monitor.collect.run_intake import RunIntake
from monitor.collect.schemas import StoredSchemas
from monitor.config import Config, Source
from monitor.model.clock import Clock
from monitor.model.errors import StoreError
from monitor.store import Store, clock_jumps, definitions, failures, inbox, lineage_batch, rows, sources
from monitor.store.lock import source_lock

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 3
# A source with so many hung passes gets no more until one ends.
_MOST_HUNG = 3
# Each round lets columns flow one table further down a chain of `CREATE TABLE ... AS SELECT *`.
_FILL_ROUNDS = 20
_FILL_BATCH = 200
_INTAKES: dict[Method, type[Intake]] = {
    Method.STATIC: RepositoryIntake,
    Method.INVENTORY: InventoryIntake,
    Method.CATALOG: CatalogIntake,
}

# It is called with how much is done, and the total if that is known, in the transport's own unit.
Progress = Callable[[int, int | None], None]


class Outcome(Struct):
    source: str
    # These count what was new in this pass.
    records: int = 0
    failures: int = 0
    error: str = ""


class _Overtaken(Exception):
    """Another process has moved the cursors from which a chunk was read."""


class _Abandoned(Exception):
    """The pass was given up, and another may have taken its place."""


class _Pass:
    """What a pass's own thread shares with the one that watches it."""

    def __init__(self, source: Source) -> None:
        self.outcome = Outcome(source.name)
        self.read_to_end = False
        # The pass failed through no fault of the source.
        self.store_failed = False
        self.moved_at = time.monotonic()
        self.abandoned = False
        self.done = threading.Event()

    def moved(self) -> None:
        self.moved_at = time.monotonic()

    def fence(self, _: object) -> None:
        if self.abandoned:
            raise _Abandoned


class Runner:
    """Different sources may be collected at once, from different threads.

    Any process may empty an inbox or take its share of a topic. Other passes are for the holder of the leader lock.
    """

    def __init__(self, store: Store, config: Config, engine: SqlEngine, clock: Clock) -> None:
        self._store = store
        self._config = config
        self._engine = engine
        self._clock = clock
        with store.write() as db:
            self.source_ids = sources.register(db, config.sources, clock())
            clock_jumps.mend(db, clock(), config.retention.runs)
        self._schemas = {source.name: StoredSchemas(store, source.scope) for source in config.sources}
        self._pass_locks = {source.name: threading.Lock() for source in config.sources}
        self._hung: dict[str, list[_Pass]] = {source.name: [] for source in config.sources}
        self._libraries: dict[str, tuple[int | None, Library]] = {}
        self._consumers: dict[str, QueueClient] = {}
        self._stopping = threading.Event()

    def stop(self) -> None:
        """End each running pass after the chunk that it is on, and close the connections that outlive passes."""
        self._stopping.set()
        for consumer in list(self._consumers.values()):
            consumer.close()

    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def collect(
        self, source: Source, *, reread: bool = False, progress: Progress | None = None, via: Transport | None = None
    ) -> Outcome:
        """Makes one pass, through the source's own transport unless `via` is another."""
        with self._pass_locks[source.name]:
            hung = self._hung[source.name]
            if hung:
                # A write that one of them had begun ends before the cursors are read.
                with self._store.write():
                    hung[:] = [one for one in hung if not one.done.is_set()]
            if len(hung) >= _MOST_HUNG:
                outcome, read_to_end = Outcome(source.name, error=hung[-1].outcome.error), False
            else:
                current = _Pass(source)
                self._watch(source, current, partial(self._pass, source, current, reread, progress, via))
                outcome, read_to_end = current.outcome, current.read_to_end
                if current.store_failed:
                    return outcome
            if read_to_end or not self._stopping.is_set():
                with self._store.write() as db:
                    sources.end_pass(db, self.source_ids[source.name], outcome.error, read_to_end, self._clock())
            return outcome

    def take_share(self, source: Source, member: Transport) -> bool:
        """Store what a member of a consumer group has for now, if anything. It is no pass, and is not counted."""
        source_id = self.source_ids[source.name]
        with self._store.read() as db:
            cursors, is_first = sources.load_cursors(db, source_id), not sources.is_caught_up(db, source_id)
        took = False
        for chunk in member.read(dict(cursors)):
            with self.lock_source(source) as store:
                if self._follow_on(source, cursors, chunk):
                    self.take(self.intake(source, is_first=is_first, reread=False), [chunk], store)
                    took = True
        return took

    def lock_source(self, source: Source) -> AbstractContextManager[Store]:
        """Whoever adds to a source holds this from its first look at what is stored, and writes through it."""
        if source.method not in (Method.HOOK, Method.LOG):
            return nullcontext(self._store)  # only the leader reads it
        return source_lock(self._store, self.source_ids[source.name], self.is_stopping)

    def _watch(self, source: Source, current: _Pass, work: Callable[[], None]) -> None:
        """A thread that hangs in a driver or on a mount cannot be killed, only left behind."""
        threading.Thread(target=self._guarded, args=(source, current, work), name=source.name, daemon=True).start()
        while not current.done.wait(0.1):
            still = (time.monotonic() - current.moved_at) * SECOND
            if still > source.timeout or (self._stopping.is_set() and still > 2 * SECOND):
                current.abandoned = True
                current.outcome.error = f"no progress for {format_duration(source.timeout)}; the pass was given up"
                self._hung[source.name].append(current)
                break

    def _guarded(self, source: Source, current: _Pass, work: Callable[[], None]) -> None:
        try:
            while True:
                with suppress(_Overtaken):
                    return work()
        except _Abandoned:
            pass
        except (SourceError, StoreError) as error:
            log.debug("%s failed", source.name, exc_info=True)
            current.outcome.error, current.store_failed = mask(str(error)), isinstance(error, StoreError)
        except Exception as error:  # one source's fault must not stop the others
            log.debug("%s failed", source.name, exc_info=True)
            current.outcome.error = mask(f"{type(error).__name__}: {error}")[:500]
        finally:
            current.done.set()

    def _pass(
        self, source: Source, current: _Pass, reread: bool, progress: Progress | None, via: Transport | None
    ) -> None:
        if source.endpoint.queue and not via:
            # The group's members stand aside while one client reads the whole topic.
            with self.lock_source(source) as store:
                self._read(
                    source, current, reread, progress, self._transport(source, reread), lambda: nullcontext(store)
                )
        else:
            transport = via or self._transport(source, reread)
            self._read(source, current, reread, progress, transport, partial(self.lock_source, source))

    def _read(
        self,
        source: Source,
        current: _Pass,
        reread: bool,
        progress: Progress | None,
        transport: Transport,
        lock_source: SourceLock,
        *,
        is_second: bool = False,
    ) -> None:
        source_id = self.source_ids[source.name]
        if reread:
            with lock_source() as store, store.fenced(current.fence).write() as db:
                sources.rewind(db, source_id)
        with self._store.read() as db:
            cursors, is_first = sources.load_cursors(db, source_id), not sources.is_caught_up(db, source_id)
        # A repository with no cursors is read whole, whether by request or because its settings changed.
        is_read_whole = reread or (source.method is Method.STATIC and not cursors)
        intake = self.intake(source, is_first=is_first, reread=is_read_whole)
        intake.on_progress, intake.accepts_losses, intake.scratch = current.moved, reread, self._config.names.scratch

        problems = []
        with closing(locked_batches(source, transport.read(dict(cursors)), lock_source)) as batches:
            for chunks, held in batches:
                chunk = chunks[-1]
                if current.abandoned or self._stopping.is_set():
                    return
                if chunk.problem:
                    problems.append(mask(chunk.problem))
                if held:
                    if source.endpoint.queue and not self._follow_on(source, cursors, chunk):
                        raise _Overtaken
                    self.take(intake, chunks, held.fenced(current.fence))
                current.moved()
                current.outcome.records, current.outcome.failures = intake.records, intake.failures
                if progress:
                    progress(chunk.done, chunk.total)
        for save in () if problems else intake.held_back(self._clock()):
            if current.abandoned or self._stopping.is_set():
                return
            with self._store.fenced(current.fence).write() as db:
                save(db)
            current.moved()
            current.outcome.records = intake.records
        with self._store.fenced(current.fence).write() as db:
            intake.finish(db, self._clock(), complete=not problems)
            if intake.needs_rereading:
                sources.rewind(db, source_id)
        if intake.needs_rereading and not is_second:
            self._read(source, current, False, progress, transport, lock_source, is_second=True)
            return
        if source.method in (Method.HOOK, Method.LOG):
            self._retry_calls(intake, lock_source)
        current.read_to_end = True
        if len(problems) > _PROBLEMS_SHOWN:
            problems[_PROBLEMS_SHOWN:] = [f"and {len(problems) - _PROBLEMS_SHOWN} more"]
        current.outcome.error = "; ".join(problems)

    def _follow_on(self, source: Source, cursors: dict[str, Any], chunk: Chunk) -> bool:
        """Move `cursors` past the chunk, unless the stored ones are no longer those from which it was read."""
        with self._store.read() as db:
            stored = sources.load_cursors(db, self.source_ids[source.name])
        if any(stored.get(key) != cursors.get(key) for key in chunk.cursors):
            return False
        cursors.update(chunk.cursors)
        return True

    def intake(self, source: Source, *, is_first: bool, reread: bool, store: Store | None = None) -> Intake:
        interpreter = Interpreter(source.format, self._engine, self._library(source))
        schemas = self._schemas[source.name]
        source_id = self.source_ids[source.name]
        intake_type = _INTAKES.get(source.method, RunIntake)
        store = store or self._store
        return intake_type(store, source, source_id, interpreter, schemas, is_first, reread, self._clock())

    def _library(self, source: Source) -> Library:
        """A source's own definitions come first, then an inventory's, which are today's, and a repository's last."""
        family = dialect_named(source.format.settings.dialect).family

        def rank(other: Source) -> tuple[bool, bool, bool]:
            return other is source, other.method is Method.INVENTORY, other.method is not Method.STATIC

        peers = [
            other
            for other in sorted(self._config.sources, key=rank)
            if other.scope.warehouse == source.scope.warehouse
            # An inventory finds out its own dialect.
            and (other.method is Method.INVENTORY or dialect_named(other.format.settings.dialect).family == family)
        ]
        with self._store.read() as db:
            generation = rows.get_mark(db, definitions.GENERATION)
            if source.name not in self._libraries or self._libraries[source.name][0] != generation:
                self._libraries[source.name] = (
                    generation,
                    definitions.load(db, [self.source_ids[one.name] for one in peers]),
                )
        return self._libraries[source.name][1].copy()

    def _retry_calls(self, intake: Intake, lock_source: SourceLock) -> None:
        """A call that failed for want of its procedure is tried again when more definitions are known."""
        mark = f"definitions tried by source {intake.source_id}"
        with self._store.read() as db:
            generation = rows.get_mark(db, definitions.GENERATION)
            if generation is None or generation == rows.get_mark(db, mark):
                return
        with lock_source() as store:
            cause = failures.cause_of(intake.source_id, "unsupported", UNKNOWN_PROCEDURE)
            retry(self.intake(intake.source, is_first=True, reread=False, store=store), [cause], self._clock())
            with store.write() as db:
                rows.set_mark(db, mark, generation)

    def take(self, intake: Intake, chunks: Sequence[Chunk], store: Store) -> None:
        """Stores the chunks in one transaction. `store` is what the source's lock gave."""
        source, source_id = intake.source, intake.source_id
        # A repository's file is read whole each time, and so starts afresh.
        remembers = source.method is not Method.STATIC
        with self._store.read() as db:
            stored = sources.load_states(db, source_id, {chunk.stream for chunk in chunks}) if remembers else {}
        streams = {chunk.stream: Stream(source.format, stored.get(chunk.stream)) for chunk in chunks}
        intake.schemas.renew()
        parts = [(chunk, streams[chunk.stream].decode(chunk), streams[chunk.stream].memory) for chunk in chunks]
        save = intake.take_together(parts, self._clock())
        skips = Counter({"file that is not read; `linemon doctor` names it": len(chunks[0].passed_over)})
        for stream in streams.values():
            skips.update(stream.skips)
        cursors = {key: cursor for chunk in chunks for key, cursor in chunk.cursors.items()}
        with store.write() as db:
            save(db)
            sources.count_skips(db, source_id, +skips)
            if remembers:
                states = {one.stream: None if one.gone else streams[one.stream].stored() for one in chunks}
                sources.save_states(db, source_id, states)
            if source.is_pushed:
                inbox.discard_read(db, source_id, cursors)
            else:
                sources.save_cursors(db, source_id, cursors)

    def _transport(self, source: Source, reread: bool = False) -> Transport:
        if source.is_pushed:
            return inbox.InboxTransport(self._store, self.source_ids[source.name], source.format.framing)
        if queue := source.endpoint.queue:
            consumer = self._consumers.setdefault(source.name, queue.reader(source.format, source.name))
            if reread:
                consumer.rewind()
            return consumer
        return source.endpoint.open(source.format)

    def fill_in_columns(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Parse again the stored SQL that was parsed before a table's present columns were known."""
        for _ in range(_FILL_ROUNDS):
            if not sum(self._revise_stale(source, should_stop) for source in self._config.sources):
                return

    def _revise_stale(self, source: Source, should_stop: Callable[[], bool]) -> int:
        with self._store.read() as db:
            stale = lineage_batch.stale_script_ids(db, self.source_ids[source.name])
        schemas = StoredSchemas(self._store, source.scope)
        for batch in rows.batched(stale, _FILL_BATCH):
            if should_stop():
                return 0
            schemas.renew()
            with self._store.read() as db:
                scripts = lineage_batch.load_scripts(db, batch)
            analyses = {id: self._engine.analyse(script, schemas) for id, script in scripts.items()}
            with self._store.write() as db:
                lineage_batch.revise(db, source.scope, analyses)
        return len(stale)
