"""What Hive's `Loading data` and `Loading partition` lines say about a write."""

from __future__ import annotations

import re

from msgspec import Struct

from collectors.model.facts import Lineage, Partition, Partitions, Write

MAX_PARTITIONS = 20_000

_LOADING_DATA = re.compile(r"Loading data to table (\S+)(?: partition \((.*)\))?(?: from (.*))?")
_NEXT_KEY = re.compile(r", (?=\w+=)")
_DYNAMIC = "null"


class Load(Struct, omit_defaults=True):
    """One move of files into a table."""

    table: str
    thread: str
    # The folder that the files come from.
    source: str = ""
    # Every partition key, with None for a value that comes from the data.
    spec: list[tuple[str, str | None]] = []
    # The dynamic partitions as they were logged, in order and without repeats.
    loaded: dict[str, Partition] = {}
    # There may be more partitions than those.
    incomplete: bool = False

    @classmethod
    def parse(cls, message: str, thread: str) -> Load | None:
        match = _LOADING_DATA.fullmatch(message.rstrip())
        if not match:
            return None
        pairs = (pair.partition("=") for pair in _NEXT_KEY.split(match[2])) if match[2] else ()
        spec = [(key, None if value == _DYNAMIC else value) for key, _, value in pairs]
        return cls(match[1].lower(), thread, match[3] or "", spec)

    @property
    def is_dynamic(self) -> bool:
        return any(value is None for _, value in self.spec)

    def mend_values(self, sql: str) -> None:
        """Values are logged without quotes, so only the SQL shows that `a, b=c` or `null` is a value."""
        for index in range(len(self.spec) - 1, 0, -1):
            (key, value), (next_key, next_value) = self.spec[index - 1 : index + 1]
            joined = f"{value}, {next_key}={next_value}"
            if f"'{joined}'" in sql or f'"{joined}"' in sql:
                self.spec[index - 1 : index + 1] = [(key, joined)]
        for index, (key, value) in enumerate(self.spec):
            quoted_null = rf"""\bpartition\s*\([^)]{{0,1000}}\b{re.escape(key)}`?\s*=\s*['"]null['"]"""
            if value is None and re.search(quoted_null, sql, re.IGNORECASE):
                self.spec[index] = (key, _DYNAMIC)

    def is_target_of(self, sql: str) -> bool:
        """A rough test, for when the thread does not say which statement is loading."""
        database, _, table = map(re.escape, self.table.rpartition("."))
        target = rf"\b(?:into|overwrite|table|update)\s+`?(?:{database}`?\.`?)?{table}\b"
        return re.search(target, sql, re.IGNORECASE) is not None

    def partition(self, logged: str) -> Partition | None:
        """Read `k=v, k2=v2` by this load's keys, as a value may hold a comma. None if it does not fit."""
        if not self.is_dynamic:
            return None
        pattern = ", ".join(
            f"{re.escape(key)}=({'.*?' if value is None else re.escape(value)})" for key, value in self.spec
        )
        match = re.fullmatch(pattern, logged, re.IGNORECASE)
        keys = (key.lower() for key, _ in self.spec)
        return tuple(zip(keys, match.groups(), strict=True)) if match else None

    def add(self, logged: str) -> None:
        partition = self.partition(logged)
        if partition is None or (len(self.loaded) >= MAX_PARTITIONS and logged not in self.loaded):
            self.incomplete = True
        else:
            self.loaded[logged] = partition


def writes_of(loads: list[Load], *, succeeded: bool) -> tuple[Write, ...]:
    """One write a table, as a multi-insert may load the same table several times."""
    tables = sorted({load.table for load in loads})
    return tuple(
        Write(Lineage(table), _partitions([load for load in loads if load.table == table], succeeded))
        for table in tables
    )


def _partitions(loads: list[Load], succeeded: bool) -> Partitions:
    named = {_fixed(load) for load in loads if load.spec and not load.is_dynamic}
    dynamic = [load for load in loads if load.is_dynamic]
    if not dynamic:
        return Partitions(named=tuple(sorted(named)))
    named.update(partition for load in dynamic for partition in load.loaded.values())
    keys = dict.fromkeys(key.lower() for load in dynamic for key, value in load.spec if value is None)
    fixed = tuple(pair for pair in _fixed(dynamic[0]) if all(pair in _fixed(load) for load in dynamic))
    all_named = succeeded and not any(load.incomplete for load in dynamic)
    return Partitions(tuple(sorted(named)), tuple(keys), fixed, len(named) if all_named else None)


def _fixed(load: Load) -> Partition:
    return tuple((key.lower(), value) for key, value in load.spec if value is not None)
