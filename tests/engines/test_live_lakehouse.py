"""Delta and Iceberg tables that deltalake and pyiceberg have just written."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import clocks, lakehouse
from tests.support.environments import programs_of
from tests.support.site import Site

pytestmark = pytest.mark.engines

PACKAGES = ("deltalake", "pyiceberg[sql-sqlite,pyarrow,pyiceberg-core]")


@pytest.fixture(scope="module")
def lake(tmp_path_factory, unavailable):
    """LINEMON_KEEP_CAPTURE names a folder in which to keep the tables."""
    python = programs_of("LINEMON_LAKE_VENV", PACKAGES, tmp_path_factory) / "python"
    folder = Path(os.environ.get("LINEMON_KEEP_CAPTURE") or tmp_path_factory.mktemp("lake"))
    with clocks.movable_clock(unavailable) as (settings, offset):
        clocks.move(offset, -24 * 3600)
        script = Path(__file__).parent / "lake/write.py"
        # It moves its own clock, and cannot sleep under libfaketime.
        subprocess.run([python, script], cwd=folder, env=os.environ | settings | {"FAKETIME_NO_CACHE": "1"}, check=True)
    return folder


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_commits_give_runs_their_partitions_and_only_a_lost_hook_pages(lake, tmp_path, kind):
    lakehouse.check(lake, tmp_path, kind)


def test_a_catalog_names_its_tables(lake, tmp_path):
    source = {"name": "lake", "type": "iceberg", "url": f"sqlite:///{lake}/catalog.db", "catalog": {"name": "lake"}}
    assert set(Site(tmp_path, source, now=None).collect().tables()) == {"mart.sales", "mart.manual"}
