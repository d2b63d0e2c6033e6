"""Lineage passes through the tables that a job makes for its own use."""

import pytest


def build(site, hour, scratch, source, target, *, drop=True):
    site.log(hour, f"CREATE TABLE {scratch} AS SELECT id, amount AS total FROM {source}")
    site.log(hour + 0.02, f"INSERT INTO {target} SELECT total FROM {scratch}")
    if drop:
        site.log(hour + 0.04, f"DROP TABLE {scratch}")


@pytest.mark.parametrize(
    ("name", "drop"),
    [
        ("dw.work", True),
        ("dw.t__dbt_tmp", False),
        ("dw.snowpark_temp_table_x1", False),
        ("dw.tmp_9f8e7d6c5b", False),
        ("sandpit.a", False),
    ],
)
def test_it_is_passed_through_with_its_columns_and_agrees_with_the_hook(world, name, drop):
    site = world("hook", "log", scratch=["sandpit.*"])
    build(site, 1, name, "raw.a", "dw.t", drop=drop)
    site.hook(1.02, ["raw.a"], ["dw.t"])
    table = site.at(9).collect().table("dw.t")
    assert (table["upstreams"], table["columns"]) == (["raw.a"], [["raw.a.amount", "dw.t.total"]])
    assert (site.gaps(), sorted(site.tables())) == (set(), ["dw.t", "raw.a"])
    assert site.json("lineage", "raw.a", "--down")["tables"] == [["raw.a", "dw.t"]]


def test_two_jobs_that_use_one_name_in_turn_do_not_mix(world):
    site = world("log")
    build(site, 1, "dw.work", "raw.a", "dw.x")
    build(site, 2, "dw.work", "raw.b", "dw.y")
    site.at(9).collect()
    assert (site.upstreams("dw.x"), site.upstreams("dw.y")) == (["raw.a"], ["raw.b"])


def test_a_pass_in_the_middle_of_a_run_and_a_chain_of_them_change_nothing(world):
    site = world("log", scratch=["dw.first"])
    for hour, drop in ((1, True), (25, False)):
        site.log(hour - 0.1, "CREATE OR REPLACE TABLE dw.first AS SELECT id, amount FROM raw.a")
        build(site, hour, "dw.work", "dw.first", "dw.t", drop=drop)
    assert site.at(25.1).collect().upstreams("dw.t") == ["raw.a"]


def test_a_record_of_it_that_comes_late_reaches_its_reader(world):
    site = world("log")
    site.log(2, "INSERT INTO dw.t SELECT id FROM dw.t__dbt_tmp")
    assert site.at(3).collect().upstreams("dw.t") == ["dw.t__dbt_tmp"]
    site.log(1.9, "CREATE TABLE dw.t__dbt_tmp AS SELECT id FROM raw.a")
    assert site.collect().upstreams("dw.t") == ["raw.a"]


@pytest.mark.parametrize("name", ["dw.staging_orders", "tmp.orders_20260302"])
def test_a_table_that_is_dropped_only_to_be_rebuilt_is_no_scratch_table(world, name):
    site = world("log")
    for hour in range(1, 5):
        site.log(hour - 0.02, f"DROP TABLE IF EXISTS {name}")
        build(site, hour, name, "raw.a", "dw.t", drop=False)
    assert site.at(4.5).collect().upstreams("dw.t") == [name]
