from textwrap import dedent

import pytest

from collectors.formats.sql_files.repository import scripts_in
from collectors.model.facts import Basis, Failure, Skip


def facts(source):
    return list(scripts_in("jobs/job.py", dedent(source).lstrip("\n")))


def texts(source):
    return [" ".join(fact.sql.text.split()) for fact in facts(source) if not isinstance(fact, Skip)]


FOLDED = {
    "f-string": ('t = "a"\nspark.sql(f"DROP TABLE {t}_{day}")', ["a_${day}"]),
    "percent": ('c.execute("DROP TABLE %s_%s" % ("a", day))', ["a_${value_1}"]),
    "percent by name": ('c.execute("DROP TABLE %(t)s_%(d)s" % {"t": "a", "d": f()})', ["a_${d}"]),
    "format": ('spark.sql("DROP TABLE {}.{t}_{d}".format("db", t="a", d=d))', ["db.a_${d}"]),
    "format from locals": ('t = "a"\nspark.sql("DROP TABLE {t}".format(**locals()))', ["a"]),
    "format after an f-string": ('spark.sql(f"DROP TABLE {db}.{{t}}".format(t="a"))', ["${db}.a"]),
    "template": ('spark.sql(Template("DROP TABLE ${db}.$t").substitute(db="x", t="a"))', ["x.a"]),
    "concatenation": ('q = "DROP "\nq += "TABLE a_" + day\nspark.sql(q)', ["a_${day}"]),
    "a very long sum": ('spark.sql("DROP TABLE "' + ' + "a"' * 400 + ")", ["a" * 400]),
    "dedent and strip": ('spark.sql(textwrap.dedent("""\n  DROP TABLE a\n""").strip())', ["a"]),
    "join": ('p = ["DROP TABLE"]\np.append("a")\nspark.sql(" ".join(p))', ["a"]),
    "replace": ('spark.sql("DROP TABLE a_@D@".replace("@D@", day))', ["a_${D}"]),
    "dictionary": ('T = {"x": "a"}\nspark.sql(f"DROP TABLE {T[\'x\']}")', ["a"]),
    "loop": ('for t in ("a", "b"):\n  spark.sql(f"DROP TABLE {t}")', ["a", "b"]),
    "unknown loop": ('t = "a"\nfor t in tables():\n  spark.sql(f"DROP TABLE {t}")', ["${t}"]),
    "name by branch": ('t = "a"\nif x:\n  t = "b"\nspark.sql(f"DROP TABLE {t}")', ["${t}"]),
    "statement by branch": ('q = "DROP TABLE a" if x else "DROP TABLE b"\nspark.sql(q)', ["a", "b"]),
    "arithmetic": ('n = 1\nm = n + 1\nspark.sql(f"DROP TABLE a_{m}_{n:02d}")', ["a_${m}_${n}"]),
    "helper": ('def go(q):\n  c.execute(q)\ndef main():\n  go("DROP TABLE a")', ["a"]),
    "builder": ('def q(t):\n  return f"DROP TABLE {t}"\nspark.sql(q("a"))', ["a"]),
    "parameter": ('t = "a"\ndef go(t="b"):\n  spark.sql(f"DROP TABLE {t}")', ["${t}"]),
    "recursion": ('def go():\n  spark.sql("DROP TABLE a")\n  go()\ngo()', ["a"]),
    "attribute": (
        'class J:\n  DB = "x"\n  def go(self):\n    self.c.execute(f"DROP TABLE {self.DB}.{self.t}")\n'
        '  def __init__(self):\n    self.t = "a"',
        ["x.a"],
    ),
    "sqlalchemy": ('c.execute(sa.text("DROP TABLE a"))', ["a"]),
    "task list": ('PostgresOperator(sql=["DROP TABLE a", "DROP TABLE {{ ds }}"])', ["a", "{{ ds }}"]),
    "bigquery job": ('BigQueryInsertJobOperator(configuration={"query": {"query": "DROP TABLE a"}})', ["a"]),
    "shell command": ("os.system(f\"hive -e 'DROP TABLE a_{d}'\")", ["a_${d}"]),
    "argument list": ('subprocess.run(["hive", "-e", "DROP TABLE a"])', ["a"]),
}


@pytest.mark.parametrize("case", FOLDED)
def test_strings_are_folded_with_holes_for_what_is_unknown(case):
    source, tables = FOLDED[case]
    assert texts(source) == [f"DROP TABLE {table}" for table in tables]


def test_docstrings_log_messages_and_prose_are_not_sql():
    assert facts('''
        """INSERT INTO a SELECT * FROM b"""
        log.info("INSERT INTO a SELECT * FROM b")
        log_query("DELETE FROM a")
        print("select a table from the list")
        parser.add_argument("--t", help="Select one from these")
        run("update the cache")
        HiveOperator(hql="sql/insert.hql")
        raise QueryError("INSERT INTO a failed")
    ''') == [Skip("file without SQL")]


def test_a_misspelt_statement_given_to_spark_is_still_read():
    assert texts('spark.sql("INSRT INTO a SELECT 1")') == ["INSRT INTO a SELECT 1"]


def test_a_drivers_parameters_become_holes():
    source = "c.execute(\"DELETE FROM a WHERE x = %s AND y = %(y)s AND z LIKE '%s'\", p)"
    assert texts(source) == ["DELETE FROM a WHERE x = ${parameter} AND y = ${y} AND z LIKE '%s'"]


def test_a_script_has_the_line_where_its_string_is_written():
    (fact,) = facts('''
        import x
        q = """

            DROP TABLE a
        """.strip()
        spark.sql(q)
    ''')
    assert (fact.where, fact.sql.line, fact.raw, fact.basis) == (
        "jobs/job.py",
        4,
        "DROP TABLE a",
        Basis.DECLARED,
    )


@pytest.mark.parametrize(
    ("source", "dialect"),
    [
        ('spark.sql("DROP TABLE a")', "spark"),
        ('from pyspark.sql import HiveContext\nhive_context.sql("DROP TABLE a")', "spark"),
        ('import pyflink.table\nenv.execute_sql("DROP TABLE a")', "flink"),
        ('import pyspark, psycopg2\ncursor.execute("DROP TABLE a")', "postgres"),
        ('SnowflakeOperator(sql="DROP TABLE a")', "snowflake"),
        ('cursor.execute("DROP TABLE a")', ""),
    ],
)
def test_the_dialect_follows_the_library(source, dialect):
    assert [fact.sql.dialect for fact in facts(source)] == [dialect]


def test_a_jobs_statements_share_a_session_and_tasks_do_not():
    use, drop, task = facts('spark.sql("USE x")\nspark.sql("DROP TABLE a")\nHiveOperator(hql="DROP TABLE b")')
    assert use.sql.session == drop.sql.session != task.sql.session


@pytest.mark.parametrize(
    ("frame", "inputs"),
    [
        ('spark.table("ods.a")', ("ods.a",)),
        ('spark.sql("SELECT x FROM ods.a").filter("x > 1").cache()', ("ods.a",)),
        ('spark.read.parquet("/data/a")', ("/data/a",)),
    ],
)
def test_a_temporary_view_leads_to_what_its_dataframe_reads(lineage_of, frame, inputs):
    source = f'df = {frame}\ndf.createOrReplaceTempView("v")\nspark.sql("INSERT INTO dw.t SELECT v.x FROM v")'
    assert lineage_of(facts(source))["dw.t"].inputs == inputs


def test_a_view_of_an_unknown_dataframe_is_a_hole_even_if_it_is_registered_further_down(lineage_of):
    found = facts("""
        def load():
            spark.sql("INSERT INTO dw.t SELECT x FROM v")
        def prepare(other):
            spark.table("ods.a").join(other).createOrReplaceTempView("v")
    """)
    (name,) = lineage_of(found)["dw.t"].inputs
    assert name.endswith("*")


def test_invalid_python_fails_only_if_it_seems_to_hold_sql():
    (failure,) = facts('x = 1\nprint "hi"\nspark.sql("INSERT INTO a SELECT 1")')
    assert isinstance(failure, Failure)
    assert (failure.error, failure.where) == ("invalid_python", "jobs/job.py:2")
    assert facts('print "select one"') == [Skip("file without SQL")]


def test_a_string_that_keeps_doubling_is_a_failure():
    (failure,) = facts('q = "INSERT INTO a "\n' + "q = q + q\n" * 60 + "spark.sql(q)")
    assert failure.error == "too_large"


def test_the_captured_spark_job_writes_a_table_named_at_run_time(captures, lineage_of):
    source = (captures / "spark-3.5/sql/jobs/user_profile.py").read_text()
    assert {target: lineage.inputs for target, lineage in lineage_of(facts(source)).items()} == {
        "ads.ads_sku_*": ("dws.dws_sku_day",),
        "ads.ads_category_day": ("ods.ods_manual_adjust",),
    }
