import base64
import json
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from collectors.formats.hive.metastore import HiveMetastore, Options
from collectors.model.facts import Contents, Failure, Inventory
from collectors.model.format import NoState, Settings
from collectors.model.records import SourceError
from collectors.transports.database import DatabaseTransport
from tests.support.following import Follower


def inventory(url, **options):
    metastore = HiveMetastore(Settings(), Options(**options))
    facts = Follower(DatabaseTransport(url, metastore)).facts(metastore)
    return {fact.name: fact for fact in facts if isinstance(fact, Inventory)}


@pytest.fixture
def load(captures, tmp_path):
    def into_sqlite(capture, changes=""):
        with closing(sqlite3.connect(tmp_path / "metastore.db")) as connection:
            connection.executescript((captures / f"{capture}/inventory/metastore.sql").read_text() + changes)
        return f"sqlite:///{tmp_path}/metastore.db"

    return into_sqlite


def test_hives_tables_come_with_their_columns_partitions_and_views(load):
    tables = inventory(load("hive-2.3"))
    assert (len(tables), sum(len(table.partitions) for table in tables.values())) == (20, 21)
    assert tables["dws.dws_region_day"].columns == ("buyer_cnt", "gmv", "dt", "region")
    [view] = (table for table in tables.values() if table.is_view)
    assert (view.definition.dialect, view.definition.default_schema) == ("hive", view.name.split(".")[0])


def test_an_alter_is_no_change_and_negative_statistics_are_unknown(load):
    changes = "UPDATE TABLE_PARAMS SET PARAM_VALUE = '-1' WHERE PARAM_KEY IN ('numRows', 'numFiles', 'totalSize');"
    contents = [table.contents for table in inventory(load("hive-2.3", changes)).values()]
    [altered] = (each for each in contents if each.changed_at is None)
    assert altered == Contents(created_at=altered.created_at)


def test_sparks_own_schema_and_dialect_are_used(load):
    tables = inventory(load("spark-3.5", "DELETE FROM COLUMNS_V2;"))
    assert tables["ads.ads_user_profile"].columns == ("user_id", "total_gmv", "last_dt", "region")
    assert [table.definition.dialect for table in tables.values() if table.is_view] == ["spark"]


def test_sparks_placeholder_location_gives_way_to_the_real_path(load):
    changes = """
        UPDATE SDS SET LOCATION = 'file:/t-__PLACEHOLDER__';
        CREATE TABLE SERDE_PARAMS AS SELECT SERDE_ID, 'path' PARAM_KEY, 's3://b/t' PARAM_VALUE FROM SDS;"""
    assert inventory(load("spark-3.5", changes))["ads.ads_user_profile"].location == "s3://b/t"


def test_a_trino_view_is_decoded(load):
    encoded = base64.b64encode(json.dumps({"originalSql": "SELECT 1 a", "columns": [{"name": "a"}]}).encode())
    url = load("hive-2.3", f"UPDATE TBLS SET VIEW_ORIGINAL_TEXT = '/* Presto View: {encoded.decode()} */';")
    [view] = (table for table in inventory(url).values() if table.is_view)
    assert (view.definition.text, view.definition.dialect, view.columns) == ("SELECT 1 a", "trino", ("a",))


def test_only_the_chosen_catalog_is_read(load):
    url = load("hive-2.3", "ALTER TABLE DBS ADD CTLG_NAME; UPDATE DBS SET CTLG_NAME = 'spark' WHERE NAME = 'test';")
    assert set(inventory(url, catalog="spark")) == {"test.t_user", "test.t_order", "test.t_order_detail"}
    assert len(inventory(url)) == 17
    with pytest.raises(SourceError, match="one of: hive, spark"):
        inventory(url, catalog="other")


def engine_of(url):
    named = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")
    return sa.create_engine(named, poolclass=sa.NullPool)


@pytest.fixture
def url(request, load):
    """Has Spark's metastore in the database that the parameter names."""
    sqlite = load("spark-3.5")
    if request.param == "sqlite":
        return sqlite
    server, tables = request.getfixturevalue(f"{request.param}_url"), sa.MetaData()
    with engine_of(sqlite).connect() as source, engine_of(server).begin() as target:
        tables.reflect(source)
        tables.create_all(target)
        for table in tables.sorted_tables:
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)
    return server


@pytest.mark.parametrize("url", ["postgres", "mariadb"], indirect=True)
def test_a_server_gives_what_sqlite_does(url, tmp_path):
    assert inventory(url) == inventory(f"sqlite:///{tmp_path}/metastore.db")


@pytest.mark.parametrize("url", ["sqlite", "postgres", "mariadb"], indirect=True)
def test_of_a_large_table_only_the_partitions_near_a_change_are_read_again(url):
    metastore = HiveMetastore(Settings(), Options())
    follower = Follower(DatabaseTransport(url, metastore))
    columns = ("PART_ID", "CREATE_TIME", "PART_NAME", "TBL_ID")
    partitions = sa.table("PARTITIONS", *map(sa.column, columns))

    def read_after(change):
        with engine_of(url).begin() as db:
            db.execute(change)
        facts = (fact for fact in follower.facts(metastore) if isinstance(fact, Inventory))
        table = max(facts, key=lambda fact: len(fact.partitions))
        return table.has_more_partitions, {partition[0][1]: contents for partition, contents in table.partitions}

    def adding(ids):
        return partitions.insert().values([(id, 1, f"dt={id}", 4) for id in ids])

    has_more, read = read_after(adding(range(1000, 4000)))
    assert not has_more and len(read) > 3000
    has_more, read = read_after(adding([4000]))
    assert has_more and "4000" in read and len(read) < 60
    has_more, read = read_after(partitions.update().where(partitions.c.PART_ID == 1234).values(CREATE_TIME=2))
    assert has_more and read["1234"].created_at == 2000 and len(read) < 60
    has_more, read = read_after(partitions.delete().where(partitions.c.PART_ID == 1234))
    assert not has_more and len(read) > 3000 and "1234" not in read
    has_more, read = read_after(partitions.update().where(partitions.c.PART_ID == 2000).values(PART_NAME="dt=old"))
    assert not has_more and "old" in read and "2000" not in read


@pytest.mark.parametrize(("row", "kind"), [({"db": None}, Failure), ({"name": None}, Failure), ({}, Inventory)])
def test_a_table_without_a_name_is_a_failure(load, row, kind):
    format = HiveMetastore(Settings(), Options())
    record = next(DatabaseTransport(load("hive-2.3"), format).read({})).records[0]
    record.row |= row
    assert [type(fact) for fact in format.decode(record, NoState())] == [kind]
