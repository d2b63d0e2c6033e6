"""librdkafka's mock cluster, which speaks the real protocol on loopback."""

import json

import pytest

QUICK_GROUP = {"session.timeout.ms": "4000", "heartbeat.interval.ms": "300"}


class Cluster:
    """A topic appears, with four partitions, when it is first written to."""

    def __init__(self, client):
        self._client = client
        self._producer = client.Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 0})
        (broker,) = self._producer.list_topics(timeout=10).brokers.values()
        self.bootstrap = f"{broker.host}:{broker.port}"

    def send(self, topic, *values, partition=0, headers=None):
        for value in values:
            data = json.dumps(value) if isinstance(value, dict | list) else value
            self._producer.produce(topic, data, partition=partition, headers=headers)
        assert self._producer.flush(10) == 0

    def committed(self, group, topic, partition=0):
        consumer = self._client.Consumer({"bootstrap.servers": self.bootstrap, "group.id": group, "log_level": 0})
        try:
            return consumer.committed([self._client.TopicPartition(topic, partition)], 10)[0].offset
        finally:
            consumer.close()

    def source(self, type, topic, **keys):
        # The mock's rebalance lasts as long as a session.
        table = {"bootstrap": self.bootstrap, "topic": topic, "properties": QUICK_GROUP}
        return {"name": topic, "type": type, "kafka": table, **keys}


@pytest.fixture
def cluster(unavailable):
    try:
        import confluent_kafka
    except ImportError:
        unavailable("needs confluent-kafka")
    return Cluster(confluent_kafka)
