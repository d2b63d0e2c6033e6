"""Tells a topic from an earlier one of the same name, whose offsets mean nothing in it.

The topic's id decides. Brokers before Kafka 2.8, and some that only speak its protocol, give none. A landmark then
stands in: the offset and digest of a recent message of each partition, which must still be there in the next pass.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from collectors.model.digest import digest

if TYPE_CHECKING:
    from confluent_kafka import Consumer
    from confluent_kafka.admin import AdminClient

# A message's offset and digest.
Landmark = Sequence[int]
# This maps each partition to its oldest offset, and to the one after its newest.
Watermarks = Mapping[int, tuple[int, int]]


def topic_id(admin: AdminClient, topic: str, timeout: float) -> str:
    """Asks for the topic's id. Gives "" if the brokers have none."""
    from confluent_kafka import TopicCollection

    id = admin.describe_topics(TopicCollection([topic]), request_timeout=timeout)[topic].result().topic_id
    return str(id) if id.get_most_significant_bits() or id.get_least_significant_bits() else ""


class Landmarks:
    """Reads single messages of a topic, with a consumer that has no partitions assigned."""

    def __init__(self, consumer: Consumer, topic: str, watermarks: Watermarks, timeout: float) -> None:
        self._consumer, self._topic, self._watermarks, self._timeout = consumer, topic, watermarks, timeout

    def have_changed(self, stored: Mapping[int, Landmark]) -> bool:
        """Whether another message stands in a landmark's place. One that expired or was compacted proves nothing."""
        held = {p: offset for p, (offset, _) in stored.items() if offset in range(*self._watermarks[p])}
        found = self._first_from(held)
        return any(offset == held[p] and mark != stored[p][1] for p, (offset, mark) in found.items())

    def newer_than(self, stored: Mapping[int, Landmark]) -> dict[int, Landmark]:
        """Picks a landmark in each partition that has grown. It is a recent message, as that is the last to expire."""
        # The last offset may hold a transaction's marker, which consumers do not see.
        recent = {p: max(low, high - 2) for p, (low, high) in self._watermarks.items() if low < high}
        return self._first_from({p: offset for p, offset in recent.items() if p not in stored or stored[p][0] < offset})

    def _first_from(self, offsets: Mapping[int, int]) -> dict[int, Landmark]:
        from confluent_kafka import KafkaError, KafkaException, TopicPartition

        found: dict[int, Landmark] = {}
        if not offsets:
            return found
        waiting, deadline = set(offsets), time.monotonic() + self._timeout
        self._consumer.assign([TopicPartition(self._topic, partition, at) for partition, at in offsets.items()])
        while waiting:
            message = self._consumer.poll(max(deadline - time.monotonic(), 0))
            if message is None:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            error, partition = message.error(), message.partition() or 0
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if partition in waiting and not error:
                content = (message.timestamp()[1], message.key(), message.value())
                found[partition] = [message.offset() or 0, digest(repr(content))]
            waiting.discard(partition)
        self._consumer.unassign()
        return found
