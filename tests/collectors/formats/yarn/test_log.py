import os
from functools import reduce
from urllib.parse import quote_plus
from xml.sax.saxutils import escape

import pytest

from collectors.formats.yarn.log import YarnLog
from collectors.formats.yarn.paths import lasting
from collectors.framing.framer import records_in
from collectors.merge import merge
from collectors.model.facts import Status
from tests.support.decoding import decode, decode_with_any_cut, errors, observations
from tests.support.paths import DATA
from tests.support.site import Site, capture_sources, metastore_of
from tests.support.warehouses import columns, failures, records, upstreams

FIXTURES = DATA / "yarn"
STAGING = "hdfs://nn/w/d.db/t/.hive-staging_hive_2026-12-25_05-11-09_257_18-1/-ext-10000"
ENDED = 1798175500000
INPUTS, OUTPUT = "mapreduce.input.fileinputformat.inputdir", "mapreduce.output.fileoutputformat.outputdir"


def yarn(path):
    return {"name": "yarn", "type": "yarn-log", "path": path}


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def site_of(logs):
    """The files are old, so that their ends are taken as final."""
    for path in logs.iterdir():
        os.utime(path, (0, 0))
    return Site(logs.parent, yarn(logs))


def write_job(logs, number, conf, status="SUCCEEDED"):
    job = f"job_1798175000000_{number:04}"
    history = logs / f"{job}-{ENDED - 9000}-etl-a%2Djob-{ENDED + number}-1-0-{status}-default-{ENDED - 8000}.jhist"
    history.write_bytes(b'Avro-Binary\n{"type":"record"}\n' + bytes(range(256)) * 9)
    lines = (f"<property><name>{k}</name><value>{escape(v)}</value><final>false</final></property>\n" for k, v in conf)
    path = logs / f"{job}_conf.xml"
    path.write_text(f'<?xml version="1.0" encoding="UTF-8"?><configuration>\n{"".join(lines)}</configuration>')
    return history, path


def missing_partitions(site):
    return {(gap["table"], name) for gap in site.json("gaps") for name in gap["partitions"]}


def test_the_drivers_log_names_nine_missing_partitions_and_opens_no_gap(captures, tmp_path):
    capture = captures / "spark-3.5"
    sources = list(capture_sources(capture, tmp_path).values())
    site = Site(tmp_path, *sources).collect()
    gaps, missing, tables = site.gaps(), missing_partitions(site), site.tables()

    site.configure(*sources, yarn(capture / "extra/driver.log"))
    site.collect()
    named = missing - missing_partitions(site)
    assert len(named) == 9
    assert ("dwd.dwd_order_detail", "dt=2026-01-01/channel=app%2Fios") in named
    assert missing_partitions(site) < missing
    assert site.gaps() == gaps - {(table, "missing_partitions", None) for table, _ in named}
    assert {n: t["upstreams"] for n, t in site.tables().items()} == {n: t["upstreams"] for n, t in tables.items()}


def test_the_drivers_log_needs_no_inventory(captures, tmp_path):
    capture = captures / "spark-3.5"
    events = {"name": "log", "type": "spark-event-log", "path": capture / "log"}
    site = Site(tmp_path, events).collect()
    gaps = site.gaps()
    site.configure(events, yarn(capture / "extra/driver.log"))
    closed = {(table, "missing_partitions", None) for table in ("dwd.dwd_order_detail", "ads.ads_big_order")}
    assert closed <= gaps
    assert site.collect().gaps() == gaps - closed


def test_spark_4_logs_the_same_partitions(captures):
    def partitions(capture):
        facts = decode(YarnLog, (captures / capture / "extra/driver.log").read_text().splitlines())
        return [(write.lineage.target, write.partitions) for run in observations(facts) for write in run.writes]

    assert partitions("spark-4") == partitions("spark-3.5")
    assert [partitions.count for _, partitions in partitions("spark-4")] == [2, 4, 3]


def hive(message, level="INFO"):
    return f"26/12/25 05:11:10 {level} Hive: {message}"


def loading(folder, spec, staging=STAGING):
    return hive(f"New loading path = {staging}/{folder} with partSpec {{{spec}}}")


def written(lines):
    runs = observations(decode_with_any_cut(YarnLog, lines))
    return [(w.lineage.target, *w.partitions.named) for r in runs for w in r.writes if r.status is Status.SUCCEEDED]


def test_a_partitions_value_may_look_like_another_key():
    lines = [loading("k=a, b%3Dc", "dt=1, k=a, b=c"), hive("Loaded 1 partitions")]
    assert written(lines) == [("d.t", (("dt", "1"), ("k", "a, b=c")))]


def test_loads_that_run_at_once_are_kept_apart():
    other = STAGING.replace("/w/d.db/t", "/external")
    lines = [loading("k=1", "k=1"), loading("k=2", "k=2", other), loading("k=3", "k=3")]
    assert written([*lines, hive("Loaded 1 partitions"), hive("Loaded 2 partitions")]) == [
        ("hdfs://nn/external", (("k", "2"),)),
        ("d.t", (("k", "1"),), (("k", "3"),)),
    ]


def test_a_load_without_a_count_ends_with_its_log_unless_it_failed():
    failed = hive(f"Exception when loading partition with parameters  partPath={STAGING}/k=1,", "ERROR")
    assert written([loading("k=1", "k=1"), "End of LogType:stderr"]) == [("d.t", (("k", "1"),))]
    assert written([loading("k=1", "k=1"), failed, "End of LogType:stderr"]) == []


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ([loading("k=1", "k=1")[:-20]], "truncated"),
        ([loading("k=1", "k=1", "/tmp/hive/.hive-staging_hive_2026-12-25_05-11-09_2/-ext-10000")], "unknown_target"),
        ([loading("k=1", "k=1").replace("26/12/25", "Dec 25")], "unknown_layout"),
        (["Container: container_e3_1_2_01_1 on n", "LogType:a", "LogLength:99", "Log Contents:", "ab"], "truncated"),
    ],
)
def test_lines_that_cannot_be_used_are_failures(lines, error):
    assert errors(decode(YarnLog, lines)) == [error]


@pytest.mark.parametrize(
    "path",
    [
        STAGING,
        "hdfs://nn/tmp/hive/etl/4f2a/hive_2026-12-25_05-11-09_257_18-1/-mr-10003",
        "hdfs://nn/scratch/etl/hive_2026-12-25_05-11-09_257_18-1",
        "/user/etl/.staging/_distcp1/_logs",
        "/w/t/.spark-staging-1f/dt=1/_temporary/0",
        "/w/t/_SCRATCH0.31/dt=1",
        "hdfs://nn/tmp/temp-1234/tmp567",
    ],
)
def test_a_staging_folder_is_no_dataset(path):
    assert lasting(path) == ""


def test_an_uncommitted_output_counts_for_its_folder():
    assert lasting("/data/hive_exports/_temporary/1/task_1") == "/data/hive_exports"


@pytest.mark.parametrize("name", ["plain.tfile", "gz.tfile", "yarn-logs.txt"])
def test_aggregated_logs_give_a_jobs_folders(name):
    lines = [record.text for record in records_in((FIXTURES / name).read_bytes(), YarnLog.framing, name)]
    facts = decode(YarnLog, lines)
    job = reduce(merge, observations(facts))
    assert (job.run_id, job.status, errors(facts)) == ("job_1798175000000_0007", Status.SUCCEEDED, [])
    assert [read.name for read in job.reads] == [f"hdfs://nn:8020/data/{f}" for f in ("a,b", "clicks/dt=2026-01-02")]
    assert [write.lineage.target for write in job.writes] == ["hdfs://nn:8020/data/sessions/dt=2026-01-02"]


def test_an_inventory_turns_a_jobs_paths_into_tables_and_partitions(captures, logs):
    root = "hdfs://nn/user/hive/warehouse"
    inputs = f"{root}/ods.db/ods_order/dt=2026-01-02,{root}/ods.db/ods_event"
    write_job(logs, 1, [(INPUTS, inputs), (OUTPUT, f"{root}/dwd.db/dwd_event/dt=2026-01-02")])
    site = Site(logs.parent, yarn(logs), metastore_of(captures / "spark-3.5", logs.parent)).collect()
    assert upstreams(site)["dwd.dwd_event"] == ["ods.ods_event", "ods.ods_order"]
    assert {"partition": "dt=2026-01-02", "methods": ["log"]} in site.json("table", "dwd.dwd_event")["partitions"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-40], "cut short"),
        (lambda data: data[:-20] + b"\0\2" + data[-18:], "unknown version 2"),
        (lambda data: data[:40] + bytes(60) + data[100:], "damaged"),
        (lambda data: b"Avro-Parquet\n{}\n", "unknown version"),
        (lambda data: b"name,age\na,1\n", "not the output"),
    ],
)
def test_a_file_that_cannot_be_read_fails_the_pass(logs, damage, cause):
    (logs / "node1_8041").write_bytes(damage((FIXTURES / "gz.tfile").read_bytes()))
    ran = site_of(logs).run("collect")
    assert ran.status == 1
    assert cause in " ".join((ran.out + ran.err).split())


@pytest.mark.parametrize("encode", [str, quote_plus])
def test_a_hive_querys_jobs_are_one_run_with_the_lineage_of_its_sql(logs, encode):
    query = [("hive.query.id", "q1"), ("hive.query.string", encode("INSERT INTO d.t (b)\nSELECT a FROM d.s WHERE a<1"))]
    write_job(logs, 1, [*query, (INPUTS, "/w/d.db/s"), ("fs.s3a.odd.name", "hunter2\nhunter2")])
    write_job(logs, 2, [*query, (INPUTS, "/tmp/hive/etl/-mr-10003"), (OUTPUT, STAGING)])
    site = site_of(logs).collect()
    assert site.tables().keys() == {"d.s", "d.t"}
    assert columns(site, "d.t") == [("d.s.a", "d.t.b")]
    assert site.tables()["d.t"]["methods"]["log"]["runs"] == 1
    assert not [path for path in logs.parent.glob("linemon.db*") if b"hunter2" in path.read_bytes()]


def test_a_hive_query_failed_if_one_of_its_jobs_did(logs):
    query = [("hive.query.id", "q1"), ("hive.query.string", "INSERT INTO d.t SELECT * FROM d.s")]
    write_job(logs, 1, query)
    site = Site(logs.parent, yarn(logs)).collect()
    assert upstreams(site) == {"d.t": ["d.s"]}
    write_job(logs, 2, query, "KILLED")
    assert upstreams(site.collect()) == {}


def test_a_bare_table_is_in_the_database_that_the_job_read(logs):
    write_job(logs, 1, [("hive.query.string", "INSERT INTO t SELECT * FROM s"), (INPUTS, "/w/d.db/s/dt=1")])
    assert upstreams(site_of(logs).collect()) == {"d.t": ["d.s"]}


def test_half_a_job_is_a_failure(logs):
    write_job(logs, 1, [])[0].unlink()
    write_job(logs, 2, [])[1].unlink()
    _, conf = write_job(logs, 3, [("hive.query.string", "INSERT INTO t SELECT * FROM some_table")])
    conf.write_text(conf.read_text().partition("_table")[0])
    site = site_of(logs).collect()
    assert (failures(site), upstreams(site)) == (["missing_conf", "missing_history", "truncated"], {})


def test_every_public_sample_is_read_or_gets_a_reason(shared, logs):
    failed, succeeded = sorted((shared / "samples/yarn").iterdir())
    site = Site(logs.parent / "alone", yarn(failed.parent)).collect()
    # The job that succeeded comes without the conf that names its output.
    assert records(site) == 2
    assert [(f["error"].partition(":")[0], f["text"]) for f in site.json("failures")] == [
        ("missing_conf", "job_1416424547277_0002")
    ]

    (logs / succeeded.name).write_bytes(succeeded.read_bytes()[:-3000])
    assert {"invalid_event", "truncated"} <= set(failures(site_of(logs).collect()))
