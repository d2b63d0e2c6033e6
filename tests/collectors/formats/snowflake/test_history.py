import json
from datetime import UTC
from itertools import count

import pytest

from collectors.formats.common.timestamps import read_time
from collectors.model.times import parse_time
from tests.support.warehouses import Warehouse, ago, columns, failures, reading, reading_rows, records, upstreams
from tests.support.world import World

CUT = {"objectDomain": "TRUNCATED", "objectName": "TRUNCATED", "objectId": -1}
ids = count()


def table(name, domain="Table", **more):
    return {"objectDomain": domain, "objectName": f"DB.S.{name}", "objectId": 7, **more}


def query(text, kind="INSERT", minutes=300, **more):
    return {
        "query_id": f"q{next(ids):05}",
        "session_id": 1,
        "database_name": "DB",
        "schema_name": "S",
        "start_time": ago(minutes=minutes + 1),
        "end_time": ago(minutes=minutes),
        "execution_status": "SUCCESS",
        "query_type": kind,
        "query_text": text,
        **more,
    }


def access(source, target, domain="Table"):
    """Column A of `source` fills column B of `target`."""
    column = {
        "columnName": "B",
        "directSources": [table(source, domain, columnName="A")],
        "baseSources": [table("BENEATH", columnName="A")],
    }
    return {
        "direct_objects_accessed": [table(source, domain), table("F", "FUNCTION")],
        "objects_modified": [table(target, columns=[column])],
    }


class Account(Warehouse):
    def add(self, row, accessed=None):
        self.insert("snowflake.account_usage.query_history", **row)
        if accessed:
            self.add_access(row, accessed)
        return row

    def add_access(self, row, accessed):
        nested = {key: json.dumps(value, indent=2) for key, value in accessed.items()}
        view = "snowflake.account_usage.access_history"
        self.insert(view, query_id=row["query_id"], query_start_time=row["start_time"], **nested)


@pytest.fixture
def account(tmp_path):
    tables = """
        ATTACH ':memory:' AS snowflake; CREATE SCHEMA snowflake.account_usage;
        CREATE TABLE snowflake.account_usage.query_history (
            query_id TEXT, session_id BIGINT, user_name TEXT, database_name TEXT, schema_name TEXT,
            start_time TIMESTAMPTZ, end_time TIMESTAMPTZ, execution_status TEXT, query_type TEXT, query_text TEXT);
        CREATE TABLE snowflake.account_usage.access_history (
            query_id TEXT, query_start_time TIMESTAMPTZ, direct_objects_accessed JSON, base_objects_accessed JSON,
            objects_modified JSON, object_modified_by_ddl JSON)"""
    return Account("snowflake", tmp_path, tables)


@pytest.mark.parametrize("way", ["live", "csv", "json"])
def test_a_days_statements_give_their_lineage(account, way):
    account.add(query("INSERT INTO t SELECT * FROM v"), access("V", "T", "VIEW"))
    account.add(query('INSERT INTO "Mixed" SELECT * FROM t'), access("T", '"Mixed"'))
    account.add(query("INSERT INTO unlisted (b) SELECT b FROM t"))
    account.add(query("INSERT INTO failed SELECT * FROM t", execution_status="FAIL"))
    account.add(query("CREATE TEMP TABLE x AS SELECT b FROM t", "CREATE_TABLE_AS_SELECT"), access("T", "X"))
    account.add(query("INSERT INTO through (b) SELECT b FROM x"), access("X", "THROUGH"))
    account.add(query("CREATE TASK k AS INSERT INTO never SELECT * FROM t", "CREATE_TASK"))
    account.add(query("CALL refresh()", "CALL"))
    account.add(query("SHOW TABLES", "SHOW"))
    if way == "live":
        site = account.live().collect()
    else:
        site = reading("snowflake", account.export(way, str.upper), account.folder).collect()
    assert upstreams(site) == {
        "db.s.t": ["db.s.v"],
        **{f"db.s.{name}": ["db.s.t"] for name in ("Mixed", "unlisted", "through")},
    }
    assert columns(site, "db.s.t") == [("db.s.v.a", "db.s.t.b")]
    assert "db.s.x" not in site.tables()
    assert failures(site) == []


def test_a_write_and_the_rest_of_its_session_wait_for_access_history(account):
    write = account.add(query("INSERT INTO t SELECT * FROM s", minutes=170))
    account.add(query("CREATE VIEW v AS SELECT b FROM t", "CREATE_VIEW", minutes=160))
    account.add(query("INSERT INTO u SELECT * FROM s", minutes=5, session_id=2), access("S", "U"))
    site = account.live(lookback="10m").collect()
    assert upstreams(site).keys() == {"db.s.u"}
    account.add_access(write, access("S", "T"))
    assert columns(site.collect(), "db.s.t") == [("db.s.s.a", "db.s.t.b")]
    assert records(site) == 3


def test_standard_edition_needs_no_access_history(account):
    account.add(query("INSERT INTO t (b) SELECT a FROM s", minutes=5))
    account.db.execute("DROP TABLE snowflake.account_usage.access_history")
    assert account.live().run("collect").status == 1
    assert upstreams(account.live(access_history=False).collect()) == {"db.s.t": ["db.s.s"]}


def test_access_history_alone_is_read(tmp_path):
    row = {"QUERY_ID": "1", "QUERY_START_TIME": ago(hours=5), **access("S", "T")}
    delete = {"query_id": "2", "query_start_time": ago(hours=4), "objects_modified": [table("T")]}
    site = reading_rows("snowflake", tmp_path, row, delete)
    assert columns(site, "db.s.t") == [("db.s.s.a", "db.s.t.b")]


def test_a_swap_counts_once_though_it_has_two_access_rows(account):
    account.add(query("INSERT INTO t_new SELECT * FROM s"), access("S", "T_NEW"))
    swap = account.add(query("ALTER TABLE t SWAP WITH t_new", "ALTER_TABLE", minutes=290))
    for name in ("T", "T_NEW"):
        account.add_access(swap, {"object_modified_by_ddl": table(name, operationType="ALTER")})
    assert records(account.live().collect()) == 2


LONG = "INSERT INTO t SELECT a FROM wrong".ljust(100_000)


@pytest.mark.parametrize(
    ("row", "expected", "errors"),
    [
        (query(LONG) | access("S", "T"), {"db.s.t": ["db.s.s"]}, []),
        (query("INSERT INTO t SELECT a FROM s") | {"objects_modified": [CUT]}, {"db.s.t": ["db.s.s"]}, []),
        (query(LONG) | access("S", "T") | {"direct_objects_accessed": [CUT]}, {}, ["truncated"]),
        (query(LONG), {}, ["truncated"]),
        (query(""), {}, ["missing_sql"]),
    ],
    ids=["sql", "tables", "both", "sql without access", "no sql"],
)
def test_what_is_cut_short_is_made_up_for_or_is_a_failure(tmp_path, row, expected, errors):
    site = reading_rows("snowflake", tmp_path, row)
    assert (upstreams(site), failures(site)) == (expected, errors)
    assert not [name for name in site.tables() if "truncated" in name.lower()]


def test_cut_column_lineage_is_taken_from_the_sql(tmp_path):
    cut = {"objects_modified": [table("T", columns=[{"columnName": "B", "directSources": [CUT]}])]}
    site = reading_rows("snowflake", tmp_path, query("INSERT INTO t (b) SELECT c FROM s") | access("S", "T") | cut)
    assert columns(site, "db.s.t") == [("db.s.s.c", "db.s.t.b")]


@pytest.mark.parametrize("text", ["2026-01-02 03:04:05.000 -0800", "2026-01-02 11:04:05.000 Z"])
def test_snowflakes_own_time_format_is_read(text):
    assert read_time(text, UTC) == parse_time("2026-01-02T11:04:05Z")


@pytest.mark.parametrize("swap", ["x SWAP WITH x_new", "x_new SWAP WITH x"])
@pytest.mark.parametrize("after", ["DROP TABLE x_new", "SELECT 1"])
def test_in_a_swap_neither_table_feeds_the_other(tmp_path, swap, after):
    world = World(tmp_path, "log", log={"dialect": "snowflake"})
    world.log(0, "CREATE TABLE x AS SELECT id FROM ods.a")
    for day in (24, 48):
        world.log(day - 1, "INSERT INTO ads.r SELECT id FROM x")
        world.log(day, "CREATE OR REPLACE TABLE x_new AS SELECT id FROM ods.a")
        world.log(day + 1, f"ALTER TABLE {swap}")
        world.log(day + 2, after)
    spare = {} if after.startswith("DROP") else {"public.x_new": ["ods.a"]}
    assert upstreams(world.at(52).collect()) == {"public.x": ["ods.a"], "ads.r": ["public.x"], **spare}
