"""Rewrites what sqlglot misreads or rejects into a query that has the same lineage."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from sqlglot.tokenizer_core import Token, TokenType

from collectors.sql.parse.pipes import without_pipes
from collectors.sql.state import ScriptState
from collectors.sql.text.placeholders import HOLE
from collectors.sql.tokens import STRING, TokenCursor
from collectors.sql.values import identifier

# Given a cursor just past its trigger word, a rule reads on and gives what replaces all that, or None.
Rule = Callable[[ScriptState, TokenCursor], TokenCursor | None]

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
_NOT_FUNCTIONS = frozenset({"TABLE", "UNNEST", "LATERAL", "EXISTS", "VALUES"})
_SET_OPERATORS = frozenset({"UNION", "ALL", "DISTINCT", "EXCEPT", "INTERSECT"})


def before_parsing(state: ScriptState, cursor: TokenCursor) -> TokenCursor:
    cursor = _apply(state, cursor, _RULES)
    return without_pipes(cursor) if "|>" in cursor.words and state.dialect.family != "postgres" else cursor


def _apply(state: ScriptState, cursor: TokenCursor, rules: dict[str, Rule]) -> TokenCursor:
    words = cursor.words
    if rules.keys().isdisjoint(words):
        return cursor
    # Rules are applied from the right, so that each copies text that is already repaired, and positions stay valid.
    for at in reversed([at for at, word in enumerate(words) if word in rules]):
        if at and words[at - 1] == ".":
            continue
        cursor.at = at + 1
        if (new := rules[words[at]](state, cursor)) is not None:
            cursor.tokens[at : cursor.at], words[at : cursor.at] = new.tokens, new.words
    cursor.at = 0
    return cursor


def after_failure(cursor: TokenCursor) -> Iterator[TokenCursor]:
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


def without_call(cursor: TokenCursor, offset: int) -> TokenCursor | None:
    """Simplify the function call in which the parser stopped. As it holds no query, no table is lost.

    A cast loses its type. Any other call becomes a hole, so that the column which it feeds is left out.
    """
    words = cursor.words
    failed = next((at for at, token in enumerate(cursor.tokens) if token.start == offset + 1), 0)
    for start in range(failed, 1, -1):
        if words[start] != "(" or (end := cursor.closing(start)) < failed:
            continue
        inside = cursor.between(start + 1, end)
        if not {"SELECT", "TABLE", "JOIN"}.isdisjoint(inside.words) or words[start - 2] in ("FROM", "JOIN"):
            return None
        before = cursor.between(0, start - 1)
        if words[start - 1].endswith("CAST") and inside.find("AS") is not None:
            return before + cursor.made("cast_of (") + inside.until("AS") + cursor.between(end)
        is_call = words[start - 1].isidentifier() and words[start - 1] not in _BEFORE_OPERAND | _NOT_FUNCTIONS
        if is_call and words[start - 2] in _BEFORE_OPERAND:
            return before + cursor.made(f"( {HOLE} )") + cursor.between(end + 1)
    return None


def _skip_name(cursor: TokenCursor) -> TokenCursor:
    start = cursor.at
    cursor.name()
    return cursor.between(start, cursor.at)


def _identifier(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    if cursor.peek() != "(":
        return None
    place = cursor.offset() + 1
    tokens = []
    for name, quoted in identifier(state, cursor.group()):
        kind = TokenType.IDENTIFIER if quoted else TokenType.VAR
        tokens += [Token(TokenType.DOT, ".", 0, 0, place, place), Token(kind, name, 0, 0, place, place)]
    return TokenCursor(cursor.sql, tokens[1:])


def _table(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """`TABLE t` as a query or an argument, Snowflake's `TABLE('t')`, and `TABLE(f(...))`."""
    before = cursor.peek(-2)
    is_argument = before in (",", "=>") or (before == "(" and cursor.peek(-3) not in ("FROM", "JOIN", "AS", "IN"))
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
        cursor.until(")", "DESCRIPTOR", "=>")
        cursor.at -= {"DESCRIPTOR": 1, "=>": 2}.get(cursor.peek(), 0)
    return cursor.made("(") + query + cursor.made(")")


def _model(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """A model that is passed to a function is no table."""
    if state.dialect.family == "bigquery" and cursor.peek(-5) in ("ML", "AI") and cursor.peek(-2) == "(":
        # Under its own name, sqlglot would insist on the model.
        cursor.tokens[cursor.at - 3] = cursor.made("apply_model").tokens[0]
    elif "ML_PREDICT" not in cursor.words or cursor.peek() in ("=>", ",", ")"):
        return None
    cursor.name()
    return cursor.made("NULL")


def _script(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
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
    return cursor.made("TRANSFORM" if trigger == "TRANSFORM" else "SELECT TRANSFORM") + inputs + script + outputs


def _from_first(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """`FROM t SELECT a WHERE b`, which sqlglot reads only in part."""
    if cursor.peek(-2) not in ("", "(", "UNION", "ALL") or "|>" in cursor.words:
        return None
    source = cursor.until("SELECT", ")")
    if not cursor.take("SELECT"):
        return None
    return cursor.made("SELECT") + cursor.until(*_CLAUSES) + cursor.made("FROM") + source


def _option(*openers: str) -> Rule:
    """Drops the trigger and its brackets, if they begin with one of those words."""

    def drop(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
        if cursor.peek() != "(" or cursor.peek(1) not in openers:
            return None
        if cursor.peek(1) != STRING and cursor.peek(2) != "=>":
            return None
        cursor.group()
        return cursor.made("")

    return drop


def _stream(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    if state.dialect.family != "spark" or cursor.peek(-2) not in ("FROM", "JOIN"):
        return None
    if cursor.peek() == "(":
        return cursor.group()
    return cursor.made("") if cursor.peek(1) == "." or cursor.peek().startswith("READ_") else None


def _partitioned_function(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """Hive's `noop(ON t PARTITION BY k)`."""
    if cursor.peek() != "(" or cursor.peek(1) != "ON":
        return None
    source = cursor.group().between(1).until("PARTITION BY", "DISTRIBUTE BY", "ORDER BY", "CLUSTER BY")
    return cursor.made("( SELECT * FROM") + source + cursor.made(")")


def _within(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """The time limit of a pattern in Flink."""
    if cursor.peek() != "INTERVAL":
        return None
    cursor.until("DEFINE", ")")
    return cursor.made("")


def _cycle(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """A recursive CTE's SEARCH and CYCLE, which only add bookkeeping columns."""
    if cursor.peek(-2) != ")" or cursor.peek() in (",", "FROM") or not cursor.seek("SET"):
        return None
    cursor.until(",", "SELECT")
    return cursor.made("")


def _session(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """sqlglot reserves the name of this window function, whose lineage is that of any other."""
    return cursor.made("tumble") if state.dialect.family == "flink" and cursor.peek() == "(" else None


def _match_recognize(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """Marks MATCH_RECOGNIZE as a keyword, which only some of sqlglot's tokenisers do."""
    if cursor.peek() == "(":
        cursor.tokens[cursor.at - 1].token_type = TokenType.MATCH_RECOGNIZE
    return None


def _returning(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    """The result type of a JSON function."""
    if state.dialect.family != "flink":
        return None
    cursor.until(")")
    return cursor.made("")


def _map(state: ScriptState, cursor: TokenCursor) -> TokenCursor | None:
    if state.dialect.family == "flink" and cursor.peek() == "[":
        return cursor.made("ARRAY")
    return _script(state, cursor)


_RULES: dict[str, Rule] = {
    "IDENTIFIER": _identifier,
    "TABLE": _table,
    "MODEL": _model,
    "FROM": _from_first,
    "STREAM": _stream,
    "WITHIN": _within,
    **dict.fromkeys(("SEARCH", "CYCLE"), _cycle),
    **dict.fromkeys(("NOOP", "NOOPWITHMAP", "NOOPSTREAMING", "MATCHPATH"), _partitioned_function),
    "WITH": _option(STRING),
    "CHANGES": _option("INFORMATION"),
    **dict.fromkeys(("AT", "BEFORE", "END"), _option("TIMESTAMP", "OFFSET", "STATEMENT", "STREAM")),
    "SESSION": _session,
    "MATCH_RECOGNIZE": _match_recognize,
    "RETURNING": _returning,
    "MAP": _map,
    **dict.fromkeys(("REDUCE", "TRANSFORM"), _script),
}
