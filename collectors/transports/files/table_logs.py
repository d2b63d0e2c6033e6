"""Finds the tables under a folder or in a catalog, and has their format read what is new in each one's log."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from collectors.model.format import TableLogFormat, TableState
from collectors.model.names import is_partition_folder
from collectors.model.records import Chunk, Record, SourceError
from collectors.secrets import mask
from collectors.transports.files.stores import cause_of, locate

_TABLES_A_CHUNK = 200
_DEEPEST = 8
# Trino ends a table's folder in a random id, and Hive a schema's in ".db".
_DECORATION = re.compile(r"-[0-9a-f]{32}$|\.db$")

_Found = tuple[str, TableState | str]


class _Folder:
    def __init__(self, path: str, storage_options: Mapping[str, Any]) -> None:
        self.store, self.root = locate(path, storage_options)
        self._spelled = path.rstrip("/") if self.store.is_remote else self.root

    def location_of(self, name: str) -> str:
        return posixpath.join(self._spelled, name).rstrip("/")

    def names_in(self, folder: str) -> tuple[dict[str, int], list[str]]:
        entries = list(self.store.entries(posixpath.join(self.root, folder)))
        files = {name: stamp.modified_ns // 10**6 for name, stamp in entries if stamp}
        return files, sorted(name for name, stamp in entries if stamp is None)

    def read(self, name: str) -> bytes:
        with self.store.open(posixpath.join(self.root, name)) as file:
            return file.read()


class TableLogTransport:
    def __init__(self, key: str, address: str, format: TableLogFormat[Any], storage_options: Mapping[str, Any]) -> None:
        self._is_catalog = key == "url"
        self._address, self._format, self._storage_options = address, format, storage_options

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        records: list[Record] = []
        moved: dict[str, Any] = {}
        seen, is_whole = set(), True
        for key, found in self._in_catalog(cursors) if self._is_catalog else self._under_path(cursors):
            seen.add(key)
            problem = found if isinstance(found, str) else found.problem
            if not isinstance(found, str):
                records.append(Record(found.table.name, key, {"table": found.table}))
                moved |= {key: found.cursor} if found.cursor != cursors.get(key) else {}
            if problem:
                is_whole = False
                yield Chunk(stream="", problem=f"{mask(key)}: {problem}", caught_up=False)
            if len(records) == _TABLES_A_CHUNK:
                yield Chunk(stream="", records=records, cursors=moved, caught_up=False, done=len(seen))
                records, moved = [], {}
        if not seen:
            raise SourceError(f"{mask(self._address)} holds no table with a {self._format.log_folder} folder")
        gone = dict.fromkeys(cursors.keys() - seen) if is_whole else {}
        yield Chunk(stream="", records=records, cursors=moved | gone, done=len(seen))

    def _under_path(self, cursors: Mapping[str, Any]) -> Iterator[_Found]:
        files = _Folder(self._address, self._storage_options)
        try:
            files.store.look_ahead(files.root)
            files.names_in("")
        except OSError as error:
            raise SourceError(f"{mask(self._address)} cannot be read: {cause_of(error)}") from None
        yield from self._walk(files, "", cursors)

    def _walk(self, files: _Folder, folder: str, cursors: Mapping[str, Any]) -> Iterator[_Found]:
        location = files.location_of(folder)
        try:
            inside = files.names_in(folder)[1]
            found = (
                self._format.read_table(files, folder, cursors.get(location))
                if self._format.log_folder in inside
                else None
            )
        except (OSError, ValueError) as error:
            yield location, f"cannot be read: {cause_of(error)}"
            return
        if found:
            yield location, found._replace(table=replace(found.table, folder_name=_name_of(location, folder)))
        elif folder.count("/") < _DEEPEST:
            for name in inside:
                if not (name.startswith((".", "_")) or is_partition_folder(name)):
                    yield from self._walk(files, posixpath.join(folder, name), cursors)

    def _in_catalog(self, cursors: Mapping[str, Any]) -> Iterator[_Found]:
        for name, metadata in self._format.in_catalog(self._address):
            try:
                folder, _, file = metadata.rsplit("/", 2)
                found = self._format.read_table(_Folder(folder, self._storage_options), "", cursors.get(name), file)
            except (OSError, ValueError, SourceError) as error:
                yield name, f"cannot be read: {cause_of(error) if metadata else 'the catalog does not give it'}"
            else:
                assert found
                yield name, found._replace(table=replace(found.table, name=name, location=found.table.name))


def _name_of(location: str, folder: str) -> str:
    """It has a part for each folder below the `path`, and at least a schema."""
    parts = location.split("/")[-max(folder.count("/") + 1, 2) :]
    return ".".join(_DECORATION.sub("", part).replace(".", "_").lower() for part in parts)
