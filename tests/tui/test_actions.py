import json

import pytest

from monitor.queries import alerts, failures
from monitor.queries.gaps import gaps_on
from tests.support.world import log_row
from tests.tui.conftest import BROKEN
from tests.tui.driving import dashboard

pytestmark = pytest.mark.anyio

HOUR = 3_600_000


def stored(backend, query, **options):
    with backend.view() as view:
        return query(view, **options)


async def test_acknowledging_an_incident(backend):
    async with dashboard(backend) as user:
        await user.press("a")
        await user.enter("rolling back")
        assert "acknowledged" in user.cursor_row and not user.sees("a Ack") and user.sees(": rolling back")
    assert stored(backend, alerts.incidents)[0].state == "acknowledged"


async def test_silencing_an_incident_and_lifting_the_silence(backend):
    async with dashboard(backend) as user:
        await user.press("5", "s")
        await user.enter("3h")
        assert "silenced" in user.cursor_row
        assert [one.until for one in stored(backend, alerts.silences)] == [backend.clock() + 3 * HOUR]
        await user.press("s")
        await user.enter("0")
        assert "firing" in user.cursor_row


@pytest.mark.parametrize(("length", "complaint"), [("soon", "is not a duration"), ("9" * 30 + "d", "50 years")])
async def test_a_wrong_duration_keeps_the_form_open(backend, length, complaint):
    async with dashboard(backend) as user:
        await user.press("s")
        await user.enter(length)
        assert user.sees(complaint)
        await user.press("escape")
    assert stored(backend, alerts.silences) == []


async def test_accepting_a_gap_needs_a_reason(backend):
    async with dashboard(backend) as user:
        await user.press("3", "G", "a", "enter")
        assert user.sees("Give a reason")
        await user.enter("[vendor] feed")
        assert user.sees("Causes of gaps (2)")
        await user.press("A", "G")
        assert "(accepted)" in user.cursor_row and user.sees("[vendor] feed")
    (row,) = stored(backend, gaps_on, tables=["ads.scores"]).values()
    assert row.accepted_until == backend.clock() + 30 * 24 * HOUR


async def test_retrying_and_ignoring_a_failure(backend):
    async with dashboard(backend) as user:
        await user.press("4", "r")
        assert user.told == ["Retried 3 failures: 0 mended, 3 still failing."]
        await user.press("i")
        await user.enter("typo")
        assert user.sees("No failures to look into")
    assert stored(backend, failures.failure_groups, ignored=True)[0].ignored_because == "typo"


async def test_collecting_now_shows_new_tables_and_keeps_the_cursor(backend):
    with (backend.config.path.parent / "log.jsonl").open("a") as log:
        log.write(json.dumps(log_row(50.4, "INSERT INTO aaa.new SELECT id FROM ods.users")) + "\n")
    async with dashboard(backend) as user:
        await user.press("2", "o", "j", "j", "j")
        before = user.cursor_row
        await user.press("c")
        assert user.sees("aaa.new") and user.cursor_row == before


async def test_a_source_that_fails_to_collect_is_named(backend):
    (backend.config.path.parent / "metastore.db").write_text("no database")
    async with dashboard(backend) as user:
        await user.enter(":collect metastore")
        assert user.told[0].startswith("✗ metastore failed: ")
        assert user.sees("metastore ✗ failing")


async def test_copying_gives_a_name_or_the_record_as_it_came(backend):
    async with dashboard(backend) as user:
        await user.press("2", "y")
        assert user.app.clipboard == "ads.scores"
        await user.press("4", "enter", "y")
        assert user.app.clipboard == BROKEN


async def test_marked_rows_are_accepted_together(backend):
    async with dashboard(backend) as user:
        await user.press("3", "space", "space", "a")
        assert user.sees("Accept 3 gaps")
        await user.enter("known")
        assert user.sees("Causes of gaps (1)") and "ads.scores" in user.cursor_row
