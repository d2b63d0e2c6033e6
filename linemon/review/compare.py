"""Holds the repositories' working trees against a git ref, and both against the store."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from collectors.formats.dbt.exposures import exposures_in
from collectors.model.facts import Kind, Method
from collectors.model.records import SourceError
from collectors.sql.engine import SqlEngine
from collectors.sql.runtime.library import words_of
from collectors.transports.files.listing import matches
from linemon.review.checkout import copy_at
from linemon.review.findings import BlindSpot, Edge, Review
from linemon.review.impact import Impact
from linemon.review.losses import losses_between, new_statements
from linemon.review.trees import Account, Columns, Tree
from linemon.review.unknown import unknown_names
from monitor.config import Source
from monitor.model.errors import UsageError
from monitor.queries.graph import Graph
from monitor.queries.view import View
from monitor.store import columns
from monitor.store.datasets import id_of


def review(view: View, ref: str) -> Review:
    """Raises UsageError."""
    static = (source for source in view.config.sources if source.method is Method.STATIC)
    paths = [(source, Path(source.endpoint.address)) for source in static if "://" not in source.endpoint.address]
    if not paths:
        raise UsageError("there is no repository to review: add a source of type sql or dbt with a local path")
    with TemporaryDirectory() as folder, SqlEngine(workers=1) as engine:
        copies = [(source, _copy(source, path, ref, Path(folder, str(at)))) for at, (source, path) in enumerate(paths)]
        # dbt's manifest is seldom in git. Its models then count as they are now.
        untracked = [at for at, (source, copy) in enumerate(copies) if source.type == "dbt" and not _has_files(copy)]
        copies = [paths[at] if at in untracked else one for at, one in enumerate(copies)]
        try:
            found = _compare(view, ref, Tree(copies, engine), Tree(paths, engine), _exposures(paths))
        except SourceError as error:
            raise UsageError(str(error)) from None
    why = f"its manifest is not in git at {ref}, so changes to its models are not seen"
    found.blind_spots += [BlindSpot(os.path.relpath(paths[at][1]), 1, why) for at in untracked]
    return found


def _compare(view: View, ref: str, before: Tree, after: Tree, exposures: dict[str, set[str]]) -> Review:
    @cache
    def stored(table: str) -> Columns | None:
        return columns.believed(view.db, [id_of(table)]).get(id_of(table))

    graph, base, head = Graph(view), before.settled(stored), after.settled(stored)
    losses = losses_between(base, head, stored)

    def schemas(table: str) -> Columns | None:
        return head.schemas.get(table) or stored(table)

    def with_lost(table: str) -> Columns | None:
        lost = [loss.column for loss in losses if loss.table == table and loss.column]
        known = schemas(table)
        return known and tuple(dict.fromkeys((*known, *lost)))

    def with_added(table: str) -> Columns | None:
        """An ALTER is not folded into the columns that another file defines."""
        altered = (
            one.text for one in head.statements if one.lineage.target == table and one.lineage.kind is Kind.ALTER
        )
        known = schemas(table)
        return known and (*known, *(word for text in altered for word in words_of(text)))

    impact = Impact(graph, base, after.read(with_lost) if losses else head, exposures)
    unknown = unknown_names(graph, base, after.read(lambda _: None), with_added, losses)
    touched = {one.place.file for one in new_statements(base, head)} | {
        place.file for place in head.blind_spots.keys() - base.blind_spots.keys()
    }
    return Review(
        base=ref,
        added=sorted(_only_in(head, base)),
        removed=sorted(_only_in(base, head)),
        breaks=list(filter(None, map(impact.of, losses))),
        unknown=sorted({one.name: one for one in unknown}.values()),
        # SQL that cannot be read may use what is lost, wherever it is.
        blind_spots=sorted(
            BlindSpot(*place, str(why)) for place, why in head.blind_spots.items() if losses or place.file in touched
        ),
    )


def _only_in(one: Account, other: Account) -> Iterator[Edge]:
    return (Edge(*edge, *place) for edge, place in one.edges.items() if edge not in other.edges)


def _copy(source: Source, path: Path, ref: str, into: Path) -> Path:
    return copy_at(ref, path, into, lambda name: matches(name.rpartition("/")[2], source.format.file_patterns))


def _has_files(path: Path) -> bool:
    return path.is_file() or any(path.rglob("*.json"))


def _exposures(paths: list[tuple[Source, Path]]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for source, path in paths:
        for manifest in ([path] if path.is_file() else path.rglob("manifest.json")) if source.type == "dbt" else ():
            for table, exposure in exposures_in(manifest.read_bytes(), source.format.settings.dialect):
                found[source.scope.name(table)].add(exposure)
    return found
