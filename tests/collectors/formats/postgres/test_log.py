"""A real PostgreSQL writes its log in all three layouts, and each must give the same lineage."""

import shutil
from importlib.resources import files

import pytest

from tests.support.postgres import LOGGING, execute, psql, running_postgres
from tests.support.receivers import eventually
from tests.support.site import Site

SECRET = "ann@example.com"
SET_UP = """
CREATE ROLE etl LOGIN SUPERUSER PASSWORD 'etl'; ALTER ROLE etl SET log_statement = 'all';
CREATE SCHEMA raw; CREATE SCHEMA dw; CREATE TABLE raw.a AS SELECT 1 AS id; CREATE TABLE raw.b AS SELECT 2 AS id;
CREATE TABLE dw.parted (id int) PARTITION BY LIST (id); CREATE TABLE dw.parted_1 PARTITION OF dw.parted DEFAULT;
CREATE TABLE dw.people (email text);
""" + "".join(
    f"CREATE TABLE dw.{name} (id int);"
    for name in ("path", "failed", "undone", "aborted", "kept", "saved", "cut", "called", "selected", "audit", "looped")
)
WORK = """
SET search_path = dw, raw;
INSERT INTO path
  SELECT id /* a "quote", and a second line */ FROM raw.a;
INSERT INTO dw.failed SELECT id / 0 FROM raw.a;
BEGIN; INSERT INTO dw.undone SELECT id FROM raw.a; ROLLBACK;
BEGIN; INSERT INTO dw.aborted SELECT id FROM raw.a; SELECT 1 / 0; COMMIT;
BEGIN; INSERT INTO dw.kept SELECT id FROM raw.a;
SAVEPOINT s; INSERT INTO dw.saved SELECT id FROM raw.a; ROLLBACK TO s; COMMIT;
CREATE PROCEDURE dw.p() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO dw.called SELECT id FROM raw.b; END $$;
CREATE PROCEDURE dw.unused() LANGUAGE sql AS $$ INSERT INTO dw.failed SELECT id FROM raw.b $$;
CREATE FUNCTION dw.f() RETURNS void LANGUAGE sql AS $$ INSERT INTO dw.selected SELECT id FROM raw.b $$;
CREATE FUNCTION dw.note() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO dw.audit VALUES (NEW.id); RETURN NEW; END $$;
CREATE TRIGGER noted AFTER INSERT ON dw.called FOR EACH ROW EXECUTE FUNCTION dw.note();
CREATE MATERIALIZED VIEW dw.summary AS SELECT count(*) FROM dw.called WITH NO DATA;
CALL dw.p();
SELECT dw.f();
REFRESH MATERIALIZED VIEW dw.summary;
DO $$ DECLARE r record; BEGIN
  FOR r IN SELECT id FROM raw.a LOOP INSERT INTO dw.looped VALUES (r.id); END LOOP; END $$;
INSERT INTO dw.parted_1 SELECT id FROM raw.b;
"""
UPSTREAMS = {
    "path": "raw.a",
    "kept": "raw.a",
    "called": "raw.b",
    "selected": "raw.b",
    "audit": "dw.called",
    "summary": "dw.called",
    "looped": "raw.a",
    "parted": "raw.b",
}


@pytest.fixture(scope="module")
def server(unavailable, tmp_path_factory):
    """Gives the database's URL, and a folder with its logs."""
    with running_postgres(unavailable, *LOGGING) as (url, data):
        import psycopg

        folder, url = tmp_path_factory.mktemp("postgres"), f"{url}/postgres"
        execute(url, SET_UP)
        (folder / "work.sql").write_text(WORK)
        psql(f"{url}?user=etl&password=etl", "-f", folder / "work.sql")
        with psycopg.connect(url) as db:
            db.execute("INSERT INTO dw.people VALUES (%s)", [SECRET])
        with psycopg.connect(url, user="etl", password="etl") as db:
            db.execute("INSERT INTO dw.cut SELECT id FROM raw.a")
            execute(url, f"SELECT pg_terminate_backend({db.info.backend_pid}, 5000)", "CREATE SCHEMA the_end")
            db.close()
        eventually(lambda: all("the_end" in file.read_text() for file in (data / "log").iterdir()))
        yield url, shutil.copytree(data / "log", folder / "log")


@pytest.mark.parametrize("name", ["postgresql.json", "postgresql.csv", "postgresql.log", ""])
def test_each_layout_gives_what_was_committed_and_no_bound_value(server, tmp_path, name):
    log = {"name": "log", "type": "postgres-log", "path": server[1] / name}
    site = Site(tmp_path, log, now=None).collect()
    tables = site.tables()
    assert {name: row["upstreams"] for name, row in tables.items() if row["upstreams"]} == {
        f"postgres.dw.{name}": [f"postgres.{upstream}"] for name, upstream in UPSTREAMS.items()
    }
    assert tables["postgres.dw.path"]["methods"]["log"]["runs"] == 1
    assert "log" in tables["postgres.dw.people"]["methods"]
    assert site.json("failures") == []
    assert SECRET in "".join(file.read_text() for file in server[1].iterdir())
    assert SECRET not in site.run("table", "postgres.dw.people", "--json").out
    assert SECRET.encode() not in site.stored_bytes()


def test_the_export_and_the_live_inventory_agree(server, tmp_path):
    (tmp_path / "export").mkdir()
    script = files("collectors.formats.information_schema") / "postgres.sql"
    psql(server[0], "-f", script, folder=tmp_path / "export")
    source = {"name": "db", "type": "information-schema", "dialect": "postgres"}
    live = Site(tmp_path / "live", source | {"url": server[0]}, now=None).collect().tables()
    assert Site(tmp_path / "file", source | {"path": tmp_path / "export"}, now=None).collect().tables() == live
    assert live["postgres.dw.summary"]["upstreams"] == ["postgres.dw.called"]
    assert "postgres.dw.parted" in live and "postgres.dw.parted_1" not in live


def test_the_servers_counters_show_a_write_that_no_method_saw(postgres_url, tmp_path):
    execute(postgres_url, "CREATE TABLE written (id int)", "CREATE TABLE idle (id int)")
    site = Site(tmp_path, {"name": "db", "type": "information-schema", "url": postgres_url, "settle": "0s"}, now=None)
    site.collect()
    execute(postgres_url, "INSERT INTO written VALUES (1)", "SELECT pg_stat_force_next_flush()")
    verdicts = {name.rpartition(".")[2]: row["verdict"] for name, row in site.collect().tables().items()}
    assert verdicts["written"] == "uncovered" != verdicts["idle"]


def test_a_log_without_statements_says_what_to_set(tmp_path):
    (tmp_path / "postgresql.log").write_text("2026-03-02 02:00:00.101 UTC [41] LOG:  checkpoint starting: time\n" * 3)
    site = Site(tmp_path, {"name": "log", "type": "postgres-log", "path": "postgresql.log"})
    assert "log_statement" in site.run("collect").err
    assert "log_statement" in site.run("status").out
    assert "log_statement" in site.run("doctor").out
