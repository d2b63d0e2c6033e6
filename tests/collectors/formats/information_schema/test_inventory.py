import json
import os

import pytest

from collectors.formats.information_schema.inventory import Exports, InformationSchema, Options
from collectors.model.facts import Inventory
from collectors.model.format import Settings
from collectors.model.names import partition_name
from collectors.model.records import Record
from collectors.model.times import parse_time
from tests.support.decoding import errors
from tests.support.site import Site

TABLES = "table_catalog,table_schema,table_name,table_type\nhive,dw,t,BASE TABLE\nhive,ods,t,BASE TABLE\n"


def facts_of(files, dialect="trino", **options):
    decoder, state = InformationSchema(Settings(dialect), Options(**options)), Exports()
    for name, text in files.items():
        decoder.decode(Record(text, name), state)
    return list(decoder.pause(state))


def tables_of(files, **options):
    found = [fact for fact in facts_of(files, **options) if isinstance(fact, Inventory)]
    assert len(found) == len({table.name for table in found})
    return {table.name: table for table in found}


def partitions_of(table):
    return [partition_name(partition) for partition, _ in table.partitions]


@pytest.mark.parametrize("capture", ["trino-434", "dbt-1.11", "flink-2.3"])
def test_a_captures_exports_give_its_tables_and_partitions_once(captures, capture):
    folder = captures / capture
    tables = tables_of({path.name: path.read_text() for path in (folder / "inventory").iterdir()})
    truth = json.loads((folder / "truth.json").read_text())["tables"]
    true = {name: table["partitions"] for name, table in truth.items() if table["exists_at_end"]}
    assert {name: partitions_of(table) for name, table in tables.items()} == true
    assert all(table.columns and len(table.columns) == len(set(table.columns)) for table in tables.values())


def test_system_schemas_temporary_tables_and_mysqls_catalog_are_left_out():
    rows = ["def,mysql,user,BASE TABLE", "a,information_schema,tables,VIEW", "system,runtime,queries,BASE TABLE"]
    rows += ["a,dw,scratch,LOCAL TEMPORARY", "def,shop,orders,BASE TABLE"]
    assert list(tables_of({"tables.csv": "\n".join([TABLES.splitlines()[0], *rows])})) == ["shop.orders"]


def test_snowflakes_names_are_folded_and_its_figures_kept():
    text = "TABLE_CATALOG,TABLE_SCHEMA,TABLE_NAME,ROW_COUNT,LAST_ALTERED\nDB,DW,Mixed,5,2026-01-01 01:00:00.000 +0100\n"
    contents = tables_of({"tables.csv": text}, dialect="snowflake")["db.dw.Mixed"].contents
    assert (contents.rows, contents.changed_at) == (5, parse_time("2026-01-01"))


def test_columns_come_in_table_order():
    text = "table_schema,table_name,column_name,ordinal_position\ndw,t,j,10\ndw,t,b,2\n"
    assert tables_of({"columns.csv": text})["dw.t"].columns == ("b", "j")


@pytest.mark.parametrize(
    ("line", "partitions"),
    [
        ("/w/dw.db/t/dt=1/part-0", ["dt=1"]),
        ("s3://lake/dw/t/dt=a%2Fb/delta_01_01/bucket_0", ["dt=a%2Fb"]),
        ("-rw-r--r--   3 etl hadoop  12 2026-01-01 10:00 /w/dw.db/t/dt=1/part-0", ["dt=1"]),
        ("2026-01-01 10:00:00  12 dw/t/dt=1/part-0", ["dt=1"]),
        ("dw\ndw/t\ndw/t/dt=1", ["dt=1"]),
        ("/w/dw.db/t/dt=1/_SUCCESS", []),
        ("/w/dw.db/t/_temporary/0/dt=1/part-0", []),
        ("/w/dw.db/t/dt=1/.hive-staging/part-0", []),
        ("/w/other.db/t/dt=1/part-0", []),
        ("/w/t/dt=1/part-0", []),
    ],
)
def test_a_listing_gives_partitions_to_the_one_table_that_its_folder_names(line, partitions):
    tables = tables_of({"tables.csv": TABLES, "files.txt": line})
    assert (partitions_of(tables["hive.dw.t"]), partitions_of(tables["hive.ods.t"])) == (partitions, [])


def test_a_warehouse_folder_shows_a_write_that_no_method_saw(tmp_path):
    file = tmp_path / "warehouse/dw.db/t/dt=1/part-0"
    file.parent.mkdir(parents=True)
    file.write_text("x")
    os.utime(file, (parse_time("2026-12-25") / 1000,) * 2)
    (tmp_path / "tables.csv").write_text(TABLES)
    source = {"name": "all", "type": "information-schema", "path": "tables.csv", "folders": [f"{tmp_path}/warehouse"]}
    site = Site(tmp_path, source).collect()
    assert site.tables()["hive.dw.t"]["verdict"] == "uncovered"
    assert [row["partition"] for row in site.json("table", "hive.dw.t")["partitions"]] == ["dt=1"]


def test_bad_exports_are_failures():
    assert errors(facts_of({"tables.csv": TABLES + 'hive,dw,"cut'})) == ["malformed_row"]
    assert errors(facts_of({"tables.jsonl": '{"table": "dw.t"}\n{"table": "dw'})) == ["malformed_row"]
    assert errors(facts_of({"people.csv": "name,born\nAda,1815\nAlan,1912\n"})) == ["unknown_export", "no_tables"]


def test_a_folder_that_cannot_be_listed_fails_the_pass(tmp_path):
    (tmp_path / "tables.csv").write_text(TABLES)
    source = {"name": "all", "type": "information-schema", "path": "tables.csv", "folders": [f"{tmp_path}/gone"]}
    ran = Site(tmp_path, source).run("collect")
    assert ran.status == 1
    assert f"{tmp_path}/gone" in ran.err


def test_postgresql_is_read_live(postgres_url, tmp_path):
    import psycopg

    with psycopg.connect(postgres_url) as db:
        db.execute("""
            CREATE TABLE "Orders" (id int, day date) PARTITION BY RANGE (day);
            CREATE TABLE orders_rest PARTITION OF "Orders" DEFAULT;
            CREATE SCHEMA dw;
            CREATE VIEW dw.recent AS SELECT id FROM "Orders";
            CREATE MATERIALIZED VIEW dw.total AS SELECT count(id) AS n FROM dw.recent
        """)
    site = Site(tmp_path, {"name": "live", "type": "information-schema", "url": postgres_url}).collect()
    db = postgres_url.rpartition("/")[2]
    assert {name: table["upstreams"] for name, table in site.tables().items()} == {
        f"{db}.public.Orders": [],
        f"{db}.dw.recent": [f"{db}.public.Orders"],
        f"{db}.dw.total": [f"{db}.dw.recent"],
    }


def test_a_refused_login_and_an_empty_catalog_fail_the_source(postgres_url, tmp_path):
    for url, cause in ((postgres_url.replace("linemon:", "linemon:x"), "password"), (postgres_url, "no tables")):
        ran = Site(tmp_path, {"name": "live", "type": "information-schema", "url": url}).run("collect")
        assert ran.status == 1
        assert cause in " ".join((ran.out + ran.err).split())


def test_space_around_a_cell_is_no_part_of_a_name():
    assert list(tables_of({"tables.csv": TABLES.replace(",", " , ")})) == ["hive.dw.t", "hive.ods.t"]


@pytest.mark.parametrize("rest", ['hive,dw,"b', "hive,dw", "hive,d"])
def test_an_export_that_is_cut_off_drops_no_table(tmp_path, rest):
    start = "table_catalog,table_schema,table_name,table_type\nhive,dw,a,BASE TABLE\n"
    (tmp_path / "tables.csv").write_text(f"{start}hive,dw,b,BASE TABLE\nhive,dw,c,BASE TABLE\n")
    site = Site(tmp_path, {"name": "all", "type": "information-schema", "path": "tables.csv"}).collect()
    (tmp_path / "tables.csv").write_text(start + rest)
    site.run("collect")
    assert site.tables().keys() == {"hive.dw.a", "hive.dw.b", "hive.dw.c"}
