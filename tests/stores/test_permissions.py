"""Who may read a SQLite store's files."""

import os

import pytest

from monitor.store import Store, rows
from monitor.store.copying import back_up, move
from monitor.store.lock import LeaderLock, source_lock

pytestmark = pytest.mark.one_store


@pytest.fixture(params=[0o000, 0o022, 0o077])
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


def modes(folder):
    return {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}


def modes_in_use(file):
    with Store(f"sqlite:///{file}") as store, LeaderLock(store) as lock, source_lock(store, 1, lambda: True):
        assert lock.acquire()
        with store.write() as db:
            rows.set_mark(db, "any", 1)
        return modes(file.parent)


@pytest.mark.parametrize("mode", [None, 0o660], ids=["new", "shared"])
def test_a_new_store_is_private_and_side_files_get_the_mode_of_the_store(tmp_path, umask, mode):
    if mode:
        Store(f"sqlite:///{tmp_path}/l.db").close()
        (tmp_path / "l.db").chmod(mode)
    names = ["l.db", "l.db-wal", "l.db-shm", ".l.db.leader.lock", ".l.db.source-1.lock"]
    assert modes_in_use(tmp_path / "l.db") == dict.fromkeys(names, mode or 0o600)


def test_a_store_behind_a_link_is_private(tmp_path, umask):
    (tmp_path / "link.db").symlink_to("real.db")
    assert set(modes_in_use(tmp_path / "link.db").values()) == {0o600}


def test_copies_of_a_shared_store_are_private_from_their_first_byte(tmp_path, umask):
    def look(*_):
        seen.update(modes(copies))

    seen, copies = {}, tmp_path / "copies"
    copies.mkdir()
    with Store(f"sqlite:///{tmp_path}/l.db") as store, Store(f"sqlite:///{copies}/copy.db", prepare=False) as target:
        store.file.chmod(0o664)
        with store.write() as db:
            rows.set_mark(db, "any", 1)
        move(store, target, look)
        back_up(store, copies / "backup.db", look)
    look()
    assert {"copy.db", "copy.db-journal", "backup.db"} <= seen.keys()
    assert set(seen.values()) == {0o600}
