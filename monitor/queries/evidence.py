"""The runs and declarations behind a table's lineage, down to their raw records."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from sqlalchemy import select

from collectors.facts import NO_PARTITIONS, Basis, Lineage, Partitions
from monitor.queries.view import View
from monitor.reconcile.report import Evidence
from monitor.store import lineages, raw
from monitor.store.codec import unpack
from monitor.store.datasets import Tie, id_of
from monitor.store.schema import actors, declarations, runs, ties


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
    # For `raw_record`. An inventory's writes have none.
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


def runs_of(view: View, table: str, *, reads: bool = False, until: int | None = None, limit: int = 200) -> list[RunRow]:
    """The latest first: the statements that changed the table, or with `reads` those that only read it."""
    query = (
        select(runs, actors.c.engine, actors.c.producer, actors.c.job.label("job_name"), actors.c.user)
        .outerjoin(actors, actors.c.id == runs.c.actor_id)
        .where(runs.c.dataset_id.in_(_with_followed(view, table)), runs.c.source_id.in_(view.source_names))
        .where(runs.c.lineage_id.is_(None) if reads else runs.c.lineage_id.is_not(None))
        .order_by(runs.c.ended_at.desc(), runs.c.source_id)
    )
    if until is not None:
        query = query.where(runs.c.ended_at <= until)
    found = view.db.execute(query.limit(limit)).all()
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


def declarations_of(view: View, table: str) -> list[DeclarationRow]:
    """The latest first, retired ones too."""
    query = select(declarations).where(
        declarations.c.dataset_id.in_(_with_followed(view, table)), declarations.c.source_id.in_(view.source_names)
    )
    found = view.db.execute(query.order_by(declarations.c.valid_from.desc(), declarations.c.place)).all()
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


def raw_record(view: View, run: RunRow) -> raw.Raw | None:
    return raw.load(view.db, *run.raw_link) if run.raw_link else None


def find(view: View, table: str, evidence: Evidence) -> RunRow | DeclarationRow | None:
    """What a gap's evidence points at."""
    if evidence.at is None:
        declared = declarations_of(view, table)
        return next((d for d in declared if (d.source, d.place) == (evidence.source, evidence.place)), None)
    near = runs_of(view, table, until=evidence.at, limit=50)
    return next((run for run in near if (run.source, run.ended_at) == (evidence.source, evidence.at)), None)


def _with_followed(view: View, table: str) -> list[int]:
    mine = (ties.c.dataset_id == id_of(table), ties.c.kind.in_((Tie.FOLLOWS, Tie.FITS)))
    return [id_of(table), *view.db.scalars(select(ties.c.other_id).where(*mine))]
