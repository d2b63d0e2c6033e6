"""The runs and declarations behind a table's lineage, down to their raw records."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, func, select

from collectors.model.facts import FEEDING_KINDS, NO_PARTITIONS, Basis, Contents, Lineage, Method, Partition, Partitions
from collectors.model.times import DAY
from monitor.queries.identity import namesakes_in
from monitor.queries.view import View
from monitor.reconcile.facts import CLOCK_SKEW
from monitor.reconcile.results import Evidence
from monitor.store import lineages, raw
from monitor.store.codec import decompress, unpack
from monitor.store.datasets import Dependency, id_of
from monitor.store.listed_writes import Listed
from monitor.store.schema import actors, declarations, dependencies, listings, misses, results, runs, sources

# How many of a source's latest runs on a table are searched for one that makes a claim.
_CLAIMS_SEARCHED = 2000


class RunRow(Struct, kw_only=True):
    source: str
    started_at: int
    ended_at: int
    basis: Basis
    # None for a read.
    lineage: Lineage | None
    partitions: Partitions
    engine: str
    producer: str
    job: str
    user: str
    # `raw_record` takes this. An inventory's writes have none.
    raw_link: tuple[int, int] | None


class DeclarationRow(Struct, kw_only=True):
    source: str
    lineage: Lineage
    place: str
    revision: str
    text: str
    # 0 for what the source's first read found.
    valid_from: int
    retired_at: int | None


class MissRow(Struct, frozen=True):
    """A write that `witness` saw, and that the source in question was expected to report."""

    table: str
    at: int
    witness: str
    producer: str


class ListingRow(Struct):
    """What an inventory says of a table now."""

    is_view: bool
    owner: str
    contents: Contents
    partitions: tuple[tuple[Partition, Contents], ...]


Claim = RunRow | DeclarationRow


def runs_of(
    view: View,
    table: str,
    *,
    reads: bool = False,
    source: str = "",
    until: int | None = None,
    offset: int = 0,
    limit: int = 200,
) -> list[RunRow]:
    """The latest first: the statements that changed the table, or with `reads` those that only read it."""
    conditions = _on_table(view, table, reads, source)
    if until is not None:
        conditions.append(runs.c.ended_at <= until)
    return _runs(view, conditions, offset, limit)


def count_runs(view: View, table: str, *, reads: bool = False) -> int:
    return view.db.scalar(select(func.count()).select_from(runs).where(*_on_table(view, table, reads, ""))) or 0


def latest_runs(view: View, source: str, *, producer: str = "", limit: int = 200) -> list[RunRow]:
    """The writes that a source reported last, on any table, from the day before its last event on."""
    id = view.source_ids.get(source)
    last_at = view.db.scalar(select(sources.c.last_event_at).where(sources.c.id == id))
    if last_at is None:
        return []
    conditions = [runs.c.source_id == id, runs.c.lineage_id.is_not(None)]
    conditions.append(runs.c.ended_at.between(last_at - DAY, last_at))
    return _runs(view, [*conditions, *([actors.c.producer == producer] if producer else [])], 0, limit)


def _on_table(view: View, table: str, reads: bool, source: str) -> list[ColumnElement[bool]]:
    return [
        runs.c.dataset_id.in_(_with_followed(view, table)),
        runs.c.source_id.in_([id for name, id in view.source_ids.items() if source in ("", name)]),
        runs.c.lineage_id.is_(None) if reads else runs.c.lineage_id.is_not(None),
        *([] if reads else namesakes_in(view).only_of(table, runs)),
    ]


def _runs(view: View, conditions: list[ColumnElement[bool]], offset: int, limit: int) -> list[RunRow]:
    query = (
        select(runs, actors.c.engine, actors.c.producer, actors.c.job.label("job_name"), actors.c.user)
        .outerjoin(actors, actors.c.id == runs.c.actor_id)
        .where(*conditions)
        .order_by(runs.c.ended_at.desc(), runs.c.source_id, runs.c.key, runs.c.dataset_id, runs.c.lineage_id)
    )
    found = view.db.execute(query.offset(offset).limit(limit)).all()
    known = lineages.load(view.db, {row.lineage_id for row in found} - {None})
    return [_run_row(view, row, known.get(row.lineage_id)) for row in found]


def _run_row(view: View, row: Any, lineage: Lineage | None) -> RunRow:
    return RunRow(
        source=view.source_names[row.source_id],
        started_at=row.started_at,
        ended_at=row.ended_at,
        basis=Basis(row.basis),
        lineage=lineage,
        partitions=unpack(row.partitions, Partitions) if row.partitions else NO_PARTITIONS,
        engine=row.engine or "",
        producer=row.producer or "",
        job=row.job_name or "",
        user=row.user or "",
        raw_link=None if row.raw_block is None else (row.raw_block, row.raw_index),
    )


def declarations_of(view: View, table: str, *, with_catalogs: bool = False) -> list[DeclarationRow]:
    """The latest first, retired ones too. What a catalog shows is evidence for its own gap, and of nothing else."""
    wanted = {source.name for source in view.config.sources if with_catalogs or source.method is not Method.CATALOG}
    source_ids = [id for id, name in view.source_names.items() if name in wanted]
    query = select(declarations).where(
        declarations.c.dataset_id.in_(_with_followed(view, table)), declarations.c.source_id.in_(source_ids)
    )
    then = (declarations.c.place, declarations.c.source_id, declarations.c.lineage_id)
    found = view.db.execute(query.order_by(declarations.c.valid_from.desc(), *then)).all()
    known = lineages.load(view.db, {row.lineage_id for row in found})
    return [
        DeclarationRow(
            source=view.source_names[row.source_id],
            lineage=known[row.lineage_id],
            place=row.place,
            revision=row.revision,
            text=row.text,
            valid_from=row.valid_from,
            retired_at=row.retired_at,
        )
        for row in found
    ]


def raw_record(view: View, run: RunRow) -> raw.RawRecord | None:
    return raw.load(view.db, *run.raw_link) if run.raw_link else None


def find(view: View, table: str, evidence: Evidence) -> RunRow | DeclarationRow | None:
    """What a gap's evidence points at."""
    if evidence.at is None:
        declared = declarations_of(view, table, with_catalogs=True)
        return next((d for d in declared if (d.source, d.place) == (evidence.source, evidence.place)), None)
    latest = runs_of(view, table, source=evidence.source, until=evidence.at, limit=1)
    return next((run for run in latest if run.ended_at == evidence.at), None)


def nearest_run(view: View, table: str, source: str, at: int) -> RunRow | None:
    """Sources' clocks differ, so one's time of a write is only near another's."""
    before = runs_of(view, table, source=source, until=at, limit=1)
    after = runs_of(view, table, source=source, until=at + CLOCK_SKEW)
    return min(before + after, key=lambda run: abs(run.ended_at - at), default=None)


def latest_claims(view: View, table: str, says: Callable[[Claim], bool] = lambda _: True) -> list[Claim]:
    """Gives each source's latest statement that feeds the table. It prefers those for which `says` holds."""
    standing = [one for one in declarations_of(view, table) if one.retired_at is None]
    found = []
    for name in view.source_ids:
        own: list[Claim] = [one for one in standing if one.source == name]
        own += runs_of(view, table, source=name, limit=_CLAIMS_SEARCHED)
        feeding = [one for one in own if one.lineage and one.lineage.kind in FEEDING_KINDS]
        if feeding:
            found.append(next(filter(says, feeding), feeding[0]))
    return found


def missed_writes(
    view: View, source: str, *, since: int = 0, until: int | None = None, producer: str = "", limit: int = 1000
) -> list[MissRow]:
    """The latest first."""
    query = (
        select(results.c.name, misses.c.at, misses.c.witness_id, misses.c.producer)
        .join_from(misses, results, results.c.dataset_id == misses.c.dataset_id)
        .where(misses.c.source_id == view.source_ids.get(source), misses.c.at.between(since, until or view.now))
        .where(misses.c.witness_id.in_(view.source_names))
        .order_by(misses.c.at.desc(), results.c.name)
    )
    if producer:
        query = query.where(misses.c.producer == producer)
    found = view.db.execute(query.limit(limit))
    return [MissRow(name, at, view.source_names[witness], by) for name, at, witness, by in found]


def listing_of(view: View, table: str, source: str) -> ListingRow | None:
    """An inventory keeps no records of its writes, so this is the evidence for them."""
    query = select(listings.c.body, listings.c.partitions).where(
        listings.c.dataset_id.in_(_with_followed(view, table)), listings.c.source_id == view.source_ids.get(source)
    )
    row = view.db.execute(query.order_by(listings.c.gone_at.is_not(None), listings.c.dataset_id)).first()
    if row is None:
        return None
    listed = unpack(row.body, Listed)
    partitions = decompress(row.partitions, tuple[tuple[Partition, Contents], ...])
    return ListingRow(listed.is_view, listed.owner, listed.contents, partitions)


def _with_followed(view: View, table: str) -> list[int]:
    mine = (dependencies.c.dataset_id == id_of(table), dependencies.c.kind.in_((Dependency.FOLLOWS, Dependency.FITS)))
    return [id_of(table), *view.db.scalars(select(dependencies.c.other_id).where(*mine))]
