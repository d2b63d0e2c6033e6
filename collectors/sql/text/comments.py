"""Patterns for SQL comments, for text whose dialect is not known. `splitter.py` knows each dialect's own."""

import re

COMMENT = r"--[^\n]*+|/\*(?s:.*?)\*/"
# No statement of any dialect begins with "#" or "//", so before its first word they can only begin a comment.
BLANK = rf"\s++|{COMMENT}|(?:#|//)[^\n]*+"
# This matches all that may stand before a statement's first word.
LEADING = rf"(?>{BLANK})*+"

_COMMENT = re.compile(COMMENT)
_COMMENT_OR_STRING = re.compile(rf"""{COMMENT}|'(?>[^'\\]++|\\.)*+'?|"(?>[^"\\]++|\\.)*+"?""", re.DOTALL)


def strip_comments(sql: str) -> str:
    return _COMMENT.sub(" ", sql)


def strip_comments_and_strings(sql: str) -> str:
    """A string that is never closed, as in a text that was cut short, runs to the end."""
    return _COMMENT_OR_STRING.sub(" ", sql)
