"""What linemon takes for its store, and what it refuses and leaves alone."""

import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, make_url, select

from monitor.store import Store, migrations
from monitor.store.lock import LeaderLock
from tests.support import postgres
from tests.support.world import World

pytestmark = pytest.mark.one_store

COMMANDS = (["status"], ["collect"], ["run"], ["db", "backup", "backup.db"], ["db", "copy", "sqlite:///copy.db"])
VERSIONED = "CREATE TABLE alembic_version (version_num VARCHAR(32))"


@contextmanager
def connected(url):
    engine = create_engine(url)
    try:
        with engine.begin() as db:
            yield db
    finally:
        engine.dispose()


def everything_in(url):
    if url.startswith("sqlite"):
        return Path(make_url(url).database).read_bytes()
    with connected(url) as db:
        (found := MetaData()).reflect(db)
        return {name: db.execute(select(table)).all() for name, table in found.tables.items()}


@pytest.fixture
def site_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def site(url, table="dw.a"):
        world = World(tmp_path / uuid.uuid4().hex, "log", store={"url": url}, server={"listen": "127.0.0.1:0"})
        world.log(1, f"INSERT INTO {table} SELECT id FROM ods.a")
        return world.at(2)

    return site


def assert_refused(site, message, commands=COMMANDS):
    for command in commands:
        ran = site.run(*command)
        assert (ran.status, ran.err.count("\n")) == (1, 1), ran.err
        assert message in ran.err
        assert (make_url(site.url).password or "no password") not in ran.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", "has format 9999, and this linemon knows up to"),
        ("DROP TABLE runs", "has lost its table runs"),
    ],
    ids=["newer", "damaged"],
)
def test_a_store_that_is_newer_or_damaged_is_refused_untouched(site_on, target, change, message):
    site = site_on(target).collect()
    site.execute(change)
    before = everything_in(target)
    assert_refused(site, message)
    assert everything_in(target) == before


@pytest.mark.parametrize(
    "statements",
    [
        ["CREATE TABLE orders (id INTEGER)"],
        ["CREATE TABLE sources (id INTEGER)", "CREATE TABLE marks (id INTEGER)"],
        [VERSIONED],
        [VERSIONED, "INSERT INTO alembic_version VALUES ('0001')", "CREATE TABLE runs (id INTEGER)"],
        [VERSIONED, "INSERT INTO alembic_version VALUES ('e3a246e0dc1')", "CREATE TABLE dag (id INTEGER)"],
    ],
    ids=["tables", "our names", "no version", "our version", "its own version"],
)
def test_another_programs_database_is_refused_untouched(site_on, target, statements):
    with connected(target) as db:
        for statement in statements:
            db.exec_driver_sql(statement)
    before = everything_in(target)
    assert_refused(site_on(target), "is not a linemon store")
    assert_refused(site_on("sqlite:///own.db").collect(), "is not a linemon store", [["db", "copy", target]])
    assert everything_in(target) == before


def test_the_migrations_give_the_tables_and_collations_that_a_new_store_has(postgres_url):
    with connected(postgres_url) as db:
        migrations.upgrade(db)
        assert compare_metadata(MigrationContext.configure(db), migrations.whole_metadata()) == []
        texts = "FROM information_schema.columns WHERE table_schema = 'public' AND data_type = 'text'"
        assert db.exec_driver_sql(f"SELECT DISTINCT collation_name {texts}").all() == [("C",)]


def test_stores_in_two_schemas_are_apart_from_each_other_and_from_another_program(site_on, postgres_url):
    postgres.execute(postgres_url, VERSIONED, "CREATE TABLE runs (id INTEGER)", 'CREATE SCHEMA a; CREATE SCHEMA "B"')
    before = everything_in(postgres_url)
    one, other = (f"{postgres_url}?options=-csearch_path%3D{name},public" for name in ("a", '"B"'))
    first = site_on(one).collect()
    assert first.run("db", "copy", other).status == 0
    with Store(one) as store, LeaderLock(store) as lock:
        assert lock.acquire()
        assert {"dw.a", "dw.b"} <= site_on(other, "dw.b").collect().tables().keys()
    assert "dw.b" not in first.tables()
    assert everything_in(postgres_url) == before


def test_a_url_may_begin_with_postgres(site_on, postgres_url):
    assert "dw.a" in site_on(postgres_url.replace("postgresql:", "postgres:")).collect().tables()


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_cannot_hold_every_name_is_refused(site_on, postgres_server, encoding):
    url = postgres.create_database(postgres_server, f"TEMPLATE template0 LOCALE_PROVIDER libc ENCODING {encoding}")
    assert_refused(site_on(url), f"has the encoding {encoding}")


def test_what_is_wrong_with_a_login_is_said_in_one_line_without_the_password(site_on, postgres_url):
    def changed(**parts):
        return site_on(make_url(postgres_url).set(**parts).render_as_string(hide_password=False))

    guest = {"username": f"guest_{uuid.uuid4().hex}", "password": "open-sesame"}
    postgres.execute(postgres_url, "CREATE ROLE {username} LOGIN PASSWORD '{password}'".format(**guest))
    assert_refused(changed(database="absent"), 'database "absent" does not exist')
    assert_refused(changed(password="not-this-one"), "password authentication failed")
    assert_refused(changed(query={"options": "-csearch_path=absent"}), "no schema in the search path (absent)")
    assert_refused(changed(**guest), "permission denied for schema public", COMMANDS[:3])
    site_on(postgres_url).collect()
    assert_refused(changed(**guest), "permission denied for table")
    assert_refused(changed(query={"options": "-cdefault_transaction_read_only=on"}), "read-only", [["collect"]])
