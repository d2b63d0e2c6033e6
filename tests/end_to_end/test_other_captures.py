"""The Trino, dbt and Flink captures, through the real commands, against their truth.json."""

import json

import pytest

from tests.support.site import Site

# Each source's type, its path in the capture, and its other keys.
SOURCES = {
    "trino-434": {
        "static": ("sql", "sql", {"dialect": "trino"}),
        "hook": ("trino-events", "hook/events.jsonl", {}),
        "log": ("trino-queries", "log", {}),
        "inventory": ("information-schema", "inventory", {}),
    },
    "dbt-1.11": {
        "static": ("dbt", "target", {}),
        "hook": ("openlineage", "hook/openlineage.jsonl", {}),
        "log": ("dbt-runs", "log", {}),
        "inventory": ("information-schema", "inventory", {}),
    },
    "flink-2.3": {
        "static": ("sql", "sql", {"dialect": "flink", "default_catalog": "lakehouse"}),
        "log": ("flink-log", ".", {}),
        "inventory": ("information-schema", "inventory", {}),
    },
}
DBT_GAPS = {
    # A post-hook sends no event.
    ("analytics.audit.load_log", "method_missing", "hook"),
    # The events name an ephemeral model as a table.
    ("analytics.main_marts.dim_accounts", "edge_conflict", "hook"),
    # They omit hard-coded tables.
    ("analytics.main_marts.fct_invoices", "edge_conflict", "hook"),
    ("analytics.main_marts.mrr_report_202601", "edge_conflict", "hook"),
    # They copy a dependency that no SQL reads.
    ("analytics.main_marts.revenue_by_account", "edge_conflict", "hook"),
}
FLINK_GAPS = {("lakehouse.dw.section_daily", "missing_partitions", None)}
# Gaps that are true, though the monitor need not open them.
ALSO_TRUE = {
    ("analytics.main_marts.usage_export", "missing_partitions", None),
    ("analytics.main_staging.stg_users", "edge_conflict", "hook"),
}


@pytest.fixture(scope="module")
def collected(captures, tmp_path_factory):
    """A capture's site. `only` picks sources, and a keyword gives one another path."""
    sites = {}

    def site(capture, *only, **paths):
        key = (capture, only, *paths.items())
        if key not in sites:
            sources = [
                {"name": name, "type": type, "path": captures / capture / paths.get(name, path), **keys}
                for name, (type, path, keys) in SOURCES[capture].items()
                if name in only or not only
            ]
            sites[key] = Site(tmp_path_factory.mktemp("site"), *sources).collect()
        return sites[key]

    return site


@pytest.fixture
def truth(captures):
    return lambda capture: json.loads((captures / capture / "truth.json").read_text())


def upstreams(tables):
    return {name: table["upstreams"] for name, table in tables.items() if table.get("exists_at_end", True)}


@pytest.mark.parametrize(
    ("capture", "log", "gaps"),
    [
        ("trino-434", "log", set()),
        ("trino-434", "log/v1_query.json", set()),
        ("trino-434", "log/runtime_queries.jsonl", set()),
        ("dbt-1.11", "log", DBT_GAPS),
        ("dbt-1.11", "log/dbt.log", DBT_GAPS),
        ("dbt-1.11", ".", DBT_GAPS),
        ("flink-2.3", ".", FLINK_GAPS),
    ],
)
def test_a_capture_reconciles_to_its_truth_with_only_true_gaps(collected, truth, capture, log, gaps):
    site = collected(capture, log=log)
    assert upstreams(site.tables()) == upstreams(truth(capture)["tables"])
    assert site.gaps() - ALSO_TRUE == gaps
    assert site.json("failures") == []


@pytest.mark.parametrize(
    ("capture", "source", "path"),
    [
        ("trino-434", "hook", "hook/events.jsonl"),
        ("trino-434", "log", "log/runtime_queries.csv"),
        ("dbt-1.11", "log", "log/dbt.json.log"),
    ],
)
def test_one_source_alone_finds_every_edge_and_invents_no_table(collected, truth, capture, source, path):
    found = upstreams(collected(capture, source, **{source: path}).tables())
    true = upstreams(truth(capture)["tables"])
    assert found.items() <= true.items()
    assert {name for name in true if true[name]} <= found.keys()


def test_trinos_hook_names_its_written_partitions(collected, truth):
    written = {}
    for statement in truth("trino-434")["statements"]:
        for table, partitions in statement["partitions"].items():
            written.setdefault(table, set()).update(partitions)
    assert len(written) == 3
    for table, partitions in written.items():
        listed = collected("trino-434", log="log").json("table", table)["partitions"]
        assert {row["partition"] for row in listed if "hook" in row["methods"]} == partitions


@pytest.mark.parametrize(
    ("table", "hard_coded"),
    [("fct_invoices", "analytics.finance.fx_rates"), ("mrr_report_202601", "analytics.raw.targets_202601")],
)
def test_the_inputs_of_dbts_events_omit_hard_coded_tables(collected, table, hard_coded):
    site, name = collected("dbt-1.11", log="log"), f"analytics.main_marts.{table}"
    methods = site.tables()[name]["methods"]
    assert set(methods["log"]["upstreams"]) - set(methods["hook"]["upstreams"]) == {hard_coded}
    (gap,) = [gap for gap in site.json("gaps") if gap["table"] == name]
    assert hard_coded in gap["detail"]


def test_a_run_in_both_of_dbts_logs_and_in_its_results_counts_once(collected):
    tables = collected("dbt-1.11", log=".").tables().values()
    assert {table["methods"]["log"]["runs"] for table in tables if "log" in table["methods"]} == {1}


def test_dbts_results_show_everything_but_the_post_hook_which_the_project_declares(collected, truth):
    tables = collected("dbt-1.11", log="target").tables()
    assert upstreams(tables) == upstreams(truth("dbt-1.11")["tables"])
    assert list(tables["analytics.audit.load_log"]["methods"]) == ["static"]


def test_flinks_log_names_committed_partitions_and_its_plan_a_static_one(collected):
    def named(table):
        rows = collected("flink-2.3", log=".").json("table", f"lakehouse.dw.{table}")["partitions"]
        return [row["partition"] for row in rows if "log" in row["methods"]]

    assert named("clicks_hourly") == [f"dt=2026-01-03/hr={hour}" for hour in ("09", "10", "11")]
    assert named("home_views") == ["dt=2026-01-01", "dt=2026-01-02"]
    assert named("section_daily") == ["dt=2026-01-02"]


@pytest.mark.parametrize("type", ["trino-events", "trino-queries", "dbt-runs", "flink-log", "information-schema"])
@pytest.mark.parametrize("text", ['{"name": "Ada", "born": 1815}\n', "name,born\nAda,1815\n"])
def test_a_file_of_something_else_is_no_empty_success(tmp_path, type, text):
    (tmp_path / "people").write_text(text)
    site = Site(tmp_path, {"name": "source", "type": type, "path": "people"})
    assert site.run("collect").status == 1 or site.json("failures")


def test_each_fix_for_dbt_fits_its_case(collected):
    fixes = {gap["table"].rpartition(".")[2]: gap["fix"] for gap in collected("dbt-1.11").json("gaps")}
    assert "use `ref()`" in fixes["fct_invoices"]
    assert "ref()" not in fixes["dim_accounts"] and "Upgrade" in fixes["dim_accounts"]
    assert "post-hooks" in fixes["load_log"] and "turn it on" not in fixes["load_log"]
    assert fixes["revenue_by_account"].startswith("Remove the dependency")
