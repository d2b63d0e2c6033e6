"""Keeps the definitions of routines, triggers and materialized views, for the scripts that use them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from collectors.model.names import same_table
from collectors.sql.dialects import Dialect
from collectors.sql.text.comments import LEADING
from collectors.sql.text.routines import definitions_among

_FLAGS = re.IGNORECASE | re.DOTALL
_NAME = r"[^\s(;,]+"
_KINDS = {"PROCEDURE": "routine", "PROC": "routine", "FUNCTION": "routine", "TASK": "routine", "TRIGGER": "trigger"}
_MAY_CHANGE = re.compile(rf"{LEADING}(?:create|define|alter|drop)\b", _FLAGS)
_ONLY_ALTERS = re.compile(rf"{LEADING}alter\b(?!.*\b(?:as|begin)\b)", _FLAGS)
_VIEW = re.compile(
    rf"{LEADING}create\s+(?:or\s+replace\s+)?materialized\s+view\s+(?:if\s+not\s+exists\s+)?({_NAME})", _FLAGS
)
_RENAME = re.compile(
    rf"{LEADING}alter\s+(?:materialized\s+view|table)\s+(?:if\s+exists\s+)?({_NAME})\s+rename\s+to\s+({_NAME})", _FLAGS
)
_DROP = re.compile(
    rf"{LEADING}drop\s+(?P<kind>procedure|proc|function|task|trigger|materialized\s+view|table)\s+(?:if\s+exists\s+)?"
    rf"(?P<name>{_NAME})(?:\s+on\s+(?P<on>{_NAME}))?",
    _FLAGS,
)
_ON = re.compile(rf"\bon\s+({_NAME})", _FLAGS)
_WORD = re.compile(r"[\w$]+")
# Only a statement with one of these words can fire a trigger, or refresh a view.
_VERBS = {"trigger": {"insert", "update", "delete", "merge", "copy", "replace"}, "view": {"refresh"}}
_MOST_CHARACTERS = 500_000

Key = tuple[str, str, str]


class Stored(Struct, frozen=True):
    kind: Literal["routine", "trigger", "view"]
    # Each name is its last two parts, in lower case. `table` is the one that a trigger is on.
    name: str
    table: str = ""
    # This is empty once it is dropped.
    text: str = ""

    @property
    def key(self) -> Key:
        return self.kind, self.name, self.table

    @property
    def handle(self) -> str:
        """A script that uses it has this word."""
        return (self.table or self.name).rpartition(".")[2]


class Library:
    """Of two definitions with one key, the later counts."""

    def __init__(self, definitions: Iterable[Stored] = ()) -> None:
        self._by_handle: dict[str, dict[Key, Stored]] = defaultdict(dict)
        self.add(definitions)

    def add(self, definitions: Iterable[Stored]) -> None:
        for one in definitions:
            self._by_handle[one.handle][one.key] = one

    def copy(self) -> Library:
        return Library(one for each in self._by_handle.values() for one in each.values())

    def needed_by(self, text: str, *, triggers: bool) -> tuple[str, ...]:
        """Gives the definitions that a script may use. Each comes after those that it uses itself."""
        if not self._by_handle:
            return ()
        needed: list[str] = []
        seen: set[Key] = set()

        def visit(text: str, depth: int) -> None:
            words = words_of(text)
            for handle in sorted(words & self._by_handle.keys()):
                for key, one in sorted(self._by_handle[handle].items()):
                    is_used = one.kind == "routine" or not words.isdisjoint(_VERBS[one.kind])
                    if key not in seen and one.text and is_used and (triggers or one.kind != "trigger"):
                        seen.add(key)
                        if depth < 20:
                            visit(one.text, depth + 1)
                        needed.append(one.text)

        visit(text, 0)
        return tuple(needed) if sum(map(len, needed)) <= _MOST_CHARACTERS else ()

    def changes_by(
        self, text: str, dialect: Dialect, slices: Sequence[tuple[int, int]], *, drops: bool
    ) -> list[Stored]:
        """Gives what a script defines, and with `drops` what it drops."""
        if not any(_MAY_CHANGE.match(text, start) for start, _ in slices):
            return []
        defined = {one.statements[0]: one for one in definitions_among(text, dialect, slices)}
        inside = {at for one in defined.values() for at in one.statements}
        changes: list[Stored] = []
        for at, (start, end) in enumerate(slices):
            if (found := defined.get(at)) and found.kind in _KINDS:
                whole = text[start : slices[found.statements[-1]][1]]
                on = _ON.search(whole) if found.kind == "TRIGGER" else None
                if not _ONLY_ALTERS.match(whole):
                    changes.append(
                        Stored("trigger" if on else "routine", _short(found.name), _short(on[1] if on else ""), whole)
                    )
            elif at not in inside:
                changes += self._of_views_and_drops(text[start:end], changes, drops)
        return changes

    def _of_views_and_drops(self, statement: str, so_far: list[Stored], drops: bool) -> Iterator[Stored]:
        if view := _VIEW.match(statement):
            yield Stored("view", _short(view[1]), text=statement)
        elif renamed := _RENAME.match(statement):
            for one in self._named("view", _short(renamed[1]), so_far):
                name = ".".join((*one.name.split(".")[:-1], _short(renamed[2]).rpartition(".")[2]))
                yield from (replace(one, text=""), Stored("view", name, text=f"{one.text}\n;{statement}"))
        elif drops and (dropped := _DROP.match(statement)):
            word, name = dropped["kind"].upper(), _short(dropped["name"])
            if word == "TRIGGER":
                triggers = self._named("trigger", _short(dropped["on"] or ""), so_far)
                gone = [one for one in triggers if same_table(one.name, name)]
            else:
                gone = self._named("trigger" if word == "TABLE" else _KINDS.get(word, "view"), name, so_far)
            yield from (replace(one, text="") for one in gone)

    def _named(self, kind: str, name: str, so_far: list[Stored]) -> list[Stored]:
        """A trigger is found by its table, and every trigger by an empty name."""
        handles = [name.rpartition(".")[2]] if name else list(self._by_handle)
        known = {key: one for handle in handles for key, one in self._by_handle.get(handle, {}).items()}
        known |= {one.key: one for one in so_far}
        return [
            one
            for one in known.values()
            if one.kind == kind and one.text and (not name or same_table(one.table or one.name, name))
        ]


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _short(spelled: str) -> str:
    return ".".join(re.sub(r'[`"\[\]]', "", spelled).lower().split(".")[-2:])
