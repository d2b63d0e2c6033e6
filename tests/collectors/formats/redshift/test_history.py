from itertools import count

import pytest

from tests.support.warehouses import Warehouse, ago, columns, failures, reading, reading_rows, records, upstreams

TABLES = """
    CREATE TABLE pg_user (usename TEXT, usesysid INT); INSERT INTO pg_user VALUES ('etl', 100), ('linemon', 200);
    CREATE TABLE sys_query_history (user_id INT, query_id BIGINT, transaction_id BIGINT, session_id INT,
        database_name TEXT, query_type TEXT, status TEXT, start_time TIMESTAMP, end_time TIMESTAMP, query_text TEXT);
    CREATE TABLE sys_query_text (query_id BIGINT, sequence INT, text TEXT);
    CREATE TABLE sys_query_detail (query_id BIGINT, step_name TEXT, table_name TEXT, start_time TIMESTAMP);
    CREATE TABLE sys_transaction_history (transaction_id BIGINT, status TEXT);
    CREATE TABLE stl_query (userid INT, query INT, xid BIGINT, pid INT, database TEXT, querytxt TEXT,
        starttime TIMESTAMP, endtime TIMESTAMP, aborted INT);
    CREATE TABLE stl_querytext (xid BIGINT, query INT, sequence INT, text TEXT);
    CREATE TABLE stl_ddltext (userid INT, xid BIGINT, pid INT, starttime TIMESTAMP, endtime TIMESTAMP,
        sequence INT, text TEXT);
    CREATE TABLE stl_scan (query INT, tbl INT, type INT DEFAULT 2, starttime TIMESTAMP);
    CREATE TABLE stl_insert (query INT, tbl INT, starttime TIMESTAMP);
    CREATE TABLE stl_delete (query INT, tbl INT, starttime TIMESTAMP);
    CREATE TABLE stl_undone (xact_id_undone BIGINT);
    CREATE TABLE svv_table_info (database TEXT, schema TEXT, table_id INT, "table" TEXT)"""
ids = count(1)


def pieces(sql, size):
    """As the views hold them: line breaks escaped, and trailing blanks lost."""
    text = sql.replace("\n", "\\n")
    return [(at // size, text[at : at + size].rstrip()) for at in range(0, len(text), size)]


class Cluster(Warehouse):
    def run(self, sql, kind="INSERT", steps=(), minutes=30, user=100, failed=False, transaction="committed"):
        """Log a statement in both families of views."""
        n, at = next(ids), ago(minutes=minutes).replace(tzinfo=None)
        status = "failed    " if failed else "success   "
        self.add("sys_query_history", user, n, n, 1, "dev   ", kind, status, at, at, sql[:4000])
        # The view can list a piece twice.
        for piece in pieces(sql, 4000) * 2:
            self.add("sys_query_text", n, *piece)
        if transaction:
            self.add("sys_transaction_history", n, transaction)
        if transaction == "rolledback":
            self.add("stl_undone", n)
        if kind != "DDL":
            self.add("stl_query", user, n, n, 1, "dev   ", sql[:4000], at, at, int(failed))
        for piece in pieces(sql, 200):
            if kind != "DDL":
                self.add("stl_querytext", n, n, *piece)
            if kind in ("DDL", "CTAS"):
                self.add("stl_ddltext", user, n, 1, at, at, *piece)
        for verb, name in map(str.split, steps):
            self.add("sys_query_detail", n, verb, f"dev.{name}", at)
            self.insert(f"stl_{verb}", query=n, tbl=(table := next(ids)), starttime=at)
            self.add("svv_table_info", "dev", name.split(".")[0], table, name.split(".")[1])
        return n

    def add(self, table, *values):
        self.db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)


@pytest.fixture
def cluster(tmp_path):
    return Cluster("redshift", tmp_path, TABLES)


def long_insert(target, blank_at):
    """Its only blank between FROM and the table is at the given place."""
    return f"INSERT INTO {target} (b) -- why\nSELECT a".ljust(blank_at - 5) + "FROM s"


@pytest.mark.parametrize(("way", "views"), [("live", "sys"), ("live", "stl"), ("csv", ""), ("json", "")])
def test_a_days_statements_give_their_lineage(cluster, way, views):
    for target, blank_at in (("ends_piece", 3999), ("begins_piece", 4000), ("splits_word", 4002)):
        cluster.run(long_insert(target, blank_at))
    cluster.run("CREATE TEMP TABLE x AS SELECT a FROM s", "CTAS", ["insert pg_temp_3.x", "scan public.s"])
    cluster.run("INSERT INTO through (b) SELECT a FROM x", steps=["insert public.through", "scan pg_temp_3.x"])
    cluster.run("CREATE VIEW v AS SELECT a FROM s", "DDL")
    cluster.run("INSERT INTO m (b) SELECT a FROM n", steps=["insert mart.m", "scan mart.n"])
    cluster.run("SELECT a FROM s", "SELECT", ["insert public.volt_tt_5f", "scan public.s"])
    cluster.run("INSERT INTO failed SELECT * FROM s", failed=True)
    cluster.run("INSERT INTO undone SELECT * FROM s", transaction="rolledback")
    cluster.run("INSERT INTO internal SELECT * FROM s", user=1)
    site = cluster.site(way, views=views).collect()
    assert upstreams(site) == {
        "dev.mart.m": ["dev.mart.n"],
        **{f"dev.public.{t}": ["dev.public.s"] for t in ("ends_piece", "begins_piece", "splits_word", "through", "v")},
    }
    assert columns(site, "dev.public.through") == [("dev.public.s.a", "dev.public.through.b")]
    assert (records(site), failures(site)) == (10, [])


@pytest.mark.parametrize("views", ["sys", "stl"])
def test_the_plans_tables_stand_in_for_sql_that_cannot_be_parsed(cluster, views):
    cluster.run("INSERT INTO t SELEC ((", steps=["insert public.t", "scan public.s"])
    site = cluster.live(views=views).collect()
    assert upstreams(site) == {"dev.public.t": ["dev.public.s"]}
    assert len(failures(site)) == 1


def test_a_write_waits_for_its_transaction_to_end(cluster):
    kept = cluster.run("INSERT INTO kept SELECT * FROM s", minutes=2, transaction=None)
    undone = cluster.run("INSERT INTO undone SELECT * FROM s", minutes=1, transaction=None)
    site = cluster.live().collect()
    assert upstreams(site) == {}
    cluster.add("sys_transaction_history", kept, "committed")
    cluster.add("sys_transaction_history", undone, "rolledback")
    assert upstreams(site.collect()).keys() == {"dev.public.kept"}


@pytest.mark.parametrize("views", ["sys", "stl"])
def test_a_login_that_sees_only_its_own_rows_fails_the_pass(cluster, views):
    cluster.run("INSERT INTO t SELECT * FROM s", user=200)
    ran = cluster.live(views=views).run("collect")
    assert ran.status == 1
    assert "UNRESTRICTED" in ran.out + ran.err
    assert records(cluster.live(views=views, own_queries_only=True).collect()) == 1


def test_an_export_that_ends_between_two_pieces_is_a_failure(cluster):
    cluster.run(long_insert("t", 4002))
    path = cluster.export("csv")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
    site = reading("redshift", path, cluster.folder).collect()
    assert (failures(site), upstreams(site)) == (["truncated"], {})


def test_a_plain_export_of_stl_query_is_read_and_cut_sql_is_a_failure(tmp_path):
    row = {"userid": 100, "database": "dev  ", "starttime": ago(hours=1), "endtime": ago(hours=1), "aborted": 0}
    padded = row | {"query": 1, "querytxt": "INSERT INTO t SELECT * FROM s".ljust(4000)}
    cut = row | {"query": 2, "querytxt": ("INSERT INTO u SELECT * FROM s" + "s" * 4000)[:4000]}
    site = reading_rows("redshift", tmp_path, padded, cut)
    assert (upstreams(site), failures(site)) == ({"dev.public.t": ["dev.public.s"]}, ["truncated"])


def test_a_bad_piece_does_not_cost_the_next_statement(tmp_path):
    row = {"database_name": "dev", "end_time": ago(hours=1), "status": "success", "sequence": 0, "piece_size": 4000}
    bad = row | {"query_id": 1, "last_sequence": 1, "piece_size": "n/a", "piece": ">INSERT"}
    good = row | {"query_id": 2, "last_sequence": 0.0, "piece": " >INSERT INTO t SELECT * FROM s"}
    site = reading_rows("redshift", tmp_path, bad, good)
    assert (upstreams(site), failures(site)) == ({"dev.public.t": ["dev.public.s"]}, ["invalid_field"])
