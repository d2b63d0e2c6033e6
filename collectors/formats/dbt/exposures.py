"""The dashboards and applications that a dbt project says use its models."""

from collections.abc import Iterator

import msgspec

from collectors.formats.dbt.artifacts import Dependencies, Manifest
from collectors.formats.dbt.names import table_of
from collectors.formats.dbt.project import dialect_of_adapter


class _Exposure(msgspec.Struct):
    name: str = ""
    depends_on: Dependencies = msgspec.field(default_factory=Dependencies)


class _Manifest(Manifest):
    exposures: dict[str, _Exposure] = msgspec.field(default_factory=dict)


def exposures_in(text: bytes, default_dialect: str) -> Iterator[tuple[str, str]]:
    """Gives each table with an exposure's name. A manifest that cannot be read has none, and fails as a source."""
    try:
        manifest = msgspec.json.decode(text, type=_Manifest)
    except ValueError:
        return
    nodes = manifest.sources | manifest.nodes
    dialect = dialect_of_adapter(manifest.metadata.adapter_type or "") or default_dialect
    for exposure in manifest.exposures.values():
        for node in filter(None, map(nodes.get, exposure.depends_on.nodes)):
            yield table_of(node, dialect), exposure.name
