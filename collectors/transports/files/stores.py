"""Lists and opens files: on this machine, or through fsspec."""

import os
import posixpath
import stat
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any, NamedTuple

from collectors.model.records import SourceError
from collectors.secrets import mask

_OBJECT_STORES = frozenset({"s3", "gs", "gcs", "abfs", "az", "oss"})
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "modificationTime", "created")


class Stamp(NamedTuple):
    """Changes whenever the file does. `inode` is 0 where there is none."""

    size: int
    modified_ns: int
    inode: int


class Entry(NamedTuple):
    name: str
    # A folder has no stamp.
    stamp: Stamp | None


class Disk:
    is_remote = False

    def look_ahead(self, folder: str) -> None:
        """Is told that all under this folder is about to be listed."""

    def stamp(self, path: str) -> Stamp | None:
        """Gives a file's stamp, or None for a folder. Raises OSError."""
        status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
        if stat.S_ISDIR(status.st_mode):
            return None
        if not stat.S_ISREG(status.st_mode):
            raise FileNotFoundError(0, "not a regular file")
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)

    def entries(self, folder: str) -> Iterator[Entry]:
        names = set(os.listdir(folder))  # noqa: PTH208
        for name in filterfalse(lambda name: _is_live_sqlite(name, names.__contains__), names):
            try:
                yield Entry(name, self.stamp(posixpath.join(folder, name)))
            except PermissionError:
                yield Entry(name, Stamp(-1, 0, 0))  # opening it will say why
            except OSError:
                continue  # deleted meanwhile, a broken link or a pipe

    def identity(self, folder: str) -> str:
        return os.path.realpath(folder)

    def open(self, path: str) -> IO[bytes]:
        if _is_live_sqlite(os.path.realpath(path), os.path.exists):
            raise OSError(0, "it is a SQLite database that is in use")
        return Path(path).open("rb")


class _Remote(Disk):
    is_remote = True

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem
        # This holds each folder's entries, under the folder that was listed in one go.
        self._listed: dict[str, dict[str, Stamp | None]] = {}

    def look_ahead(self, folder: str) -> None:
        """An object store has no folders, and gives a thousand keys for each request that is paid for."""
        protocols = self._filesystem.protocol
        if _OBJECT_STORES.isdisjoint([protocols] if isinstance(protocols, str) else protocols):
            return
        for path, info in self._call(self._filesystem.find, folder, detail=True).items():
            stamp = None if path.endswith("/") else self._stamp(info)
            path = path.rstrip("/")
            while len(path) > len(folder):
                path, _, name = path.rpartition("/")
                self._listed.setdefault(path, {}).setdefault(name, stamp)
                stamp = None

    def stamp(self, path: str) -> Stamp | None:
        return self._stamp(self._call(self._filesystem.info, path))

    def entries(self, folder: str) -> Iterator[Entry]:
        if (known := self._listed.get(folder.rstrip("/"))) is not None:
            yield from map(Entry._make, known.items())
            return
        for info in self._call(self._filesystem.ls, folder, detail=True):
            path = info["name"].rstrip("/")
            if path != folder.rstrip("/"):
                yield Entry(posixpath.basename(path), self._stamp(info))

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


def cause_of(error: Exception) -> str:
    return mask(getattr(error, "strerror", None) or str(error) or type(error).__name__)


def _is_live_sqlite(name: str, exists: Callable[[str], bool]) -> bool:
    """Such a file may be linemon's own store, and must never be opened.

    Closing any handle on a file drops all the process's locks on it. Another process then deletes the write-ahead
    log under the running service. See section 2.2 of https://sqlite.org/howtocorrupt.html.
    """
    return exists(name.removesuffix("-wal").removesuffix("-shm") + "-shm")


def locate(path: str, storage_options: Mapping[str, Any]) -> tuple[Disk, str]:
    if "://" not in path or path.startswith(("file:", "/")):
        return Disk(), Path(path.removeprefix("file:").removeprefix("//")).as_posix()
    from fsspec.core import url_to_fs  # slow to import, and most sources are local

    try:
        filesystem, location = url_to_fs(path, **storage_options)
        filesystem.invalidate_cache()
    except Exception as error:
        extra = _EXTRAS.get(path.partition(":")[0]) if isinstance(error, ImportError) else None
        cause = f"install linemon[{extra}]" if extra else cause_of(error)
        raise SourceError(f"{mask(path)} cannot be opened: {cause}") from error
    return _Remote(filesystem), location.rstrip("/")
