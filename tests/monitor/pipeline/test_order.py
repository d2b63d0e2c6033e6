"""Arrival order, duplicates and the number of passes change no figure."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from collectors.model.times import parse_time
from monitor.config import load_config
from monitor.queries import figures, tables
from monitor.service.backend import Backend
from monitor.store import datasets
from tests.support.world import World, event, log_row

EXAMPLES = int(os.environ.get("LINEMON_TEST_EXAMPLES", "8"))
TABLES = st.sampled_from(["dw.a", "dw.b", "dw.c", "dw.day_20260302", "dw.day_20260303"])
INPUTS = st.lists(TABLES | st.sampled_from(["ods.x", "dw.v"]), min_size=1, max_size=2, unique=True)
METHODS = ("static", "hook", "log", "inventory")


@st.composite
def records(draw, hours):
    """What the log and the hook say of one statement."""
    table, inputs = draw(TABLES), draw(INPUTS)
    query = " UNION ALL ".join(f"SELECT * FROM {name}" for name in inputs)
    insert = f"INSERT INTO {table} {query}"
    others = [
        f"CREATE TABLE {table} AS {query}",
        f"CREATE OR REPLACE VIEW dw.v AS {query}",
        f"ALTER TABLE {table} RENAME TO {draw(TABLES)}",
        f"DROP TABLE {table}",
        f"INSERT INTO {table} PARTITION (dt) {query}",
        f"INSERT INTO {table} SELEC (",
    ]
    found = [("log.jsonl", log_row(hours, draw(st.just(insert) | st.sampled_from(others))))]
    target = draw(st.sampled_from([table, table, f"/warehouse/dw.db/{table[3:]}", "/tmp/x"]))
    read = draw(st.just(inputs) | st.just([]) | st.just(["/tmp/x"]) | INPUTS)
    found += [
        ("events.jsonl", event(hours - 0.01, read, [], job=table, run=str(hours), kind="START")),
        ("events.jsonl", event(hours, [], [target], job=table, run=str(hours))),
    ]
    return [record for record in found if draw(st.integers(0, 5))]


@st.composite
def histories(draw):
    times = draw(st.lists(st.integers(0, 300), min_size=1, max_size=8, unique=True))
    return [record for hours in sorted(times) for record in draw(records(hours))]


@contextmanager
def watched():
    """A world, and a backend on it that stays open."""
    with tempfile.TemporaryDirectory() as folder:
        w = World(Path(folder), *METHODS).at(301)
        w.commit("a.sql", "INSERT INTO dw.a SELECT * FROM ods.x; CREATE TABLE dw.day_${d} AS SELECT * FROM ods.x")
        w.create("ods.x", ("id", "n")), w.create("dw.a", ("id", "n")), w.write("dw.a", 200)
        with Backend(load_config(w.config), lambda: parse_time(w.now)) as backend:
            yield w, backend


def figures_of(backend):
    with backend.view() as view:
        status = figures.status(view)
        sources = [(source.name, source.records, source.failures, source.last_event_at) for source in status.sources]
        return status.coverage, status.open_gaps, sources, list(tables.tables(view))


@pytest.mark.usefixtures("world")
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(histories(), st.integers(0, 2**16))
def test_any_order_with_duplicates_in_several_passes_equals_one_pass(history, seed):
    with watched() as (w, backend):
        for file, record in history:
            w.append(file, record)
        backend.collect()
        expected = figures_of(backend)

    random = Random(seed)
    arrivals = history + random.sample(history, len(history) // 2)
    random.shuffle(arrivals)
    with watched() as (w, backend):
        for file, record in arrivals:
            w.append(file, record)
            if random.random() < 0.25:
                backend.collect([random.choice(["git", "hook", "log", "metastore"])])
        backend.collect()
        assert figures_of(backend) == expected
        backend.collect(reread=random.random() < 0.5)
        assert figures_of(backend) == expected


@pytest.mark.usefixtures("world")
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(histories())
def test_judging_only_what_fell_due_equals_judging_everything(history):
    with watched() as (w, backend):
        for file, record in history:
            w.append(file, record)
        w.at(0)
        backend.collect()
        for hours in range(0, 520, 65):
            w.at(hours)
            backend.catch_up()
            stepwise = figures_of(backend)
            with backend.store.write() as db:
                datasets.make_due_afresh(db)
            backend.catch_up()
            assert figures_of(backend) == stepwise
