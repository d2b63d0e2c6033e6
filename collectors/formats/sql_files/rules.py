"""Rules that say, by a file's path, what its SQL leaves out: a target, variables or a dialect."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from collectors.sql import dialects

_FIELD = re.compile(r"\{(\w+)\}")
_PIECE = re.compile(r"\*\*/|\*\*|\*|\{\w+\}|.")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


class FileRule(Struct, frozen=True, forbid_unknown_fields=True):
    match: str
    target: str | list[str] = ""
    vars: dict[str, str | int] = {}
    dialect: str = ""
    # The command in the file's opening comment is taken for its caller.
    usage: bool = False

    def __post_init__(self) -> None:
        if self.dialect and not dialects.is_known(self.dialect):
            raise ValueError(f'the dialect "{self.dialect}" is unknown')


class Ruling(NamedTuple):
    targets: list[str]
    variables: dict[str, str]
    dialect: str
    usage: bool


def ruling_for(path: str, rules: Iterable[FileRule]) -> Ruling:
    """Of the rules that match, the first to say a thing counts. A path's fields are variables too."""
    ruling = Ruling([], {}, "", False)
    for rule in rules:
        if found := pattern_of(rule.match).search(path):
            fields = found.groupdict()
            targets = [rule.target] if isinstance(rule.target, str) else rule.target
            given = fields | {name: _filled(str(value), fields) for name, value in rule.vars.items()}
            ruling = Ruling(
                ruling.targets or [_filled(target, fields) for target in targets if target],
                given | ruling.variables,
                ruling.dialect or rule.dialect.lower(),
                ruling.usage or rule.usage,
            )
    return ruling


def fits(path: str, patterns: Iterable[str]) -> bool:
    return any(pattern_of(pattern).search(path) for pattern in patterns)


@cache
def pattern_of(match: str) -> re.Pattern[str]:
    """It fits the end of a path, or with a leading slash all of it."""
    pieces, fields = ["^" if match.startswith("/") else "(?:^|/)"], set()
    for piece in _PIECE.findall(match.lstrip("/")):
        if (field := _FIELD.fullmatch(piece)) and field[1].isidentifier():
            pieces.append(f"(?P={field[1]})" if piece in fields else f"(?P<{field[1]}>[^/]+)")
            fields.add(piece)
        else:
            pieces.append(_WILDCARDS.get(piece) or re.escape(piece))
    return re.compile("".join(pieces) + r"\Z")


def _filled(text: str, fields: dict[str, str]) -> str:
    """A field that the path lacks is left to the source's variables."""
    return _FIELD.sub(lambda field: fields.get(field[1], field[0]), text)
