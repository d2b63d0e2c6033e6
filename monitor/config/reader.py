"""Reads a TOML table into a msgspec struct, with errors that name the file, the key and a way out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from monitor.model.errors import UsageError, suggestion

T = TypeVar("T", bound=Struct)
Table = dict[str, Any]

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_EXPECTED = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    dict[str, str]: "a table",
    Table: "a table; write [{key}]",
    list[Table]: "a list of tables; write [[{key}]]",
}


def read_table(table: Mapping[str, Any], into: type[T], place: str) -> T:
    """A field of the type `Annotated[T, parse]` gets what `parse` makes of the value. It may raise ValueError."""
    check_keys(table, place, into)
    return read_own_keys(table, into, place)


def check_keys(table: Mapping[str, Any], place: str, *structs: type[Struct]) -> None:
    known = [key for struct in structs for key in struct.__struct_encode_fields__]
    for key in table:
        if key not in known:
            raise UsageError(f'{place}: unknown key "{key}"; {suggestion(key, known)}')


def read_own_keys(table: Mapping[str, Any], into: type[T], place: str) -> T:
    """Reads only this struct's keys, for a table whose keys belong to several structs."""
    values = {}
    for field in msgspec.structs.fields(into):
        key = field.encode_name
        try:
            if key in table:
                values[field.name] = _read_value(table[key], field.type, key, place)
            if field.required and values.get(field.name, "") == "":
                raise ValueError("is required")
        except ValueError as error:
            raise UsageError(f"{place}: {key}: {error}") from None
    try:
        return into(**values)
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from None


def with_places(tables: list[Table], place: str) -> list[tuple[Table, str]]:
    """Pairs each of the tables under one `[[key]]` with the place that errors give for it."""
    return [(one, f'{place} "{one["name"]}"' if "name" in one else f"{place} {at}") for at, one in enumerate(tables, 1)]


def as_type(value: Any, type: Any, key: str = "") -> Any:
    try:
        return msgspec.convert(value, type)
    except msgspec.ValidationError as error:
        raise ValueError(f"must be {_EXPECTED[type].format(key=key)}" if type in _EXPECTED else error) from None


def _read_value(value: Any, type: Any, key: str, place: str) -> Any:
    if get_origin(type) is Annotated and callable(parse := get_args(type)[-1]):
        return parse(_expanded(value))
    for one in (type, *(get_args(type) if None.__class__ in get_args(type) else ())):
        if isinstance(one, msgspec.StructMeta):
            return read_table(as_type(value, Table, key), one, f"{place}: [{key}]")  # type: ignore[arg-type]
    if type == dict[str, str]:
        return dict(_flatten(_expanded(as_type(value, Table, key)), key))
    # A table that is handed on whole has its variables expanded when it is read in its turn.
    return as_type(value if type in (Table, list[Table], object) else _expanded(value), type, key)


def _expanded(value: Any) -> Any:
    """Replaces `${NAME}` from the environment; `$${NAME}` stays as `${NAME}`."""

    def replace(match: re.Match[str]) -> str:
        if not match[1] and match[2] not in os.environ:
            raise ValueError(f"the environment variable {match[2]} is not set")
        return match[0][1:] if match[1] else os.environ[match[2]]

    if isinstance(value, str):
        if "\0" in value:
            raise ValueError("holds a NUL character")
        return _VARIABLE.sub(replace, value)
    if isinstance(value, dict):
        return {name: _expanded(item) for name, item in value.items()}
    return [_expanded(item) for item in value] if isinstance(value, list) else value


def _flatten(table: Mapping[str, Any], name: str, prefix: str = "") -> Iterable[tuple[str, str]]:
    """TOML nests dotted keys, which are joined again here."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, name, f"{prefix}{key}.")
        elif isinstance(value, list):
            raise ValueError(f'"{prefix}{key}" must name one {name.removesuffix("s")} or value, and not a list')
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else str(value)
