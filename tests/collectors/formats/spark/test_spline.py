import json

import msgspec
import pytest

from collectors.formats.spark.spline import hook as spline
from collectors.formats.spark.spline.hook import Spline
from collectors.framing.framer import records_in
from collectors.model.facts import Kind, Lineage, Origin, Read, Skip, Status
from collectors.model.format import Framing, NoOptions, Settings
from collectors.model.records import Record
from tests.support.decoding import decode, decode_with_any_cut, errors, observations, rejection
from tests.support.site import Site
from tests.support.spline_messages import NOON, attribute, event, location, plan


def facts_of(*messages, **options):
    return decode(Spline, [each if isinstance(each, str) else json.dumps(each) for each in messages], **options)


def lineage_of(message):
    (run,) = observations(facts_of(message, event()))
    return run.writes[0].lineage


def test_a_plan_and_its_event_are_one_run():
    (run,) = observations(decode_with_any_cut(Spline, [json.dumps(plan()), json.dumps(event())]))
    assert (run.started_at, run.ended_at, run.status) == (NOON - 5000, NOON, Status.SUCCEEDED)
    assert (run.engine, run.job, run.job_run, run.user) == ("spark", "totals *", "application_1_0001", "etl")
    assert run.writes[0].lineage == Lineage(
        "dws.totals",
        inputs=("ods.orders", "ods.users"),
        columns=(Origin("id", (("ods.orders", "id"),)), Origin("tag"), Origin("total", (("ods.orders", "amount"),))),
        indirect=(("ods.orders", "id"), ("ods.users", "uid")),
    )
    assert ("dws.totals", location("dws.totals")) in run.locations


def test_the_raw_record_keeps_the_extras_but_not_the_graph():
    (run,) = observations(facts_of(plan(), event()))
    raw = json.loads(run.raw)
    assert raw["executionPlan"]["extraInfo"] == {"appName": "totals", "originQuery": "insert into t select 1"}
    assert raw["executionEvent"] == event()
    assert run.sql is None


def test_a_plan_alone_is_no_run():
    assert [type(fact) for fact in facts_of(plan())] == [Skip]


def test_each_event_of_one_plan_is_a_run():
    runs = observations(facts_of(plan(), event(), event(at=NOON + 1), plan(), event(at=NOON + 2), cuts=range(5)))
    assert len({run.run_id for run in runs}) == 3


def test_an_event_may_come_before_its_plan():
    facts = facts_of(event(), plan())
    assert (len(observations(facts)), errors(facts)) == (1, [])


def test_an_event_without_a_plan_fails_once_and_is_still_completed_by_a_late_plan():
    facts = facts_of(event(), plan("other"), plan(), cuts=(1, 2))
    assert (errors(facts), len(observations(facts))) == (["missing_plan"], 1)


def test_a_late_plan_takes_its_events_failure_back(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/event.json").write_text(json.dumps(event()) + "\n")
    site = Site(tmp_path, {"name": "hook", "type": "spline", "path": "in"}).collect()
    assert len(site.json("failures")) == 1
    (tmp_path / "in/plan.json").write_text(json.dumps(plan()) + "\n")
    (source,) = site.collect().json("status")["sources"]
    assert (site.json("failures"), source["records"], source["failures"]) == ([], 1, 0)
    assert "dws.totals" in site.tables()


def test_a_failed_run_without_a_plan_is_no_failure_to_read():
    assert errors(facts_of(event(error="boom"))) == []


def test_an_event_with_an_error_is_a_failed_run():
    assert observations(facts_of(plan(), event(error="boom")))[0].status is Status.FAILED


def test_the_state_stays_bounded_and_no_event_vanishes(monkeypatch):
    monkeypatch.setattr(spline, "MOST_PLAN_BYTES", 10_000)
    monkeypatch.setattr(spline, "MOST_WAITING_BYTES", 2_000)
    decoder, state, facts = Spline(Settings(), NoOptions()), spline.State(), []
    messages = [each for n in range(100) for each in (plan(f"p{n}"), event(f"p{n}"), event(f"lost{n}"))]
    for message in (plan("slow"), *messages, event("slow")):
        facts += decoder.decode(Record(json.dumps(message), "x"), state)
    assert len(msgspec.json.encode(state)) < 14_000
    facts += decoder.pause(state)
    assert (len(observations(facts)), errors(facts)) == (101, ["missing_plan"] * 100)


@pytest.mark.parametrize(
    ("write", "target", "kind"),
    [
        ({"name": "DropTableCommand", "params": {}}, location("dws.totals"), Kind.DROP),
        ({"name": "CreateHiveTableAsSelectCommand", "params": {}}, location("dws.totals"), Kind.CTAS),
        ({"name": "CreateDataSourceTableAsSelectCommand", "append": True}, "dws.totals", Kind.DATAFRAME),
        ({"name": "InsertIntoHadoopFsRelationCommand", "params": None}, location("dws.totals"), Kind.DATAFRAME),
        ({"params": {"table": {"identifier": "Lake.db.t"}}}, "lake.db.t", Kind.INSERT),
        ({"params": {"table": {"identifier": "`t`"}}}, "default.t", Kind.INSERT),
        ({"params": {"table": {"identifier": "parquet file:/x.y"}}}, location("dws.totals"), Kind.INSERT),
        ({"params": {}, "outputSource": "jdbc:mysql://h:1/db?password=x:shop.T"}, "jdbc\x1fshop.t", Kind.INSERT),
        ({"params": {}, "outputSource": "kafka:clicks"}, "kafka:///clicks", Kind.INSERT),
        ({"params": {}, "outputSource": "mongodb://u:hunter2@h/db.c"}, "mongodb://u:***@h/db.c", Kind.INSERT),
    ],
)
def test_the_write_gives_the_target_and_the_kind(write, target, kind):
    lineage = lineage_of(plan(**write))
    assert (lineage.target, lineage.kind) == (target, kind)


def test_an_action_that_writes_nothing_is_a_read():
    (run,) = observations(facts_of(plan(outputSource="memory://mac/jvm_1", params={}), event()))
    assert (run.writes, run.reads) == ((), (Read("ods.orders"), Read("ods.users")))


def test_a_subquery_marks_the_inputs_as_incomplete_and_its_column_as_unknown():
    message = plan()
    message["expressions"]["functions"][0]["extra"] = {"simpleClassName": "ScalarSubquery"}
    lineage = lineage_of(message)
    assert lineage.inputs_lost
    assert [origin.column for origin in lineage.columns] == ["id", "tag"]


@pytest.mark.parametrize("children", [(), ("attr-3",), ("attr-1", "attr-404")])
def test_a_column_that_leads_nowhere_or_in_a_circle_is_unknown(children):
    message = plan()
    message["attributes"][3] = attribute("attr-3", "total", *children)
    assert "total" not in [origin.column for origin in lineage_of(message).columns]


def test_a_very_deep_chain_of_columns_is_followed():
    message = plan()
    message["attributes"][3] = attribute("attr-3", "total", "a5000")
    message["attributes"] += [attribute(f"a{n}", "x", f"a{n - 1}" if n else "attr-2") for n in range(5001)]
    assert Origin("total", (("ods.users", "uid"),)) in lineage_of(message).columns


def test_api_1_0_gives_tables_and_columns():
    def column(id):
        return {"_typeHint": "expr.AttrRef", "refId": id}

    total = {"_typeHint": "expr.Alias", "child": {"children": [column("b"), {"_typeHint": "expr.Literal"}]}}
    project = {"id": 1, "childIds": [2], "schema": ["a", "c"], "params": {"projectList": [column("a"), total]}}
    names = [{"id": id, "name": name} for id, name in (("a", "id"), ("b", "amount"), ("c", "total"))]
    message = {
        "id": "p1",
        "operations": {
            "write": {"id": 0, "childIds": [1], "outputSource": "s3://b/out", "extra": {"name": "Save"}},
            "reads": [{"id": 2, "childIds": [], "inputSources": ["s3://b/in"], "schema": ["a", "b"]}],
            "other": [project],
        },
        "extraInfo": {"appName": "old", "attributes": names},
    }
    (run,) = observations(facts_of(message, {"planId": "p1", "timestamp": NOON, "extra": {"durationNs": 10**9}}))
    assert (run.job, run.started_at) == ("old", NOON - 1000)
    assert run.writes[0].lineage.columns == (
        Origin("id", (("s3://b/in", "id"),)),
        Origin("total", (("s3://b/in", "amount"),)),
    )


def test_the_file_and_console_dispatchers_are_read():
    assert len(observations(facts_of({"executionPlan": plan(), "executionEvent": event()}))) == 1
    facts = facts_of("ExecutionPlan (apiVersion: 1.2):", plan(), "ExecutionEvent (apiVersion: 1.2):", event())
    assert (len(observations(facts)), errors(facts)) == (1, [])


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (json.dumps(plan())[:300], "invalid_json"),
        ("ExecutionPlan (apiVersion: 2.0):", "unknown_version"),
        ({"hello": 1}, "invalid_event"),
        ({"operations": {}}, "invalid_event"),
        (plan(id=None), "invalid_event"),
        (plan(outputSource="", params={}), "invalid_event"),
        (event(at="yesterday"), "invalid_event"),
        (event(at=NOON * 10**6), "invalid_event"),
    ],
)
def test_a_bad_record_is_a_failure(message, error):
    assert errors(facts_of(message)) == [error]


def test_another_format_is_rejected():
    assert rejection(Spline, '{"eventTime": "2026-01-01"}\n')
    assert rejection(Spline, json.dumps(plan())[:100]) is None


def test_every_sample_is_read_or_has_a_reason(shared):
    folder = shared / "samples/spline"
    found = {}
    for path in folder.rglob("*.*"):
        if reason := rejection(Spline, path.read_text()[:64000]):
            found[path.name] = reason
            continue
        facts = facts_of(*(record.text for record in records_in(path.read_bytes(), Framing.JSON, path.name)))
        lineages = [run.writes[0].lineage for run in observations(facts)]
        found[path.name] = errors(facts) or [(len(each.inputs), len(each.columns)) for each in lineages]
    # The schemas describe the API, and are no messages.
    schemas = {f"producer.api.v1.{minor}.json": ["invalid_event"] for minor in range(3)}
    assert found == schemas | {
        "triangle-lineage-3reads-20ops-3attr.json.txt": [(3, 60)],
        "triangle-lineage-5reads-3-10@10ops-4attr.json.txt": [(5, 12)],
    }


def test_plans_and_events_in_separate_files_are_joined(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/events.json").write_text(json.dumps([event(), event(at=NOON + 60_000)]))
    (tmp_path / "in/plans.json").write_text(json.dumps(plan(), indent=2))
    site = Site(tmp_path, {"name": "spline", "type": "spline", "path": "in"}).collect()
    hook = site.tables()["dws.totals"]["methods"]["hook"]
    assert (hook["upstreams"], hook["runs"]) == (["ods.orders", "ods.users"], 2)
    assert site.json("failures") == []
