"""What must hold on the platform of tests/engines/airflow, live or as captured."""

import json
import re
import shutil
from datetime import UTC, datetime

from tests.support.receivers import Receiver
from tests.support.site import Site

DAYS, DAYS_WITH_HOOK = 5, 3
UPSTREAMS = {
    "stg.orders": ["raw.orders"],
    "stg.customers": ["raw.customers"],
    "mart.scores": ["stg.orders"],
    "mart.revenue": ["stg.orders"],
    "mart.revenue_audit": ["mart.revenue"],
    "mart.top_days": ["mart.revenue"],
    "mart.countries": ["stg.customers"],
    "mart.retried": ["stg.customers"],
    "mart.customer_orders": ["stg.customers", "stg.orders"],
    "mart.country_sales": ["mart.customer_orders"],
    # Its write was rolled back, so this is only what its code declares.
    "mart.never": ["stg.customers"],
    "raw.orders": [],
    "raw.customers": [],
}
GAPS = {
    # The DAG has no SQL for the trigger, nor for the rows that its Python makes.
    ("wh.mart.revenue_audit", "method_missing", "static"),
    ("wh.mart.scores", "method_missing", "static"),
    ("wh.mart.scores", "missing_columns", None),
    # The provider names no output for a CALL, a refresh, a swap, or under SET search_path.
    ("wh.stg.customers", "edge_conflict", "hook"),
    ("wh.mart.revenue", "method_missing", "hook"),
    ("wh.mart.revenue_audit", "method_missing", "hook"),
    ("wh.mart.top_days", "method_missing", "hook"),
    ("wh.mart.countries", "edge_conflict", "hook"),
}


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _initialised(capture, folder, *without):
    site = Site.existing(shutil.copytree(capture, folder, ignore=shutil.ignore_patterns("days", *without)))
    assert site.run("init", folder).status == 0
    return site


def _check_upstreams(site):
    found = {name: row["upstreams"] for name, row in site.tables().items()}
    assert found == {f"wh.{name}": [f"wh.{one}" for one in each] for name, each in UPSTREAMS.items()}, found
    assert site.json("failures") == []


def check_live(capture, folder, url):
    site = _initialised(capture, folder)
    block = re.search(r'(?m)^# \[\[source\]\]\n# name = "database"\n.*\n# url = ', site.config.read_text())[0]
    with site.config.open("a") as config:
        config.write(f'{block.replace("# ", "")}"{url}"\n')
    _check_upstreams(site.collect())


def check_day_by_day(capture, folder):
    # Only the last day's results of dbt are left, so they cannot be replayed.
    site = _initialised(capture, folder, "run_results.json")
    ends = json.loads((capture / "days/ends.json").read_text())
    with Receiver() as receiver:
        with site.config.open("a") as config:
            config.write(
                '[[source]]\nname = "db"\ntype = "information-schema"\npath = "export"\ndialect = "postgres"\n'
            )
            config.write(f'[[route]]\nwebhook = "{receiver.url}"\n')
        for day, end in enumerate(ends, 1):
            _turn_back(capture, folder, day, _iso(end + 60))
            for hours in (0.1, 6):
                site.now = _iso(end + hours * 3600)
                site.collect()
            if day == DAYS_WITH_HOOK:
                _check_upstreams(site)
                assert site.gaps() == GAPS, site.gaps() ^ GAPS
                assert "warehouse.revenue succeeded" in site.run("table", "wh.mart.revenue").out.replace("\n", " ")
                assert receiver.taken == [], receiver.bodies()
        (page,) = receiver.bodies()
    assert "lineage_stopped" in json.dumps(page)
    assert "openlineage (producer default)" in json.dumps(page)
    _check_upstreams(site)


def _turn_back(capture, folder, day, until):
    """Leaves the files as they were at the end of a day."""
    shutil.copytree(capture / f"days/{day}", folder / "export", dirs_exist_ok=True)
    for name in ("log/postgresql.json", "events/airflow.jsonl", "events/dbt.jsonl"):
        lines = (capture / name).read_text().splitlines(keepends=True)
        times = (one.get("eventTime") or one["timestamp"].replace(" ", "T") for one in map(json.loads, lines))
        (folder / name).write_text("".join(line for line, at in zip(lines, times, strict=True) if at < until))
