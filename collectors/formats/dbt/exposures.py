"""The dashboards and applications that a dbt project says use its models."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct, field


class _DependsOn(Struct):
    nodes: list[str] = []


class _Entry(Struct):
    name: str = ""
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    depends_on: _DependsOn = field(default_factory=_DependsOn)


class _Manifest(Struct):
    nodes: dict[str, _Entry] = {}
    sources: dict[str, _Entry] = {}
    exposures: dict[str, _Entry] = {}


def exposures_in(manifest: bytes) -> Iterator[tuple[str, str]]:
    """Gives each table with an exposure's name. A manifest that cannot be read has none, and fails as a source."""
    try:
        found = msgspec.json.decode(manifest, type=_Manifest)
    except ValueError:
        return
    nodes = found.sources | found.nodes
    for exposure in found.exposures.values():
        for node in filter(None, map(nodes.get, exposure.depends_on.nodes)):
            parts = (node.database, node.schema, node.alias or node.identifier or node.name)
            yield ".".join(filter(None, parts)).lower(), exposure.name
