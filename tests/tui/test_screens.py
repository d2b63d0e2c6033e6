import pytest

from monitor.queries.figures import SERVICE_SEEN_AT
from monitor.reconcile.results import GapKind, Verdict
from monitor.store import rows
from tests.support.world import World
from tests.tui.driving import dashboard

pytestmark = pytest.mark.anyio


async def open_table(user, name):
    await user.enter(f":{name}")


async def test_the_overview_tells_what_broke_and_how_much_without_a_key(backend):
    async with dashboard(backend) as user:
        assert user.cursor_row == "✗ lineage_stopped hook (jobs) firing since Mar 03 18:12 (8h)"
        assert user.sees("2 tables, feeding 2 · owners etl")
        assert user.sees("log saw 8 writes")
        assert user.sees("4 of 5 (80%)")
        assert user.line_with("✗ stopped").startswith("hook ✗ stopped")
        assert "▪·█·█·█·█" in user.line_with("└ jobs")
        await user.press("enter")
        assert user.sees("Next Check what was deployed since 2026-03-03 18:12 UTC")


async def test_the_banner_shows_only_while_no_service_runs(backend):
    async with dashboard(backend) as user:
        assert user.sees("NOTHING IS COLLECTING")
        with backend.store.write() as db:
            rows.set_mark(db, SERVICE_SEEN_AT, backend.clock())
        await user.refresh()
        assert not user.sees("NOTHING IS COLLECTING")
        assert user.sees("● live")
        await user.press("3")
        backend.clock.hours += 3
        await user.refresh()
        assert user.sees("NOTHING IS COLLECTING")
        assert user.sees("✗ down · data 3h old")


async def test_with_no_service_the_figures_are_still_as_of_now(backend):
    backend.clock.hours += 24 * 90
    async with dashboard(backend) as user:
        await user.press("2")
        assert user.line_with("ads.scores").startswith("ads.scores ○ dormant")


async def test_a_new_store_says_what_to_do_on_every_view(tmp_path, station_at):
    async with dashboard(station_at(World(tmp_path, "log").folder, 1)) as user:
        assert user.sees("no data") and user.sees("Covered, of seen") and user.sees("○ not read")
        for key, advice in zip(
            "2345", ("Press c to collect", "No open gaps", "No failures", "No incidents"), strict=True
        ):
            await user.press(key, "j", "G", "enter", "a", "r", "s", "t", "d", "y")
            assert user.sees(advice)


async def test_tables_can_be_filtered_inverted_and_sorted(backend):
    async with dashboard(backend) as user:
        await user.press("2")
        await user.enter("/SALES")
        assert user.sees("Tables (1)") and user.cursor_row.startswith("dws.sales")
        await user.press("escape")
        await user.enter("/!ads")
        assert user.sees("Tables (4)") and not user.sees("ads.scores")
        await user.press("o", "G")
        assert user.sees("by name") and user.cursor_row.startswith("ods.users")
        await user.press("o")
        assert user.cursor_row.startswith("dws.sales")
        await user.press("escape", "f")
        assert user.sees("Tables (3)")
        await user.enter("/%")
        assert user.sees('Nothing fits "%"')


async def test_a_table_marks_the_method_that_differs_and_opens_each_ones_record(backend):
    async with dashboard(backend) as user:
        await open_table(user, "dws.sales")
        assert user.cursor_row == "dim.people yes ✓ yes ✗ lacks ✓ yes"
        await user.press("enter")
        assert user.sees("JOIN dim.people p")
        await user.press("l")
        assert user.sees("Lacks dim.people") and user.sees('"eventType": "COMPLETE"')


@pytest.mark.parametrize(
    ("tabs", "row", "record"),
    [
        (1, "full_name dim.people.full_name", "SELECT p.full_name"),
        (2, "dt=2026-03-04 ✓ log -", "PARTITION (dt = '2026-03-04')"),
        (3, "2026-03-04 02:12:00 log insert", '"end_time": "2026-03-04T02:12:00+00:00"'),
        (4, "Mar 02 00:12 02:12 log 26 dim.people, ods.orders", '"end_time": "2026-03-04T02:12:00+00:00"'),
    ],
    ids=["columns", "partitions", "runs", "versions"],
)
async def test_each_tab_of_a_table_leads_to_a_raw_record(backend, tabs, row, record):
    async with dashboard(backend) as user:
        await open_table(user, "dws.sales")
        await user.press(*"l" * tabs)
        assert user.cursor_row.startswith(row)
        await user.press("enter")
        assert user.sees(record)


async def test_gaps_are_ranked_by_reach_and_show_their_fix(backend):
    async with dashboard(backend) as user:
        await user.press("3")
        assert user.cursor_row.startswith("hook (jobs) ✗ lineage_stopped 2 2 etl")
        await user.press("enter")
        assert user.cursor_row.startswith("dim.people ▲ missed_runs 3 etl")
        await user.press("escape")
        await user.press("G")
        assert user.cursor_row.startswith("ads.scores ✗ no_lineage 1 0")
        assert user.sees("Fix Find the job that writes it")
        await user.press("enter")
        assert user.sees("partition dt=2026-03-04")
        await user.press("escape")
        await user.enter("/conflict")
        assert user.sees("Causes of gaps (1)")


async def test_a_failure_points_at_the_errors_place(backend):
    async with dashboard(backend) as user:
        await user.press("4", "enter")
        at = next(y for y, line in enumerate(user.lines) if "amount +* 2" in line)
        assert user.lines[at + 1].index("^") == user.lines[at].index("2")
        assert user.sees("Affects ads.funnel")


async def test_an_incident_leads_to_the_writes_that_were_missed(backend):
    async with dashboard(backend) as user:
        await user.press("5")
        assert user.line_with("████").startswith("hook ····")
        await user.press("enter")
        assert user.sees("Writes that a witness saw (8)")
        await user.press("enter")
        assert user.sees("a write that hook missed") and user.sees("INSERT OVERWRITE TABLE dws.sales")


async def test_a_source_shows_its_figures_and_its_last_records(backend):
    async with dashboard(backend) as user:
        await user.press("tab", "enter")
        assert user.sees("ended well 3 of 3")
        assert user.cursor_row.startswith("2026-03-03 18:12:00 dws.sales")


async def test_lineage_walks_both_ways_by_table_and_by_column(backend):
    async with dashboard(backend) as user:
        await user.enter(":down ods.users.last_name")
        assert user.sees("dim.people.full_name") and user.sees("ads.매출.full_name") and not user.sees("email")
        await user.press("j", "h")
        assert not user.sees("dws.sales")
        await user.press("u")
        assert user.sees("ods.users.first_name")
        await user.enter(":up dws.sales")
        assert user.line_with("dim.people").startswith("├─▾ dim.people static, log ▲ partial")


async def test_a_record_can_be_searched(backend):
    async with dashboard(backend) as user:
        await user.press("enter", "enter", "l")
        assert not user.sees('"outputs"')
        await user.enter("/outputs")
        assert user.sees('"outputs"') and user.sees("(1 found)")


async def test_a_wide_terminal_previews_the_row_and_filters_by_owner(backend):
    async with dashboard(backend, (200, 50)) as user:
        assert user.sees("Check what was deployed since")
        await user.press("2")
        assert user.sees("Find the job that writes it")
        await user.enter("/!etl")
        assert user.sees("Nothing fits")


async def test_help_explains_every_verdict_and_kind_of_gap(backend):
    async with dashboard(backend, (100, 70)) as user:
        await user.press("?")
        assert all(user.sees(name) for name in (*Verdict, *GapKind))


async def test_an_empty_list_is_not_called_empty_before_the_results_are_up_to_date(backend):
    async with dashboard(backend) as user:
        await user.press("3")
        await user.enter("/nothing like this")
        user.app.is_settled = False
        user.app.screen.pane.refresh()
        await user.wait()
        assert user.sees("Reading…") and not user.sees("Nothing fits")
