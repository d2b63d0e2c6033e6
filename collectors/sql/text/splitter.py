"""Finds where a script's statements begin and end, without parsing them."""

import re
from collections.abc import Iterator
from functools import cache

from collectors.sql.dialects import Dialect

TEMPLATE = r"\{\{.{0,2000}?\}\}|\{%.{0,2000}?%\}"
# Inside a quoted literal, a template may hold quotes of its own.
_TEMPLATE_IN_STRING = r"\{\{\s*[A-Za-z_][\w.]*\s*[(\[|][^{}\n]{0,500}\}\}"
_CLIENT_COMMAND = re.compile(r"[\\!][^\n]*|(?i:GO|/)[ \t\r]*(?=\n|\Z)")
_FROM_STDIN = re.compile(r"(?is)\\?COPY\b[^;]*?\bFROM\s+STDIN\b")
_END_OF_DATA = re.compile(r"^\\\.", re.MULTILINE)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_MACRO = r"\{%-?\s*macro\b.*?(?:endmacro\s*-?%\}|\Z)"


def split(text: str, dialect: Dialect) -> Iterator[tuple[int, int]]:
    """Gives each statement's slice, without the comments before it and the semicolon after it."""
    at = 0
    while (start := skip_blanks(text, at, dialect)) < len(text):
        command = _CLIENT_COMMAND.match(text, start)
        end, at = (command.end(), command.end()) if command else _find_end(text, start, dialect)
        if end > start:
            yield start, start + len(text[start:end].rstrip())
        if _FROM_STDIN.match(text, start, end) and (rows := _END_OF_DATA.search(text, at)):
            at = rows.end()


def skip_blanks(text: str, at: int, dialect: Dialect) -> int:
    while blanks := _blanks(dialect).match(text, at):
        at = _comment_end(text, at, dialect) if blanks[0] == "/*" else blanks.end()
    return at


@cache
def quoted(dialect: Dialect) -> str:
    """A pattern for strings, quoted names and line comments."""
    escaped = [rf"{q}(?>[^{q}\\{{]++|\\.|{_TEMPLATE_IN_STRING}|\{{)*+{q}" for q in "'\""]
    plain = [rf"{q}(?>[^{q}{{]++|{_TEMPLATE_IN_STRING}|\{{)*+{q}" for q in "'\""]
    patterns = [*(escaped if dialect.backslash_escapes else plain), r"`[^`]*+`", _line_comment(dialect)]
    if dialect.family == "bigquery":
        patterns[:0] = [rf"{q * 3}(?:[^\\]|\\.)*?{q * 3}" for q in "'\""]
    if dialect.family == "postgres":
        patterns.insert(0, r"(?<=\b[Ee])" + escaped[0])
    if dialect.dollar_quotes:
        patterns.append(r"(?<![\w$])\$(?P<tag>(?:[A-Za-z_]\w*)?)\$.*?\$(?P=tag)\$")
    return "|".join(patterns)


def _line_comment(dialect: Dialect) -> str:
    # An unquoted URL, as in Snowflake's PUT, holds no comment.
    marks = (r"(?<![:/])//" if mark == "//" else mark for mark in dialect.line_comments)
    return rf"(?:{'|'.join(marks)})[^\n]*"


@cache
def _blanks(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(rf"[\s\ufeff]+|{_line_comment(dialect)}|\{{#.*?#\}}|{_MACRO}|/\*", re.DOTALL)


@cache
def _landmarks(dialect: Dialect) -> re.Pattern[str]:
    ends, firsts = ";", ""
    if dialect.family == "postgres":
        ends += r"|\\(?:g|gset|gexec|gx|gdesc|crosstabview|watch)\b[^\n]*"
    if dialect.family == "tsql":
        ends, firsts = ends + r"|\n[ \t]*(?i:GO)[ \t\r]*(?=\n|\Z)", r"\n"
    skipped = rf"{quoted(dialect)}|\{{#.*?#\}}|{TEMPLATE}|(?<!file:/)/\*|\\;"
    return re.compile(rf"(?=[;'\"`$\\{{/#{firsts}-])(?:(?P<end>{ends})|{skipped})", re.DOTALL)


def _find_end(text: str, at: int, dialect: Dialect) -> tuple[int, int]:
    """Where the statement ends, and where the search for the next one begins."""
    search = _landmarks(dialect).search
    while found := search(text, at):
        if found["end"]:
            return found.span()
        at = _comment_end(text, found.start(), dialect) if found[0] == "/*" else found.end()
    return len(text), len(text)


def _comment_end(text: str, start: int, dialect: Dialect) -> int:
    if dialect.nested_comments:
        depth = 0
        for edge in _COMMENT_EDGE.finditer(text, start):
            depth += 1 if edge[0] == "/*" else -1
            if not depth:
                return edge.end()
    end = text.find("*/", start + 2)
    # A comment that never closes must not swallow the file in silence: what follows is tried as SQL.
    return end + 2 if end >= 0 else start + 2
