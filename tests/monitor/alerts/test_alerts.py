"""When alerts fire, and when they do not, through real files and `collect`."""

from datetime import timedelta

import pytest

from tests.support.world import START, at, dataset, event, log_row


def work(site, times, table="dw.t", *, hook=True, log=True, inputs=("ods.a",), producer="jobs", kind="COMPLETE"):
    """A job writes the table at these hours, and the chosen sources tell of it."""
    times = list(times)
    if hook:
        events = (event(hour, inputs, [table], job=table, producer=producer, kind=kind) for hour in times)
        site.append("events.jsonl", *events)
    if log:
        site.append("log.jsonl", *(log_row(hour, f"INSERT INTO {table} SELECT id FROM ods.a") for hour in times))


def alerts(site, hours):
    site.at(hours).run("collect")
    return site.json("alerts")


def kinds(site, hours):
    return [(alert["kind"], alert["source"]) for alert in alerts(site, hours)]


def office_hours(days):
    return [24 * day + hour + 0.5 for day in range(days) if day % 7 < 5 for hour in range(9, 17)]


def test_a_hook_that_ends_before_the_log_alerts_at_once_with_its_proof(world):
    site = world("hook", "log")
    work(site, range(10))
    work(site, range(10, 13), hook=False)
    work(site, [11.5], "dw.u", hook=False)

    (alert,) = alerts(site, 13)

    assert alert["evidence"] == (
        "hook (producer jobs) silent since 2026-03-02 09:00 UTC; log saw 3 writes to 1 table since"
    )
    assert (alert["kind"], alert["state"], alert["since"]) == ("lineage_stopped", "firing", "2026-03-02T09:00:00Z")
    assert alert["tables"] == ["dw.t"]


def test_the_alert_waits_for_the_third_missed_write_to_settle(world):
    site = world("hook", "log")
    work(site, range(3))
    work(site, range(3, 6), hook=False)

    assert kinds(site, 5.2) == []
    assert kinds(site, 5.25) == [("lineage_stopped", "hook")]


def test_an_inventory_is_a_witness_too(world):
    site = world("hook", "inventory")
    site.create("dw.t", keys=["hr"])
    work(site, range(3), log=False)
    for hour in range(6):
        site.add_partition("dw.t", f"hr={hour}", hour)

    assert "metastore saw 3 writes" in alerts(site, 6)[0]["evidence"]


@pytest.mark.parametrize("hours", [6, 100])
def test_a_source_that_never_delivered_alerts_at_once(world, hours):
    site = world("hook", "log")
    work(site, range(5), hook=False)

    (alert,) = alerts(site, hours)

    assert alert["kind"] == "lineage_stopped"
    assert alert["evidence"].startswith("hook has never delivered; log saw 5 writes")


def test_a_lone_source_gets_a_day_to_deliver(world):
    site = world("hook")
    assert kinds(site, 0) == kinds(site, 23) == []
    assert kinds(site, 24) == [("source_quiet", "hook")]


def test_a_new_receiver_is_not_blamed_for_the_time_before_it(world):
    site = world("log")
    site.configure(
        {"name": "log", "type": "query-log", "path": "log.jsonl"}, {"name": "hook", "type": "openlineage", "http": True}
    )
    work(site, range(9), hook=False)
    assert kinds(site, 9) == []


def test_one_silent_producer_is_named(world):
    site = world("hook", "log")
    work(site, range(10), "dw.sales", producer="sales")
    work(site, range(5), "dw.ads", producer="ads")
    work(site, range(5, 10), "dw.ads", hook=False)

    (alert,) = alerts(site, 10)

    assert (alert["kind"], alert["source"], alert["producer"]) == ("lineage_stopped", "hook", "ads")
    assert "(producer ads)" in alert["evidence"]


@pytest.mark.parametrize("hours", [[0, 1, 2], [0.5, 1.5], [9000]], ids=["replay", "backfill", "wrong clock"])
def test_events_of_other_times_are_no_sign_of_life(world, hours):
    site = world("hook", "log")
    work(site, range(3))
    work(site, range(3, 7), hook=False)
    before = alerts(site, 7)
    work(site, hours, log=False)

    assert before
    assert alerts(site, 7) == before


def test_a_table_that_was_always_missed_is_a_gap_and_no_outage(world):
    site = world("hook", "log")
    work(site, [2, 26, 50])
    work(site, range(60), "dw.unhooked", hook=False)
    assert kinds(site, 60) == []


def test_another_engines_writes_to_the_same_table_blame_nobody(world):
    site = world("hook", "inventory")
    site.create("dw.t", keys=["hr"])
    work(site, [2, 26, 50], log=False)
    for hour in range(60):
        site.add_partition("dw.t", f"hr={hour}", hour)
    assert kinds(site, 60) == []


def test_a_source_is_not_blamed_for_what_it_has_not_been_asked_for(world):
    site = world("hook", "log")
    work(site, range(3))
    site.at(3).collect()
    work(site, range(3, 9))
    assert site.at(9).collect("log").json("alerts") == []


def test_a_sampled_hook_needs_a_longer_streak(world):
    site = world("hook", "log", hook={"sample_rate": 0.5})
    work(site, range(3))
    work(site, range(3, 20), hook=False)
    assert kinds(site, 20) == []
    work(site, range(20, 28), hook=False)
    assert kinds(site, 28) == [("lineage_stopped", "hook")]


def test_one_missed_run_is_enough_once_a_nightly_job_is_overdue(world):
    site = world("hook", "log")
    work(site, range(2, 24 * 10, 24))
    work(site, [24 * 10 + 2], hook=False)
    assert kinds(site, 24 * 10 + 8) == [("lineage_stopped", "hook")]


def test_a_producer_that_is_late_every_day_is_waited_for(world):
    site = world("hook", "log")
    work(site, [-20])
    site.at(0).collect()
    opened = []
    for day in range(3):
        build = [24 * day + hour for hour in (1, 1.5, 2, 2.5)]
        work(site, build, hook=False)
        opened.append(kinds(site, 24 * day + 2.9))
        work(site, build, log=False)
        site.at(24 * day + 3).collect()
    assert opened == [[("lineage_stopped", "hook")]] * 2 + [[]]


@pytest.mark.parametrize("methods", [("hook",), ("hook", "log")])
def test_runs_that_only_start_are_hollow(world, methods):
    site = world(*methods)
    work(site, range(5))
    work(site, range(5, 10), log=False, kind="START")
    work(site, [hour + 0.1 for hour in range(5, 10)], hook=False)
    assert kinds(site, 10) == [("lineage_hollow", "hook")]


@pytest.mark.parametrize("methods", [("hook",), ("hook", "log")])
def test_writes_that_lost_their_inputs_are_hollow(world, methods):
    site = world(*methods)
    work(site, range(5))
    work(site, range(5, 8), inputs=())

    (alert,) = alerts(site, 8)

    assert alert["kind"] == "lineage_hollow"
    assert "last 3 writes to 1 table name no inputs" in alert["evidence"]


def test_a_hook_that_never_named_inputs_is_hollow_by_the_logs_account(world):
    site = world("hook", "log")
    work(site, range(5), inputs=())
    assert kinds(site, 5) == [("lineage_hollow", "hook")]


def test_loads_that_never_had_inputs_are_not_hollow(world):
    site = world("hook")
    work(site, range(5), log=False)
    work(site, range(10), "ods.a", log=False, inputs=())
    assert kinds(site, 10) == []


def test_writes_that_lost_their_columns_are_hollow(world):
    site = world("hook")
    edge = {"inputFields": [{"namespace": "hive://metastore:9083", "name": "ods.a", "field": "id"}]}
    for hour in range(8):
        site.hook(hour, ["ods.a"], [dataset("dw.t", columnLineage={"fields": {"id": edge}}) if hour < 4 else "dw.t"])
    assert "name no columns" in alerts(site, 8)[0]["evidence"]


@pytest.mark.parametrize("methods", [("hook",), ("hook", "log")])
def test_runs_that_lost_their_outputs_are_hollow(world, methods):
    site = world(*methods)
    work(site, range(30))
    work(site, range(30, 36), hook=False)
    site.append("events.jsonl", *(event(hour, ["ods.a"], [], job="dw.t") for hour in range(30, 36)))
    assert "none has named an output" in alerts(site, 36)[0]["evidence"]


def test_jobs_that_all_fail_lose_no_lineage(world):
    site = world("hook")
    work(site, range(30))
    work(site, range(30, 40), kind="FAIL")
    assert kinds(site, 40) == []


def test_when_all_jobs_stop_one_source_speaks_for_all(world):
    site = world("hook", "log", "static", "inventory")
    site.create("dw.t")
    work(site, range(72))
    assert kinds(site, 73) == []

    (alert,) = alerts(site, 76)

    assert (alert["kind"], alert["severity"]) == ("source_quiet", "warning")
    assert alert["evidence"].endswith("also quiet: log")


def test_the_others_do_not_alert_when_the_one_that_spoke_comes_back_first(world):
    site = world("hook", "log")
    work(site, range(72))
    site.at(76).collect()
    work(site, [77], log=False)
    assert kinds(site, 77) == kinds(site, 77.2) == []


def test_a_weekend_is_no_silence_but_monday_is(world):
    site = world("hook")
    work(site, office_hours(19))
    assert kinds(site, 24 * 21 + 10) == []
    assert kinds(site, 24 * 21 + 13) == [("source_quiet", "hook")]


@pytest.mark.parametrize(
    ("expect", "calm", "overdue"), [("90m", 3.5, 4), ("0 2 * * 2,3", 27, 27.5), ("0 2 * * 3", 50, 52)]
)
def test_expect_overrides_the_rhythm(world, expect, calm, overdue):
    site = world("hook", hook={"expect": expect})
    work(site, [2.2])
    assert kinds(site, calm) == []
    assert kinds(site, overdue) == [("source_quiet", "hook")]


def test_a_source_can_be_allowed_any_silence(world):
    site = world("hook", hook={"expect": "never"})
    work(site, range(72))
    assert kinds(site, 1000) == []


@pytest.mark.parametrize(("successor", "found"), [(False, [("source_quiet", "hook")]), (True, [])])
def test_a_steady_producer_is_missed_unless_another_took_its_place(world, successor, found):
    site = world("hook")
    work(site, range(210), "dw.sales", producer="sales", log=False)
    work(site, range(200), "dw.ads", producer="ads", log=False)
    work(site, range(200, 210) if successor else [], "dw.ads", producer="ads-2", log=False)
    assert kinds(site, 210) == found


def test_a_pass_that_fails_alerts_and_takes_the_blame_for_the_silence(world):
    site = world("hook", "log")
    work(site, range(3))
    site.at(3).collect()
    (site.folder / "events.jsonl").unlink()
    work(site, range(3, 9), hook=False)

    (alert,) = alerts(site, 9)

    assert alert["kind"] == "collector_failing"
    assert "events.jsonl" in alert["evidence"]


def unreadable(site, hours):
    site.append("log.jsonl", *(log_row(hour, "INSERT INTO dw.t SELECT FROM WHERE (") for hour in hours))


def test_a_fresh_break_is_not_drowned_by_a_good_week(world):
    site = world("log")
    work(site, [quarter / 4 for quarter in range(400)], hook=False)
    unreadable(site, [100 + tenth / 10 for tenth in range(20)])

    (alert,) = alerts(site, 102)

    assert alert["kind"] == "parse_failures_high"
    assert "20 of 20 (100%)" in alert["evidence"]


def test_a_few_failures_or_ignored_ones_do_not_page(world):
    site = world("log")
    unreadable(site, range(10))
    assert kinds(site, 10) == []
    unreadable(site, range(10, 30))
    assert kinds(site, 30) == [("parse_failures_high", "log")]
    site.run("failures", "ignore", site.json("failures")[0]["id"], "--reason", "known")
    assert kinds(site, 30) == []


def test_old_garbage_in_a_first_read_is_held_against_all_of_it(world):
    site = world("hook")
    site.append("events.jsonl", event(0, ["ods.a"], ["dw.t"]), *(f'{{"eventTime": {n}}}' for n in range(25)))
    work(site, range(1, 150), log=False)
    assert kinds(site, 150) == []


def test_the_hive_hooks_harmless_complaint_does_not_page(world):
    site = world("log")
    site.configure({"name": "hook", "type": "hive-lineage", "path": "lineage.log"})
    line = "{} ERROR [main] hooks.LineageLogger: Result schema has 2 fields, but we don't get as many dependencies"
    site.append("lineage.log", *(line.format(at(minute / 60)[:19] + ",000") for minute in range(40)))
    assert kinds(site, 1) == []
    assert site.json("status")["sources"][0]["failures"] == 40


def test_records_that_keep_coming_late_alert(world):
    site = world("hook", alerts={"min_records": 6})
    site.at(2).collect()
    for hour in range(3):
        work(site, [hour + 0.1, hour + 0.2, hour + 0.3], log=False)
        found = kinds(site, hour + 3)
    assert found == [("latency_high", "hook")]


def test_rare_passes_are_not_the_sources_latency(world):
    site = world("hook", alerts={"min_records": 6})
    for hour in range(0, 24, 6):
        work(site, [hour + 0.1, hour + 0.2, hour + 0.3, hour + 1], log=False)
        assert kinds(site, hour + 6) == []


def covered_tables(site, hours, *, hook=True):
    for number in range(10):
        for hour in hours:
            site.add_partition(f"dw.t{number}", f"hr={hour}", hour)
        work(site, hours, f"dw.t{number}", hook=hook, log=False)


@pytest.mark.parametrize(("hook_lives", "kind"), [(True, "coverage_dropped"), (False, "lineage_stopped")])
def test_a_drop_in_coverage_alerts_unless_an_outage_explains_it(world, hook_lives, kind):
    site = world("hook", "inventory")
    for number in range(16):
        site.create(f"dw.t{number}", keys=["hr"])
    covered_tables(site, [0, 24])
    assert kinds(site, 30) == []
    for number in range(10, 16):
        site.add_partition(f"dw.t{number}", "hr=47", 47)
    covered_tables(site, [48], hook=hook_lives)

    assert [found for found, _ in kinds(site, 50)] == [kind]


def test_a_job_keeps_its_hour_when_the_clocks_change(world):
    change = (START.replace(day=29) - START) / timedelta(hours=1)
    site = world("hook")
    work(site, [hour if hour < change else hour - 1 for hour in range(5, 24 * 28, 24)], log=False)
    assert kinds(site, change + 20) == []


def test_two_sources_faults_are_told_apart_and_one_gives_way_to_the_next(world):
    site = world("hook", "log")
    work(site, range(5))
    work(site, range(5, 8), hook=False)
    unreadable(site, [tenth / 10 for tenth in range(50, 80)])
    assert kinds(site, 8) == [("lineage_stopped", "hook"), ("parse_failures_high", "log")]
    work(site, range(8, 12), inputs=())
    assert kinds(site, 12)[0] == ("lineage_hollow", "hook")
