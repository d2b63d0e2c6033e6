import json
import logging

import pytest

from tests.support import lakehouse
from tests.support.site import Site
from tests.support.world import START, event

LAKE = {"name": "lake", "type": "delta", "path": "lake"}
SCHEMA = json.dumps({"fields": [{"name": "id"}, {"name": "dt"}]})


def commit(version):
    actions = [
        {"commitInfo": {"timestamp": int(START.timestamp() + 3600 * version) * 1000, "operation": "WRITE"}},
        {"metaData": {"schemaString": SCHEMA, "partitionColumns": ["dt"]}},
        {"add": {"path": "part", "partitionValues": {"dt": str(version)}, "dataChange": True}},
    ]
    return f"_delta_log/{version:020}.json", "".join(json.dumps(action) + "\n" for action in actions)


def write(folder, *versions):
    (folder / "_delta_log").mkdir(parents=True, exist_ok=True)
    for name, text in map(commit, versions):
        (folder / name).write_text(text)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, LAKE, now="2026-03-03T00:00Z")


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_real_commits_give_runs_their_partitions_and_only_a_lost_hook_pages(captures, tmp_path, kind):
    lakehouse.check(captures / "lakehouse", tmp_path, kind)


def test_init_finds_the_tables(captures, tmp_path):
    site = Site.existing(tmp_path)
    assert site.run("init", captures / "lakehouse/hooked").status == 0
    text = site.config.read_text()
    assert all(f'hooked/{kind}"' in text and f'type = "{kind}"' in text for kind in ("delta", "iceberg"))


def test_a_table_takes_its_catalog_from_the_hook_that_writes_it(site):
    write(site.folder / "lake/dw/t", 0)
    site.collect()
    (site.folder / "events.jsonl").write_text(json.dumps(event(0, ["hive.raw.a"], ["delta.dw.t"])))
    site.configure(LAKE, {"name": "hook", "type": "openlineage", "path": "events.jsonl"})
    assert site.collect().json("table", "delta.dw.t")["partitions"] == [{"partition": "dt=0", "methods": ["hook"]}]
    assert "dw.t" not in site.tables()


def test_a_pass_reads_only_new_commits(site):
    write(table := site.folder / "lake/dw/t", 0, 1)
    site.collect()
    (table / commit(0)[0]).write_text("not read again")
    write(table, 2)
    assert [one["partition"] for one in site.collect().json("table", "dw.t")["partitions"]] == ["dt=0", "dt=1", "dt=2"]


def test_a_log_that_was_cleaned_up_past_the_cursor_says_so_and_goes_on(site):
    write(table := site.folder / "lake/dw/t", 0)
    site.collect()
    (table / commit(0)[0]).unlink()
    write(table, 5)
    assert "cleaned up past version 0" in site.run("collect").err
    assert {"partition": "dt=5", "methods": []} in site.collect().json("table", "dw.t")["partitions"]


def test_a_broken_table_is_named_and_spoils_no_other(site):
    write(site.folder / "lake/dw/good", 0)
    write(broken := site.folder / "lake/dw/broken", 0)
    (broken / commit(0)[0]).write_text("{")
    assert "dw/broken" in site.run("collect").err
    assert site.tables()["dw.good"]["verdict"] == "uncovered"


def test_an_idle_pass_over_an_object_store_makes_one_listing(tmp_path, caplog):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
        client = boto3.client("s3", endpoint_url=endpoint, **keys)
        client.create_bucket(Bucket="lake")
        for number in range(20):
            client.put_object(Bucket="lake", Key=f"wh/dw/t{number}/{commit(0)[0]}", Body=commit(0)[1])
        options = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
        options["client_kwargs"] = {"region_name": "us-east-1"}
        source = {"name": "lake", "type": "delta", "path": "s3://lake/wh", "storage_options": options}
        site = Site(tmp_path, source, now="2026-03-03T00:00Z").collect()
        assert len(site.tables()) == 20
        with caplog.at_level(logging.INFO, "werkzeug"):
            caplog.clear()
            site.collect()
        (request,) = [record.getMessage() for record in caplog.records if record.name == "werkzeug"]
        assert "list-type=2" in request
    finally:
        server.stop()
