"""The mock cluster cannot delete a topic. So a topic is made anew by handing its cursors to another."""

import time

import pytest

from collectors.formats.query_log.log import Options, QueryLog
from collectors.model.format import Settings
from collectors.transports.kafka import transport
from collectors.transports.kafka.group import KafkaMember, KafkaOverseer
from collectors.transports.kafka.options import KafkaOptions
from tests.support.kafka import QUICK_GROUP
from tests.support.kafka import cluster as kafka  # noqa: F401

FORMAT = QueryLog(Settings(), Options())


class Reader:
    def __init__(self, cluster):
        self.cluster, self.cursors, self.problems = cluster, {}, []

    def options(self, topic, **keys):
        return KafkaOptions(bootstrap=self.cluster.bootstrap, topic=topic, properties=QUICK_GROUP, **keys)

    def send(self, topic, numbers, partition=0):
        self.cluster.send(topic, *({"id": f"{topic}{number}"} for number in numbers), partition=partition)

    def take(self, chunks):
        ids = []
        for chunk in chunks:
            ids += [record.row["id"] for record in chunk.records]
            self.problems += filter(None, [chunk.problem])
            self.cursors = {key: at for key, at in (self.cursors | chunk.cursors).items() if at is not None}
        return sorted(ids)

    def read(self, topic, **keys):
        client = transport.KafkaTransport(self.options(topic, **keys), FORMAT, "s")
        try:
            return self.take(client.read(self.cursors))
        finally:
            client.close()

    def make_anew(self):
        self.cursors = {key.replace("/old/", "/new/"): value for key, value in self.cursors.items()}


@pytest.fixture(params=["id", "landmark"])
def reader(request, kafka, monkeypatch):  # noqa: F811
    if request.param == "id":
        identify = transport.Topic._identify
        monkeypatch.setattr(transport.Topic, "_identify", lambda self, *given: identify(self, *given[:2], self._topic))
    reader = Reader(kafka)
    reader.send("old", range(3))
    assert reader.read("old") == ["old0", "old1", "old2"]
    return reader


@pytest.mark.parametrize("length", [1, 3, 5])
def test_a_new_topic_is_read_from_its_start_and_once(reader, length):
    reader.send("new", range(length))
    reader.make_anew()
    assert reader.read("new", start="latest") == [f"new{number}" for number in range(length)]
    assert reader.read("new") == []
    assert sum(key.endswith("/0") for key in reader.cursors) == 1
    assert ["made anew" in problem for problem in reader.problems] == [True]


@pytest.mark.parametrize("has_only_offsets", [False, True])
def test_the_same_topic_is_read_on(reader, has_only_offsets):
    if has_only_offsets:
        reader.cursors = {key: at for key, at in reader.cursors.items() if key[-1].isdigit()}
    reader.send("old", [3, 4])
    reader.send("old", [5], partition=1)
    assert (reader.read("old"), reader.read("old"), reader.problems) == (["old3", "old4", "old5"], [], [])


def test_a_member_that_read_on_in_a_new_topic_goes_back_to_its_start(reader):
    reader.send("new", range(5))
    reader.make_anew()
    member = KafkaMember(reader.options("new"), FORMAT, "s")
    overseer = KafkaOverseer(reader.options("new"), FORMAT, "s", lambda: reader.cursors, lambda: "", 60)

    def share():
        deadline = time.monotonic() + 30
        while not (ids := reader.take(member.read(reader.cursors))) and time.monotonic() < deadline:
            pass
        return ids

    try:
        assert share() == ["new3", "new4"]
        check = overseer.read(reader.cursors)
        restart = next(check)
        # A busy member moves its offsets all the time, and a chunk that holds one of them would be dropped.
        assert not any(key.endswith("/0") for key in restart.cursors.keys() & reader.cursors.keys())
        reader.take([restart])
        assert share() == [f"new{number}" for number in range(5)]
        reader.take(check)
        assert ["made anew" in problem for problem in reader.problems] == [True]
    finally:
        member.close()
        overseer.close()
