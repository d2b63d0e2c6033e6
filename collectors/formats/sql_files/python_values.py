"""Folds the string operations that Python jobs build their SQL with."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from collectors.formats.sql_files.embedded import Text, Variants, either, has_holes, hole, joined


@dataclass(frozen=True)
class Frame:
    """A DataFrame with the columns of this query."""

    query: Text


# A tuple is a string's variants, and None is unknown.
Value: TypeAlias = "Variants | list[Value] | dict[str, Value] | Frame | None"

_PERCENT = re.compile(r"%%|%(?:\((?P<name>\w+)\))?[-+0#]*\d*(?:\.\d+)?[sdifr]")
_BRACES = re.compile(r"\{\{|\}\}|\{(?P<name>[\w.\[\]]*)(?P<style>[!:][^{}]*)?\}")
_DOLLAR = re.compile(r"\$\$|\$\{?(?P<name>(?<=\{)\w+(?=\})|(?<!\{)\w+)(?:(?<=\w)\})?")
_PARAMETER = re.compile(r"(?<![\w'%])%(?:\((\w+)\))?s\b")


def constant(value: Value) -> str | None:
    """The string, if all of it is known."""
    if isinstance(value, tuple) and len(value) == 1 and not has_holes(value[0].text):
        return value[0].text
    return None


def as_text(value: Value, name: str) -> Variants:
    return value if isinstance(value, tuple) else hole(name)


def merged(values: Sequence[Value]) -> Value:
    """What a variable holds after branches that left these values in it."""
    if all(value == values[0] for value in values):
        return values[0]
    if lists := [value for value in values if isinstance(value, list)]:
        longest = max(lists, key=len)
        return longest if all(items == longest[: len(items)] for items in lists) else None
    return either(value if isinstance(value, tuple) else None for value in values)


def with_percent(template: Variants, operand: Value) -> Variants:
    named = operand if isinstance(operand, dict) else {}
    return _filled(template, _PERCENT, operand if isinstance(operand, list) else [operand], named)


def with_parameters(text: Text) -> Text:
    """A driver's `%s` and `%(name)s` become holes."""
    return Text(_PARAMETER.sub(lambda match: hole(match[1] or "parameter")[0].text, text.text), text.line)


def string_method(text: Variants, method: str, given: list[Value], named: Mapping[str, Value]) -> Value:
    first = given[0] if given else None
    if method == "format":
        return _filled(text, _BRACES, given, named)
    if method == "format_map":
        return _filled(text, _BRACES, [], first if isinstance(first, dict) else {})
    if method in ("substitute", "safe_substitute"):
        return _filled(text, _DOLLAR, [], {**(first if isinstance(first, dict) else {}), **named})
    if method == "join" and isinstance(first, list):
        return joined([piece for item in first for piece in (text, as_text(item, "item"))][1:])
    if method == "replace" and len(given) == 2 and (old := constant(first)):
        new = as_text(given[1], old)
        return _each(text, lambda one: [piece for part in _cut(one, old) for piece in (new, part)][1:])
    if method in ("strip", "lstrip", "rstrip"):
        return tuple(_stripped(one, method, constant(first)) for one in text)
    if method in ("lower", "upper"):
        return tuple(Text(getattr(one.text, method)(), one.line) for one in text)
    if method == "split" and len(text) == 1 and (separator := constant(first)):
        # A script that is split to be run piece by piece is better read whole.
        return [text] if separator == ";" else [*_cut(text[0], separator)] if constant(text) else None
    return text if method in ("render", "bindparams", "encode") else None


def _each(text: Variants, pieces: Callable[[Text], list[Variants]]) -> Variants:
    return either(joined(pieces(one)) for one in text) or hole("text")


def _cut(text: Text, separator: str) -> list[Variants]:
    return [(Text(part, text.line),) for part in text.text.split(separator)]


def _stripped(text: Text, method: str, characters: str | None) -> Text:
    removed = 0 if method == "rstrip" else len(text.text) - len(text.text.lstrip(characters))
    return Text(getattr(text.text, method)(characters), text.line and text.line + text.text.count("\n", 0, removed))


def _filled(
    template: Variants, fields: re.Pattern[str], given: Sequence[Value], named: Mapping[str, Value]
) -> Variants:
    def pieces(one: Text) -> list[Variants]:
        found: list[Variants] = []
        positions, end = count(), 0
        for match in fields.finditer(one.text):
            name = match["name"] or ""
            if fields is _BRACES and one.text.endswith("$", 0, match.start()) and name and name not in named:
                continue  # a hole, not a field
            found.append((Text(one.text[end : match.start()], one.line),))
            end = match.end()
            if match[0] in ("%%", "{{", "}}", "$$"):
                found.append((Text(match[0][0]),))
            elif name and not name.isdecimal():
                found.append(_styled(named.get(name), name, match))
            else:
                at = int(name) if name else next(positions)
                found.append(_styled(given[at] if at < len(given) else None, f"value_{at}", match))
        return [*found, (Text(one.text[end:], one.line),)]

    return _each(template, pieces)


def _styled(value: Value, name: str, field: re.Match[str]) -> Variants:
    if isinstance(value, Frame):
        return (Text(f"({value.query.text}\n)"),)
    style = field.groupdict().get("style") or (field[0].rpartition(")")[2] if field[0][0] == "%" else "")
    return styled(value, name, style.lstrip("%!:"))


def styled(value: Value, name: str, style: str) -> Variants:
    """A value under a conversion such as `r`, or a format such as `02d`, whose result is not worked out."""
    if style == "r":
        return joined([(Text("'"),), as_text(value, name), (Text("'"),)])
    return as_text(value if style in ("", "s", "d") else None, name)
