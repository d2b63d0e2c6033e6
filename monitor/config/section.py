"""Typed access to one table of a TOML file, with errors that name the file, the key and a way out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from collectors.model.times import parse_duration
from monitor.model.errors import UsageError

T = TypeVar("T")

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a table",
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    ordered = sorted(choices)
    close = get_close_matches(word.lower(), ordered, n=1)
    return f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(ordered)}"


def anchor_path(written: str, folder: Path) -> Path:
    """A `~name` that names no user stays as it is, where pathlib would raise."""
    return folder / os.path.expanduser(written)  # noqa: PTH111


class Section:
    def __init__(self, values: Mapping[str, Any], place: str) -> None:
        self._values = values
        self.place = place

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def error(self, key: str, problem: str) -> UsageError:
        return UsageError(f"{self.place}: {key}: {problem}")

    def allow(self, *keys: str) -> None:
        for key in self._values:
            if key not in keys:
                raise UsageError(f'{self.place}: unknown key "{key}"; {suggestion(key, keys)}')

    def get(self, key: str, default: T) -> T:
        """The value, which must be of the default's type."""
        value = self._expand(key, self._values.get(key, default))
        try:
            return msgspec.convert(value, type(default))
        except msgspec.ValidationError:
            raise self.error(key, f"must be {_TYPE_NAMES[type(default)]}") from None

    def required(self, key: str) -> str:
        if value := self.get(key, ""):
            return value
        raise self.error(key, "is required")

    def duration(self, key: str, default: int, least: int = 0) -> int:
        if key not in self:
            return default
        try:
            value = parse_duration(str(self._expand(key, self._values[key])))
        except ValueError as error:
            raise self.error(key, str(error)) from None
        if value < least:
            raise self.error(key, "is too short")
        return value

    def strings(self, key: str) -> tuple[str, ...]:
        """A list of strings, or one string."""
        value = self._expand(key, self._values.get(key, []))
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise self.error(key, 'must be a list of strings, like ["ods.*"]')
        return tuple(items)

    def mapping(self, key: str) -> dict[str, str]:
        """A table of plain values. TOML nests dotted keys, which are joined again here."""
        return dict(_flatten(self.get(key, dict[str, Any]())))

    def section(self, key: str) -> Section:
        value = self._values.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, f"must be a table; write [{key}]")
        return Section(value, f"{self.place}: [{key}]")

    def sections(self, key: str) -> list[Section]:
        items = self._values.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.error(key, f"must be a list of tables; write [[{key}]]")
        return [
            Section(
                item,
                f'{self.place}: {key} "{item["name"]}"' if "name" in item else f"{self.place}: {key} {at}",
            )
            for at, item in enumerate(items, 1)
        ]

    def convert(self, keys: Iterable[str], into: type[T]) -> T:
        values = {key: self._expand(key, self._values[key]) for key in keys if key in self}
        try:
            return msgspec.convert(values, into)
        except msgspec.ValidationError as error:
            raise UsageError(f"{self.place}: {str(error).replace('$.', '')}") from None

    def _expand(self, key: str, value: Any) -> Any:
        """Replace `${NAME}` from the environment; `$${NAME}` stays as `${NAME}`."""

        def replace(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if match[2] not in os.environ:
                raise self.error(key, f"the environment variable {match[2]} is not set")
            return os.environ[match[2]]

        if isinstance(value, str):
            if "\0" in value:
                raise self.error(key, "holds a NUL character")
            return _VARIABLE.sub(replace, value)
        if isinstance(value, list):
            return [self._expand(key, item) for item in value]
        if isinstance(value, dict):
            return {name: self._expand(key, item) for name, item in value.items()}
        return value


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else str(value)
