import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import sql_accuracy
from collectors.model.facts import Kind, Partitions, Read
from collectors.sql import dialects
from collectors.sql.analyse import analyse_script
from collectors.sql.model import Context, Script
from collectors.sql.problems import MAX_NESTING, MAX_STATEMENT_CHARACTERS


def analyse(sql, dialect="hive", schemas=None, prelude=(), **context):
    return analyse_script(Script(sql, Context(dialect, **context), prelude), schemas or {}.get)


def last_write(sql, *args, **kwargs):
    statement = analyse(sql, *args, **kwargs)[-1]
    assert statement.error is None
    return statement.writes[-1]


def test_every_statement_is_reported_with_its_line_and_slice():
    sql = "-- a; b\nUSE x;\n\nSET a=b;\nSELECT ';' FROM s;\n-- end"
    statements = analyse(sql)
    assert [(own.line, sql[own.start : own.end]) for own in statements] == [
        (2, "USE x"),
        (4, "SET a=b"),
        (5, "SELECT ';' FROM s"),
    ]
    assert statements[-1].reads == (Read("x.s"),)


def test_a_prelude_is_applied_and_not_reported():
    prelude = ("USE x", "CREATE TEMPORARY TABLE m AS SELECT a FROM s")
    (statement,) = analyse("INSERT INTO t SELECT a FROM m", prelude=prelude)
    assert statement.writes[0].lineage.inputs == ("x.s",)


def test_a_temporary_table_and_its_drop_are_marked():
    statements = analyse("CREATE TEMPORARY TABLE m (a int); DROP TABLE m; DROP TABLE m")
    assert [own.writes[0].lineage.temporary for own in statements] == [True, True, False]


def test_an_error_gives_its_place_in_the_script_and_the_probable_target():
    sql = "USE x;\nINSERT INTO t\nSELECT '${long_name}', 'secret' 'a' b c FROM s"
    error = analyse(sql)[-1].error
    assert (error.error, error.line, error.tables) == ("syntax", 3, ("x.t",))
    assert sql.splitlines()[2][error.column - 1 :] == "c FROM s"
    assert "secret" not in error.message


@pytest.mark.parametrize(
    "sql",
    [
        "SELEC a FROM s",
        "INSERT INTO t SELECT FROM s",
        "INSERT INTO t SELECT 'a FROM s",
        "CREATE TABLE t AS",
        "CREATE TABLE t AS SELEC a FROM s",
        "CREATE TABEL t (a int)",
        "CALL load_all()",
        "${statement}",
        "/* never closed",
    ],
)
def test_what_is_not_understood_is_a_failure(sql):
    (statement,) = analyse(sql)
    assert statement.error.error in ("syntax", "unsupported")
    assert statement.writes == ()


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("DT='1', h=02", Partitions(named=((("dt", "1"), ("h", "02")),))),
        ("dt='${day}', h", Partitions(dynamic_keys=("h",), fixed=(("dt", "7"),))),
        ("dt='${other}', h", Partitions(dynamic_keys=("h",))),
        ("dt='{{ ds }}', h=1", Partitions()),
    ],
)
def test_a_partition_is_named_only_when_all_of_it_is_known(clause, expected):
    sql = f"INSERT OVERWRITE TABLE t PARTITION ({clause}) SELECT a, b FROM s"
    assert last_write(sql, variables=(("day", "7"),)).partitions == expected


def test_added_partitions_are_a_load():
    write = last_write("ALTER TABLE t ADD IF NOT EXISTS PARTITION (dt='1') LOCATION '/a' PARTITION (dt='2')")
    assert (write.lineage.kind, write.partitions.named) == (Kind.LOAD, ((("dt", "1"),), (("dt", "2"),)))


def test_joins_filters_groups_and_windows_are_indirect():
    sql = """INSERT INTO t SELECT s.a, sum(s.b) OVER (ORDER BY s.o) n
        FROM s JOIN u ON s.k = u.k WHERE u.f GROUP BY 1"""
    lineage = last_write(sql, default_schema="").lineage
    assert lineage.indirect == (("s", "a"), ("s", "k"), ("s", "o"), ("u", "f"), ("u", "k"))
    assert lineage.names_assumed


def test_the_scripts_own_schema_wins_unless_it_is_created_only_if_absent():
    stored = {"default.t": ("stored",)}.get
    for clause, column in (("", "own"), ("IF NOT EXISTS", "stored")):
        write = last_write(f"CREATE TABLE {clause} t (own int); INSERT INTO t SELECT a FROM s", schemas=stored)
        assert [origin.column for origin in write.lineage.columns] == [column]


def test_a_schema_is_asked_for_once_and_only_when_it_matters():
    asked = []
    insert = "INSERT INTO t SELECT a FROM (SELECT * FROM s) x;"
    analyse(insert * 2 + "ALTER TABLE u RENAME TO v", schemas=asked.append)
    assert asked == ["default.t"]


@pytest.mark.parametrize(
    "query",
    [
        " UNION ALL ".join(["SELECT a FROM s"] * 3000),
        "SELECT a FROM s WHERE " + " OR ".join(["a = 1"] * 10_000),
        "SELECT a FROM (" * (MAX_NESTING - 1) + "SELECT a FROM s" + ") x" * (MAX_NESTING - 1),
    ],
    ids=["unions", "conditions", "subqueries"],
)
def test_long_and_deep_queries_within_the_limits_work(query):
    (origin,) = last_write(f"INSERT INTO t (a) {query}").lineage.columns
    assert origin.sources == (("default.s", "a"),)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("(" * 5000 + "1" + ")" * 5000, "too_deep"),
        ("NOT " * 100_000 + "a", "too_deep"),
        ("- " * 100_000 + "a", "too_deep"),
        ("CAST(a AS " + "ARRAY<" * 50_000 + "INT" + ">" * 50_000 + ")", "too_deep"),
        ("'" + "a" * MAX_STATEMENT_CHARACTERS + "'", "too_large"),
    ],
    ids=["brackets", "negations", "signs", "types", "size"],
)
def test_a_statement_past_a_limit_fails_and_the_next_is_read(value, error):
    first, second = analyse(f"INSERT INTO t SELECT {value}; DROP TABLE u")
    assert (first.error.error, first.error.tables) == (error, ("default.t",))
    assert second.writes[0].lineage.kind is Kind.DROP


CASE_WORDS = {path.stem: path.read_text().split(" ") for path in Path(__file__).with_name("cases").glob("*.sql")}


@given(st.sampled_from(sorted(CASE_WORDS)), st.integers(0, 600), st.sets(st.integers(0, 80), max_size=6))
def test_damaged_sql_never_crashes_the_analysis(dialect, start, dropped):
    words = CASE_WORDS[dialect][start % len(CASE_WORDS[dialect]) :][:80]
    sql = " ".join(word for at, word in enumerate(words) if at not in dropped)
    assert not [own for own in analyse(sql, dialect) if own.error and own.error.error == "crash"]


@pytest.mark.parametrize("dialect", dialects.names())
def test_every_dialect_reads_a_plain_insert(dialect):
    assert last_write("INSERT INTO x.t SELECT a FROM x.s", dialect).lineage.inputs == ("x.s",)


def test_asking_about_a_common_dialect_does_not_load_sqlglot():
    code = """import sys, collectors.sql.dialects as d
assert d.is_known('flink') and 'sqlglot' not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("name", "share"), [("hive-qout", 0.99), ("etl", 0.97)])
def test_the_shared_cases_meet_their_targets(shared, name, share):
    cases = sql_accuracy.load_cases(shared / "sql-cases" / f"{name}.jsonl")
    result = sql_accuracy.score(cases, sql_accuracy.linemon_answer)
    assert result.exact_tables >= share * result.cases
    assert result.f1 >= 0.95


@pytest.mark.parametrize("capture", ["hive-2.3", "spark-3.5", "trino-434", "flink-2.3"])
def test_the_sql_that_real_engines_ran_is_understood(captures, capture):
    files = sorted((captures / capture / "sql").glob("*.sql"))
    statements = [own for path in files for own in analyse(path.read_text(), capture.partition("-")[0])]
    assert any(own.writes for own in statements)
    assert [own.error for own in statements if own.error] == []


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t SELECT a FROM s GROUP /* c */ BY a",
        "INSERT INTO t SELECT a FROM s ORDER -- c\nBY a\0\0",
        "INSERT INTO t SELECT a FROM s GROUP BY " + "9" * 5000,
    ],
)
def test_comments_in_keywords_padding_and_long_numbers_cost_no_lineage(sql):
    assert last_write(sql).lineage.inputs == ("default.s",)


def test_a_probable_target_is_sought_past_comments_and_not_in_strings():
    (statement,) = analyse("INSERT INTO /* c */ t SELECT 'please update me' FROM")
    assert statement.error.tables == ("default.t",)


def test_a_control_character_is_named():
    (statement,) = analyse("\x1b[32mSELECT 1")
    assert statement.error.message == "the SQL holds the control character U+001B"


def test_the_recursion_limit_is_left_as_it_was():
    usual = sys.getrecursionlimit()
    assert last_write(f"INSERT INTO t SELECT {'(' * 150}a{')' * 150} FROM s")
    assert sys.getrecursionlimit() == usual


def test_a_regular_expression_prints_no_warning():
    program = (
        "from collectors.sql.analyse import analyse_script; from collectors.sql.model import Context, Script\n"
        "sql = 'CREATE TABLE t AS SELECT REGEXP_EXTRACT(a, \"[[:alpha:]]\") AS a FROM s'\n"
        "print(analyse_script(Script(sql, Context('bigquery')), {}.get)[0].writes[0].lineage.inputs)"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == ("('default.s',)\n", "")
