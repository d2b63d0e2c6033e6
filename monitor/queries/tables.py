"""Tables, with their verdicts."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from enum import StrEnum
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, func, or_, select

from collectors.model.names import is_pattern
from monitor.model.errors import UsageError
from monitor.model.naming import Scope
from monitor.model.words import listed
from monitor.queries.view import View
from monitor.reconcile.results import Assessment, Verdict
from monitor.store import rows
from monitor.store.codec import decompress
from monitor.store.datasets import as_like, id_of
from monitor.store.schema import gaps, results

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


def tables(
    view: View,
    *,
    containing: str = "",
    lacking: str = "",
    verdicts: Collection[Verdict] = (),
    in_owner: bool = False,
    unjudged: bool = False,
    order: Order = Order.WORST,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[TableRow]:
    """`unjudged` adds the names that have no verdict, such as dropped tables and paths.

    With `in_owner`, the texts are looked for in the owner too.
    """
    # Ids first, which the index gives alone, so that no sort has to carry the reports.
    chosen = select(results.c.dataset_id).where(*_filters(view, containing, lacking, in_owner, verdicts, unjudged))
    if order is Order.GAPS:
        is_open = (gaps.c.dataset_id == results.c.dataset_id, gaps.c.accepted.is_(False))
        chosen = chosen.order_by(select(func.count()).where(*is_open).scalar_subquery().desc())
    if order is not Order.NAME:
        chosen = chosen.order_by(results.c.severity.nulls_last() if unjudged else results.c.severity)
    query = select(results.c.dataset_id, results.c.name, results.c.family, results.c.report)
    for ids in rows.batched(view.db.scalars(chosen.order_by(results.c.name).offset(offset).limit(limit)).all()):
        found = {row.dataset_id: row for row in rows.select_in(view.db, query, results.c.dataset_id, ids)}
        yield from (_row(found[id]) for id in ids)


def count_tables(
    view: View, *, containing: str = "", lacking: str = "", in_owner: bool = False, verdicts: Collection[Verdict] = ()
) -> int:
    query = (
        select(func.count()).select_from(results).where(*_filters(view, containing, lacking, in_owner, verdicts, False))
    )
    return view.db.scalar(query) or 0


def _filters(
    view: View, containing: str, lacking: str, in_owner: bool, verdicts: Collection[Verdict], unjudged: bool
) -> Iterator[ColumnElement[bool]]:
    def mentions(text: str) -> ColumnElement[bool]:
        owner = func.coalesce(results.c.owner, "")
        return name_contains(text) | owner.icontains(text, autoescape=True) if in_owner else name_contains(text)

    yield from view.owned
    if verdicts:
        yield results.c.severity.in_([_SEVERITIES.index(verdict) for verdict in verdicts])
    elif not unjudged:
        yield results.c.severity.is_not(None)
    if containing:
        yield mentions(containing)
    if lacking:
        yield ~mentions(lacking)


def name_contains(text: str) -> ColumnElement[bool]:
    return results.c.name.ilike(f"%{as_like(text)}%", escape="!")


def table(view: View, spelled: str) -> TableRow:
    """Finds a table under any spelling. Raises UsageError, with near matches."""
    bare = Scope().name("".join(letter for letter in spelled.strip() if letter not in '`"'))
    query = select(results.c.name, results.c.family, results.c.report, results.c.same_as)
    for name in (spelled, bare, bare.lower()):
        if row := view.db.execute(query.where(results.c.dataset_id == id_of(name))).first():
            if row.same_as is not None:
                row = view.db.execute(query.where(results.c.dataset_id == row.same_as)).first() or row
            return _row(row)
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
    alike = list(view.db.scalars(judged.where(name_contains(last)).limit(3)))
    # Comparing with every name would take long on a large platform.
    for piece in (last[:3], last[-3:], ""):
        candidates = view.db.scalars(judged.where(name_contains(piece)).limit(_NEAR_CANDIDATES)).all()
        alike += get_close_matches(name, candidates)
    return list(dict.fromkeys(alike))[:3]


def reports(view: View, names: Collection[str]) -> dict[str, Assessment]:
    found = rows.select_in(view.db, select(results.c.name, results.c.report), results.c.dataset_id, map(id_of, names))
    return {name: decompress(report, Assessment) for name, report in found}


def _row(stored: Any) -> TableRow:
    return TableRow(stored.name, stored.family, decompress(stored.report, Assessment))
