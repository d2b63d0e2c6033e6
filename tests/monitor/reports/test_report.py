import contextlib
import csv
import io
import json
from html.parser import HTMLParser
from zoneinfo import ZoneInfo

import pytest
from markdown_it import MarkdownIt

from collectors.model.times import HOUR, parse_time
from monitor.config import load_config
from monitor.queries import trends
from monitor.reports.archive import weekly_report
from monitor.reports.schedule import ReportSchedule
from monitor.reports.weeks import Week
from monitor.service.backend import Backend
from monitor.store import incidents
from monitor.store.schema import alerts
from tests.support.receivers import Receiver, eventually
from tests.support.world import at

WEEK = 168
FORMATS = ("html", "md", "csv", "json")


def report(site, *arguments, format="json"):
    ran = site.run("report", "--format", format, *arguments)
    assert ran.status == 0, ran.err
    return json.loads(ran.out) if format == "json" else ran.out


def write(site, name, hours, *, logged=True, source="raw.events"):
    """A partition that the inventory shows, and maybe the statement that wrote it."""
    site.add_partition(name, f"h={hours}", hours)
    if logged:
        site.log(hours, f"INSERT INTO {name} PARTITION (h={hours}) SELECT id FROM {source}")


def station_at(site, hours):
    return Backend(load_config(site.config), lambda: parse_time(at(hours)))


def expire_records(site):
    site.execute(*(f"DELETE FROM {table}" for table in ("runs", "raw_blocks", "failures", "activity", "latencies")))


@pytest.fixture
def two_weeks(world):
    """2026-W10 and W11, read only afterwards. Each table's name is its fate."""
    site = world("log", "inventory", owners={"a.*": "alpha", "a.lost": "beta"}, report={"target": "75%"})
    logged_by_week = {
        "a.kept": (True, True),
        "a.gained": (False, True),
        "a.lost": (True, False),
        "b.came": (None, True),
        "b.came_bare": (None, False),
        "b.went": (True, None),
    }
    site.create("raw.events")
    for name, weeks in logged_by_week.items():
        site.create(name, keys=["h"])
        for number, logged in enumerate(weeks):
            for day in range(7) if logged is not None else ():
                write(site, name, number * WEEK + 24 * day + 1, logged=logged)
    site.log(WEEK + 5, "INSERT INTO FROM WHERE")
    return site.at(2 * WEEK + 3).collect()


def test_a_week_in_which_linemon_never_ran_is_judged_as_of_its_end(two_weeks):
    first, second = (report(two_weeks, "--week", name) for name in ("2026-W10", "2026-W11"))
    assert (first["coverage"]["tables"], first["change"]) == ({"covered": 3, "total": 4}, None)
    assert second["coverage"]["tables"] == {"covered": 3, "total": 5}
    assert "linemon was not running in this week" in report(two_weeks, format="html")


def test_the_change_is_split_into_gains_losses_and_tables_that_came_or_went(two_weeks):
    assert report(two_weeks)["change"] == {
        "previous": {"week": "2026-W10", "tables": {"covered": 3, "total": 4}},
        "gained": ["a.gained"],
        "lost": ["a.lost"],
        "came_covered": ["b.came"],
        "came_uncovered": ["b.came_bare"],
        "went_covered": ["b.went"],
        "went_uncovered": [],
    }


@pytest.mark.parametrize("format", ["html", "md"])
def test_it_leads_with_coverage_against_last_week_and_the_target(two_weeks, format):
    page = report(two_weeks, format=format)
    for phrase in ("The finished week", "3 of 5 tables have lineage (60%)", "1 table short of", "Down 15.0 points"):
        assert phrase in page


def test_the_most_specific_owner_in_the_config_outranks_the_inventorys(two_weeks):
    found = report(two_weeks)
    groups = {group["name"]: tuple(group["tables"].values()) for group in found["owners"] + found["schemas"]}
    assert groups == {"alpha": (2, 2), "beta": (0, 1), "etl": (1, 2), "a": (2, 3), "b": (1, 2)}


def test_failures_belong_to_the_week_of_their_statement(two_weeks):
    assert report(two_weeks, "--week", "2026-W10")["failure_groups"] == []
    assert [group["text"] for group in report(two_weeks)["failure_groups"]] == ["INSERT INTO FROM WHERE"]


def test_a_finished_week_comes_out_the_same_after_its_records_expire(two_weeks):
    before = [report(two_weeks, "--week", "2026-W11", format=format) for format in FORMATS]
    with station_at(two_weeks, 2 * WEEK + 3) as backend:
        week = Week.named("2026-W11", backend.clock(), backend.config.report.timezone)
        weekly_report(backend.store, backend.config, backend.clock(), week)
    expire_records(two_weeks)
    two_weeks.at(50 * WEEK)
    assert [report(two_weeks, "--week", "2026-W11", format=format) for format in FORMATS] == before


def test_a_week_that_linemon_lived_through_is_kept_though_nobody_asked(world):
    site = world("log")
    site.log(1, "INSERT INTO db.t SELECT id FROM db.a")
    site.at(2).collect().at(WEEK + 60).collect()
    expire_records(site)
    assert report(site, "--week", "2026-W10")["coverage"]["tables"] == {"covered": 1, "total": 1}


def test_records_that_come_late_mend_a_finished_week(two_weeks):
    assert report(two_weeks)["coverage"]["tables"]["covered"] == 3
    hours = WEEK + 24 * 6 + 1
    two_weeks.log(hours, f"INSERT INTO a.lost PARTITION (h={hours}) SELECT id FROM raw.events")
    assert report(two_weeks.collect())["coverage"]["tables"]["covered"] == 4


def test_a_new_target_applies_to_a_week_whose_records_are_still_there(two_weeks):
    assert report(two_weeks)["target"] == 0.75
    two_weeks.config.write_text(two_weeks.config.read_text().replace("75%", "50%"))
    assert "Meets the target of 50%" in report(two_weeks, format="md")


def test_with_nothing_earlier_it_is_of_the_week_so_far_and_says_so(world):
    site = world("log")
    site.log(1, "INSERT INTO db.t SELECT id FROM db.a")
    page = report(site.at(30).collect(), format="html")
    assert "The week so far, Monday 2 March to Tuesday 3 March 2026, 06:00" in page
    assert "There is no inventory" in page


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_store_has_a_report(world, format):
    assert "2026-W10" in str(report(world("log").at(1), format=format))


def test_a_family_counts_once_and_neither_comes_nor_goes(world):
    site = world("log", "inventory")
    for day in range(20):
        name = f"db.daily_202603{day + 2:02}"
        site.create(name, hours=24 * day + 1)
        site.log(24 * day + 1, f"CREATE TABLE {name} AS SELECT id FROM db.a")
    site.at(24 * 20).collect()
    for week in ("last", "this"):
        found = report(site, "--week", week)
        assert found["coverage"]["tables"] == found["change"]["previous"]["tables"] == {"covered": 1, "total": 1}
        assert found["change"]["came_covered"] == found["change"]["went_covered"] == []


def test_the_ten_fixes_lead_with_the_uncovered_table_that_feeds_most(world):
    site = world("log", "inventory")
    for name in (*(f"db.bare{number:02}" for number in range(12)), "db.fed"):
        site.create(name, keys=["h"])
        write(site, name, 1, logged=name == "db.fed", source="db.bare07")
    fixes = report(site.at(30).collect())["fixes"]
    assert len(fixes) == 10
    assert (fixes[0]["tables"], fixes[0]["tables_gained"], fixes[0]["downstream"]) == (["db.bare07"], 1, 1)


def test_incidents_and_blind_hours_are_cut_to_the_week(two_weeks):
    def millis(hours):
        return parse_time(at(hours))

    with station_at(two_weeks, 0) as backend, backend.store.write() as db:
        db.execute(alerts.incidents.delete())
        for since, until in ((5, 6), (WEEK - 1, WEEK + 3), (WEEK + 2, WEEK + 4), (2 * WEEK - 1, 2 * WEEK + 1)):
            times = {"since": millis(since), "opened_at": millis(since), "resolved_at": millis(until)}
            what = {"kind": "lineage_stopped", "source": "log", "producer": "", "state": "resolved", "tables": ()}
            incidents.add(db, **times, **what, evidence="silent")
        db.execute(alerts.blind_stretches.insert(), {"started_at": millis(160), "ended_at": millis(WEEK + 2)})
    found = report(two_weeks)
    assert [(one["duration_s"] / 3600, bool(one["resolved_at"])) for one in found["incidents"]] == [
        (3, True),
        (2, True),
        (1, False),
    ]
    first = found["incidents"][0]
    assert (first["source"], first["producer"], parse_time(first["since"])) == ("log", None, millis(WEEK - 1))
    assert (found["blind_s"], found["outage_s"]) == (2 * 3600, 5 * 3600)
    assert "open at the week&#39;s end" in report(two_weeks, format="html")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_hostile_names_and_sql_stay_text(world):
    hostile = "=cmd|<img src=x onerror=y> [a](b) _c_ \x1b[31m"
    site = world("log", "inventory", owners={"*": hostile})
    site.create(f"{hostile}.t", keys=["h"])
    write(site, f"{hostile}.t", 1, logged=False)
    site.log(20, f"INSERT INTO FROM {hostile}")
    site.at(30).collect()
    shown = hostile.replace("\x1b", "\\x1b")
    from_markdown = MarkdownIt("commonmark").enable("table").render(report(site, format="md"))
    for page in (Page(report(site, format="html")), Page(from_markdown)):
        assert page.text.count(shown) >= 4
        assert not page.tags & {"img", "a", "em", "script", "link"}
        assert not page.attributes & {"src", "href"}
        assert "code" in page.tags
    cells = [cell for row in csv.reader(io.StringIO(report(site, format="csv"))) for cell in row]
    assert f"'{shown}" in cells
    assert not [cell for cell in cells if cell.startswith("=") or "\x1b" in cell]


def test_the_format_follows_the_output_files_name(two_weeks):
    two_weeks.run("report", "--output", two_weeks.folder / "out/week.csv")
    assert "2026-W11,coverage,,tables,3,5" in (two_weeks.folder / "out/week.csv").read_text()


@pytest.mark.parametrize(
    ("week", "said"),
    [("soon", "like 2026-W52"), ("2025-W53", "no week 53"), ("2030-W01", "not begun"), ("2020-W01", "is 2026-W10")],
)
def test_a_wrong_week_is_a_usage_error(two_weeks, week, said):
    ran = two_weeks.run("report", "--week", week)
    assert (ran.status, said in ran.err) == (2, True)


def test_a_week_runs_from_local_midnight_to_local_midnight():
    week = Week.named("2026-03-29", 0, ZoneInfo("Europe/Berlin"))
    assert (week.name, week.start) == ("2026-W13", parse_time("2026-03-22T23:00Z"))
    assert week.end - week.start == 167 * HOUR
    assert Week.containing(parse_time("2027-01-03T12:00Z"), ZoneInfo("UTC")).name == "2026-W53"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"report": {"target": 120}}, "target: must be a share"),
        ({"report": {"timezone": "Mars/Base"}}, "is not a time zone"),
        ({"report": {"schedule": "monday"}}, "five fields"),
        ({"report": {"formats": ["htm"]}}, 'did you mean "html"'),
        ({"report": {"routes": ["mail"]}}, 'routes: no route "mail"'),
        ({"owners": {"growth": ["ads.*"]}}, "must name one owner"),
    ],
)
def test_a_wrong_setting_is_named(world, settings, said):
    ran = world("log", **settings).run("report")
    assert ran.status == 2
    assert said in ran.err


def serve_once(site, hours):
    """A service that starts, looks at its schedule, delivers and stops."""
    with station_at(site, hours) as backend, contextlib.closing(ReportSchedule(backend)) as schedule:
        schedule.tick()
        eventually(lambda: not schedule.is_busy)
    site.at(hours).collect()


def test_the_service_issues_a_report_once_at_the_local_time_across_restarts(world):
    with Receiver() as lead:
        settings = {"timezone": "America/New_York", "routes": "lead", "formats": ["html", "csv"]}
        site = world("log", report=settings, route=[{"name": "lead", "webhook": lead.url, "kinds": "latency_high"}])
        site.log(10, "INSERT INTO db.t SELECT id FROM db.a")
        site.at(11).collect()
        # Monday 08:00 in New York is 12:00 UTC.
        for hours in (12, WEEK + 11.9):
            serve_once(site, hours)
        assert (lead.bodies(), (site.folder / "reports").exists()) == ([], False)
        for hours in (WEEK + 12, WEEK + 12.1, WEEK + 50):
            serve_once(site, hours)
    (letter,) = lead.bodies()
    assert letter["title"] == "Lineage report, 2026-W10: No incident. 1 of 1 tables have lineage (100%)"
    assert letter["html"] == (site.folder / "reports/lineage-2026-W10.html").read_text()
    assert (site.folder / "reports/lineage-2026-W10.csv").exists()


def test_a_report_missed_while_down_waits_for_the_sources_to_catch_up(world):
    site = world("log", report={"formats": "json"}).at(1).collect()
    site.log(100, "INSERT INTO db.t SELECT id FROM db.a")
    file = site.folder / "reports/lineage-2026-W10.json"
    serve_once(site, WEEK + 30)
    assert not file.exists()
    serve_once(site, WEEK + 30.1)
    assert json.loads(file.read_text())["coverage"]["tables"] == {"covered": 1, "total": 1}


def test_a_report_that_cannot_be_written_is_tried_again(world, caplog):
    site = world("log").at(1).collect().at(WEEK + 9).collect()
    (site.folder / "reports").touch()
    serve_once(site, WEEK + 9)
    assert "will be tried again" in caplog.text
    (site.folder / "reports").unlink()
    serve_once(site, WEEK + 10)
    assert (site.folder / "reports/lineage-2026-W10.html").exists()


def test_with_no_schedule_the_service_keeps_the_week_and_writes_nothing(world):
    site = world("log", report={"schedule": ""})
    site.log(1, "INSERT INTO db.t SELECT id FROM db.a")
    serve_once(site.at(2).collect(), WEEK + 25)
    expire_records(site)
    assert report(site)["coverage"]["tables"] == {"covered": 1, "total": 1}
    assert not (site.folder / "reports").exists()


def test_one_small_log_shows_in_the_report_the_readers_and_the_trends(world):
    site = world("log").at(0).collect()
    site.log(1, "INSERT INTO db.t SELECT id FROM db.a")
    site.log(1, "SELECT id FROM db.t")
    site.log(1, "INSERT INTO FROM")
    with station_at(site.at(1.5).collect(), 1.5) as backend, backend.view() as view:
        assert trends.trends(view).latency_p95 == [None, 30 * 60_000]
    assert len(site.json("lineage", "db.a", "--column", "id", "--at", at(1.2))["readers"]) == 1
    serve_once(site, WEEK + 9)
    found = report(site)
    assert (found["coverage"]["tables"], len(found["failure_groups"])) == ({"covered": 1, "total": 1}, 1)


def test_trends_show_each_hours_figures_and_nothing_where_linemon_did_not_look(world):
    site = world("log", "inventory")
    for name in ("db.t", "db.bare"):
        site.create(name, keys=["h"])
    write(site, "db.t", 0.1)
    site.at(0.5).collect()
    write(site, "db.bare", 1, logged=False)
    site.log(2.25, "INSERT INTO FROM")
    site.at(2.5).collect()
    with station_at(site, 2.5) as backend, backend.view() as view:
        found = trends.trends(view)
    assert (found.coverage, found.open_gaps) == ([1, None, 0.5], [0, None, 1])
    assert found.parse_failure_rate == [0, None, 1]
    assert found.latency_p95 == [None, None, 15 * 60_000]
