import json
import random
from itertools import accumulate, zip_longest

import msgspec
import pytest

from collectors.envelopes import ordering, wrap, wrapper
from collectors.envelopes.shippers import flume_avro_as_json
from collectors.formats.hive.lineage_hook import HiveLineage
from collectors.formats.hive.server_log import HiveServer2Log
from collectors.formats.spark.kyuubi import Kyuubi
from collectors.model.facts import Skip
from collectors.model.format import NoOptions, Settings
from collectors.model.records import Record
from monitor.store import schema
from tests.collectors.formats.spark.test_kyuubi import event as kyuubi_event
from tests.support.decoding import errors, observations
from tests.support.kafka import cluster as kafka  # noqa: F401
from tests.support.serving import stored
from tests.support.site import Site


def statement(number, table="t"):
    prefix = f"2026-12-25T10:00:0{number},000  INFO [main] ql.Driver:"
    return [
        f"{prefix} Compiling command(queryId=q{number}): insert into {table}",
        "",
        "  select 'é'",
        ", b from s",
        f"{prefix} Executing command(queryId=q{number}): insert into {table}",
        f"{prefix} Completed executing command(queryId=q{number}); Time taken: 1 seconds",
    ]


def sql_of(table="t"):
    return f"insert into {table}\n\n  select 'é'\n, b from s"


def beats(lines, host="hs1", path="/var/log/hive.log", start=0, at="2026-12-25T10:00:00.000Z"):
    offsets = accumulate((len(line.encode()) + 1 for line in lines), initial=start)
    return [
        {"@timestamp": at, "message": line, "host": {"name": host}, "log": {"offset": offset, "file": {"path": path}}}
        for line, offset in zip(lines, offsets, strict=False)
    ]


def unwrap(records, shipper="filebeat", inner=HiveServer2Log, pauses=False):
    """The state is stored and loaded again after each record."""
    format = wrap(inner(Settings(), NoOptions()), shipper)
    stored, facts = b"{}", []
    for number, record in enumerate(records, 1):
        state = msgspec.json.decode(stored, type=format.state_type)
        facts += format.decode(Record(record if isinstance(record, str) else json.dumps(record), f"x:{number}"), state)
        if pauses or number == len(records):
            facts += format.pause(state)
        stored = msgspec.json.encode(state)
    return facts


def statements(facts):
    assert errors(facts) == []
    return [run.sql.text for run in observations(facts)]


@pytest.mark.parametrize("pauses", [False, True])
def test_interleaved_hosts_and_files_are_kept_apart(pauses):
    logs = [beats(statement(1, "a")), beats(statement(1, "b"), host="hs2"), beats(statement(1, "c"), path="/other")]
    facts = unwrap([record for turn in zip_longest(*logs) for record in turn], pauses=pauses)
    assert statements(facts) == [sql_of("a"), sql_of("b"), sql_of("c")]
    runs = observations(facts)
    assert [run.producer for run in runs] == ["hs1", "hs2", "hs1"]
    assert len({run.sql.session for run in runs}) == 3
    assert runs[1].where == "hs2:/var/log/hive.log@0"


def test_redelivered_records_are_dropped_and_counted():
    records = beats(statement(1))
    facts = unwrap([*records[:4], *records, *records[2:]])
    assert statements(facts) == [sql_of()]
    assert facts.count(Skip("record that the shipper sent twice")) == 8


def test_a_redelivery_is_known_even_if_the_first_line_comes_late():
    records = beats(statement(1))
    assert statements(unwrap([*records[3:], records[0], *records[3:], *records[1:3]])) == [sql_of()]


@pytest.mark.parametrize("start", [0, 100])
def test_a_rotated_log_may_repeat_its_offsets_and_lines(start):
    old, new = beats(statement(1), start=start), beats(statement(2), at="2026-12-25T10:00:09.000Z")
    assert statements(unwrap([*old, *new])) == [sql_of()] * 2


@pytest.mark.parametrize("seed", range(5))
def test_lines_that_overtook_others_are_put_back_in_order(seed):
    records = beats([*statement(1, "a"), *statement(2, "b")], start=seed % 2 * 500)
    random.Random(seed).shuffle(records)
    assert statements(unwrap(records)) == [sql_of("a"), sql_of("b")]


def test_a_line_that_comes_a_pass_late_is_a_failure_and_joins_no_other_statement():
    records = beats([*statement(1, "a"), *statement(2, "b")])
    facts = unwrap([*records[:2], *records[4:8], *records[2:4], *records[8:]], pauses=True)
    assert errors(facts) == ["late_line"] * 2
    assert observations(facts)[1].sql.text == sql_of("b")


def test_a_whole_statement_that_comes_a_pass_late_is_read():
    records = beats([*statement(1, "a"), *statement(2, "b"), *statement(3, "c")])
    facts = unwrap([*records[:6], *records[12:], *records[6:12]], pauses=True)
    assert statements(facts) == [sql_of("a"), sql_of("c"), sql_of("b")]


def test_a_multiline_record_is_read_line_by_line():
    lines = statement(1)
    assert statements(unwrap(beats(["\n".join(lines[:4]), *lines[4:]]))) == [sql_of()]


@pytest.mark.parametrize(
    "spell",
    [
        lambda line: {"message": line, "beat": {"hostname": "hs1"}, "source": "/l"},
        lambda line: {"message": line, "host": "hs1", "path": "/l", "@version": "1"},
        lambda line: {"message": line, "host.name": "hs1"},
        lambda line: {"message": json.dumps({"@metadata": {"beat": "filebeat"}, "message": line, "host": "hs1"})},
    ],
)
def test_older_and_nested_records_are_read(spell):
    (run,) = observations(unwrap([spell(line) for line in statement(1)], "logstash"))
    assert (run.producer, run.sql.text) == ("hs1", sql_of())


def test_half_a_surrogate_pair_does_not_stop_the_stream():
    records = [{"message": line.replace("é", "\ud83d"), "host": "\ud83d"} for line in statement(1)]
    assert statements(unwrap(records)) == [sql_of().replace("é", "\ufffd")]


@pytest.mark.parametrize("as_csv", [False, True])
def test_a_failure_is_retried_without_its_envelope_and_keeps_its_host(tmp_path, as_csv):
    row = {"end_time": "01/12/2026 10:00", "sql": "INSERT INTO dw.t SELECT a FROM ods.s"}
    lines = [f"{','.join(row)}\n{','.join(row.values())}"] if as_csv else [json.dumps(row)]
    (tmp_path / "shipped.json").write_text("".join(f"{json.dumps(record)}\n" for record in beats(lines)))
    source = {"name": "log", "type": "query-log", "path": "shipped.json", "envelope": "filebeat"}
    site = Site(tmp_path, source, now="2026-12-02T00:00:00Z").collect()
    assert [failure["error"][:12] for failure in site.json("failures")] == ["invalid_time"]
    site.configure(source | {"time_format": "%d/%m/%Y %H:%M"})
    assert site.run("failures", "retry").status == 0
    assert (site.json("failures"), site.tables()["dw.t"]["upstreams"]) == ([], ["ods.s"])
    assert [actor.producer for actor in stored(site, schema.actors)] == ["hs1"]


def test_an_offset_that_is_no_number_is_taken_for_none():
    records = [{"message": line, "offset": True} for line in statement(1)]
    assert statements(unwrap(records)) == [sql_of()]


def test_a_json_format_can_be_wrapped():
    assert len(observations(unwrap(beats([kyuubi_event()]), inner=Kyuubi))) == 1


@pytest.mark.parametrize(
    ("record", "error"),
    [
        ({"message": statement(1)[0], "log": {"flags": ["multiline", "truncated"]}}, "cut_record"),
        ('{"message": "cut', "invalid_envelope"),
        ("2026-12-25T10:00:00Z hs1 the plain codec", "invalid_envelope"),
        ({"json": {"parsed": True}}, "invalid_envelope"),
    ],
)
def test_a_bad_record_is_a_failure(record, error):
    assert errors(unwrap([record])) == [error]


def test_the_state_stays_bounded(monkeypatch):
    monkeypatch.setattr(wrapper, "MOST_FILES", 3)
    monkeypatch.setattr(wrapper, "MOST_HELD_CHARACTERS", 100)
    monkeypatch.setattr(ordering, "MOST_REMEMBERED", 10)
    format = wrap(HiveServer2Log(Settings(), NoOptions()), "filebeat")
    state, facts = format.state_type(), []
    for record in (record for host in range(50) for record in beats(statement(1), f"h{host}", start=9)):
        facts += format.decode(Record(json.dumps(record), "x"), state)
    assert (len(state.files), len(state.recent.keys) <= 11, state.held <= 100) == (3, True, True)
    assert len(observations([*facts, *format.pause(state)])) == 50


def test_flume_events_are_read_bare_or_as_json():
    events = [{"headers": {"host": "hs1"}, "body": line} for line in statement(1)]
    for records in (statement(1), events, [events]):
        assert statements(unwrap(records, "flume")) == [sql_of()]


WIDE = json.dumps({"version": "1.0", "queryText": "select " + "a, " * 1500, "edges": [], "vertices": []})


def test_a_line_that_flume_cut_is_joined_again():
    facts = unwrap([WIDE[:2048], WIDE[2048:4096], WIDE[4096:]], "flume", HiveLineage)
    assert [run.raw for run in facts] == [WIDE]


@pytest.mark.parametrize("following", [[], [WIDE], ['{"version":"1.0","edges":[],"vertices":[]}']])
def test_a_cut_line_whose_rest_is_lost_is_a_failure_and_spares_the_next(following):
    facts = unwrap([WIDE[:2048], *following], "flume", HiveLineage)
    assert (errors(facts), len(observations(facts))) == (["cut_record"], len(following))


def avro(body):
    """With the header host=hs1."""
    size = len(body.encode()) * 2
    return b"\x02\x08host\x06hs1\x00" + bytes([size] if size < 128 else [size % 128 + 128, size // 128]) + body.encode()


@pytest.mark.parametrize("data", [b"", b"2026-12-25 INFO text", avro("text")[:-1], avro("text") + b"x", b"\xff" * 20])
def test_other_bytes_are_not_taken_for_avro(data):
    assert flume_avro_as_json(data, "utf-8") is None


def test_flume_avro_events_come_through_kafka(kafka, tmp_path):  # noqa: F811
    kafka.send("logs", *map(avro, statement(1)))
    site = Site(tmp_path, kafka.source("hiveserver2-log", "logs", envelope="flume")).collect()
    assert site.tables()["default.t"]["upstreams"] == ["default.s"]


@pytest.mark.parametrize(
    ("capture", "type"),
    [("hive*/log", "hiveserver2-log"), ("hive*/hook", "hive-lineage"), ("spark-3*/log", "spark-event-log")],
)
def test_a_capture_scattered_over_partitions_reads_as_its_files_do(captures, kafka, tmp_path, capture, type):  # noqa: F811
    folder = min(captures.glob(capture))
    direct = Site(tmp_path / "direct", {"name": "logs", "type": type, "path": folder}).collect()
    files = [path for path in folder.rglob("*") if path.is_file()]
    records = [r for path in files for r in beats(path.read_text().removesuffix("\n").split("\n"), path=path.name)]
    for partition in range(4):
        kafka.send("logs", *records[partition::4], *records[-20:], partition=partition)
    shipped = Site(tmp_path / "shipped", kafka.source(type, "logs", envelope="filebeat")).collect()
    assert shipped.tables() == direct.tables() != {}
    assert len(shipped.json("failures")) == len(direct.json("failures"))
