"""`linemon db copy` and `linemon db backup`."""

import itertools
import shutil
import sqlite3
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest
from sqlalchemy import select

from monitor.model.errors import StoreError
from monitor.store import Store, copying, raw, rows, schema
from monitor.store.bulk import Bulk
from monitor.store.migrations import whole_metadata
from tests.stores.sample import NOW, WAITING, opened
from tests.support.serving import ANY_PORT, HOOK, eventually, fresh_event, leads, post, running
from tests.support.site import Site, linemon

pytestmark = pytest.mark.one_store


def contents(url):
    with Store(url) as store, store.read() as db:
        return {name: sorted(map(repr, db.execute(select(table)))) for name, table in whole_metadata().tables.items()}


def refused(ran, status=1):
    assert (ran.status, ran.err.count("\n")) == (status, 1), ran.err
    return ran.err


def test_a_round_trip_changes_no_row_and_no_answer(sample, made, postgres_url, tmp_path):
    stored = contents(sample.url)
    for url in (postgres_url, f"sqlite:///{tmp_path}/back.db"):
        said = sample.must("db", "copy", url)
        assert f"Copied {sum(map(len, stored.values())):,} rows" in said
        assert "set url under [store]" in said
        assert postgres_url.split(":")[2].partition("@")[0] not in said
        assert contents(url) == stored
        assert sample.use_store(url).answers() == made[1]
        stored = contents(url)


def test_collection_goes_on_in_the_copy_as_in_the_original(sample, made, target, tmp_path):
    def goes_on(site):
        site.log(NOW + 0.5, "INSERT INTO ads.new SELECT * FROM dws.sales")
        return site.at(NOW + 1).collect().collect("--reread").answers()

    original = opened(shutil.copytree(sample.folder, tmp_path / "original"))
    sample.must("db", "copy", target)
    answers = goes_on(sample.use_store(target))
    assert answers == goes_on(original)
    assert {WAITING, "ads.new"} <= sample.tables().keys()


def test_an_id_whose_row_is_gone_is_not_given_out_again(sample, postgres_url, tmp_path):
    """Old runs still point at the raw blocks that have expired."""

    def add_and_expire():
        with Store(sample.url) as store, store.write() as db:
            ((block, _),) = raw.save(db, [raw.RawRecord("here", "text")], 0)
        sample.execute("DELETE FROM raw_blocks")
        return block

    given = [add_and_expire()]
    for url in (postgres_url, f"sqlite:///{tmp_path}/back.db"):
        sample.must("db", "copy", url)
        sample.use_store(url)
        given.append(add_and_expire())
    assert given == [given[0], given[0] + 1, given[0] + 2]


def test_a_target_that_holds_data_is_left_as_it_is(sample, target):
    sample.must("db", "copy", target)
    before = contents(target)
    assert "already holds data" in refused(sample.run("db", "copy", target))
    assert contents(target) == before


def test_a_target_that_was_only_looked_at_is_empty_enough(sample, made, target):
    origin = sample.url
    assert sample.use_store(target).tables() == {}
    assert "Start linemon again" in sample.must("db", "copy", "--from", origin)
    assert sample.answers() == made[1]


def test_a_copy_that_was_cut_off_is_no_store_and_can_be_repeated(sample, made, target):
    def cut_off(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    origin = sample.url
    with Store(origin) as old, Store(target, prepare=False) as new, pytest.raises(KeyboardInterrupt):
        copying.move(old, new, cut_off)
    sample.use_store(target)
    for command in (["status"], ["collect"], ["db", "backup", sample.folder / "backup.db"]):
        assert "was cut off" in refused(sample.run(*command))
    sample.must("db", "copy", "--from", origin)
    assert sample.answers() == made[1]


def test_a_copy_that_lacks_a_row_is_not_finished(sample, target, monkeypatch):
    insert = Bulk.insert
    monkeypatch.setattr(Bulk, "insert", lambda self, table, batch: insert(self, table, batch[table is schema.runs :]))
    assert "rows of runs" in refused(sample.run("db", "copy", target))
    assert "was cut off" in refused(sample.use_store(target).run("status"))


def test_nothing_can_be_added_to_a_store_while_it_is_moved(sample, target, tmp_path):
    def try_to_write(done, total):
        if done == total:
            with pytest.raises(StoreError, match="locked"), other.impatient(0).write():
                pass
            tried.append(done)

    tried = []
    sample.must("db", "copy", target)
    with Store(target) as old, Store(target) as other, Store(f"sqlite:///{tmp_path}/new.db", prepare=False) as new:
        assert [copying.move(old, new, try_to_write)] == tried


def test_large_rows_pass_through_a_few_at_a_time(sample, postgres_url, tmp_path):
    with Store(sample.url) as store, store.write() as db:
        body = Random(1).randbytes(2**20)
        rows.insert(db, schema.raw_blocks, [{"stored_at": 0, "body": body}] * 60)
    for url in (postgres_url, f"sqlite:///{tmp_path}/back.db"):
        Store(url).close()
        tracemalloc.start()
        try:
            sample.must("db", "copy", url)
            assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
        finally:
            tracemalloc.stop()
        sample.use_store(url)


def test_a_store_is_not_copied_onto_itself_under_another_url(sample, target):
    sample.must("db", "copy", target)
    other = target.replace("postgresql://", "postgres://").replace("/target.db", "/site/../target.db")
    assert "is the store that is to be copied" in refused(sample.use_store(target).run("db", "copy", other), 2)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "name where to copy"),
        (["new.db"], 2, "URL: not a database URL"),
        (["sqlite:///no/folder/new.db"], 1, "new.db: unable to open database file"),
        (["sqlite:///linemon.toml"], 1, "linemon.toml: file is not a database"),
        (["sqlite:///metastore.db"], 1, "metastore.db is not a linemon store"),
        (["--from", "sqlite:///typo.db", "sqlite:///new.db"], 2, "there is no store at"),
        (["--from", "sqlite:///metastore.db", "sqlite:///new.db"], 1, "metastore.db is not a linemon store"),
    ],
)
def test_a_wrong_copy_gets_one_line_and_changes_no_file(sample, monkeypatch, arguments, status, message):
    def files():
        return {path.name: path.read_bytes() for path in sample.folder.glob("[!.]*.*")}

    monkeypatch.chdir(sample.folder)
    before = files()
    assert message in refused(sample.run("db", "copy", *arguments), status)
    assert files() == before


def test_a_backup_can_be_opened_or_copied_back_without_a_config(sample, made, target, tmp_path):
    sample.must("db", "copy", target)
    file = tmp_path / "backups" / "a b.db"
    file.parent.mkdir()
    sample.use_store(target).must("db", "backup", file)
    as_written = file.read_bytes()
    assert linemon("db", "copy", "--from", f"sqlite:///{file}", f"sqlite:///{tmp_path}/restored.db").status == 0
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], as_written)
    for url in (f"sqlite:///{file}", f"sqlite:///{tmp_path}/restored.db"):
        assert sample.use_store(url).answers() == made[1]


def test_a_backup_replaces_a_file_only_when_told_to_and_when_it_is_whole(sample, tmp_path, monkeypatch):
    file = tmp_path / "100%41?.db"
    file.write_text("last night's")
    assert "--force" in refused(sample.run("db", "backup", file), 2)
    with monkeypatch.context() as patch:
        patch.setattr(Bulk, "insert", lambda *_: None)
        refused(sample.run("db", "backup", file, "--force"))
    assert (file.read_text(), sorted(tmp_path.iterdir())) == ("last night's", [file, sample.folder])
    sample.must("db", "backup", file, "--force")
    assert contents(f"sqlite:///{file.rename(tmp_path / 'plain.db')}") == contents(sample.url)


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("linemon.db", 2, "is the store itself"), ("sql", 2, "is a folder"), ("no/b.db", 1, "No such file or directory")],
)
def test_a_backup_to_a_wrong_place_gets_one_line(sample, name, status, message):
    assert message in refused(sample.run("db", "backup", sample.folder / name, "--force"), status)


def test_a_backup_does_not_replace_a_store_that_is_open(sample, tmp_path):
    with Store(f"sqlite:///{tmp_path}/other.db") as other, other.write():
        assert "is in use" in refused(sample.run("db", "backup", other.file, "--force"), 2)


def test_under_load_a_move_is_refused_and_a_backup_holds_all_that_was_acknowledged(tmp_path, empty_store):
    site = Site(tmp_path / "live", HOOK, now=None, server=ANY_PORT, store=empty_store)
    numbers, acknowledged, enough = itertools.count(), [], threading.Event()

    def send():
        while not enough.is_set():
            table = f"dw.t{next(numbers)}"
            assert post(process, fresh_event(table)).status_code == 200
            acknowledged.append(table)

    backups = {}
    with running(site) as process, ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(send) for _ in range(3)]
        try:
            for least in (20, 40, 60):
                eventually(lambda least=least: leads(process) and len(acknowledged) > least)
                file = tmp_path / f"{least}.db"
                backups[file] = set(acknowledged)
                assert site.run("db", "backup", file).status == 0
            assert "is in use" in refused(site.run("db", "copy", f"sqlite:///{tmp_path}/moved.db"))
        finally:
            enough.set()
    assert [sender.exception() for sender in senders] == [None] * 3
    for file, tables in backups.items():
        with closing(sqlite3.connect(file)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        restored = Site(tmp_path / file.stem, HOOK, now=None, store={"url": f"sqlite:///{file}"}).collect()
        found = {name: table for name, table in restored.tables().items() if name != "ods.a"}
        status = restored.json("status")
        assert tables <= found.keys()
        assert {table["methods"]["hook"]["runs"] for table in found.values()} == {1}
        assert status["sources"][0]["records"] == status["coverage"]["tables"]["total"] == len(found)
