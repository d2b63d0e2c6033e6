import gzip
import socket

import pytest

from collectors.formats.hive.server_log import HiveServer2Log
from collectors.formats.spark.spline.hook import Spline
from collectors.model.format import NoOptions, Settings
from collectors.model.records import SourceError
from collectors.transports.kafka import transport
from collectors.transports.kafka.options import KafkaOptions
from collectors.transports.kafka.transport import KafkaTransport
from tests.support.kafka import cluster  # noqa: F401


class Reader:
    """Stores cursors as the runner does."""

    def __init__(self, bootstrap, format_type=Spline, **options):
        options = KafkaOptions(bootstrap=bootstrap, topic="t", **options)
        self.transport = KafkaTransport(options, format_type(Settings(), NoOptions()), "src")
        self.cursors = {}

    def chunks(self):
        chunks = []
        for chunk in self.transport.read(dict(self.cursors)):
            self.cursors |= chunk.cursors
            chunks.append(chunk)
        return chunks

    def texts(self):
        return [record.text for chunk in self.chunks() for record in chunk.records]


@pytest.fixture
def broker(cluster):  # noqa: F811
    return cluster


def test_each_pass_gives_what_is_new(broker):
    broker.send("t", "{}", partition=0)
    broker.send("t", '[{"a":1},{"b":2}]', partition=3)
    reader = Reader(broker.bootstrap)
    assert sorted(reader.texts()) == ['{"a":1}', '{"b":2}', "{}"]
    assert reader.chunks() == []
    broker.send("t", '{"c":3}', partition=1)
    chunks = reader.chunks()
    assert [(record.text, record.where) for chunk in chunks for record in chunk.records] == [('{"c":3}', "t/1@0")]
    assert chunks[-1].caught_up


def test_an_offset_is_committed_only_once_its_chunk_is_stored(broker):
    broker.send("t", "{}", "{}")
    chunks = Reader(broker.bootstrap).transport.read({})
    next(chunk for chunk in chunks if chunk.records)
    assert broker.committed("linemon-src", "t") == 0
    next(chunks)
    assert broker.committed("linemon-src", "t") == 2
    chunks.close()


def test_a_chunk_that_was_not_stored_comes_again(broker):
    broker.send("t", "{}")
    reader = Reader(broker.bootstrap)
    chunks = reader.transport.read({})
    next(chunk for chunk in chunks if chunk.records)
    chunks.close()
    assert reader.texts() == ["{}"]


def test_a_pass_after_an_interrupted_one_says_that_it_has_caught_up(broker):
    broker.send("t", "{}")
    reader = Reader(broker.bootstrap)
    reader.texts()
    reader.transport.close()
    assert [(chunk.stream, chunk.caught_up) for chunk in reader.chunks()] == [("t", True)]


def test_without_cursors_it_goes_on_from_the_group_unless_rewound(broker):
    broker.send("t", '{"a":1}')
    Reader(broker.bootstrap).texts()
    broker.send("t", '{"b":2}')
    assert Reader(broker.bootstrap).texts() == ['{"b":2}']
    reader = Reader(broker.bootstrap)
    reader.transport.rewind()
    assert reader.texts() == ['{"a":1}', '{"b":2}']


def test_latest_skips_only_what_was_there_at_the_first_pass(broker):
    broker.send("t", '{"a":1}')
    reader = Reader(broker.bootstrap, start="latest")
    assert reader.texts() == []
    broker.send("t", '{"b":2}', partition=2)
    assert reader.texts() == ['{"b":2}']


def test_messages_share_a_stream_and_lines_have_one_for_each_partition(broker):
    broker.send("t", "{}", partition=0)
    broker.send("t", "{}", partition=1)
    assert {chunk.stream for chunk in Reader(broker.bootstrap).chunks() if chunk.records} == {"t"}
    lines = Reader(broker.bootstrap, HiveServer2Log, group="other")
    assert {chunk.stream for chunk in lines.chunks() if chunk.records} == {"t/0", "t/1"}


def test_no_message_blocks_its_partition(broker):
    packed = gzip.compress(b'{"a":1}')
    broker.send("t", None, b"", packed[:15], b"\xff\xfe\x00", packed)
    records = [record for chunk in Reader(broker.bootstrap).chunks() for record in chunk.records]
    assert {record.where.partition(":")[0] for record in records} == {f"t/0@{offset}" for offset in range(5)}
    assert records[-1].text == '{"a":1}'


def test_messages_that_expired_unread_are_reported(broker):
    broker.send("t", "{}")
    reader = Reader(broker.bootstrap)
    reader.texts()
    for _ in range(8):  # the mock keeps about 5 MB
        broker.send("t", b'"' + b"x" * 900_000 + b'"')
    assert any("messages were deleted before they were read" in chunk.problem for chunk in reader.chunks())
    assert not any(chunk.problem for chunk in reader.chunks())


def test_a_topic_that_was_made_anew_is_read_from_its_start(broker):
    broker.send("t", "{}")
    reader = Reader(broker.bootstrap)
    reader.texts()
    reader.cursors = {key: offset * 99 for key, offset in reader.cursors.items()}
    chunks = reader.chunks()
    assert "is read again" in chunks[1].problem
    assert sum(len(chunk.records) for chunk in chunks) == 1


def test_an_unknown_topic_is_an_error_until_it_exists(broker):
    reader = Reader(broker.bootstrap)
    with pytest.raises(SourceError, match="/t: there is no such topic"):
        reader.texts()
    broker.send("t", "{}")
    assert reader.texts() == ["{}"]


def test_a_refused_login_is_an_error_without_the_password(broker):
    with pytest.raises(SourceError, match="the login was refused") as raised:
        Reader(broker.bootstrap, username="linemon", password="hunter2").texts()
    assert "hunter2" not in str(raised.value)


def test_an_unreachable_broker_is_an_error(broker):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match=r"the brokers do not answer: .*refused"):
            Reader(f"127.0.0.1:{unused.getsockname()[1]}", timeout="300ms").texts()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"properties": {"no.such": "1"}}, "no.such"), ({"ca_file": "absent.pem"}, "ssl.ca.location")],
)
def test_a_setting_that_the_client_refuses_is_named(broker, options, cause):
    with pytest.raises(SourceError, match=cause):
        Reader(broker.bootstrap, **options).texts()


def test_a_missing_client_names_what_to_install(monkeypatch):
    monkeypatch.setattr(transport, "HAS_CLIENT", False)
    with pytest.raises(SourceError, match=r"install linemon\[kafka\]"):
        Reader("unused").texts()


@pytest.mark.parametrize(
    ("options", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"ca_file": "ca.pem"}, "SSL"),
        ({"sasl_mechanism": "gssapi"}, "SASL_PLAINTEXT"),
        ({"username": "u", "password": "p", "tls": True}, "SASL_SSL"),
    ],
)
def test_the_protocol_follows_from_the_settings(options, protocol):
    assert KafkaOptions(bootstrap="b", topic="t", **options).client_properties("s")["security.protocol"] == protocol
