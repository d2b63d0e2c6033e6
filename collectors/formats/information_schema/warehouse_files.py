"""The data files of a warehouse, from its folders or from a saved listing of them."""

import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from collectors.model.facts import UNKNOWN_CONTENTS, Contents, Partition
from collectors.model.names import is_partition_folder, parse_partition
from collectors.model.records import SourceError
from collectors.model.times import parse_time
from collectors.transports.files.listing import FileListing

_TIME = r"(?P<time>\d{4}-[01]\d-[0-3]\d[ T][0-2]\d:[0-5]\d(?::[0-5]\d)?)"
_LONG_LINES = (
    # hdfs dfs -ls -R
    re.compile(rf"(?P<type>[-d])[-rwxtT]{{9}}\+?\s+\S+\s+\S+\s+\S+\s+\d+\s+{_TIME}\s+(?P<path>.+)"),
    # aws s3 ls --recursive
    re.compile(rf"(?P<type>){_TIME}\s+\d+\s+(?P<path>.+)"),
)
# A transactional Hive table's, and those of Hive's UNION ALL.
_INNER_FOLDER = re.compile(r"(?:base|delta|delete_delta)_\d[\w]*|HIVE_UNION_SUBDIR_\d+")
_HEADER = re.compile(r"""(?:^|[,;|\t])[" ]*(?:table|(?:table|view)[_ ]?name)[" ]*(?:[,;|\t]|$)""", re.I | re.MULTILINE)
# EMR and Glue put an empty object of this name beside each folder that they make.
_FOLDER_MARKER = "_$folder$"
_HEAD = 4096
_HIDDEN = ("_", ".")


class DataFile(NamedTuple):
    # The table's own folder, above any partition's.
    folder: str
    partition: Partition
    modified_at: int | None = None


def is_listing(text: str) -> bool:
    """Whether it begins with paths, where an export has a header or JSON."""
    head = text[:_HEAD].lstrip("\ufeff \n")
    return "/" in head and not head.startswith(("{", "[")) and not _HEADER.search(head)


def files_in_listing(text: str, zone: tzinfo) -> Iterator[DataFile]:
    for line in text.lstrip("\ufeff").splitlines():
        long = next(filter(None, (pattern.fullmatch(line) for pattern in _LONG_LINES)), None)
        if long is None:
            yield from _data_file(line.strip())
        elif long["type"] != "d":
            yield from _data_file(long["path"], _time(long["time"], zone))


def files_in_folders(folders: Iterable[str]) -> Iterator[DataFile]:
    """Raises SourceError."""
    for folder in folders:
        listing = FileListing(folder, lambda name: True)
        if problem := listing.missing or next(iter(listing.unreadable.values()), ""):
            raise SourceError(problem)
        for file in listing.files:
            modified_at = file.stamp.modified_ns // 10**6 or None
            yield from _data_file(f"{folder.rstrip('/')}/{file.name}", modified_at)


def with_file(contents: Contents | None, file: DataFile) -> Contents:
    contents = contents or UNKNOWN_CONTENTS
    if file.modified_at is None:
        return contents
    return replace(contents, written_at=max(contents.written_at or 0, file.modified_at))


def _time(text: str, zone: tzinfo) -> int | None:
    try:
        return parse_time(text, zone)
    except ValueError:
        return None


def _data_file(path: str, modified_at: int | None = None) -> Iterator[DataFile]:
    *folders, name = path.split("/")
    if name.endswith(_FOLDER_MARKER):
        return
    if is_partition_folder(name):
        folders.append(name)
    elif name.startswith(_HIDDEN):
        return
    while folders and _INNER_FOLDER.fullmatch(folders[-1]):
        folders.pop()
    first = next((at for at, folder in enumerate(folders) if is_partition_folder(folder)), len(folders))
    # Staging folders, and Delta's log. One above the partitions is the name of no table.
    if not any(folder.startswith(_HIDDEN) and "=" not in folder for folder in folders[first:]):
        yield DataFile("/".join(folders[:first]), parse_partition("/".join(folders[first:])), modified_at)
