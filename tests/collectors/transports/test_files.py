import bz2
import gzip
import lzma
import sqlite3
import subprocess
import sys
from contextlib import closing

import cramjam
import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.framing.compression import zstd
from collectors.model.facts import Method
from collectors.model.format import Framing
from collectors.model.records import SourceError
from collectors.transports.files import reading
from collectors.transports.files.listing import FileListing
from tests.support.following import age, append, follow


def rename(log):
    log.rename(f"{log}.1")


def copy_and_truncate(log):
    log.with_name(f"{log.name}.1").write_bytes(log.read_bytes())
    log.write_bytes(b"")


def compress(log):
    log.with_name(f"{log.name}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.log"


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
@pytest.mark.parametrize("path", ["app.log", "*.log", ""])
def test_rotation_loses_and_repeats_nothing(log, rotate, path):
    append(log, "one\n")
    source = follow(log.parent / path)
    assert source.texts() == ["one"]
    append(log, "two\n")
    rotate(log)
    append(log, "three\n")
    assert source.texts() == ["two", "three"]
    assert {chunk.stream for chunk in source.chunks} == {"app.log"}
    assert source.texts() == []


def test_a_log_rotated_twice_is_read_in_order_though_passes_are_interrupted(log):
    append(log, "one\n")
    age(log, 300)
    source = follow(log)
    source.texts()
    for line, suffix, seconds in (("two", 2, 200), ("three", 1, 100)):
        append(log, f"{line}\n")
        age(log, seconds)
        log.rename(f"{log}.{suffix}")
    append(log, "four\n")
    assert [text for _ in range(6) for text in source.texts(stop_after=1)] == ["two", "three", "four"]


def test_a_replaced_file_is_read_from_its_start(log):
    append(log, "one\ntwo\n")
    source = follow(log)
    source.texts()
    log.write_text("one\n2wo\nthree\n")
    assert source.texts() == ["one", "2wo", "three"]


def test_files_that_begin_alike_are_each_read_whole(tmp_path):
    append(tmp_path / "a", "same\n")
    source = follow(tmp_path)
    source.texts()
    append(tmp_path / "b", "same\nmore\n")
    assert source.texts() == ["same", "more"]


def test_a_file_goes_on_when_it_is_no_longer_in_progress(tmp_path):
    append(tmp_path / "app.inprogress", '{"a":1}\n{"a"')
    source = follow(tmp_path, Framing.JSON)
    assert source.texts() == ['{"a":1}']
    append((tmp_path / "app.inprogress").rename(tmp_path / "app"), ":2}")
    assert [(record.text, record.where) for record in source.records()] == [('{"a":2}', "app:2")]


def test_an_unfinished_tail_shows_in_the_end_and_again_once_completed(log):
    append(log, '{"a":')
    source = follow(log, Framing.JSON)
    assert source.texts() == []
    age(log)
    assert [source.texts(), source.texts()] == [['{"a":'], []]
    append(log, "1}\n")
    assert source.texts() == ['{"a":1}']


def test_an_export_without_its_last_newline_is_read_at_once_and_only_once(log):
    append(log, "id,sql\n1,select 1")
    source = follow(log, Framing.ROWS)
    assert source.texts() == ["1,select 1"]
    append(log, "\n2,sel")
    assert source.texts() == []


@pytest.mark.parametrize(
    ("framing", "opening", "records"),
    [
        (Framing.LINES, "", ["één", "", "two"]),
        (Framing.JSON, "", ['{"a": "}\\""}', '{\n  "b": [\n    {"c": 1}\n  ]\n}', '{"d": true}']),
        (Framing.ROWS, 'id,sql\n0,"a"\n', ['1,"x\n""y"",z"', '2,"w"']),
    ],
)
@given(data=st.data())
def test_it_does_not_matter_where_a_writer_pauses(tmp_path_factory, framing, opening, records, data):
    log = tmp_path_factory.mktemp("pauses") / "log"
    append(log, opening)
    source = follow(log, framing)
    source.texts()
    body = "".join(f"{record}\n" for record in records).encode()
    cuts = sorted(data.draw(st.sets(st.integers(0, len(body)), max_size=4)))
    seen = []
    for start, stop in zip([0, *cuts], [*cuts, len(body)], strict=True):
        append(log, body[start:stop])
        seen += source.texts()
    # A row that pauses between two doubled quotes looks whole, so is sent early as well.
    assert [text for text in seen if not (text.startswith('1,"x') and text not in records)] == records


def snappy_java(data):
    block = bytes(cramjam.snappy.compress_raw(data))
    return b"\x82SNAPPY\0" + bytes(8) + len(block).to_bytes(4, "big") + block


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, cramjam.lz4.compress, snappy_java]
)
def test_compressed_frames_are_read_as_they_are_completed(log, pack):
    lines = [f"line {number}" for number in range(40_000)]
    first, second = (bytes(pack("\n".join([*part, ""]).encode())) for part in (lines[:9], lines[9:]))
    append(log, first + second[:-30])
    source = follow(log)
    seen = source.texts()
    assert seen[:9] == lines[:9]
    assert not source.problems
    append(log, second[-30:])
    assert seen + source.texts() == lines


def test_sparks_lz4_is_read(captures):
    texts = follow(captures / "spark-3.5/extra/lz4", Framing.JSON).texts()
    assert "SparkListenerLogStart" in texts[0]
    assert "SparkListenerApplicationEnd" in texts[-1]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bytes(range(256)), "binary"),
        (b"\x89LZO\0..", "lzo"),
        (b"other\n", "not ours"),
        (b"\x1f\x8bxxxxxxxxxx", "damaged"),
    ],
)
def test_a_bad_file_is_a_problem_each_pass_and_the_others_go_on(tmp_path, data, cause):
    append(tmp_path / "bad", data)
    append(tmp_path / "good", "ours\n")
    source = follow(tmp_path, reject=lambda _, head: None if "ours" in head else "not ours")
    for expected in (["ours"], []):
        assert source.texts() == expected
        [problem] = source.problems
        assert str(tmp_path / "bad") in problem
        assert cause in problem


def test_an_overlong_record_is_a_problem_and_its_neighbours_are_read(log, monkeypatch):
    monkeypatch.setattr(reading, "MAX_RECORD_SIZE", 100_000)
    append(log, f"one\n{'x' * 300_000}\nthree\n")
    source = follow(log)
    assert [record.where for record in source.records()] == ["app.log:1", "app.log:3"]
    assert "line 2 is longer" in source.problems[0]


def test_an_unchanged_file_is_not_opened(log, monkeypatch):
    append(log, "one\n")
    source = follow(log)
    source.texts()
    monkeypatch.delattr(FileListing, "open")
    assert source.texts() == []


def test_a_vanished_file_is_forgotten(log):
    append(log, "one\n")
    source = follow(log.parent)
    source.texts()
    log.unlink()
    source.texts()
    assert [(chunk.stream, chunk.gone) for chunk in source.chunks] == [("app.log", True)]
    assert source.cursors == {}


def test_a_missing_path_is_an_error_but_an_empty_folder_is_not(tmp_path):
    for scratch in (".hidden", "a.tmp", "a.crc"):
        append(tmp_path / scratch, "no\n")
    assert follow(tmp_path).texts() == follow(tmp_path / "*.log").texts() == []
    for path in ("nowhere", "nowhere/*.log"):
        with pytest.raises(SourceError, match=r"nowhere.* does not exist"):
            follow(tmp_path / path).texts()


def test_an_fsspec_url_resumes(tmp_path):
    source = follow(f"memory://{tmp_path.name}")
    for data, expected in ((b"one\n", ["one"]), (b"one\ntwo\n", ["two"])):
        fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/app.log", data)
        assert source.texts() == expected


def test_an_inventory_is_read_whole_on_every_pass(log):
    append(log, "one\ntwo")
    source = follow(log, method=Method.INVENTORY)
    assert source.texts() == source.texts() == ["one", "two"]


def test_whole_files_are_sent_when_they_change_with_their_commit(tmp_path):
    (tmp_path / "sql/node_modules").mkdir(parents=True)
    for name in ("a.sql", "b.sql", "node_modules/c.sql"):
        append(tmp_path / "sql" / name, "select 1")
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in ("init -q", "add .", "commit -qm one"):
        subprocess.run(git + command.split(), check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:12]
    source = follow(tmp_path / "sql", Framing.WHOLE)
    source.texts()
    assert [(chunk.stream, chunk.revision) for chunk in source.chunks] == [
        ("a.sql", commit),
        ("b.sql", commit),
    ]
    assert source.texts() == []
    append(tmp_path / "sql/a.sql", "0")
    (tmp_path / "sql/b.sql").unlink()
    assert source.texts() == ["select 10"]
    assert [(chunk.gone, chunk.revision) for chunk in source.chunks] == [
        (True, ""),
        (False, f"{commit}+uncommitted"),
    ]


def test_files_taken_together_all_come_when_one_changes(tmp_path):
    append(tmp_path / "a", "1")
    source = follow(tmp_path, Framing.WHOLE, together=True)
    source.texts()
    append(tmp_path / "b", bytes(range(256)))
    assert [(record.text, record.row) for record in source.records()] == [
        ("1", None),
        ("", {"skipped": "binary file"}),
    ]
    assert len(source.chunks) == 1


@pytest.mark.parametrize("path", ["app.log", "*", ""])
def test_a_store_beside_the_log_keeps_its_locks(tmp_path, log, path):
    database = tmp_path / "linemon.db"
    with closing(sqlite3.connect(database, isolation_level=None)) as store:
        store.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a)")
        source = follow(tmp_path / path)
        append(log, "a\n")
        assert source.texts() == ["a"]
        rename(log)
        append(log, "b\n")
        assert source.texts() == ["b"]
        # A process that finds no other's lock deletes the write-ahead log when it closes.
        visit = f"import sqlite3; c = sqlite3.connect({str(database)!r}); c.execute('SELECT * FROM t'); c.close()"
        subprocess.run([sys.executable, "-c", visit], check=True)
        assert (tmp_path / "linemon.db-wal").exists()
