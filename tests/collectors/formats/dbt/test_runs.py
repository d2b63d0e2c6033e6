import json

import pytest

from collectors.formats.dbt.runs import DbtRuns
from collectors.formats.dbt.scripts import collapsed
from collectors.model.facts import Basis, Kind, Status
from collectors.model.times import format_time
from tests.support.decoding import decode, errors, observations, rejection
from tests.support.site import Site

HEADER = "=" * 30 + " 23:59:58.000000 | run-1 " + "=" * 30
RESULT = {
    "unique_id": "model.shop.orders",
    "status": "success",
    "timing": [{"started_at": "2026-01-01T00:00:00Z", "completed_at": "2026-01-01T00:00:05Z"}],
    "relation_name": '"db"."dw"."orders"',
    "compiled_code": "select id from raw.orders",
}


def results(version=6, which="run", **result):
    url = f"https://schemas.getdbt.com/dbt/run-results/v{version}.json"
    metadata = {"dbt_schema_version": url, "invocation_id": "run-1"}
    return {"metadata": metadata, "results": [RESULT | result], "args": {"which": which}}


def line(clock, message):
    return f"\x1b[0m{clock}.000000 [debug] [Thread-1 (]: {message}"


def model(statement, start="23:59:59", end="00:00:01"):
    return [
        line(start, "Began running node model.shop.orders"),
        *line(start, f"On model.shop.orders: {statement}").split("\n"),
        line(end, "1 of 1 OK created sql table model dw.orders ...... [OK in 2s]"),
    ]


def json_line(message, **data):
    info = {"ts": "2026-01-01T00:00:00Z", "msg": message, "thread": "T", "invocation_id": "run-1"}
    return json.dumps({"data": data, "info": info})


@pytest.mark.parametrize(
    ("ran", "script"),
    [
        (
            [
                'create table "dw"."t__dbt_tmp" as select 1',
                'alter table "dw"."t" rename to "t__dbt_backup"',
                'alter table "dw"."t__dbt_tmp" rename to "t"',
                'drop table if exists "dw"."t__dbt_backup" cascade',
            ],
            ['create table "dw"."t" as select 1'],
        ),
        (
            [
                "create or replace transient table dw.t__dbt_tmp as select 1",
                "insert into dw.t select * from dw.t__dbt_tmp",
            ],
            ["create temporary table dw.t__dbt_tmp as select 1", "insert into dw.t select * from dw.t__dbt_tmp"],
        ),
        (
            [
                "create view `p`.`dw`.`t__dbt_int` as select 1",
                "alter view `p`.`dw`.`t__dbt_int` rename to `p`.`dw`.`t`",
            ],
            ["create view `p`.`dw`.`t` as select 1"],
        ),
        (["alter table dw.a rename to b", "drop table dw.c"], ["alter table dw.a rename to b", "drop table dw.c"]),
    ],
)
def test_scratch_tables_are_collapsed_and_others_are_left(ran, script):
    assert collapsed(ran) == script


def test_the_text_log_gives_the_same_runs_as_the_json_log(captures):
    def runs(name):
        lines = (captures / "dbt-1.11/log" / name).read_text().splitlines()
        return {
            run.run_id: (run.status, run.ended_at, run.sql, run.writes) for run in observations(decode(DbtRuns, lines))
        }

    assert len(runs("dbt.log")) == 17
    assert runs("dbt.log") == runs("dbt.json.log")


def test_a_scratch_tables_name_dates_the_text_log_across_midnight_and_pauses():
    lines = [HEADER, *model("create temporary table\n orders__dbt_tmp20260101235959000000\n as select 1")]
    (run,) = observations(decode(DbtRuns, lines, cuts=range(len(lines))))
    assert [format_time(run.started_at), format_time(run.ended_at)] == ["2026-01-01T23:59:59Z", "2026-01-02T00:00:01Z"]
    assert run.sql.text.endswith("as select 1")


def test_a_text_log_with_no_sign_of_its_date_gets_no_invented_time():
    (run,) = observations(decode(DbtRuns, [HEADER, *model("create table db.dw.orders as select 1")]))
    assert (run.ended_at, run.writes[0].lineage.target) == (None, "db.dw.orders")


def test_a_log_at_info_level_shows_the_write_but_not_its_inputs():
    node = {"unique_id": "model.shop.orders", "node_relation": {"relation_name": '"db"."dw"."orders"'}}
    (run,) = decode(DbtRuns, [json_line("1 of 1 OK created sql table model dw.orders ... [OK]", node_info=node)])
    assert (run.basis, run.sql, run.writes[0].lineage.target) == (Basis.WITNESS, None, "db.dw.orders")


def test_a_seeds_shortened_rows_are_not_parsed():
    messages = [
        "Began running node seed.shop.plans",
        'On seed.shop.plans: insert into "db"."dw"."plans" ("a") values\n (%s),(%s),(%...',
        "1 of 1 OK loaded seed file dw.plans ... [INSERT 900]",
    ]
    (run,) = observations(decode(DbtRuns, map(json_line, messages)))
    assert (run.sql, run.writes[0].lineage.target, run.writes[0].lineage.kind) == (None, "db.dw.plans", Kind.LOAD)


def test_a_macros_statement_counts_once_it_has_gone_well():
    sent = json_line("On macro_archive: insert into dw.old select * from dw.orders")
    assert observations(decode(DbtRuns, [sent])) == []
    (run,) = observations(decode(DbtRuns, [sent, json_line("SQL status: INSERT 0 3 in 0.1 seconds")]))
    assert run.sql.text.startswith("insert into dw.old")


@pytest.mark.parametrize("indent", [None, 2])
def test_results_give_the_compiled_sql(indent):
    (run,) = observations(decode(DbtRuns, json.dumps(results(), indent=indent).splitlines()))
    assert run.sql.text == 'CREATE TABLE "db"."dw"."orders" AS select id from raw.orders'


def test_results_of_compiling_are_no_writes_and_an_error_is_a_failed_run():
    assert observations(decode(DbtRuns, [json.dumps(results(which="compile"))])) == []
    (run,) = decode(DbtRuns, [json.dumps(results(status="error"))])
    assert (run.status, run.writes) == (Status.FAILED, ())


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (json.dumps(results(version=7)), "unsupported_version"),
        (json.dumps(results(status="pondering")), "unknown_status"),
        (json.dumps(results())[:-30], "invalid_json"),
        (json.dumps(results(), indent=2)[:-30], "invalid_json"),
        (json_line("Running with dbt=9", log_version=4), "unsupported_version"),
        (json_line("Began running node x")[:-9], "invalid_json"),
        ('{"log_version": 2, "msg": "Running with dbt=1.3", "invocation_id": "x"}', "invalid_event"),
    ],
)
def test_bad_input_is_a_failure(text, error):
    assert errors(decode(DbtRuns, text.splitlines())) == [error]


def test_cut_off_results_fail_the_pass_at_once():
    assert "cut off" in rejection(DbtRuns, json.dumps(results())[:-30])


def test_results_that_dbt_writes_over_are_each_read(tmp_path):
    site = Site(tmp_path, {"name": "runs", "type": "dbt-runs", "path": "run_results.json"})
    for day in ("24", "25"):
        text = json.dumps(results()).replace("run-1", f"run-{day}").replace("2026-01-01", f"2026-12-{day}")
        (tmp_path / "run_results.json").write_text(text)
        site.collect()
    assert site.tables()["db.dw.orders"]["methods"]["log"]["runs"] == 2


def test_results_date_the_text_log_of_their_invocation(tmp_path):
    written = results(timing=[{"completed_at": "2026-12-25T00:00:00.9Z"}])
    written["metadata"]["generated_at"] = "2026-12-25T00:00:02Z"
    log = [HEADER, *model("create table db.dw.orders as select id from raw.logged"), ""]
    for name, text in (("logs/dbt.log", "\n".join(log)), ("target/run_results.json", json.dumps(written))):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    table = Site(tmp_path, {"name": "runs", "type": "dbt-runs", "path": "."}).collect().tables()["db.dw.orders"]
    assert (table["last_written_at"], table["upstreams"]) == ("2026-12-25T00:00:01Z", ["db.raw.logged"])


def invocation(number, source):
    return [HEADER.replace("run-1", f"run-{number}"), *model(f"create table db.dw.orders as select id from {source}")]


def test_the_undated_past_of_a_text_log_does_not_outrank_the_latest_run(tmp_path):
    written = results(timing=[{"completed_at": "2026-12-25T00:00:00.9Z"}])
    written["metadata"]["generated_at"] = "2026-12-25T00:00:02Z"
    log = [*invocation(8, "raw.old"), *invocation(9, "raw.old"), *invocation(1, "raw.new"), ""]
    for name, text in (("logs/dbt.log", "\n".join(log)), ("target/run_results.json", json.dumps(written))):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    table = Site(tmp_path, {"name": "runs", "type": "dbt-runs", "path": "."}).collect().tables()["db.dw.orders"]
    assert (table["last_written_at"], table["upstreams"]) == ("2026-12-25T00:00:01Z", ["db.raw.new"])


def test_every_undated_run_counts_once_the_text_log_is_followed():
    lines = [line for number in range(4) for line in invocation(number, "raw.orders")]
    runs = observations(decode(DbtRuns, lines, cuts=[len(lines) // 2]))
    assert [run.job_run for run in runs] == ["run-1", "run-2", "run-3"]
