"""Each source, and each producer behind it, with what it reported hour by hour."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import func, select

from collectors.model.times import HOUR
from monitor.queries import capture
from monitor.queries.ratio import Ratio, summed
from monitor.queries.source_states import SourceRow, gravest_first, source_rows
from monitor.queries.view import View
from monitor.store.schema import activity
from monitor.store.schema.streams import streams

_NOTHING = Ratio(0, 0)


class Sender(NamedTuple):
    # For a producer, this has only an incident that concerns it.
    row: SourceRow
    # This is empty for the source as a whole.
    producer: str
    last_at: int | None
    # This is over the last day. Only hooks and logs have it.
    capture: Ratio | None
    # The oldest comes first. Each is the hour's capture, or for other sources its good passes.
    hours: list[Ratio]


def senders(view: View, hours: int) -> Iterator[Sender]:
    """Those in trouble come first, as a short terminal may not show them all."""
    span = range(view.now // HOUR - hours + 1, view.now // HOUR + 1)
    for row in sorted(source_rows(view), key=lambda row: not (row.incident or row.health.error)):
        health, id = row.health, view.source_ids.get(row.health.name, 0)
        if health.capture is None:
            yield Sender(row, "", health.last_success_at, None, _good_passes(view, id, span))
            continue
        grid = capture.by_hour(view, id, span[0], span[-1])
        whole = [summed(each.get(hour, _NOTHING) for each in grid.values()) for hour in span]
        yield Sender(row, "", health.last_event_at, health.capture.of_day, whole)
        incidents = [one for one in gravest_first(view) if one.source == health.name] if row.incident else []
        names = sorted({*health.capture.window, *(one.producer for one in incidents)} - {""})
        query = select(streams.c.producer, func.max(streams.c.reported_at)).where(streams.c.source_id == id)
        last_at = {row[0]: row[1] for row in view.db.execute(query.group_by(streams.c.producer))} if names else {}
        producers = []
        for name in names:
            own = (one for one in incidents if name in (one.extent.producers or [one.producer or name]))
            cells = [grid[name].get(hour, _NOTHING) for hour in span]
            ratio = health.capture.day.get(name, _NOTHING)
            producers.append(Sender(SourceRow(health, next(own, None)), name, last_at.get(name), ratio, cells))
        yield from sorted(producers, key=lambda one: not one.row.incident)


def _good_passes(view: View, source_id: int, span: range) -> list[Ratio]:
    query = select(activity).where(activity.c.source_id == source_id, activity.c.hour >= span[0])
    found = {row.hour: Ratio(row.good_passes, row.passes) for row in view.db.execute(query)}
    return [found.get(hour, _NOTHING) for hour in span]
