"""Databricks notebooks, which git holds as `.sql` and `.py` files whose cells are marked by comments."""

import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from collectors.formats.sql_files.embedded import Embedded
from collectors.formats.sql_files.python import sql_in_python
from collectors.formats.sql_files.python_calls import CONNECTION

_HEADER = re.compile(r"(?:--|#) Databricks notebook source[ \t\r]*\n")
_LANGUAGE = re.compile(r"[ \t]*%(\w+)")


class _Cell(NamedTuple):
    language: str
    line: int
    # This has as many lines as the cell has in the file.
    lines: list[str]


def is_notebook(text: str) -> bool:
    return _HEADER.match(text) is not None


def sql_in_notebook(text: str) -> list[Embedded]:
    """The SQL cells and the Python cells' SQL, which share one Spark session. Raises as `sql_in_python` does."""
    scripts, program = [], []
    for cell in _cells(text):
        if cell.language == "sql" and any(map(_is_code, cell.lines)):
            scripts.append(Embedded("\n".join(cell.lines), cell.line, "spark", CONNECTION))
        # IPython's own commands are not Python.
        runs = cell.language == "python"
        program += [line if runs and not re.match(r"%[a-z]|![a-z]", line) else "" for line in cell.lines]
    return list(heapq.merge(scripts, sql_in_python("\n".join(program)), key=lambda script: script.line))


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("--")


def _cells(text: str) -> Iterator[_Cell]:
    mark = text.partition(" ")[0]
    first = 1
    for piece in re.split(rf"\n(?={mark} COMMAND -{{10}})", text):
        own_marks = re.sub(rf"(?m)^{mark} (?:(?:Databricks notebook source|COMMAND -|DBTITLE ).*|MAGIC ?)", "", piece)
        lines = own_marks.split("\n")
        language = "sql" if mark == "--" else "python"
        opening = next((at for at, line in enumerate(lines) if line.strip()), 0)
        if magic := _LANGUAGE.match(lines[opening]):
            language, lines[opening] = magic[1], lines[opening][magic.end() :].lstrip()
        yield _Cell(language, first, lines)
        first += len(lines)
