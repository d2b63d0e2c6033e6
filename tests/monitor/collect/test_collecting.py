"""Bad input, kept failures and their retry."""

import threading

import pytest

from collectors.formats.openlineage.hook import OpenLineage
from collectors.transports.files import transport
from tests.support.world import event

COPY = "INSERT INTO dw.t SELECT id FROM ods.a"
POSTGRES_ONLY = "INSERT INTO dw.t SELECT id FROM ods.a WHERE note = $$it's$$"


def test_a_broken_source_is_named_and_the_others_carry_on(world):
    w = world("static", "hook", "log", "inventory", static={"path": "gone"}, inventory={"url": "sqlite:///none.db"})
    (w.folder / "events.jsonl").write_text("query_id,sql\n1,SELECT 1\n")
    w.log(1, COPY)
    ran = w.at(2).run("collect")
    assert ran.status == 1
    assert sorted(line.split(":")[1] for line in ran.err.splitlines()) == [
        *(" source git", " source hook", " source metastore")
    ]
    assert w.upstreams("dw.t") == ["ods.a"]
    assert [source["collection_success"] for source in w.json("status")["sources"]] == [0, 0, 1, 0]


def test_an_unknown_source_is_wrong_usage(world):
    ran = world("log").run("collect", "lgo")
    assert ran.status == 2
    assert 'did you mean "log"?' in ran.err


def test_a_hung_source_is_given_up_and_the_others_carry_on(world, monkeypatch):
    release, real = threading.Event(), transport.file_transport

    def hanging(path, format, *more):
        if path.endswith("events.jsonl"):
            release.wait()
        return real(path, format)

    monkeypatch.setattr(transport, "file_transport", hanging)
    w = world("hook", "log", hook={"timeout": "200ms"})
    w.log(1, COPY)
    ran = w.at(2).run("collect")
    release.set()
    assert "source hook: no progress for 200ms" in ran.err
    assert w.upstreams("dw.t") == ["ods.a"]


def test_a_bad_record_is_kept_whole_and_its_neighbours_are_stored(world):
    w = world("hook")
    w.append("events.jsonl", event(1, ["ods.a"], ["dw.one"]), '{"eventType": "COMPL', event(1, ["ods.a"], ["dw.two"]))
    assert {"dw.one", "dw.two"} <= w.at(2).collect().tables().keys()
    (failure,) = w.json("failures")
    assert (failure["where"], failure["text"], failure["count"]) == ("events.jsonl:2", '{"eventType": "COMPL', 1)
    (source,) = w.collect("--reread").json("status")["sources"]
    assert (source["records"], source["failures"], source["parse_failure_rate"]) == (3, 1, 1 / 3)


def test_failures_are_grouped_by_cause_and_mended_by_a_retry(world):
    w = world("log")
    w.log(1, POSTGRES_ONLY), w.log(2, POSTGRES_ONLY.replace("dw.t", "dw.u"))
    (failure,) = w.at(3).collect().json("failures")
    assert (failure["count"], failure["tables"]) == (2, ["dw.t", "dw.u"])
    assert w.tables() == {}
    assert "0 mended, 2 still failing" in w.run("failures", "retry").out

    w.config.write_text(w.config.read_text().replace("spark", "postgres"))
    assert "2 mended" in w.run("failures", "retry", failure["id"]).out
    assert (w.json("failures"), w.upstreams("dw.t")) == ([], ["ods.a"])
    (source,) = w.json("status")["sources"]
    assert (source["records"], source["failures"]) == (2, 0)


def test_a_record_that_broke_its_decoder_is_retried_after_an_upgrade(world, monkeypatch):
    w = world("hook")
    w.hook(1, ["ods.a"], ["dw.t"])
    with monkeypatch.context() as old:
        old.setattr(OpenLineage, "decode", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in w.at(2).collect().json("failures")[0]["error"]
    assert "1 mended" in w.run("failures", "retry").out
    assert w.upstreams("dw.t") == ["ods.a"]
    (source,) = w.json("status")["sources"]
    assert (source["records"], source["failures"]) == (1, 0)


def test_a_csv_row_is_retried_without_its_header(world):
    w = world("log", log={"path": "log.csv"})
    (w.folder / "log.csv").write_text(f"query_id,end_time,status,sql\n1,03/02/2026 01:00,ok,{COPY}\n")
    assert len(w.at(2).collect().json("failures")) == 1
    w.config.write_text(w.config.read_text() + 'time_format = "%m/%d/%Y %H:%M"\n')
    assert "1 mended" in w.run("failures", "retry").out
    assert w.upstreams("dw.t") == ["ods.a"]


def test_an_ignored_cause_leaves_the_queue_and_is_still_counted(world):
    w = world("log")
    w.log(1, POSTGRES_ONLY)
    id = w.at(2).collect().json("failures")[0]["id"]
    assert w.run("failures", "ignore", id, "--reason", "a vendor's tool").status == 0
    w.log(3, POSTGRES_ONLY)
    assert w.at(4).collect().json("failures") == []
    assert [(f["count"], f["ignored"]) for f in w.json("failures", "--all")] == [(2, {"reason": "a vendor's tool"})]
    assert w.run("failures", "ignore", "zzz", "--reason", "x").status == 2


def test_a_repositorys_figures_are_over_its_present_statements(world):
    w = world("static")
    w.commit("t.sql", f"{COPY};\n\nINSERT INTO dw.u SELEC (;\n{COPY}")
    (w.folder / "sql/blob.sql").write_bytes(bytes(range(256)) * 8)
    (source,) = w.at(1).collect().collect().json("status")["sources"]
    assert (source["records"], source["failures"], source["skipped"]) == (3, 1, {"binary file": 1})
    assert [failure["where"] for failure in w.json("failures")] == ["t.sql:3"]
    w.commit("t.sql", COPY)
    assert w.at(2).collect().json("failures") == []


def test_a_repository_is_read_again_when_its_variables_change(world):
    w = world("static")
    w.commit("t.sql", "INSERT INTO ${db}.t SELECT id FROM ods.a")
    assert w.at(1).collect().gaps() == {("*.t", "dynamic_sql", "static")}
    w.config.write_text(w.config.read_text() + 'vars = { db = "dw" }\n')
    assert (w.at(2).collect().gaps(), w.upstreams("dw.t")) == (set(), ["ods.a"])


def test_no_secret_reaches_the_store_and_no_escape_code_the_terminal(world):
    w = world("log")
    w.log(1, "COPY INTO \x1b[31m[bold]x FROM 's3://b' CREDENTIALS = (AWS_SECRET_KEY = 'hunter2' (")
    w.log(1, "INSERT INTO `dw`.`[red]\x1b[2Jt` SELECT id FROM ods.a")
    w.at(2).collect()
    shown = "".join(w.run(*command).out for command in (["failures"], ["failures", "--json"], ["tables"]))
    assert "hunter2" not in shown
    assert "\x1b" not in shown
    assert "dw.[red]\\x1b[2jt" in shown
    assert b"hunter2" not in w.stored_bytes()


def test_a_csv_row_that_was_read_half_written_is_replaced_by_the_whole(world):
    w = world("log", log={"path": "log.csv"})
    half = f"query_id,end_time,status,sql\n1,2026-03-02T01:00:00Z,ok,{COPY}"
    (w.folder / "log.csv").write_text(half)
    w.at(2).collect()
    w.append("log.csv", "ccounts")
    assert set(w.collect().tables()) == {"dw.t", "ods.accounts"}
    assert w.json("status")["sources"][0]["records"] == 1


@pytest.mark.parametrize("change", [{"eventTime": "9999-12-31T23:59:59Z"}, {"eventTime": "0001-01-01T00:00:00Z"}])
def test_a_record_with_an_impossible_time_is_kept_as_a_failure(world, change):
    w = world("hook")
    w.append("events.jsonl", event(1, ["ods.a"], ["dw.odd"]) | change, event(1, ["ods.a"], ["dw.t"]))
    assert set(w.at(2).collect().tables()) == {"dw.t", "ods.a"}
    assert w.json("failures")[0]["error"].startswith("bad_time")


@pytest.mark.parametrize("name", ["dw.\ud800", "dw.a\x00b", "dw." + "x" * 20_000], ids=["surrogate", "nul", "long"])
def test_a_strange_name_does_not_block_the_records_behind_it(world, name):
    w = world("hook", "log")
    w.hook(1, [name], [name + "2"]), w.hook(1, ["ods.a"], ["dw.t"])
    w.log(1, f"INSERT INTO {name}2 SELECT 1"), w.log(1, COPY)
    assert w.at(2).collect().upstreams("dw.t") == ["ods.a"]
    assert [source["records"] for source in w.json("status")["sources"]] == [2, 2]
