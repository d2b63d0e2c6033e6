import json
import sqlite3
import tomllib
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from random import Random
from zoneinfo import ZoneInfo

import pytest

from benchmarks.simulation.faults import CollectorHangs, FormatChanges, InputsLost, JobsStop, LogVanishes, OnlyStarts
from benchmarks.simulation.platforms import Quirk, generated_scenario, random_faults
from benchmarks.simulation.quirks import Backfill, Duplicates, LateDelivery
from collectors.interpret import Interpreter, SqlMemory
from collectors.model.facts import Failure, Inventory, Kind, Observation, Status
from collectors.model.format import Settings
from collectors.model.names import fits, partition_name, split_namespace
from collectors.model.times import DAY, HOUR, MINUTE, parse_time, to_datetime
from collectors.registry import load_format
from collectors.sql.engine import SqlEngine
from collectors.transports.database import DatabaseTransport
from collectors.transports.files.transport import file_transport
from linemon.simulator import Simulator, demo_scenario
from linemon.simulator.faults import PARSE_FAILURE, SourceStops
from linemon.simulator.model import Engine, select

NOW = parse_time("2026-12-25T06:00:00Z")
# Berlin's clocks go back on the 25th.
START = parse_time("2026-10-23T00:00:00Z")
OUTAGE = {"start": START + 4 * HOUR, "end": START + 8 * HOUR}
END = START + 12 * HOUR


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return played(tmp_path_factory.mktemp("demo"), demo_scenario(NOW), NOW)


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    scenario = generated_scenario(START, 1, tables=8, days=10, quirks=set(Quirk))
    return played(tmp_path_factory.mktemp("ordinary"), scenario, START + 10 * DAY)


@pytest.fixture
def under(tmp_path):
    """Half a day of a small warehouse under these conditions."""
    return lambda *conditions, until=END: played(
        tmp_path, generated_scenario(START, 1, tables=6, faults=conditions), until
    )


def played(folder, scenario, until):
    simulator = Simulator(folder, scenario)
    simulator.advance(until)
    return simulator


def files_of(simulator):
    folder = simulator.folder
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def settings_of(simulator, source):
    return next(each for each in tomllib.loads(simulator.config())["source"] if each["name"] == source)


def format_of(simulator, source):
    config = settings_of(simulator, source)
    format_type = load_format(config["type"])
    dialect = config.get("dialect", format_type.default_dialect)
    settings = Settings(dialect=dialect, timezone=ZoneInfo(config.get("timezone", "UTC")))
    return format_type(settings, format_type.options_type())


def collected(simulator, source):
    """All that the real transport and decoder make of a source, given its config."""
    config, format = settings_of(simulator, source), format_of(simulator, source)
    if "url" in config:
        transport = DatabaseTransport(config["url"].replace("///", f"///{simulator.folder}/"), format)
    else:
        transport = file_transport(str(simulator.folder / config["path"]), format)
    facts, states = [], {}
    for chunk in transport.read({}):
        assert not chunk.problem
        state = states.setdefault(chunk.stream, format.state_type())
        facts += [fact for record in chunk.records for fact in format.decode(record, state)]
        if chunk.caught_up:
            facts += format.pause(state)
    assert [fact for fact in facts if isinstance(fact, Failure)] == []
    return [fact for fact in facts if isinstance(fact, Observation | Inventory)]


def readings(simulator, source):
    schemas = {table.name: table.columns + table.partition_keys for table in simulator.scenario.tables}
    interpreter, memory = Interpreter(format_of(simulator, source), SqlEngine(workers=0)), SqlMemory()
    return [interpreter.read(observation, memory, schemas.get) for observation in collected(simulator, source)]


def writes_in(observations):
    return [each for each in observations if each.writes and each.status is Status.SUCCEEDED]


def events_of(simulator):
    return [json.loads(line) for line in (simulator.folder / "spark-hook/events.jsonl").read_bytes().splitlines()]


def during_outage(events):
    return [event for event in events if OUTAGE["start"] <= parse_time(event["eventTime"]) < OUTAGE["end"]]


def test_the_files_do_not_depend_on_how_time_is_cut_into_steps(tmp_path):
    faults = random_faults(START, 1, 15, length=HOUR, pause=HOUR)
    scenario = generated_scenario(START, 1, tables=8, days=2, faults=faults, quirks=set(Quirk))
    stepped, random = Simulator(tmp_path / "stepped", scenario), Random(1)
    for moment in [*sorted(random.sample(range(START, START + 2 * DAY), 300)), START + 2 * DAY, START]:
        stepped.advance(moment)

    assert files_of(stepped) == files_of(played(tmp_path / "at once", scenario, START + 2 * DAY))


def test_the_seed_alone_decides_the_bytes(tmp_path):
    def files(name, seed):
        return files_of(played(tmp_path / name, demo_scenario(NOW, seed), NOW - 7 * DAY))

    assert files("a", 1) == files("b", 1) != files("c", 2)


def test_an_earlier_simulation_is_not_written_over(demo):
    with pytest.raises(FileExistsError, match="a folder of its own"):
        Simulator(demo.folder, demo.scenario)


@pytest.mark.parametrize(
    "query", ["SELECT x FROM t", "SELECT a.x FROM (SELECT b.x FROM t b) a", "SELECT f(a.x) FROM t a"]
)
def test_a_query_whose_true_lineage_is_unclear_is_refused(query):
    with pytest.raises(ValueError, match="a simulated query must"):
        select(query)


def test_the_truth_keeps_views_and_collapses_temporary_tables(demo):
    upstreams, lineage = demo.scenario.upstreams(), demo.scenario.lineage()

    assert upstreams["dws.user_day"] == ["dwd.paid_items"]
    assert upstreams["dws.product_day"] == ["dim.products", "dwd.order_items"]
    assert upstreams["ads.region_sales_*"] == ["dws.store_day"]
    assert lineage["dim.users"].columns["full_name"] == {
        ("ods.users", "first_name"),
        ("ods.users", "last_name"),
    }


@pytest.mark.parametrize("hours", [0, 21, 62])
def test_each_demo_fault_has_its_own_table_and_is_recent_at_any_time(tmp_path, hours):
    now = NOW + hours * HOUR
    simulator = played(tmp_path, replace(demo_scenario(now), start=now - 2 * DAY), now)
    tables = [table for planted in simulator.scenario.planted for table in planted.tables]
    written = {run.target for run in simulator.runs if run.wrote and run.end > now - 25 * HOUR}

    assert len(set(tables)) == len(tables) == 9
    assert set(tables) - written == {"ads.partner_feed_*"}
    assert len(simulator.missed_writes(simulator.scenario.faults[0])) >= 5


def test_the_demo_moves_every_minute(tmp_path):
    simulator = played(tmp_path, replace(demo_scenario(NOW), start=NOW - HOUR), NOW)
    before = files_of(simulator)
    simulator.advance(NOW + 70_000)

    changed = {name.split("/")[0] for name, data in files_of(simulator).items() if data != before.get(name)}
    assert changed == {"hive-hook", "spark-hook", "hs2-log", "spark-log", "metastore"}


@pytest.mark.parametrize("source", ["etl", "hs2-log", "spark-log"])
def test_the_sql_parses_to_the_true_lineage_but_for_the_planted_faults(demo, source):
    truth, wrong, unparsed, seen = demo.scenario.lineage(), set(), set(), set()
    for reading in readings(demo, source):
        unparsed.update(table for statement in reading.failed for table in statement.error.tables)
        for lineage in (claim.lineage for claim in reading.claims if claim.position is not None):
            if lineage.kind in (Kind.INSERT, Kind.CTAS, Kind.VIEW):
                flow = next((flow for name, flow in truth.items() if fits(lineage.target, name)), None)
                columns = {origin.column: set(origin.sources) for origin in lineage.columns if origin.sources}
                seen.add(lineage.target)
                if not flow or (set(lineage.inputs), columns) != (flow.inputs, flow.columns):
                    wrong.add(lineage.target)

    def planted(*kinds):
        return {each.tables[0] for each in demo.scenario.planted if each.kind in kinds and source in each.sources}

    assert len(seen) > 5
    assert unparsed == planted(PARSE_FAILURE)
    assert wrong == planted("edge_conflict", "dynamic_sql")


def test_hives_hook_gives_the_true_lineage_but_behind_the_temporary_table(demo):
    truth, views = demo.scenario.lineage(), demo.scenario.views()
    lineages = {write.lineage for each in collected(demo, "hive-hook") for write in each.writes}

    def is_true(lineage):
        flows = [flow.through(views) for name, flow in truth.items() if fits(lineage.target, name)]
        columns = {origin.column: set(origin.sources) for origin in lineage.columns}
        return any((flow.inputs, flow.columns) == (set(lineage.inputs), columns) for flow in flows)

    wrong = {lineage.target for lineage in lineages if not is_true(lineage)}
    assert wrong == {"dws.product_day", "default.tmp_product_sales"}


def test_sparks_hook_reports_each_write_until_its_producer_goes_silent(demo):
    truth, views = demo.scenario.lineage(), demo.scenario.views()
    missed = demo.missed_writes(demo.scenario.faults[0])
    runs = {run.id: run for run in demo.runs if run.wrote and run.job.engine is Engine.SPARK and run not in missed}
    reported = writes_in(collected(demo, "spark-hook"))

    assert {each.run_id for each in reported} == set(runs)
    for each in reported:
        run, lineage = runs[each.run_id], each.writes[0].lineage
        inputs = {split_namespace(name)[1] for name in (*lineage.inputs, *(read.name for read in each.reads))}
        assert (split_namespace(lineage.target)[1], each.ended_at) == (run.target, run.end)
        assert inputs == truth[run.target].through(views).inputs


def test_hives_log_tells_every_run_through_rotations_and_a_clock_change(ordinary):
    runs = [run for run in ordinary.runs if run.job.engine is Engine.HIVE]
    told = [each for each in collected(ordinary, "hs2-log") if each.status is not Status.STARTED]

    assert (ordinary.folder / "hs2-log/hive.log.2026-10-25").exists()
    assert {run.failed for run in runs} == {True, False}
    assert Counter((each.sql.text, each.status is Status.FAILED) for each in told) == Counter(
        (run.sql, run.failed) for run in runs
    )


def test_hives_log_names_dynamic_partitions(demo):
    def named(writes):
        return {
            each for write in writes if write.lineage.target == "dwd.order_items" for each in write.partitions.named
        }

    written = {each for run in demo.runs if run.wrote and run.target == "dwd.order_items" for each in run.partitions}
    assert len(written) == 8 * 4
    assert named(write for each in writes_in(collected(demo, "hs2-log")) for write in each.writes) == written


def test_the_metastore_dates_each_table_and_partition_within_its_last_write(demo):
    last_runs = {(run.target, each): run for run in demo.runs if run.wrote for each in run.partitions or [()]}
    contents = {
        (table.name, partition): held
        for table in collected(demo, "metastore")
        for partition, held in table.partitions or [((), table.contents)]
        if held.files
    }

    assert contents.keys() == last_runs.keys()
    assert all(run.start <= contents[key].changed_at <= run.end for key, run in last_runs.items())


def test_the_metastore_escapes_partition_names_as_hive_does(demo):
    with closing(sqlite3.connect(demo.folder / "metastore/metastore.db")) as database:
        names = {name for (name,) in database.execute("SELECT PART_NAME FROM PARTITIONS")}

    assert "dt=2026-12-24/channel=app%2Fios" in names
    assert names == {partition_name(each) for run in demo.runs if run.wrote for each in run.partitions}


def test_a_stopped_source_loses_exactly_the_writes_of_its_outage(under):
    fault = SourceStops("hive-hook", **OUTAGE)
    simulator = under(fault)
    writes = [run for run in simulator.runs if run.job.engine is Engine.HIVE and run.statement.kind is Kind.INSERT]
    missed = [run for run in writes if fault.start <= run.end < fault.end]

    assert simulator.missed_writes(fault) == missed != []
    assert len(collected(simulator, "hive-hook")) == len(writes) - len(missed)


def test_a_stopped_producer_leaves_the_others_running(under):
    events = events_of(under(SourceStops("spark-hook", "orders", **OUTAGE)))

    assert {event["job"]["namespace"] for event in during_outage(events)} == {"growth"}
    assert {event["job"]["namespace"] for event in events} == {"growth", "orders"}


def test_only_start_events_come(under):
    assert {event["eventType"] for event in during_outage(events_of(under(OnlyStarts(**OUTAGE))))} == {"START"}


def test_events_lose_their_inputs_and_keep_their_outputs(under):
    events = events_of(under(InputsLost(**OUTAGE)))
    hollow = [event for event in events if not event["inputs"]]

    assert hollow == during_outage(events) != []
    assert {tuple(event["outputs"][0]["facets"]) for event in hollow} == {
        ("schema", "symlinks", "lifecycleStateChange")
    }


def test_hives_hook_can_lose_its_inputs_too(under):
    reported = collected(under(InputsLost("hive-hook")), "hive-hook")

    assert {write.lineage.inputs for each in reported for write in each.writes} == {()}


@pytest.mark.parametrize(
    ("log", "old", "new"),
    [("hs2-log/hive.log", b"2026", b"ts="), ("spark-log/queries.jsonl", b"{", b"query_id=")],
)
def test_a_log_goes_on_in_another_format(under, log, old, new):
    lines = files_of(under(FormatChanges(log.split("/")[0], start=OUTAGE["start"])))[log].splitlines()

    assert lines[0].startswith(old)
    assert lines[-1].startswith(new)


def test_a_vanished_log_stays_away_even_for_late_lines_and_then_comes_back(under):
    simulator = under(LateDelivery("hs2-log", HOUR), LogVanishes(**OUTAGE), until=OUTAGE["end"] - 1)
    assert not (simulator.folder / "hs2-log").exists()

    simulator.advance(END)
    assert writes_in(collected(simulator, "hs2-log"))


def test_stopped_jobs_leave_no_trace_and_the_other_engine_goes_on(under):
    runs = under(JobsStop(Engine.SPARK, **OUTAGE)).runs

    assert {run.job.engine for run in runs if OUTAGE["start"] + MINUTE < run.start < OUTAGE["end"]} == {Engine.HIVE}
    assert Engine.SPARK in {run.job.engine for run in runs if run.start > OUTAGE["end"]}


def test_random_faults_never_overlap_and_each_spoils_enough_writes_to_be_noticed(tmp_path):
    faults = random_faults(START, 1, 15, length=2 * HOUR, pause=HOUR)
    simulator = played(tmp_path, generated_scenario(START, 1, tables=4, faults=faults), faults[-1].end)

    assert len({planted.sentence for planted in simulator.scenario.planted}) == 15
    assert all(one.end + HOUR <= other.start for one, other in pairwise(faults))
    assert all(
        len(simulator.missed_writes(fault)) >= 5 for fault in faults if not isinstance(fault, JobsStop | CollectorHangs)
    )


def test_a_late_log_lags_and_then_catches_up_in_order(tmp_path, under):
    late = under(LateDelivery("spark-log", HOUR, **OUTAGE), until=START + 6 * HOUR)
    log = late.folder / "spark-log/queries.jsonl"
    assert parse_time(json.loads(log.read_bytes().splitlines()[-1])["end_time"]) <= START + 5 * HOUR

    late.advance(END)
    punctual = played(tmp_path / "punctual", replace(late.scenario, conditions=()), END)
    assert log.read_bytes() == files_of(punctual)["spark-log/queries.jsonl"]


def test_a_dbt_builds_events_all_come_at_its_end(tmp_path):
    simulator = played(tmp_path, generated_scenario(START, 1, quirks={Quirk.DBT_BUILD}), START + 4 * HOUR)
    models = [run for run in simulator.runs if run.job.dbt]
    build_end = models[0].session_end

    def reported_by(moment):
        simulator.advance(moment)
        return [each for each in writes_in(collected(simulator, "spark-hook")) if each.producer == "dbt"]

    assert 100 * MINUTE < build_end - models[0].start < 140 * MINUTE
    assert reported_by(build_end - 1) == []
    assert len(reported_by(build_end)) == 12


def test_a_backfill_writes_old_partitions(under):
    runs = under(Backfill("table_0", days=3, start=START + HOUR)).runs
    days = {run.variables["dt"] for run in runs if run.job.name == "table_0"}

    assert days == {"2026-10-20", "2026-10-21", "2026-10-22", "2026-10-23"}


def test_a_duplicate_is_the_same_record_again(under):
    lines = files_of(under(Duplicates("spark-hook", rate=0.5)))["spark-hook/events.jsonl"].splitlines()

    assert set(Counter(lines).values()) == {1, 2}


def test_calendar_jobs_keep_local_time_and_their_days(ordinary):
    def starts(job):
        runs = [run for run in ordinary.runs if run.job.name == job and not run.failed]
        return [to_datetime(run.start).astimezone(ordinary.scenario.zone) for run in runs]

    assert {start.weekday() for start in starts("weekday_spark")} == {0, 1, 2, 3, 4}
    assert [start.day for start in starts("weekly_spark")] == [25, 1]
    assert [start.day for start in starts("monthly_hive")] == [1]
    assert [start.hour for start in starts("nightly_hive")] == [2] * 10
    assert max(starts("retired_hive")).day == 26


def test_a_sampled_hook_reports_the_share_that_its_config_states(ordinary):
    runs = [run for run in ordinary.runs if run.wrote and run.job.engine is Engine.HIVE and run.statement.flow.inputs]
    reported = {each.raw for each in writes_in(collected(ordinary, "hive-hook"))}

    assert len(reported) / len(runs) == pytest.approx(settings_of(ordinary, "hive-hook")["sample_rate"], abs=0.06)


def test_a_hook_leaves_out_just_the_tables_that_its_config_does(ordinary):
    patterns = settings_of(ordinary, "spark-hook")["tables"]
    written = {run.target for run in ordinary.runs if run.wrote and run.job.engine is Engine.SPARK}
    observations = writes_in(collected(ordinary, "spark-hook"))
    reported = {split_namespace(each.writes[0].lineage.target)[1] for each in observations}

    assert written - reported == {"sandbox.trial"}
    assert reported == {table for table in written if any(fits(table, pattern) for pattern in patterns)}


def test_a_failed_write_is_tried_again(ordinary):
    failed = {run.session for run in ordinary.runs if run.failed and run.statement.kind}

    assert failed
    assert failed <= {run.session for run in ordinary.runs if run.wrote}


@pytest.mark.parametrize("tables", [4, 5, 300])
def test_a_generated_warehouse_has_as_many_tables_as_asked_for(tables):
    assert len(generated_scenario(START, 1, tables=tables).tables) == tables
