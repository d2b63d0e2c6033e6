"""Finds the files that a `path` names, on this machine or through fsspec."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any, NamedTuple

from collectors.model.records import SourceError
from collectors.secrets import mask

_WILDCARD = re.compile(r"[*?\[]")
_SCRATCH_SUFFIXES = (".tmp", ".crc", ".swp", "~", "._COPYING_")
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "modificationTime", "created")


class MovedError(OSError):
    """The file under a name is not the one that was listed."""


class Stamp(NamedTuple):
    """Changes whenever the file does. `inode` is 0 where there is none."""

    size: int
    modified_ns: int
    inode: int


class File(NamedTuple):
    # Relative to the listing's root, with forward slashes.
    name: str
    stamp: Stamp


class _Entry(NamedTuple):
    name: str
    # A folder has no stamp.
    stamp: Stamp | None


class _Disk:
    def stamp(self, path: str) -> Stamp | None:
        """Gives a file's stamp, or None for a folder. Raises OSError."""
        status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
        if stat.S_ISDIR(status.st_mode):
            return None
        if not stat.S_ISREG(status.st_mode):
            raise FileNotFoundError(0, "not a regular file")
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)

    def entries(self, folder: str) -> Iterator[_Entry]:
        names = set(os.listdir(folder))  # noqa: PTH208
        for name in filterfalse(lambda name: _is_live_sqlite(name, names.__contains__), names):
            try:
                yield _Entry(name, self.stamp(posixpath.join(folder, name)))
            except PermissionError:
                yield _Entry(name, Stamp(-1, 0, 0))  # opening it will say why
            except OSError:
                continue  # deleted meanwhile, a broken link or a pipe

    def identity(self, folder: str) -> str:
        return os.path.realpath(folder)

    def open(self, path: str) -> IO[bytes]:
        if _is_live_sqlite(os.path.realpath(path), os.path.exists):
            raise OSError(0, "it is a SQLite database that is in use")
        return Path(path).open("rb")


class _Remote(_Disk):
    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem

    def stamp(self, path: str) -> Stamp | None:
        return self._stamp(self._call(self._filesystem.info, path))

    def entries(self, folder: str) -> Iterator[_Entry]:
        for info in self._call(self._filesystem.ls, folder, detail=True):
            path = info["name"].rstrip("/")
            if path != folder.rstrip("/"):
                yield _Entry(posixpath.basename(path), self._stamp(info))

    def identity(self, folder: str) -> str:
        return folder

    def open(self, path: str) -> IO[bytes]:
        opened: IO[bytes] = self._call(self._filesystem.open, path, "rb")
        return opened

    @staticmethod
    def _call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Turns the errors of any filesystem's client into OSError."""
        try:
            return function(*arguments, **options)
        except OSError:
            raise
        except Exception as error:
            raise OSError(f"{type(error).__name__}: {error}") from error

    @staticmethod
    def _stamp(info: dict[str, Any]) -> Stamp | None:
        if info["type"] == "directory":
            return None
        modified = next((info[key] for key in _TIME_KEYS if info.get(key)), 0)
        if isinstance(modified, str):
            try:
                modified = datetime.fromisoformat(modified)
            except ValueError:
                modified = 0
        seconds = modified.timestamp() if isinstance(modified, datetime) else float(modified)
        return Stamp(info.get("size") or 0, int(seconds * (1e6 if seconds > 1e11 else 1e9)), 0)


class FileListing:
    """The files under a `path` at one moment. Raises SourceError."""

    def __init__(
        self,
        path: str,
        wanted: Callable[[str], bool],
        unwanted_folder: Callable[[str, list[str]], bool] = lambda name, inside: False,
    ) -> None:
        """`wanted` picks among a folder's file names. It has no say on a file that is named or globbed."""
        self.path = mask(path)
        self._wanted, self._unwanted_folder = wanted, unwanted_folder
        self._store, location = _locate(path)
        self.is_local = not isinstance(self._store, _Remote)
        self.files: list[File] = []
        # The files in a folder that `wanted` did not pick.
        self.unwanted: list[File] = []
        # This maps each folder that could not be listed to the message for it.
        self.unreadable: dict[str, str] = {}
        # Why nothing is at `path`, if so. A log is missing for a moment while it is rotated.
        self.missing = ""
        self._folders: dict[str, list[_Entry]] = {}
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
            self._glob("", parts[first:])
            self.files = list(dict.fromkeys(self.files))
            return
        if stamp:
            self.files.append(File(posixpath.basename(location), stamp))
        else:
            self.root = location
            self._walk("")

    def _list(self, folder: str) -> list[_Entry]:
        if folder not in self._folders:
            self._folders[folder] = list(self._store.entries(self.full_path(folder)))
        return self._folders[folder]

    def _entries(self, folder: str) -> list[_Entry]:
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


def cause_of(error: Exception) -> str:
    return mask(getattr(error, "strerror", None) or str(error) or type(error).__name__)


def _is_live_sqlite(name: str, exists: Callable[[str], bool]) -> bool:
    """Such a file may be linemon's own store, and must never be opened.

    Closing any handle on a file drops all the process's locks on it. Another process then deletes the write-ahead
    log under the running service. See section 2.2 of https://sqlite.org/howtocorrupt.html.
    """
    return exists(name.removesuffix("-wal").removesuffix("-shm") + "-shm")


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def is_scratch(name: str) -> bool:
    return posixpath.basename(name).startswith(".") or name.endswith(_SCRATCH_SUFFIXES)


def _visible(entries: Iterator[_Entry] | list[_Entry]) -> list[_Entry]:
    return sorted((entry for entry in entries if not is_scratch(entry.name)), key=lambda entry: entry.name)


def _locate(path: str) -> tuple[_Disk, str]:
    if "://" not in path or path.startswith(("file://", "/")):
        return _Disk(), Path(path.removeprefix("file://")).as_posix()
    from fsspec.core import url_to_fs  # slow to import, and most sources are local

    try:
        filesystem, location = url_to_fs(path)
        filesystem.invalidate_cache()
    except Exception as error:
        raise SourceError(f"{mask(path)} cannot be opened: {cause_of(error)}") from error
    return _Remote(filesystem), location.rstrip("/")
