"""Tells the statements that only define a routine: a procedure, function, trigger, task, flow or the like.

The engine takes a routine's body to run, which is right for a repository. In a log, the body was only stored.
"""

import re

from collectors.sql.dialects import dialect_named
from collectors.sql.model import Script, Statement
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
    rf"{LEADING}(?:{'|'.join(CREATING)}|alter){_GAP}(?:(?:{_MODIFIERS}){_GAP})*(?:{'|'.join(_KINDS)})\b"
    r"(?:\s+if\s+not\s+exists)?\s*(?P<name>[^\s(;]*)",
    re.IGNORECASE,
)
_CALL = re.compile(rf"{LEADING}(?:call|execute\s+(?:immediate|task))\b\s*(?P<name>[^\s(;]*)", re.IGNORECASE)
_BLOCK_EDGE = re.compile(
    r"(?<![\w.])(?:(?P<opens>begin(?!\s+(?:transaction|work|tran)\b|\s*\Z)|case)"
    r"|end(?:\s+case)?(?!\s+(?:if|loop|while|for|repeat)\b))\b",
    re.IGNORECASE,
)
_DECLARATIONS = re.compile(r"\bas\s+declare\b", re.IGNORECASE)


def is_routine(sql: str) -> bool:
    """Whether it defines or calls other statements, which a warehouse's history lists one by one when they run."""
    return bool(_DEFINITION.match(sql) or _CALL.match(sql))


def executed(script: Script, statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    """The statements that ran when the script did. A routine's body is among them only if the script calls it."""
    text = script.text
    for statement in statements:
        if _DEFINITION.match(text, statement.start):
            break
    else:
        return statements
    called = {_bare(call["name"]) for one in statements if (call := _CALL.match(text, one.start))}
    ran: list[Statement] = []
    at = 0
    while at < len(statements):
        definition = _DEFINITION.match(text, statements[at].start)
        end = _end_of_body(script, statements, at) if definition else at + 1
        if not definition or _bare(definition["name"]) in called:
            ran += statements[at:end]
        at = end
    return tuple(ran)


def _end_of_body(script: Script, statements: tuple[Statement, ...], start: int) -> int:
    """The splitter cuts an unquoted body at each semicolon, so it spans statements until its blocks are closed."""
    dialect = dialect_named(script.context.dialect)
    if dialect.family == "tsql":  # There a body is the whole rest of its batch.
        return len(statements)
    depth, awaits_block = 0, False
    for at in range(start, len(statements)):
        code = without_strings(
            without_comments(script.text[statements[at].start : statements[at].end], dialect), dialect
        )
        code = re.sub(r"(?s)(\$\w*\$).*?\1", "", code)
        depth += sum(1 if edge["opens"] else -1 for edge in _BLOCK_EDGE.finditer(code))
        awaits_block = (awaits_block or bool(_DECLARATIONS.search(code))) and "begin" not in code.lower()
        if depth <= 0 and not awaits_block:
            return at + 1
    return len(statements)


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip('`"').lower()
