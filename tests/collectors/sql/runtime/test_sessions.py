import msgspec
import pytest

from collectors.sql.engine import SqlEngine
from collectors.sql.model import Context
from collectors.sql.runtime import sessions as limits
from collectors.sql.runtime.sessions import Sessions

ENGINE = SqlEngine(workers=0)
SPARK = Context("spark")
A = "CREATE TEMPORARY TABLE a AS SELECT x FROM ods.one"
B = "CREATE TEMPORARY VIEW b AS SELECT x FROM a"
C = "CREATE OR REPLACE TEMPORARY VIEW c AS SELECT x FROM ods.two"
MORE_A = "INSERT INTO a SELECT x FROM ods.three"


def run(sessions, statements, session="s"):
    for text in statements:
        script = sessions.script(session, text, SPARK)
        sessions.note(session, script, ENGINE.analyse(script, lambda _: None).statements)
    return msgspec.json.decode(msgspec.json.encode(sessions), type=Sessions)


@pytest.mark.parametrize(
    ("earlier", "text", "prelude"),
    [
        (["USE x", "SELECT 1", "-- now\nuse y;"], "SELECT 1", ["use y"]),
        (["SET d=1", "SET e=2", "SET d=3"], "SELECT 1", []),
        (["SET d=1", "SET e=2", "SET d=3"], "SELECT ${d}", ["SET e=2", "SET d=3"]),
        (["SET d=1", "SET e=${d}", "SET d=3"], "SELECT ${e}", ["SET d=1", "SET e=${d}", "SET d=3"]),
        ([A, C, MORE_A, B], "SELECT * FROM B", [A, MORE_A, B]),
        ([A, C], "SELECT a_x FROM abc", []),
        ([C.replace("two", "old"), C], "SELECT * FROM c", [C]),
        ([C, C.replace("ods.two", "c")], "SELECT * FROM c", [C, C.replace("ods.two", "c")]),
        (["USE x", C, "USE y", "USE x"], "SELECT * FROM c", ["USE x", C, "USE x"]),
        ([A, "DROP TABLE a"], "SELECT * FROM a", []),
        ([A, B, "DROP TABLE a"], "SELECT * FROM a, b", [A, B, "DROP TABLE a"]),
    ],
)
def test_a_statement_gets_just_the_prelude_that_it_needs(earlier, text, prelude):
    assert list(run(Sessions(), earlier).script("s", text, SPARK).prelude) == prelude


def test_lineage_passes_through_a_sessions_temporary_tables():
    sessions = run(Sessions(), ["USE dw", A, MORE_A, "ALTER TABLE a RENAME TO z"])
    script = sessions.script("s", "INSERT INTO t SELECT x FROM z", SPARK)
    lineage = ENGINE.analyse(script, lambda _: None).statements[0].writes[0].lineage
    assert (lineage.target, lineage.inputs) == ("dw.t", ("ods.one", "ods.three"))


def test_sessions_are_kept_apart():
    assert run(Sessions(), ["USE x"]).script("other", "SELECT 1", SPARK).prelude == ()


def test_nothing_is_kept_without_a_session_or_without_state():
    assert run(Sessions(), ["USE x", A], session="") == Sessions()
    assert run(Sessions(), ["INSERT INTO t SELECT x FROM u", A, "DROP TABLE a"]) == Sessions()


def test_the_longest_idle_session_is_forgotten_first(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SESSIONS", 2)
    sessions = Sessions()
    for session, text in [("1", "USE x"), ("2", "USE x"), ("1", "SELECT 1"), ("3", "USE x")]:
        sessions = run(sessions, [text], session)
    assert list(sessions.steps) == ["1", "3"]


def test_a_long_session_stays_small_and_keeps_its_schema(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SESSION_CHARACTERS", 1000)
    sessions = run(Sessions(), ["USE x", *(C.replace(" c ", f" c{number} ") for number in range(30))])
    assert len(msgspec.json.encode(sessions)) < 1000
    assert sessions.script("s", "SELECT 1", SPARK).prelude == ("USE x",)


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("CREATE TABLE k (env int)", {}),
        ("DROP TABLE {{ params.env }}", {"env": "prod"}),
        ("DROP TABLE ${hivevar:db}.t", {"db": "dw_${env}", "env": "prod"}),
        (
            "SELECT aes_encrypt(a, '${k}'), '${db_password}' FROM $env",
            {"k": "***", "db_password": "***", "env": "prod"},
        ),
        ("DROP TABLE ${${x}_db}", {"db": "dw_${env}", "env": "prod", "k": "a key", "db_password": "***"}),
    ],
)
def test_a_script_keeps_only_the_variables_that_it_may_use_and_no_secret(sql, kept):
    variables = {"env": "prod", "db": "dw_${env}", "k": "a key", "db_password": "a password"}
    script = Sessions().script("", sql, Context("hive", variables=tuple(variables.items())))
    assert dict(script.context.variables) == kept
