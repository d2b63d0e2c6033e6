import json

import pytest

from collectors.formats.flink.log import FlinkLog
from collectors.formats.flink.plans import read_plan
from collectors.model.facts import Basis, Partitions, Status
from tests.support.decoding import decode, errors, observations

ID = "a" * 32
NAME = "insert-into_cat.dw.clicks"


def table(name, **resolved):
    return {"table": {"identifier": name, "resolvedTable": {"schema": {"columns": [{"name": "id"}]}, **resolved}}}


def plan(version="2.3"):
    row = {"outputType": "ROW<`id` INT>"}
    scan = {"id": 1, "type": "stream-exec-table-source-scan_1", "scanTableSource": table("`cat`.`ods`.`events`")}
    sink = {
        "id": 2,
        "type": "stream-exec-sink_1",
        "dynamicTableSink": table("`cat`.`dw`.`clicks`", partitionKeys=["dt"]),
    }
    return json.dumps(
        {"flinkVersion": version, "nodes": [scan | row, sink | row], "edges": [{"source": 1, "target": 2}]}
    )


def line(minute, message):
    return f"2026-01-01 00:{minute:02}:00,000 INFO  org.apache.flink.runtime.X [] - {message}"


def start(name=NAME, source="events"):
    attempt = f"{'b' * 32}_{'c' * 32}_0_0"
    task = f"Source: {source}[1] -> clicks[2]: Writer (1/1) ({attempt}) switched from CREATED to SCHEDULED."
    return [line(0, f"Submitting job '{name}' ({ID})."), line(0, task)]


def checkpoint(minute):
    return line(minute, f"Completed checkpoint {minute} for job {ID} (1 bytes).")


def commit(minute):
    return line(minute, "Partition {dt=a, b} of table `cat`.`dw`.`clicks` is ready to be committed")


def end(minute, state):
    return line(minute, f"Job {NAME} ({ID}) switched from state RUNNING to {state}.")


def runs(*lines, **options):
    return observations(decode(FlinkLog, lines, **options))


def test_checkpoints_show_that_a_streaming_job_lives_every_few_minutes():
    lines = [plan(), *start(), *map(checkpoint, range(12))]
    found = runs(*lines, cuts=range(len(lines)))
    assert [run.status for run in found] == [Status.RUNNING] * 3
    assert {(run.engine_run_id, run.writes[0].lineage.inputs) for run in found} == {(ID, ("cat.ods.events",))}
    assert found == runs(*lines)


@pytest.mark.parametrize(
    ("lines", "statuses"),
    [
        ([checkpoint(0), end(0, "FAILED")], [Status.FAILED]),
        ([checkpoint(2), end(3, "FAILED")], [Status.RUNNING, Status.FAILED]),
        ([checkpoint(0), end(1, "CANCELED")], [Status.SUCCEEDED]),
        ([end(1, "CANCELED")], [Status.FAILED]),
    ],
)
def test_what_a_job_checkpointed_stays_written_however_it_ends(lines, statuses):
    assert [run.status for run in runs(*start(), *lines)] == statuses


def test_a_committed_partition_waits_for_its_jobs_next_report():
    lines = [plan(), *start(), checkpoint(1), commit(3), checkpoint(6)]
    first, second = runs(*lines, cuts=range(len(lines)))
    assert first.writes[0].partitions == Partitions()
    assert second.writes[0].partitions.named == ((("dt", "a, b"),),)


def test_a_taskmanagers_log_alone_shows_its_partitions():
    (run,) = runs(commit(1), commit(2))
    assert (run.basis, run.writes[0].partitions.named) == (Basis.WITNESS, ((("dt", "a, b"),),))


def test_a_plan_counts_whether_it_is_read_before_the_log_or_after():
    (run,) = runs(*start(), end(1, "FINISHED"), plan())
    assert run.basis is Basis.EXECUTED


def test_a_plan_with_other_sources_than_the_job_is_not_believed():
    (run,) = runs(plan(), *start(source="other_events"), end(1, "FINISHED"))
    assert (run.basis, run.writes[0].lineage.inputs) == (Basis.WITNESS, ())


def test_a_sink_that_is_used_twice_is_one_table():
    (run,) = runs(*start(f"{NAME}_1,cat.dw.clicks_2,cat.dw.top_10"), end(1, "FINISHED"))
    assert [write.lineage.target for write in run.writes] == ["cat.dw.clicks", "cat.dw.top_10"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (plan("3.0"), "unsupported_version"),
        (plan()[:-40], "invalid_json"),
        (json.dumps(json.loads(plan()), indent=2)[:-40], "invalid_json"),
        ('{"flinkVersion": "2.3", "nodes": [{}]}', "invalid_plan"),
        (start()[0][:-20], "cut_off"),
    ],
)
def test_bad_input_is_a_failure(text, error):
    assert errors(decode(FlinkLog, text.splitlines())) == [error]


@pytest.mark.parametrize("name", ["02_fan_out", "03_clicks_hourly"])
def test_a_plans_columns_are_the_true_ones(captures, name):
    capture = captures / "flink-2.3"
    statements = json.loads((capture / "truth.json").read_text())["statements"]
    true = {to: sources for one in statements if name in one["source"] for to, sources in one["columns"].items()}
    assert columns_in(capture, name) == true


@pytest.mark.parametrize(("name", "counted"), [("01_section_daily", []), ("04_restate_day", ["page_views.user_id"])])
def test_columns_are_followed_through_joins_and_aggregates(captures, name, counted):
    found = columns_in(captures / "flink-2.3", name)
    assert found["lakehouse.dw.section_daily.section"] == ["lakehouse.ods.pages.section"]
    assert found["lakehouse.dw.section_daily.view_count"] == [f"lakehouse.ods.{column}" for column in counted]


def columns_in(capture, name):
    lineages = [write.lineage for write in read_plan((capture / f"plans/{name}.json").read_text()).writes]
    return {f"{one.target}.{to.column}": list(map(".".join, to.sources)) for one in lineages for to in one.columns}
