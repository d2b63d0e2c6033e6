"""Plants marked literals wherever SQL can carry them, and looks for them in all that leaves the machine."""

import json
import re

import httpx
import pytest
from sqlalchemy import select

from monitor.reports.archive import _KeptReport
from monitor.reports.model import FailureLine, Fix
from monitor.reports.redaction import _detail
from monitor.store import Store
from monitor.store.codec import compress, decompress
from monitor.store.schema.history import week_reports
from tests.collectors.sql.text.test_literals import LITERALS
from tests.support.receivers import Receiver
from tests.support.serving import ANY_PORT, running
from tests.support.site import Site
from tests.support.world import at, event

FORMATS = ("html", "md", "csv", "json")
JOB = "INSERT INTO dw.named SELECT a FROM ods.s WHERE b = 'Zq7' AND c = 424242 -- Zq7"
COLUMNS = ["concat(a, Zq7x)", "concat(a, Zq7y)", "(a + 424242)"]


def found_in(text):
    return re.findall(r".{0,100}(?:zq7|424242)", text, re.IGNORECASE | re.DOTALL)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def hook_event():
    one = event(1, ["ods.s"], ["dw.named"], job=JOB)
    source = {"namespace": one["inputs"][0]["namespace"], "name": "ods.s", "field": "a"}
    one["outputs"][0]["facets"] = {
        "schema": {"fields": [{"name": name} for name in (*COLUMNS, "upper(Zq7)")]},
        "columnLineage": {"fields": {name: {"inputFields": [source]} for name in COLUMNS}},
    }
    return one


def sources(folder):
    """The logs fail in five ways, as a report shows the five commonest."""
    every = ", ".join(LITERALS).replace("4242", "424242")
    rows = {
        "call": {"sql": "/* Zq7 */ CALL privacy.erase('Zq7', \"Zq7\", 424242, $$Zq7$$)"},
        "quotes": {"sql": f"INSERT INTO dw.t SELECT (({every} FROM ods.s WHERE a = 'Zq7"},
        "shifted": {"sql": "SELECT 1", "end_time": "SELECT 'Zq7', 424242"},
        "option": {"sql": "INSERT INTO dw.t SELECT a FROM ods.s FOR 'Zq7' ("},
    }
    for name, row in rows.items():
        (folder / f"{name}.jsonl").write_text(lines({"query_id": n, "end_time": at(1)} | row for n in range(30)))
    good = {"end_time": at(1), "sql": "INSERT INTO dw.p PARTITION (k='Zq7') SELECT 'Zq7' a FROM ods.s"}
    (folder / "cut.jsonl").write_text(lines([good]) + json.dumps(good)[:-9] + "\n")
    (folder / "headless.csv").write_text("q1,SELECT 'Zq7' FROM t\n" * 2)
    (folder / "events.jsonl").write_text(lines([hook_event()]))
    for file in (*(f"{name}.jsonl" for name in rows), "cut.jsonl", "headless.csv"):
        yield {"name": file.partition(".")[0], "type": "query-log", "path": file, "dialect": "snowflake"}
    yield {"name": "events", "type": "openlineage", "path": "events.jsonl"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("literals")
    with Receiver() as receiver:
        routes = [
            {"webhook": f"{receiver.url}/hook"},
            {"alertmanager": receiver.url},
            {"apprise": f"json://{receiver.address}/people"},
        ]
        site = Site(folder, *sources(folder), now=at(3), server=ANY_PORT, route=routes)
        site.run("collect")
        site.receiver = receiver
        yield site


def output(site, *command):
    ran = site.run(*command)
    assert ran.status == 0, ran.err
    return ran.out


def test_the_terminal_still_shows_the_whole_statement(site):
    assert "privacy.erase('Zq7'" in output(site, "failures", "--json")


@pytest.mark.parametrize("format", FORMATS)
def test_a_report_shows_only_shapes(site, format):
    text = output(site, "report", "--week", "this", "--format", format)
    assert "CALL privacy.erase(?, ?, ?, ?)" in text
    assert "no known origin: upper(?)" in text
    assert found_in(text) == []


@pytest.mark.parametrize("path", ["/hook", "/api/v2/alerts", "/people"])
def test_no_notification_has_one(site, path):
    text = json.dumps([request.json for request in site.receiver.seen if request.path == path])
    assert "most often: end_time ?" in text
    assert "headless has never been read" in text
    assert found_in(text) == []


def test_no_export_has_one(site):
    exports = [["export", "openlineage"], ["export", "prov"], ["export", "prov", "--format", "provn"]]
    diagrams = [["lineage", "ods.s", "--column", "a", "--format", format] for format in ("mermaid", "dot")]
    for command in (*exports, *diagrams):
        text = output(site, *command)
        assert "concat(" in text
        assert found_in(text) == [], command
    assert "INSERT INTO dw.named SELECT a FROM ods.s WHERE b = ? AND c = ?" in output(site, "export", "prov")
    exported = json.loads(output(site, "export", "openlineage", "--tables", "dw.named"))
    assert set(exported["outputs"][0]["facets"]["columnLineage"]["fields"]) == {"concat(?)", "concat(?) 2", "(?)"}


def test_a_fix_names_no_partition_value():
    detail = "no run named 2 written partitions: k=Zq7/d=1 and k=a; Zq7; probably from 1 run that log saw"
    gains = dict.fromkeys(("tables_gained", "columns_gained", "partitions_gained", "downstream"), 0)
    fix = Fix(kind="missing_partitions", tables=["dw.p"], detail=detail, fix="", owners=[], **gains)
    assert _detail(fix) == "no run named 2 written partitions: k=?; probably from 1 run that log saw"


def test_no_metric_has_one(site):
    with running(site) as process:
        text = httpx.get(f"{process.url}/metrics", trust_env=False, timeout=60).text
    assert 'source="quotes"' in text
    assert found_in("\n".join(re.findall(r"\{.*\}", text))) == []


def test_a_report_is_stored_without_them_and_one_stored_with_them_is_shown_without(site, tmp_path):
    site = site.copy_to(tmp_path / "later")
    site.now = at(9 * 24 + 1)
    site.run("collect")
    output(site, "report")
    with Store(site.url) as store, store.write() as db:
        kept = decompress(db.scalar(select(week_reports.c.body)), _KeptReport)
        assert kept.report.failure_groups
        assert found_in(repr(kept)) == []
        text = "CALL old('Zq7', 424242) -- Zq7 'Zq7…"
        old = FailureLine(source="call", error="syntax", message="unknown option ZQ7", count=1, where="a:1", text=text)
        kept.report.failure_groups = [old]
        db.execute(week_reports.update().values(body=compress(kept)))
    for format in FORMATS:
        text = output(site, "report", "--format", format)
        assert "CALL old(?, ?)" in text
        assert found_in(text) == []
