"""Namesakes on two servers are two tables, and one server under two addresses is one."""

import pytest

from monitor.model.addresses import address_of
from tests.support.world import SOURCES, dataset, event

PROD, DEV = "postgres://dw:5432", "postgres://dw-dev:5432"
NIGHTS = range(2, 6 * 24, 24)
LOAD = "INSERT INTO mart.t SELECT id FROM raw.a"


def on(namespace, name, location=None):
    links = {"symlinks": {"identifiers": [{"namespace": "s3://lake", "name": location, "type": "LOCATION"}]}}
    return dataset(name, **(links if location else {})) | {"namespace": namespace}


def load(site, hours, namespace, *, job="load", source="raw.a", target="mart.t", location=None):
    outputs = [on(namespace, target, location)]
    site.append("events.jsonl", event(hours, [on(namespace, source)], outputs, job=job, run=f"{namespace}{job}{hours}"))


def fed(site):
    return {name: table["upstreams"] for name, table in site.tables().items() if table["upstreams"]}


def findings(site):
    return [line for line in site.run("doctor").out.splitlines() if "names = [" in line]


@pytest.mark.parametrize(
    ("namespace", "address"),
    [
        ("postgresql://etl@DW:5432/", "postgres://dw"),
        ("postgres://dw:5433", "postgres://dw:5433"),
        ("thrift://b:9083,a:9083", "hive://a"),
        ("arn:aws:glue:eu-west-1:123", "glue://123.eu-west-1"),
        ("s3://lake/warehouse#lake", "catalog://lake"),
        *((one, "") for one in ("bigquery", "s3://lake/db", "trino://coordinator:8080", "hdfs://nn/w", "my label")),
    ],
)
def test_an_address_has_one_spelling(namespace, address):
    assert address_of(namespace) == address


def test_a_table_that_is_copied_from_its_namesake_is_fed_by_it(world):
    site = world("hook")
    site.hook(1, [on("mysql://shop-db:3306", "shop.orders")], ["shop.orders"])
    site.at(5).collect()
    assert fed(site) == {"shop.orders": ["shop-db:shop.orders"]}
    assert site.json("lineage", "shop-db:shop.orders", "--down")["tables"] == [["shop-db:shop.orders", "shop.orders"]]


@pytest.mark.parametrize("job", ["load", "trial"])
@pytest.mark.parametrize("dev_hours", [[14], [1], list(NIGHTS), [hour + 0.03 for hour in NIGHTS]])
def test_another_server_opens_no_gap_and_no_incident(world, job, dev_hours):
    site = world("hook", "log", roots=["raw.*"])
    for hour in NIGHTS:
        load(site, hour, PROD)
        site.log(hour, LOAD)
    for hour in dev_hours:
        load(site, hour, DEV, job=job, source="raw.sample")
    site.at(130).collect()
    assert fed(site) == {"mart.t": ["raw.a"], "dw-dev:mart.t": ["raw.sample"]}
    assert (site.gaps(), site.json("alerts")) == (set(), [])
    assert site.tables()["mart.t"]["methods"]["hook"]["runs"] == len(NIGHTS)
    assert len(findings(site)) == 1


@pytest.mark.parametrize("addresses", [[PROD] * 3 + [DEV] * 3, [PROD] * 5 + [DEV], [PROD, DEV] * 3])
def test_a_job_that_goes_on_under_another_address_joins_the_two(world, addresses):
    site = world("hook")
    for hour, address in zip(NIGHTS, addresses, strict=True):
        load(site, hour, address)
        site.at(hour + 1).collect()
    assert list(site.tables()) == ["mart.t", "raw.a"]
    assert findings(site) == []


def test_equal_locations_join_two_addresses_and_the_prefix_stays_an_alias(world):
    site = world("hook")
    load(site, 1, "hive://one", location="t")
    load(site, 2, "hive://two", job="other")
    assert "two:mart.t" in site.at(3).collect().tables()
    load(site, 4, "hive://two", job="other", location="t")
    assert list(site.at(5).collect().tables()) == ["mart.t", "raw.a"]
    assert site.table("two:mart.t")["table"] == "mart.t"


def test_a_log_that_sees_the_runs_of_both_joins_two_addresses_for_good(world):
    site = world("hook", "log")
    for hour in NIGHTS:
        load(site, hour, "hive://one")
        load(site, hour + 1, "hive://two", job="next", source="mart.t", target="mart.u")
        site.log(hour, LOAD)
        site.log(hour + 1, "INSERT INTO mart.u SELECT id FROM mart.t")
    assert fed(site.at(130).collect()) == {"mart.t": ["raw.a"], "mart.u": ["mart.t"]}
    assert not [name for name in site.at(24 * 90).collect().collect().tables() if ":" in name]


def test_each_log_joins_the_system_whose_runs_it_saw(world):
    dev_log = SOURCES["log"] | {"name": "dev-log", "path": "dev.jsonl"}
    site = world("hook", "log", source=[dev_log], roots=["raw.*"])
    for hour in NIGHTS:
        site.log(hour + 5, "INSERT INTO mart.t SELECT id FROM raw.sample")
        load(site, hour + 5, DEV, job="trial", source="raw.sample")
    (site.folder / "log.jsonl").rename(site.folder / "dev.jsonl")
    for hour in NIGHTS:
        site.log(hour, LOAD)
        load(site, hour, PROD)
    tables = site.at(135).collect().tables()
    assert fed(site) == {"mart.t": ["raw.a"], "dw-dev:mart.t": ["raw.sample"]}
    assert [tables[name]["methods"]["log"]["sources"] for name in ("mart.t", "dw-dev:mart.t")] == [["log"], ["dev-log"]]
    assert site.gaps() == set()


@pytest.mark.parametrize(("rule", "count"), [("same", 2), ("separate", 4)])
def test_the_line_that_doctor_gives_settles_a_collision(world, rule, count):
    site = world("hook")
    load(site, 1, PROD)
    load(site, 2, DEV, job="trial")
    (line,) = findings(site.at(3).collect())
    site.config.write_text(f"{site.config.read_text()}\n[[{rule}]]\n{line.strip()}\n")
    assert (len(site.collect().tables()), findings(site)) == (count, [])


def test_the_config_keeps_apart_what_evidence_would_join(world):
    site = world("hook", separate=[{"names": [PROD, DEV]}])
    for hour, address in zip(NIGHTS, [PROD, DEV] * 3, strict=True):
        load(site, hour, address)
    assert fed(site.at(130).collect()) == {"mart.t": ["raw.a"], "dw-dev:mart.t": ["dw-dev:raw.a"]}


def test_namesakes_in_two_catalogs_stay_apart_and_each_gets_its_own_sql(world):
    site = world("hook", "log")
    for hour, catalog in ((1, "lake"), (2, "sandbox")):
        link = {"namespace": f"s3://{catalog}/warehouse", "name": "db.t", "type": "TABLE"}
        facets = {"symlinks": {"identifiers": [link]}, "catalog": {"name": catalog, "type": "hadoop"}}
        site.hook(hour, [f"raw.{catalog}"], [dataset(f"/{catalog}/db/t", **facets)], job=catalog)
        site.log(hour, f"INSERT INTO {catalog}.db.t SELECT id FROM raw.{catalog}")
    assert fed(site.at(9).collect()) == {"db.t": ["raw.lake"], "sandbox:db.t": ["raw.sandbox"]}
    assert site.gaps() == set()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"same": [{"names": ["a.b"]}]}, "at least two"),
        ({"same": [{"names": ["a.b", PROD]}]}, "mixes the addresses"),
        ({"same": [{"names": ["a.b", "a.c"]}, {"names": ["a.c", "a.d"]}]}, "a.c is also in another"),
        ({"same": [{"names": ["a.b", "a.c"]}], "separate": [{"names": ["a.c", "a.b"]}]}, "also in one [[separate]]"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(world, rules, message):
    ran = world("hook", **rules).run("collect")
    assert (ran.status, message in ran.err) == (2, True)
