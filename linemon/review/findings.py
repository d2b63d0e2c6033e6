"""What a review finds. Its JSON has these names."""

from msgspec import Struct


class Edge(Struct, order=True):
    upstream: str
    table: str
    file: str
    line: int


class Break(Struct):
    name: str
    how: str
    file: str
    line: int
    used_by: list[str]
    # These lie further down, behind the tables that use it.
    downstream: list[str]
    owners: list[str]
    readers: list[str]
    exposures: list[str]


class Unknown(Struct, order=True):
    name: str
    kind: str
    file: str
    line: int


class BlindSpot(Struct, order=True):
    file: str
    line: int
    why: str


class Review(Struct):
    base: str
    added: list[Edge]
    removed: list[Edge]
    breaks: list[Break]
    unknown: list[Unknown]
    blind_spots: list[BlindSpot]

    @property
    def fails(self) -> bool:
        return bool(self.breaks or self.unknown)
