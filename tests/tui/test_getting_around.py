import asyncio
import threading

import pytest
from sqlalchemy import event
from textual import events

from monitor.queries.causes import CauseFinder, ranked
from monitor.queries.gaps import gap_heads
from tests.support.world import World
from tests.tui.driving import User, dashboard
from tui.app import Dashboard
from tui.widgets.row_list import RowList

pytestmark = pytest.mark.anyio


async def test_escape_goes_back_a_step_at_a_time(backend):
    async with dashboard(backend) as user:
        await user.press("2")
        await user.enter("/sales")
        await user.press("enter", "d")
        for words in ("Upstreams by method", "Tables (1)", "Tables (7)", "Open incidents"):
            await user.press("escape")
            assert user.sees(words)


async def test_keys_typed_in_one_burst_act_in_order(backend):
    async with dashboard(backend) as user:
        for key in ("2", "slash", "d", "s", "x", "backspace", "enter", "j", "enter", "l"):
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.press("escape")
        assert user.sees("/ds") and user.sees("Tables (5)")
        assert user.cursor_row.startswith("ads.销售日报")


async def test_the_mouse_picks_views_rows_tabs_and_keys(backend):
    async with dashboard(backend) as user:
        await user.click("2 Tables")
        await user.click("dws.sales")
        assert user.cursor_row.startswith("dws.sales")
        await user.click("dws.sales", times=2)
        await user.click("Runs")
        assert user.sees("Writes (51)")
        await user.click("? Help")
        assert user.sees("Everywhere")


async def test_help_and_the_footer_show_the_keys_of_the_pane_in_front(backend):
    async with dashboard(backend) as user:
        await user.press("4", "enter")
        assert "r Retry" in user.lines[-1] and "? Help" in user.lines[-1]
        await user.press("?")
        assert user.sees("r Replay these failures") and not user.sees("Acknowledge")


async def test_no_query_runs_on_the_ui_thread(backend):
    threads = set()
    event.listen(backend.store.engine, "before_cursor_execute", lambda *_: threads.add(threading.current_thread()))
    async with dashboard(backend) as user:
        await user.press("a", "enter", "enter", "t", "l", "d", "3", "enter", "4", "enter", "5")
        await user.enter(":dws.sales")
    assert threads and threading.current_thread() not in threads


async def test_a_long_list_holds_only_a_page(tmp_path, station_of):
    world = World(tmp_path, "hook")
    for number in range(400):
        world.hook(1, ["ods.a"], [f"dws.t{number:03}x"], job=f"job {number}")
    async with dashboard(station_of(world, 2)) as user:
        await user.press("2", "o", "G", "k")
        assert user.cursor_row.startswith("dws.t399x")
        assert len(user.app.screen.query_one(RowList)._page.rows) < 150
        await user.press("g", *["pagedown"] * 5)
        row = user.cursor_row
        await user.refresh()
        assert user.cursor_row == row and not row.startswith("dws.t000x")


async def test_many_gaps_are_listed_at_once_and_ranked_by_later_refreshes(tmp_path, station_of):
    world = World(tmp_path, "hook", "inventory")
    for number in range(50):
        world.create(f"raw.t{number:02}x")
        world.write(f"raw.t{number:02}x", 1)
    for source, target in ("raw.t30x", "dws.a"), ("raw.t30x", "dws.b"), ("raw.t40x", "dws.c"):
        world.hook(1, [source], [target], job=target)
    for target in ("dws.d", "dws.e"):
        world.hook(1, ["dws.c"], [target], job=target)
    backend = station_of(world, 9)
    with backend.view() as view:
        first = ranked(view, CauseFinder(view).grouped(gap_heads(view)), most=0)[:2]
    assert [(one.subject, one.reach, one.is_measured) for one in first] == [
        ("raw.t30x", 2, False),
        ("raw.t40x", 1, False),
    ]
    async with dashboard(backend) as user:
        await user.press("3")
        await user.refresh()
        assert user.line_with("raw.t").startswith("raw.t40x ✗ no_lineage 1 3")


def _plain_task(loop, job, **options):
    return asyncio.Task(job, loop=loop, **options)


def test_tasks_start_in_the_same_order_on_every_python(backend, monkeypatch):
    """`run_test` never starts tasks eagerly, and `run` does wherever asyncio can."""
    if not hasattr(asyncio, "eager_task_factory"):
        monkeypatch.setattr(asyncio, "eager_task_factory", _plain_task, raising=False)

    async def open_the_gaps(pilot):
        await User(pilot).press("3")
        pilot.app.exit((pilot.app.current_mode, asyncio.get_running_loop().get_task_factory()))

    assert Dashboard(backend, refresh_seconds=None).run(headless=True, auto_pilot=open_the_gaps) == ("gaps", None)


@pytest.mark.parametrize("size", [(20, 5), (50, 12)])
async def test_a_tiny_terminal_does_no_harm(backend, size):
    async with dashboard(backend, size) as user:
        await user.press("enter", "enter", "t", "l", "l", "d", "3", "enter", "4", "enter", "5", "?", "escape", "1")
        await user.pilot.resize_terminal(80, 24)
        await user.wait()
        assert user.sees("log saw 8 writes") and user.sees("ads.scores")


async def test_the_theme_follows_the_terminal_and_can_be_switched(backend, monkeypatch):
    monkeypatch.setenv("COLORFGBG", "0;15")
    async with dashboard(backend) as user:
        assert not user.app.current_theme.dark
        await user.press("T")
        assert user.app.current_theme.dark
