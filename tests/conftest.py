import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from collectors.processes import collect_garbage_seldom
from tests.support.paths import DATA

pytest_plugins = [
    "tests.support.postgres",
    "tests.support.mariadb",
    "tests.support.databases",
    "tests.support.catalogs",
]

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
    """The folder of public samples and labelled SQL beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "samples").is_dir():
        unavailable("needs the samples and labelled SQL in ../shared")
    return folder


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """A folder with the output of each real engine. See data/README.md."""
    folder = tmp_path_factory.mktemp("captures")
    for archive in (DATA / "captures").iterdir():
        shutil.unpack_archive(archive, folder)
    return folder
