"""Plans that PySpark 3.5 analyzed, with the fields that the hook never reads trimmed off."""

import json
from pathlib import Path

import pytest

from collectors.spark_hook.model import Dataset
from collectors.spark_hook.plans import trace_plan

PLANS = {case["name"]: case for case in map(json.loads, Path(__file__).with_name("plans.jsonl").open())}
# The tables read, each column's sources (None if unknown), and the columns that shape the rows.
EXPECTED = {
    "union": ("a b", {"id": "a.id b.id", "v": "a.v b.w"}, ""),
    "except": ("a b", {"id": "a.id", "v": "a.v"}, "b.id b.w"),
    "window": ("a", {"r": "a.id a.v"}, "a.id a.v"),
    "explode": ("a", {"id": "a.id", "n": "a.tags"}, ""),
    "rollup": ("a", {"id": "a.id", "total": "a.v", "n": ""}, "a.id"),
    "subqueries": ("a b h", {"id": "a.id", "m": "b.w"}, "a.id a.v b.id h.w"),
    "cte": ("b", {"id": "b.id", "w": "b.w"}, "b.id"),
    "semi_join": ("b o", {"k": "o.k", "n": "o.n"}, "b.id o.k"),
    "lateral": ("a b", {"id": "a.id", "m": "b.w"}, "a.id b.id"),
    "view": ("vw", {"v": "vw.v"}, ""),
    "script": ("a", {"x": None}, ""),
}


def spelled(sources):
    return None if sources is None else " ".join(sorted(f"{d.table[2:]}.{column}" for d, column in sources))


@pytest.mark.parametrize("name", PLANS)
def test_columns_are_followed_through_the_plan(name):
    case = PLANS[name]
    flow = trace_plan(case["plan"], lambda id: [Dataset(case["leaves"][str(id)])])
    tables = " ".join(sorted(dataset.table[2:] for dataset in flow.inputs))
    columns = {column.name: spelled(column.sources) for column in flow.columns}
    assert (tables, columns, spelled(flow.indirect)) == EXPECTED[name]


def test_a_leaf_without_a_name_makes_its_columns_unknown_and_not_constant():
    flow = trace_plan(PLANS["union"]["plan"], lambda id: [])
    assert [column.sources for column in flow.columns] == [None, None]
