"""Writes real Delta and Iceberg tables under the current folder, and keeps their logs as they are after each phase.

It runs under libfaketime, and moves its own clock by an hour after each run.
"""

import json
import os
import shutil
import time
from pathlib import Path

import pyarrow
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog import load_catalog

catalog = load_catalog("lake", uri="sqlite:///catalog.db", warehouse=Path("iceberg").absolute().as_uri())
catalog.create_namespace("mart")
runs = []


def rows(days):
    return pyarrow.table({"id": list(range(len(days))), "dt": [f"2026-01-{day:02}" for day in days]})


def delta(name, days):
    write_deltalake(f"delta/mart/{name}", rows(days), partition_by=["dt"], mode="append")


def iceberg(name, days):
    if not catalog.table_exists(f"mart.{name}"):
        with catalog.create_table(f"mart.{name}", rows(days).schema).update_spec() as spec:
            spec.add_identity("dt")
    catalog.load_table(f"mart.{name}").append(rows(days))


def run(phase, name, days):
    for write in (delta, iceberg):
        began = time.time()
        write(name, days)
        runs.append({"phase": phase, "type": write.__name__, "table": name, "times": [began, time.time()]})
    hours = len(runs) // 2 - 24
    with Path(os.environ["FAKETIME_TIMESTAMP_FILE"]).open("r+") as offset:
        offset.write(f"{hours * 3600:+}".ljust(12))


def keep(phase):
    for kind in ("delta", "iceberg"):
        shutil.copytree(kind, f"{phase}/{kind}", ignore=shutil.ignore_patterns("*.parquet", "dt=*", "data"))


for day in range(1, 7):
    run("hooked", "sales", [day, day + 1])
keep("hooked")
DeltaTable("delta/mart/sales").optimize.compact()
DeltaTable("delta/mart/sales").vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
catalog.load_table("mart.sales").delete("dt = '2026-01-01'")
keep("maintained")
run("manual", "manual", [1])
keep("manual")
for day in range(10, 16):
    run("unhooked", "sales", [day])
keep("unhooked")
Path("runs.json").write_text(json.dumps(runs))
