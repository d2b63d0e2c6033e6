"""Seeded mutations of every kind of input. FUZZ=20 makes twenty times as many, and FUZZ_SEED others."""

import bz2
import gzip
import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import cramjam
import msgspec
import pytest

from collectors.formats.common.timestamps import read_time
from collectors.framing.compression import zstd
from collectors.framing.framer import records_in
from collectors.model.facts import Failure
from collectors.model.format import Framing
from collectors.model.records import SourceError
from collectors.model.times import to_millis
from collectors.registry import BUILT_IN
from collectors.secrets import mask
from collectors.sql.analyse import analyse_script
from collectors.sql.engine import SqlEngine
from collectors.sql.model import Context, Script
from monitor.config import load_config
from monitor.model.cron import checked_cron, next_time
from monitor.model.errors import UsageError
from tests.collectors.test_secrets import SECRETS
from tests.support.mutations import mutated, mutated_text
from tests.support.paths import DATA, ROOT
from tests.support.seeds import SEEDS, as_read, format_of, run
from tests.support.site import Site

SCALE = float(os.environ.get("FUZZ", 1))
CONFIG = """window = "7d"
roots = ["ods.*"]
[store]
url = "sqlite:///linemon.db"
[server]
listen = "127.0.0.1:9750"
[[source]]
name = "log"
type = "query-log"
path = "~/logs/*.csv"
cron = "*/5 1-3 * * mon"
timezone = "Asia/Shanghai"
sample_rate = 0.5
lookback = "1h"
vars = { env = "prod", n = 1 }
[[source]]
name = "hook"
type = "openlineage"
kafka = { bootstrap = "broker:9092", topic = "events" }
envelope = "filebeat"
settle = "5m"
[[route]]
webhook = "https://example.com/hook"
sources = ["log"]
"""


@pytest.fixture
def random():
    return Random(os.environ.get("FUZZ_SEED", ""))


def times(count):
    return range(int(count * SCALE))


def mutated_seed(type_name, random):
    records = list(random.choice(SEEDS[type_name]))
    at = random.randrange(len(records))
    records[at] = records[at][0], as_read(mutated(records[at][1], random))
    return records


def test_every_format_that_reads_text_has_seeds():
    assert set(BUILT_IN) - set(SEEDS) == {"hive-metastore", "delta", "iceberg"}


# A catalog's decoder reads only what its own format wrote.
@pytest.mark.parametrize("type_name", sorted(set(SEEDS) - {"datahub", "marquez"}))
def test_no_record_makes_a_decoder_raise(type_name, random):
    format = format_of(type_name)
    for _ in times(150):
        records = mutated_seed(type_name, random)
        format.reject("\n".join(text for _, text in records))
        facts, _ = run(format, records)
        assert [f.message for f in facts if isinstance(f, Failure) and f.error == "decoder_error"] == [], records


def test_the_store_takes_whatever_the_decoders_give(tmp_path, random):
    sources = []
    for type_name in sorted(set(SEEDS) - {"datahub", "marquez"}):
        format, folder = format_of(type_name), tmp_path / type_name
        folder.mkdir()
        if format.framing is Framing.WHOLE:
            for number in times(1 if format.together else 20):
                for where, text in mutated_seed(type_name, random):
                    (folder / f"{number}{Path(where).name}").write_text(text)
        else:
            records = [*SEEDS[type_name][0], *(one for _ in times(20) for one in mutated_seed(type_name, random))]
            folder /= "records.log"
            folder.write_text("".join(f"{text}\n" for _, text in records))
        sources.append({"name": type_name, "type": type_name, "path": folder})
    site = Site(tmp_path, *sources, window="1000d")
    problems = site.run("collect").err
    assert not re.search(r"\w+Error\b", problems), problems
    assert not [failure for failure in site.json("failures") if failure["error"].startswith(("decoder_error", "crash"))]
    assert len(site.tables()) > 10
    assert [site.run(*command).status for command in (["gaps"], ["report"], ["export", "openlineage"])] == [0, 0, 0]


def test_sql_never_crashes_and_is_answered_alike_from_the_cache(random):
    cases = [
        (path.stem, re.sub(r"(?m)^-- .*\n", "", case.partition("\n")[2]))
        for path in sorted((ROOT / "tests/collectors/sql/cases").glob("*.sql"))
        for case in path.read_text().split("-- case: ")[1:]
    ]

    def another_run(piece):
        if piece[0] == " ":
            return random.choice([" "] * 30 + ["\n", " /* c */ ", " -- c\n"])
        return random.choice([piece[0], "'update x'", "'2026-01-01'"] if piece[0][0] == "'" else [piece[0], "1", "2"])

    with SqlEngine(workers=0) as engine:
        for _ in times(400):
            dialect, sql = random.choice(cases)
            first = as_read(mutated_text(sql, random))
            for text in (first, re.sub(r"'[^'\n]*'|\b\d+\b| ", another_run, first)):
                script = Script(text, Context(dialect))
                statements = engine.analyse(script, lambda _: None).statements
                assert statements == analyse_script(script, lambda _: None), (first, text)
                assert not any(one.error and one.error.error == "crash" for one in statements), text
                msgspec.msgpack.encode(statements)


@pytest.mark.parametrize("framing", [Framing.JSON, Framing.ROWS])
def test_a_damaged_line_of_json_costs_no_neighbour(framing, random):
    lines = [json.dumps({"id": number, "sql": 'SELECT "a", [1]', "tags": [{"k": None}]}) for number in range(5)]
    for _ in times(1000):
        damaged = re.sub(r"[\r\n]", " ", as_read(mutated_text(lines[2], random)))
        body = "\n".join([*lines[:2], damaged, *lines[3:]])
        assert {*lines[:2], *lines[3:]} <= {record.text for record in records_in(body.encode(), framing, "")}, damaged


def test_a_damaged_row_of_csv_costs_no_neighbour(random):
    lines = ["id,user,sql", *(f'{number},etl,"SELECT ""a"", {number} FROM t"' for number in range(5))]
    for _ in times(1000):
        damaged = as_read(mutated_text(lines[3], random))
        found = records_in("\n".join([*lines[:3], damaged, *lines[4:]]).encode(), Framing.ROWS, "")
        assert {*lines[1:3], *lines[4:]} <= {record.text for record in found}, damaged


def test_damaged_compression_gives_records_or_an_error(random):
    text = b"".join(b'{"id": %d}\n' % number for number in range(50))
    snappy, block = bytes(cramjam.snappy.compress_raw(text)), bytes(cramjam.lz4.compress_block(text, store_size=False))
    packed = [
        *(pack(text) for pack in (gzip.compress, bz2.compress, zstd.compress, cramjam.lz4.compress)),
        b"\x82SNAPPY\0" + bytes(8) + len(snappy).to_bytes(4) + snappy,
        b"LZ4Block\x20" + b"".join(size.to_bytes(4, "little") for size in (len(block), len(text), 0)) + block,
        *(path.read_bytes() for path in sorted((DATA / "yarn").glob("*.tfile"))),
    ]
    assert all(records_in(bytes(body), Framing.LINES, "") for body in packed)
    for _ in times(2000):
        body = bytearray(bytes(random.choice(packed)))
        at = random.randrange(len(body))
        body[at : at + random.choice((0, 1, 1, 4, len(body)))] = random.choice(
            (b"", b"\0", b"\xff" * 4, b"\x7f", b"\x88")
        )
        with suppress(SourceError):
            records_in(bytes(body), Framing.LINES, "")


def test_masking_keeps_json_valid_and_ends(random):
    for _ in times(2000):
        text = as_read(mutated_text(random.choice(SECRETS).replace("§", "Hunter2x"), random))
        assert json.loads(mask(json.dumps([text, 1]))) in ([mask(text), 1], [text, 1])


def test_a_config_is_loaded_or_refused_in_words(tmp_path, random):
    path = tmp_path / "linemon.toml"
    path.write_text(CONFIG)
    assert len(load_config(path).sources) == 2
    values = ("[]", "{}", "[[]]", "true", "-1", "nan", "inf", '""', '"\\u0000"', "2026-01-01", '"~nobody-here/x"')
    for _ in times(500):
        lines = CONFIG.splitlines()
        at = random.randrange(len(lines))
        key, equals, value = lines[at].partition(" = ")
        changes = mutated_text(lines[at], random), f'{key} = "{mutated_text(value[1:-1], random)}"'
        lines[at] = random.choice([*changes, key + equals + random.choice(values)])
        path.write_text(as_read("\n".join(lines)))
        with suppress(UsageError):
            load_config(path)


def test_a_time_or_a_schedule_is_read_or_refused(random):
    written = ("2026-12-25T10:00:00+01:00", "Dec 25, 2026 2:00 PM", "25.12.2026 14:00 Europe/Berlin", "1798200000.5")
    for _ in times(500):
        with suppress(ValueError, OverflowError):
            assert isinstance(read_time(as_read(mutated_text(random.choice(written), random)), UTC) or 0, int)
        try:
            schedule = checked_cron(mutated_text(random.choice(("*/5 1-3 1,15 jan-mar 1-5/2", "0 0 * * *")), random))
        except ValueError:
            continue
        assert next_time(schedule, UTC, to_millis(datetime(2026, 12, 25, tzinfo=UTC)))
