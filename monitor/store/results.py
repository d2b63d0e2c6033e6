"""Stores judgements, keeps the totals in step, and makes due what depends on them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam, delete, select, update

from collectors.model.names import fits
from monitor.model.naming import Shape, catalog_of, family_of, is_wildcard_table, schema_of, shape_of
from monitor.reconcile.facts import PLAIN, Resolution, Rules
from monitor.reconcile.results import Result, Verdict
from monitor.store import datasets, rows, schema, streams
from monitor.store.codec import compress, pack, unpack
from monitor.store.datasets import Dependency, id_of
from monitor.store.facts import Gathered
from monitor.store.histories import compacted_columns
from monitor.store.schema import dependencies, gaps, misses, results, totals

_SEVERITY = {verdict: number for number, verdict in enumerate(Verdict)}
_Totals = Counter[tuple[str, str]]


class Judged(NamedTuple):
    id: int
    # The dataset's count of changes when its facts were read.
    changes: int
    gathered: Gathered
    result: Result

    @property
    def name(self) -> str:
        return self.gathered.facts.name


def due_ids(db: Connection, now: int, *, with_new_runs: bool) -> Sequence[int]:
    table = schema.datasets
    # Datasets whose runs have waited longest come first, so that none starves under load.
    order = (table.c.due_at, table.c.changed_from.nulls_first(), table.c.id)
    query = select(table.c.id).where(table.c.due_at <= now).order_by(*order)
    return db.scalars(query if with_new_runs else query.where(table.c.changed_from.is_(None))).all()


def save(db: Connection, batch: Sequence[Judged], source_ids: Mapping[str, int], now: int, rules: Rules) -> None:
    ids = [one.id for one in batch]
    query = select(*(column for column in results.c if column.name not in ("report", "routine")))
    before = {row.dataset_id: row for row in rows.select_in(db, query, results.c.dataset_id, ids)}
    after = {one.id: _row(one, now) for one in batch}
    rows.upsert(db, results, list(after.values()), put=[column.name for column in results.c][1:])
    _save_totals(db, before.values(), after.values())
    _save_gaps(db, batch, now)
    _sync(db, misses, ids, {row for one in batch for row in _misses(one, source_ids)})
    streams.save(db, {one.id: one.result.streams for one in batch}, source_ids)
    depending = {(one.id, *dependency) for one in batch for dependency in _dependencies(one)}
    moved_dependencies = _sync(db, dependencies, ids, depending)

    table = schema.datasets
    db.execute(
        update(table)
        .where(table.c.id == bindparam("dataset"), table.c.changes == bindparam("seen"))
        .values(changed_from=None),
        [{"dataset": one.id, "seen": one.changes, "due_at": one.result.due_at} for one in batch],
    )
    watched = (Dependency.FITS, Dependency.UPSTREAM, Dependency.READS) if rules.only_static else (Dependency.FITS,)
    datasets.make_due(db, {other for _, kind, other in moved_dependencies if kind in watched})
    datasets.wake_unjudged(
        db, {other for _, kind, other in moved_dependencies & depending if kind == Dependency.MENTIONS}
    )
    _wake_unread(db, {other for _, kind, other in moved_dependencies - depending if kind == Dependency.MENTIONS})
    relinked = [one for one in batch if after[one.id]["link"] != (before[one.id].link if one.id in before else None)]
    _wake_dependents(db, relinked, before)
    _wake_wildcard_tables(
        db, [one.name for one in batch if bool(one.result.report.verdict) != _had_verdict(one, before)]
    )
    # A short name may now fit one table, or no longer only one.
    new = (one.name for one in batch if one.id not in before and catalog_of(one.name))
    datasets.make_due(db, filter(None, map(datasets.short_id_of, new)))


def _row(one: Judged, now: int) -> dict[str, Any]:
    report, link = one.result.report, one.result.link
    family = family_of(one.name) if report.verdict else None
    alias_of = one.gathered.facts.alias_of
    return {
        "dataset_id": one.id,
        "name": one.name,
        "judged_at": now,
        "verdict": report.verdict,
        "severity": _SEVERITY[report.verdict] if report.verdict else None,
        "family": family,
        "counted": family is None,
        "tally": pack(dict(report.tally())),
        "same_as": id_of(alias_of) if alias_of else None,
        "awaits_listing": one.result.awaits_listing or None,
        "link": None if link == PLAIN else pack(link),
        "report": compress(report),
        "window": one.result.window,
        "owner": report.owner or None,
        **compacted_columns(one.result.compacted),
    }


def _save_totals(db: Connection, before: Collection[Any], after: Collection[dict[str, Any]]) -> None:
    change: _Totals = Counter()

    def add(name: str, tally: bytes, sign: int) -> None:
        for figure, count in unpack(tally, dict[str, int]).items():
            change[schema_of(name), figure] += sign * count

    for row in before:
        add(row.name, row.tally, -row.counted)
    for new in after:
        add(new["name"], new["tally"], new["counted"])

    families = {row.family for row in before} | {new["family"] for new in after}
    members = defaultdict(list)
    query = select(results.c.dataset_id, results.c.name, results.c.family, results.c.counted, results.c.tally)
    for row in rows.select_in(db, query, results.c.family, families - {None}):
        members[row.family].append(row)
    for family in members.values():
        newest = max(row.name for row in family)
        for row in family:
            if row.counted != (row.name == newest):
                add(row.name, row.tally, -1 if row.counted else 1)
                db.execute(
                    update(results).where(results.c.dataset_id == row.dataset_id).values(counted=not row.counted)
                )

    values = [{"schema": name, "figure": figure, "count": n} for (name, figure), n in change.items() if n]
    rows.upsert(db, totals, values, add=["count"])


def _save_gaps(db: Connection, batch: Sequence[Judged], now: int) -> None:
    ids = [one.id for one in batch]
    query = select(gaps.c.dataset_id, gaps.c.kind, gaps.c.method, gaps.c.first_seen_at)
    first_seen = {tuple(row[:3]): row.first_seen_at for row in rows.select_in(db, query, gaps.c.dataset_id, ids)}
    for some in rows.batched({key[0] for key in first_seen}):
        db.execute(delete(gaps).where(gaps.c.dataset_id.in_(some)))
    values = [
        {
            "dataset_id": one.id,
            "kind": gap.kind,
            "method": gap.method or "",
            "accepted": gap.accepted,
            "first_seen_at": min(now, first_seen.get((one.id, gap.kind, gap.method or ""), now)),
            "body": pack(gap),
            "source": gap.source,
            "shares": gap.shares,
        }
        for one in batch
        for gap in one.result.report.gaps
    ]
    rows.insert(db, gaps, values)


def _misses(one: Judged, source_ids: Mapping[str, int]) -> Collection[tuple[Any, ...]]:
    return {
        (miss.source, miss.at): (
            one.id,
            source_ids[miss.source],
            miss.at,
            miss.producer,
            source_ids[miss.witness],
        )
        for miss in one.result.misses
    }.values()


def _dependencies(one: Judged) -> list[tuple[Dependency, int]]:
    named = (
        (Dependency.MENTIONS, one.gathered.mentions),
        (Dependency.FOLLOWS, one.gathered.follows),
        (Dependency.RESTS_ON, one.gathered.rests_on),
        (Dependency.UPSTREAM, one.result.report.sources),
        (Dependency.READS, one.result.other_inputs),
        (Dependency.FITS, one.result.fitted_patterns),
    )
    return [(kind, id_of(name)) for kind, names in named for name in names]


def _sync(db: Connection, table: Table, ids: Collection[int], wanted: set[tuple[Any, ...]]) -> set[tuple[Any, ...]]:
    """Make these datasets' rows the wanted ones, touching only those that differ, which are returned."""
    stored = set(map(tuple, rows.select_in(db, select(table), table.c.dataset_id, ids)))
    names = table.c.keys()
    rows.delete_each(db, table, [dict(zip(names, row, strict=True)) for row in stored - wanted])
    rows.insert(db, table, [dict(zip(names, row, strict=True)) for row in wanted - stored])
    return stored ^ wanted


def _wake_unread(db: Connection, ids: Collection[int]) -> None:
    """A name that is known only from being read goes with its last reader."""
    query = select(results.c.dataset_id).where(results.c.verdict.in_((Verdict.UNKNOWN, Verdict.ROOT)))
    datasets.make_due(db, [row.dataset_id for row in rows.select_in(db, query, results.c.dataset_id, ids)])


def _wake_dependents(db: Connection, relinked: Sequence[Judged], before: Mapping[int, Any]) -> None:
    query = select(dependencies.c.dataset_id).where(dependencies.c.kind == Dependency.MENTIONS)
    woken = {row.dataset_id for row in rows.select_in(db, query, dependencies.c.other_id, (one.id for one in relinked))}
    woken.update(id_of(pattern) for one in relinked for pattern in one.result.fitted_patterns)
    datasets.make_due(db, woken)
    # No record may have spelled the table that an alias stands for, and none spells a namesake's prefix.
    tables = {name for one in relinked for name in _other_tables(one)}
    datasets.register(db, tables)
    query = select(schema.datasets.c.id).where(schema.datasets.c.was_read)
    read = {id for (id,) in rows.select_in(db, query, schema.datasets.c.id, (one.id for one in relinked))}
    datasets.register(db, {name for one in relinked if one.id in read for name in _other_tables(one)}, read=True)
    owners = {before[one.id].same_as for one in relinked if one.id in before} | set(map(id_of, tables))
    datasets.facts_changed(db, owners - {None})
    for one in relinked:
        stored = before[one.id].link if one.id in before else None
        if (
            shape_of(one.name) is Shape.PATTERN
            and one.result.link.fits != (unpack(stored, Resolution) if stored else PLAIN).fits
        ):
            datasets.make_due_where(db, datasets.named_like(Shape.TABLE, one.name))


def _other_tables(one: Judged) -> set[str]:
    return {one.gathered.facts.alias_of, *one.result.link.namesakes} - {""}


def _had_verdict(one: Judged, before: Mapping[int, Any]) -> bool:
    return one.id in before and before[one.id].verdict is not None


def _wake_wildcard_tables(db: Connection, came_or_went: Collection[str]) -> None:
    if came_or_went:
        patterns = db.scalars(select(schema.datasets.c.name).where(schema.datasets.c.shape == Shape.PATTERN))
        fitted = (one for one in patterns if is_wildcard_table(one) and any(fits(name, one) for name in came_or_went))
        datasets.make_due(db, list(map(id_of, fitted)))
