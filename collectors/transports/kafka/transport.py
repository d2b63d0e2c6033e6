"""The `kafka` transport.

Offsets are cursors, stored in one transaction with the records before them, so a crash neither loses nor repeats a
message. They are then committed to the consumer group, for lag monitors and for a store that starts afresh. This
transport takes every partition itself, for a pass that must read the whole topic; services share it (`kafka_group`).
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from collectors.model.format import AnyFormat, Framing
from collectors.model.records import Chunk, Record, SourceError
from collectors.transports.kafka.identity import Landmarks, Watermarks, topic_id
from collectors.transports.kafka.messages import records_of
from collectors.transports.kafka.options import KafkaOptions

try:
    from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
    from confluent_kafka.admin import AdminClient
except ImportError:
    HAS_CLIENT = False
else:
    HAS_CLIENT = True

if TYPE_CHECKING:
    from confluent_kafka import Message

_CHUNK_MESSAGES = 2000
_CHUNK_BYTES = 8 * 2**20
# A pass goes on until the topic is quiet for so many seconds, within reason, so as not to end amid a split message.
_QUIET = 0.25
_LINGER = 2


class KafkaTransport:
    """Keeps its connections from one pass to the next."""

    is_behind = False

    def __init__(self, options: KafkaOptions, format: AnyFormat, source_name: str) -> None:
        self._options, self._format, self._source_name = options, format, source_name
        self._consumer: Consumer | None = None
        self._admin: AdminClient | None = None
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
                self._connect()
                yield from self._chunks(cursors, was_interrupted)
                is_sound, self._ignores_group = True, False
            except KafkaException as error:
                raise SourceError(f"{self._options.address}: {self._cause(error.args[0])}") from None
            finally:
                # A client that failed would go on knocking in the background.
                if self._is_closed or not is_sound:
                    self._disconnect()

    def close(self) -> None:
        """Closes the client, from any thread. If a pass is running, it closes the client when it ends."""
        self._is_closed = True
        if self._reading.acquire(blocking=False):
            try:
                self._disconnect()
            finally:
                self._reading.release()

    def _chunks(self, cursors: Mapping[str, Any], was_interrupted: bool) -> Iterator[Chunk]:
        self._forget_errors()
        place = yield from self._start(cursors, self._ignores_group)
        yield from place.read_to_end(was_interrupted)

    def _start(self, cursors: Mapping[str, Any], ignores_group: bool) -> Generator[Chunk, None, Topic]:
        place = self._topic()
        yield from place.start(cursors, ignores_group, self._topic_id)
        if place.is_new:
            self._reconnect()
            assert self._consumer is not None
            place.consumer = self._consumer
        return place

    def _topic_id(self) -> str:
        if self._admin is None:
            self._admin = AdminClient(dict(self._options.client_properties(self._source_name)))
        return topic_id(self._admin, self._options.topic, self._options.timeout_seconds)

    def _reconnect(self) -> None:
        """A client remembers the id and the leaders' epochs of a topic that was deleted."""
        self._disconnect()
        self._connect()

    def _topic(self) -> Topic:
        assert self._consumer is not None
        return Topic(self._consumer, self._options, self._format, self._errors)

    def _connect(self) -> None:
        if not HAS_CLIENT:
            raise SourceError(f"{self._options.address} needs the Kafka client: install linemon[kafka]")
        if self._consumer is None:
            properties = self._options.client_properties(self._source_name)
            self._consumer = Consumer({**properties, "error_cb": self._errors.append})

    def _forget_errors(self) -> None:
        """Those from between two passes would explain nothing."""
        assert self._consumer is not None
        self._consumer.poll(0)
        self._errors.clear()

    def _disconnect(self) -> None:
        consumer, self._consumer, self._admin = self._consumer, None, None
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


class Topic:
    """A client's place in the topic."""

    def __init__(self, consumer: Consumer, options: KafkaOptions, format: AnyFormat, errors: deque[KafkaError]) -> None:
        self.consumer, self._options, self._format, self._errors = consumer, options, format, errors
        self._topic = options.topic
        self._key = ""
        # How often the topic was found to be new. Each generation has cursors of its own, so that a member which
        # still moves the earlier ones cannot keep the new ones from being stored.
        self.generation = 0
        # By partition: the next offset to read, and the end, as of this pass's start, of those not yet read to it.
        self.offsets: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        self._committed: dict[int, int] = {}
        self._problems: list[str] = []
        self._total = 0
        self._has_controller = False
        # The cursors were those of an earlier topic of this name.
        self.is_new = False

    def start(self, cursors: Mapping[str, Any], ignores_group: bool, ask_id: Callable[[], str]) -> Iterator[Chunk]:
        """Finds each partition's offset and end, and gives it a cursor that lies within it."""
        watermarks = {number: self._watermarks(number) for number in self.describe(cursors)}
        # Only a controller answers the request for an id.
        changes = self._identify(cursors, watermarks, ask_id() if self._has_controller else "")
        self._find_start(cursors, watermarks, ignores_group)
        changes |= self._cursors(self.offsets)
        if changes := {key: value for key, value in changes.items() if cursors.get(key) != value}:
            yield Chunk(stream=self.stream(min(self.offsets)), cursors=changes, caught_up=False)
        for problem in self._problems:
            yield Chunk(stream=self._topic, problem=problem, caught_up=False)

    def read_to_end(self, was_interrupted: bool) -> Iterator[Chunk]:
        problem = self._commit({p: at for p, at in self.offsets.items() if self._committed.get(p) != at})

        streams = set(map(self.stream, self.offsets if was_interrupted else ()))
        if self.ends:
            self.consumer.assign(self.partitions(self.offsets))
            for messages in self._batches():
                for chunk, offsets in self.chunks_of(messages):
                    streams.add(chunk.stream)
                    yield chunk
                    problem = problem or self._commit(offsets)
            self.consumer.unassign()
        for stream in sorted(streams):
            yield Chunk(stream=stream, done=self._total, total=self._total)
        if problem:
            yield Chunk(stream=self._topic, problem=problem, caught_up=False)

    def _identify(self, cursors: Mapping[str, Any], watermarks: Watermarks, id: str) -> dict[str, Any]:
        """Decides whether the topic is new, and returns the cursors by which the next pass will know it."""
        known_id = cursors.get(self._cursor("id"))
        known = {p: mark for p in watermarks if (mark := cursors.get(f"{self._cursor(p)}/landmark"))}
        landmarks = Landmarks(self.consumer, self._topic, watermarks, self._options.timeout_seconds)
        if id and known_id:
            self.is_new = id != known_id
        else:
            self.is_new = self._has_shrunk(cursors, watermarks) or landmarks.have_changed(known)
        earlier = tuple(self._prefix(generation) for generation in range(self.generation))
        changes: dict[str, Any] = {key: None for key in cursors if key.startswith(earlier)}
        if self.is_new:
            self.generation += 1
            changes[f"{self._key}#"] = self.generation
            self._problems.append(f"{self._options.address}: the topic was made anew, and is read again from its start")
        if id:
            return changes | {self._cursor("id"): id}
        newer = landmarks.newer_than({} if self.is_new else known)
        return changes | {f"{self._cursor(p)}/landmark": mark for p, mark in newer.items()}

    def _has_shrunk(self, cursors: Mapping[str, Any], watermarks: Watermarks) -> bool:
        """Whether it has fewer partitions than were read, or one that ends before its cursor."""
        stored = self.stored(cursors, range(len(watermarks) + 1))
        return any(p not in watermarks or offset > watermarks[p][1] for p, offset in stored.items())

    def generation_in(self, cursors: Mapping[str, Any]) -> int:
        return int(cursors.get(f"{self._key}#", 0))

    def _find_start(self, cursors: Mapping[str, Any], watermarks: Watermarks, ignores_group: bool) -> None:
        timeout = self._options.timeout_seconds
        partitions = [TopicPartition(self._topic, number) for number in watermarks]
        for each in self.consumer.committed(partitions, timeout):
            if each.error:
                raise KafkaException(each.error)
            if each.offset >= 0:
                self._committed[each.partition] = each.offset
        stored = self.stored(cursors, watermarks)
        # The group's offsets may be those of the earlier topic too.
        ignores_group = ignores_group or self.is_new
        known = stored if ignores_group else self._committed | stored
        # A partition that is added later is read whole.
        skips_history = self._options.start == "latest" and not (known or ignores_group)
        for number, (low, high) in watermarks.items():
            self.offsets[number] = offset = known.get(number, high if skips_history else low)
            if not low <= offset <= high:
                self.offsets[number] = low
                lost = f"{low - offset} messages were deleted before they were read"
                cause = lost if offset < low else "it ends before the last offset that was read, and is read again"
                self._problems.append(f"{self._options.address}: partition {number}: {cause}")
            if self.offsets[number] < high:
                self.ends[number] = high
        self._total = self._left()

    def stored(self, cursors: Mapping[str, Any], partitions: Iterable[int]) -> dict[int, int]:
        return {partition: cursors[key] for partition in partitions if (key := self._cursor(partition)) in cursors}

    def describe(self, cursors: Mapping[str, Any]) -> list[int]:
        """The topic's partitions. Asks in short turns, so that a refused login need not wait for the time-out."""
        deadline, turn = time.monotonic() + self._options.timeout_seconds, 1.0
        while True:
            try:
                cluster = self.consumer.list_topics(self._topic, max(min(turn, deadline - time.monotonic()), 0.1))
                break
            except KafkaException:
                self.consumer.poll(0)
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
        self.generation = self.generation_in(cursors)
        self._has_controller = cluster.controller_id in cluster.brokers
        return sorted(topic.partitions)

    def _watermarks(self, partition: int) -> tuple[int, int]:
        marks = self.consumer.get_watermark_offsets(
            TopicPartition(self._topic, partition), self._options.timeout_seconds
        )
        if marks is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return marks

    def _batches(self) -> Iterator[list[Message]]:
        batch: list[Message] = []
        size, moved_at = 0, time.monotonic()
        linger_until = None
        while linger_until is None or time.monotonic() < linger_until:
            message = self.consumer.poll(_QUIET)
            if message is not None:
                self.note(message)
                batch.append(message)
                size += len(message.value() or b"")
                if is_full(batch, size):
                    yield batch
                    batch, size = [], 0
                moved_at = time.monotonic()
            elif not self.ends:
                break
            elif time.monotonic() - moved_at > self._options.timeout_seconds:
                yield batch
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if not self.ends and linger_until is None:
                linger_until = time.monotonic() + _LINGER
        yield batch

    def note(self, message: Message) -> None:
        error = message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        partition, offset = _position_after(message)
        self.offsets[partition] = offset
        if error or offset >= self.ends.get(partition, 0):
            self.ends.pop(partition, None)

    def chunks_of(self, messages: list[Message]) -> Iterator[tuple[Chunk, dict[int, int]]]:
        """Gives a chunk for each stream, with the offsets after it."""
        records: defaultdict[str, list[Record]] = defaultdict(list)
        offsets: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for message in messages:
            partition, offset = _position_after(message)
            stream = self.stream(partition)
            offsets[stream][partition] = offset
            if not message.error():
                records[stream] += records_of(message, self._format)
        return ((self._chunk(stream, records[stream], offsets[stream]), offsets[stream]) for stream in offsets)

    def stream(self, partition: int) -> str:
        """Lines follow one another only within a partition. Whole messages may belong together across them."""
        return f"{self._topic}/{partition}" if self._format.framing is Framing.LINES else self._topic

    def _chunk(self, stream: str, records: list[Record], offsets: dict[int, int]) -> Chunk:
        done, cursors = self._total - self._left(), self._cursors(offsets)
        return Chunk(stream=stream, records=records, cursors=cursors, caught_up=False, done=done, total=self._total)

    def _commit(self, offsets: dict[int, int]) -> str:
        """Returns why it failed. That loses nothing, as the cursors are stored."""
        try:
            answers = self.consumer.commit(offsets=self.partitions(offsets), asynchronous=False) if offsets else []
            error = next((answer.error for answer in answers if answer.error), None)
        except KafkaException as failure:
            error = failure.args[0]
        # While the group has members only they may commit, and they will.
        if error is None or error.code() in (KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS):
            return ""
        return f"{self._options.address}: offsets cannot be committed: {error.str()}"

    def _left(self) -> int:
        return sum(end - self.offsets[partition] for partition, end in self.ends.items())

    def _prefix(self, generation: int) -> str:
        return f"{self._key}#{generation}/" if generation else f"{self._key}/"

    def _cursor(self, name: int | str) -> str:
        return f"{self._prefix(self.generation)}{name}"

    def _cursors(self, offsets: dict[int, int]) -> dict[str, int]:
        return {self._cursor(partition): offset for partition, offset in offsets.items()}

    def partitions(self, offsets: dict[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition, offset) for partition, offset in offsets.items()]


def is_full(batch: list[Message], size: int) -> bool:
    return len(batch) >= _CHUNK_MESSAGES or size >= _CHUNK_BYTES


def _position_after(message: Message) -> tuple[int, int]:
    """The notice of a partition's end carries the next offset, past any markers of transactions."""
    return message.partition() or 0, (message.offset() or 0) + (not message.error())


def _refusal(errors: deque[KafkaError]) -> str:
    causes = {KafkaError._AUTHENTICATION: "the login was refused", KafkaError._SSL: "TLS failed"}
    return next((f"{causes[error.code()]}: {_text(error)}" for error in errors if error.code() in causes), "")


def _text(error: KafkaError) -> str:
    """Gives the error's text without its timings, so that one outage reads the same in every pass."""
    return error.str().partition(" (after ")[0]
