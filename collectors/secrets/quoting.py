"""Finds where a value ends, in plain text and as JSON or CSV escapes it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

Span = tuple[int, int]

# A space, also as JSON escapes it.
GAP = r"(?>\s|\\{1,8}[nrt])"
QUOTE = r"""\\{0,15}["']|\\{1,8}u0027"""
# CSV doubles a quote, as SQL does inside a string. Unless a value follows, two quotes are an empty one.
ANY_QUOTE = rf"""(?:""|'')(?=[^\s,;)}}\]"'\\])|{QUOTE}"""
OPENING = rf"""(?:[ebnr](?=\\*['"]))?(?P<opening>{ANY_QUOTE}|\$\$)"""
BARE_VALUE = re.compile(r"""\{[^{}\n"\\]{1,200}\}(?=;)|(?>[^\s"'\\;&]|\\+(?:/|u003d)){1,4096}+""")
_AFTER_JSON_STRING = re.compile(r'\s*(?:[,:]\s*["{\[]|[}\]]+(?:[,\s]|\Z))')
# Shorter numbers are flags and counts.
LONG_NUMBER = r"(?<![\w.$])\d{4,}+(?![\w.])"


class Number(NamedTuple):
    """The span of a number in SQL. It must stay a number, or the statement would not parse."""

    start: int
    stop: int


def quoted(text: str, start: int, quote: str) -> Iterator[Span]:
    """Matches up to the closing quote.

    Inside JSON, the string's own unescaped quote ends the search, as the text was cut.
    """
    if quote == '"' and _AFTER_JSON_STRING.match(text, start):
        return
    at = start
    while (stop := text.find(quote, at, start + 16384)) >= 0:
        inside = text[start:stop]
        backslashes = len(inside) - len(inside.rstrip("\\"))
        at = stop + len(quote)
        if backslashes % (2 * len(quote)) if quote.endswith('"') else backslashes % 4 in (1, 2):
            continue
        if quote == "'" and text.startswith("'", at):
            at += 1
            continue
        if quote in ('"', '""') or not _leaves_json_string(inside):
            yield start, stop
            return
        break
    if bare := BARE_VALUE.match(text, start):
        yield bare.span()


def quoted_or_bare(text: str, start: int, quote: str | None) -> Iterator[Span]:
    if quote:
        yield from quoted(text, start, quote)
    elif bare := BARE_VALUE.match(text, start):
        yield bare.span()


def _leaves_json_string(value: str) -> bool:
    return re.search(r'(?<!\\)(?:\\\\)*"\s*(?:,\s*["{]|[}\]])', value) is not None
