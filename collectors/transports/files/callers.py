"""Finds the file of a repository that a program means by a path."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from collectors.model.records import Caller


def callers_by_file(calls: Mapping[str, Iterable[Caller]], names: Collection[str]) -> dict[str, tuple[Caller, ...]]:
    """`calls` has those of each program. A path may begin with a variable, or with a folder of the deployment."""
    by_base = defaultdict(list)
    for name in names:
        by_base[posixpath.basename(name)].append(name)
    found: dict[str, dict[Caller, None]] = defaultdict(dict)
    for program, callers in sorted(calls.items()):
        for caller in callers:
            ranked = sorted(
                (_fit(name, program, caller.file), name) for name in by_base[posixpath.basename(caller.file)]
            )
            if ranked and (len(ranked) == 1 or ranked[-1][0] > ranked[-2][0]):
                found[ranked[-1][1]][caller] = None
    return {name: tuple(callers) for name, callers in found.items()}


def _fit(name: str, program: str, spelled: str) -> tuple[bool, int, int]:
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(program), spelled))
    parts = name.split("/")
    return name == beside, _shared(parts[::-1], spelled.split("/")[::-1]), _shared(parts, program.split("/"))


def _shared(one: list[str], other: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
