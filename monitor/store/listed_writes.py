"""Tells the writes that an inventory shows, from what changed since its last snapshot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from collectors.model.digest import digest
from collectors.model.facts import UNKNOWN_CONTENTS, Contents, Inventory, Partition
from collectors.model.times import DAY
from monitor.store.codec import unpack

# A first snapshot holds every partition ever made; older ones than this bear on no figure.
_HISTORY = 400 * DAY

PartitionList = tuple[tuple[Partition, Contents], ...]
_Known = Mapping[Partition, Contents]


class Listed(Struct, frozen=True, omit_defaults=True):
    """A listing's body."""

    is_view: bool = False
    partition_keys: tuple[str, ...] = ()
    owner: str = ""
    contents: Contents = UNKNOWN_CONTENTS
    has_commits: bool = False


class ListedWrite(NamedTuple):
    # It happened between these two times.
    earliest: int
    at: int
    partitions: tuple[Partition, ...] = ()
    is_vague: bool = False
    # Only a commit has these.
    key: int = 0
    engine_run: int | None = None


def writes_shown(table: Inventory, stored: Any, known: _Known, last_pass_at: int, now: int) -> Iterator[ListedWrite]:
    """`stored` is the table's row of `listings`, if it has one, and `known` are the partitions in that."""
    if table.commits is not None:
        for one in table.commits:
            engine_run = digest(one.engine_run_id) if one.engine_run_id else None
            yield ListedWrite(one.at, one.at, one.partitions, key=digest(one.id), engine_run=engine_run)
    elif table.contents.counters:
        before = {one.relation: one for one in unpack(stored.body, Listed).contents.counters} if stored else {}
        # Counters that are read for the first time say nothing of when they moved, unless the table is new.
        is_comparable = bool(before) or (not stored and last_pass_at < now)
        if is_comparable and any(one.shows_write_since(before.get(one.relation)) for one in table.contents.counters):
            yield ListedWrite(min(last_pass_at, now - 1), now)
    else:
        for (at, is_vague), partitions in _writes(table, stored, known, now).items():
            yield ListedWrite(at, at, tuple(partitions), is_vague)


def _writes(table: Inventory, stored: Any, known: _Known, now: int) -> dict[tuple[int, bool], list[Partition]]:
    """The partitions written at each (time, whether that time is vague)."""
    if table.is_view:
        return {}
    if not table.partition_keys:
        found = _write(unpack(stored.body, Listed).contents if stored else None, table.contents, now)
        return {found: []} if found else {}
    writes: dict[tuple[int, bool], list[Partition]] = defaultdict(list)
    for partition, contents in table.partitions:
        if (before := known.get(partition)) is not None:
            found = None if before == contents else _write(before, contents, now)
        elif at := contents.written_at or contents.created_at:
            found = (at, False)
        else:
            found = (now, True) if stored else None
        if found and (stored or found[0] > now - _HISTORY):
            writes[found].append(partition)
    return writes


def _write(before: Contents | None, after: Contents, now: int) -> tuple[int, bool] | None:
    """When the data was written since `before`, if it was, and whether that time is vague."""
    if before and _was_compacted(before, after):
        return None
    if after.written_at:
        return (after.written_at, False) if not before or before.written_at != after.written_at else None
    if before is None or before.created_at != after.created_at:
        # The data came at some time up to the last DDL, which may have been anything.
        at = after.changed_at or after.created_at
        return (at, True) if at and (after.files or after.rows or after.size) else None
    if not _data_differs(before, after):
        return None
    if after.changed_at and after.changed_at != before.changed_at:
        return after.changed_at, False
    return now, True


def _was_compacted(before: Contents, after: Contents) -> bool:
    """Compaction moves files and bytes, and leaves the rows."""
    is_same_table = before.created_at == after.created_at
    return is_same_table and bool(before.rows) and before.rows == after.rows and before.size != after.size


def _data_differs(before: Contents, after: Contents) -> bool:
    """Statistics that were only computed, or dropped, are no new data; nor is a table that was emptied."""
    if not (after.files or after.rows or after.size):
        return False
    if not (before.files or before.rows or before.size):
        return True
    pairs = ((before.files, after.files), (before.rows, after.rows), (before.size, after.size))
    return any(old and new and old != new for old, new in pairs)
