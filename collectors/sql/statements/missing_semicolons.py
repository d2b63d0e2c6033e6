"""Notices a missing semicolon, by which a write would vanish into the unread tail of the statement before it."""

import re

from collectors.sql.dialects import Dialect
from collectors.sql.statements.ddl import modifiers
from collectors.sql.tokens import TokenCursor, tokenise

# Hive's SET may take a whole statement as its value, so only a value of one word counts.
_HAS_UNREAD_TAIL = re.compile(
    r"(?i)(?:USE|DROP|TRUNCATE|MSCK|ANALYZE|REFRESH|ADD|COMMIT|LOAD|ALTER|CREATE)\b"
    r"|SET\s[^\n=]*+(?:=[ \t]*\S++)?[ \t\r]*\n"
)
_VERB = re.compile(r"(?i)\b(?:INSERT|MERGE|CREATE)\b")


def check_ended(text: str, dialect: Dialect) -> None:
    head = _HAS_UNREAD_TAIL.match(text)
    if not head or not _VERB.search(text, head.end()):
        return
    cursor = tokenise(text, dialect)
    if cursor.next() in ("CREATE", "ALTER"):
        modifiers(cursor)
        # Tasks, procedures and the like do hold statements.
        if not cursor.take_any(("TABLE", "VIEW", "DATABASE")):
            return
    for at in list(cursor.top_level()):
        cursor.at = at
        if _begins_a_write(cursor):
            cursor.at = at
            raise cursor.problem("a semicolon is missing before this statement")


def _begins_a_write(cursor: TokenCursor) -> bool:
    verb = cursor.next()
    if verb == "CREATE":
        modifiers(cursor)
        return cursor.peek() in ("TABLE", "VIEW")
    return verb in ("INSERT", "MERGE") and cursor.peek() in ("INTO", "OVERWRITE")
