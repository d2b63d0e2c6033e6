"""Finds the statements that define a routine: a procedure, function, trigger, task, flow or the like.

The engine gives a definition the writes of its body, which is right for a repository. In a log, they did not run.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from collectors.sql.dialects import Dialect
from collectors.sql.text.comments import BLANK, LEADING
from collectors.sql.text.fingerprint import without_comments, without_strings

# These run by themselves, and their body is one statement or block that follows AS.
SCHEDULED_KINDS = ("TASK", "PIPE", "FLOW", "SCHEDULED")
# Snowflake's project files say DEFINE.
CREATING = ("CREATE", "DEFINE")

_KINDS = (*SCHEDULED_KINDS, "PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "RULE", "MACRO", "ALERT", r"EVENT(?!\s+TABLE)")
_MODIFIERS = r"or|replace|alter|refresh|secure|temp|temporary|constraint|(?:non)?editionable|definer\s*=\s*\S+"
_GAP = rf"(?>{BLANK})++"
_DEFINITION = re.compile(
    rf"{LEADING}(?:{'|'.join(CREATING)}|alter){_GAP}(?:(?:{_MODIFIERS}){_GAP})*(?P<kind>{'|'.join(_KINDS)})\b"
    r"(?:\s+if\s+not\s+exists)?\s*(?P<name>[^\s(;]*)",
    re.IGNORECASE,
)
_CALL = re.compile(rf"{LEADING}(?:call|execute\s+(?:immediate|task))\b\s*(?P<name>[^\s(;]*)", re.IGNORECASE)
_BLOCK_EDGE = re.compile(
    r"(?<![\w.])(?:(?P<opens>begin(?!\s+(?:transaction|work|tran)\b|\s*\Z)|case)"
    r"|end(?:\s+case)?(?!\s+(?:if|loop|while|for|repeat)\b))\b",
    re.IGNORECASE,
)
_GO = re.compile(r"^[ \t]*go[ \t\r]*$", re.IGNORECASE | re.MULTILINE)
_DECLARATIONS = re.compile(r"\bas\s+declare\b", re.IGNORECASE)


class Definition(NamedTuple):
    # This is the word for it, such as PROCEDURE.
    kind: str
    # This is as it is spelled.
    name: str
    # These are the numbers of its statements in the script.
    statements: range


def is_routine(sql: str) -> bool:
    """Whether it defines or calls other statements, which a warehouse's history lists one by one when they run."""
    return bool(_DEFINITION.match(sql) or _CALL.match(sql))


def definitions_among(text: str, dialect: Dialect, slices: Sequence[tuple[int, int]]) -> Iterator[Definition]:
    """`slices` are the script's statements."""
    at = 0
    while at < len(slices):
        found = _DEFINITION.match(text, slices[at][0])
        end = _end_of_body(text, dialect, slices, at) if found else at + 1
        if found:
            yield Definition(found["kind"].upper(), found["name"], range(at, end))
        at = end


def may_define(text: str, start: int) -> bool:
    return _DEFINITION.match(text, start) is not None


def _end_of_body(text: str, dialect: Dialect, slices: Sequence[tuple[int, int]], start: int) -> int:
    """The splitter cuts an unquoted body at each semicolon, so it spans statements until its blocks are closed."""
    if dialect.family == "tsql":  # There a body is the whole rest of its batch.
        ends = (at for at in range(start + 1, len(slices)) if _GO.search(text, slices[at - 1][1], slices[at][1] + 1))
        return next(ends, len(slices))
    depth, awaits_block = 0, False
    for at in range(start, len(slices)):
        code = without_strings(without_comments(text[slice(*slices[at])], dialect), dialect)
        code = re.sub(r"(?s)(\$\w*\$).*?\1", "", code)
        depth += sum(1 if edge["opens"] else -1 for edge in _BLOCK_EDGE.finditer(code))
        awaits_block = (awaits_block or bool(_DECLARATIONS.search(code))) and "begin" not in code.lower()
        if depth <= 0 and not awaits_block:
            return at + 1
    return len(slices)
