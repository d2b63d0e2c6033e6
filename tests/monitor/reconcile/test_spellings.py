"""One table has one name, however each producer spells it."""

import random

import pytest

from tests.support.world import World, dataset, event, log_row


def fed(site):
    return {name: table["upstreams"] for name, table in site.tables().items() if table["upstreams"]}


def linked(namespace, name, **facets):
    link = {"identifiers": [{"namespace": namespace, "name": name, "type": "TABLE"}]}
    return {"namespace": "s3a://lake", "name": f"w/{name}", "facets": {"symlinks": link, **facets}}


# Each gives the event's dataset for a table. Those with a folder say where the table lies.
IN_EVENTS = [
    dataset,
    lambda name: dataset(name.upper()) | {"namespace": "thrift://metastore"},
    lambda name: dataset(f"{name}$20260302"),
    lambda name: linked("hive://metastore:9083", name),
    lambda name: linked("hive://metastore:9083", name, catalog={"name": "lake", "type": "hive"}),
    lambda name: {"namespace": "s3://lake", "name": f"w/{name}/data"},
    lambda name: {"namespace": "s3a://lake", "name": f"/w/{name}/dt=2026-03-02"},
]
IN_SQL = ["{}", "spark_catalog.{}", "awsdatacatalog.{}", "hive_metastore.{}", "lake.{}", "{}.branch_audit"]


def platform(random):
    tables = [f"raw.r{number}" for number in range(3)]
    for number in range(5):
        yield f"dw.t{number}", sorted(random.sample(tables, 2))
        tables.append(f"dw.t{number}")


def records_of(random, graph):
    names = sorted({*graph, *(name for inputs in graph.values() for name in inputs)})
    # One job has said, for each table, where it lies and which catalog it is in.
    yield "events.jsonl", event(0.5, list(map(IN_EVENTS[4], names)), [], job="audit")
    for day in range(3):
        for number, (target, inputs) in enumerate(graph.items()):
            hour = 24 * day + number + 1
            read, (written,) = ([random.choice(IN_EVENTS)(name) for name in each] for each in (inputs, [target]))
            yield "events.jsonl", event(hour, read, [written], job=target)
            into, first, second = (random.choice(IN_SQL).format(name) for name in (target, *inputs))
            yield (
                "log.jsonl",
                log_row(hour, f"INSERT INTO {into} SELECT a.id FROM {first} a JOIN {second} b USING (id)"),
            )


def copy_of(graph, delay):
    def elsewhere(name):
        return dataset(name) | {"namespace": "hive://staging:9083"}

    for day in range(3):
        for number, (target, inputs) in enumerate(graph.items()):
            hour, read = 24 * day + number + 1 + delay, list(map(elsewhere, inputs))
            yield "events.jsonl", event(hour, read, [elsewhere(target)], job=target, run=f"copy {hour}")


def fill(site, records, random):
    random.shuffle(records)
    cuts = set(random.sample(range(len(records)), 3))
    for number, (file, record) in enumerate(records):
        site.append(file, record)
        if number in cuts:
            site.collect()
    return site.collect()


@pytest.mark.parametrize("seed", range(6))
def test_any_spelling_in_any_order_gives_one_graph_and_a_copy_changes_nothing_in_it(tmp_path, seed):
    chance = random.Random(seed)
    graph = dict(platform(chance))
    records = list(records_of(chance, graph))
    alone = fill(World(tmp_path / "alone", "hook", "log").at(70), records, chance)
    assert (fed(alone), alone.gaps()) == (graph, set())

    records += copy_of(graph, chance.choice([0.02, 0.4, 6]))
    both = fill(World(tmp_path / "both", "hook", "log").at(70), records, chance)
    assert {name: table for name, table in both.tables().items() if ":" not in name} == alone.tables()
    copied = {f"staging:{name}": [f"staging:{one}" for one in inputs] for name, inputs in graph.items()}
    assert (fed(both), both.gaps()) == (graph | copied, set())


def test_a_catalog_that_one_source_leaves_out_is_implied_by_their_runs(world):
    site = world("hook", "log")
    site.hook(1, ["wh.raw.a"], ["wh.mart.t"])
    site.log(1, "INSERT INTO mart.t SELECT id FROM raw.a")
    assert (fed(site.at(9).collect()), site.gaps()) == ({"wh.mart.t": ["wh.raw.a"]}, set())


def test_names_that_no_run_ties_together_stay_apart_until_the_config_joins_them(world):
    site = world("hook", "log")
    site.hook(1, ["raw.a"], ["wh.mart.t"])
    site.log(5, "INSERT INTO mart.t SELECT id FROM raw.b")
    assert 'names = ["wh.mart.t", "mart.t"]' in site.at(9).collect().run("doctor").out
    site.config.write_text(site.config.read_text() + '[[same]]\nnames = ["wh.mart.t", "mart.t"]\n')
    assert fed(site.collect()) == {"wh.mart.t": ["raw.a", "raw.b"]}


def test_a_table_that_is_moved_out_of_the_metastore_is_not_its_own_source(world):
    site = world("hook", "log")
    site.hook(1, ["main.raw.a"], ["main.dw.u"])
    site.log(1, "INSERT INTO dw.u SELECT id FROM raw.a")
    site.log(2, "CREATE TABLE main.dw.t AS SELECT id FROM hive_metastore.dw.t")
    assert site.at(9).collect().upstreams("main.dw.t") == ["hive_metastore.dw.t"]


def test_a_table_that_only_looks_like_a_branch_or_a_system_table_is_kept(world):
    site = world("log")
    site.log(1, "INSERT INTO wh.sales.branch_offices SELECT id FROM raw.a JOIN information_schema.tables USING (id)")
    site.log(2, "INSERT INTO sys.users SELECT id FROM wh.sales.branch_offices")
    site.log(3, "INSERT INTO dw.t SELECT id FROM sys.users")
    expected = {"wh.sales.branch_offices": ["raw.a"], "sys.users": ["wh.sales.branch_offices"], "dw.t": ["sys.users"]}
    assert fed(site.at(9).collect()) == expected
    assert "information_schema.tables" not in site.tables()


def test_a_partition_is_its_table_and_to_drop_it_drops_nothing(world):
    site = world("log", log={"dialect": "postgres"})
    site.log(1, "CREATE TABLE core.f_03 PARTITION OF core.f FOR VALUES FROM (1) TO (2)")
    site.log(2, "INSERT INTO core.f_03 SELECT id FROM app.a")
    site.log(3, "DROP TABLE core.f_03")
    assert fed(site.at(9).collect()) == {"core.f": ["app.a"]}


def test_a_location_in_ddl_is_the_table(world):
    site = world("log")
    site.log(1, "CREATE TABLE core.c (id INT) USING delta LOCATION 's3a://lake/c/'")
    site.log(2, "INSERT INTO mart.v SELECT id FROM delta.`s3://lake/c`")
    assert site.at(9).collect().upstreams("mart.v") == ["core.c"]


@pytest.mark.parametrize("new_folder", ["w/dw.t", "w/dw.t_new"])
def test_a_rename_that_names_the_old_table_by_its_folder_is_followed(world, new_folder):
    site = world("hook")
    site.hook(1, ["raw.a"], [linked("hive://metastore", "dw.t_new")])
    site.at(1.5).collect()
    old = {"namespace": "s3://lake", "name": "w/dw.t_new"}
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": old}
    site.hook(2, [], [linked("hive://metastore", "dw.t", lifecycleStateChange=change) | {"name": new_folder}], job="mv")
    assert fed(site.at(9).collect()) == {"dw.t": ["raw.a"]}


def test_a_wildcard_table_reads_each_shard_as_it_comes_and_agrees_with_a_hook_that_names_some(world):
    site = world("hook", "log", log={"dialect": "bigquery"})
    site.log(2, "INSERT INTO p.mart.v SELECT id FROM `p.ga.events_*`")
    site.hook(2, ["p.ga.events_20260301"], ["p.mart.v"])
    site.at(3).collect()
    site.log(4, "INSERT INTO p.ga.events_20260302 SELECT id FROM p.raw.hits")
    assert site.at(12).collect().upstreams("p.mart.v") == ["p.ga.events_20260301", "p.ga.events_20260302"]
    assert not [gap for gap in site.gaps() if gap[0] == "p.mart.v"]


def test_a_short_name_finds_its_table_or_says_which_it_fits(world):
    site = world("log")
    site.log(1, "INSERT INTO wh.mart.t SELECT id FROM wh.raw.a JOIN other.raw.a USING (id)")
    assert site.at(9).collect().table("t")["table"] == site.table("MART.t")["table"] == "wh.mart.t"
    assert "fits several tables: other.raw.a and wh.raw.a" in site.run("lineage", "raw.a").err


@pytest.mark.parametrize("stamp", ["2026-03-0{}", "2026030{}T0200", "177241000{}"])
def test_a_job_with_a_date_in_its_name_is_one_job(world, stamp):
    site = world("hook")
    for day, source in enumerate(["raw.old", "raw.new"], 1):
        site.hook(24 * day, [source], ["dw.t"], job=f"load_{stamp.format(day)}")
    assert site.at(50).collect().upstreams("dw.t") == ["raw.new"]


def test_paths_and_topics_have_lineage_and_impact(world):
    site = world("hook")
    topic = {"namespace": "kafka://broker:9092", "name": "clicks"}
    site.hook(1, [topic], ["/bronze"], job="a")
    site.hook(2, ["/bronze"], ["/silver"], job="b")
    site.hook(3, ["/silver"], ["dw.t"], job="c")
    down = site.at(9).collect().json("lineage", "kafka://broker:9092/clicks", "--down")
    assert [edge["to"] for edge in down["edges"]] == ["/bronze", "/silver", "dw.t"]
    assert site.json("lineage", "dw.t", "--up")["imports"] == [["/silver", "dw.t"]]


def test_a_hook_that_stops_reporting_writes_to_paths_is_an_incident(world):
    site = world("hook", "log")
    for hour in range(1, 40):
        site.log(hour, "INSERT OVERWRITE DIRECTORY '/gold' SELECT id FROM delta.`/silver`")
        if hour < 30:
            site.hook(hour, ["/silver"], ["/gold"])
    (alert,) = site.at(40).collect().json("alerts")
    assert (alert["kind"], alert["source"]) == ("lineage_stopped", "hook")
