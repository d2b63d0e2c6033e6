import itertools
import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from dashboards import boards
from monitor.model.incidents import AlertKind
from tests.support.paths import DATA
from tests.support.receivers import program
from tests.support.site import Site, linemon

HERE = Path(__file__).parent


def promtool(unavailable, *arguments):
    ran = subprocess.run([program(unavailable, "promtool"), *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(params=boards.build(), ids=lambda board: board["uid"])
def board(request):
    return request.param


def test_a_dashboard_fits_grafanas_schemas(board, shared):
    def check(value, file, definition):
        schema = json.loads((shared / f"samples/grafana/{file}.jsonschema.json").read_text())
        # Grafana's own types say `any` for these two, which the schema's generator has turned into "object".
        for name, key in (("DynamicConfigValue", "value"), ("MatcherConfig", "options")):
            schema["definitions"].get(name, {"properties": {}})["properties"][key] = {}
        jsonschema.Draft7Validator(schema | {"$ref": f"#/definitions/{definition}"}).validate(value)

    check(board, "dashboard", "Dashboard")
    for panel in board["panels"]:
        check(panel["options"], panel["type"], "Options")
        if "custom" in panel["fieldConfig"]["defaults"]:
            check(panel["fieldConfig"]["defaults"]["custom"], panel["type"], "FieldConfig")
        for target in panel["targets"]:
            check(target, "prometheus", "Dataquery")


def test_every_query_goes_to_the_chosen_data_source_and_uses_declared_variables(board):
    declared = {variable["name"] for variable in board["templating"]["list"]} | {"__rate_interval"}
    assert "datasource" in declared
    for panel in board["panels"]:
        for target in panel["targets"]:
            assert panel["datasource"]["uid"] == target["datasource"]["uid"] == "${datasource}"
            assert set(re.findall(r"\$(\w+)", target["expr"])) <= declared


def test_panels_fill_the_grid_without_overlap(board):
    boxes = [panel["gridPos"] for panel in board["panels"]]
    cells = [
        c for b in boxes for c in itertools.product(range(b["x"], b["x"] + b["w"]), range(b["y"], b["y"] + b["h"]))
    ]
    assert sorted(cells) == list(itertools.product(range(24), range(max(y for _, y in cells) + 1)))


def test_export_needs_no_config_and_provisions_what_it_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = linemon("grafana", "export", "out", "--folder", "Data: lineage", "--prometheus-url", "http://prom:9090")
    assert sorted(ran.out.split()) == sorted(str(file) for file in Path("out").rglob("*.*"))
    [provider] = yaml.safe_load(Path("out/provisioning/dashboards/linemon.yml").read_text())["providers"]
    [source] = yaml.safe_load(Path("out/provisioning/datasources/linemon.yml").read_text())["datasources"]
    assert (provider["folder"], source["url"]) == ("Data: lineage", "http://prom:9090")
    written = {file.stem: json.loads(file.read_text()) for file in Path(provider["options"]["path"]).iterdir()}
    assert written == {board["uid"]: board for board in boards.build()}


def test_provisioning_can_name_a_path_inside_a_container(tmp_path):
    linemon("grafana", "export", tmp_path, "--mounted-at", "/etc/linemon/")
    assert 'path: "/etc/linemon/dashboards"' in (tmp_path / "provisioning/dashboards/linemon.yml").read_text()


def test_export_onto_a_file_is_explained(tmp_path):
    (tmp_path / "file").touch()
    ran = linemon("grafana", "export", tmp_path / "file")
    assert ran.status == 2
    assert "Not a directory" in ran.err


def test_the_exported_rules_watch_the_named_job_and_satisfy_promtool(tmp_path, unavailable):
    linemon("grafana", "export", tmp_path, "--job", "data/lineage")
    assert promtool(unavailable, "check", "rules", *(tmp_path / "prometheus").iterdir()).count("SUCCESS") == 2
    assert set(re.findall(r'job="(.*?)"', (tmp_path / "prometheus/linemon.rules.yml").read_text())) == {"data/lineage"}


def test_the_rules_pass_their_unit_tests(unavailable):
    assert "SUCCESS" in promtool(unavailable, "test", "rules", HERE / "rules_test.yml")


def test_the_rules_use_only_metrics_that_linemon_has():
    rules = "".join(file.read_text() for file in (HERE.parents[1] / "dashboards/rules").iterdir())
    scrape = (DATA / "scrape.txt").read_text()
    assert set(re.findall(r"linemon_\w+", rules)) <= set(re.findall(r"(?m)^linemon_\w+", scrape))


def test_thresholds_and_runbook_links_come_from_the_config(tmp_path):
    runbook = {"runbook": "https://wiki.example.com/lineage#{kind}"}
    site = Site(tmp_path, {"name": "git", "type": "sql", "path": "."}, report={"target": "70%"}, alerts=runbook)
    site.run("grafana", "export", tmp_path / "out")
    panels = json.loads((tmp_path / "out/dashboards/linemon-overview.json").read_text())["panels"]
    [coverage] = (panel for panel in panels if panel["title"] == "Table coverage")
    assert [step.get("value") for step in coverage["fieldConfig"]["defaults"]["thresholds"]["steps"]] == [
        None,
        0.63,
        0.7,
    ]
    rules = [
        rule
        for file in (tmp_path / "out/prometheus").iterdir()
        for group in yaml.safe_load(file.read_text())["groups"]
        for rule in group["rules"]
    ]
    assert all(rule["annotations"]["runbook_url"].startswith("https://wiki.example.com/lineage#") for rule in rules)


def test_the_runbook_has_a_section_for_every_alert(tmp_path):
    linemon("grafana", "export", tmp_path)
    sections = {name.lower() for name in re.findall(r"(?m)^## (\w+)", (tmp_path / "runbook.md").read_text())}
    linked = re.findall(r"runbook\.md#(\w+)", (tmp_path / "prometheus/linemon.rules.yml").read_text())
    assert sections == {*AlertKind, *linked}


def test_links_keep_the_time_and_incidents_are_annotations(board):
    assert all(link["keepTime"] for link in board["links"])
    assert "linemon_incident_start" in board["annotations"]["list"][0]["expr"]
