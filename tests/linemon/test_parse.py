import json

from tests.support.site import linemon


def parse(*arguments):
    ran = linemon("parse", *arguments, "--json")
    return ran.status, json.loads(ran.out)


def test_edges_are_listed_with_a_files_own_schema_added_to_the_shared_one(tmp_path):
    for name in ("x", "y"):
        (tmp_path / f"{name}.sql").write_text("INSERT INTO t SELECT * FROM ods.a WHERE id > 0")
    (tmp_path / "all.json").write_text('{"dw.t": ["key"]}')
    (tmp_path / "x.schema.json").write_text('{"ods.a": ["id"]}')
    status, (x, y) = parse(
        tmp_path / "x.sql", tmp_path / "y.sql", "--schema", tmp_path / "all.json", "--default-schema=dw"
    )
    assert status == 0
    assert (x["tables"], x["columns"]) == ([["ods.a", "dw.t"]], [["ods.a.id", "dw.t.key"]])
    assert x["indirect"] == [["ods.a.id", "dw.t"]]
    assert (y["tables"], y["columns"]) == (x["tables"], [])


def test_every_file_is_reported_and_a_failure_sets_the_exit_status(tmp_path):
    (tmp_path / "bad.sql").write_text("INSERT INTO t SELECT * FROM a;\n\nINSERT INTO u SELEC (;")
    (tmp_path / "good.hql").write_text("-- 订单\nCREATE TABLE b AS SELECT `名` FROM a", "utf-8-sig")
    status, (missing, bad, good) = parse(tmp_path / "none.sql", tmp_path)
    assert status == 1
    assert "none.sql" in missing["failures"][0]["error"]
    assert (bad["tables"], [failure["line"] for failure in bad["failures"]]) == ([["default.a", "default.t"]], [3])
    assert good["columns"] == [["default.a.名", "default.b.名"]]


def test_a_run_time_name_is_a_pattern_until_its_variable_has_a_value(tmp_path):
    file = tmp_path / "job.py"
    file.write_text('import x\nspark.sql(f"INSERT INTO ads.t_{day} SELECT id FROM ods.a")\n')
    assert parse(file)[1][0]["dynamic"] == [{"line": 2, "table": "ads.t_*", "variables": ["day"]}]
    assert "ods.a  ->  ads.t_1" in linemon("parse", file, "--var", "day=1").out


def test_a_wrong_dialect_or_schema_is_wrong_usage(tmp_path):
    (tmp_path / "schema.json").write_text("[]")
    assert 'did you mean "hive"?' in linemon("parse", "x.sql", "--dialect", "hiv").err
    ran = linemon("parse", "x.sql", "--schema", tmp_path / "schema.json")
    assert ran.status == 2
    assert "schema.json: not a schema" in ran.err
