"""Iceberg's snapshots, from a table's current metadata file and its manifests.

See https://iceberg.apache.org/spec/.
"""

import gzip
import posixpath
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import msgspec
from msgspec import Struct

from collectors.model.facts import Inventory
from collectors.model.format import Folder, TableLogFormat, TableState
from collectors.model.records import SourceError
from collectors.secrets import mask

_METADATA = re.compile(r"v?(\d+)(?:-[\w-]+)?(?:\.gz)?\.metadata\.json(?:\.gz)?")


class Options(Struct, frozen=True):
    # With `url`, these are further properties for pyiceberg's `load_catalog`.
    catalog: dict[str, str] = {}


class _Cursor(Struct):
    file: str = ""
    table_id: str = ""
    # This is the last snapshot that was read, and the time at which it became current.
    snapshot: int | None = None
    at: int = 0
    location: str = ""
    columns: list[str] = []
    keys: list[str] = []


class Iceberg(TableLogFormat[Options]):
    log_folder, log_file = "metadata", _METADATA
    options_type = Options
    transports = ("path", "url")

    def in_catalog(self, url: str) -> Iterator[tuple[str, str]]:
        self._need_library()
        from collectors.formats.lakehouse.iceberg_library import tables_in_catalog

        try:
            yield from tables_in_catalog(url, self.options.catalog)
        except Exception as error:  # each kind of catalog has errors of its own
            raise SourceError(
                mask(f"the catalog {url} cannot be read: {type(error).__name__}: {error}")[:500]
            ) from None

    def read_table(self, files: Folder, folder: str, cursor: Any, metadata: str = "") -> TableState | None:
        log = posixpath.join(folder, self.log_folder)
        if not (metadata := metadata or _newest(files.names_in(log)[0])):
            return None
        at = msgspec.convert(cursor or {}, _Cursor)
        commits, problem = [], ""
        if metadata != at.file:
            self._need_library()
            from collectors.formats.lakehouse.iceberg_library import Table

            text = files.read(f"{log}/{metadata}")
            table = Table(gzip.decompress(text) if ".gz" in metadata else text, files, folder)
            at = at if at.table_id == table.id else _Cursor()
            if table.has_expired_since(at.snapshot, at.at):
                problem = (
                    f"its snapshots were expired past {at.snapshot}, the last that was read, so some commits are lost; "
                    "collect more often than they expire"
                )
            commits = list(table.commits_after(at.at))
            at = _Cursor(metadata, table.id, *table.current, table.location, table.columns, table.keys)
        found = Inventory(
            name=at.location, columns=tuple(at.columns), partition_keys=tuple(at.keys), commits=tuple(commits)
        )
        return TableState(found, msgspec.to_builtins(at), problem)

    def _need_library(self) -> None:
        if find_spec("pyiceberg") is None:
            raise SourceError("Iceberg's manifests need pyiceberg: install linemon[iceberg]")


def _newest(files: dict[str, int]) -> str:
    """Without a catalog, the file with the highest number is taken to be current."""
    numbered = [(int(found[1]), at, name) for name, at in files.items() if (found := _METADATA.fullmatch(name))]
    return max(numbered)[2] if numbered else ""
