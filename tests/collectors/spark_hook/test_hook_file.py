import ast
import json
import subprocess
import sys
from collections import Counter
from unittest import mock

import pytest

from collectors.formats.openlineage.hook import OpenLineage
from collectors.model.facts import Kind, Origin, Partitions
from collectors.model.format import NoOptions, NoState, Settings
from collectors.model.records import Record
from collectors.spark_hook import hook_source, listener
from collectors.spark_hook.events import Application, run_events
from collectors.spark_hook.model import Change, Column, Dataset, Execution, Flow
from tests.support.site import linemon

APPLICATION = Application("app-1", "daily", "etl", "3.5.3", "spark", "hive://metastore:9083")


def test_the_file_needs_only_the_standard_library_and_never_raises(tmp_path):
    assert linemon("hook", "spark", tmp_path).status == 0
    program = "import linemon_hook; print(linemon_hook.install(object()))"
    ran = subprocess.run([sys.executable, "-S", "-E", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "False\n")
    assert "it is off: it needs a classic SparkSession" in ran.stderr


def test_the_file_is_python_3_8_and_its_parts_share_no_name():
    body = ast.parse(hook_source(), feature_version=(3, 8)).body
    names = [
        getattr(node, "name", None) or node.targets[0].id for node in body if {"name", "targets"} & {*node._fields}
    ]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_an_older_hook_is_replaced_but_no_other_file(tmp_path):
    assert [linemon("hook", "spark", tmp_path / "lineage.py").status for _ in range(2)] == [0, 0]
    (tmp_path / "job.py").write_text("mine")
    assert linemon("hook", "spark", tmp_path / "job.py").status == 2
    assert (tmp_path / "job.py").read_text() == "mine"


def test_a_name_that_python_cannot_import_is_refused(tmp_path):
    assert "could not import" in linemon("hook", "spark", tmp_path / "my-hook.py").err


def decoded(change):
    events = run_events(APPLICATION, Execution("run", 100, 110, sql="INSERT INTO t PARTITION (dt='${dt}') ..."), change)
    return list(OpenLineage(Settings(), NoOptions()).decode(Record(json.dumps(events[1]), "here"), NoState()))


def test_constants_counts_and_kinds_reach_the_decoder():
    orders = Dataset("spark_catalog.ods.orders")
    columns = [Column(1, "a", frozenset({(orders, "id")})), Column(2, "b", frozenset()), Column(3, "shop", None)]
    change = Change(Dataset("dw.t"), "dataframe", Flow({orders}, columns), keys=["dt", "shop"], fixed={"dt": "1"})
    change.partition_count = 2
    (observation,) = decoded(change)
    (write,) = observation.writes
    assert write.partitions == Partitions(dynamic_keys=("shop",), fixed=(("dt", "1"),), count=2)
    assert write.lineage.kind is Kind.DATAFRAME
    assert write.lineage.columns == (Origin("a", ((observation.reads[0].name, "id"),)), Origin("b"), Origin("dt"))


def test_keys_in_a_path_are_not_sent():
    assert decoded(Change(Dataset(location="s3a://key:secret@lake/x")))[0].writes[0].lineage.target == "s3a://lake/x"


@pytest.fixture
def hear(monkeypatch):
    """Has a listener hear of executions whose command is this, and gives the events that it sent."""

    def run(read_command, times=1, sample_rate=1):
        monkeypatch.setattr(listener, "read_command", read_command)
        monkeypatch.setattr(listener, "_execution", lambda *_: Execution("run", 100, 110))
        sender = mock.Mock()
        hook = listener._Listener(mock.Mock(), APPLICATION, sender, sample_rate)
        hook._random.seed(1)
        for _ in range(times):
            hook.onSuccess("command", mock.Mock(), 1)
        return [call.args[1][1] for call in sender.send.call_args_list]

    return run


def test_writes_are_sampled_but_renames_are_not(hear):
    assert 10 < len(hear(lambda _: listener.Command(Change(Dataset("dw.t"))), 100, 0.25)) < 40
    assert len(hear(lambda _: listener.Command(Change(Dataset("dw.t"), "rename")), 10, 0.25)) == 10


def test_a_command_that_cannot_be_read_becomes_a_visible_failure(hear):
    (event,) = hear(mock.Mock(side_effect=RuntimeError("no such method")))
    _, failure = OpenLineage(Settings(), NoOptions()).decode(Record(json.dumps(event), "here"), NoState())
    assert failure.error == "extraction_error"
    assert "no such method" in failure.message
