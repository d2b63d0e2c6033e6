"""Who owns some tables."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import select

from monitor.queries.view import View
from monitor.store import rows
from monitor.store.schema import results


def commonest_first(names: Iterable[str]) -> list[str]:
    counts = Counter(filter(None, names))
    return sorted(counts, key=lambda name: (-counts[name], name))


def owners_of(view: View, dataset_ids: Iterable[int]) -> list[str]:
    """Those who own the most of them come first."""
    found = rows.select_in(view.db, select(results.c.owner), results.c.dataset_id, set(dataset_ids))
    return commonest_first(row.owner for row in found)
