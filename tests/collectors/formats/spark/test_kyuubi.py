import json

import pytest

from collectors.formats.spark.kyuubi import Kyuubi
from collectors.model.facts import Lineage, Origin, Read, Skip, Status
from tests.support.decoding import decode, errors, rejection
from tests.support.site import Site

NOON = 1_798_200_000_000


def event(inputs=("spark_catalog.db.a",), outputs=("spark_catalog.db.b",), columns=None, **fields):
    """Built from the plug-in's class definitions."""
    listed = [{"column": column, "originalColumns": sources} for column, sources in (columns or {}).items()]
    lineage = {"inputTables": inputs, "outputTables": outputs, "columnLineage": listed}
    return json.dumps({"executionId": 7, "eventTime": NOON, "exception": None, "lineage": lineage, **fields})


def test_an_event_gives_tables_and_columns_without_the_markers():
    columns = {
        "spark_catalog.db.b.X": ["spark_catalog.db.a.y", "__local__.col1"],
        "spark_catalog.db.b.n": ["spark_catalog.db.a.__count__"],
        "spark_catalog.db.b.most": ["spark_catalog.db.a.__subquery__.z"],
        "spark_catalog.db.b.constant_or_lost": [],
    }
    (run,) = decode(Kyuubi, [event(inputs=["spark_catalog.db.a", "__local__"], columns=columns)])
    origins = (Origin("most", (("db.a", "z"),)), Origin("n"), Origin("x", (("db.a", "y"),)))
    assert (run.ended_at, run.writes[0].lineage) == (NOON, Lineage("db.b", inputs=("db.a",), columns=origins))


def test_a_directory_is_a_path():
    (run,) = decode(Kyuubi, [event(["db.a"], ["`/out/v1.2`"], {"`/out/v1.2`.x": ["db.a.x"]})])
    assert run.writes[0].lineage == Lineage("/out/v1.2", inputs=("db.a",), columns=(Origin("x", (("db.a", "x"),)),))


@pytest.mark.parametrize("outputs", [[], ["round(x, 1"]])
def test_a_select_is_a_read(outputs):
    (run,) = decode(Kyuubi, [event(outputs=outputs)])
    assert (run.writes, run.reads) == ((), (Read("db.a"),))


def test_an_exception_is_a_failed_run_and_no_failure_of_the_source():
    (run,) = decode(Kyuubi, [event(lineage=None, exception={"message": "boom"})])
    assert run.status is Status.FAILED


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (event(lineage=None), "hook_failed"),
        (f'{{"executionId": 1, "eventTime": {NOON}}}', "hook_failed"),
        (event()[:60], "invalid_json"),
        (event(lineage={"sources": []}), "invalid_event"),
        (event(eventTime=None), "invalid_event"),
        ('{"hello": 1}', "invalid_event"),
    ],
)
def test_a_bad_event_is_a_failure(text, error):
    assert errors(decode(Kyuubi, [text])) == [error]


@pytest.mark.parametrize(
    "text", ['{"Event": "SparkListenerJobEnd"}', '{"statementId": "s", "executionId": 7}', event([], [])]
)
def test_other_events_are_skipped(text):
    assert [type(fact) for fact in decode(Kyuubi, [text])] == [Skip]


def test_another_format_is_rejected():
    assert rejection(Kyuubi, "id,sql\n1,select 1\n")


def test_both_dispatchers_are_found_in_a_folder(tmp_path):
    day = tmp_path / "events/operation_lineage_kyuubi/day=20261225"
    day.mkdir(parents=True)
    (day / "app.json").write_text(event(eventType="operation_lineage_kyuubi") + "\n")
    in_spark = event(eventTime=NOON + 60_000, Event="org.apache.kyuubi.plugin.lineage.OperationLineageSparkEvent")
    (tmp_path / "events/application_1_0001").write_text(f'{{"Event":"SparkListenerLogStart"}}\n{in_spark}\n')
    site = Site(tmp_path, {"name": "kyuubi", "type": "kyuubi", "path": "events"}).collect()
    hook = site.tables()["db.b"]["methods"]["hook"]
    assert (hook["upstreams"], hook["runs"]) == (["db.a"], 2)
