"""A short run of benchmarks/alerts.py."""

import pytest

from benchmarks.alerts import run_platform

pytestmark = pytest.mark.one_store


@pytest.mark.parametrize("seed", [1, 6, 7])
def test_every_fault_is_caught_and_held_and_no_ordinary_day_pages(seed):
    counts = run_platform(seed, days=6, faults=3)
    caught = sum(counts[key.replace("planted", "caught")] for key in list(counts) if key.startswith("planted"))
    assert (caught, counts["false pages"], counts["dropped"], counts["lingering"]) == (3, 0, 0, 0)
