"""Partial outages, harmless writes, and how an incident grows and ends."""

import pytest

from tests.monitor.alerts.test_alerts import alerts, kinds, work
from tests.support.receivers import Receiver
from tests.support.world import dataset

NIGHTS = range(2, 24 * 10, 24)
# These are the first three nights after them.
LATER = [242, 266, 290]
TABLES = [f"dw.t{number}" for number in range(6)]


def found(site, hours):
    return [(one["kind"], one["severity"], one["table_count"]) for one in alerts(site, hours)]


def nightly(site, nights, tables=TABLES, **keywords):
    for table in tables:
        work(site, nights, table, **keywords)


@pytest.fixture
def site(world):
    site = world("hook", "log", roots=["ods.*"])
    nightly(site, NIGHTS)
    return site.at(230).collect()


@pytest.mark.parametrize(
    ("lost", "nights", "expected"),
    [
        (1, 1, []),
        (1, 3, [("lineage_stopped", "warning", 1)]),
        (2, 1, [("lineage_stopped", "warning", 2)]),
        (5, 1, [("lineage_stopped", "critical", 5)]),
    ],
)
def test_jobs_that_lose_the_hook_alert_by_their_number_while_others_go_on(site, lost, nights, expected):
    nightly(site, LATER[:nights], TABLES[:lost], hook=False)
    nightly(site, LATER[:nights], TABLES[lost:])
    assert found(site, LATER[nights - 1] + 2) == expected


def test_the_evidence_counts_jobs_and_capture_shows_the_outage(site):
    nightly(site, [242], TABLES[:5], hook=False)
    nightly(site, [242], TABLES[5:])
    (alert,) = alerts(site, 244)
    assert alert["evidence"] == (
        "hook (producer jobs): 5 of 6 jobs have not reported since 2026-03-11 02:00 UTC; log saw 5 writes to 5 tables"
    )
    hook, log = site.json("status")["sources"]
    assert hook["capture"] == {"day": {"covered": 1, "total": 6}, "window": {"covered": 37, "total": 42}}
    assert (hook["state"], log["state"]) == ("stopped: jobs", "ok")
    site.run("alerts", "ack", "hook")
    assert [site.run("check", "--min-capture", share).status for share in ("10%", "90%")] == [0, 1]
    assert "| hook | 19 of 24 (79%) |" in site.run("report", "--week", "this", "--format", "md").out


def test_an_outage_outlasts_a_test_event_an_edit_and_the_window_and_ends_with_its_last_stream(site):
    for night in range(242, 242 + 24 * 16, 24):
        for table in TABLES:
            site.log(night, f"INSERT INTO {table} SELECT id FROM ods.a WHERE edited")
        site.hook(night + 1, ["ods.a"], ["tmp.trial"], job=f"trial{night}")
        assert found(site, night + 3) == [("lineage_stopped", "critical", 6)]
    nightly(site, [night + 24], TABLES[1:])
    assert found(site, night + 27) == [("lineage_stopped", "critical", 1)]
    nightly(site, [night + 48])
    assert (found(site, night + 51), len(site.json("alerts", "--all"))) == ([], 1)


@pytest.mark.parametrize(("user", "reason"), [("ana", "another user wrote it"), ("etl", "the job was not due")])
def test_a_backfill_pages_nobody_and_explain_says_why(site, user, reason):
    for table in TABLES:
        for minute in range(5):
            site.log(226 + minute / 60, f"INSERT INTO {table} SELECT id FROM ods.a", user=user)
    assert alerts(site, 232) == []
    explained = site.json("alerts", "explain", "hook")
    assert {(one["reason"], one["writes"]) for one in explained["excused"]} == {(reason, 5)}
    assert [one["state"] for one in explained["streams"]] == ["reporting"] * 6
    assert reason in site.run("alerts", "explain", "hook").out


def test_a_new_job_without_the_hook_on_a_reported_table_is_only_a_gap(site):
    for hour in range(228, 240):
        site.log(hour, "INSERT INTO dw.t0 SELECT id FROM ods.other")
    assert (alerts(site, 241), site.gaps()) == ([], {("dw.t0", "missed_runs", "hook")})


@pytest.mark.parametrize("change", [{"producer": "moved"}, {"job": "renamed"}])
def test_a_stream_that_is_taken_over_is_not_lost_and_its_successor_is_watched(site, change):
    for table in TABLES:
        site.hook(242, ["ods.a"], [table], **({"job": table} | change))
    nightly(site, [242], hook=False)
    assert alerts(site, 250) == []
    nightly(site, [266], hook=False)
    assert found(site, 270) == [("lineage_stopped", "critical", 6)]


def test_a_lost_stream_retires_when_its_job_ends_or_a_person_says_so(site):
    nightly(site, [242], TABLES[:4], hook=False)
    assert found(site, 245) == [("lineage_stopped", "critical", 4)]
    assert site.run("alerts", "retire", "hook", "dw.t0").status == 0
    assert found(site, 246) == [("lineage_stopped", "critical", 3)]
    nightly(site, range(242, 360, 24), TABLES[4:])
    assert found(site, 350) == []


@pytest.mark.parametrize(("producer", "tables"), [("jobs", 2), ("other", 1)])
def test_twice_the_streams_or_a_new_producer_notify_anew(world, producer, tables):
    with Receiver() as receiver:
        site = world("hook", "log", route=[{"webhook": receiver.url}])
        nightly(site, NIGHTS, TABLES[:2])
        nightly(site, NIGHTS, TABLES[2:], producer=producer)
        nightly(site, LATER[:2], TABLES[:2], hook=False)
        nightly(site, LATER[:2], TABLES[2:], producer=producer)
        site.at(268).collect().run("alerts", "ack", "hook")
        nightly(site, [290], TABLES[: 2 + tables], hook=False)
        assert [one["state"] for one in alerts(site, 294)] == ["firing"]
        assert [body["state"] for body in receiver.bodies()] == ["firing", "acknowledged", "firing"]


def test_airflow_does_not_cover_for_spark_and_its_outlets_are_not_hollow(site):
    for table in TABLES:
        for night in (*NIGHTS, 242):
            site.hook(night + 0.01, [], [table], job=f"dag.{table}", producer="airflow")
    assert alerts(site, 240) == []
    nightly(site, [242], hook=False)
    assert [(one["kind"], one["producer"]) for one in alerts(site, 245)] == [("lineage_stopped", "jobs")]


def test_the_writes_of_a_task_that_is_still_running_are_pending(site):
    site.hook(241.9, ["ods.a"], TABLES, job="script", kind="START")
    nightly(site, [242], hook=False)
    assert (alerts(site, 242.8), site.gaps()) == ([], set())
    assert kinds(site, 250) != []


def test_loads_of_roots_are_watched(world):
    site = world("hook", "log", roots=["dw.*"])
    nightly(site, NIGHTS)
    nightly(site, [242], hook=False)
    assert found(site, 245) == [("lineage_stopped", "critical", 6)]


def test_a_job_that_writes_a_new_dated_table_each_night_is_one_stream(world):
    site = world("hook", "log")
    for day in range(1, 13):
        work(site, [24 * day], f"dw.day_202603{day:02}", hook=day < 10)
    assert [(one["severity"], one["tables"]) for one in alerts(site, 24 * 12 + 2)] == [("critical", ["dw.day_*"])]
    site.run("alerts", "retire", "hook")
    # Its only job is gone, so the source is quiet, and has lost nothing.
    assert [one["kind"] for one in alerts(site, 24 * 12 + 3)] == ["source_quiet"]


def test_a_lost_join_alerts_only_if_a_witness_still_sees_it(world):
    site = world("hook", "log")
    for hour in range(12):
        joins = ("dw.broken", True), ("dw.edited", hour < 6)
        for table, is_joined in joins:
            site.hook(hour, ["ods.a", "ods.b"] if hour < 6 else ["ods.a"], [table], job=table)
            site.log(hour, f"INSERT INTO {table} SELECT a.id FROM ods.a {'JOIN ods.b USING (id)' * is_joined}")
    assert [(one["kind"], one["tables"]) for one in alerts(site, 13)] == [("lineage_hollow", ["dw.broken"])]


def test_renamed_jobs_that_lost_their_inputs_and_columns_are_no_roots_and_keep_their_columns(world):
    site = world("hook")
    traced = {"fields": {"id": {"inputFields": [dataset("ods.a") | {"field": "id"}]}}}
    for hour in range(12):
        site.hook(hour, ["ods.a"] * (hour < 6), ["dw.a"], job="old" if hour < 6 else "new")
        site.hook(hour, ["ods.a"], [dataset("dw.b", columnLineage=traced) if hour < 6 else "dw.b"], job="b")
    assert [(one["kind"], one["tables"]) for one in alerts(site, 13)] == [("lineage_hollow", ["dw.a", "dw.b"])]
    assert site.verdict("dw.a") in ("partial", "uncovered")
    assert site.json("status")["coverage"]["columns"] == {"covered": 0, "total": 1}


@pytest.mark.parametrize(("offset", "zone"), [(8, "Etc/GMT-8"), (-5, "Etc/GMT+5"), (5.5, "UTC+05:30")])
def test_a_log_in_local_time_is_one_warning_and_still_a_witness(world, offset, zone):
    site = world("hook", "log")
    nightly(site, NIGHTS, log=False)
    nightly(site, [night + offset for night in NIGHTS], hook=False)
    (alert,) = alerts(site, 235)
    assert (alert["kind"], alert["source"], zone in alert["evidence"], site.gaps()) == (
        "clock_offset",
        "log",
        True,
        set(),
    )
    nightly(site, [242 + offset], hook=False)
    assert ("lineage_stopped", "hook") in kinds(site, 255)


def test_check_fails_on_figures_that_are_old(site):
    assert [site.at(hours).run("check").status for hours in (250, 260)] == [0, 1]
    assert [source["state"] for source in site.json("status")["sources"]] == ["old", "old"]
