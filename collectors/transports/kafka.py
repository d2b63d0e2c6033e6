"""The `kafka` transport.

Offsets are cursors, stored in one transaction with the records before them, so a crash neither loses nor repeats a
message. They are then committed to the consumer group, for lag monitors and for a store that starts afresh. One
process collects, so it takes every partition itself and no rebalance can move one.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from collectors.formats import AnyFormat, Framing
from collectors.records import Chunk, Record, SourceError
from collectors.transports.kafka_messages import records_of
from collectors.transports.kafka_options import KafkaOptions

try:
    from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
except ImportError:
    HAS_CLIENT = False
else:
    HAS_CLIENT = True

if TYPE_CHECKING:
    from confluent_kafka import Message

__all__ = ["KafkaOptions", "KafkaTransport"]

_CHUNK_MESSAGES = 2000
_CHUNK_BYTES = 8 * 2**20
# In seconds. A pass goes on until the topic is quiet, within reason, so as not to end amid a split message.
_QUIET = 0.25
_LINGER = 2


class KafkaTransport:
    """Keeps its connections from one pass to the next."""

    def __init__(self, options: KafkaOptions, format: AnyFormat, source_name: str) -> None:
        self._options, self._format, self._source_name = options, format, source_name
        self._consumer: Consumer | None = None
        self._errors: deque[KafkaError] = deque(maxlen=20)
        self._reading = threading.Lock()
        self._is_closed = False
        self._ignores_group = False

    def rewind(self) -> None:
        """Have the next pass start at the oldest message where it has no cursor, wherever the group stands."""
        self._ignores_group = True

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        with self._reading:
            is_sound = False
            # The last pass may have ended, in this process or another, before it could say that it had caught up.
            was_interrupted = self._consumer is None
            try:
                current = _Pass(self._connect(), self._options, self._format, self._errors)
                yield from current.chunks(cursors, self._ignores_group, was_interrupted)
                is_sound, self._ignores_group = True, False
            except KafkaException as error:
                raise SourceError(f"{self._options.address}: {self._cause(error.args[0])}") from None
            finally:
                # A client that failed would go on knocking in the background.
                if self._is_closed or not is_sound:
                    self._disconnect()

    def close(self) -> None:
        """From any thread. A pass that is running closes the client when it ends."""
        self._is_closed = True
        if self._reading.acquire(blocking=False):
            try:
                self._disconnect()
            finally:
                self._reading.release()

    def _connect(self) -> Consumer:
        if not HAS_CLIENT:
            raise SourceError(f"{self._options.address} needs the Kafka client: pip install 'linemon[kafka]'")
        if self._consumer is None:
            properties = self._options.client_properties(self._source_name)
            self._consumer = Consumer({**properties, "error_cb": self._errors.append})
        self._consumer.poll(0)
        self._errors.clear()
        return self._consumer

    def _disconnect(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            consumer.close()

    def _cause(self, error: KafkaError) -> str:
        """A call only says that it timed out. The reason came before, through the callback."""
        if error.code() not in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._WAIT_COORD):
            return error.str()
        if refusal := _refusal(self._errors):
            return refusal
        reasons = [each for each in self._errors if each.code() != KafkaError._ALL_BROKERS_DOWN]
        return f"the brokers do not answer: {_text([error, *reasons][-1])}"


class _Pass:
    def __init__(self, consumer: Consumer, options: KafkaOptions, format: AnyFormat, errors: deque[KafkaError]) -> None:
        self._consumer, self._options, self._format, self._errors = consumer, options, format, errors
        self._topic = options.topic
        self._key = ""
        # By partition: the next offset to read, and the end, as of this pass's start, of those not yet read to it.
        self._offsets: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._problems: list[str] = []
        self._total = 0

    def chunks(self, cursors: Mapping[str, Any], ignores_group: bool, was_interrupted: bool) -> Iterator[Chunk]:
        committed = self._find_start(cursors, ignores_group)
        for problem in self._problems:
            yield Chunk(stream=self._topic, problem=problem, caught_up=False)
        if moved := {p: at for p, at in self._offsets.items() if cursors.get(self._cursor(p)) != at}:
            yield Chunk(stream=self._stream(min(moved)), cursors=self._cursors(moved), caught_up=False)
        problem = self._commit({p: at for p, at in self._offsets.items() if committed.get(p) != at})

        streams = set(map(self._stream, self._offsets if was_interrupted else ()))
        if self._ends:
            self._consumer.assign(self._partitions(self._offsets))
            for messages in self._batches():
                for stream, records, offsets in self._by_stream(messages):
                    streams.add(stream)
                    yield self._chunk(stream, records, offsets)
                    problem = problem or self._commit(offsets)
            self._consumer.unassign()
        for stream in sorted(streams):
            yield Chunk(stream=stream, done=self._total, total=self._total)
        if problem:
            yield Chunk(stream=self._topic, problem=problem, caught_up=False)

    def _find_start(self, cursors: Mapping[str, Any], ignores_group: bool) -> dict[int, int]:
        """Returns the group's offsets."""
        timeout = self._options.timeout_seconds
        partitions = [TopicPartition(self._topic, number) for number in self._describe()]
        committed = {}
        for each in self._consumer.committed(partitions, timeout):
            if each.error:
                raise KafkaException(each.error)
            if each.offset >= 0:
                committed[each.partition] = each.offset
        stored = {p.partition: cursors[key] for p in partitions if (key := self._cursor(p.partition)) in cursors}
        known = stored if ignores_group else committed | stored
        # A partition that is added later is read whole.
        skips_history = self._options.start == "latest" and not (known or ignores_group)
        for partition in partitions:
            number = partition.partition
            low, high = self._watermarks(partition)
            self._offsets[number] = offset = known.get(number, high if skips_history else low)
            if not low <= offset <= high:
                self._offsets[number] = low
                lost = f"{low - offset} messages were deleted before they were read"
                cause = lost if offset < low else "it ends before the last offset that was read, and is read again"
                self._problems.append(f"{self._options.address}: partition {number}: {cause}")
            if self._offsets[number] < high:
                self._ends[number] = high
        self._total = self._left()
        return committed

    def _describe(self) -> list[int]:
        """The topic's partitions. Asks in short turns, so that a refused login need not wait for the time-out."""
        deadline, turn = time.monotonic() + self._options.timeout_seconds, 1.0
        while True:
            try:
                cluster = self._consumer.list_topics(self._topic, max(min(turn, deadline - time.monotonic()), 0.1))
                break
            except KafkaException:
                self._consumer.poll(0)
                if _refusal(self._errors) or time.monotonic() >= deadline:
                    raise
                turn *= 2
        topic = cluster.topics[self._topic]
        if topic.error and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(topic.error)
        if not topic.partitions:
            raise SourceError(f"{self._options.address}: there is no such topic")
        # Offsets mean nothing on another cluster.
        self._key = f"kafka/{cluster.cluster_id}/{self._topic}"
        return sorted(topic.partitions)

    def _watermarks(self, partition: TopicPartition) -> tuple[int, int]:
        marks = self._consumer.get_watermark_offsets(partition, self._options.timeout_seconds)
        if marks is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return marks

    def _batches(self) -> Iterator[list[Message]]:
        batch: list[Message] = []
        size, moved_at = 0, time.monotonic()
        linger_until = None
        while linger_until is None or time.monotonic() < linger_until:
            message = self._consumer.poll(_QUIET)
            if message is not None:
                self._note(message)
                batch.append(message)
                size += len(message.value() or b"")
                if len(batch) >= _CHUNK_MESSAGES or size >= _CHUNK_BYTES:
                    yield batch
                    batch, size = [], 0
                moved_at = time.monotonic()
            elif not self._ends:
                break
            elif time.monotonic() - moved_at > self._options.timeout_seconds:
                yield batch
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if not self._ends and linger_until is None:
                linger_until = time.monotonic() + _LINGER
        yield batch

    def _note(self, message: Message) -> None:
        error = message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        partition, offset = _position_after(message)
        self._offsets[partition] = offset
        if error or offset >= self._ends.get(partition, 0):
            self._ends.pop(partition, None)

    def _by_stream(self, messages: list[Message]) -> Iterator[tuple[str, list[Record], dict[int, int]]]:
        records: defaultdict[str, list[Record]] = defaultdict(list)
        offsets: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for message in messages:
            partition, offset = _position_after(message)
            stream = self._stream(partition)
            offsets[stream][partition] = offset
            if not message.error():
                records[stream] += records_of(message, self._format)
        return ((stream, records[stream], offsets[stream]) for stream in offsets)

    def _stream(self, partition: int) -> str:
        """Lines follow one another only within a partition. Whole messages may belong together across them."""
        return f"{self._topic}/{partition}" if self._format.framing is Framing.LINES else self._topic

    def _chunk(self, stream: str, records: list[Record], offsets: dict[int, int]) -> Chunk:
        done, cursors = self._total - self._left(), self._cursors(offsets)
        return Chunk(stream=stream, records=records, cursors=cursors, caught_up=False, done=done, total=self._total)

    def _commit(self, offsets: dict[int, int]) -> str:
        """Returns why it failed. That loses nothing, as the cursors are stored."""
        try:
            answers = self._consumer.commit(offsets=self._partitions(offsets), asynchronous=False) if offsets else []
            error = next((answer.error for answer in answers if answer.error), None)
        except KafkaException as failure:
            error = failure.args[0]
        if error is None:
            return ""
        return f"{self._options.address}: offsets cannot be committed ({error.str()}); give linemon a group of its own"

    def _left(self) -> int:
        return sum(end - self._offsets[partition] for partition, end in self._ends.items())

    def _cursor(self, partition: int) -> str:
        return f"{self._key}/{partition}"

    def _cursors(self, offsets: dict[int, int]) -> dict[str, int]:
        return {self._cursor(partition): offset for partition, offset in offsets.items()}

    def _partitions(self, offsets: dict[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition, offset) for partition, offset in offsets.items()]


def _position_after(message: Message) -> tuple[int, int]:
    """The notice of a partition's end carries the next offset, past any markers of transactions."""
    return message.partition() or 0, (message.offset() or 0) + (not message.error())


def _refusal(errors: deque[KafkaError]) -> str:
    causes = {KafkaError._AUTHENTICATION: "the login was refused", KafkaError._SSL: "TLS failed"}
    return next((f"{causes[error.code()]}: {_text(error)}" for error in errors if error.code() in causes), "")


def _text(error: KafkaError) -> str:
    """Without its timings, so that one outage reads the same in every pass."""
    return error.str().partition(" (after ")[0]
