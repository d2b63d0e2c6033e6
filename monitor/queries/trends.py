"""How the four headline figures moved over the window."""

from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import func, select

from collectors.model.facts import Method
from collectors.model.times import HOUR
from monitor.model import latency
from monitor.queries import figures
from monitor.queries.gaps import count_open
from monitor.queries.ratio import Ratio
from monitor.queries.view import View
from monitor.store.schema import activity, latencies
from monitor.store.schema.history import hourly_figures

Series = list[float | None]


class HourlyFigures(NamedTuple):
    covered: int
    total: int
    open_gaps: int


class Trends(Struct, kw_only=True):
    """Series of figures, oldest first and all of one length. None is a step in which nothing was measured."""

    starts_at: int
    # The milliseconds that each point stands for: whole hours.
    step: int
    # Shares from 0 to 1. Coverage and open gaps are as at each step's end; the other two are of its own records.
    coverage: Series
    parse_failure_rate: Series
    latency_p95: Series
    open_gaps: Series


class _Steps(NamedTuple):
    first_hour: int
    last_hour: int
    hours_each: int

    def of(self, hour: int) -> int:
        return (hour - self.first_hour) // self.hours_each

    @property
    def all(self) -> range:
        return range(self.of(self.last_hour) + 1)


def reading(view: View) -> HourlyFigures:
    tables = figures.coverage_of(sum(figures.tallies_by_schema(view).values(), Counter())).tables
    return HourlyFigures(tables.part, tables.total, sum(count_open(view).values()))


def trends(view: View, points: int = 28) -> Trends:
    """Gives at most `points` steps that end now, and span the window or as much of it as linemon has seen."""
    last = view.now // HOUR
    first_known = view.db.scalar(select(func.min(activity.c.hour)))
    hours = max(min(view.config.window // HOUR, last - (last if first_known is None else first_known) + 1), 1)
    hours_each = -(-hours // max(points, 1))
    steps = _Steps(last + 1 - -(-hours // hours_each) * hours_each, last, hours_each)

    query = select(hourly_figures).where(hourly_figures.c.hour.between(steps.first_hour, last)).order_by("hour")
    latest = {steps.of(hour): HourlyFigures(*values) for hour, *values in view.db.execute(query)}
    latest[steps.of(last)] = reading(view)
    readings = [latest.get(step) for step in steps.all]
    return Trends(
        starts_at=steps.first_hour * HOUR,
        step=hours_each * HOUR,
        coverage=[Ratio(one.covered, one.total).share if one else None for one in readings],
        parse_failure_rate=_failure_rates(view, steps),
        latency_p95=_latencies(view, steps),
        open_gaps=[one.open_gaps if one else None for one in readings],
    )


def _failure_rates(view: View, steps: _Steps) -> Series:
    """Of hooks and logs: a repository's rate is over its present statements, and has no hours."""
    flowing = {source.name for source in view.config.sources if source.method in (Method.HOOK, Method.LOG)}
    query = select(activity.c.hour, activity.c.records, activity.c.failures).where(
        activity.c.source_id.in_([id for name, id in view.source_ids.items() if name in flowing]),
        activity.c.hour.between(steps.first_hour, steps.last_hour),
    )
    tried: Counter[int] = Counter()
    failed: Counter[int] = Counter()
    for hour, records, failures in view.db.execute(query):
        tried[steps.of(hour)] += records
        failed[steps.of(hour)] += failures
    return [Ratio(failed[step], tried[step]).share for step in steps.all]


def _latencies(view: View, steps: _Steps) -> Series:
    step = ((latencies.c.hour - steps.first_hour) // steps.hours_each).label("step")
    query = (
        select(step, latencies.c.bucket, func.sum(latencies.c.count), func.sum(latencies.c.millis))
        .where(latencies.c.source_id.in_(view.source_names))
        .where(latencies.c.hour.between(steps.first_hour, steps.last_hour))
        .group_by("step", latencies.c.bucket)
    )
    histograms: dict[int, dict[int, latency.Bucket]] = defaultdict(dict)
    for number, bucket, count, millis in view.db.execute(query):
        histograms[number][bucket] = latency.Bucket(int(count), int(millis))
    return [latency.quantile(histograms[number], 0.95) for number in steps.all]
