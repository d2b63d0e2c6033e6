"""Relates what a repository declares to what ran."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from collectors.model.digest import digest
from collectors.model.facts import FEEDING_KINDS, Basis, Kind, Lineage, Origin
from collectors.model.names import fits, is_path, is_pattern
from monitor.reconcile.facts import DatasetFacts, Declaration
from monitor.reconcile.identity import Identity, Names


def statement_hash(lineage: Lineage) -> int:
    """Tells a pattern's statements apart, whatever is known of their columns."""
    return digest(repr((lineage.target, lineage.inputs)))


def open_patterns(lineage: Lineage) -> list[str]:
    return [name for name in lineage.inputs if is_pattern(name) and not is_path(name) and name not in lineage.wildcards]


def with_patterns_resolved(facts: DatasetFacts, now: int) -> tuple[DatasetFacts, list[Lineage]]:
    """Fill in the run-time names that this table's runs explain. Also gives the adopted pattern statements."""
    if not (facts.pattern_declarations or any(open_patterns(d.lineage) for d in facts.declarations)):
        return facts, []
    identity = Identity(facts)
    ran = [run.lineage for run in facts.runs if run.basis > Basis.WITNESS and run.ended_at <= now]
    latest_first = list(dict.fromkeys(reversed(ran)))

    def resolved(declaration: Declaration) -> Declaration | None:
        for run in latest_first:
            if (run.kind is Kind.VIEW) == (declaration.lineage.kind is Kind.VIEW) and (
                lineage := _fit(declaration.lineage, run, identity)
            ):
                return replace(declaration, lineage=replace(lineage, target=facts.name))
        return None

    own = [(resolved(d) or d) if open_patterns(d.lineage) else d for d in facts.declarations]
    candidates = [d for d in facts.pattern_declarations if d.lineage.kind in FEEDING_KINDS]
    adopted = [(d.lineage, found) for d in candidates if (found := resolved(d))]
    declarations = [*own, *(found for _, found in adopted)]
    return replace(facts, declarations=declarations), [pattern for pattern, _ in adopted]


def _fit(declared: Lineage, run: Lineage, identity: Identity) -> Lineage | None:
    """`declared` with the run's names for its patterns, if the two then have the same inputs."""
    patterns = open_patterns(declared)
    spelled = tuple(name for name in declared.inputs if name not in patterns)
    known = identity.bases(replace(declared, inputs=spelled))
    read = identity.upstreams(run)
    matched = {}
    for pattern in patterns:
        fitting = sorted(name for name in read if fits(name, pattern))
        matched[pattern] = [name for name in fitting if name not in known] or fitting
    inputs = tuple(sorted({*spelled, *(name for names in matched.values() for name in names)}))

    def origin(old: Origin) -> Origin:
        sources = {(name, column) for table, column in old.sources for name in matched.get(table, (table,))}
        return Origin(old.column, tuple(sorted(sources)))

    lineage = replace(declared, inputs=inputs, columns=tuple(map(origin, declared.columns)))
    return lineage if all(matched.values()) and identity.bases(lineage) == identity.bases(run) else None


def explaining(declarations: Sequence[Declaration], bases: Names, identity: Identity) -> list[Declaration]:
    """The declared statements that read exactly these tables, each alone or else together."""
    if exact := [d for d in declarations if identity.bases(d.lineage) == bases]:
        return exact
    within = [d for d in declarations if identity.bases(d.lineage) <= bases]
    return within if union(identity.bases(d.lineage) for d in within) == bases else []


def closest(declarations: Sequence[Declaration], bases: Names, identity: Identity) -> Declaration:
    return min(declarations, key=lambda d: (len(identity.bases(d.lineage) ^ bases), d.place))


def union(sets: Iterable[Names]) -> Names:
    return frozenset[str]().union(*sets)
