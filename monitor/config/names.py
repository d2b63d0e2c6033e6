"""Reads what the config says of identity: `[[same]]` and `[[separate]]`."""

from itertools import combinations

from msgspec import Struct

from monitor.config.reader import Table, read_table, with_places
from monitor.config.values import Strings
from monitor.model.addresses import address_of
from monitor.model.errors import UsageError
from monitor.model.naming import NameRules, Scope


class _Group(Struct):
    names: Strings


def read_name_rules(same: list[Table], separate: list[Table], scratch: tuple[str, ...], place: str) -> NameRules:
    apart = {pair for names, _ in _groups(separate, f"{place}: separate") for pair in combinations(sorted(names), 2)}
    aliases: dict[str, str] = {}
    for (first, *others), at in _groups(same, f"{place}: same"):
        if clash := apart.intersection(combinations(sorted((first, *others)), 2)):
            raise UsageError(f"{at}: names: {' and '.join(min(clash))} are also in one [[separate]]")
        if twice := {first, *others} & {*aliases, *aliases.values()}:
            raise UsageError(f"{at}: names: {min(twice)} is also in another [[same]]; make the two lists one")
        aliases |= dict.fromkeys(others, first)
    return NameRules(aliases, frozenset(apart), scratch)


def _groups(tables: list[Table], place: str) -> list[tuple[list[str], str]]:
    found = []
    for table, at in with_places(tables, place):
        spelled = read_table(table, _Group, at).names
        names = list(dict.fromkeys(address_of(name) or Scope().name(name) for name in spelled))
        if len(names) < 2:
            raise UsageError(f"{at}: names: needs at least two different names")
        if len({bool(address_of(name)) for name in spelled}) > 1:
            raise UsageError(f"{at}: names: mixes the addresses of servers with the names of datasets")
        found.append((names, at))
    return found
