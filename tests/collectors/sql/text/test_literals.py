import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.sql.text.literals import shape, with_sql_as_shape, without_expression, without_values

# Each hides Zq7 or 4242 in a way that some dialect, or some slip of the hand, allows.
LITERALS = [
    "'Zq7'",
    "'it''s Zq7'",
    r"'it\'s Zq7'",
    r"'a\' Zq7 \'b'",
    r"'C:\', 'Zq7'",
    r"E'a\\', 'Zq7'",
    '"Zq7"',
    r'"a\" Zq7 \"b"',
    "'''a' Zq7 'b'''",
    '"""a" Zq7\n"b"""',
    "r'Zq7', N'Zq7', _utf8'Zq7', U&'Zq7', x'4242'",
    "q'[a' Zq7 'b]'",
    "$$a ' Zq7$$",
    "$t$ $$ Zq7 $$ $t$",
    "'O'Brien Zq7'",
    "'the dogs' Zq7 and cats' toy'",
    "'a, 'Zq7'",
    "‘Zq7’, “Zq7”",
    "'a; Zq7 -- b'",
    "`concat(a, Zq7)`",
    "4242, -4242.5e3, .4242, 0x4242, 4242L, 1_4242",
    "Zq7.jo@example.com",
    "a -- it's Zq7\n",
    "a # Zq7\n",
    "a // it's Zq7\n",
    "a #>> '{b,\nZq7}'",
    "a /* Zq7\n Zq7 */ /*+ h(Zq7) */",
    "a /* b /* c */ Zq7 */",
    "a {# b\nZq7 #}",
]


def is_clean(text):
    return "zq7" not in text.lower() and "4242" not in text


@pytest.mark.parametrize("literal", LITERALS)
def test_no_literal_is_shown_wherever_the_statement_is_cut_off(literal):
    sql = f"INSERT INTO dw.t SELECT f({literal}) FROM ods.s WHERE b = 'Zq7'"
    assert shape(sql).startswith("INSERT INTO dw.t SELECT f(")
    # Until its end, these two cannot be told from names.
    ends = [len(sql)] if "dogs" in literal or "@" in literal else range(len(sql) + 1)
    for cut in (sql[:end] for end in ends):
        assert is_clean(shape(cut)), cut
        assert is_clean(shape(" ".join(cut.split())) + with_sql_as_shape(f"job {sql}")), cut


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("CALL privacy.erase('jo@example.com',\n  1984)", "CALL privacy.erase(?, ?)"),
        ('/* job */ INSERT INTO "dw"."t2" SELECT `a1`, "b" FROM #s;', 'INSERT INTO "dw"."t2" SELECT `a1`, ? FROM #s'),
        ("INSRT INTO t VALUES ('a', 'b", "INSRT INTO t VALUES (…"),
        ("SET hivevar:who=jo sample", "SET hivevar:who= ?"),
        ("INSERT INTO t FORMAT CSV jo,sample", "INSERT INTO t FORMAT"),
        ("COPY t FROM stdin;\njo\tsample", "COPY t FROM stdin"),
        ("the rest of a string' FROM t", ""),
        ('{"sql": "SELECT 1"}', ""),
    ],
)
def test_a_shape_keeps_the_names_and_keywords(sql, shown):
    assert shape(sql) == shown


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"'\"`\\ \n;.#$a1(", "--", "/*", "*/", "into ", '"n"']), max_size=10))
def test_the_shape_of_a_shape_is_the_same(pieces):
    once = shape("SELECT " + "".join(pieces))
    assert shape(once) == once


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("daily_orders.load 2", "daily_orders.load 2"),
        ("logs/*.csv: no such file: '/var/log'", "logs/*.csv: no such file: '/var/log'"),
        ("Hive: delete from t where id = 5", "Hive: delete from t where id = ?"),
        ("INSERT OVERWRITE TABLE t...Zq7'(Stage-1)", "INSERT OVERWRITE TABLE t…"),
        ("truncate table t partition (k=4242)", "truncate table t partition (k=?)"),
        ("update t as x set a = 4242", "update t as x set a = ?"),
        ("/* Zq7 */ select 'Zq7'", "select ?"),
        ("run(\"SELECT 'Zq7'\")", "run(…"),
    ],
)
def test_only_a_name_that_holds_sql_changes(name, shown):
    assert with_sql_as_shape(name) == shown


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("the SQL is longer than 1,000 characters", "the SQL is longer than 1,000 characters"),
        ("a node's timing is not a time: Invalid string: 'Zq7'", "a node's timing is not a time: Invalid string: ?"),
        ('end_time "SELECT "a", 4242, \'Zq7" is not a time', "end_time ? is not a time"),
        ("not a plan: KeyError(\"a 'b' Zq7", "not a plan: KeyError(?"),
        ("KeyError: 4242", "KeyError: ?"),
        ("unknown option ZQ7 B", "unknown option ?"),
        ("not an event: Invalid enum value 4242 - at `$.a`", "not an event: Invalid enum value ? - at `$.a`"),
    ],
)
def test_a_message_loses_what_it_quotes(message, shown):
    assert without_values(message) == without_values(shown) == shown


@pytest.mark.parametrize(
    ("column", "shown"),
    [
        *((name, name) for name in ("a_1", "2024", "Revenue (USD)", "count(*)", "owner's name", "net - tax")),
        ("concat(a, Zq7)", "concat(?)"),
        ("(a = Zq7)", "(?)"),
        ("'Zq7'", "?"),
        ("a + 4242", "a + ?"),
        ("CASE WHEN a THEN Zq7 END", "CASE ?"),
    ],
)
def test_a_column_named_after_its_expression_loses_the_values(column, shown):
    assert without_expression(column) == shown
