"""Finds the partitions that a write filled. Spark only counts them, so its files have to tell."""

from __future__ import annotations

import re
import time
from typing import Callable, NamedTuple
from urllib.parse import unquote

from collectors.spark_hook.model import Change, Execution

_LISTING_SECONDS = 10.0
# Object stores round to the second, and the storage's clock is not the driver's.
_CLOCK_SLACK = 5.0
# Here a folder's time moves when a file is put into it. An object store has no real folders.
_REAL_FOLDERS = ("/", "file:", "hdfs:", "viewfs:", "webhdfs:")
_FILE_STATUS = re.compile(r"path=(.*?); isDirectory=(true|false);.*? modification_time=(\d+)", re.DOTALL)
# All files of one write carry the same id in their names.
_WRITE_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Entry(NamedTuple):
    path: str
    is_folder: bool
    modified_at: float

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def parse_listing(text: str) -> list[Entry]:
    """Hadoop's statuses as they print. One text crosses py4j far faster than an object for each."""
    return [Entry(path, folder == "true", int(at) / 1000) for path, folder, at in _FILE_STATUS.findall(text)]


def written_partitions(
    change: Change, execution: Execution, list_folder: Callable[[str], list[Entry]]
) -> list[dict[str, str]]:
    """Empty unless one write's files lie in just as many partitions as Spark counted."""
    earliest, latest = execution.started_at - _CLOCK_SLACK, execution.ended_at + _CLOCK_SLACK
    deadline = time.monotonic() + _LISTING_SECONDS
    root = change.target.location
    writes: dict[str, dict[tuple[str, ...], float]] = {}
    waiting: list[tuple[str, tuple[str, ...]]] = [(root, ())]
    while waiting:
        if time.monotonic() > deadline:
            return []
        folder, values = waiting.pop()
        for entry in list_folder(folder):
            if len(values) == len(change.keys):
                if not entry.name.startswith((".", "_")) and earliest <= entry.modified_at <= latest:
                    write_id = _WRITE_ID.search(entry.name)
                    writes.setdefault(write_id[0] if write_id else "", {})[values] = entry.modified_at
                continue
            key = change.keys[len(values)]
            name, _, value = map(unquote, entry.name.partition("="))
            is_last = len(values) + 1 == len(change.keys)
            untouched = is_last and root.startswith(_REAL_FOLDERS) and entry.modified_at < earliest
            if entry.is_folder and name.lower() == key and change.fixed.get(key, value) == value and not untouched:
                waiting.append((entry.path, (*values, value)))

    def distance(write: dict[tuple[str, ...], float]) -> float:
        return max(max(execution.started_at - at, at - execution.ended_at, 0.0) for at in write.values())

    fitting = [write for write in writes.values() if len(write) == change.partition_count]
    nearest = min(map(distance, fitting), default=0.0)
    candidates = {tuple(sorted(write)) for write in fitting if distance(write) == nearest}
    return [dict(zip(change.keys, values)) for values in candidates.pop()] if len(candidates) == 1 else []
