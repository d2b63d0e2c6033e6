"""The true lineage of the simulator's queries, worked out without the SQL engine that it helps to test."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from collectors.model.facts import Column

_SHAPE = re.compile(r"SELECT\s(?P<items>.+?)\s(?P<rows>FROM\s.+?)(?:\s(?:GROUP BY|ORDER BY|LIMIT)\s.+)?", re.S)
_TABLE = re.compile(r"(?:FROM|JOIN) ([\w.]+) (\w+)")
_COLUMN = re.compile(r"\b(\w+)\.`?(\w+)")
_LAST_WORD = re.compile(r"(\w+)`?\s*$")


@dataclass(frozen=True)
class Flow:
    """What a query reads, and where each column of its result comes from."""

    inputs: frozenset[str] = frozenset()
    columns: Mapping[str, frozenset[Column]] = field(default_factory=dict)
    # The columns that join or filter.
    indirect: frozenset[Column] = frozenset()

    def through(self, inner: Mapping[str, Flow]) -> Flow:
        """This flow with the named inputs, such as views, replaced by what lies behind them."""
        behind = {name: inner[name].through(inner) for name in self.inputs if name in inner}

        def traced(columns: Iterable[Column]) -> frozenset[Column]:
            return frozenset(
                source
                for table, column in columns
                for source in (behind[table].columns.get(column, ()) if table in behind else [(table, column)])
            )

        return Flow(
            self.inputs.difference(behind).union(*(flow.inputs for flow in behind.values())),
            {name: traced(sources) for name, sources in self.columns.items()},
            traced(self.indirect).union(*(flow.indirect for flow in behind.values())),
        )


def flow_of(query: str) -> Flow:
    """Read one flat SELECT, in upper-case keywords, where every table has an alias that its columns use."""
    shape = _SHAPE.fullmatch(query)
    tables = {alias: table for table, alias in _TABLE.findall(query)}
    if not shape or not tables or query.count("SELECT") > 1:
        raise ValueError(f"a simulated query must be one flat SELECT from tables with aliases: {query}")

    def columns_in(text: str) -> frozenset[Column]:
        return frozenset((tables[alias], name) for alias, name in _COLUMN.findall(text) if alias in tables)

    return Flow(
        frozenset(tables.values()),
        {_name_of(item): columns_in(item) for item in _split_items(shape["items"])},
        columns_in(shape["rows"]),
    )


def _name_of(item: str) -> str:
    name = _LAST_WORD.search(item)
    if not name:
        raise ValueError(f"a simulated query must name each of its columns: {item.strip()}")
    return name[1]


def _split_items(select_list: str) -> list[str]:
    items: list[str] = []
    for piece in select_list.split(","):
        if items and items[-1].count("(") > items[-1].count(")"):
            items[-1] += f",{piece}"
        else:
            items.append(piece)
    return items
