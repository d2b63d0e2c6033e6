"""Sees through the names that one dataset's facts mention."""

from collections.abc import Iterable

from collectors.model.facts import Lineage, Origin
from collectors.model.names import fits, is_path
from monitor.reconcile.facts import PLAIN, DatasetFacts, Declaration, Resolution, Run

Names = frozenset[str]


class Identity:
    def __init__(self, facts: DatasetFacts) -> None:
        self._links = facts.links
        # A table is not its own upstream.
        self._own = {facts.name}
        self._upstreams: dict[tuple[str, ...], Names] = {}
        self._bases: dict[tuple[str, ...], Names] = {}
        claims: tuple[Run | Declaration, ...] = (*facts.runs, *facts.declarations)
        self.wildcards = {name for claim in claims for name in claim.lineage.wildcards}

    def link(self, name: str) -> Resolution:
        return self._links.get(name, PLAIN)

    def resolve(self, name: str) -> str:
        """A path may stand for a table that was since renamed."""
        name = self.link(name).same_as or name
        return self.link(name).same_as or name

    def upstreams(self, lineage: Lineage) -> Names:
        """The tables and views that it reads: directly, through a plain path or through a wildcard."""
        if lineage.inputs not in self._upstreams:
            found: set[str] = set()
            for name in map(self.resolve, lineage.inputs):
                found.update((self.link(name).behind or ()) if is_path(name) else self._shards(name))
            self._upstreams[lineage.inputs] = frozenset(
                name for name in found - self._own if not self.link(name).is_system
            )
        return self._upstreams[lineage.inputs]

    def paths(self, lineage: Lineage) -> Names:
        """The paths and topics that it reads, and that are no table's."""
        return frozenset(name for name in map(self.resolve, lineage.inputs) if is_path(name)) - self._own

    def _shards(self, name: str) -> tuple[str, ...]:
        return (self.link(name).behind if name in self.wildcards else None) or (name,)

    def expanded(self, names: Iterable[str]) -> Names:
        """Replaces each view by its tables, and each shard by its wildcard. Methods can be compared only so."""
        found: set[str] = set()
        for name in names:
            link = self.link(name)
            found.update(link.behind if link.is_view and link.behind is not None else (name,))
        if self.wildcards:
            found = {min((one for one in self.wildcards if fits(name, one)), default=name) for name in found}
        return frozenset(found - self._own)

    def bases(self, lineage: Lineage) -> Names:
        if lineage.inputs not in self._bases:
            self._bases[lineage.inputs] = self.expanded(self.upstreams(lineage))
        return self._bases[lineage.inputs]

    def names_views(self, lineage: Lineage) -> bool:
        return any(self.link(name).is_view for name in self.upstreams(lineage))

    def is_comparable(self, lineage: Lineage, at: int) -> bool:
        """False if it reads a view whose definition is unknown, or is newer than the run."""
        links = (self.link(name) for name in self.upstreams(lineage))
        return not any(link.is_view and (link.behind is None or link.since > at) for link in links)

    def origin(self, origin: Origin) -> Origin:
        if len(origin.sources) == 1 and origin.sources[0][0] not in self._links:
            return origin
        sources = {(name, column) for table, column in origin.sources for name in self._shards(self.resolve(table))}
        return Origin(origin.column, tuple(sorted(sources)))
