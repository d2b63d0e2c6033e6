"""A run's events are joined, however long the run takes."""

import pytest


@pytest.mark.parametrize("days", [8, 60])
def test_a_runs_end_finds_the_inputs_of_its_start(world, days):
    w = world("hook")
    w.hook(0, ["ods.x"], ["dw.a"], run="backfill", kind="START")
    w.at(1).collect()
    w.hook(days * 24 - 1, ["ods.y"], ["dw.other"], job="other")
    w.at(days * 24).collect()
    w.hook(days * 24 + 1, [], ["dw.a"], run="backfill")
    assert w.at(days * 24 + 2).collect().upstreams("dw.a") == ["ods.x"]
