"""Inputs that once made a decoder raise, run away or grow without bound.

The long ones are of a size at which a cost of the length squared would not end.
"""

import io
import json

import pytest

from collectors.formats.common import json_documents
from collectors.formats.dbt import runs
from collectors.formats.sql_files.repository import MAX_PROGRAM_CHARACTERS
from collectors.framing.compression import zstd
from collectors.framing.content import Content
from collectors.framing.framer import records_in
from collectors.model.facts import Inventory
from collectors.model.format import Framing
from collectors.model.times import parse_time
from tests.support.decoding import errors
from tests.support.seeds import SEEDS, format_of, run

LONG = 1_000_000
DIGITS = "9" * 5000
FLINK = "2026-01-01 00:00:00,000 INFO  org.apache.flink.X [] - "
DRIVER = "26/12/25 05:11:10 INFO Hive: "
DBT = "10:00:00.000000 [debug] [Thread-1 ]: "


def read(type_name, *texts, where="file"):
    return run(format_of(type_name), [(f"{where}:{line}", text) for line, text in enumerate(texts, 1)])


def repeated(text):
    return text * (LONG // len(text))


FINDS = {
    "no such minute": ("flink-log", "2026-01-01 00:61:00,000 INFO X - Submitting job x", ["invalid_time"]),
    "many submissions": ("flink-log", FLINK + repeated("Submitting job 'a' "), ["cut_off"]),
    "many partitions": ("flink-log", FLINK + repeated("Partition {a=b} of table "), ["cut_off"]),
    "a long count": ("yarn-log", f"{DRIVER}Loaded {DIGITS} partitions", []),
    "a long length": ("yarn-log", f"LogLength:{DIGITS}", []),
    "many specs": ("yarn-log", f"{DRIVER}New loading path = {repeated('a with partSpec {')}", ["truncated"]),
    "no such hour": ("dbt-runs", "29:00:00.000000 [debug] [Thread-1 ]: x", []),
    "another script's digit": ("dbt-runs", "10:00:00.٣ [debug] [Thread-1 ]: x", []),
    "a long word": ("dbt-runs", f"{DBT}1 of 1 OK {repeated('a')}", []),
    "many headings": ("spline", repeated("ExecutionPlan (apiVersion: "), ["invalid_json"]),
    "half a character": ("query-log", '{"sql": "select \\ud83d"}', []),
}


@pytest.mark.parametrize(("type_name", "text", "expected"), FINDS.values(), ids=FINDS)
def test_an_odd_record_is_skipped_read_or_refused_by_name(type_name, text, expected):
    assert errors(read(type_name, text)[0]) == expected


def test_a_dbt_log_whose_header_has_no_real_day_is_dated_by_its_scratch_tables():
    _, *lines = (text for _, text in SEEDS["dbt-runs"][0])
    facts, _ = read("dbt-runs", f"{'=' * 30} 2026-02-30 23:59:58.000000 | run-1 {'=' * 30}", *lines)
    assert errors(facts) == []
    assert [fact.ended_at for fact in facts] == [parse_time("2026-01-02T00:00:01")]


def test_a_long_chain_of_operators_is_read():
    chain = " -> ".join(f"Calc[{number}]" for number in range(100_000))
    submitted = f"{FLINK}Submitting job 'j' ({'a' * 32})."
    _, states = read("flink-log", submitted, f"{FLINK}{chain} (1/1) (b) switched from CREATED to DEPLOYING.")
    assert states[-1][0].count('"Calc"') == 100_000


def test_a_figure_that_no_column_could_hold_is_unknown():
    facts, _ = read("information-schema", f"table_name,row_count,bytes\nt,{'9' * 20},{DIGITS}\n")
    assert [(type(fact), fact.contents.rows, fact.contents.size) for fact in facts] == [(Inventory, None, None)]


def test_blank_lines_in_a_plan_and_closing_braces_in_a_body_are_passed_quickly():
    plan = "== Physical Plan ==" + repeated("\n")
    start = {"Event": "SparkListenerSQLExecutionStart", "executionId": 1, "time": 1, "physicalPlanDescription": plan}
    assert "decoder_error" not in errors(read("spark-event-log", json.dumps(start))[0])
    assert len(records_in(("}" + " " * 50 + "\n").encode() * 50_000, Framing.JSON, "")) == 50_000


def test_a_piece_that_expands_greatly_is_read_in_small_steps():
    content = Content(io.BytesIO(zstd.compress(b"a" * 2**26)))
    assert sum(iter(lambda: len(content.read(4096)), 0)) == 2**26


def test_a_program_past_the_limit_is_not_parsed():
    text = 'spark.sql("INSERT INTO t SELECT 1")\n'.ljust(MAX_PROGRAM_CHARACTERS + 1, "#")
    assert errors(run(format_of("sql"), [("job.py", text)])[0]) == ["too_large"]


def test_a_json_file_past_the_limit_fails_once_and_is_not_held(monkeypatch):
    monkeypatch.setattr(json_documents, "MAX_RECORD_SIZE", 100)
    facts, states = read("flink-log", "{", *['"a": "bcdef",'] * 200, "}")
    assert errors(facts) == ["too_large"]
    assert max(len(state) for state, _ in states) < 400


def test_a_statement_that_never_ends_is_not_held_whole(monkeypatch):
    monkeypatch.setattr(runs, "MAX_STATEMENT_CHARACTERS", 100)
    _, states = read("dbt-runs", f"{DBT}On model.a.b: select", *["a, b, c,"] * 500)
    assert max(len(state) for state, _ in states) < 600
