"""Deletes what has outlived its retention, and what nothing refers to any more."""

from collections.abc import Collection

from sqlalchemy import Column, ColumnElement, Connection, delete, select

from monitor.reconcile.results import Absence, Assessment
from monitor.store import datasets, lineages, rows, schema
from monitor.store.codec import decompress
from monitor.store.datasets import id_of
from monitor.store.schema import declarations, dependencies, listings, results, runs, script_needs, scripts, versions
from monitor.store.schema.identity import locations, sightings
from monitor.store.schema.streams import retirements, streams

# Jobs make such names afresh for each run.
_SHORT_LIVED = (Absence.EXCLUDED, Absence.PATH, Absence.SCRATCH)
_WITH_LINEAGE = (runs, versions, declarations)


def delete_some(db: Connection, order: Column[int], most: int, *old: ColumnElement[bool]) -> bool:
    """Deletes about the first `most` old rows of a column's table, in its order. True if any may be left."""
    last = db.scalar(select(order).where(*old).order_by(order).offset(most).limit(1))
    db.execute(delete(order.table).where(*old, *([] if last is None else [order <= last])))
    return last is not None


def drop_retired(db: Connection, ids: Collection[int], oldest: int) -> set[int]:
    """Deletes these datasets' declarations that were retired before `oldest`, and gives their lineages' ids."""
    old = delete(declarations).where(declarations.c.dataset_id.in_(ids), declarations.c.retired_at < oldest)
    found = db.execute(old.returning(declarations.c.dataset_id, declarations.c.lineage_id)).all()
    datasets.facts_changed(db, {dataset for dataset, _ in found})
    return {lineage for _, lineage in found}


def forget_unused(db: Connection, ids: Collection[int], horizon: int, oldest: int) -> set[int]:
    """Forgets those that have no verdict, and that nothing has used for long. Returns their lineages' ids."""
    own = results.c.dataset_id
    uses = (
        select(dependencies.c.kind).where(dependencies.c.other_id == own),
        select(declarations.c.id).where(declarations.c.dataset_id == own),
        select(listings.c.digest).where(listings.c.dataset_id == own, listings.c.gone_at.is_(None)),
        select(schema.datasets.c.id).where(schema.datasets.c.id == own, schema.datasets.c.due_at.is_not(None)),
        select(runs.c.key).where(runs.c.dataset_id == own, runs.c.ended_at >= horizon),
    )
    is_recent = select(runs.c.key).where(runs.c.dataset_id == own, runs.c.ended_at >= oldest).exists()
    was_listed = select(listings.c.digest).where(listings.c.dataset_id == own, listings.c.gone_at >= oldest).exists()
    query = select(own, results.c.report, is_recent | was_listed).where(own.in_(ids), results.c.verdict.is_(None))
    unused = [
        id
        for id, report, is_remembered in db.execute(query.where(*(~use.exists() for use in uses))).all()
        if not is_remembered or decompress(report, Assessment).absence in _SHORT_LIVED
    ]
    if not unused:
        return set()
    freed: set[int] = set()
    for table in (runs, versions):
        freed.update(db.scalars(delete(table).where(table.c.dataset_id.in_(unused)).returning(table.c.lineage_id)))
    mentioned = db.scalars(
        delete(dependencies).where(dependencies.c.dataset_id.in_(unused)).returning(dependencies.c.other_id)
    ).all()
    datasets.make_due(db, set(mentioned))
    for table in (
        results,
        listings,
        schema.table_columns,
        locations,
        sightings,
        retirements,
        streams,
        schema.acceptances,
        schema.gaps,
    ):
        db.execute(delete(table).where(table.c.dataset_id.in_(unused)))
    db.execute(delete(schema.datasets).where(schema.datasets.c.id.in_(unused)))
    return freed - {None}


def drop_orphans(db: Connection, lineage_ids: Collection[int]) -> None:
    """Deletes those of these lineages that nothing points at, and the scripts that only they came from."""
    owners = {id_of(name) for one in lineages.load(db, lineage_ids).values() for name in lineages.touched_by(one)}
    orphans = set(lineage_ids)
    for table in _WITH_LINEAGE:
        query = select(table.c.lineage_id).distinct()
        orphans -= {id for (id,) in rows.select_in(db, query, table.c.dataset_id, owners)}
    stored = schema.lineages
    for batch in rows.batched(orphans):
        parsed_from = set(db.scalars(delete(stored).where(stored.c.id.in_(batch)).returning(stored.c.script_id)))
        is_used = select(stored.c.id).where(stored.c.script_id == scripts.c.id).exists()
        db.execute(delete(scripts).where(scripts.c.id.in_(parsed_from - {None}), ~is_used))


def drop_needs_of_lost_scripts(db: Connection) -> None:
    db.execute(
        delete(script_needs).where(~select(scripts.c.id).where(scripts.c.id == script_needs.c.script_id).exists())
    )


def release_pages(db: Connection, most: int) -> bool:
    """Has SQLite give free pages back to the file system. True if any are left."""
    if db.dialect.name != "sqlite":
        return False
    before = db.exec_driver_sql("PRAGMA freelist_count").scalar_one()
    # Python's driver stops the pragma after one page.
    for _ in range(min(before, most)):
        db.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
    left: int = db.exec_driver_sql("PRAGMA freelist_count").scalar_one()
    return 0 < left < before
