import pytest

from collectors.model.times import parse_time
from linemon.simulator import demo_scenario
from tests.support.site import Site, linemon

NOW = "2026-06-14T13:37:00Z"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    ran = linemon("--now", NOW, "demo", "--folder", folder)
    return ran, Site.existing(folder, now="2026-06-14T13:40:00Z"), demo_scenario(parse_time(NOW))


def test_without_a_terminal_it_prints_the_status(demo):
    ran, _, _ = demo
    assert (ran.status, ran.err) == (0, "")
    assert "Coverage over 7d" in ran.out


def test_every_planted_fault_shows_and_nothing_else_does(demo):
    _, site, scenario = demo
    assert {table for table, _, _ in site.gaps()} == {table for fault in scenario.planted for table in fault.tables}
    assert {failure["source"] for failure in site.json("failures")} == {"etl", "hs2-log"}
    assert [(alert["kind"], alert["source"]) for alert in site.json("alerts")] == [("lineage_stopped", "spark-hook")]
    shown = {(table, kind) for table, kind, _ in site.gaps()}
    for fault in scenario.planted:
        assert shown & {(table, kind) for table in fault.tables for kind in (fault.kind, *fault.also)}


def test_a_folder_that_holds_something_is_left_alone(demo):
    ran = linemon("demo", "--folder", demo[1].folder)
    assert ran.status == 2
    assert "is not empty" in ran.err
