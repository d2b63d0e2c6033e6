"""Placeholders that look like SQL: Python's `{name}` and `%s`, and SqlRender's `@name`."""

import re
from collections.abc import Callable
from functools import cache

from collectors.sql.dialects import Dialect
from collectors.sql.text.splitter import quoted

# A letter, so that it can be part of a name; one without case, that no real name holds.
HOLE = "ǂ"

_WORD = r"[A-Za-z_]\w*"
_PLACEHOLDER = (
    rf"(?<![$&{{])\{{(?P<braced>{_WORD}(?:\.\w+)*)\}}(?!\}})"
    r"|(?<![^\s._(`])\{(?P<numbered>\d*)\}"
    r"|(?<![^\s._(`,=<>])%(?:\((?P<percent>\w+)\))?s\b"
    rf"|(?<!@)@(?P<at>{_WORD})"
)
_IN_NAME = re.compile(_PLACEHOLDER)
_BEFORE_TABLE = re.compile(r"(?i)(?:\b(?:join|table|view|exists|insert\s+into)|(?<!distinct)\sfrom)\s+\Z")
_IN_CALL = re.compile(r"(?i)\(\s*(?!select\b)\w+\s+from\s+\Z")
# T-SQL calls methods on a variable that holds XML or a shape.
_METHOD = re.compile(r"\.\w+\(")


def may_have_placeholders(text: str) -> bool:
    return "{" in text or "@" in text or "%s" in text or "%(" in text


def placeholders(dialect: Dialect, variables: dict[str, str]) -> tuple[re.Pattern[str], Callable[[re.Match[str]], str]]:
    """Gives a pattern, and what to put in place of each match. Strings and comments stay as they are."""

    def filled(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] in '`"':
            return _IN_NAME.sub(filled, text)
        if text[0] not in "{%@" or (match["at"] and not _is_variable(match, dialect, variables)):
            return text
        name = match["braced"] or match["percent"] or match["at"] or match["numbered"]
        return variables.get(name, HOLE) if name else HOLE

    return _pattern(dialect), filled


@cache
def _pattern(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(rf"{quoted(dialect)}|/\*.*?\*/|{_PLACEHOLDER}", re.DOTALL)


def _is_variable(match: re.Match[str], dialect: Dialect, variables: dict[str, str]) -> bool:
    """An at sign also marks a stage, a link, a version, and the SQL language's own variables."""
    text, (start, end) = match.string, match.span()
    before = text[max(start - 40, 0) : start]
    is_given = match["at"] in variables
    if before[-1:].isalnum() or (dialect.family == "snowflake" and not is_given):
        return is_given
    is_table = bool(_BEFORE_TABLE.search(before)) and not _IN_CALL.search(before)
    if before.endswith((".", "_", "`")):
        return True
    if text.startswith(".", end):
        return is_given or not _METHOD.match(text, end) or (is_table and not text.startswith(".nodes(", end))
    return is_table and (is_given or dialect.family != "tsql")
