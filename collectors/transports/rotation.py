"""What the names of rotated logs say."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from collectors.times import DAY_IN_NAME
from collectors.transports.listing import File

IN_PROGRESS = ".inprogress"

_PACKING = re.compile(r"(?:\.(?:gz|gzip|zstd?|lz4|lzf|bz2|xz|zip|snappy|inprogress))+$", re.IGNORECASE)
_STAMP = rf"{DAY_IN_NAME}(?:[-_.T]?\d++)*"
_EXTENSION = r"\.[A-Za-z]+"
_ROTATED = (
    # hive.log.1, hive.log.2026-12-24, hive.log-20261224
    re.compile(rf"(?P<stem>.+?)\.(?:(?P<date>{_STAMP})|(?P<number>\d{{1,4}}))(?P<extension>)"),
    re.compile(rf"(?P<stem>.+{_EXTENSION})[-_](?P<date>{_STAMP})(?P<number>)(?P<extension>)"),
    # hive-2026-12-24-1.log, hive.1.log
    re.compile(rf"(?P<stem>.+?)(?:[-_.](?P<date>{_STAMP})|\.(?P<number>\d{{1,3}}))(?P<extension>{_EXTENSION})"),
)
_DIGITS = re.compile(r"(\d+)")
_COPIED_TOGETHER_NS = 2 * 10**9


def unpacked(name: str) -> str:
    """The name without what compressing or finishing the file changes."""
    return _PACKING.sub("", name)


def live_name(name: str) -> str:
    """The name that a rotated file had while it was written."""
    return _parts(name)[0]


def is_rotated(name: str) -> bool:
    return live_name(name) != unpacked(name)


def oldest_first(files: Sequence[File]) -> list[File]:
    """Orders the files of one stream."""
    # Loggers count either way, so times decide. Where a copy has levelled them, .1 is the newest.
    times = [file.stamp.modified_ns for file in files if _parts(file.name)[2]]
    times_tell = bool(times) and max(times) - min(times) > _COPIED_TOGETHER_NS

    def age(file: File) -> tuple[object, ...]:
        live, date, number = _parts(file.name)
        modified = file.stamp.modified_ns
        rotation = not (date or number), natural(date), modified if times_tell else 0, -int(number or 0)
        return natural(live), *rotation, modified

    return sorted(files, key=age)


def natural(name: str) -> list[str | int]:
    """Sorts events_2 before events_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(name))]


@lru_cache(maxsize=65536)
def _parts(name: str) -> tuple[str, str, str]:
    """The live name, and the date or the number of the rotation."""
    folder, base = posixpath.split(unpacked(name))
    for pattern in _ROTATED:
        if match := pattern.fullmatch(base):
            live = posixpath.join(folder, match["stem"] + match["extension"])
            return live, match["date"] or "", match["number"] or ""
    return posixpath.join(folder, base), "", ""
