"""Tables, and the gaps in their lineage."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from msgspec import Struct
from sqlalchemy import ColumnElement, and_, func, select

from collectors.names import WILDCARD
from monitor.errors import UsageError
from monitor.naming import Scope
from monitor.queries.view import View
from monitor.reconcile.report import Gap, Report, Verdict
from monitor.store import rows
from monitor.store.codec import decompress, unpack
from monitor.store.datasets import id_of
from monitor.store.schema import acceptances, gaps, results

_SEVERITIES = list(Verdict)
_NEAR_CANDIDATES = 5000


class TableRow(Struct):
    name: str
    # The pattern that a dated table shares with its siblings. Only the newest of them counts in figures.
    family: str | None
    report: Report


class GapRow(Struct):
    table: str
    gap: Gap
    first_seen_at: int
    # Where the gap is accepted.
    reason: str | None = None
    accepted_until: int | None = None


def tables(
    view: View,
    *,
    containing: str = "",
    verdicts: Collection[Verdict] = (),
    unjudged: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[TableRow]:
    """Worst first. `unjudged` adds the names that have no verdict, such as dropped tables and paths."""
    query = select(results.c.name, results.c.family, results.c.report).where(*_filters(containing, verdicts, unjudged))
    order = results.c.severity.nulls_last() if unjudged else results.c.severity
    for name, family, report in view.db.execute(query.order_by(order, results.c.name).offset(offset).limit(limit)):
        yield TableRow(name, family, decompress(report, Report))


def count_tables(view: View, *, containing: str = "", verdicts: Collection[Verdict] = ()) -> int:
    query = select(func.count()).select_from(results).where(*_filters(containing, verdicts, False))
    return view.db.scalar(query) or 0


def _filters(containing: str, verdicts: Collection[Verdict], unjudged: bool) -> Iterator[ColumnElement[bool]]:
    if verdicts:
        yield results.c.severity.in_([_SEVERITIES.index(verdict) for verdict in verdicts])
    elif not unjudged:
        yield results.c.severity.is_not(None)
    if containing:
        yield _name_contains(containing)


def _name_contains(text: str) -> ColumnElement[bool]:
    pieces = (piece.replace("!", "!!").replace("%", "!%").replace("_", "!_") for piece in text.split(WILDCARD))
    return results.c.name.ilike(f"%{'%'.join(pieces)}%", escape="!")


def table(view: View, spelled: str) -> TableRow:
    """Finds a table under any spelling. Raises UsageError, with near matches."""
    bare = Scope().name("".join(letter for letter in spelled.strip() if letter not in '`"'))
    query = select(results.c.name, results.c.family, results.c.report, results.c.same_as)
    for name in (spelled, bare, bare.lower()):
        if row := view.db.execute(query.where(results.c.dataset_id == id_of(name))).first():
            if row.same_as is not None:
                row = view.db.execute(query.where(results.c.dataset_id == row.same_as)).first() or row
            return TableRow(row.name, row.family, decompress(row.report, Report))
    near = _near_names(view, bare.lower())
    hint = f"; did you mean {', '.join(near)}?" if near else "; `linemon tables` lists those that are known"
    raise UsageError(f'no table "{spelled}"{hint}')


def _near_names(view: View, name: str) -> list[str]:
    last = name.rpartition(".")[2]
    judged = select(results.c.name).where(results.c.severity.is_not(None))
    alike = list(view.db.scalars(judged.where(_name_contains(last)).order_by(results.c.name).limit(3)))
    # Comparing with every name would take long on a large platform.
    for piece in (last[:3], last[-3:], ""):
        candidates = view.db.scalars(judged.where(_name_contains(piece)).limit(_NEAR_CANDIDATES)).all()
        alike += get_close_matches(name, candidates)
    return list(dict.fromkeys(alike))[:3]


def reports(view: View, names: Collection[str]) -> dict[str, Report]:
    found = rows.select_in(view.db, select(results.c.name, results.c.report), results.c.dataset_id, map(id_of, names))
    return {name: decompress(report, Report) for name, report in found}


def gap_rows(
    view: View,
    *,
    containing: str = "",
    kind: str = "",
    accepted: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> list[GapRow]:
    """The open gaps; with `accepted`, those too."""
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
    if kind:
        query = query.where(gaps.c.kind == kind)
    found = view.db.execute(query.offset(offset).limit(limit))
    return [GapRow(name, unpack(body, Gap), since, reason, until) for name, body, since, reason, until in found]
