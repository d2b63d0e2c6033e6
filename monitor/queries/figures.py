"""The headline figures, and each source's own."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct
from sqlalchemy import func, select

from collectors.model.facts import Method
from collectors.model.times import DAY, HOUR, SECOND
from monitor.config import Source
from monitor.model import latency
from monitor.model.cron import next_time
from monitor.model.naming import schema_of
from monitor.queries import capture
from monitor.queries.gaps import count_open
from monitor.queries.ratio import Ratio, summed
from monitor.queries.view import View
from monitor.reconcile.results import LINEAGE_METHODS, Verdict
from monitor.store import rows
from monitor.store.codec import unpack
from monitor.store.schema import activity, latencies, results, skips, sources, totals
from monitor.store.validity import JUDGED_AT

SERVICE_SEEN_AT = "service_seen_at"
# The service leaves its mark every few seconds.
_SERVICE_SILENCE = 30 * SECOND
# This leaves room for a `collect` that is run once a day.
_OLD_AFTER = 26 * HOUR


class Coverage(Struct):
    tables: Ratio
    columns: Ratio
    partitions: Ratio
    by_method: dict[Method, Ratio]
    # Tables that two or more methods have lineage for.
    confirmed: Ratio
    verdicts: dict[Verdict, int]


class Capture(Struct, frozen=True):
    """Each maps a producer to its share of the writes expected of it."""

    day: dict[str, Ratio]
    window: dict[str, Ratio]

    @property
    def of_day(self) -> Ratio:
        return summed(self.day.values())

    @property
    def of_window(self) -> Ratio:
        return summed(self.window.values())


class SourceHealth(Struct, kw_only=True):
    name: str
    type: str
    method: Method
    # These count from the store's beginning. For a repository or an inventory they count what it holds now.
    records: int = 0
    failures: int = 0
    skipped: dict[str, int] = {}
    last_event_at: int | None = None
    last_pass_at: int | None = None
    last_success_at: int | None = None
    error: str | None = None
    # The rest are over the window.
    parse_failures: Ratio = Ratio(0, 0)
    passes: Ratio = Ratio(0, 0)
    latency: dict[int, latency.Bucket] = {}
    # Only hooks and logs have it.
    capture: Capture | None = None
    # Its last pass is so long ago that its figures say nothing of now.
    is_old: bool = False

    def latency_at(self, share: float) -> float | None:
        return latency.quantile(self.latency, share)

    @property
    def clock_skews(self) -> int:
        return self.latency[latency.SKEW].records if latency.SKEW in self.latency else 0


class Summary(Struct, kw_only=True):
    now: int
    window: int
    judged_at: int | None
    service_running: bool
    # Without an inventory, coverage is only over the tables that the methods saw.
    has_inventory: bool
    coverage: Coverage
    open_gaps: dict[str, int]
    sources: list[SourceHealth]

    @property
    def parse_failures(self) -> Ratio:
        return summed(source.parse_failures for source in self.sources if source.method in LINEAGE_METHODS)

    @property
    def capture(self) -> dict[Method, Ratio]:
        """This is over the last day, by method."""
        methods = dict.fromkeys(source.method for source in self.sources if source.capture)
        return {
            method: summed(one.capture.of_day for one in self.sources if one.capture and one.method is method)
            for method in methods
        }

    @property
    def old_since(self) -> int | None:
        """This is the earliest last pass of a source whose figures are old."""
        return min((source.last_pass_at or 0 for source in self.sources if source.is_old), default=None)

    def latency_at(self, share: float) -> float | None:
        return latency.quantile(latency.merged(source.latency for source in self.sources), share)


def status(view: View) -> Summary:
    return Summary(
        now=view.now,
        window=view.config.window,
        judged_at=judged_at(view),
        service_running=is_service_running(view),
        has_inventory=any(source.method is Method.INVENTORY for source in view.config.sources),
        coverage=coverage_of(sum(tallies_by_schema(view).values(), Counter())),
        open_gaps=count_open(view),
        sources=[source_health(view, source) for source in view.config.sources],
    )


def is_service_running(view: View) -> bool:
    seen_at = rows.get_mark(view.db, SERVICE_SEEN_AT)
    return seen_at is not None and abs(view.now - seen_at) < _SERVICE_SILENCE


def judged_at(view: View) -> int | None:
    return rows.get_mark(view.db, JUDGED_AT)


def tallies_by_schema(view: View) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    if view.owner:
        for name, tally in view.db.execute(
            select(results.c.name, results.c.tally).where(results.c.counted, *view.owned)
        ):
            found[schema_of(name)].update(unpack(tally, dict[str, int]))
        return found
    for name, figure, count in view.db.execute(select(totals).where(totals.c.count != 0).order_by(*totals.primary_key)):
        found[name][figure] = count
    return found


def coverage_of(tally: Mapping[str, int]) -> Coverage:
    """Works out coverage from the sum of some tables' `Assessment.tally`."""
    counts = Counter(tally)
    verdicts = {verdict: counts[f"verdict:{verdict}"] for verdict in Verdict}
    covered = verdicts[Verdict.COVERED] + verdicts[Verdict.PARTIAL]
    total = covered + verdicts[Verdict.UNCOVERED]
    return Coverage(
        tables=Ratio(covered, total),
        columns=Ratio(counts["columns:known"], counts["columns"]),
        partitions=Ratio(counts["partitions:named"], counts["partitions"]),
        by_method={method: Ratio(counts[f"method:{method}"], total) for method in LINEAGE_METHODS},
        confirmed=Ratio(counts["confirmed"], total),
        verdicts=verdicts,
    )


def source_health(view: View, source: Source) -> SourceHealth:
    db, id = view.db, view.source_ids.get(source.name)
    if id is None:
        return SourceHealth(name=source.name, type=source.type, method=source.method)
    row = db.execute(select(sources).where(sources.c.id == id)).one()
    hours = ((view.now - view.config.window) // HOUR, view.now // HOUR)
    counted = (activity.c.records, activity.c.failures, activity.c.passes, activity.c.good_passes)
    sums = select(*map(func.sum, counted)).where(activity.c.source_id == id, activity.c.hour.between(*hours))
    records, failures, passes, good_passes = (int(value or 0) for value in db.execute(sums).one())
    skipped = select(skips.c.reason, skips.c.count).where(skips.c.source_id == id).order_by(skips.c.reason)
    is_standing = source.method in (Method.STATIC, Method.INVENTORY, Method.CATALOG)
    return SourceHealth(
        name=source.name,
        type=source.type,
        method=source.method,
        records=row.records,
        failures=row.failures,
        skipped={row[0]: row[1] for row in db.execute(skipped)},
        last_event_at=row.last_event_at,
        last_pass_at=row.last_pass_at,
        last_success_at=row.last_success_at,
        error=row.error,
        parse_failures=Ratio(row.failures, row.records) if is_standing else Ratio(failures, records),
        passes=Ratio(good_passes, passes),
        latency=latency_histogram(view, id, *hours),
        capture=None if is_standing else _capture(view, id),
        is_old=bool(row.last_pass_at) and view.now > _next_pass(source, row.last_pass_at) + _OLD_AFTER,
    )


def _capture(view: View, source_id: int) -> Capture:
    spans = (DAY, view.config.window)
    return Capture(*(capture.by_producer(view, source_id, view.now - span, view.now) for span in spans))


def _next_pass(source: Source, after: int) -> int:
    scheduled = next_time(source.cron, source.format.settings.timezone, after) if source.cron else None
    return scheduled or after + source.every


def latency_histogram(view: View, source_id: int, first_hour: int, last_hour: int) -> dict[int, latency.Bucket]:
    query = (
        select(latencies.c.bucket, func.sum(latencies.c.count), func.sum(latencies.c.millis))
        .where(latencies.c.source_id == source_id, latencies.c.hour.between(first_hour, last_hour))
        .group_by(latencies.c.bucket)
    )
    return {bucket: latency.Bucket(int(count), int(millis)) for bucket, count, millis in view.db.execute(query)}
