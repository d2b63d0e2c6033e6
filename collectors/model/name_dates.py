"""Dates inside the names of tables, files and jobs, which make each run's name another."""

import re
from functools import lru_cache

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:0[1-9]|1[0-2])"

DAY_IN_NAME = rf"{_YEAR}[-_./]?{_MONTH}[-_./]?(?:0[1-9]|[12][0-9]|3[01])"
# A day and perhaps a time, as in `load 2026-01-02T03:00`.
MOMENT_IN_NAME = re.compile(rf"(?<!\d){DAY_IN_NAME}(?:[T _-]?\d\d(?:[:-]?\d\d){{0,2}})?(?!\d)")
_ID_IN_NAME = re.compile(r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|(?<!\d)1\d{9}(?:\d{3})?(?!\d)", re.I)
# The month, day or hour of a table that is one of a family, as in `orders_202601`.
SHARD_IN_NAME = re.compile(rf"(?<!\d){_YEAR}[_-]?{_MONTH}(?:[_-]?[0-3]\d(?:[_-]?[0-2]\d)?)?(?!\d)")
# A year, a month, a time, date folders and epoch times all differ between the SQL of two runs of one job.
_RUN_STAMP = re.compile(
    rf"(?<!\d)(?:{_YEAR}(?:(?:[-_/.:t ]|/[a-z_]+=)?\d\d|(?:[-/]|/[a-z_]+=)\d){{0,6}}\d{{0,6}}|1\d{{9}}|1\d{{12}})(?!\d)"
)


def without_dates(sql: str) -> str:
    """Stored job ids are digests of the result, so a change here splits each job's history."""
    return _RUN_STAMP.sub("#", sql.lower())


@lru_cache(maxsize=4096)
def without_run_stamps(job: str) -> str:
    """A job whose name has a date, an epoch time or a UUID in it is one job."""
    return MOMENT_IN_NAME.sub("*", _ID_IN_NAME.sub("*", job))
