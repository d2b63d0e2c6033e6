from contextlib import contextmanager

import pytest
from rich.cells import cell_len

from monitor.model.errors import StoreError
from tests.support.world import World
from tests.tui.driving import dashboard

pytestmark = pytest.mark.anyio

MARKUP = "dws.[bold]x[red]"


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("dws.slaes", "did you mean dws.sales"),
        ("up dim.people emial", 'did you mean "email"'),
        ("down dim.people.emial", 'did you mean "email"'),
        ("gpas", "did you mean gaps"),
        ("table", "name a table"),
        ("table a b", 'no table "a b"'),
        ("table [/]", 'no table "[/]"'),
        ("collect hoook", 'did you mean "hook"'),
    ],
)
async def test_a_wrong_command_gets_near_matches(backend, typed, told):
    async with dashboard(backend) as user:
        await user.enter(f":{typed}")
        assert told in user.told[0]


async def test_markup_and_escape_codes_stay_text(tmp_path, station_of):
    world = World(tmp_path, "log")
    world.log(1, "INSERT INTO dws.`[bold]x[red]` SELECT id FROM ods.`=cmd`", user="[/]\x1b[2J")
    world.log(1, "INSERT INTO t\nSELECT '[red]\x1b[31m\u202e\t名', +* FROM [/]")
    async with dashboard(station_of(world, 9), (120, 30)) as user:
        await user.press("2")
        await user.enter("/[bold]")
        assert user.cursor_row.startswith(MARKUP)
        await user.press("y", "enter")
        assert user.sees(MARKUP) and user.sees("ods.=cmd")
        await user.press("h", "h")
        assert user.cursor_row.endswith(r"[/]\x1b[2J")
        await user.press("u")
        assert user.sees(MARKUP)
        await user.press("4", "enter")
        assert user.sees(r"'[red]\x1b[31m\u202e")
        assert "\x1b" not in "".join(user.lines)


async def test_a_cycle_ends(tmp_path, station_of):
    world = World(tmp_path, "hook")
    world.hook(1, ["dws.a"], ["dws.b"], job="there")
    world.hook(1, ["dws.b"], ["dws.a"], job="back")
    async with dashboard(station_of(world, 2)) as user:
        await user.enter(":down dws.a")
        await user.press("G", "l", "l")
        assert user.sees("Downstream (3)") and user.cursor_row.startswith("└─↺ dws.a (cycle)")


async def test_chinese_and_korean_names_keep_the_columns_aligned(tmp_path, station_of):
    world = World(tmp_path, "hook")
    for name in ("ads.plain", "ads.销售日报", "ads.매출", "ads." + "很长的名字" * 12 + "_end"):
        world.hook(1, ["ods.a"], [name], job=name)
    async with dashboard(station_of(world, 2)) as user:
        await user.press("2")
        rows = [line for line in user.lines if "✓ covered" in line]
        assert len(rows) == 4 and len({cell_len(row.partition("✓")[0]) for row in rows}) == 1
        assert user.sees("名字_end")


async def test_a_store_that_goes_away_leaves_the_last_rows_and_a_banner(backend, monkeypatch):
    @contextmanager
    def gone():
        raise StoreError("the store linemon.db: disk I/O error")
        yield

    async with dashboard(backend) as user:
        with monkeypatch.context() as patch:
            patch.setattr(backend.store, "read", gone)
            await user.refresh()
            assert user.sees("disk I/O error") and user.sees("lineage_stopped")
            await user.press("3")
        await user.refresh()
        assert not user.sees("disk I/O error") and user.sees("Causes of gaps (3)")
