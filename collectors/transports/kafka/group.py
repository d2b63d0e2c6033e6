"""A topic that running services share: each is a member of the consumer group, and the leader oversees them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from collectors.model.format import AnyFormat
from collectors.model.records import Chunk, SourceError
from collectors.transports.kafka.options import KafkaOptions
from collectors.transports.kafka.transport import KafkaTransport, Topic, is_full

if TYPE_CHECKING:
    from confluent_kafka import Consumer, Message, TopicPartition

# A member waits so many seconds for a first message, and then for others to store with it.
_WAIT = 0.5
_GATHER = 0.2
# The overseer's pass goes on until the topic is quiet, within reason, so as not to end amid a split message.
_LOOK_EVERY = 0.25
_LINGER = 2.0


class KafkaMember(KafkaTransport):
    """Each `read` gives one batch from the partitions that the group has assigned, starting at their cursors.

    A chunk need not be stored: whenever the cursors differ from where the client stands, it goes back to them. A
    partition is left alone until the overseer has given it a cursor.
    """

    def __init__(self, options: KafkaOptions, format: AnyFormat, source_name: str) -> None:
        super().__init__(options, format, source_name)
        self._place: Topic | None = None
        self._assigned: list[int] = []
        self._committed: dict[int, int] = {}
        self._was_rebalanced = False

    def _chunks(self, cursors: Mapping[str, Any], was_interrupted: bool) -> Iterator[Chunk]:
        # The overseer has found the topic made anew.
        if self._place and not was_interrupted and self._place.generation_in(cursors) != self._place.generation:
            self._reconnect()
            was_interrupted = True
        consumer = self._consumer
        assert consumer is not None
        self.is_behind = False
        if was_interrupted or self._was_rebalanced or self._place is None:
            self._place, self._was_rebalanced = self._topic(), False
            self._place.describe(cursors)
        if was_interrupted:
            self._assigned = []
            callback = self._on_revoke
            consumer.subscribe([self._options.topic], on_assign=self._on_assign, on_revoke=callback, on_lost=callback)
        place = self._place
        stored = place.stored(cursors, self._assigned)
        if stored != place.offsets:
            consumer.assign(place.partitions(stored))
            place.offsets = dict(stored)
        if stored and stored != self._committed:
            consumer.commit(offsets=place.partitions(stored), asynchronous=True)
            self._committed = stored
        for chunk, offsets in place.chunks_of(self._batch(consumer, place)):
            if not offsets.items() <= stored.items():
                yield chunk

    def _batch(self, consumer: Consumer, place: Topic) -> list[Message]:
        batch: list[Message] = []
        size, until = 0, time.monotonic() + _WAIT
        while not self.is_behind and (left := until - time.monotonic()) > 0:
            message = consumer.poll(left)
            if self._was_rebalanced:
                return []
            if message is None:
                break
            if (error := message.error()) and error.name() == "_AUTO_OFFSET_RESET":
                # The cursor lies outside the partition. The overseer reports that, and moves it.
                place.offsets = {}
                time.sleep(_WAIT)
                break
            place.note(message)
            if not batch:
                until = time.monotonic() + _GATHER
            batch.append(message)
            size += len(message.value() or b"")
            self.is_behind = is_full(batch, size)
        return batch

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Fetching begins in the next `read`, with cursors that are newer than the assignment.
        consumer.assign([])
        self._assigned, self._committed, self._was_rebalanced = [each.partition for each in partitions], {}, True

    def _on_revoke(self, *_: object) -> None:
        self._assigned, self._was_rebalanced = [], True


class KafkaOverseer(KafkaTransport):
    """Its pass reads no message. It ends when the members have stored all that there is, and fails if they do not."""

    def __init__(
        self,
        options: KafkaOptions,
        format: AnyFormat,
        source_name: str,
        load_cursors: Callable[[], Mapping[str, Any]],
        member_error: Callable[[], str],
        patience_seconds: float,
    ) -> None:
        super().__init__(options, format, source_name)
        self._load_cursors, self._member_error, self._patience = load_cursors, member_error, patience_seconds
        self._paused_at: dict[int, int] = {}
        self._moved_at = 0.0

    def _chunks(self, cursors: Mapping[str, Any], was_interrupted: bool) -> Iterator[Chunk]:
        self._forget_errors()
        began = self._moved_at = time.monotonic()
        while True:
            # Asked again after a long wait, as a pass that ends says that nothing older than its end is unread.
            asked_at = time.monotonic()
            place = yield from self._start(cursors, ignores_group=False)
            was_quiet = not place.ends
            try:
                yield from self._wait_for_members(place, asked_at)
            finally:
                self.is_behind = False
            now = time.monotonic()
            if was_quiet or (not place.ends and now - asked_at < _LINGER < now - began):
                break
            cursors = self._load_cursors()
        moved = (partition for partition, at in place.offsets.items() if self._paused_at.get(partition) != at)
        for stream in sorted(set(map(place.stream, moved))):
            yield Chunk(stream=stream)
        self._paused_at = place.offsets

    def _wait_for_members(self, place: Topic, asked_at: float) -> Iterator[Chunk]:
        """Until they reach the ends, or it is time to ask the brokers again."""
        timeout = self._options.timeout_seconds
        while place.ends and time.monotonic() - asked_at < max(timeout, _LINGER):
            time.sleep(_LOOK_EVERY)
            now, stored = time.monotonic(), place.stored(self._load_cursors(), place.offsets)
            if any(stored.get(partition) != place.offsets[partition] for partition in place.ends):
                self._moved_at, self.is_behind = now, now - asked_at > 3 * _LOOK_EVERY
            place.offsets |= stored
            place.ends = {partition: end for partition, end in place.ends.items() if place.offsets[partition] < end}
            if now - self._moved_at > timeout and (error := self._member_error()):
                raise SourceError(error)
            if now - self._moved_at > self._patience:
                raise SourceError(
                    f"{self._options.address}: no linemon reads partition {min(place.ends)}; "
                    "is another program in the consumer group?"
                )
            yield Chunk(stream=self._options.topic, caught_up=False)
