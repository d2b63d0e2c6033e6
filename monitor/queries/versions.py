"""How each source's account of a table changed over time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec import Struct
from sqlalchemy import Select, Table, select

from collectors.model.facts import FEEDING_KINDS, Basis, Lineage, Method
from monitor.queries.evidence import declarations_of
from monitor.queries.identity import namesakes_in
from monitor.queries.view import View
from monitor.store import lineages, schema
from monitor.store.datasets import Dependency, id_of
from monitor.store.rollups import job_runs, stored_spans, stretch_of
from monitor.store.schema import actors, dependencies, runs

_LATEST_RUNS = 5000


class Version(Struct, kw_only=True):
    """A stretch of time in which one job's runs, or one declaration, had the same lineage."""

    source: str
    method: Method
    # The job's name or the declaration's place. Empty where the source names no job.
    job: str
    # 0 for what a repository's first read found.
    first_at: int
    # This is the version's last run, or when the declaration was retired. It is None while a declaration stands.
    last_at: int | None
    runs: int
    lineages: frozenset[Lineage]
    # The upstreams are spelled as the source spells them.
    upstreams: tuple[str, ...]
    # Against the version that it replaced, if any.
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


def versions(view: View, table: str) -> list[Version]:
    """The latest first."""
    methods = {source.name: source.method for source in view.config.sources}
    found = [*_ran(view, table, methods), *_declared(view, table, methods)]
    found.sort(key=lambda version: (version.first_at, version.source, version.job))
    for at, version in enumerate(found):
        earlier = (found[before] for before in reversed(range(at)))
        if replaced := next((one for one in earlier if _replaces(version, one)), None):
            version.added = tuple(name for name in version.upstreams if name not in replaced.upstreams)
            version.removed = tuple(name for name in replaced.upstreams if name not in version.upstreams)
    return found[::-1]


def _replaces(version: Version, earlier: Version) -> bool:
    is_same_job = version.source == earlier.source and (version.job == earlier.job or not version.runs)
    return is_same_job and earlier.last_at is not None and earlier.last_at <= version.first_at


def _ran(view: View, table: str, methods: dict[str, Method]) -> Iterator[Version]:
    followed = select(dependencies.c.other_id).where(
        dependencies.c.dataset_id == id_of(table), dependencies.c.kind == Dependency.FOLLOWS
    )
    ids, namesakes = [id_of(table), *view.db.scalars(followed)], namesakes_in(view)

    def told_in(stored: Table) -> Select[*tuple[Any, ...]]:
        query = select(stored, actors.c.job.label("name")).outerjoin(actors, actors.c.id == stored.c.actor_id)
        return query.where(
            stored.c.dataset_id.in_(ids), stored.c.source_id.in_(view.source_names), *namesakes.only_of(table, stored)
        )

    query = told_in(runs).where(runs.c.basis > int(Basis.WITNESS), runs.c.ended_at <= view.now)
    ran = view.db.execute(query.order_by(runs.c.ended_at.desc(), runs.c.key).limit(_LATEST_RUNS)).all()
    rolled_up = view.db.execute(told_in(schema.versions).where(schema.versions.c.first_at <= view.now)).all()
    known = lineages.load(view.db, {row.lineage_id for row in (*ran, *rolled_up)})
    jobs: dict[tuple[int, int], tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for row in rolled_up:
        jobs[row.source_id, row.job][0].append(row)
    for row in reversed(ran):
        if known[row.lineage_id].kind in FEEDING_KINDS:
            jobs[row.source_id, row.job][1].append(row)
    for (source_id, _), (old, recent) in jobs.items():
        source = view.source_names[source_id]
        stretches = [*stored_spans(old), *(stretch_of(each, is_expired=False) for each in job_runs(recent))]
        stretches.sort(key=lambda stretch: stretch.first_at)
        for said, group in groupby(stretches, lambda stretch: frozenset(known[id] for id in stretch.told)):
            alike = list(group)
            yield Version(
                source=source,
                method=methods[source],
                job=max(row.name or "" for row in alike[-1].told.values()),
                first_at=alike[0].first_at,
                last_at=alike[-1].last_at,
                runs=sum(stretch.runs for stretch in alike),
                lineages=said,
                upstreams=tuple(sorted({name for lineage in said for name in lineage.inputs} - {table})),
            )


def _declared(view: View, table: str, methods: dict[str, Method]) -> Iterator[Version]:
    for row in declarations_of(view, table):
        if row.lineage.kind in FEEDING_KINDS:
            yield Version(
                source=row.source,
                method=methods[row.source],
                job=row.place,
                first_at=row.valid_from,
                last_at=row.retired_at,
                runs=0,
                lineages=frozenset([row.lineage]),
                upstreams=tuple(name for name in row.lineage.inputs if name != table),
            )
