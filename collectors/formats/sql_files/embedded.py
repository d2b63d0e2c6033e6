"""Strings as far as they can be known without running the program that builds them."""

import re
from collections.abc import Iterable
from itertools import islice, product
from typing import NamedTuple

from collectors.sql.text.comments import BLANK

SQL_SUFFIXES = (".sql", ".hql", ".ddl")
_MAX_VARIANTS = 8
_MAX_LENGTH = 4_000_000

_NAME = r"(?>\$\{[^}]*+\}|\{\{.*?\}\}|`[^`]*+`|\"[^\"]*+\"|[\w.#$@-])++"
_WRITE = (
    rf"insert\s+(?:into|overwrite|all|first|ignore|or|{_NAME}\s*(?:\(|select\b))|replace\s+into\s"
    rf"|merge\s+(?:into\s+)?{_NAME}(?:\s+\w+){{0,2}}\s+using\b"
    rf"|update\s+(?:only\s+)?{_NAME}(?:\s+\w+){{0,2}}\s+(?:set|join)\s|delete\s+from\s"
    r"|create\s+(?:\w+\s+){0,4}(?:table|view|procedure|task|pipe)\s|load\s+data\s+(?:local\s+)?(?:in|over)"
    rf"|copy\s+(?:into\s|\(|{_NAME}\s*(?:\(|from\s|to\s))|unload\s*\(|(?:export|import)\s+(?:table|data)\s"
)
_STATEMENT = re.compile(
    rf"(?>{BLANK}|\{{%.*?%\}}|\$\{{[^}}]*+\}}|[(;])*+"
    rf"(?:{_WRITE}|select\b.*?\bfrom\b|with\s+(?:recursive\s+)?{_NAME}\s*(?:\([^)]*+\)\s*)?as\b"
    r"|from\s.*?\binsert\s|(?:drop|alter|truncate|cache|refresh)\s+(?:\w+\s+)?(?:table|view)\s"
    rf"|use\s+(?:\w+\s+)?{_NAME}\s*(?:;|$)|set\s+(?:\w+\s+)?[\w.:'-]+\s*(?:=|to\s)"
    rf"|execute\s+(?:immediate|statement)\b|do\s+\$|call\s+{_NAME}\s*\(|select\s+{_NAME}\s*\(.*\)\s*;?\s*$"
    rf"|exec(?:ute)?\s+\w+\.{_NAME}"
    # Whatever a script starts with, a later statement may write.
    rf"|[^;]*+;.*?\b(?:{_WRITE}))",
    re.IGNORECASE | re.DOTALL,
)
_MENTION = re.compile(
    r"\b(?:insert\s+(?:into|overwrite)|merge\s+into|create\s+(?:or\s+replace\s+)?(?:table|view))\s"
    r"|(?:sql|execute)\s*[(=]\s*[a-z]?[\"'\s\\]++(?:select|with|update|delete)\s",
    re.IGNORECASE,
)
_INCLUDE = re.compile(r"""\s*\{%-?\s*include\s+['"]([^'"]+)['"]\s*-?%\}\s*""")
_HOLE = re.compile(r"\$\{[^}]*\}")


class Text(NamedTuple):
    """A string with `${name}` for each unknown piece. Its line is 0 if it is written nowhere."""

    text: str
    line: int = 0


# What a string may be. Only statements have several variants: a name with several values is a hole.
Variants = tuple[Text, ...]


class Embedded(NamedTuple):
    """SQL that a program hands to an engine."""

    text: str
    line: int
    dialect: str = ""
    # Scripts with one connection share USE and temporary tables. Empty: the script stands alone.
    connection: str = ""
    default_catalog: str = ""
    default_schema: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    # The program names the table that the query fills.
    target: str = ""

    @property
    def file(self) -> str:
        """This is the file that it runs, if that is all that it does."""
        return found[1] if (found := _INCLUDE.fullmatch(self.text)) else ""


class TooIntricate(Exception):
    """Following a program took more steps, or built longer strings, than any real job needs."""


def is_sql(text: str) -> bool:
    return bool(_STATEMENT.match(text) or _INCLUDE.fullmatch(text))


def content_of(path: Variants) -> Variants:
    """Stands for a file's text, in the words that Jinja has for that."""
    return tuple(Text(f"{{% include '{one.text}' %}}", one.line) for one in path)


def is_sql_file(path: str) -> bool:
    return path.lower().endswith(SQL_SUFFIXES) and "\n" not in path and not is_sql(path)


def mentions_sql(program: str) -> bool:
    return _MENTION.search(program) is not None


def hole(name: str) -> Variants:
    words = re.findall(r"[A-Za-z0-9_]+", name[:60])
    word = "_".join(words) or "value"
    return (Text(f"${{{'arg_' if word[0].isdigit() else ''}{word}}}"),)


def has_holes(text: str) -> bool:
    return "${" in text


def is_hole(text: str) -> bool:
    return _HOLE.fullmatch(text) is not None


def joined(pieces: Iterable[Variants]) -> Variants:
    variants = []
    for texts in islice(product(*pieces), _MAX_VARIANTS):
        if sum(len(piece.text) for piece in texts) > _MAX_LENGTH:
            raise TooIntricate
        # The line is that of the first piece that says something, less the lines before that piece.
        first = next((at for at, piece in enumerate(texts) if piece.line and piece.text.strip()), None)
        line = 0
        if first is not None:
            line = max(1, texts[first].line - sum(piece.text.count("\n") for piece in texts[:first]))
        variants.append(Text("".join(piece.text for piece in texts), line))
    return tuple(variants)


def either(branches: Iterable[Variants | None]) -> Variants | None:
    """A variable's value after branches that each gave it one. None is unknown."""
    branches = list(branches)
    variants = tuple({text.text: text for branch in branches for text in branch or ()}.values())
    if len(variants) == 1 and None not in branches:
        return variants
    return tuple(text for text in variants if is_sql(text.text))[:_MAX_VARIANTS] or None
