"""The Spark capture's daily run as one PySpark application. Runs under the interpreter that has pyspark.

Usage: workload.py SQL_FOLDER WORK_FOLDER URL, with linemon_hook.py in WORK_FOLDER.
"""

import contextlib
import re
import runpy
import sqlite3
import sys
from pathlib import Path
from unittest import mock

from pyspark.sql import SparkSession

DATA = {
    "order_2026-01-01": ["1,1,1,1,250,PAID,web,t", "2,2,1,2,20,PAID,app/ios,t"],
    "order_2026-01-02": [
        "3,1,1,1,300,PAID,web,t",
        "4,2,2,1,900,PAID,app/ios,t",
        "5,3,1,1,10,PAID,store,t",
        r"6,4,1,1,15,PAID,\N,t",
    ],
    "event_2026-01-02": ["e1,1,CLICK" + ",x" * 27],
    "user": ["1,ann,a,east", "2,bo,b,north", "3,cy,c,south", r"4,di,d,\N"],
    "sku": ["1,cable,accessory", "2,phone,device"],
}
METASTORE = ("DBS", "TBLS", "SDS", "PARTITIONS", "PARTITION_KEYS", "PARTITION_PARAMS", "TABLE_PARAMS", "COLUMNS_V2")
DERBY = "jdbc:derby:memory:metastore;create=true"


def start(folder):
    (folder / "log").mkdir(exist_ok=True)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": (folder / "log").as_uri(),
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.hadoop.javax.jdo.option.ConnectionURL": DERBY,
        "spark.hadoop.hive.exec.scratchdir": str(folder / "scratch"),
    }
    builder = SparkSession.builder.master("local[1]").appName("daily").enableHiveSupport()
    for key, value in settings.items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def run_script(spark, script):
    for statement in re.split(r";\s*$", script.read_text(), flags=re.MULTILINE):
        if statement.strip():
            spark.sql(statement).collect()


def run_daily(spark, sql, folder):
    files = folder / "files"
    files.mkdir()
    for name, lines in DATA.items():
        (files / f"{name}.csv").write_text("\n".join(lines) + "\n")
    for key, value in {"dt": "2026-01-02", "pre_dt": "2026-01-01", "dt_nodash": "20260102", "data_dir": files}.items():
        spark.conf.set(key, str(value))
    for script in sorted(sql.glob("[0-4]*.sql")):
        run_script(spark, script)
    with mock.patch.object(SparkSession, "stop"), mock.patch("sys.argv", ["", "2026-01-02", str(files)]):
        runpy.run_path(str(sql / "jobs/user_profile.py"))
    for script in sorted(sql.glob("5*.sql")):
        with contextlib.suppress(Exception):  # both are meant to fail
            run_script(spark, script)
    run_script(spark, sql / "90_publish.sql")


def export_metastore(spark, path):
    derby = spark._jvm.java.sql.DriverManager.getConnection(DERBY)
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        for table in METASTORE:
            found = derby.createStatement().executeQuery(f"SELECT * FROM APP.{table}")
            shape = found.getMetaData()
            numbers = range(1, shape.getColumnCount() + 1)
            columns = [f'"{shape.getColumnName(n)}" {shape.getColumnTypeName(n)}' for n in numbers]
            db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            while found.next():
                row = [found.getString(n) for n in numbers]
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def main(sql, folder, url):
    sys.path.insert(0, str(folder))
    import linemon_hook

    spark = start(folder)
    linemon_hook.install(spark, url, spool=str(folder / "spool"))
    run_daily(spark, sql, folder)
    export_metastore(spark, folder / "metastore.db")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
