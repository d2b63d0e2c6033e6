"""Plainer spellings, with the same lineage, for signs and literals that sqlglot rejects.

They are tried only on a query that did not parse, so they cost the others nothing.
"""

from collections.abc import Callable

from sqlglot.tokenizer_core import TokenType

from collectors.sql.tokens import STRING, TokenCursor

# A rule reads on from the cursor, and gives what replaces all that it read, or None.
_Rule = Callable[[TokenCursor], TokenCursor | None]

_OPERATOR_SIGNS = frozenset("+-*/<>=~@#%^&|")
_AFTER_LATERAL_VIEW = frozenset(
    {"AS", "LATERAL", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "SORT BY", "CLUSTER BY", "DISTRIBUTE BY", "LIMIT"}
    | {"UNION", "WINDOW", "QUALIFY", "JOIN", "LEFT", "RIGHT", "FULL", "INNER", "CROSS", ",", ")", ""}
)


def respelled(cursor: TokenCursor, family: str) -> TokenCursor | None:
    """Rewrites syntax that sqlglot does not know. Gives None if there is nothing to rewrite."""
    rules = (*_RULES, _operator) if family == "postgres" else _RULES
    cursor = cursor.rest()
    tokens, copied = [], 0
    while cursor:
        start = cursor.at
        for rule in rules:
            if (new := rule(cursor)) is not None:
                tokens += cursor.tokens[copied:start] + new.tokens
                copied = cursor.at
                break
            cursor.at = start
        else:
            cursor.next()
    return TokenCursor(cursor.sql, tokens + cursor.tokens[copied:]) if copied else None


def _touches_previous(cursor: TokenCursor) -> bool:
    return bool(cursor) and cursor.tokens[cursor.at].start == cursor.tokens[cursor.at - 1].end + 1


def _is_sign(word: str) -> bool:
    return bool(word) and _OPERATOR_SIGNS.issuperset(word)


def _operator(cursor: TokenCursor) -> TokenCursor | None:
    """In PostgreSQL any run of signs may be an extension's operator, as pgvector's `<#>` is."""
    start = cursor.at
    if not _is_sign(cursor.next()):
        return None
    while _is_sign(cursor.peek()) and _touches_previous(cursor):
        cursor.next()
    return cursor.made("||") if cursor.at > start + 1 or cursor.peek(-1) == "|>" else None


def _grouped_digits(cursor: TokenCursor) -> TokenCursor | None:
    """`1_000`."""
    start = cursor.at
    if not cursor.next()[:1].isdigit():
        return None
    while cursor.peek().strip("_.0123456789") == "" and _touches_previous(cursor):
        cursor.next()
    return cursor.made("NULL") if "_" in "".join(cursor.words[start : cursor.at]) else None


def _continued_string(cursor: TokenCursor) -> TokenCursor | None:
    """Strings that follow one another are one."""
    if not cursor.take(STRING, STRING):
        return None
    while cursor.take(STRING):
        pass
    return cursor.made("NULL")


def _lenient_cast(cursor: TokenCursor) -> TokenCursor | None:
    """Databricks' `x?::int`."""
    return cursor.made("::") if cursor.take("?::") or cursor.take("?", "::") else None


def _own_type(cursor: TokenCursor) -> TokenCursor | None:
    """`::mood`, `::pg_catalog.name` and `::aclitem[]`."""
    if cursor.peek(-1) != "::" or cursor.tokens[cursor.at].token_type not in (TokenType.VAR, TokenType.IDENTIFIER):
        return None
    cursor.next()
    while cursor.take("."):
        cursor.next()
    return cursor.made("VARCHAR")


def _sort_operator(cursor: TokenCursor) -> TokenCursor | None:
    return cursor.made("") if cursor.take("USING", "<") or cursor.take("USING", ">") else None


def _sample(cursor: TokenCursor) -> TokenCursor | None:
    """Hive samples by size too: `TABLESAMPLE (100M)`."""
    if not cursor.take("TABLESAMPLE") or cursor.peek() != "(":
        return None
    cursor.group()
    return cursor.made("")


def _lateral_columns(cursor: TokenCursor) -> TokenCursor | None:
    """Spark lets a lateral view name its columns without AS."""
    if cursor.peek(-1) != ")" or cursor.peek(1) in _AFTER_LATERAL_VIEW or cursor.peek() in _AFTER_LATERAL_VIEW:
        return None
    depth = back = 1
    while depth and cursor.peek(-(back := back + 1)):
        depth += {")": 1, "(": -1}.get(cursor.peek(-back), 0)
    if "VIEW" not in (cursor.peek(-back - 2), cursor.peek(-back - 3)):
        return None
    return cursor.up_to(cursor.at + 1) + cursor.made("AS")


_RULES: tuple[_Rule, ...] = (
    _grouped_digits,
    _continued_string,
    _lenient_cast,
    _own_type,
    _sort_operator,
    _sample,
    _lateral_columns,
)
