"""Masks what a decoder made of a record: any name, path or value may have been copied from a secret."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from collectors.model.facts import Failure, Inventory, Lineage, Observation, Partition, Partitions, Read, Sql
from collectors.secrets.spans import may_hold_secret, secret_spans
from collectors.secrets.text import MASK, mask, mask_named

FactT = TypeVar("FactT", bound=Observation | Failure | Inventory)

_STAND_IN = "StandInForTheValue"
_encode = msgspec.json.Encoder().encode


def mask_fact(fact: FactT) -> FactT:
    """May change `fact`. Raises UnicodeEncodeError if it holds half a character."""
    if isinstance(fact, Observation):
        # Going through every name is slow, so one look at all of them together comes first.
        raw, sql = mask(fact.raw), fact.sql
        fact.raw, fact.sql = "", None
        masked: FactT = _masked(fact) if secret_spans(_encode(fact).decode().lower()) else fact
        assert isinstance(masked, Observation)
        masked.raw, masked.sql = raw, sql and _masked_sql(sql)
    elif isinstance(fact, Inventory) and fact.partitions:
        # The names of a struct's own fields look like secrets', and a table may have very many partitions.
        partitions, fact.partitions = fact.partitions, ()
        if may_hold_secret(_encode([pairs for pairs, _ in partitions]).decode()):
            partitions = tuple((_partition(_masked(pairs)), held) for pairs, held in partitions)
        masked = replace(mask_fact(fact), partitions=partitions)
    else:
        masked = _masked(fact) if may_hold_secret(_encode(fact).decode()) else fact
    return masked


def mask_variables(variables: Iterable[tuple[str, str]], sql: str) -> tuple[tuple[str, str], ...]:
    """A variable is a secret by its name, by its value, or by where `sql` uses it."""
    may_be_used = may_hold_secret(sql)
    return tuple(
        (name, MASK if may_be_used and _is_used_as_secret(name, sql) else mask_named(name, value))
        for name, value in variables
    )


def _is_used_as_secret(name: str, sql: str) -> bool:
    word = re.escape(name.rpartition(":")[2])
    uses = rf"[$&]\{{(?:\w+:)?{word}\}}|\{{\{{[^{{}}]{{0,40}}\b{word}\b[^{{}}]{{0,40}}\}}\}}|[$&]{word}\b"
    filled, count = re.subn(uses, _STAND_IN, sql)
    return count > 0 and mask(filled).count(_STAND_IN) < count


def _masked_sql(sql: Sql) -> Sql:
    variables = mask_variables(sql.variables, sql.text) if sql.variables else ()
    sql = replace(sql, text=mask(sql.text), variables=variables)
    names = {"session": sql.session, "default_catalog": sql.default_catalog, "default_schema": sql.default_schema}
    return replace(sql, **_masked(names)) if may_hold_secret(" ".join(names.values())) else sql


def _masked(value: Any) -> Any:
    if type(value) is str:
        return mask(value)
    if isinstance(value, tuple):
        return tuple(map(_masked, value))
    if isinstance(value, dict):
        return {mask(name): item and mask_named(name, item) for name, item in value.items()}
    if isinstance(value, Sql):
        return _masked_sql(value)
    if isinstance(value, Struct):
        return _with_partitions_masked(replace(value, **{name: _masked(item) for name, item in asdict(value).items()}))
    return value


def _with_partitions_masked(part: Struct) -> Struct:
    """Masks partition values whose key is a secret's name. Other pairs of strings are not a name and its value."""
    match part:
        case Partitions():
            return replace(part, named=tuple(map(_partition, part.named)), fixed=_partition(part.fixed))
        case Read():
            return replace(part, partitions=tuple(map(_partition, part.partitions)))
        case Lineage():
            return replace(part, inputs=tuple(sorted(set(part.inputs))))
    return part


def _partition(pairs: Partition) -> Partition:
    return tuple((key, mask_named(key, value)) for key, value in pairs)
