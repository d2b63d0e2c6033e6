"""Fits a list's columns to the width of the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

GUTTER = 2
_AMPLE = 60


class Column(NamedTuple):
    title: str
    # How narrow it may be cut. 0: not at all.
    least: int = 0
    right: bool = False
    # Left out, from the right, where the terminal is narrow.
    optional: bool = False
    # Names and paths differ at their ends, so they lose their middle.
    keep_end: bool = False


def fit(columns: Sequence[Column], wanted: Sequence[int], room: int) -> list[int]:
    """Gives each column's width, which is 0 for one that is left out."""
    widths = list(wanted)
    least = [min(column.least or width, width) for column, width in zip(columns, wanted, strict=True)]

    def excess(sizes: Sequence[int]) -> int:
        return sum(size + GUTTER for size in sizes if size) - GUTTER - room

    # An optional column is not worth cutting a needed one, unless that is very long.
    kept = [
        cut if column.optional else max(cut, min(width, _AMPLE))
        for column, cut, width in zip(columns, least, wanted, strict=True)
    ]
    for index in reversed(range(len(columns))):
        if columns[index].optional and excess(kept) > 0:
            widths[index] = least[index] = kept[index] = 0
    for floors in (kept, least):
        for _ in range(excess(widths)):
            loose = [index for index, width in enumerate(widths) if width > floors[index]]
            if not loose:
                break
            widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def lay_out(cells: Sequence[Content], columns: Sequence[Column], widths: Sequence[int]) -> Content:
    sized = (_sized(*each) for each in zip(cells, columns, widths, strict=True) if each[2])
    return Content(" " * GUTTER).join(sized)


def _sized(cell: Content, column: Column, width: int) -> Content:
    if cell.cell_length > width:
        end = cell[len(cell) - width // 3 :] if column.keep_end and len(cell) > width // 3 > 0 else Content()
        cell = cell.truncate(width - end.cell_length, ellipsis=True) + end
    spare = max(width - cell.cell_length, 0)
    return cell.pad_left(spare) if column.right else cell.pad_right(spare)
