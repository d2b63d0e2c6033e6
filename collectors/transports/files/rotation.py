"""What the names of rotated logs suggest. Only their content shows what they are."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from collectors.model.name_dates import DAY_IN_NAME
from collectors.transports.files.listing import File

IN_PROGRESS = ".inprogress"

_PACKING = re.compile(r"(?:\.(?:gz|gzip|zstd?|lz4|lzf|bz2|xz|zip|snappy|inprogress))+$", re.IGNORECASE)
_STAMP = rf"{DAY_IN_NAME}(?:[-_.T]?\d++)*"
_EXTENSION = r"\.[A-Za-z]+"
_ROTATED = (
    # hive.log.1, hive.log.2026-12-24, hive.log-20261224, hive.log-1798070400
    re.compile(rf"(?P<stem>.+?)\.(?:(?P<date>{_STAMP})|(?P<number>\d{{1,4}}))(?P<extension>)"),
    re.compile(rf"(?P<stem>.+{_EXTENSION})[-_.](?P<date>{_STAMP}|\d{{10,13}})(?P<number>)(?P<extension>)"),
    # hive-2026-12-24-1.log, hive.1.log
    re.compile(rf"(?P<stem>.+?)(?:[-_.](?P<date>{_STAMP})|\.(?P<number>\d{{1,3}}))(?P<extension>{_EXTENSION})"),
    # Databricks: eventlog-2026-12-24--08-00
    re.compile(rf"(?P<stem>.+)-(?P<date>{DAY_IN_NAME}--\d\d-\d\d)(?P<number>)(?P<extension>)"),
)
# Numbers that a rotation may add anywhere in a name: -1, .1795003200, _2026-12-24T08:00:00.123Z
_ADDED = re.compile(r"[-_. ]+\d(?:[-_.:T ]*\d)*Z?")
_SEPARATOR = re.compile(r"[-_. ]")
_ARCHIVE_FOLDER = re.compile(r"[\d_.-]+|.*(?:old|archiv|rotated|rolled|backup|history).*", re.IGNORECASE)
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


@lru_cache(maxsize=65536)
def earlier_names(name: str) -> tuple[str, ...]:
    """The names that a file may have had before it was rotated, the likeliest first.

    For archive/events-1.log.gz they are archive/events-1.log, archive/events.log, events-1.log and events.log.
    """
    folder, base = posixpath.split(unpacked(name))
    bases = [base]
    for added in _ADDED.finditer(base):
        cuts = [separator.start() for separator in _SEPARATOR.finditer(base, added.start(), added.end())]
        bases += [base[:cut] + base[added.end() :] for cut in reversed(cuts)]
    folders = [folder]
    while _ARCHIVE_FOLDER.fullmatch(posixpath.basename(folders[-1])):
        folders.append(posixpath.dirname(folders[-1]))
    return tuple(posixpath.join(each, base) for each in folders for base in bases)


def stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(unpacked(name)))[0]


def first_word(name: str) -> tuple[str, str]:
    """Gives the first word of the file's name, with its folder."""
    folder, base = posixpath.split(name)
    return folder, _SEPARATOR.split(base)[0]


def naming_scheme(name: str, origin: str) -> str:
    """What the names of one log's rotated files have in common. Digits in the log's own name are kept."""
    return stem(origin).join(_DIGITS.sub("#", part) for part in unpacked(name).split(stem(origin) or "/"))


def oldest_first(files: Sequence[File], origin_of: Callable[[File], str]) -> list[File]:
    """Orders the files of one stream."""
    # Loggers count either way, so times decide. Where a copy has levelled them, .1 is the newest.
    times = [file.stamp.modified_ns for file in files if _parts(file.name)[2]]
    times_tell = bool(times) and max(times) - min(times) > _COPIED_TOGETHER_NS

    def age(file: File) -> tuple[object, ...]:
        _, date, number = _parts(file.name)
        log, modified = live_name(origin_of(file)), file.stamp.modified_ns
        rotation = unpacked(file.name) == log, natural(date), modified if times_tell else 0, -int(number or 0)
        return natural(log), *rotation, modified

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
