"""The lists, attributes and names that Spark prints inside its plans.

The text was not made to be read back: literals have no quotes, and long lists are cut. Where it is
ambiguous, these functions answer "unknown" and do not guess.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from collectors.model.names import in_namespace, is_path
from collectors.model.numbers import DIGITS

_IDENTIFIER = r"(?:`(?:[^`]|``)+`|[\w$-]+)"
QUALIFIED_TABLE = rf"{_IDENTIFIER}(?:\.{_IDENTIFIER})+"
QUOTED_TABLE = re.compile(r"`(?:[^`]|``)+`(?:\.`(?:[^`]|``)+`)*")

# `Subquery subquery#1, [id=#2]` is one expression.
_PUNCTUATION = re.compile(r"[(\[]|[)\]]|, (?!\[id=#)")
_CUT = re.compile(r"\.\.\. \d+ more fields?")
_LAST_ID = re.compile(rf"#({DIGITS})L?$")
_ID = re.compile(rf"#({DIGITS})")
_NAME_PART = re.compile(r"`((?:[^`]|``)+)`|([^.`]+)")
_LOCAL_SCHEME = re.compile(r"^file:/+")


class Named(NamedTuple):
    """An item of a select list: `name#id`, or `expression AS name#id`."""

    name: str
    id: int
    expression: str | None = None


def split(text: str) -> list[str]:
    """Cut at the commas that are outside all brackets."""
    pieces, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] in "([":
            depth += 1
        elif mark[0] in ")]":
            depth -= 1
        elif depth == 0:
            pieces.append(text[start : mark.start()])
            start = mark.end()
    return [*pieces, text[start:]] if text else []


def lists(arguments: str) -> list[str]:
    """The arguments that are in square brackets."""
    return [piece for piece in split(arguments) if piece.startswith("[") and piece.endswith("]")]


def is_cut(text: str) -> bool:
    return _CUT.search(text) is not None


def named_items(bracketed: str) -> list[Named] | None:
    """The items of a select list, or None unless every one of them can be read."""
    items, pending = [], ""
    pieces = split(bracketed[1:-1])
    if pieces and _CUT.fullmatch(pieces[-1]):
        return None
    for piece in pieces:
        pending += piece
        last_id = _LAST_ID.search(pending)
        if not last_id:
            pending += ", "  # the comma belongs to a name or a literal
            continue
        if pending.count("(") != pending.count(")") or pending.count("[") != pending.count("]"):
            return None  # a bracket in a literal has run several items together
        items.append(_named(pending[: last_id.start()], int(last_id[1])))
        pending = ""
    return None if pending else items


def _named(text: str, number: int) -> Named:
    at = len(text)
    # A generated name may hold an AS of its own: `cast(a#1 as int) AS CAST(a AS INT)#2`.
    while (at := text.rfind(" AS ", 0, at)) >= 0:
        name = text[at + 4 :]
        if name.count("(") == name.count(")"):
            return Named(name, number, text[:at])
    return Named(text, number)


def references(expression: str) -> Iterator[tuple[int, int]]:
    """Finds each `#id` in an expression, with the position of its `#`."""
    for found in _ID.finditer(expression):
        yield int(found[1]), found.start()


def table_name(text: str) -> str:
    """A table as facts spell it, from Spark's quoted or plain form."""
    parts = [quoted.replace("``", "`") or plain for quoted, plain in _NAME_PART.findall(text.strip())]
    if parts and is_path(parts[-1]):
        return path_name(parts[-1])  # delta.`/data/t`
    return ".".join(parts).lower().removeprefix("spark_catalog.")


def jdbc_table(text: str) -> str:
    """A table in another database, or "" for a query. Spark hides the URL, so all share one namespace."""
    name = text.replace('"', "")
    return in_namespace("jdbc", table_name(name)) if re.fullmatch(r"[\w.$`]+", name) else ""


def path_name(text: str) -> str:
    return _LOCAL_SCHEME.sub("/", text.strip()).rstrip("/") or "/"
