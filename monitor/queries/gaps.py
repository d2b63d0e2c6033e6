"""The gaps of tables, each with its owner."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import and_, func, select

from collectors.model.names import is_pattern
from monitor.model.errors import UsageError
from monitor.model.naming import matches
from monitor.queries.tables import name_contains, table
from monitor.queries.view import View
from monitor.reconcile.results import Gap
from monitor.store import rows
from monitor.store.codec import unpack
from monitor.store.datasets import id_of
from monitor.store.schema import acceptances, gaps, results

_READ_AT_ONCE = 500


class GapRow(Struct):
    table: str
    gap: Gap
    first_seen_at: int
    # Where the gap is accepted.
    reason: str | None = None
    accepted_until: int | None = None
    owner: str = ""


class GapKey(NamedTuple):
    table: str
    kind: str
    # This is empty if no method is at fault.
    method: str

    @classmethod
    def of(cls, row: GapRow) -> GapKey:
        return cls(row.table, row.gap.kind, row.gap.method or "")


class GapHead(NamedTuple):
    """This is enough of a gap to group and rank it."""

    table: str
    kind: str
    method: str
    source: str
    shares: str
    owner: str
    first_seen_at: int
    is_accepted: bool

    @property
    def key(self) -> GapKey:
        return GapKey(self.table, self.kind, self.method)


def gap_heads(view: View, *, containing: str = "", kind: str = "", accepted: bool = False) -> list[GapHead]:
    """Gives the open gaps; with `accepted`, those too."""
    texts = (func.coalesce(column, "") for column in (gaps.c.source, gaps.c.shares, results.c.owner))
    query = select(results.c.name, gaps.c.kind, gaps.c.method, *texts, gaps.c.first_seen_at, gaps.c.accepted)
    query = query.join_from(gaps, results, results.c.dataset_id == gaps.c.dataset_id).where(*view.owned)
    if not accepted:
        query = query.where(gaps.c.accepted.is_(False))
    if containing:
        query = query.where(name_contains(containing))
    if kind:
        query = query.where(gaps.c.kind == kind)
    return sorted(map(GapHead._make, view.db.execute(query)))


def gaps_on(view: View, tables: Iterable[str]) -> dict[GapKey, GapRow]:
    """Gives all the gaps of these tables, accepted ones too."""
    same_gap = (acceptances.c[key] == gaps.c[key] for key in ("dataset_id", "kind", "method"))
    query = (
        select(
            results.c.name,
            results.c.owner,
            gaps.c.body,
            gaps.c.first_seen_at,
            acceptances.c.reason,
            acceptances.c.until,
        )
        .join_from(gaps, results, results.c.dataset_id == gaps.c.dataset_id)
        .outerjoin(acceptances, and_(gaps.c.accepted.is_(True), *same_gap))
        .order_by(results.c.name, gaps.c.kind, gaps.c.method)
    )
    found = (
        GapRow(row.name, unpack(row.body, Gap), row.first_seen_at, row.reason, row.until, row.owner or "")
        for row in rows.select_in(view.db, query, gaps.c.dataset_id, set(map(id_of, tables)))
    )
    return {GapKey.of(row): row for row in found}


def gap_rows(view: View, heads: Iterable[GapHead]) -> Iterator[GapRow]:
    """Reads these gaps whole, a few at a time."""
    for some in rows.batched(heads, _READ_AT_ONCE):
        found = gaps_on(view, (head.table for head in some))
        yield from (found[head.key] for head in some if head.key in found)


def count_open(view: View) -> dict[str, int]:
    """Counts the open gaps by kind."""
    query = select(gaps.c.kind, func.count()).where(gaps.c.accepted.is_(False)).group_by(gaps.c.kind)
    if view.owner:
        query = query.join(results, results.c.dataset_id == gaps.c.dataset_id).where(*view.owned)
    return {row[0]: row[1] for row in view.db.execute(query.order_by(gaps.c.kind))}


def gaps_named(view: View, spelled: str, kind: str, method: str) -> list[GapKey]:
    """Finds the gaps of a table, or of all that fit a pattern. Raises UsageError if there are none."""
    found = list(gaps_on(view, [spelled]))
    if is_pattern(spelled) and not found:
        found = [head.key for head in gap_heads(view, accepted=True) if matches(head.table, (spelled,))]
    elif not found:
        spelled = table(view, spelled).name
        found = list(gaps_on(view, [spelled]))
    chosen = [gap for gap in found if kind in ("", gap.kind) and method in ("", gap.method)]
    if not chosen:
        raise UsageError(
            f"{spelled} has no such gap; it has: {', '.join(sorted({gap.kind for gap in found})) or 'none'}"
        )
    return chosen
