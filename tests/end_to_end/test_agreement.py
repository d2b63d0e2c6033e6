"""The TUI, `status`, the report and /metrics, on one store."""

import asyncio
import csv
import html
import io
import json
import re
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from collectors.model.times import parse_time
from monitor.config import load_config
from monitor.model.clock import stopped_clock
from monitor.server.metrics import scrape
from monitor.service.backend import Backend
from tests.support.world import World
from tui.app import Dashboard

LEVELS = ("tables", "columns", "partitions")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Has what a second formula would get wrong: a family, a view, a root, a dormant table and an accepted gap."""
    site = World(tmp_path_factory.mktemp("site"), "static", "log", "inventory", roots=["raw.*"])
    for name in ("raw.events", "db.asleep", "db.fed", "db.bare", "db.accepted"):
        site.create(name, keys=["h"])
    site.create("db.view", view="SELECT id FROM db.fed")
    for name in ("raw.events", "db.fed", "db.bare", "db.accepted"):
        site.add_partition(name, "h=1", 1)
    site.commit("fed.sql", "INSERT INTO db.fed PARTITION (h=1) SELECT id FROM raw.events")
    site.log(1, "INSERT INTO db.fed PARTITION (h=1) SELECT id FROM raw.events")
    for day in range(3):
        site.create(f"ads.daily_2026030{day + 2}", hours=24 * day + 2)
        site.log(24 * day + 2, f"CREATE TABLE ads.daily_2026030{day + 2} AS SELECT id FROM db.fed")
    site.at(60).collect()
    assert site.run("gaps", "accept", "db.accepted", "--reason", "known", "--until", "30d").status == 0
    return site


@pytest.fixture(scope="module")
def status(site):
    found = site.json("status")
    assert found["coverage"]["tables"] == {"covered": 3, "total": 5}
    return found


@pytest.fixture
def backend(site):
    with Backend(load_config(site.config), stopped_clock(parse_time(site.now))) as backend:
        yield backend


def phrase(status, level):
    return "{covered} of {total}".format(**status["coverage"][level])


def test_the_report_agrees_with_status_in_every_format(site, status):
    def report(format):
        return site.run("report", "--week", "this", "--format", format).out

    found = json.loads(report("json"))
    assert found["coverage"] == status["coverage"]
    assert found["open_gaps"] == sum(status["gaps"].values())
    rows = [row for row in csv.DictReader(io.StringIO(report("csv"))) if row["section"] == "coverage"]
    in_csv = {row["measure"]: f"{row['value']} of {row['total']}" for row in rows}
    for level in LEVELS:
        assert in_csv[level] == phrase(status, level)
    for format in ("html", "md"):
        assert f"{phrase(status, 'tables')} tables have lineage" in report(format)


def test_the_metrics_agree_with_status(backend, status):
    sums = Counter()
    for family in text_string_to_metric_families(scrape(backend).decode()):
        for sample in family.samples:
            sums[sample.name] += sample.value
    for level in LEVELS:
        scraped = {"covered": sums[f"linemon_covered_{level}"], "total": sums[f"linemon_expected_{level}"]}
        assert scraped == status["coverage"][level]
    assert sums["linemon_open_gaps"] == sum(status["gaps"].values())


def test_the_tui_agrees_with_status(backend, status):
    async def first_screen():
        app = Dashboard(backend, refresh_seconds=None)
        async with app.run_test(size=(200, 50)) as pilot:
            for _ in range(600):
                await pilot.pause(0.1)
                text = html.unescape(re.sub("<[^>]*>", " ", app.export_screenshot()))
                text = " ".join(text.split())
                # Its parts are read one after the other.
                if all(phrase(status, level) in text for level in LEVELS):
                    break
            return text

    screen = asyncio.run(first_screen())
    for level in LEVELS:
        assert phrase(status, level) in screen
    assert re.search(rf"{phrase(status, 'tables')} \(60%\)\W+{sum(status['gaps'].values())}\b", screen)
