"""An abridged history gives the result that the whole one gives."""

import os
from random import Random

import pytest
from sqlalchemy import func, select

from collectors.model.times import parse_time
from monitor.config import load_config
from monitor.reconcile.judge import judge
from monitor.reconcile.results import Assessment
from monitor.service.backend import Backend
from monitor.store import histories, schema
from monitor.store.codec import decompress
from monitor.store.facts import FactReader
from monitor.store.rules import load_rules
from tests.support.world import at, event, log_row

SEEDS = int(os.environ.get("LINEMON_TEST_EXAMPLES", "2"))


def stored_and_recomputed(backend):
    with backend.view() as view:
        rules = load_rules(view.db, view.config, view.source_ids)
        every = view.db.execute(select(schema.datasets)).all()
        gathered = FactReader(view.db, rules, view.source_ids, view.now).gather(every)
        whole = {one.facts.name: judge(one.facts, rules, view.now) for one in gathered}
        stored = {row.name: decompress(row.report, Assessment) for row in view.db.execute(select(schema.results))}
        misses = view.db.scalar(select(func.count()).select_from(schema.misses))
    recomputed = {name: result.report for name, result in whole.items()}
    return (stored, misses), (recomputed, sum(len({(m.source, m.at) for m in r.misses}) for r in whole.values()))


def abridged_tables(backend):
    with backend.view() as view:
        return set(view.db.scalars(select(schema.results.c.name).where(schema.results.c.routine.is_not(None))))


@pytest.fixture
def loaded(monkeypatch):
    """Holds the rows of runs that are loaded."""
    rows, make = [], histories.HistoryReader._runs
    monkeypatch.setattr(
        histories.HistoryReader, "_runs", lambda self, found, **more: rows.extend(found) or make(self, found, **more)
    )
    return rows


class Job:
    """Mostly does what it did before; now and then it changes, or a source fails it."""

    def __init__(self, world, table, random):
        self.world, self.table, self.random = world, table, random
        self.period = random.choice([0.1, 0.5, 1, 1, 3])
        self.is_partitioned = random.random() < 0.5
        self.mishaps = random.choice([0, 0.02, 0.1]) * min(self.period, 1)
        self.next_at = random.random()
        self.hook_input = self.input = "ods.x"
        self.parent = random.choice([None, None, "one application"])
        self.log_lag = 0.2 * (table[-1] in "0123")
        self.shares_ids = random.random() < 0.3
        self.is_dynamic = self.is_partitioned and table[-1] in "0246"
        world.create(table, keys=("dt",) if self.is_partitioned else ())

    def mishap(self):
        return self.random.random() < self.mishaps

    def run(self):
        """Its records, each with the hour at which it arrives."""
        at, random = self.next_at, self.random
        self.next_at += self.period * (random.choice([5, 20]) if self.mishap() else 1)
        if self.mishap():
            self.hook_input = self.input = random.choice(["ods.x", "ods.y"])
        if self.mishap():
            self.hook_input = random.choice([self.input, "ods.z", None])
        if self.mishap():
            self.parent = random.choice([None, "one application", "another"])
        if self.is_partitioned and self.mishap():
            self.is_dynamic = not self.is_dynamic
        partition = f" PARTITION (dt = '{at // 2:.0f}')" if self.is_partitioned else ""
        partition = " PARTITION (dt)" if self.is_dynamic else partition
        row = log_row(at, f"INSERT INTO {self.table}{partition} SELECT id FROM {self.input}")
        told = event(at + 0.001, [self.hook_input] if self.hook_input else [], [self.table], job=self.table)
        told["run"]["facets"] = {"parent": {"run": {"runId": self.parent}}} if self.parent else {}
        if self.shares_ids:
            told["run"]["facets"]["externalQuery"] = {"externalQueryId": row["query_id"]}
        if self.is_partitioned and at // 2 != (at - self.period) // 2:
            self.world.add_partition(self.table, f"dt={at // 2 + 100 * self.mishap():.0f}", at)
        elif not self.is_partitioned:
            self.world.write(self.table, at)
        records = ((at + self.log_lag, "log.jsonl", row), (at, "events.jsonl", told))
        return [(due + random.uniform(1, 30) * self.mishap(), *rest) for due, *rest in records if not self.mishap()]


@pytest.mark.parametrize("seed", range(5, 5 + SEEDS))
def test_through_edits_late_records_and_pauses_each_pass_equals_a_full_recompute(world, seed):
    random = Random(seed)
    w = world("static", "hook", "log", "inventory", window="12h").at(0)
    for name in ("ods.x", "ods.y", "ods.z"):
        w.create(name)
    jobs = [Job(w, f"dw.t{number}", random) for number in range(8)]
    for job in jobs:
        partition = " PARTITION (dt = '${day}')" if job.is_partitioned else ""
        w.commit(f"{job.table}.sql", f"INSERT INTO {job.table}{partition} SELECT id FROM ods.x")
    waiting, abridged, hours = [], set(), 0
    with Backend(load_config(w.config), lambda: parse_time(w.now)) as backend:
        while hours < 60:
            hours += random.uniform(0.1, 3)
            for job in jobs:
                while job.next_at < min(hours, 45):
                    waiting += job.run()
            for _, file, record in (one for one in waiting if one[0] <= hours):
                w.append(file, record)
            waiting = [one for one in waiting if one[0] > hours]
            w.at(hours)
            backend.collect()
            stored, recomputed = stored_and_recomputed(backend)
            assert stored == recomputed, f"at hour {hours}"
            abridged |= abridged_tables(backend)
    assert abridged


@pytest.mark.parametrize("parent", [None, "one streaming application"])
def test_a_judgement_loads_only_the_runs_that_came_since_the_last(world, loaded, parent):
    w = world("hook", "log")

    def run(hours):
        w.log(hours, "INSERT INTO dw.a SELECT id FROM ods.x")
        told = event(hours, ["ods.x"], ["dw.a"])
        told["run"]["facets"] = {"parent": {"run": {"runId": parent}}} if parent else {}
        w.append("events.jsonl", told)

    for hours in range(200):
        run(hours)
    w.at(199.9).collect()
    loaded.clear()
    run(200)
    w.at(200.1).collect()
    assert len(loaded) <= 4
    assert {method: said["runs"] for method, said in w.table("dw.a")["methods"].items()} == {"hook": 168, "log": 168}


def test_a_log_that_always_lags_behind_the_hook_does_not_have_all_runs_loaded(world, loaded):
    w = world("hook", "log")
    for hours in range(104):
        w.hook(hours, ["ods.x"], ["dw.a"])
        w.log(hours - 1, "INSERT INTO dw.a SELECT id FROM ods.x")
        if hours >= 100:
            loaded.clear()
            w.at(hours + 0.05).collect()
    assert len(loaded) <= 8
    assert w.verdict("dw.a") == "covered"
    assert w.at(104).collect().gaps() == {("dw.a", "missed_runs", "log")}


def test_unnamed_partitions_keep_their_probable_runs_though_only_new_runs_are_loaded(world, loaded):
    w = world("log", "inventory")
    w.create("ods.x"), w.create("dw.a", keys=("dt",))

    def run(hours):
        w.log(hours, "INSERT INTO dw.a PARTITION (dt) SELECT id, dt FROM ods.x")
        w.add_partition("dw.a", f"dt={hours}", hours)

    for hours in range(100):
        run(hours)
    w.at(99.9).collect()
    for hours in (100, 101, 102):
        loaded.clear()
        run(hours)
        w.at(hours + 0.9).collect()
        assert len(loaded) <= 6
    with Backend(load_config(w.config), lambda: parse_time(w.now)) as backend:
        stored, recomputed = stored_and_recomputed(backend)
    assert stored == recomputed
    (gap,) = (gap for gap in stored[0]["dw.a"].gaps if gap.partitions)
    probable = {name: run.at for name, run in zip(gap.partitions, gap.probable_runs, strict=True)}
    assert probable == {f"dt={hours}": parse_time(at(hours)) for hours in range(103)}


def test_a_first_write_to_a_schema_has_only_that_schema_judged_again(world):
    w = world("hook", "log")
    w.hook(1, ["ods.x"], ["dw.a"]), w.log(1, "INSERT INTO dw.a SELECT id FROM ods.x")
    w.log(2, "INSERT INTO ads.b SELECT id FROM ods.x")
    assert not w.at(10).collect().gaps()
    w.hook(11, ["ods.x"], ["ads.c"])
    assert w.at(11).collect().gaps() == {("ads.b", "method_missing", "hook")}
    with Backend(load_config(w.config)) as backend, backend.view() as view:
        judged_at = view.db.scalar(select(schema.results.c.judged_at).where(schema.results.c.name == "dw.a"))
    assert judged_at == parse_time(w.at(10).now)
