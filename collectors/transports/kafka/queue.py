"""A Kafka topic as a `Queue`."""

from dataclasses import dataclass
from typing import Any

from collectors.model.format import AnyFormat
from collectors.transports.kafka.group import KafkaMember, KafkaOverseer
from collectors.transports.kafka.options import KafkaOptions
from collectors.transports.kafka.transport import KafkaTransport


@dataclass(frozen=True)
class KafkaQueue:
    options: KafkaOptions

    def reader(self, format: AnyFormat, source: str) -> KafkaTransport:
        return KafkaTransport(self.options, format, source)

    def member(self, format: AnyFormat, source: str) -> KafkaMember:
        return KafkaMember(self.options, format, source)

    def overseer(self, format: AnyFormat, source: str, *oversight: Any, **named: Any) -> KafkaOverseer:
        return KafkaOverseer(self.options, format, source, *oversight, **named)
