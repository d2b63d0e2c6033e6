"""The `[retention]` table."""

from typing import Annotated

from msgspec import Struct

from collectors.model.times import DAY, HOUR, format_duration
from monitor.config.reader import Table, read_table
from monitor.config.values import duration
from monitor.model.errors import UsageError


class Retention(Struct, frozen=True):
    raw: Annotated[int, duration(HOUR)] = 7 * DAY
    runs: Annotated[int, duration()] = 35 * DAY
    versions: Annotated[int, duration()] = 400 * DAY


def read_retention(table: Table, window: int, place: str) -> Retention:
    """A default grows to fit a long window. A value that the user wrote does not."""
    read, least = read_table(table, Retention, place), window + DAY
    runs = max(read.runs, least)
    if "runs" in table and read.runs < least:
        raise UsageError(f"{place}: runs: must be at least {format_duration(least)}: the window and a day")
    if "versions" in table and read.versions < runs:
        raise UsageError(f"{place}: versions: must be at least as long as runs, which is {format_duration(runs)}")
    return Retention(read.raw, runs, max(read.versions, runs))
