"""All that linemon asks of pyiceberg, which is an extra and slow to import."""

import io
import posixpath
from collections.abc import Iterator, Mapping
from urllib.parse import unquote_plus

from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.io import FileIO, InputFile, OutputFile
from pyiceberg.manifest import ManifestContent, ManifestEntryStatus, read_manifest_list
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.table.snapshots import Operation, Snapshot

from collectors.model.facts import Commit, Partition
from collectors.model.format import Folder
from collectors.model.names import NULL_PARTITION_VALUE

_RUN_IDS = ("trino_query_id", "flink.job-id", "spark.app.id")


class _File(InputFile):
    def __init__(self, location: str, data: bytes) -> None:
        super().__init__(location)
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self._data)


class _MetadataFolder(FileIO):
    """Reads through the source's own storage options, and from where the table is now, even if it was copied there."""

    def __init__(self, files: Folder, folder: str) -> None:
        super().__init__()
        self._files, self._folder = files, posixpath.join(folder, "metadata")

    def new_input(self, location: str) -> InputFile:
        return _File(location, self._files.read(posixpath.join(self._folder, posixpath.basename(location))))

    def new_output(self, location: str) -> OutputFile:
        raise PermissionError("linemon only reads")

    def delete(self, location: str | InputFile | OutputFile) -> None:
        raise PermissionError("linemon only reads")


class Table:
    def __init__(self, text: bytes, files: Folder, folder: str) -> None:
        """Raises ValueError."""
        try:
            self._metadata = metadata = TableMetadataUtil.parse_raw(text.decode())
        except Exception as error:  # pyiceberg's own error is no ValueError
            raise ValueError(f"its metadata is not Iceberg's: {str(error).splitlines()[0]}") from None
        self._io = _MetadataFolder(files, folder)
        self.id, self.location = str(metadata.table_uuid), metadata.location.rstrip("/")
        self.columns = [one.name.lower() for one in metadata.schema().fields]
        self.keys = [one.name.lower() for one in metadata.spec().fields]
        # Only the snapshots in this log were ever current. The others are staged, or on a branch.
        self._log = sorted((entry.timestamp_ms, entry.snapshot_id) for entry in metadata.snapshot_log)
        self._snapshots = {one.snapshot_id: one for one in metadata.snapshots}

    @property
    def current(self) -> tuple[int | None, int]:
        return (self._log[-1][1], self._log[-1][0]) if self._log else (None, 0)

    def has_expired_since(self, snapshot: int | None, at: int) -> bool:
        following = next((self._snapshots.get(id) for time, id in self._log if time > at), None)
        parent = following.parent_snapshot_id if following else None
        return snapshot is not None and parent not in (None, snapshot) and parent not in self._snapshots

    def commits_after(self, at: int) -> Iterator[Commit]:
        """A `replace` is compaction, and a `delete` brings no rows."""
        for time, id in self._log:
            snapshot = self._snapshots.get(id)
            summary = snapshot.summary if snapshot else None
            if (
                snapshot is None
                or time <= at
                or (summary and summary.operation in (Operation.REPLACE, Operation.DELETE))
            ):
                continue
            if written := set(self._partitions_added_by(snapshot)):
                run_id = next(filter(None, (summary[name] for name in _RUN_IDS)), "") if summary else ""
                yield Commit(str(id), snapshot.timestamp_ms, tuple(sorted(written - {()})), run_id)

    def _partitions_added_by(self, snapshot: Snapshot) -> Iterator[Partition]:
        specs, schema = (
            self._metadata.specs(),
            self._metadata.schema_by_id(snapshot.schema_id or 0) or self._metadata.schema(),
        )
        for manifest in read_manifest_list(self._io.new_input(snapshot.manifest_list)):
            if manifest.added_snapshot_id != snapshot.snapshot_id or manifest.content != ManifestContent.DATA:
                continue
            spec = specs[manifest.partition_spec_id]
            for entry in manifest.fetch_manifest_entry(self._io):
                if entry.status == ManifestEntryStatus.ADDED and entry.snapshot_id == snapshot.snapshot_id:
                    values = entry.data_file.partition
                    folders = spec.partition_to_path(values, schema).split("/") if spec.fields else []
                    yield tuple(
                        (
                            field.name.lower(),
                            NULL_PARTITION_VALUE if values[at] is None else unquote_plus(folder.partition("=")[2]),
                        )
                        for at, (field, folder) in enumerate(zip(spec.fields, folders, strict=True))
                    )


def tables_in_catalog(url: str, properties: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Gives each table's name and the location of its metadata, which is empty if that table cannot be loaded."""
    settings = {"uri": url, **properties}
    catalog = load_catalog(settings.pop("name", "default"), **settings)
    for identifier in _identifiers(catalog, ()):
        try:
            yield ".".join(identifier).lower(), catalog.load_table(identifier).metadata_location
        except Exception:  # one table must not fail the others
            yield ".".join(identifier).lower(), ""


def _identifiers(catalog: Catalog, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for namespace in catalog.list_namespaces(above):
        if len(namespace) > len(above):
            yield from catalog.list_tables(namespace)
            yield from _identifiers(catalog, namespace)
