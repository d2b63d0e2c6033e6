"""Delta Lake's log: `_delta_log/00000000000000000007.json`, with one action a line.

    {"commitInfo": {"timestamp": 1794967200000, "operation": "WRITE"}}
    {"add": {"path": "dt=2026-11-18/part-0.parquet", "partitionValues": {"dt": "2026-11-18"}, "dataChange": true}}

See https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
"""

import posixpath
import re
from typing import Any

import msgspec
from msgspec import Struct

from collectors.model.facts import Commit, Inventory
from collectors.model.format import Folder, NoOptions, TableLogFormat, TableState
from collectors.model.names import NULL_PARTITION_VALUE

_COMMIT = re.compile(r"(\d{20})\.json")


class _File(Struct, rename="camel"):
    data_change: bool = True
    partition_values: dict[str, str | None] | None = None


class _Metadata(Struct, rename="camel"):
    schema_string: str = "{}"
    partition_columns: list[str] = []


class _CommitInfo(Struct, rename="camel"):
    """Each writer may put here what it likes."""

    timestamp: Any = None
    in_commit_timestamp: Any = None
    operation: Any = None
    # Trino gives its own id for the query.
    operation_parameters: Any = None


class _Action(Struct, rename="camel"):
    add: _File | None = None
    meta_data: _Metadata | None = None
    commit_info: _CommitInfo | None = None


class _Checksum(Struct):
    metadata: _Metadata | None = None


class _Field(Struct):
    name: str
    metadata: dict[str, Any] = {}


class _Schema(Struct):
    fields: list[_Field] = []


class _Cursor(Struct):
    version: int = -1
    # A table that was made anew has another file of this version.
    written_at: int = 0
    columns: list[str] = []
    keys: list[str] = []
    # With column mapping, a file's partition values are under these names.
    physical: dict[str, str] = {}

    def describe(self, metadata: _Metadata) -> None:
        fields = msgspec.json.decode(metadata.schema_string, type=_Schema).fields
        self.columns = [one.name.lower() for one in fields]
        self.keys = [name.lower() for name in metadata.partition_columns]
        names = ((one.metadata.get("delta.columnMapping.physicalName"), one.name.lower()) for one in fields)
        self.physical = {physical: name for physical, name in names if physical and name in self.keys}


_ACTIONS = msgspec.json.Decoder(_Action)


class Delta(TableLogFormat[NoOptions]):
    log_folder, log_file = "_delta_log", _COMMIT

    def read_table(self, files: Folder, folder: str, cursor: Any, metadata: str = "") -> TableState | None:
        log = posixpath.join(folder, self.log_folder)
        names = files.names_in(log)[0]
        versions = {int(found[1]): name for name in names if (found := _COMMIT.fullmatch(name))}
        if not versions:
            return None
        at = msgspec.convert(cursor or {}, _Cursor)
        is_new = at.version > max(versions) or (at.version in versions and names[versions[at.version]] != at.written_at)
        at = _Cursor() if is_new else at
        first, problem = min(versions), ""
        if 0 <= at.version < first - 1:
            problem = (
                f"its log was cleaned up past version {at.version}, the last that was read, so the commits before "
                f"version {first} are lost; collect more often than delta.logRetentionDuration"
            )
        if first > at.version + 1 and (checksum := f"{max(versions):020}.crc") in names:
            # The commit that gave the columns may be gone, and a checkpoint is Parquet.
            at.describe(msgspec.json.decode(files.read(f"{log}/{checksum}"), type=_Checksum).metadata or _Metadata())
        commits = []
        for version in sorted(version for version in versions if version > at.version):
            name = versions[version]
            try:
                actions = _ACTIONS.decode_lines(files.read(f"{log}/{name}"))
            except ValueError as error:
                raise ValueError(f"{name} is no commit: {error}") from None
            at.version, at.written_at = version, names[name]
            commits += _commit(actions, at)
        table = Inventory(
            name=files.location_of(folder),
            columns=tuple(at.columns),
            partition_keys=tuple(at.keys),
            commits=tuple(commits),
        )
        return TableState(table, msgspec.to_builtins(at), problem)


def _commit(actions: list[_Action], at: _Cursor) -> list[Commit]:
    """Compaction adds only files that change no data, and a DELETE brings no rows."""
    for action in actions:
        if action.meta_data:
            at.describe(action.meta_data)
    info = next((action.commit_info for action in actions if action.commit_info), _CommitInfo())
    added = [action.add.partition_values or {} for action in actions if action.add and action.add.data_change]
    if not added or info.operation in ("DELETE", "OPTIMIZE"):
        return []
    values = [{at.physical.get(key, key.lower()): value for key, value in each.items()} for each in added]
    at.keys = at.keys or list(values[0])
    partitions = {tuple((key, each.get(key) or NULL_PARTITION_VALUE) for key in at.keys) for each in values}
    time = next((one for one in (info.in_commit_timestamp, info.timestamp) if isinstance(one, int)), at.written_at)
    query_id = info.operation_parameters.get("queryId", "") if isinstance(info.operation_parameters, dict) else ""
    return [Commit(str(at.version), time, tuple(sorted(partitions - {()})), str(query_id))]
