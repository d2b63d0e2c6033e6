import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.model.facts import Lineage, Write
from collectors.sql.analyse import analyse_script
from collectors.sql.engine import SqlEngine
from collectors.sql.model import Context, Script, Statement
from collectors.sql.runtime.cache import AnalysisCache

DIALECTS = [
    "hive",
    "spark",
    "trino",
    "flink",
    "bigquery",
    "snowflake",
    "redshift",
    "postgres",
    "mysql",
    "tsql",
]
SCHEMAS = {"default.s": ("a", "b", "dt"), "default.t": ("a", "b", "dt", "hr")}

# § is a string, ¤ a number, … a list of values and ~ white space or a comment.
TEMPLATES = [
    "~INSERT OVERWRITE TABLE t PARTITION (dt=§, hr=¤)~SELECT a, ¤ FROM s WHERE dt = § AND a IN (…)~",
    "INSERT INTO t PARTITION (`dt` = DATE §, hr)~SELECT a, b, § FROM s;~SELECT ¤ FROM s LIMIT ¤~;",
    "INSERT INTO t PARTITION (dt, hr) SELECT a, b, §, ¤ FROM s",
    "FROM s INSERT INTO t PARTITION (dt=§) SELECT a WHERE b = §~INSERT INTO u PARTITION (dt=§) SELECT b "
    "INSERT OVERWRITE DIRECTORY § SELECT a",
    "ALTER TABLE t ADD PARTITION (dt=§) LOCATION § PARTITION (dt=§);~ALTER TABLE t DROP PARTITION (dt=§)",
    "LOAD DATA INPATH § INTO TABLE t PARTITION (dt=§, hr=§)",
    "~CREATE TABLE u AS SELECT §, ¤, a + ¤, b §, concat(a, §), s.a[§] FROM s",
    "CREATE TABLE u AS SELECT § = a, max(b) §, CASE WHEN a = § THEN b END § FROM s",
    "CREATE TABLE u AS SELECT a, max(b) m, dt FROM s GROUP BY ¤ ORDER BY ¤",
    "CREATE TABLE u AS SELECT * FROM s PIVOT (sum(a) FOR b IN (…))",
    "CREATE TABLE u AS SELECT * FROM (VALUES (¤, §)) v JOIN s ON s.a = §, IDENTIFIER(§)",
    "CREATE TABLE u AS SELECT IDENTIFIER(§), stack(¤, a, b) FROM TABLE(§)",
    "CREATE TABLE u AS SELECT v.n[¤] p, v.m[§] q FROM (SELECT array(a, b) n, map(§, a, §, b) m FROM s) v",
    "CREATE TABLE u WITH (external_location = §) AS SELECT a FROM s WHERE b LIKE §",
    "SET x=¤;~SET y=§;~INSERT INTO t_${x} PARTITION (dt='${x}') SELECT a FROM IDENTIFIER($y)",
    "EXECUTE IMMEDIATE §;~COPY t FROM §;~COPY (SELECT a FROM s WHERE b = §) TO §",
    "MERGE INTO t USING s ON t.a = §~WHEN MATCHED THEN UPDATE SET b = ¤ WHEN NOT MATCHED THEN INSERT VALUES (§)",
    "~SELECT a FROM s WHERE a IN (…);~INSERT INTO t SELECT §,~FROM WHERE ¤ ~;~DELETE FROM t WHERE a = §",
    "INSERT INTO t SELECT /*+ BROADCAST(s) */ a, E§, r§ FROM s~WHERE b = § §",
    "~SELECT § FROM s WHERE (a = ¤~",
]
STRINGS = ["'a'", "'b'", "'2026-01-01'", "'2026-01-02'", "'1'", "'/p/q'", "'s'", '"a"', '"b"']
ODD_STRINGS = [
    "''",
    "' a'",
    "'it''s'",
    r"'it\'s'",
    r"'c:\'",
    "'a;--b'",
    "'/*'",
    "'\n'",
    "'é'",
    "'${x}'",
    "'{{ ds }}'",
]
ODD_STRINGS += ["$$a$$", "$q$'$q$", "'''a'''", "'DROP TABLE s'", "'open", "'__HIVE_DEFAULT_PARTITION__'"]
NUMBERS = ["1", "2", "3", "0", "01", "10", "1.50"]
SPACES = [" ", "\n", "\r\n\t", " -- it's; 1\n", " /* a\n'b */ ", "/**/", " /* /* */ ", " # it's\n", " // x\n"]
FILLERS = {
    "§": st.sampled_from(STRINGS) | st.sampled_from(STRINGS[:4]) | st.sampled_from(STRINGS + ODD_STRINGS),
    "¤": st.sampled_from(NUMBERS),
    "…": st.lists(st.sampled_from(NUMBERS[:2] + STRINGS[:2]), min_size=1, max_size=4).map(", ".join),
    "~": st.sampled_from(SPACES[:6]) | st.sampled_from(SPACES),
}


@st.composite
def runs_of_one_template(draw):
    """Each run differs from the last in one place, so that most are offered a cached answer."""
    pieces = re.split("([§¤…~])", draw(st.sampled_from(TEMPLATES)))
    filled = [draw(FILLERS[piece]) if piece in FILLERS else piece for piece in pieces]
    runs = ["".join(filled)]
    for at in draw(st.lists(st.sampled_from(range(1, len(pieces), 2)), min_size=6, max_size=12)):
        filled[at] = draw(FILLERS[pieces[at]])
        runs.append("".join(filled))
    return runs


def check_against_the_parser(scripts, schemas):
    engine, lineage_by_key = SqlEngine(workers=0), {}
    for script in scripts:
        analysis = engine.analyse(script, schemas)
        assert analysis.statements == analyse_script(script, schemas), script
        fresh = AnalysisCache().fingerprint(script)
        assert (analysis.key, analysis.job) == (fresh.key(), fresh.job()), script
        lineage = [write.lineage for statement in analysis.statements for write in statement.writes]
        assert lineage_by_key.setdefault(analysis.key, lineage) == lineage, script


@settings(max_examples=400)
@given(runs_of_one_template(), st.sampled_from(DIALECTS))
def test_cached_and_uncached_answers_are_equal(runs, dialect):
    check_against_the_parser([Script(text, Context(dialect)) for text in runs], SCHEMAS.get)


@pytest.mark.parametrize("corpus", ["etl.jsonl", "hive-qout.jsonl"])
def test_real_sql_with_other_literals_gets_its_own_answer(shared, corpus):
    for line in (shared / "sql-cases" / corpus).read_text().splitlines():
        case = json.loads(line)
        text, schemas = (
            case["sql"],
            {name: tuple(columns) for name, columns in (case["schema"] or {}).items()},
        )
        runs = [text, f"/* run\n2 */ {text} -- end", re.sub(r"(?<=[=<>] )\d+\b", "77", text)]
        runs.append(re.sub(r"'([\w-]+)'", r"'\g<1>9'", text))
        context = Context(case["dialect"], default_schema=case["default_schema"])
        check_against_the_parser([Script(run, context) for run in runs], schemas.get)


def analyses(*texts, dialect="hive", schemas=SCHEMAS.get):
    engine = SqlEngine(workers=0)
    return [engine.analyse(Script(text, Context(dialect)), schemas) for text in texts]


def test_runs_that_differ_in_literals_comments_and_list_length_share_one_lineage():
    first, second = analyses(
        "INSERT INTO t PARTITION (dt='2026-01-01', hr=1) SELECT a, b * 2 FROM s WHERE a IN (1) AND b = 'x'",
        "-- again\nINSERT INTO t PARTITION (dt='2026-01-02', hr=23) /* c */\n"
        "SELECT a, b * 30 FROM s WHERE a IN (4, 5,6) AND b = 'it\\'s'",
    )
    (write,) = second.statements[0].writes
    assert write.lineage is first.statements[0].writes[0].lineage
    assert write.partitions.named == ((("dt", "2026-01-02"), ("hr", "23")),)
    assert (second.key, second.job) == (first.key, first.job)


def test_a_schema_that_arrives_later_fills_in_the_columns():
    engine, script = SqlEngine(workers=0), Script("CREATE TABLE u AS SELECT * FROM s", Context("hive"))
    before, after = (engine.analyse(script, schemas.get) for schemas in ({}, SCHEMAS))
    assert [len(one.statements[0].writes[0].lineage.columns) for one in (before, after)] == [0, 3]
    assert before.key == after.key


def test_the_prelude_and_the_context_are_in_the_key():
    engine, text = SqlEngine(workers=0), "INSERT INTO t SELECT 1"
    scripts = [Script(text, Context("hive"), (use,)) for use in ("USE a", "USE b")]
    scripts.append(Script(text, Context("hive", default_schema="c")))
    targets = [engine.analyse(script, {}.get).statements[0].writes[0].lineage.target for script in scripts]
    assert targets == ["a.t", "b.t", "c.t"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("\n  INSERT INTO t SELECT a FROM s;\n", "INSERT INTO t SELECT a FROM s"),
        (
            "CREATE TABLE t_20260101 AS SELECT a FROM s_202601",
            "CREATE TABLE t_20260202 AS SELECT a FROM s_202602",
        ),
        ("DROP TABLE `t_2026_01_01_09`", "DROP TABLE `t_2026_01_02_10`"),
        ("LOAD DATA INPATH '/in/2026-01-01' INTO TABLE t", "LOAD DATA INPATH '/in/2026-01-02' INTO TABLE t"),
        (
            "LOAD DATA INPATH '/y=2026/m=1/d=9' INTO TABLE t",
            "LOAD DATA INPATH '/y=2026/m=1/d=10' INTO TABLE t",
        ),
    ],
)
def test_the_job_is_blind_to_outer_space_and_dates(one, other):
    assert len({analysis.job for analysis in analyses(one, other)}) == 1


def test_other_tables_and_paths_are_other_jobs():
    texts = ["DROP TABLE t_1", "DROP TABLE t_2", *(f"LOAD DATA INPATH '/{p}' INTO TABLE t" for p in "ab")]
    assert len({analysis.job for analysis in analyses(*texts)}) == 4


def test_the_least_recently_used_answers_are_forgotten():
    cache = AnalysisCache(budget=50_000)
    prints = [cache.fingerprint(Script(f"DROP TABLE t{number}", Context("hive"))) for number in range(100)]
    for fingerprint in prints:
        cache.put(fingerprint, (Statement(1, 0, len(fingerprint.script.text), (Write(Lineage("t")),)),), ())
        cache.get(prints[0], {}.get)
    assert [cache.get(prints[at], {}.get) is not None for at in (0, 1, 99)] == [True, False, True]


def test_a_digit_after_a_combining_mark_is_part_of_the_name():
    texts = [f"CREATE TABLE t AS SELECT ที่{digit} FROM s" for digit in "12"]
    assert len({analysis.job for analysis in analyses(*texts)}) == 2
