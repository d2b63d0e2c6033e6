"""Rewrites what sqlglot misreads or rejects into a query that has the same lineage."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from sqlglot.tokens import Token, TokenType

from collectors.sql.pipes import without_pipes
from collectors.sql.state import State
from collectors.sql.templates import HOLE
from collectors.sql.tokens import QUOTED, STRING, Cursor
from collectors.sql.values import identifier

# Given a cursor just past its trigger word, a rule reads on and gives what replaces all that, or None.
Rule = Callable[[State, Cursor], Cursor | None]

_CLAUSES = (
    *("FROM", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "CLUSTER BY", "DISTRIBUTE BY", "SORT BY", "LIMIT"),
    *("UNION", "INSERT", "LATERAL", ")"),
)
_BEFORE_OPERAND = frozenset(
    {
        "SELECT",
        "FROM",
        "JOIN",
        "WHERE",
        "AND",
        "OR",
        "NOT",
        "ON",
        "AS",
        "WHEN",
        "THEN",
        "ELSE",
        "CASE",
        "LIMIT",
    }
    | {
        "BETWEEN",
        "LIKE",
        "HAVING",
        "DISTINCT",
        "INTERVAL",
        "GROUP BY",
        "ORDER BY",
        "PARTITION BY",
        "IN",
        "ALL",
    }
    | {"(", "[", ",", ".", "=", "<", ">", "<=", ">=", "<>", "!=", "+", "-", "*", "/", "||", "::", "=>"}
)
_SET_OPERATORS = frozenset({"UNION", "ALL", "DISTINCT", "EXCEPT", "INTERSECT"})


def before_parsing(state: State, cursor: Cursor) -> Cursor:
    cursor = _apply(state, cursor, _RULES)
    return without_pipes(cursor) if "|>" in cursor.words else cursor


def _apply(state: State, cursor: Cursor, rules: dict[str, Rule]) -> Cursor:
    words = cursor.words
    if rules.keys().isdisjoint(words):
        return cursor
    # From the right, so that a rule copies text that is already repaired, and places stay valid.
    for at in reversed([at for at, word in enumerate(words) if word in rules]):
        if at and words[at - 1] == ".":
            continue
        cursor.at = at + 1
        if (new := rules[words[at]](state, cursor)) is not None:
            cursor.tokens[at : cursor.at], words[at : cursor.at] = new.tokens, new.words
    cursor.at = 0
    return cursor


def after_failure(cursor: Cursor) -> Iterator[Cursor]:
    """Other readings of a query that did not parse, where holes stand for whole clauses or lists."""
    words = cursor.words
    if HOLE not in words:
        return
    for drop_all in (False, True):
        attempt = cursor.made("")
        start = 0
        for at in (at for at, word in enumerate(words) if word == HOLE):
            before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
            if before not in _BEFORE_OPERAND:
                new = ""
            elif before == "IN" and after != "(":
                new = f"( {HOLE} )"
            elif drop_all and before in ("SELECT", ",") and after not in (",", "FROM", "AS", ")", "."):
                new = f"{HOLE} ,"
            elif before in ("(", "ALL") and words[at - 2] in ("AS", "FROM", "JOIN", "UNION"):
                new = f"SELECT * FROM {HOLE}"
            else:
                continue
            attempt, start = attempt + cursor.between(start, at) + cursor.made(new), at + 1
        yield attempt + cursor.between(start)


def _skip_name(cursor: Cursor) -> Cursor:
    start = cursor.at
    cursor.name()
    return cursor.between(start, cursor.at)


def _identifier(state: State, cursor: Cursor) -> Cursor | None:
    if cursor.peek() != "(":
        return None
    place = cursor.offset() + 1
    tokens = []
    for name, quoted in identifier(state, cursor.group()):
        kind = TokenType.IDENTIFIER if quoted else TokenType.VAR
        tokens += [Token(TokenType.DOT, ".", 0, 0, place, place), Token(kind, name, 0, 0, place, place)]
    return Cursor(cursor.sql, tokens[1:])


def _table(state: State, cursor: Cursor) -> Cursor | None:
    """`TABLE t` as a query or an argument, Snowflake's `TABLE('t')`, and `TABLE(f(...))`."""
    before = cursor.peek(-2)
    is_argument = before in (",", "=>") or (
        before == "(" and cursor.peek(-3) not in ("FROM", "JOIN", "AS", "IN")
    )
    if cursor.peek() == "(":
        if cursor.peek(1) in (STRING, "$", ":"):
            return _identifier(state, cursor)
        inner = cursor.group()
        if "(" in inner.words:
            is_call = inner.peek() not in ("SELECT", "WITH") and state.dialect.family in ("flink", "trino")
            return inner if is_call else None
        name = inner
    elif before in ("", "(", ",", "=>", *_SET_OPERATORS) and cursor.peek() not in (",", ")", ".", "FROM", ""):
        name = _skip_name(cursor)
    else:
        return None
    query = cursor.made("SELECT * FROM") + name
    if not is_argument:
        return query
    if cursor.take("PARTITION BY"):
        cursor.group() if cursor.peek() == "(" else cursor.name()
    return cursor.made("(") + query + cursor.made(")")


def _model(state: State, cursor: Cursor) -> Cursor | None:
    """A model that is passed to a function is no table. The function's name is made one sqlglot lacks."""
    if (
        cursor.peek(-2) != "("
        or cursor.peek() in (",", ")", ".", "AS")
        or state.dialect.family not in _WITH_MODELS
    ):
        return None
    if cursor.peek(-4) != "." and state.dialect.family == "bigquery":
        return None
    function = cursor.at - 3
    cursor.name()
    cursor.tokens[function] = cursor.made("apply_model").tokens[0]
    return cursor.made("NULL")


_WITH_MODELS = ("bigquery", "flink")


def _script(state: State, cursor: Cursor) -> Cursor | None:
    """Hive's MAP, REDUCE and TRANSFORM, in the one form that sqlglot reads."""
    trigger = cursor.peek(-1)
    if state.dialect.family not in ("hive", "spark") or "USING" not in cursor.words:
        return None
    if trigger != "TRANSFORM" and cursor.peek(-2) in _BEFORE_OPERAND - {"(", "ALL"}:
        return None
    inputs = cursor.until("USING", "ROW", "RECORDWRITER", *_CLAUSES)
    cursor.until("USING", *_CLAUSES)
    if not cursor.take("USING", STRING):
        return None
    script = cursor.between(cursor.at - 2, cursor.at)
    outputs = cursor.made("")
    if cursor.take("AS"):
        listed = cursor.group() if cursor.peek() == "(" else cursor.until("ROW", "RECORDREADER", *_CLAUSES)
        for column in listed.definitions():
            outputs += cursor.made("," if outputs else "AS (") + column.between(0, 1)
        outputs += cursor.made(")")
    cursor.until(*_CLAUSES)
    if trigger != "TRANSFORM":
        inputs = cursor.made("(") + inputs + cursor.made(")")
    return (
        cursor.made("TRANSFORM" if trigger == "TRANSFORM" else "SELECT TRANSFORM") + inputs + script + outputs
    )


def _from_first(state: State, cursor: Cursor) -> Cursor | None:
    """`FROM t SELECT a WHERE b`, which sqlglot reads only in part."""
    if cursor.peek(-2) not in ("", "(", "UNION", "ALL") or "|>" in cursor.words:
        return None
    source = cursor.until("SELECT", ")")
    if not cursor.take("SELECT"):
        return None
    return cursor.made("SELECT") + cursor.until(*_CLAUSES) + cursor.made("FROM") + source


def _option(*openers: str) -> Rule:
    """Drops the trigger and its brackets, if they begin with one of those words."""

    def drop(state: State, cursor: Cursor) -> Cursor | None:
        if cursor.peek() != "(" or cursor.peek(1) not in openers:
            return None
        if cursor.peek(1) != STRING and cursor.peek(2) != "=>":
            return None
        cursor.group()
        return cursor.made("")

    return drop


def _stream(state: State, cursor: Cursor) -> Cursor | None:
    if state.dialect.family != "spark" or cursor.peek(-2) not in ("FROM", "JOIN"):
        return None
    if cursor.peek() == "(":
        return cursor.group()
    return cursor.made("") if cursor.peek(1) in (".", "(") or cursor.peek() == QUOTED else None


_RULES: dict[str, Rule] = {
    "IDENTIFIER": _identifier,
    "TABLE": _table,
    "MODEL": _model,
    "FROM": _from_first,
    "STREAM": _stream,
    "WITH": _option(STRING),
    "CHANGES": _option("INFORMATION"),
    **dict.fromkeys(("AT", "BEFORE", "END"), _option("TIMESTAMP", "OFFSET", "STATEMENT", "STREAM")),
    **dict.fromkeys(("MAP", "REDUCE", "TRANSFORM"), _script),
}
