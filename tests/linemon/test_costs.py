import pytest

from linemon.setup.checks import Severity
from linemon.setup.source_checks import check_costs
from monitor.config import load_config
from tests.support.site import Site

SERVERLESS = "redshift://u@wg.1.eu-west-1.redshift-serverless.amazonaws.com/dev"


@pytest.mark.parametrize(
    ("source", "state", "wakes"),
    [
        ({"type": "snowflake", "url": "snowflake://u@account"}, Severity.OK, 4),
        ({"type": "redshift", "url": SERVERLESS}, Severity.OK, 4),
        ({"type": "information-schema", "url": "snowflake://u@account", "every": "5m"}, Severity.WARNING, 288),
        ({"type": "snowflake", "url": "snowflake://u@account", "cron": "0 6,18 * * *"}, Severity.OK, 2),
    ],
)
def test_a_schedule_is_priced_in_wake_ups(tmp_path, source, state, wakes):
    (found,) = check_costs(load_config(Site(tmp_path, {"name": "paid", **source}).config), 1000)
    assert found.state is state
    assert f"about {wakes} times a day" in found.detail
