import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from collectors.processes import collect_garbage_seldom

pytest_plugins = ["tests.support.postgres", "tests.support.databases", "tests.support.catalogs"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """All that is imported by now lives on, so searching it for garbage only slows the tests."""
    gc.collect()
    collect_garbage_seldom()


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test for want of something outside the repository. In CI that is a failure."""

    def skip_or_fail(reason):
        if os.environ.get("CI"):
            pytest.fail(f"{reason}, and CI may not skip")
        pytest.skip(reason)

    return skip_or_fail


@pytest.fixture(scope="session")
def shared(unavailable):
    """The folder of captures and samples beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "captures").is_dir():
        unavailable("needs the captures and samples in ../shared")
    return folder
