import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from monitor.store import migrations
from tests.support.site import Site, capture_sources


def test_the_migrations_give_the_schema_that_a_new_store_has():
    with create_engine("sqlite://").begin() as db:
        migrations.upgrade(db)
        assert compare_metadata(MigrationContext.configure(db), migrations.whole_metadata()) == []
        assert ScriptDirectory.from_config(migrations.alembic_config(db)).get_current_head() == migrations.CURRENT


def test_a_newer_format_is_refused(world):
    w = world("log").collect()
    w.execute("UPDATE alembic_version SET version_num = '9999'")
    ran = w.run("status")
    assert ran.status == 1
    assert "has format 9999" in ran.err


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("sqlite:///no/such/folder/linemon.db", "unable to open database file"),
        ("sqlite:///linemon.toml", "file is not a database"),
        ("mysql://reader@localhost/x", "mysql cannot be the store"),
        ("nonsense", "not a database URL"),
        ("sqlite://", "name a file"),
        ("sqlite:///:memory:", "name a file"),
    ],
)
def test_a_store_that_cannot_be_opened_gets_one_message(world, url, message):
    ran = world("log", store={"url": url}).run("status")
    assert ran.status
    assert message in ran.err
    assert ran.err.count("\n") == 1


@pytest.mark.one_store
def test_postgresql_gives_what_sqlite_does(captures, tmp_path, postgres_url):
    sources = capture_sources(captures / "hive-2.3", tmp_path).values()
    answers = []
    for name, store in (("sqlite", {}), ("postgresql", {"url": postgres_url})):
        site = Site(tmp_path / name, *sources, store=store).collect().collect("--reread")
        answers.append([site.json("status"), site.tables("--all"), site.json("gaps"), site.json("failures")])
    assert answers[0] == answers[1]
