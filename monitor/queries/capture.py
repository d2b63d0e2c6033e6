"""Capture: the share of the writes expected of a source that it reported."""

from collections import Counter, defaultdict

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


def by_hour(view: View, source_id: int, first: int, last: int) -> dict[str, dict[int, Ratio]]:
    """Gives each producer's capture in each of these hours in which anything was expected of it."""
    found: dict[str, dict[int, Ratio]] = defaultdict(dict)
    query = select(reported_writes).where(reported_writes.c.source_id == source_id)
    for row in view.db.execute(query.where(reported_writes.c.hour.between(first, last))):
        found[row.producer][row.hour] = Ratio(row._mapping["count"], row._mapping["count"])
    hour = (misses.c.at // HOUR).label("hour")
    lacking = select(misses.c.producer, hour, func.count()).where(misses.c.source_id == source_id)
    lacking = lacking.where(misses.c.at.between(first * HOUR, view.now)).group_by(misses.c.producer, "hour")
    for producer, at, count in view.db.execute(lacking):
        reported = found[producer].get(at, Ratio(0, 0)).part
        found[producer][at] = Ratio(reported, reported + count)
    return found
