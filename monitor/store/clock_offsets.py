"""Keeps each source's clock offset in step with the evidence."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, select

from collectors.model.facts import Method
from monitor.reconcile.clocks import MOST_TRUSTED_FIRST, offset_between
from monitor.reconcile.facts import Rules
from monitor.store import rows
from monitor.store.schema import misses, runs

_TABLES_COMPARED = 12
_LATEST_ROWS = 200


def load(db: Connection, source_id: int) -> int:
    return rows.get_mark(db, f"clock offset {source_id}") or 0


def settle(db: Connection, rules: Rules, source_ids: Mapping[str, int], now: int) -> None:
    """An offset shows as misses, so without any there is nothing to look for."""
    ranked = [source for method in MOST_TRUSTED_FIRST for source in rules.sources.values() if source.method is method]
    if len(ranked) < 2 or not (any(one.clock_offset for one in ranked) or db.scalar(select(misses.c.at).limit(1))):
        return
    writes = select(runs.c.dataset_id).where(runs.c.lineage_id.is_not(None), runs.c.ended_at > now - rules.window)
    latest = list(dict.fromkeys(db.scalars(writes.order_by(runs.c.ended_at.desc()).limit(_LATEST_ROWS))))
    tables = latest[:_TABLES_COMPARED]
    ends: dict[tuple[int, int], list[int]] = defaultdict(list)
    query = writes.add_columns(runs.c.source_id, runs.c.ended_at).where(runs.c.vague.is_(False))
    for table, source_id, at in rows.select_in(db, query.order_by(runs.c.ended_at), runs.c.dataset_id, tables):
        ends[table, source_id].append(at)
    for at, doubted in enumerate(ranked):
        id = source_ids[doubted.name]
        trusted = [source_ids[one.name] for one in ranked[:at] if not load(db, source_ids[one.name])]
        pairs = [(ends[table, id], sorted(end for other in trusted for end in ends[table, other])) for table in tables]
        # An inventory shows few writes of each table, and also those of engines that nobody else sees.
        is_enough = doubted.method is not Method.INVENTORY or sum(map(all, pairs)) >= _TABLES_COMPARED // 2
        offset = offset_between(pairs) if is_enough else None
        if offset not in (None, doubted.clock_offset):
            rows.set_mark(db, f"clock offset {id}", offset or 0)
