"""Finds the rule by which a repository's paths name the tables that its query files fill."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from collectors.formats.sql_files.query_files import is_query_file
from collectors.formats.sql_files.rules import FileRule, fits

_DOTTED = re.compile(r'(?:from|join|view|table|into)\s+([\w`"-]++(?:\.[\w`"-]++){1,2})')
# A file with such a name is known by its folder.
_GENERIC = ("query", "select", "model", "main")
_FIELDS = ("{dataset}", "{project}")
# So much of the files that a rule takes in must be read elsewhere under the name that it gives them.
_SURE, _LIKELY = 0.5, 0.3
_TOP = PurePosixPath()


class Layout(NamedTuple):
    rule: FileRule
    # Otherwise it is only suggested, as it might invent tables.
    is_sure: bool


def layouts_of(texts: Mapping[PurePosixPath, str], dialect: str) -> Iterator[Layout]:
    """The evidence for a rule is other SQL that spells the names which it would give."""
    readers: dict[str, dict[tuple[str, ...], set[PurePosixPath]]] = defaultdict(lambda: defaultdict(set))
    for path, text in texts.items():
        for name in _DOTTED.findall(text.lower()):
            *parts, table = re.sub(r'[`"]', "", name).split(".")
            readers[table][tuple(parts)].update(path.parents)
    queries = [path for path, text in texts.items() if is_query_file(text, dialect)]
    votes: dict[tuple[str, str], set[PurePosixPath]] = defaultdict(set)
    for path in queries:
        named = path.parent if path.stem in _GENERIC else path.with_suffix("")
        for qualifiers, folders in readers[named.name.lower()].items():
            match, target = _candidate(path, named, qualifiers)
            # A schema that the path does not name holds only in a folder whose own files read it.
            for folder in [_TOP] if "{dataset}" in target else folders.intersection(path.parents):
                votes[match if folder == _TOP else f"/{folder}/**/{match}", target].add(path)
    taken = {match: {one for one in queries if fits(str(one), [match])} for match, _ in votes}
    ruled: set[PurePosixPath] = set()
    for match, target in sorted(
        votes, key=lambda rule: (len(taken[rule[0]]) - 3 * len(votes[rule]), -len(rule[0]), rule)
    ):
        paths = votes[match, target]
        share, is_by_folder = len(paths) / len(taken[match] or paths), "{dataset}" in target
        is_habit = is_by_folder and min(paths).stem in _GENERIC
        if ruled.isdisjoint(taken[match]) and (is_habit or (share >= _LIKELY and (is_by_folder or len(paths) > 2))):
            ruled |= taken[match]
            yield Layout(FileRule(match, target), is_habit or share >= _SURE)


def _candidate(path: PurePosixPath, named: PurePosixPath, qualifiers: tuple[str, ...]) -> tuple[str, str]:
    """Gives the match and the target that would name this file with these qualifiers."""
    match = [f"{{table}}/{path.name}" if named == path.parent else f"{{table}}{path.suffix}"]
    target, folders = ["{table}"], list(named.parent.parts)
    for field, qualifier in zip(_FIELDS, reversed(qualifiers), strict=False):
        is_folder = bool(folders) and folders.pop().lower() == qualifier
        folders = folders if is_folder else []
        match[:0] = [field] * is_folder
        target.insert(0, field if is_folder else qualifier)
    return "/".join(match), ".".join(target)
