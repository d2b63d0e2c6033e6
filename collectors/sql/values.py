"""Works out strings and names that a script builds at run time, with holes for what is unknown."""

from __future__ import annotations

import re

from collectors.model.facts import NO_PARTITIONS, Partitions
from collectors.model.names import NULL_PARTITION_VALUE
from collectors.sql.problems import MAX_STATEMENT_CHARACTERS, too_large
from collectors.sql.state import ScriptState
from collectors.sql.text.placeholders import HOLE
from collectors.sql.tokens import STRING, Part, TokenCursor, read_name

_FORMAT_FIELD = re.compile(r"%(?:(\d+)\$)?([%sILdtT])")
_QUOTING = frozenset({"QUOTE_IDENT", "TO_VARCHAR"})

# This maps each key of a PARTITION clause to its value, which is None for a dynamic key.
PartitionSpec = dict[str, str | None]


def evaluate(state: ScriptState, cursor: TokenCursor) -> str:
    return _bounded([_term(state, term) for term in cursor.split("||")])


def _bounded(pieces: list[str]) -> str:
    if sum(map(len, pieces)) > MAX_STATEMENT_CHARACTERS:
        raise too_large("string", MAX_STATEMENT_CHARACTERS)
    return "".join(pieces)


def _term(state: ScriptState, cursor: TokenCursor) -> str:
    cursor = cursor.until("::")
    if not cursor:
        return HOLE
    if set(cursor.words) == {STRING}:
        return "".join(token.text for token in cursor.tokens)
    if cursor.peek() == "(":
        inner = cursor.group()
        return HOLE if cursor else evaluate(state, inner)
    if cursor.peek(1) == "(":
        function = cursor.next()
        arguments = [evaluate(state, argument) for argument in cursor.group().split()]
        return HOLE if cursor or not arguments else _call(function, arguments)
    cursor.take_any(("$", ":", "@"))
    if len(cursor.words) - cursor.at != 1:
        return HOLE
    text = cursor.tokens[-1].text
    return text if text.isdigit() and not cursor.at else state.variable(text.lstrip("$"))


def _call(function: str, arguments: list[str]) -> str:
    if function == "CONCAT":
        return _bounded(arguments)
    if function in _QUOTING and len(arguments) == 1:
        return arguments[0]
    if function == "QUOTE_LITERAL":
        return "''"
    if function != "FORMAT":
        return HOLE
    remaining = iter(arguments[1:])

    def field(match: re.Match[str]) -> str:
        if match[2] == "%":
            return "%"
        value = next(iter(arguments[int(match[1]) :]), HOLE) if match[1] else next(remaining, HOLE)
        return "'" + value.replace("'", "''") + "'" if match[2] in "LT" else value

    return _FORMAT_FIELD.sub(field, arguments[0])


def identifier(state: ScriptState, cursor: TokenCursor) -> list[Part]:
    """The name inside `IDENTIFIER(...)`."""
    return read_name(evaluate(state, cursor).strip())[0] or [(HOLE, False)]


def read_parts(state: ScriptState, cursor: TokenCursor) -> list[Part]:
    if cursor.peek() == "IDENTIFIER" and cursor.peek(1) == "(":
        cursor.next()
        return identifier(state, cursor.group())
    if cursor.peek() == STRING:
        return read_name(cursor.string())[0] or [(HOLE, False)]
    return cursor.name()


def read_table(state: ScriptState, cursor: TokenCursor) -> str:
    return state.table(read_parts(state, cursor))


def read_columns(state: ScriptState, cursor: TokenCursor) -> list[str]:
    """A list of names in brackets."""
    return [state.fold(*item.name()[-1]) for item in cursor.group().split()]


def read_partition(state: ScriptState, cursor: TokenCursor) -> PartitionSpec:
    """A PARTITION clause, if one comes next."""
    spec: PartitionSpec = {}
    if cursor.peek(1) == "(" and cursor.take("PARTITION"):
        for item in cursor.group().split():
            key = item.name()[-1][0].lower()
            spec[key] = _partition_value(item) if item.next() else None
    return spec


def _partition_value(cursor: TokenCursor) -> str:
    if cursor.peek(1) == STRING:
        cursor.take_any(("DATE", "TIMESTAMP"))
    text = cursor.text()
    if cursor.words[cursor.at :] == [STRING]:
        return cursor.string()
    if text.upper() == "NULL":
        return NULL_PARTITION_VALUE
    plain = re.fullmatch(r"(?i)(-?\d+(?:\.\d+)?)(?:[LSY]|BD)?|(true|false)", text)
    return (plain[1] or plain[2].lower()) if plain else HOLE


def partitions(*specs: PartitionSpec) -> Partitions:
    known = [
        tuple((key, value) for key, value in spec.items() if value is not None and HOLE not in value) for spec in specs
    ]
    dynamic = tuple(key for spec in specs for key, value in spec.items() if value is None and HOLE not in key)
    if dynamic:
        return Partitions(dynamic_keys=dynamic, fixed=known[0])
    named = tuple(values for values, spec in zip(known, specs, strict=True) if spec and len(values) == len(spec))
    return Partitions(named=named) if named else NO_PARTITIONS
