"""What the resolver knows of a table or a query: its columns, and where their values come from."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct, field

from collectors.model.facts import Column
from collectors.sql.model import Schemas

Sources = frozenset[Column]

# Among a column's sources, this means that some of them are not known.
SOMETHING: Column = ("", "")
UNKNOWN: Sources = frozenset({SOMETHING})
CONSTANT: Sources = frozenset()


class OutputColumn(Struct, frozen=True):
    # The name is empty if the select item has none of its own.
    name: str
    sources: Sources


class OtherColumns(Struct, frozen=True):
    """Any number of columns whose names have not been looked up, or cannot be.

    They are a table's own or, with no table, all come from `sources`.
    """

    table: str = ""
    sources: Sources = UNKNOWN
    hidden: frozenset[str] = frozenset()
    # The fields of an array's elements that have an alias. A name without that alias is first a table's.
    yields: bool = False

    def origin(self, name: str) -> Sources:
        return frozenset({(self.table, name)}) if self.table else self.sources

    def without(self, names: Iterable[str]) -> OtherColumns:
        return OtherColumns(self.table, self.sources, self.hidden.union(names), self.yields)


Relation = list[OutputColumn | OtherColumns]


class Reads(Struct):
    """The tables that a query reads, and the columns that shape its rows."""

    inputs: set[str] = field(default_factory=set)
    indirect: set[Column] = field(default_factory=set)
    # It reads through these routines, whose definitions are not known.
    opaque: set[str] = field(default_factory=set)

    def add(self, other: Reads) -> None:
        self.inputs |= other.inputs
        self.indirect |= other.indirect
        self.opaque |= other.opaque


class Derived(Struct):
    """A CTE or a temporary table: reading it is reading what it was made from."""

    relation: Relation
    reads: Reads


def expand(relation: Relation, schemas: Schemas) -> Relation:
    """Spell out the columns of those tables whose schema is known."""
    expanded: Relation = []
    for item in relation:
        if isinstance(item, OtherColumns) and item.table and (names := schemas(item.table)):
            expanded += [OutputColumn(name, item.origin(name)) for name in names if name not in item.hidden]
        else:
            expanded.append(item)
    return expanded


def fields(relation: Relation) -> list[OutputColumn]:
    return [item for item in relation if isinstance(item, OutputColumn)]


def is_complete(relation: Relation) -> bool:
    return all(isinstance(item, OutputColumn) for item in relation)


def without(relation: Relation, names: set[str]) -> Relation:
    return [
        item.without(names) if isinstance(item, OtherColumns) else item
        for item in relation
        if isinstance(item, OtherColumns) or item.name not in names
    ]


def every_source(relation: Relation, schemas: Schemas) -> Sources:
    return CONSTANT.union(*(item.sources for item in expand(relation, schemas)))


def by_position(relation: Relation, width: int) -> list[Sources]:
    """The sources of each column of an expanded relation that is known to have `width` of them."""
    sources = [item.sources for item in relation]
    gaps = [at for at, item in enumerate(relation) if isinstance(item, OtherColumns)]
    if not gaps:
        return (sources + [UNKNOWN] * width)[:width]
    before, after = sources[: gaps[0]], sources[gaps[-1] + 1 :]
    middle = sources[gaps[0]] if len(gaps) == 1 else UNKNOWN
    return (before + [middle] * (width - len(before) - len(after)) + after)[:width]


def renamed(relation: Relation, names: list[str], schemas: Schemas) -> Relation:
    """Give the first columns new names, as `AS t (a, b)` does."""
    relation = expand(relation, schemas)
    if is_complete(relation[: len(names)]):
        return [*map(OutputColumn, names, by_position(relation, len(names))), *relation[len(names) :]]
    return list(map(OutputColumn, names, by_position(relation, len(names))))


def union(left: Relation, right: Relation, schemas: Schemas) -> Relation:
    """Unite by position, under the names of the left side."""
    if left == right:
        return left
    left, right = expand(left, schemas), expand(right, schemas)
    if is_complete(left):
        others = by_position(right, len(left))
        return [OutputColumn(own.name, own.sources | other) for own, other in zip(fields(left), others, strict=True)]
    # Only the columns before the first gap, and after the last, have a known position.
    gaps = [at for at, item in enumerate(left) if isinstance(item, OtherColumns)]
    before, after = fields(left[: gaps[0]]), fields(left[gaps[-1] + 1 :])
    others = by_position(right, max(len(right), len(before) + len(after) + 1))
    same_table = len(gaps) == 1 and len(left) == len(right) and left[gaps[0]] == right[gaps[0]]
    return [
        *(OutputColumn(own.name, own.sources | other) for own, other in zip(before, others, strict=False)),
        left[gaps[0]] if same_table else OtherColumns(),
        *(
            OutputColumn(own.name, own.sources | other)
            for own, other in zip(after, others[len(others) - len(after) :], strict=True)
        ),
    ]


def union_by_name(left: Relation, right: Relation, schemas: Schemas) -> Relation:
    sides = expand(left, schemas), expand(right, schemas)
    united: dict[str, Sources] = {}
    for side in sides:
        for column in fields(side):
            united[column.name] = united.get(column.name, CONSTANT) | column.sources
    open_sides = [side for side in sides if not is_complete(side)]
    for side in open_sides:
        for name in united.keys() - {column.name for column in fields(side)}:
            united[name] |= UNKNOWN
    return [*map(OutputColumn, united, united.values()), *([OtherColumns()] if open_sides else [])]
