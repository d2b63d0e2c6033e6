"""Finds the files that a `path` names, on this machine or through fsspec."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import IO, Any, NamedTuple

from collectors.model.records import SourceError
from collectors.secrets import mask
from collectors.transports.files.stores import (
    Entry,
    Stamp,
    cause_of,
    locate,
)

_WILDCARD = re.compile(r"[*?\[]")
_SCRATCH_SUFFIXES = (".tmp", ".crc", ".swp", "~", "._COPYING_")


class MovedError(OSError):
    """The file under a name is not the one that was listed."""


class File(NamedTuple):
    # Relative to the listing's root, with forward slashes.
    name: str
    stamp: Stamp


class FileListing:
    """The files under a `path` at one moment. Raises SourceError."""

    def __init__(
        self,
        path: str,
        wanted: Callable[[str], bool],
        unwanted_folder: Callable[[str, list[str]], bool] = lambda name, inside: False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        """`wanted` picks among a folder's file names. It has no say on a file that is named or globbed."""
        self.path = mask(path)
        self._wanted, self._unwanted_folder = wanted, unwanted_folder
        self._store, location = locate(path, storage_options or {})
        self.is_local = not self._store.is_remote
        self.files: list[File] = []
        # The files in a folder that `wanted` did not pick.
        self.unwanted: list[File] = []
        # This maps each folder that could not be listed to the message for it.
        self.unreadable: dict[str, str] = {}
        # Why nothing is at `path`, if so. A log is missing for a moment while it is rotated.
        self.missing = ""
        self._folders: dict[str, list[Entry]] = {}
        self._visited: set[str] = set()
        self.root = posixpath.dirname(location)
        try:
            self._find(location)
        except (FileNotFoundError, NotADirectoryError) as error:
            why = "is not a regular file" if error.errno == 0 else "does not exist"
            self.missing = f"{self.path} {why}"
        except OSError as error:
            raise SourceError(f"{self.path} cannot be read: {cause_of(error)}") from error

    def full_path(self, name: str) -> str:
        return posixpath.join(self.root, name)

    def shown(self, name: str) -> str:
        """A file's name in a message."""
        return self.full_path(name) if self.is_local else f"{name} in {self.path}"

    def open(self, name: str) -> IO[bytes]:
        return self._store.open(self.full_path(name))

    @contextmanager
    def open_listed(self, file: File) -> Iterator[IO[bytes]]:
        """Raises MovedError if the name has been given to another file, as far as inodes show that."""
        try:
            raw = self.open(file.name)
        except FileNotFoundError as error:
            raise MovedError from error
        with raw:
            if file.stamp.inode and os.fstat(raw.fileno()).st_ino != file.stamp.inode and self.has_changed(file):
                raise MovedError
            yield raw

    def has_changed(self, file: File) -> bool:
        try:
            return self._store.stamp(self.full_path(file.name)) != file.stamp
        except OSError:
            return True

    def files_in(self, folder: str, depth: int = 0) -> Iterator[File]:
        """Every file in a folder and `depth` levels under it, whether the `path` names it or not."""
        try:
            entries = self._list(folder)
        except OSError:
            return
        for name, stamp in entries:
            if stamp:
                yield File(posixpath.join(folder, name), stamp)
            elif depth and not name.startswith("."):
                yield from self.files_in(posixpath.join(folder, name), depth - 1)

    def may_hide(self, name: str) -> bool:
        """Whether a file is under a folder that could not be listed, so is not known to be gone."""
        return any(name.startswith(f"{folder}/") for folder in self.unreadable)

    def _find(self, location: str) -> None:
        try:
            stamp = self._store.stamp(location)
        except (FileNotFoundError, NotADirectoryError):
            if not _WILDCARD.search(location):
                raise
            parts = location.split("/")
            first = next(index for index, part in enumerate(parts) if _WILDCARD.search(part))
            self.root = "/".join(parts[:first]) or "/"
            if len(parts) > first + 1:
                self._store.look_ahead(self.root)
            self._glob("", parts[first:])
            self.files = list(dict.fromkeys(self.files))
            return
        if stamp:
            self.files.append(File(posixpath.basename(location), stamp))
        else:
            self.root = location
            self._store.look_ahead(location)
            self._walk("")

    def _list(self, folder: str) -> list[Entry]:
        if folder not in self._folders:
            self._folders[folder] = list(self._store.entries(self.full_path(folder)))
        return self._folders[folder]

    def _entries(self, folder: str) -> list[Entry]:
        try:
            entries = self._list(folder)
        except OSError as error:
            if not folder:
                raise
            if not isinstance(error, FileNotFoundError):
                self.unreadable[folder] = f"{self.shown(folder)} cannot be read: {cause_of(error)}"
            return []
        if folder and self._unwanted_folder(posixpath.basename(folder), [name for name, _ in entries]):
            return []
        return entries

    def _first_visit(self, folder: str, purpose: str = "") -> bool:
        """Links can lead in circles."""
        identity = f"{self._store.identity(self.full_path(folder))}\0{purpose}"
        seen = identity in self._visited
        self._visited.add(identity)
        return not seen

    def _walk(self, folder: str) -> None:
        if not self._first_visit(folder):
            return
        for name, stamp in _visible(self._entries(folder)):
            if stamp is None:
                self._walk(posixpath.join(folder, name))
            else:
                (self.files if self._wanted(name) else self.unwanted).append(File(posixpath.join(folder, name), stamp))

    def _glob(self, folder: str, parts: list[str]) -> None:
        if not parts:
            self._walk(folder)
            return
        if not self._first_visit(folder, "/".join(parts)):
            return
        pattern, *rest = parts
        if pattern == "**":
            self._glob(folder, rest)
        entries = self._entries(folder)
        asks_for_hidden = pattern.startswith(".") or pattern.endswith(_SCRATCH_SUFFIXES)
        for name, stamp in entries if asks_for_hidden else _visible(entries):
            if not fnmatchcase(name, pattern):
                continue
            if stamp is None:
                self._glob(posixpath.join(folder, name), parts if pattern == "**" else rest)
            elif not rest and pattern != "**":
                self.files.append(File(posixpath.join(folder, name), stamp))


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def is_scratch(name: str) -> bool:
    return posixpath.basename(name).startswith(".") or name.endswith(_SCRATCH_SUFFIXES)


def _visible(entries: Iterator[Entry] | list[Entry]) -> list[Entry]:
    return sorted((entry for entry in entries if not is_scratch(entry.name)), key=lambda entry: entry.name)
