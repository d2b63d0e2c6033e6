"""Hands queries and expressions to sqlglot, and turns its errors into plain ones."""

import re
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError
from sqlglot.parser import Parser

from collectors.sql.parse import repairs
from collectors.sql.parse.respelling import respelled
from collectors.sql.problems import Problem
from collectors.sql.state import ScriptState
from collectors.sql.tokens import TokenCursor

# A node of a sqlglot tree.
Node = Any

_MAX_SIMPLIFIED_CALLS = 30
_PARTICULARS = re.compile(r"\s*(?:,? but got|, got|\. Line|: |<Token|['\"`\d]).*", re.DOTALL)
_NODE_CLASS = re.compile(r"Required keyword.*\.(\w+)'>.*", re.DOTALL)


@cache
def _parser(grammar: str) -> Parser:
    return sqlglot.Dialect.get_or_raise(grammar).parser(error_level=ErrorLevel.IMMEDIATE)


def parse_query(state: ScriptState, cursor: TokenCursor) -> Node:
    if not cursor:
        raise cursor.problem("expected a query")
    cursor = repairs.before_parsing(state, cursor.rest())
    try:
        return _parse(state, cursor)
    except Problem as problem:
        return _parse_again(state, cursor, problem)


def _parse_again(state: ScriptState, cursor: TokenCursor, problem: Problem) -> Node:
    if plainer := respelled(cursor, state.dialect.family):
        try:
            return _parse(state, cursor := plainer)
        except Problem as again:
            problem = again
    for attempt in repairs.after_failure(cursor):
        try:
            return _parse(state, attempt)
        except Problem:
            continue
    return _parse_around_calls(state, cursor, problem)


def _parse_around_calls(state: ScriptState, cursor: TokenCursor, problem: Problem) -> Node:
    for _ in range(_MAX_SIMPLIFIED_CALLS):
        if (simpler := repairs.without_call(cursor, problem.offset or 0)) is None:
            break
        try:
            return _parse(state, cursor := simpler)
        except Problem as again:
            problem = again
    raise problem from None


def parse_values(state: ScriptState, cursor: TokenCursor) -> list[Node]:
    """Expressions with commas between them."""
    query = parse_query(state, cursor.made("SELECT") + cursor)
    return list(query.expressions) if isinstance(query, exp.Select) else [query]


def parse_from(state: ScriptState, cursor: TokenCursor) -> Node:
    """A FROM clause without its keyword, as a SELECT."""
    return parse_query(state, cursor.made("SELECT NULL FROM") + cursor)


def _parse(state: ScriptState, cursor: TokenCursor) -> Node:
    grammar = state.dialect.grammar
    if state.dialect.family == "spark" and ":" in cursor.words:
        # Only this grammar knows `variant:path`.
        grammar = "databricks"
    try:
        trees = _parser(grammar).parse(cursor.tokens, cursor.sql)
    except ParseError as error:
        details = error.errors[0] if error.errors else {}
        place = details.get("line"), details.get("col")
        start = next((own.start for own in cursor.tokens if (own.line, own.col) == place), None)
        offset = cursor.offset() if start is None else start - 1
        raise Problem("syntax", _plain(details.get("description") or "invalid syntax"), offset) from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        # sqlglot's builders take for granted that a function has the right arguments.
        raise cursor.problem("the query is malformed") from None
    if len(trees) != 1 or not isinstance(trees[0], exp.Query | exp.Values | exp.Table | exp.Paren):
        raise cursor.problem("expected a query")
    return trees[0]


def _plain(description: str) -> str:
    if node := _NODE_CLASS.fullmatch(description):
        return f"incomplete {node[1]} expression"
    message = _PARTICULARS.sub("", description) or "invalid syntax"
    return message[0].lower() + message[1:]
