"""A seeded warehouse that writes its life in the real formats, for the demo, tests and benchmarks."""

from linemon.simulator.demo import demo_scenario
from linemon.simulator.driver import Simulator
from linemon.simulator.faults import Planted
from linemon.simulator.scenario import Scenario

__all__ = [
    "Planted",
    "Scenario",
    "Simulator",
    "demo_scenario",
]
