import json
import os
import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from collectors.model.times import DAY, HOUR, MINUTE, SECOND, format_time, parse_time
from monitor.config import load_config
from monitor.delivery.dispatcher import Dispatcher
from monitor.server.metrics import scrape
from monitor.service.backend import Backend
from monitor.store import incidents, sources
from tests.support.paths import DATA, ROOT
from tests.support.receivers import program, refusing_address
from tests.support.site import Site

GOLDEN = DATA / "scrape.txt"
NOW = parse_time("2026-12-26T00:00:00Z")
COPY = "INSERT INTO dws.orders SELECT id FROM ods.orders"


class Watched:
    def __init__(self, folder, log_name="log", **settings):
        self.now = NOW - HOUR
        self._log = folder / "queries.jsonl"
        self._log.touch()
        (folder / "etl").mkdir()
        (folder / "etl/orders.sql").write_text(f"{COPY};\nINSERT INTO oops SELECT (;\n")
        self.site = Site(
            folder,
            {"name": "etl", "type": "sql", "path": "etl"},
            {"name": log_name, "type": "query-log", "path": self._log.name},
            {"name": "hook", "type": "openlineage", "http": True},
            **settings,
        )
        self.backend = Backend(load_config(self.site.config), lambda: self.now)

    def run(self, *statements):
        """Each is its SQL, and how long ago it ended."""
        with self._log.open("a") as log:
            for sql, ago in statements:
                at = format_time(self.now - ago)
                print(json.dumps({"query_id": at, "end_time": at, "status": "FINISHED", "sql": sql}), file=log)
        self.backend.collect()

    def values(self):
        families = text_string_to_metric_families(scrape(self.backend).decode())
        return {(s.name, *(s.labels[k] for k in sorted(s.labels))): s.value for f in families for s in f.samples}


@pytest.fixture
def watched(tmp_path):
    with refusing_address() as address:
        watched = Watched(tmp_path, route=[{"name": "oncall", "webhook": f"http://{address}"}])
        watched.run((COPY, HOUR))
        watched.now = NOW
        watched.run((COPY, 3 * SECOND), (COPY, 20 * MINUTE), (COPY, -5 * SECOND), ("INSERT INTO x SELECT (", MINUTE))
        with watched.backend.store.write() as db:
            facts = {"source": "hook", "producer": "etl", "evidence": "", "tables": (), "kind": "lineage_stopped"}
            incidents.add(db, state="firing", since=NOW - HOUR, opened_at=NOW, **facts)
        Dispatcher(watched.backend).deliver_due()
        with watched.backend:
            yield watched


def test_a_scrape_is_the_golden_one(watched):
    """UPDATE_GOLDEN=1 writes it anew."""
    text = re.sub(r"(?m)^(linemon_start_time_seconds) .*", r"\1 0.0", scrape(watched.backend).decode())
    text = re.sub(r'version="[^"]*"', 'version="0"', text)
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(text)
    assert text == GOLDEN.read_text()


def test_promtool_finds_no_fault_in_the_golden_scrape(unavailable):
    command = [program(unavailable, "promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=GOLDEN.read_text(), capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_the_docs_name_every_metric():
    manual = (ROOT / "docs/prometheus-grafana.md").read_text()
    names = re.findall(r"# TYPE linemon_(\w+)", GOLDEN.read_text())
    assert names
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_histogram_keeps_what_has_left_the_window(watched):
    def histogram():
        return {key: value for key, value in watched.values().items() if key[0].startswith("linemon_latency_seconds")}

    before = histogram()
    assert before["linemon_latency_seconds_bucket", "5.0", "log", "log"] == 1
    assert before["linemon_latency_seconds_count", "log", "log"] == 3
    assert before["linemon_latency_seconds_sum", "log", "log"] == 1263
    for days in (1, 30, -60):
        watched.now += days * DAY
        assert histogram() == before


def test_no_counter_falls_when_failures_are_counted_off(watched):
    before = watched.values()
    with watched.backend.store.write() as db:
        sources.count_records(db, sources.ids(db)["log"], [NOW], [NOW], sign=-1)
    after = watched.values()
    assert after["linemon_parse_failures", "log", "log"] == before["linemon_parse_failures", "log", "log"] - 1
    assert [key for key in before if key[0].endswith("_total") and after[key] < before[key]] == []


def test_a_store_that_has_collected_nothing_claims_nothing(tmp_path):
    watched = Watched(tmp_path)
    with watched.backend:
        names = {key[0] for key in watched.values()}
    assert "linemon_source_info" in names
    assert not names & {"linemon_source_up", "linemon_last_event_timestamp_seconds", "linemon_expected_tables"}


def test_a_name_stays_text_in_a_label(tmp_path):
    name = 'a"} 1\nlinemon_fake{x="\\ é'
    watched = Watched(tmp_path, log_name=name)
    with watched.backend:
        assert watched.values()["linemon_source_info", "log", name, "query-log"] == 1
