"""A picture of every screen. After a change that is meant: pytest tests/tui/test_snapshots.py --snapshot-update"""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.tui.driving import dashboard

pytestmark = pytest.mark.anyio

SALES = "2 / s a l e s enter enter"
SCREENS = {
    "overview": "",
    "tables": "2",
    "table": SALES,
    "columns": f"{SALES} l",
    "partitions": f"{SALES} l l",
    "runs": f"{SALES} h h",
    "versions": f"{SALES} h",
    "gaps": "3",
    "cause": "3 enter",
    "gap": "3 j enter",
    "accept": "3 a",
    "failures": "4",
    "failure": "4 enter",
    "incidents": "5",
    "incident": "enter",
    "record": "enter enter",
    "source": "tab enter",
    "lineage": "3 d",
    "help": "?",
    "legend": "? space",
}


class Svg(SingleFileSnapshotExtension):
    file_extension = _file_extension = "svg"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize("screen", SCREENS)
async def test_at_80x24(backend, snapshot, screen):
    async with dashboard(backend) as user:
        await user.press(*SCREENS[screen].split())
        assert user.picture() == snapshot(extension_class=Svg)


@pytest.mark.parametrize("screen", ["overview", "gap"])
async def test_wide_and_light(backend, snapshot, screen):
    async with dashboard(backend, (200, 50)) as user:
        await user.press("T", *SCREENS[screen].split())
        assert user.picture() == snapshot(extension_class=Svg)
