"""Tables, and the gaps in their lineage."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, and_, func, or_, select

from collectors.model.names import is_pattern
from monitor.model.errors import UsageError
from monitor.model.naming import Scope
from monitor.queries.view import View
from monitor.reconcile.results import Assessment, Gap, Verdict
from monitor.reconcile.words import listed
from monitor.store import rows
from monitor.store.codec import decompress, unpack
from monitor.store.datasets import Dependency, as_like, id_of
from monitor.store.schema import acceptances, dependencies, gaps, results

_SEVERITIES = list(Verdict)
_NEAR_CANDIDATES = 5000


class Order(StrEnum):
    WORST = "worst first"
    NAME = "by name"
    GAPS = "most gaps first"


class TableRow(Struct):
    name: str
    # The pattern that a dated table shares with its siblings. Only the newest of them counts in figures.
    family: str | None
    report: Assessment


class GapRow(Struct):
    table: str
    gap: Gap
    first_seen_at: int
    # Where the gap is accepted.
    reason: str | None = None
    accepted_until: int | None = None


class GapKey(NamedTuple):
    table: str
    kind: str
    # This is empty if no method is at fault.
    method: str

    @classmethod
    def of(cls, row: GapRow) -> GapKey:
        return cls(row.table, row.gap.kind, row.gap.method or "")


def tables(
    view: View,
    *,
    containing: str = "",
    lacking: str = "",
    verdicts: Collection[Verdict] = (),
    unjudged: bool = False,
    order: Order = Order.WORST,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[TableRow]:
    """`unjudged` adds the names that have no verdict, such as dropped tables and paths."""
    # Ids first, which the index gives alone, so that no sort has to carry the reports.
    chosen = select(results.c.dataset_id).where(*_filters(containing, lacking, verdicts, unjudged))
    if order is Order.GAPS:
        is_open = (gaps.c.dataset_id == results.c.dataset_id, gaps.c.accepted.is_(False))
        chosen = chosen.order_by(select(func.count()).where(*is_open).scalar_subquery().desc())
    if order is not Order.NAME:
        chosen = chosen.order_by(results.c.severity.nulls_last() if unjudged else results.c.severity)
    query = select(results.c.dataset_id, results.c.name, results.c.family, results.c.report)
    for ids in rows.batched(view.db.scalars(chosen.order_by(results.c.name).offset(offset).limit(limit)).all()):
        found = {row.dataset_id: row for row in rows.select_in(view.db, query, results.c.dataset_id, ids)}
        yield from (_row(view, found[id]) for id in ids)


def count_tables(view: View, *, containing: str = "", lacking: str = "", verdicts: Collection[Verdict] = ()) -> int:
    query = select(func.count()).select_from(results).where(*_filters(containing, lacking, verdicts, False))
    return view.db.scalar(query) or 0


def _filters(
    containing: str, lacking: str, verdicts: Collection[Verdict], unjudged: bool
) -> Iterator[ColumnElement[bool]]:
    if verdicts:
        yield results.c.severity.in_([_SEVERITIES.index(verdict) for verdict in verdicts])
    elif not unjudged:
        yield results.c.severity.is_not(None)
    if containing:
        yield _name_contains(containing)
    if lacking:
        yield ~_name_contains(lacking)


def _name_contains(text: str) -> ColumnElement[bool]:
    return results.c.name.ilike(f"%{as_like(text)}%", escape="!")


def table(view: View, spelled: str) -> TableRow:
    """Finds a table under any spelling. Raises UsageError, with near matches."""
    bare = Scope().name("".join(letter for letter in spelled.strip() if letter not in '`"'))
    query = select(results.c.name, results.c.family, results.c.report, results.c.same_as)
    for name in (spelled, bare, bare.lower()):
        if row := view.db.execute(query.where(results.c.dataset_id == id_of(name))).first():
            if row.same_as is not None:
                row = view.db.execute(query.where(results.c.dataset_id == row.same_as)).first() or row
            return _row(view, row)
    if found := _fitting(view, bare.lower()):
        if len(found) > 1:
            raise UsageError(f'"{spelled}" fits several tables: {listed(found)}; give one of them in full')
        return table(view, found[0])
    near = _near_names(view, bare.lower())
    hint = f"; did you mean {', '.join(near)}?" if near else "; `linemon tables` lists those that are known"
    raise UsageError(f'no table "{spelled}"{hint}')


def _fitting(view: View, short: str) -> list[str]:
    """Finds the tables whose names end in this one."""
    endings = (results.c.name.ilike(f"%{mark}{as_like(short)}", escape="!") for mark in ".:")
    query = select(results.c.name).where(results.c.severity.is_not(None), or_(*endings))
    return [] if is_pattern(short) else list(view.db.scalars(query.order_by(results.c.name)))


def _near_names(view: View, name: str) -> list[str]:
    last = name.rpartition(".")[2]
    judged = select(results.c.name).where(results.c.severity.is_not(None)).order_by(results.c.name)
    alike = list(view.db.scalars(judged.where(_name_contains(last)).limit(3)))
    # Comparing with every name would take long on a large platform.
    for piece in (last[:3], last[-3:], ""):
        candidates = view.db.scalars(judged.where(_name_contains(piece)).limit(_NEAR_CANDIDATES)).all()
        alike += get_close_matches(name, candidates)
    return list(dict.fromkeys(alike))[:3]


def reports(view: View, names: Collection[str]) -> dict[str, Assessment]:
    found = rows.select_in(view.db, select(results.c.name, results.c.report), results.c.dataset_id, map(id_of, names))
    return {name: decompress(report, Assessment) for name, report in found}


def direct_readers(view: View, names: Collection[str]) -> dict[str, int]:
    """How many datasets have each one as an upstream."""
    query = (
        select(dependencies.c.other_id, func.count())
        .where(dependencies.c.kind == Dependency.UPSTREAM)
        .group_by(dependencies.c.other_id)
    )
    counts = dict(rows.select_in(view.db, query, dependencies.c.other_id, map(id_of, names)))
    return {name: counts.get(id_of(name), 0) for name in names}


def gap_rows(
    view: View,
    *,
    containing: str = "",
    kind: str = "",
    on: Collection[str] | None = None,
    accepted: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> list[GapRow]:
    """The open gaps; with `accepted`, those too. `on` names a few tables in full."""
    same_gap = (acceptances.c[key] == gaps.c[key] for key in ("dataset_id", "kind", "method"))
    query = (
        select(results.c.name, gaps.c.body, gaps.c.first_seen_at, acceptances.c.reason, acceptances.c.until)
        .join_from(gaps, results, results.c.dataset_id == gaps.c.dataset_id)
        .outerjoin(acceptances, and_(gaps.c.accepted.is_(True), *same_gap))
        .order_by(results.c.name, gaps.c.kind, gaps.c.method)
    )
    if not accepted:
        query = query.where(gaps.c.accepted.is_(False))
    if containing:
        query = query.where(_name_contains(containing))
    if on is not None:
        query = query.where(gaps.c.dataset_id.in_([id_of(name) for name in on]))
    if kind:
        query = query.where(gaps.c.kind == kind)
    found = view.db.execute(query.offset(offset).limit(limit))
    return [GapRow(name, unpack(body, Gap), since, reason, until) for name, body, since, reason, until in found]


def gap_keys(view: View, *, containing: str = "", lacking: str = "", accepted: bool = False) -> list[GapKey]:
    """Enough to rank gaps without reading them. The texts are looked for in the table, the kind and the method."""

    def mentions(text: str) -> ColumnElement[bool]:
        words = (column.contains(text.lower(), autoescape=True) for column in (gaps.c.kind, gaps.c.method))
        return or_(_name_contains(text), *words)

    query = select(results.c.name, gaps.c.kind, gaps.c.method)
    query = query.join_from(gaps, results, results.c.dataset_id == gaps.c.dataset_id)
    if not accepted:
        query = query.where(gaps.c.accepted.is_(False))
    if containing:
        query = query.where(mentions(containing))
    if lacking:
        query = query.where(~mentions(lacking))
    return sorted(map(GapKey._make, view.db.execute(query)))


def _row(view: View, stored: Any) -> TableRow:
    report = decompress(stored.report, Assessment)
    report.owner = view.config.owner_of(stored.name, report.owner)
    return TableRow(stored.name, stored.family, report)
