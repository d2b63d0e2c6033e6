"""The parts of dbt's manifest.json and catalog.json that bear on lineage."""

import re
from typing import Any, ClassVar, TypeVar

import msgspec
from msgspec import Struct, field

from collectors.model.records import BadRecord

# An external model is a view over the files that it writes.
VIEW_MATERIALIZATIONS = ("view", "external")


class Metadata(Struct):
    dbt_schema_version: str = ""
    generated_at: str | None = None
    invocation_id: str | None = None
    project_name: str | None = None
    adapter_type: str | None = None


class Hook(Struct):
    sql: str = ""


class NodeConfig(Struct):
    materialized: str | None = None
    enabled: bool | None = True
    pre_hook: list[Hook | str] | None = field(default=None, name="pre-hook")
    post_hook: list[Hook | str] | None = field(default=None, name="post-hook")
    meta: dict[str, Any] | None = None
    group: str | None = None


class Dependencies(Struct):
    nodes: list[str] = []


class Node(Struct):
    """A model, snapshot, seed, test, operation or source."""

    resource_type: str
    name: str
    package_name: str = ""
    original_file_path: str = ""
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    source_name: str = ""
    relation_name: str | None = None
    language: str | None = None
    config: NodeConfig = field(default_factory=NodeConfig)
    depends_on: Dependencies = field(default_factory=Dependencies)
    raw_code: str | None = None
    compiled_code: str | None = None
    # Their names before dbt 1.3.
    raw_sql: str | None = None
    compiled_sql: str | None = None
    meta: dict[str, Any] | None = None

    @property
    def is_view(self) -> bool:
        return self.config.materialized in VIEW_MATERIALIZATIONS

    @property
    def owner(self) -> str:
        """dbt has no field for it. Teams put a name, a list or a table with a name in `meta`, or use a group."""
        named = ((self.meta or {}) | (self.config.meta or {})).get("owner")
        if isinstance(named, list):
            named = next(iter(named), None)
        if isinstance(named, dict):
            named = named.get("name") or named.get("email")
        return named.strip() if isinstance(named, str) and named.strip() else self.config.group or ""


class Artifact(Struct, kw_only=True):
    kind: ClassVar[str]
    versions: ClassVar[range]
    metadata: Metadata = field(default_factory=Metadata)


class Manifest(Artifact):
    kind = "manifest"
    # These are the schema versions from dbt 1.0 on.
    versions = range(4, 13)
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}


class Relation(Struct):
    name: str
    schema: str | None = None
    database: str | None = None


class CatalogColumn(Struct):
    name: str
    index: int


class CatalogTable(Struct):
    metadata: Relation
    columns: dict[str, CatalogColumn] = {}


class Catalog(Artifact):
    kind = "catalog"
    versions = range(1, 2)
    nodes: dict[str, CatalogTable]
    sources: dict[str, CatalogTable] = {}


ArtifactT = TypeVar("ArtifactT", bound=Artifact)


def read_artifact(text: str, expected: type[ArtifactT]) -> ArtifactT:
    """Raises BadRecord."""
    try:
        _check_version(msgspec.json.decode(text, type=Artifact).metadata.dbt_schema_version, expected)
        return msgspec.json.decode(text, type=expected)
    except msgspec.ValidationError as error:
        raise BadRecord("invalid_artifact", f"not a dbt {expected.kind}: {error}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        message = f"the {expected.kind} is not valid JSON; dbt may still have been writing it"
        raise BadRecord("invalid_json", message) from error


def _check_version(url: str, expected: type[Artifact]) -> None:
    found = re.search(r"/dbt/([\w-]+)/v(\d{1,6})", url)
    if not found:
        raise BadRecord("invalid_artifact", f"not a dbt {expected.kind}: it has no metadata.dbt_schema_version")
    if found[1] != expected.kind:
        raise BadRecord("invalid_artifact", f"not a dbt {expected.kind}: it is dbt's {found[1]} file")
    if int(found[2]) not in expected.versions:
        known = " to ".join(dict.fromkeys(f"v{expected.versions[at]}" for at in (0, -1)))
        raise BadRecord("unsupported_version", f"the {expected.kind} has schema v{found[2]}, and linemon reads {known}")
