"""Short runs of benchmarks/collection_faults.py."""

from contextlib import closing

import pytest

from benchmarks.collection_faults import START, Trial, live_quietly, verdict_of
from benchmarks.simulation.faults import CollectorHangs, FormatChanges, InputsLost, LogVanishes, OnlyStarts
from benchmarks.simulation.platforms import generated_scenario
from collectors.model.times import HOUR, MINUTE
from linemon.simulator.conditions import HIVE_HOOK, HIVE_LOG, SPARK_HOOK, SPARK_LOG
from linemon.simulator.faults import SourceStops

pytestmark = pytest.mark.one_store

WHEN = {"start": START + 3 * HOUR + MINUTE, "end": START + 5 * HOUR}


@pytest.mark.parametrize(
    "fault",
    [
        SourceStops(HIVE_HOOK, **WHEN),
        SourceStops(SPARK_HOOK, "orders", **WHEN),
        OnlyStarts(**WHEN),
        InputsLost(HIVE_HOOK, **WHEN),
        FormatChanges(SPARK_LOG, **WHEN),
        LogVanishes(HIVE_LOG, **WHEN),
        CollectorHangs(SPARK_HOOK, **WHEN),
    ],
    ids=lambda fault: fault.planted.sentence,
)
def test_a_fault_is_one_timely_incident_on_the_right_source(tmp_path, fault):
    scenario = generated_scenario(START, 1, tables=4, faults=[fault])
    with closing(Trial(tmp_path, scenario, START + 3 * HOUR)) as trial:
        trial.run_until(START + 6 * HOUR)
        verdict = verdict_of(trial, fault, trial.incidents())

    assert verdict.is_caught, verdict.incidents
    assert verdict.is_within(verdict.due or fault.start + HOUR)


def test_ordinary_life_wakes_nobody(tmp_path):
    assert live_quietly(tmp_path, days=2, seed=1, tables=4, step=HOUR).false_alarms == []
