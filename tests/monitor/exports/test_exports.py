import json

import jsonschema
import pytest
from prov.model import ProvActivity, ProvAgent, ProvDerivation, ProvDocument, ProvEntity
from referencing import Registry, Resource

from monitor.exports import openlineage, provenance
from tests.support.receivers import Receiver, refusing_address
from tests.support.site import Site, capture_sources
from tests.support.world import at

ODD = "db.订单 <b>=1+1"


@pytest.fixture
def site(world, monkeypatch):
    monkeypatch.setattr(openlineage, "_RETRY_WAITS", (0, 0))
    site = world("log")
    site.log(1, "CREATE TABLE db.stage AS SELECT id, email FROM db.`订单 <b>=1+1`")
    site.log(2, "CREATE TABLE db.t AS SELECT id, lower(email) AS contact, 1 AS one FROM db.stage", user="ana")
    site.log(3, "CREATE VIEW db.v AS SELECT contact FROM db.t")
    site.log(4, "INSERT OVERWRITE DIRECTORY 's3://bucket/out' SELECT contact FROM db.v")
    site.log(5, "CREATE TABLE db.scratch AS SELECT id FROM db.t")
    # They last too long to be taken for scratch tables.
    site.log(20, "DROP TABLE db.scratch; DROP TABLE db.stage")
    return site.at(24).collect()


@pytest.fixture(scope="module")
def captured(captures, tmp_path_factory):
    folder, capture = tmp_path_factory.mktemp("capture"), min(captures.glob("hive*"))
    return Site(folder, *capture_sources(capture, folder).values()).collect()


def events_of(site, *arguments):
    ran = site.run("export", "openlineage", *arguments)
    assert ran.status == 0, ran.err
    return [json.loads(line) for line in ran.out.splitlines()]


def test_events_and_their_facets_fit_the_published_schemas(site, captured, shared):
    schemas = [json.loads(path.read_text()) for path in (shared / "samples/openlineage/schema").rglob("*.json")]
    registry = Registry().with_resources((schema["$id"], Resource.from_contents(schema)) for schema in schemas)

    def check(value, url):
        validator = jsonschema.Draft202012Validator
        validator({"$ref": url}, registry=registry, format_checker=validator.FORMAT_CHECKER).validate(value)

    events = [*events_of(site), *events_of(captured)]
    assert len(events) > 10
    for event in events:
        check(event, event["schemaURL"])
        check(event, event["schemaURL"].partition("#")[0])
        for facet in (*event["run"]["facets"].values(), *event["outputs"][0]["facets"].values()):
            check(facet, facet["_schemaURL"])


def test_linemon_reads_its_own_events_back_to_the_same_lineage(site, captured, tmp_path):
    for number, first in enumerate((site, captured)):
        file = tmp_path / f"again{number}/events.jsonl"
        assert first.run("export", "openlineage", "--output", file).status == 0
        again = Site(file.parent, {"name": "refill", "type": "openlineage", "path": file}, now=first.now).collect()
        fed = {name: row["upstreams"] for name, row in first.tables().items() if row["upstreams"]}
        read_back = again.tables()
        assert fed
        assert {name: read_back[name]["upstreams"] for name in fed} == fed
        for name in fed:
            assert sorted(again.json("table", name)["columns"]) == sorted(first.json("table", name)["columns"])


def test_a_dropped_table_is_exported_only_where_it_links_two_others(site):
    assert [event["job"]["name"] for event in events_of(site)] == ["db.stage", "db.t", "db.v", "s3://bucket/out"]


def test_datasets_get_the_catalogs_namespace_and_paths_their_own(site):
    (event,) = events_of(site, "--namespace", "hive://metastore:9083", "--tables", "s3://*")
    assert event["inputs"] == [{"namespace": "hive://metastore:9083", "name": "db.v"}]
    assert (event["outputs"][0]["namespace"], event["outputs"][0]["name"]) == ("s3://bucket", "out")


def test_an_export_can_be_of_a_past_time(site):
    assert [(e["job"]["name"], e["eventTime"]) for e in events_of(site, "--at", at(1.5))] == [
        ("db.stage", "2026-03-02T01:30:00Z")
    ]


def test_an_endpoint_gets_the_same_events_with_the_token(site, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_API_KEY", "s3cret")
    with Receiver() as catalog:
        ran = site.run("export", "openlineage", "--url", catalog.url)
    assert (ran.status, ran.out) == (0, "")
    assert catalog.bodies() == events_of(site)
    assert {(one.path, one.headers["Authorization"]) for one in catalog.seen} == {("/api/v1/lineage", "Bearer s3cret")}


def test_a_busy_endpoint_is_tried_again_and_a_refused_event_holds_up_no_other(site):
    statuses = iter([503, 200, 422, 200, 200])
    with Receiver() as catalog:
        catalog.answer = lambda request: (next(statuses), {})
        ran = site.run("export", "openlineage", "--url", catalog.url)
    assert ran.status == 1
    assert "db.t: answered 422" in ran.err
    assert "took 3 of 4 events" in ran.err


def test_an_endpoint_that_is_down_fails_without_showing_its_password(site):
    with refusing_address() as address:
        ran = site.run("export", "openlineage", "--url", f"http://me:hunter2@{address}")
    assert ran.status == 1
    assert "took 0 of 4" in ran.err
    assert "hunter2" not in ran.err


def test_a_wrong_url_or_output_is_a_usage_error(site):
    assert site.run("export", "openlineage", "--url", "marquez").status == 2
    ran = site.run("export", "prov", "--output", site.folder)
    assert (ran.status, "--output" in ran.err) == (2, True)


def test_prov_fits_the_published_schema_and_has_no_dangling_id(site, captured, shared):
    schema = json.loads((shared / "samples/prov/prov-json.schema.json").read_text())
    for each in (site, captured):
        document = json.loads(each.run("export", "prov").out)
        jsonschema.Draft4Validator(schema).validate(document)
        declared = {*document["entity"], *document["activity"], *document["agent"]}
        relations = (one for kind in ("used", "wasDerivedFrom", "wasGeneratedBy") for one in document[kind].values())
        assert {id for one in relations for key, id in one.items() if key.startswith("prov:")} <= declared


def test_prov_has_the_edges_their_writes_and_who_ran_them(site):
    document = ProvDocument.deserialize(content=site.run("export", "prov").out)
    labels = {one.identifier: one.label for one in document.get_records((ProvEntity, ProvActivity, ProvAgent))}
    derived = {tuple(labels[id] for id in one.args[:3]) for one in document.get_records(ProvDerivation)}
    assert {("db.stage", ODD, "write db.stage"), ("db.t.contact", "db.stage.email", "write db.t")} <= derived
    (write,) = document.get_record("write:db.t")
    assert write.get_endTime().isoformat() == at(2)
    assert "wasAssociatedWith(write:db.t, user:ana" in site.run("export", "prov", "--format", "provn").out


def test_prov_n_that_is_made_in_pieces_is_what_the_library_makes_of_the_whole(site, monkeypatch):
    monkeypatch.setattr(provenance, "_RECORDS_AT_ONCE", 2)
    whole = ProvDocument.deserialize(content=site.run("export", "prov").out).get_provn()
    pieces = site.run("export", "prov", "--format", "provn").out
    assert pieces.split() == whole.split()
