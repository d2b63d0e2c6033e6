"""The real Prometheus and Alertmanager watch the demo, and a small installation whose hook and process are stopped."""

import contextlib
import json
import math
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from collectors.model.times import MINUTE, SECOND, format_time
from dashboards import boards
from monitor.model.clock import system_clock
from tests.support.receivers import (
    Receiver,
    alertmanager,
    eventually,
    free_address,
    notified,
    program,
    running,
    wait_until_up,
)
from tests.support.site import Site, linemon

GRAFANA = Path(__file__).with_name("grafana")
LINEMON = (sys.executable, "-m", "linemon")


class Warehouse:
    """One job, which a log and a hook both report until the hook is dropped."""

    def __init__(self, folder, **settings):
        self._log, self._hook = folder / "queries.jsonl", folder / "events.jsonl"
        quick = {"every": "1s", "settle": "1s"}
        self.site = Site(
            folder,
            {"name": "log", "type": "query-log", "path": self._log, "dialect": "spark", **quick},
            {"name": "hook", "type": "openlineage", "path": self._hook, **quick},
            now=None,
            **settings,
        )

    def run_job(self, at, *, hooked):
        run_id, time = str(uuid.uuid4()), format_time(at)
        sql = "INSERT INTO dws.orders SELECT id FROM ods.orders"
        query = {"query_id": run_id, "start_time": time, "end_time": time, "status": "FINISHED", "sql": sql}
        event = {
            "eventType": "COMPLETE",
            "eventTime": time,
            "run": {"runId": run_id},
            "job": {"namespace": "etl", "name": "orders"},
            "inputs": [{"namespace": "hive://metastore", "name": "ods.orders"}],
            "outputs": [{"namespace": "hive://metastore", "name": "dws.orders"}],
        }
        for path, record in ((self._log, query), (self._hook, event))[: 1 + hooked]:
            with path.open("a") as file:
                print(json.dumps(record), file=file)


@contextlib.contextmanager
def prometheus(binary, folder, targets, alertmanager_address):
    linemon("grafana", "export", folder)
    # The rules' own tests check how long they wait.
    for rules in (folder / "prometheus").iterdir():
        rules.write_text(re.sub(r"for: \d+m", "for: 1s", rules.read_text()))
    config, log, address = folder / "prometheus.yml", folder / "prometheus.log", free_address()
    settings = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": ["prometheus/*.rules.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager_address]}]}]},
        "scrape_configs": [{"job_name": job, "static_configs": [{"targets": [at]}]} for job, at in targets.items()],
    }
    config.write_text(json.dumps(settings))
    options = (f"--config.file={config}", f"--storage.tsdb.path={folder / 'data'}", f"--web.listen-address={address}")
    with running([binary, *options, "--rules.alert.resend-delay=1s"], log) as process:
        wait_until_up(process, f"http://{address}/-/ready", log)
        yield f"http://{address}"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, unavailable):
    binary = program(unavailable, "prometheus")
    folder = tmp_path_factory.mktemp("stack")
    with contextlib.ExitStack() as cleanup:
        start = cleanup.enter_context
        webhook = start(Receiver())
        manager = start(alertmanager(unavailable, folder, webhook.url))
        targets = {"demo": free_address(), "linemon": free_address(), "well": free_address()}
        route = [{"alertmanager": f"http://{manager}"}]
        warehouse = Warehouse(folder / "site", server={"listen": targets["linemon"]}, route=route)
        well = Warehouse(folder / "well", server={"listen": targets["well"]})
        for minutes in range(60, 0, -1):
            well.run_job(system_clock() - minutes * MINUTE, hooked=True)
            warehouse.run_job(system_clock() - minutes * MINUTE, hooked=True)
        commands = {
            "demo": [*LINEMON, "demo", "--serve", "--folder", folder / "demo", "--listen", targets["demo"]],
            "linemon": [*LINEMON, "run", "--config", warehouse.site.config],
            "well": [*LINEMON, "run", "--config", well.site.config],
        }
        processes = {job: start(running(command, folder / f"{job}.log")) for job, command in commands.items()}
        url = start(prometheus(binary, folder, targets, manager))

        def ready(job):
            wait_until_up(processes[job], f"http://{targets[job]}/healthz", folder / f"{job}.log")
            eventually(lambda: query(url, f'up{{job="{job}"}} == 1'))
            return SimpleNamespace(
                process=processes[job],
                address=targets[job],
                prometheus=url,
                webhook=webhook,
                warehouse=warehouse,
                folder=folder,
            )

        yield ready


def answer_to(url, expression, *, over_time=False, job="demo", source="hs2-log"):
    for name, value in {"$job": job, "$schema": ".*", "$source": source, "$__rate_interval": "5m"}.items():
        expression = expression.replace(name, value)
    span = {"start": time.time() - 10, "end": time.time(), "step": 1} if over_time else {}
    answer = httpx.get(f"{url}/api/v1/query{'_range' * over_time}", params={"query": expression, **span}, timeout=60)
    assert answer.is_success, f"{expression}: {answer.text}"
    return answer.json()["data"]["result"]


def query(url, expression, *, over_time=False):
    """The series that have a number, with Grafana's variables filled in."""
    series = answer_to(url, expression, over_time=over_time)
    found = [(one["metric"], float((one["values"][-1] if over_time else one["value"])[1])) for one in series]
    return [(labels, value) for labels, value in found if math.isfinite(value)]


@pytest.fixture
def displayed(unavailable):
    """What Grafana's own library shows in the stats and tables of a dashboard, by title."""
    node = program(unavailable, "node")
    if not (GRAFANA / "node_modules").is_dir():
        unavailable(f"needs `npm ci` in {GRAFANA}")

    def display(url, job, uid="linemon-overview"):
        [board] = (board for board in boards.build() if board["uid"] == uid)
        panels = [panel for panel in board["panels"] if panel["type"] != "timeseries"]
        asked = [
            {
                "panel": panel,
                "answers": [answer_to(url, one["expr"], job=job, source="hook") for one in panel["targets"]],
            }
            for panel in panels
        ]
        ran = subprocess.run([node, GRAFANA / "display.cjs"], input=json.dumps(asked), capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return dict(zip((panel["title"] for panel in panels), json.loads(ran.stdout), strict=True))

    return display


def cells(rows, *headings):
    return [tuple(row[heading]["text"] for heading in headings) for row in rows]


def test_grafana_shows_a_healthy_a_broken_and_a_dead_linemon_as_such(stack, displayed):
    site = stack("well")
    eventually(lambda: query(site.prometheus, 'linemon_covered_tables{job="well"} == 1'))
    well = displayed(site.prometheus, "well")
    assert well["State"] == {"text": "OK", "colour": "green"}
    assert cells(well["Sources and producers"], "Source", "Producer", "State", "Capture") == [
        ("hook", "(all)", "OK", "100%"),
        ("hook", "etl", "OK", "100%"),
        ("log", "(all)", "OK", "100%"),
    ]
    assert displayed(site.prometheus, "well", "linemon-source")["State"]["text"] == "OK"

    stack("demo")
    eventually(lambda: query(site.prometheus, 'linemon_incident_start_timestamp_seconds{job="demo"}'))
    broken = displayed(site.prometheus, "demo")
    assert broken["State"] == {"text": "Critical", "colour": "red"}
    assert "green" not in [panel["colour"] for panel in broken.values() if isinstance(panel, dict)]
    assert cells(broken["Sources and producers"], "Source", "Producer", "State")[:2] == [
        ("spark-hook", "(all)", "Critical"),
        ("spark-hook", "marketing", "Critical"),
    ]
    assert broken["Sources and producers"][1]["Capture"]["colour"] == "red"
    assert ("spark-hook (marketing)", "marketing, crm", "3") in cells(
        broken["Worst causes"], "Subject", "Owners", "Tables"
    )
    feeds = [int(count) for (count,) in cells(broken["Worst tables"], "Feeds")]
    assert feeds == sorted(feeds, reverse=True) and feeds[0] > 0

    site.process.kill()
    eventually(lambda: query(site.prometheus, 'up{job="well"} == 0'))
    for uid in ("linemon-overview", "linemon-source", "linemon-coverage"):
        dead = displayed(site.prometheus, "well", uid)
        assert dead.pop("State", {"text": "Down", "colour": "red"}) == {"text": "Down", "colour": "red"}
        assert all(panel in ([], {"text": "no data", "colour": "gray"}) for panel in dead.values()), dead


def test_stopping_the_hook_reaches_a_webhook_and_so_does_killing_linemon(stack):
    site = stack("linemon")
    eventually(lambda: query(site.prometheus, 'linemon_records_total{job="linemon", source="hook"} == 60'))
    assert site.warehouse.site.json("alerts") == []

    for seconds in (30, 20, 10):
        site.warehouse.run_job(system_clock() - seconds * SECOND, hooked=False)
    stopped = {"kind": "lineage_stopped", "source": "hook"}
    [routed, *_] = eventually(lambda: notified(site.webhook, "firing", alertname="LinemonLineageStopped", **stopped))
    assert "log saw 3 writes" in routed["annotations"]["description"]
    eventually(lambda: notified(site.webhook, "firing", alertname="LinemonIncident", job="linemon", **stopped))

    # Prometheus may have found it down while it started.
    eventually(lambda: not query(site.prometheus, 'ALERTS{alertname="LinemonDown"}'))
    killed_at = format_time(system_clock())
    site.process.kill()
    eventually(
        lambda: [
            alert
            for alert in notified(site.webhook, "firing", alertname="LinemonDown", instance=site.address)
            if alert["startsAt"][:19] >= killed_at[:19]
        ]
    )


def test_promtool_finds_no_fault_in_the_demos_scrape(stack, unavailable):
    scrape = httpx.get(f"http://{stack('demo').address}/metrics", timeout=60).text
    command = [program(unavailable, "promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=scrape, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert "linemon_covered_tables{" in scrape


def test_every_panel_and_variable_has_data(stack):
    url = stack("demo").prometheus
    wanted = {}
    for board in boards.build():
        for panel in board["panels"]:
            wanted |= {target["expr"]: target["range"] for target in panel["targets"]}
        for variable in board["templating"]["list"]:
            if match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                wanted[f"count by ({match[2]}) ({match[1]}) unless on ({match[2]}) vector(0)"] = False
    assert len(wanted) > 30

    def all_answered():
        for expression, over_time in list(wanted.items()):
            if query(url, expression, over_time=over_time):
                del wanted[expression]
        return not wanted

    with contextlib.suppress(AssertionError):
        # The latency panels wait for the demo's next Hive job, which runs once a minute.
        eventually(all_answered, seconds=180)
    assert all_answered(), list(wanted)


def test_the_headline_panels_equal_linemon_status(stack):
    demo = stack("demo")
    [overview] = (board for board in boards.build() if board["uid"] == "linemon-overview")
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in overview["panels"]}
    [senders] = (panel for panel in overview["panels"] if panel["title"] == "Sources and producers")
    headings = senders["transformations"][1]["options"]["renameByName"]
    queries |= {headings[f"Value #{target['refId']}"]: target["expr"] for target in senders["targets"][1:]}
    compared = {}

    def agree():
        """The warehouse works on, so the two are equal only between its writes."""
        status, alerts = (
            json.loads(linemon("--config", demo.folder / "demo", command, "--json").out)
            for command in ("status", "alerts")
        )
        told = {
            (f"{level.title()} coverage", None): ratio["covered"] / ratio["total"]
            for level in ["table"]
            for ratio in [status["coverage"][f"{level}s"]]
        }
        told["Open gaps", None] = sum(status["gaps"].values())
        told["Firing incidents", None] = sum(alert["state"] == "firing" for alert in alerts)
        for title, key in (
            ("Records", "records"),
            ("Failure rate", "parse_failure_rate"),
            ("Latency p95", "latency_p95_s"),
        ):
            told |= {(title, source["name"]): source[key] for source in status["sources"] if source[key] is not None}
        shown = {
            (title, labels.get("source")): value
            for title in {title for title, _ in told}
            for labels, value in query(demo.prometheus, queries[title])
        }
        # `status` rounds latencies to the millisecond.
        compared.update(
            shown=shown,
            told={key: pytest.approx(value, abs=1e-3 if "Latency" in key[0] else 1e-9) for key, value in told.items()},
        )
        return shown == compared["told"]

    with contextlib.suppress(AssertionError):
        eventually(agree)
    assert compared["shown"] == compared["told"]
