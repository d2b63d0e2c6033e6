"""The monitor on real Hive and Spark output."""

import json

import pytest

from tests.support.site import Site, capture_sources
from tests.support.truth import true_column_edges, true_upstreams


@pytest.fixture(scope="module")
def monitored(captures, tmp_path_factory):
    sites = {}

    def site_and_truth(name, without=None):
        capture = captures / name
        if (name, without) not in sites:
            folder = tmp_path_factory.mktemp(name)
            sources = [source for method, source in capture_sources(capture, folder).items() if method != without]
            sites[name, without] = Site(folder, *sources).collect()
        return sites[name, without], json.loads((capture / "truth.json").read_text())

    return site_and_truth


def missing_partitions(site):
    return {gap["table"]: gap["partitions"] for gap in site.json("gaps") if gap["kind"] == "missing_partitions"}


def dynamic_partitions(truth):
    found = {}
    for statement in truth["statements"]:
        for table, partitions in statement["partitions"].items():
            if statement["dynamic_partitions"] and partitions and table != "ads.ads_channel_gmv":  # its static branch
                found[table] = sorted({*found.get(table, ()), *partitions})
    return found


@pytest.mark.parametrize(
    "capture", [("hive-2.3", None), ("hive-2.3", "log"), ("hive-2.3", "hook"), ("spark-3.5", None), ("spark-4", None)]
)
def test_the_tables_and_their_upstreams_are_the_true_ones(monitored, capture):
    site, truth = monitored(*capture)
    # Every write to this table failed, so it has its declared upstream.
    expected = true_upstreams(truth) | {"ads.ads_dq_result": ["dwd.dwd_order_detail"]}
    assert {name: table["upstreams"] for name, table in site.tables().items()} == expected
    assert site.json("failures") == []


@pytest.mark.parametrize("name", ["hive-2.3", "spark-3.5", "spark-4"])
def test_column_edges_are_the_true_ones(monitored, name):
    site, truth = monitored(name)
    tables = site.tables()
    expected = {edge for edge in true_column_edges(truth) if edge[1].rpartition(".")[0] in tables}
    declared = (("dt", "dt"), ("order_id", "bad_cnt"))
    expected |= {(f"dwd.dwd_order_detail.{source}", f"ads.ads_dq_result.{target}") for source, target in declared}
    assert {tuple(edge) for table in tables for edge in site.json("table", table)["columns"]} == expected


def test_hives_only_gap_is_the_upstream_that_its_hook_loses(monitored):
    site, _ = monitored("hive-2.3")
    (gap,) = site.json("gaps")
    assert (gap["table"], gap["kind"], gap["method"]) == ("dws.dws_sku_day", "edge_conflict", "hook")
    assert "hook lacks dwd.dwd_order_detail" in gap["detail"]
    assert site.tables()["dws.dws_sku_day"]["methods"]["hook"]["upstreams"] == ["ods.ods_sku"]


def test_the_hook_is_named_also_when_only_the_repository_knows_better(monitored):
    site, _ = monitored("hive-2.3", "log")
    assert {gap for gap in site.gaps() if gap[1] != "missing_partitions"} == {
        ("dws.dws_sku_day", "edge_conflict", "hook")
    }


def test_a_hook_that_expands_a_view_keeps_its_own_account(monitored):
    table = monitored("hive-2.3")[0].tables()["dws.dws_user_day"]
    assert table["methods"]["hook"]["upstreams"] == ["dwd.dim_user", "dwd.dwd_order_detail"]
    assert table["verdict"] == "covered"


@pytest.mark.parametrize("capture", [("hive-2.3", "log"), ("spark-3.5", None)])
def test_dynamic_partitions_that_no_source_names_are_listed_with_their_runs(monitored, capture):
    site, truth = monitored(*capture)
    assert missing_partitions(site) == dynamic_partitions(truth)
    assert all(list(gap["probable_runs"]) == gap["partitions"] for gap in site.json("gaps"))


def test_spark_3_has_no_other_gap(monitored):
    assert {kind for _, kind, _ in monitored("spark-3.5")[0].gaps()} == {"missing_partitions"}


def test_spark_4_leaves_only_the_partitions_of_hive_tables_unnamed(monitored):
    site, truth = monitored("spark-4")
    hive_tables = ("ads.ads_big_order", "dwd.dwd_order_detail")
    assert missing_partitions(site) == {table: dynamic_partitions(truth)[table] for table in hive_tables}
    assert len(site.gaps()) == 2


def test_without_an_inventory_a_dynamic_write_is_a_gap_and_an_empty_one_is_not(monitored):
    site, truth = monitored("spark-3.5", "inventory")
    assert missing_partitions(site) == {table: [] for table in dynamic_partitions(truth)}
    assert "no inventory" in site.run("status").out


def test_collecting_again_changes_nothing(monitored):
    site, _ = monitored("hive-2.3")
    before = [site.json(command) for command in ("status", "tables", "gaps")]
    site.collect().collect("--reread")
    assert [site.json(command) for command in ("status", "tables", "gaps")] == before


def test_every_openlineage_sample_is_read_or_kept_with_a_reason(shared, tmp_path):
    folders = [shared / "samples/openlineage" / name for name in ("events", "edge-cases")]
    site = Site(tmp_path, *({"name": f.name, "type": "openlineage", "path": f} for f in folders)).collect()
    for source, folder in zip(site.json("status")["sources"], folders, strict=True):
        assert source["records"] + sum(source["skipped"].values()) >= len(list(folder.rglob("*.json"))) - 1
    assert all(failure["error"] and "decoder_error" not in failure["error"] for failure in site.json("failures"))
