"""Capture: the share of the writes expected of a source that it reported."""

from collections import Counter

from sqlalchemy import func, select

from collectors.model.times import HOUR
from monitor.queries.ratio import Ratio
from monitor.queries.view import View
from monitor.store.schema import misses
from monitor.store.schema.streams import reported_writes


def by_producer(view: View, source_id: int, start: int, end: int) -> dict[str, Ratio]:
    """Counts whole hours. Writes to tables that the source has never reported are under the empty name."""
    first, last = -(-start // HOUR), end // HOUR
    hour, producer = reported_writes.c.hour, reported_writes.c.producer
    query = select(producer, func.sum(reported_writes.c.count)).where(reported_writes.c.source_id == source_id)
    reported = Counter(
        {by: int(n) for by, n in view.db.execute(query.where(hour.between(first, last)).group_by(producer))}
    )
    lacking = select(misses.c.producer, func.count()).where(misses.c.source_id == source_id)
    lacking = lacking.where(misses.c.at.between(first * HOUR, end)).group_by(misses.c.producer)
    expected = reported + Counter({row[0]: row[1] for row in view.db.execute(lacking)})
    return {by: Ratio(reported[by], total) for by, total in sorted(expected.items())}
