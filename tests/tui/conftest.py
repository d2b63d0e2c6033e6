"""A small warehouse with one fault of each sort, collected once and copied for each test."""

from contextlib import ExitStack

import pytest

from collectors.model.times import parse_time
from monitor.config import load_config
from monitor.service.backend import Backend
from tests.support.site import Site
from tests.support.world import World, at

NOW = 50.5
PEOPLE = (
    "INSERT OVERWRITE TABLE dim.people\n"
    "SELECT id, concat(first_name, ' ', last_name) AS full_name, email\nFROM ods.users"
)
SALES = (
    "INSERT OVERWRITE TABLE dws.sales PARTITION (dt = '{dt}')\n"
    "SELECT p.full_name, o.amount\nFROM ods.orders o\nJOIN dim.people p ON p.id = o.user_id"
)
REPORTS = ["INSERT OVERWRITE TABLE ads.`销售日报` SELECT full_name, amount FROM dws.sales"]
REPORTS += ["INSERT OVERWRITE TABLE ads.`매출` SELECT full_name, amount FROM dws.sales"]
BROKEN = "INSERT INTO ads.funnel\nSELECT id,\n  amount +* 2\nFROM ods.orders"


class Clock:
    def __init__(self, hours):
        self.hours = hours

    def __call__(self):
        return parse_time(at(self.hours))


def _work(world, hour):
    """The hook never sees that sales reads people, and from hour 44 on it sees nothing."""
    world.log(hour + 0.1, PEOPLE)
    world.log(hour + 0.2, SALES.format(dt=at(hour)[:10]))
    if hour < 44:
        world.hook(hour + 0.1, ["ods.users"], ["dim.people"], job="people")
        world.hook(hour + 0.2, ["ods.orders"], ["dws.sales"], job="sales")
    if hour % 24 == 0:
        world.add_partition("dws.sales", f"dt={at(hour)[:10]}", hour + 0.2)
        world.add_partition("ads.scores", f"dt={at(hour)[:10]}", hour + 0.5)
        for sql in (*REPORTS, BROKEN):
            world.log(hour + 0.3, sql)


@pytest.fixture(scope="session")
def collected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    hook = {"tables": ["dim.*", "dws.*"]}
    world = World(folder, "static", "hook", "log", "inventory", hook=hook, roots=["ods.*"])
    world.create("ods.users", ["id", "first_name", "last_name", "email"])
    world.create("ods.orders", ["id", "user_id", "amount"])
    world.create("dim.people", ["id", "full_name", "email"])
    world.create("dws.sales", ["full_name", "amount"], keys=["dt"])
    world.create("ads.scores", ["score"], keys=["dt"])
    for name in ("ads.销售日报", "ads.매출"):
        world.create(name, ["full_name", "amount"])
    world.commit("people.sql", PEOPLE)
    world.commit("sales.sql", SALES.format(dt="${dt}"))
    world.commit("reports.sql", ";\n".join(REPORTS))
    for hour in range(0, 51, 2):
        _work(world, hour)
        if hour in (20, 40, 50):
            world.at(hour + 0.5).collect()
    return folder


@pytest.fixture
def station_at():
    with ExitStack() as opened:
        yield lambda folder, hours: opened.enter_context(Backend(load_config(folder / "linemon.toml"), Clock(hours)))


@pytest.fixture
def backend(collected, tmp_path, station_at):
    return station_at(Site.existing(collected).copy_to(tmp_path / "site").folder, NOW)


@pytest.fixture
def station_of(station_at):
    """Collects a world that a test wrote itself."""
    return lambda world, hours: station_at(world.at(hours).collect().folder, hours)


@pytest.fixture(autouse=True)
def _plain_terminal(monkeypatch):
    for name in ("LINEMON_THEME", "COLORFGBG", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def anyio_backend():
    return "asyncio"
