"""From a page to its fix: causes, owners, and what an alert says."""

import csv
import io
import json

import pytest

from tests.support.receivers import Receiver
from tests.support.world import World, event, log_row

TEAMS = ["billing", "crm", "growth", "risk", "search"]
OWNERS = {f"{team}.*": team for team in TEAMS}


def write(world, hours, target, source="raw.events", *, hooked=True, **keywords):
    world.log(hours, f"INSERT OVERWRITE TABLE {target} SELECT id FROM {source}")
    if hooked:
        world.hook(hours, [source], [target], job=f"load_{target}", **keywords)


def test_one_hook_lost_by_2000_tables_of_five_teams_is_one_cause_and_one_page(tmp_path):
    names = [f"{TEAMS[number % 5]}.t{number:04}x" for number in range(2000)]
    with Receiver() as pager:
        runbook = {"runbook": "https://wiki.example.com/{kind}"}
        world = World(tmp_path, "hook", "log", owners=OWNERS, route=[{"webhook": pager.url}], alerts=runbook)
        for day in range(4):
            sql = "INSERT OVERWRITE TABLE {} SELECT id FROM raw.events"
            world.append("log.jsonl", *(log_row(24 * day + 2, sql.format(name)) for name in names))
            if day < 3:
                world.append("events.jsonl", *(event(24 * day + 2, ["raw.events"], [n], job=n) for n in names))
        world.log(1, f"CREATE VIEW mart.board AS SELECT id FROM {names[-1]}")
        world.at(24 * 3 + 8).collect()
    [page] = (request.json for request in pager.taken)
    assert (sorted(page["owners"]), page["table_count"], page["downstream"]) == (TEAMS, 2000, 1)
    assert page["tables"][0] == page["jobs"][0] == names[-1]
    assert (page["users"], page["runbook_url"]) == (["etl"], "https://wiki.example.com/lineage_stopped")
    assert "linemon alerts explain hook" in page["next_step"]
    gaps = world.json("gaps")
    assert len(gaps) == 2000 and {gap["cause"] for gap in gaps} == {"incident-1"}
    printed = world.run("gaps").out
    assert len(printed.splitlines()) < 40 and all(team in printed for team in TEAMS)
    assert len(world.json("gaps", "--owner", "CRM")) == 400
    report = csv.DictReader(io.StringIO(world.run("report", "--week", "this", "--format", "csv").out))
    assert {row["value"] for row in report if (row["section"], row["measure"]) == ("gaps", "table")} == set(names)


@pytest.fixture
def world(tmp_path):
    """The hook misses one night of five tables that feed twenty, and always loses an input of one that feeds ten."""
    world = World(tmp_path, "hook", "log", owners=OWNERS, roots=["raw.*"])
    for day in range(5):
        for number in range(5):
            write(world, 24 * day + 2, f"crm.base{number}x", hooked=day != 2)
            for reader in range(4):
                write(world, 24 * day + 3, f"mart.m{number}x{reader}", f"crm.base{number}x")
        world.log(24 * day + 4, "INSERT OVERWRITE TABLE risk.stock SELECT s.id FROM raw.stock s JOIN raw.prices p")
        world.hook(24 * day + 4, ["raw.stock"], ["risk.stock"], job="stock")
        for reader in range(10):
            write(world, 24 * day + 5, f"mart.s{reader}x", "risk.stock")
    return world.at(24 * 4 + 12).collect()


def report_of(world, *arguments):
    return json.loads(world.run("report", "--week", "this", "--format", "json", *arguments).out)


def test_a_cause_is_weighed_by_all_that_its_tables_feed(world):
    assert [(len(fix["tables"]), fix["downstream"]) for fix in report_of(world)["fixes"]] == [(5, 20), (1, 10)]
    assert world.run("gaps").out.startswith("source hook (producer jobs)  missed_runs (hook)  5 tables, feeding 20")


def test_a_cause_opens_to_its_gaps_and_is_accepted_whole(world):
    cause = world.json("gaps")[0]["cause"]
    assert [gap["table"] for gap in world.json("gaps", "--cause", cause)] == [f"crm.base{n}x" for n in range(5)]
    assert world.run("gaps", "accept", "--cause", cause, "--reason", "one night").status == 0
    assert world.gaps() == {("risk.stock", "edge_conflict", "hook")}
    assert [gap["status"] for gap in report_of(world)["gaps"]] == ["accepted"] * 5 + ["new"]
    assert "no cause has the id" in world.run("gaps", "--cause", "incident-9").err


def test_a_pattern_accepts_the_gaps_of_the_tables_that_fit(world):
    assert world.run("gaps", "accept", "crm.*", "--reason", "one night").status == 0
    assert {table for table, _, _ in world.gaps()} == {"risk.stock"}
    assert "has no such gap" in world.run("gaps", "accept", "ads.*", "--reason", "none").err


def test_an_owner_narrows_every_reading_command(world):
    assert list(world.tables("--owner", "risk")) == ["risk.stock"]
    status = world.json("status", "--owner", "crm")
    assert (status["coverage"]["tables"], status["gaps"]) == ({"covered": 5, "total": 5}, {"missed_runs": 5})
    assert world.run("check", "--owner", "risk", "--max-gaps", "1").status == 0
    assert world.run("check", "--owner", "crm", "--max-gaps", "1").status == 1
    report = report_of(world, "--owner", "risk")
    assert ([one["name"] for one in report["owners"]], report["open_gaps"]) == (["risk"], 1)
    assert "did you mean" in world.run("tables", "--owner", "riks").err


def test_the_report_asks_each_owner_for_one_fix(world):
    assert [(ask["owners"], ask["kind"]) for ask in report_of(world)["asks"]] == [
        (["crm"], "missed_runs"),
        (["risk"], "edge_conflict"),
    ]
    brief = world.run("report", "--week", "this", "--format", "chat").out
    assert "→ risk: Edge conflict on risk.stock" in brief and len(brief) < 1500


def test_gaps_are_new_then_ageing_then_closed(world):
    for day in range(5, 12):
        write(world, 24 * day + 2, "crm.base0x")
        world.log(24 * day + 4, "INSERT OVERWRITE TABLE risk.stock SELECT s.id FROM raw.stock s JOIN raw.prices p")
        world.hook(24 * day + 4, ["raw.stock"], ["risk.stock"], job="stock")
    statuses = {gap["table"]: gap["status"] for gap in report_of(world.at(24 * 11 + 12).collect())["gaps"]}
    assert (statuses["risk.stock"], statuses["crm.base0x"]) == ("ageing", "closed")


def test_tables_whose_sql_fails_alike_are_one_cause(tmp_path):
    world = World(tmp_path, "static", "hook")
    for name in ("dws.a", "dws.b"):
        world.commit(f"{name}.sql", f"INSERT INTO {name} SELECT id +* 2 FROM ods.t")
        world.hook(1, ["ods.t"], [name], job=name)
    [group] = world.at(9).collect().json("failures")
    assert [gap["cause"] for gap in world.json("gaps")] == [f"failure-{group['id']}"] * 2


def test_the_config_names_an_owner_before_the_inventory_does(tmp_path):
    world = World(tmp_path, "log", "inventory", owners=OWNERS)
    for name in ("crm.people", "dws.sales"):
        world.create(name)
    assert {name: row["owner"] for name, row in world.at(1).collect().tables().items()} == {
        "crm.people": "crm",
        "dws.sales": "etl",
    }


@pytest.fixture
def outage(tmp_path):
    """The hook loses one table on Sunday, and three more on Tuesday."""

    def world_with(**settings):
        world = World(tmp_path, "hook", "log", owners=OWNERS, **settings)
        for hours in range(0, 168, 2):
            write(world, hours, "crm.clicks", hooked=hours < 158)
        for number in range(3):
            write(world, 27, f"risk.weekly{number}x")
            write(world, 195, f"risk.weekly{number}x", hooked=False)
        return world.at(167.5).collect()

    return world_with


def test_a_route_hears_of_an_incident_once_it_touches_its_owner(outage):
    with Receiver() as crm, Receiver() as risk:
        world = outage(route=[{"webhook": crm.url, "owners": ["crm"]}, {"webhook": risk.url, "owners": "risk"}])
        assert (len(crm.taken), len(risk.taken)) == (1, 0)
        world.at(228).collect()
    assert [request.json["owners"] for request in risk.taken] == [["risk", "crm"]]


def test_a_finished_week_tells_no_later_damage(outage):
    world = outage().at(228).collect()
    [incident] = json.loads(world.run("report", "--week", "last", "--format", "json").out)["incidents"]
    assert (incident["table_count"], incident["owners"]) == (1, ["crm"])
    assert "to 1 table" in incident["evidence"]
    page = world.run("report", "--week", "last").out
    assert "1 warning, and no critical" in page and "#1f7a4d" not in page
    page = world.run("report", "--week", "this").out
    assert "1 critical incident, still open" in page and "#1f7a4d" not in page


def test_an_acknowledgement_has_a_name_and_a_note(outage):
    with Receiver() as pager:
        world = outage(route=[{"webhook": pager.url}])
        world.run("alerts", "ack", "1", "--by", "on-call", "--note", "rolling back")
        world.collect()
    for told in (pager.taken[-1].json, world.json("alerts")[0]):
        assert (told["state"], told["acknowledged_by"], told["note"]) == ("acknowledged", "on-call", "rolling back")
    assert "on-call: rolling back" in world.run("alerts").out


def test_a_report_does_not_deny_failures_that_were_set_aside(tmp_path):
    world = World(tmp_path, "log")
    world.log(1, "INSERT INTO dws.a SELECT id +* 2 FROM ods.t")
    world.run("failures", "ignore", world.at(2).collect().json("failures")[0]["id"], "--reason", "a vendor's")
    for form in ("md", "html"):
        assert "1 record failed to parse, all of causes" in world.run("report", "--format", form).out
