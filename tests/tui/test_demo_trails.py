"""Each fault that the demo plants is at most five keys from the first screen."""

import pytest

from collectors.model.times import parse_time
from linemon.demo import Demo
from monitor.model.clock import stopped_clock
from tests.tui.driving import dashboard

pytestmark = pytest.mark.anyio

# By the table that it harms: the keys, and some of the raw record that they end on.
TRAILS = {
    "dws.touch_hour": ("enter enter", '"sql": "INSERT OVERWRITE TABLE dws.touch_hour'),
    "dws.checkout_paths": ("4 enter", "FROM UNIQUEJOIN"),
    "ads.customer_value": ("3 j enter l", "JOIN dwd.refunds"),
    "dws.product_day": ("3 j j enter", "hooks.LineageLogger"),
    "ads.churn_scores": ("3 j j j enter", "partition dt="),
    "ads.partner_feed_*": ("3 G k enter", "ads.partner_feed_${"),
    "dws.channel_day": ("3 G k k enter", '"query_id"'),
}


@pytest.fixture(scope="module")
def demo():
    with Demo(None, 1, "127.0.0.1:0", stopped_clock(parse_time("2026-12-25T09:00:00Z"))) as demo:
        demo.fill(lambda *_: None)
        yield demo


def test_every_planted_fault_has_a_trail(demo):
    assert len(demo.scenario.planted) == len(TRAILS)


@pytest.mark.parametrize("table", TRAILS)
async def test_a_fault_is_traced_to_its_raw_evidence(demo, table):
    keys, record = TRAILS[table]
    assert len(keys.split()) <= 5
    async with dashboard(demo.backend) as user:
        await user.press(*keys.split())
        assert user.sees(table) and user.sees(record), "\n".join(user.lines)
