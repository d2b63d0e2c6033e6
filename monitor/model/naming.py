"""The half of a table's identity that follows from its spelling and its source's config alone.

The other half depends on facts that may arrive later (locations, renames, the inventory's catalogs), and is
settled when reconciling.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from msgspec.structs import replace

from collectors.model import names
from collectors.model.facts import Column, Lineage, Origin, Partition
from collectors.model.name_dates import SHARD_IN_NAME
from monitor.model.text import shortened

DEFAULT_WAREHOUSE = "default"

_SCHEME_ALIASES = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb"}
# One cluster's file system, which its users spell with any of several hosts or with none.
_CLUSTER_SCHEMES = ("", "file", "hdfs", "viewfs", "webhdfs")
_URL = re.compile(r"(?:([a-zA-Z][\w+.-]*):(?://([^/]*))?)?(.*)", re.DOTALL)


class Shape(StrEnum):
    TABLE = "table"
    PATH = "path"
    PATTERN = "pattern"


@dataclass(frozen=True)
class Scope:
    """How one source's spellings become linemon's names."""

    warehouse: str = DEFAULT_WAREHOUSE
    default_catalog: str = ""
    # (dataset namespace or catalog, the warehouse that it stands for)
    warehouses: tuple[tuple[str, str], ...] = ()

    def name(self, spelled: str) -> str:
        return _name(self, spelled)

    def lineage(self, spelled: Lineage) -> Lineage:
        def columns(sources: tuple[Column, ...]) -> tuple[Column, ...]:
            return tuple(sorted({(self.name(table), column) for table, column in sources}))

        if all(self.name(name) == name for name in (spelled.target, *spelled.inputs)) and not any(
            self.name(table) != table for origin in spelled.columns for table, _ in origin.sources
        ):
            return spelled
        return replace(
            spelled,
            target=self.name(spelled.target),
            inputs=tuple(sorted(set(map(self.name, spelled.inputs)))),
            columns=tuple(Origin(origin.column, columns(origin.sources)) for origin in spelled.columns),
            indirect=columns(spelled.indirect),
        )


@lru_cache(maxsize=2**16)
def _name(scope: Scope, spelled: str) -> str:
    return shortened(_path(scope, spelled) if names.is_path(spelled) else _table(scope, spelled))


def _table(scope: Scope, spelled: str) -> str:
    namespace, table = names.split_namespace(spelled)
    parts = table.partition("@")[0].split(".") if not table.startswith("@") else [table]
    mapped = dict(scope.warehouses)
    warehouse = mapped.get(namespace.lower(), scope.warehouse)
    if len(parts) > 2 and parts[0] in names.SESSION_CATALOGS:
        del parts[0]
    if len(parts) == 2 and scope.default_catalog not in ("", *names.SESSION_CATALOGS):
        parts.insert(0, scope.default_catalog)
    if len(parts) > 2 and parts[0].lower() in mapped:
        warehouse = mapped[parts.pop(0).lower()]
    return _in_warehouse(warehouse, ".".join(parts))


def _path(scope: Scope, spelled: str) -> str:
    match = _URL.fullmatch(spelled)
    assert match  # every part of the expression is optional
    scheme = (match[1] or "").lower()
    folders = [folder for folder in match[3].split("/") if folder]
    # Partition folders, and the files or globs below them, belong to the dataset above.
    cut = next((at for at, folder in enumerate(folders) if at and names.is_partition_folder(folder)), len(folders))
    while cut > 1 and folders[cut - 1].startswith(names.WILDCARD):
        cut -= 1
    path = "/" + "/".join(folders[:cut])
    if scheme in _CLUSTER_SCHEMES:
        return _in_warehouse(scope.warehouse, path)
    return f"{_SCHEME_ALIASES.get(scheme, scheme)}://{match[2] or ''}{path}"


def _in_warehouse(warehouse: str, name: str) -> str:
    return name if warehouse == DEFAULT_WAREHOUSE else f"{warehouse}:{name}"


def partition_in_path(spelled: str) -> Partition:
    """The partition that a path's own folders name, if any."""
    return names.parse_partition(spelled) if "=" in spelled and names.is_path(spelled) else ()


def shape_of(name: str) -> Shape:
    if names.is_path(name):
        return Shape.PATH
    return Shape.PATTERN if names.is_pattern(name) else Shape.TABLE


def split_warehouse(table: str) -> tuple[str, str]:
    warehouse, colon, rest = table.partition(":")
    return (warehouse, rest) if colon and "." not in warehouse else (DEFAULT_WAREHOUSE, table)


def schema_of(table: str) -> str:
    return table.rpartition(".")[0]


def without_catalog(table: str) -> str | None:
    """`schema.table`, for a name that has a catalog."""
    warehouse, rest = split_warehouse(table)
    parts = rest.split(".")
    return _in_warehouse(warehouse, ".".join(parts[1:])) if len(parts) == 3 else None


def family_of(table: str) -> str | None:
    """The pattern that a dated table shares with its siblings: `ads.region_*` for `ads.region_20260102`."""
    schema, dot, last = table.rpartition(".")
    pattern = SHARD_IN_NAME.sub(names.WILDCARD, last)
    return schema + dot + pattern if pattern != last else None


def parents_of(path: str) -> list[str]:
    """The path and each folder above it, deepest first."""
    root = path.index("://") + 3 if "://" in path else 0
    cuts = [at for at in range(len(path) - 1, root, -1) if path[at] == "/"]
    return [path, *(path[:cut] for cut in cuts)]


def matches(table: str, patterns: tuple[str, ...]) -> bool:
    """Whether a config pattern fits. One without a warehouse or catalog fits any."""
    if not patterns:
        return False
    bare = split_warehouse(table)[1]
    spellings = {table, bare, without_catalog(bare) or bare}
    return any(names.fits(spelling, pattern) for pattern in patterns for spelling in spellings)
