"""The dynamic partitions that a Spark driver logs as it loads them into a Hive table."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

from msgspec import Struct

from collectors.formats.common.hive_loads import MAX_PARTITIONS
from collectors.formats.yarn.paths import lasting, table_at
from collectors.framing.log_lines import LogEntry
from collectors.model.facts import Fact, Failure, Kind, Lineage, Observation, Partition, Partitions, Status, Write
from collectors.model.names import parse_partition, partition_name, printed_partition
from collectors.model.numbers import DIGITS
from collectors.model.records import Record
from collectors.model.times import DAY, latest_reading, to_millis

_LOADING = re.compile(r"New loading path = (?>(?P<path>.*?) with partSpec \{)(?P<spec>.*)\}\s*")
_STAGED = re.compile(r"(?P<root>(?P<parent>.*?)/(?P<folder>[^/]*hive_(?P<time>[\d-]{10}_[\d-]{8})_[^/]*))/(?P<rest>.*)")
_LOADED = re.compile(rf"Loaded ({DIGITS}) ?partitions")
_LOADS_KEPT = 50


class DriverLoad(Struct, omit_defaults=True):
    """One statement's move of its partitions out of their staging folder."""

    target: str
    where: str
    evidence: str
    started_at: int
    ended_at: int
    partitions: list[Partition] = []
    count: int = 0


class Driver(Struct, omit_defaults=True):
    # A driver's threads may load at the same time, so the loads are kept by staging folder, oldest first.
    loads: dict[str, DriverLoad] = {}

    def read(self, entry: LogEntry, record: Record, zone: tzinfo) -> Iterator[Fact]:
        if entry.message.startswith("New loading path"):
            yield from self._add(entry, record, zone)
        elif loaded := _LOADED.match(entry.message):
            fitting = [root for root, load in self.loads.items() if load.count == int(loaded[1])]
            for root in fitting[:1]:
                self.loads[root].ended_at = entry.at
                yield self._close(root, Status.SUCCEEDED)
        elif entry.message.startswith("Exception when loading"):
            # The message has the path that could not be loaded.
            yield from [self._close(root, Status.FAILED) for root in list(self.loads) if root in entry.message]
        else:
            yield from self.end()

    def end(self) -> Iterator[Fact]:
        """Spark 2's Hive logs each partition once it is loaded, and no count."""
        for root in list(self.loads):
            yield self._close(root, Status.SUCCEEDED)

    def _add(self, entry: LogEntry, record: Record, zone: tzinfo) -> Iterator[Fact]:
        loading = _LOADING.fullmatch(entry.message)
        if not loading:
            message = "the line about a partition is cut short"
            yield Failure(raw=record.text, where=record.where, error="truncated", message=message, at=entry.at)
            return
        staged = _STAGED.fullmatch(loading["path"])
        location = lasting(staged["parent"]) if staged and staged["folder"].startswith(".") else ""
        if not (staged and location):
            message = "the staging folder is not inside the table's, so the line does not say which table was loaded"
            yield Failure(raw=record.text, where=record.where, error="unknown_target", message=message, at=entry.at)
            return
        if staged["root"] not in self.loads:
            if len(self.loads) >= _LOADS_KEPT:
                yield self._close(next(iter(self.loads)), Status.SUCCEEDED)
            started_at = _start(staged["time"], entry.at, zone)
            target = table_at(location) or location
            self.loads[staged["root"]] = DriverLoad(target, record.where, record.text, started_at, entry.at)
        load = self.loads[staged["root"]]
        load.ended_at, load.count = entry.at, load.count + 1
        if load.count <= MAX_PARTITIONS:
            load.partitions.append(_partition(loading["spec"], parse_partition(staged["rest"])))

    def _close(self, root: str, status: Status) -> Observation:
        load = self.loads.pop(root)
        named = tuple(sorted(set(load.partitions)))
        return Observation(
            raw="\n".join((load.evidence, *map(partition_name, named))),
            where=load.where,
            status=status,
            engine="spark",
            started_at=load.started_at,
            ended_at=load.ended_at,
            # The log shows files moving, and not the query that made them.
            writes=(Write(Lineage(load.target, Kind.LOAD), Partitions(named, count=load.count)),),
        )


def _start(stamp: str, loaded_at: int, zone: tzinfo) -> int:
    """A staging folder is named after the time at which its statement began."""
    try:
        started_at = to_millis(datetime.strptime(stamp, "%Y-%m-%d_%H-%M-%S"), zone)  # noqa: DTZ007
    except ValueError:
        return loaded_at
    started_at = latest_reading(started_at, zone, loaded_at)
    return started_at if 0 <= loaded_at - started_at < DAY else loaded_at


def _partition(spec: str, dynamic: Partition) -> Partition:
    """The spec has every key, but does not escape values. The path does, but has only the dynamic keys."""
    if dynamic:
        first = re.search(rf"(?:^|, ){re.escape(dynamic[0][0])}=", spec, re.IGNORECASE)
        spec = spec[: first.start()] if first else ""
    return (*printed_partition(spec), *dynamic)
