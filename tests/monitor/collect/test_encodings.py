import json

import pytest

from collectors.framing.encoding import first_mark
from tests.support.site import Site, linemon
from tests.support.world import at, event, log_row

NAMES = {"cp1252": "informações", "gb18030": "订单"}


def insert(table):
    return f"INSERT INTO dw.`{table}` SELECT id FROM ods.a"


def csv_log(tables):
    rows = (f"q{number};{at(number)};{insert(table)}\r\n" for number, table in enumerate(tables))
    return "query_id;end_time;sql\r\n" + "".join(rows)


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def hive_log(tables):
    text = ""
    for number, table in enumerate(tables):
        prefix = f"2026-03-02T0{number}:00:00,000  INFO [main] ql.Driver:"
        sql = insert(table).replace(" dw.", "\ndw.").replace(" SELECT", "\nSELECT")
        for verb in ("Compiling", "Executing"):
            text += f"{prefix} {verb} command(queryId=q{number}): {sql}\n"
            text += f"{prefix} Completed {verb.lower()} command(queryId=q{number}); Time taken: 1.0 seconds\n"
        text += f"{prefix} OK\n"
    return text


LOGS = {
    "log.csv": ("query-log", csv_log),
    "log.jsonl": ("query-log", lambda tables: json_lines(log_row(n, insert(t)) for n, t in enumerate(tables))),
    "events.jsonl": (
        "openlineage",
        lambda tables: json_lines(event(n, ["ods.a"], [f"dw.{t}"]) for n, t in enumerate(tables)),
    ),
    "hive.log": ("hiveserver2-log", hive_log),
}


def written(site):
    return {name for name, row in site.tables("--all").items() if row["upstreams"] == ["ods.a"]}


@pytest.mark.parametrize("is_file_gone", [False, True])
@pytest.mark.parametrize("encoding", NAMES)
@pytest.mark.parametrize("name", LOGS)
def test_a_record_that_does_not_fit_is_kept_and_read_once_the_key_is_set(tmp_path, name, encoding, is_file_gone):
    type, make = LOGS[name]
    source = {"name": "s", "type": type, "path": "in"}
    file = tmp_path / "in" / name
    file.parent.mkdir()
    file.write_bytes(make(["before", NAMES[encoding], "after"]).encode(encoding))
    site = Site(tmp_path, source, now=at(5)).collect()
    assert written(site) == {"dw.before", "dw.after"}
    [failure] = site.json("failures")
    assert failure["count"] == 1
    assert failure["error"].startswith("wrong_encoding: it is not utf-8 text; set `encoding`")
    shown = site.run("failures").out
    assert f"{name}:" in shown
    assert first_mark(shown) is None
    site.run("failures", "retry")
    assert site.json("failures") == [failure]

    site.configure(source | {"encoding": encoding})
    expected = {"dw.before", f"dw.{NAMES[encoding]}", "dw.after"}
    if is_file_gone:
        file.unlink()
    else:
        assert written(site.collect()) == expected
    site.run("failures", "retry")
    assert written(site.collect()) == expected
    assert [(each["records"], each["failures"]) for each in site.json("status")["sources"]] == [(3, 0)]


@pytest.mark.parametrize(("encoding", "line"), [("gb18030", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_a_sql_file_that_does_not_fit_is_a_failure_until_the_key_is_set(tmp_path, encoding, line):
    file = tmp_path / "a.sql"
    file.write_text(f"-- orders\n{insert('订单')}", encoding)
    ran = linemon("parse", file)
    assert ran.status == 1
    assert f"a.sql:{line}: wrong_encoding: it is not utf-8 text; set --encoding" in ran.out
    assert "ods.a  ->  dw.订单" in linemon("parse", file, "--encoding", encoding).out

    source = {"name": "git", "type": "sql", "path": "a.sql"}
    site = Site(tmp_path, source).collect()
    assert ([failure["error"].partition(":")[0] for failure in site.json("failures")], written(site)) == (
        ["wrong_encoding"],
        set(),
    )
    site.configure(source | {"encoding": encoding})
    assert (written(site.collect()), site.json("failures")) == ({"dw.订单"}, [])


@pytest.mark.parametrize("name", ["utf-9", "hex", "idna", ""])
def test_an_unknown_encoding_is_wrong_usage(tmp_path, name):
    ran = Site(tmp_path, {"name": "git", "type": "sql", "path": ".", "encoding": name}).run("collect")
    assert (ran.status, "encoding" in ran.err) == (2, True)
    assert f'--encoding: "{name}" is unknown' in linemon("parse", "a.sql", "--encoding", name).err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_config_must_be_utf8(tmp_path, encoding):
    config = tmp_path / "linemon.toml"
    comment = "# preços\n" if encoding == "cp1252" else ""
    config.write_text(f'[[source]]\n{comment}name = "git"\ntype = "sql"\npath = "."\n', encoding)
    ran = linemon("--config", config, "collect")
    assert (ran.status, "save the file as UTF-8" in ran.err) == (2, True)


def test_init_names_a_file_that_is_not_utf8(tmp_path):
    (tmp_path / "good.sql").write_text(insert("a"))
    (tmp_path / "log.csv").write_text(csv_log(["订单"]), "utf-16")
    ran = linemon("--config", tmp_path / "linemon.toml", "init", tmp_path)
    assert "log.csv: it is not utf-8 text; set `encoding`" in ran.out + ran.err
