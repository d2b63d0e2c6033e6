"""The half of a table's identity that follows from its spelling and its source's config alone.

The other half depends on facts that may arrive later (locations, renames, the inventory's catalogs), and is
settled when reconciling.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache

from msgspec.structs import replace

from collectors.model import names
from collectors.model.facts import Kind, Lineage, Partition
from collectors.model.name_dates import SHARD_IN_NAME
from monitor.model.addresses import address_of
from monitor.model.text import shortened

DEFAULT_WAREHOUSE = "default"

_SCHEME_ALIASES = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb"}
# One cluster's file system, which its users spell with any of several hosts or with none.
_CLUSTER_SCHEMES = ("", "file", "hdfs", "viewfs", "webhdfs")
_URL = re.compile(r"(?:([a-zA-Z][\w+.-]*):(?://([^/]*))?)?(.*)", re.DOTALL)

# Athena and Databricks give these names to the metastore that they sit on. Other engines leave it unnamed.
_FIXED_CATALOGS = ("awsdatacatalog.", "hive_metastore.")
_DECORATOR = re.compile(r"\$(?:\d{4,}|__(?:null|unpartitioned)__)$", re.IGNORECASE)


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
        if all(self.name(name) == name for name in spelled.names):
            return spelled
        # To drop a partition or a branch is not to drop its table.
        is_of_part = spelled.kind in (Kind.DROP, Kind.CREATE) and whole_table(spelled.target) != spelled.target
        return (replace(spelled, kind=Kind.ALTER, schema=()) if is_of_part else spelled).renamed(self.name)

    def address(self, spelled: str) -> str:
        """A table that the config puts into a warehouse needs no address."""
        namespace = names.split_namespace(spelled)[0]
        return "" if _plain(namespace) in dict(self.warehouses) else address_of(namespace)

    def addressed_lineage(self, spelled: Lineage) -> Lineage:
        """Gives the lineage under linemon's names, with the addresses that its record gave them."""
        found = {self.address(name) for name in spelled.names if not names.is_path(name)}
        lineage = self.lineage(spelled)
        if len(found) < 2:
            return replace(lineage, address=found.pop()) if any(found) else lineage
        addressed = spelled.renamed(lambda name: names.in_namespace(self.address(name), self.name(name)))
        return replace(lineage, address=self.address(spelled.target), addressed=addressed)


@dataclass(frozen=True)
class NameRules:
    """What the config says of datasets' names and of servers' addresses."""

    # This maps each name to the one that it stands for.
    same: Mapping[str, str] = field(default_factory=dict)
    # Each pair is sorted.
    separate: frozenset[tuple[str, ...]] = frozenset()
    scratch: tuple[str, ...] = ()

    def separates(self, one: str, other: str) -> bool:
        return tuple(sorted((one, other))) in self.separate


@lru_cache(maxsize=2**16)
def _name(scope: Scope, spelled: str) -> str:
    return shortened(_path(scope, spelled) if names.is_path(spelled) else _table(scope, spelled))


def _table(scope: Scope, spelled: str) -> str:
    namespace, table = names.split_namespace(spelled)
    parts = whole_table(table.partition("@")[0]).split(".") if not table.startswith("@") else [table]
    mapped = dict(scope.warehouses)
    warehouse = mapped.get(_plain(namespace), scope.warehouse)
    if len(parts) > 2 and parts[0] in names.SESSION_CATALOGS:
        del parts[0]
    if len(parts) == 2 and scope.default_catalog not in ("", *names.SESSION_CATALOGS):
        parts.insert(0, scope.default_catalog)
    if len(parts) > 2 and parts[0].lower() in mapped:
        warehouse = mapped[parts.pop(0).lower()]
    return _in_warehouse(warehouse, ".".join(parts))


def _plain(namespace: str) -> str:
    return namespace.lower().partition(names.CATALOG_MARK)[0]


def whole_table(table: str) -> str:
    """Takes off BigQuery's partition decorator, and an Iceberg branch or tag that cannot be a table's own name."""
    above = table_of_branch(table)
    return above if above and table.count(".") > 2 else _DECORATOR.sub("", table)


def table_of_branch(name: str) -> str:
    """Gives `db.t` for `db.t.branch_audit`, which may as well be a table in the catalog `db`."""
    table, _, last = name.rpartition(".")
    return table if "." in table and last.startswith(("branch_", "tag_")) else ""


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


def is_wildcard_table(pattern: str) -> bool:
    return pattern.find(names.WILDCARD) == len(pattern) - 1 and "." in pattern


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


def without_date(table: str) -> str:
    """DataHub keeps a family of dated tables under this name."""
    family = family_of(table) or table
    return family[:-1].rstrip("_") if family.endswith(names.WILDCARD) else family


def catalog_of(table: str) -> str:
    """Gives the catalog with its warehouse, or "" for a name that has none."""
    return table.partition(".")[0] if table.count(".") == 2 else ""


def has_fixed_catalog(table: str) -> bool:
    return table.count(".") == 2 and split_warehouse(table)[1].lower().startswith(_FIXED_CATALOGS)


def parents_of(path: str) -> list[str]:
    """The path and each folder above it, deepest first."""
    root = path.index("://") + 3 if "://" in path else 0
    cuts = [at for at in range(len(path) - 1, root, -1) if path[at] == "/"]
    return [path, *(path[:cut] for cut in cuts)]


def matches(table: str, patterns: tuple[str, ...]) -> bool:
    """Whether a config pattern fits. One without a warehouse or catalog fits any."""
    if not patterns:
        return False
    bare = split_warehouse(split_warehouse(table)[1])[1]
    spellings = {table, bare, without_catalog(bare) or bare}
    if bare.count(".") == 1 and any(pattern.startswith(_FIXED_CATALOGS) for pattern in patterns):
        spellings.update(catalog + bare for catalog in _FIXED_CATALOGS)
    return any(names.fits(spelling, pattern) for pattern in patterns for spelling in spellings)
