"""A small site whose store has something in every table, and what the reading commands say of it."""

import contextlib
import json
import os
from unittest import mock

from collectors.model.times import parse_time
from monitor.alerts.watch import AlertEvaluator, Duty
from monitor.config import load_config
from monitor.reports.schedule import ReportSchedule
from monitor.service.backend import Backend
from monitor.store import inbox, requests, sources
from tests.support.receivers import Receiver, eventually
from tests.support.site import toml
from tests.support.world import World, at, dataset, event

# Tuesday of the second week.
NOW = 8 * 24 + 12.5
PEOPLE = "INSERT OVERWRITE TABLE dim.people SELECT id, concat(first, ' ', last) AS name FROM ods.users"
SALES = (
    "INSERT OVERWRITE TABLE dws.sales PARTITION (dt = '{}') "
    "SELECT p.name, o.amount FROM ods.orders o JOIN dim.v_people p ON p.id = o.user_id"
)
# Has no gap, so that its history is stored abridged.
ROUTINE = "INSERT OVERWRITE TABLE ads.routine SELECT id FROM ods.orders"
# What the body that waits in the inbox writes.
WAITING = "ads.waiting"
READING = [
    "status --json",
    "tables --all --json",
    "table dws.sales --json",
    "table ads.销售 --json",
    "table ads.routine --json",
    "gaps --all --json",
    "failures --all --json",
    "alerts --all --json",
    "lineage dws.sales --up --json",
    "lineage ods.users --down --json",
    "lineage dim.people --column name --json",
    f"lineage dws.sales --up --at {at(150)} --json",
    f"lineage ads.routine --up --at {at(10)} --json",
    "report --week 2026-W10 --format json",
    "report --week this --format json",
]


class Sample(World):
    def use_store(self, url):
        before = self.config.read_text("utf-8").partition("\n[store]")[0]
        self.config.write_text(f"{before}\n[store]\nurl = {toml(url)}\n", "utf-8")
        return self

    def answers(self):
        return {command: json.loads(self.must(*command.split())) for command in READING}

    def must(self, *arguments):
        ran = self.run(*arguments)
        assert ran.status == 0, ran.err
        return ran.out


@contextlib.contextmanager
def receiving():
    """The receiver behind the sample's route."""
    with Receiver() as receiver, mock.patch.dict(os.environ, ONCALL_URL=receiver.url):
        yield receiver


def opened(folder):
    return Sample.existing(folder, at(NOW))


def make_sample(folder):
    with receiving() as receiver:
        world = _new_world(folder)
        for hour in range(0, int(NOW), 6):
            _work(world, hour)
            if hour in (6, 48, 120, 162):
                world.at(hour + 0.5).collect()
            if hour == 48:
                world.commit("people.sql", PEOPLE.replace("' '", "', '"))
        _serve(world, 180)
        world.at(NOW - 1).collect()
        receiver.status = 503
        _act(world.at(NOW))
        world.collect()
        _leave_waiting(world)
    return opened(folder)


def _new_world(folder):
    world = Sample(
        folder,
        *("static", "hook", "log", "inventory"),
        hook={"tables": ["dim.*", "dws.*"]},
        source=[{"name": "pushed", "type": "openlineage", "http": True, "tables": [WAITING]}],
        route=[{"name": "oncall", "webhook": "${ONCALL_URL}"}],
        report={"routes": ["oncall"], "formats": []},
        roots=["ods.*"],
        window="2d",
        retention={"raw": "4d", "runs": "5d"},
    )
    world.create("ods.users", ["id", "first", "last"])
    world.create("ods.orders", ["id", "user_id", "amount"])
    world.create("dim.people", ["id", "name"])
    world.create("dim.v_people", ["id", "name"], view="SELECT id, name FROM dim.people")
    world.create("dws.sales", ["name", "amount"], keys=["dt"])
    world.create("ads.routine")
    world.create("ads.销售", ["name", "amount"])
    for name in ("ads.scores", "ads.manual"):
        world.create(name, ["score"], keys=["dt"])
    world.commit("people.sql", PEOPLE)
    world.commit("sales.sql", SALES.format("${dt}"))
    world.commit("routine.sql", ROUTINE)
    world.commit("scores.py", "frame.write.saveAsTable('ads.scores')")
    # These all go at once.
    for number in range(6):
        world.commit(f"ddl{number}.sql", f"CREATE TABLE plan.t{number} (id INT)")
    world.commit("broken.sql", "INSERT INTO ads.funnel SELECT id +* 2 FROM ods.orders")
    return world


def _work(world, hour):
    """The hook falls silent twice, the second time for good."""
    day = at(hour)[:10]
    world.log(hour + 0.1, PEOPLE)
    world.log(hour + 0.2, SALES.format(day))
    world.log(hour + 0.25, ROUTINE)
    if not (96 < hour <= 120 or hour > 168):
        origin = {"namespace": "hive://metastore:9083", "name": "ods.users", "field": "id"}
        people = dataset("dim.people", columnLineage={"fields": {"id": {"inputFields": [origin]}}})
        world.hook(hour + 0.05, ["ods.users"], [], job="people", run=f"people {hour}", kind="START")
        world.hook(hour + 0.1, [], [people], job="people", run=f"people {hour}")
        world.hook(hour + 0.2, ["ods.orders"], ["/warehouse/dws.db/sales"], job="sales")
    if hour % 24 == 0:
        for name in ("dws.sales", "ads.scores", "ads.manual"):
            world.add_partition(name, f"dt={day}", hour + 0.2)
        world.log(hour + 0.3, "INSERT OVERWRITE TABLE ads.`销售` SELECT * FROM dws.sales")
        world.log(hour + 0.3, "SELECT name FROM dim.people", user="analyst")
        world.log(hour + 0.4, "INSERT INTO FROM")
        world.log(hour + 0.4, "INSERT INTO ads.never SELECT 1", "failed")
    if hour == 12:
        # The hook hears of a second server, and spells a catalog that the log leaves out.
        world.hook(hour + 1, ["ods.users"], [dataset("dim.people") | {"namespace": "hive://dev"}], job="trial")
        world.hook(hour + 2, ["wh.ext.rates"], ["wh.ext.prices"], job="prices")
        world.log(hour + 2, "INSERT INTO ext.prices SELECT id FROM ext.rates")
    if hour == 192:
        world.log(hour + 1, "CREATE PROCEDURE dim.load() BEGIN INSERT INTO dim.people SELECT * FROM ods.users; END")
        task = {"jobType": {"processingType": "BATCH", "integration": "AIRFLOW", "jobType": "TASK"}}
        silent = event(hour + 1, [], [])
        world.append("events.jsonl", silent | {"job": {"namespace": "jobs", "name": "daily.load", "facets": task}})
    if hour == 198:
        world.hook(hour, ["ods.users"], ["dim.people"], job="people", kind="START")
    if hour == 0:
        world.append("events.jsonl", "not JSON", event(0, [], []) | {"run": None, "eventType": None})


def _backend(world, hours):
    return Backend(load_config(world.config), lambda: parse_time(at(hours)))


def _serve(world, hour):
    """A service that is down for an hour, and then issues the first week's report."""
    world.at(hour - 1).collect()
    with _backend(world, hour) as backend:
        watch, now = AlertEvaluator(backend.store, backend.config), backend.clock()
        watch.begin_duty(parse_time(at(hour - 1)))
        watch.begin_duty(now)
        watch.evaluate(now, Duty(now, (), ()))
        with contextlib.closing(ReportSchedule(backend)) as schedule:
            schedule.tick()
            eventually(lambda: not schedule.is_busy)


def _act(world):
    world.must("gaps", "accept", "ads.manual", "--reason", "loaded by hand", "--until", "90d")
    world.must("failures", "ignore", world.json("failures")[0]["id"], "--reason", "a probe")
    world.must("alerts", "ack", "hook")
    world.must("alerts", "retire", "log", "ads.routine")
    for file in (world.folder / "sql").glob("ddl*"):
        file.unlink()
    world.must("alerts", "silence", "git", "--until", "7d", "--reason", "moving the repository")


def _leave_waiting(world):
    with _backend(world, NOW) as backend, backend.store.write() as db:
        ids = sources.ids(db)
        body = json.dumps(event(NOW - 0.1, ["dws.sales"], [WAITING])).encode()
        inbox.put(db, [inbox.Delivery(ids["pushed"], backend.clock(), body)])
        requests.ask(db, [ids["log"]], reread=False)
