"""What the hook finds out about a write."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import NamedTuple

log = logging.getLogger("linemon_hook")


class Dataset(NamedTuple):
    """A table, or with no `table`, a path."""

    table: str = ""
    location: str = ""
    # Only a table outside Spark's catalogs has a namespace.
    namespace: str = ""


class Column(NamedTuple):
    # Spark's expression id.
    id: int
    name: str
    # The sources are empty for a constant, and None if the plan does not show them.
    sources: frozenset[tuple[Dataset, str]] | None


@dataclass
class Flow:
    """What a query reads, and where its columns come from."""

    inputs: set[Dataset] = field(default_factory=set)
    columns: list[Column] = field(default_factory=list)
    # Columns that shape the rows through a join, filter or grouping.
    indirect: set[tuple[Dataset, str]] = field(default_factory=set)


@dataclass
class Change:
    """What one command did to one dataset."""

    target: Dataset
    # As linemon names it: insert, ctas, dataframe, load, merge, update, delete, view, rename or drop.
    kind: str = "insert"
    flow: Flow = field(default_factory=Flow)
    # The target's names for the query's columns. None: the query's own. Empty: they do not correspond.
    names: list[str] | None = None
    keys: list[str] = field(default_factory=list)
    fixed: dict[str, str] = field(default_factory=dict)
    partitions: list[dict[str, str]] = field(default_factory=list)
    partition_count: int | None = None
    renamed_from: Dataset | None = None
    # The command leaves the writing to another, which it runs and which is reported before it.
    delegates: bool = False
    # It writes nothing if the table is already there.
    optional: bool = False
    # Why a part of it is unknown.
    problem: str = ""

    @property
    def dynamic_keys(self) -> list[str]:
        return [key for key in self.keys if key not in self.fixed]


@dataclass
class Execution:
    run_id: str
    # Times are seconds since the epoch.
    started_at: float
    ended_at: float
    sql: str = ""
    error: str = ""
