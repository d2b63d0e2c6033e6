"""What /metrics shows. Only the few worst tables are named, as a warehouse has too many for labels."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from importlib.metadata import version
from typing import TypeVar
from weakref import WeakKeyDictionary

from prometheus_client import Metric, generate_latest
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from collectors.model.facts import Method
from collectors.model.times import HOUR, SECOND
from monitor.model import latency
from monitor.model.words import first_few
from monitor.queries import alerts, counters, figures
from monitor.queries.causes import CauseFinder, ranked
from monitor.queries.context import AppContext
from monitor.queries.figures import SourceHealth, Summary
from monitor.queries.gaps import gap_heads
from monitor.queries.ratio import Ratio
from monitor.queries.reach import Group, ReachCache
from monitor.queries.view import View
from monitor.reconcile.results import GapKind

T = TypeVar("T")
# Labels, and a value; with None for a value, the series is left out.
_Series = tuple[Mapping[str, str], float | None]
_Latencies = dict[int, latency.Bucket]

_STARTED_AT = time.time()
_VERSION = version("linemon")
_LATENCY_BOUNDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 12 * 3600)
_LAST_HOUR = 2**62
_WORST = 10
# A scrape measures the reach of so many causes or tables, and leaves the rest to later ones.
_MEASURED_AT_ONCE = 200


class _Memory:
    """What one scrape leaves for the next."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.cause_reach, self.table_reach = ReachCache(), ReachCache()
        self._records: dict[str, int] = {}
        self._past_latencies: dict[int, tuple[int, _Latencies]] = {}

    def records(self, source: SourceHealth) -> int:
        """A retried failure that proves a duplicate is counted off, and Prometheus would take that for a restart."""
        self._records[source.name] = max(source.records, self._records.get(source.name, 0))
        return self._records[source.name]

    def latencies(self, view: View, source: SourceHealth) -> _Latencies:
        """Gives the latencies over all time.

        Hours that are long over are summed once, so a scrape costs no more as the store ages.
        """
        id = view.source_ids.get(source.name)
        if id is None:
            return {}
        start, past = self._past_latencies.get(id, (0, {}))
        recent = max(start, view.now // HOUR - 24)
        past = latency.merged([past, figures.latency_histogram(view, id, start, recent - 1)])
        self._past_latencies[id] = recent, past
        return latency.merged([past, figures.latency_histogram(view, id, recent, _LAST_HOUR)])


class _Families(Collector):
    def __init__(self, families: Sequence[Metric]) -> None:
        self._families = families

    def collect(self) -> Sequence[Metric]:
        return self._families


_memories: WeakKeyDictionary[AppContext, _Memory] = WeakKeyDictionary()


def scrape(context: AppContext) -> bytes:
    memory = _memories.setdefault(context, _Memory())
    with memory.lock, context.view() as view:
        status = figures.status(view)
        families = [
            *_process(status),
            *_coverage(view, status),
            *_worst(view, memory),
            *_capture(status.sources),
            *_passes(view, status.sources),
            *_records(status.sources, memory),
            *_latency(view, status.sources, memory),
            *_incidents(view),
            *_routes(view),
        ]
    return generate_latest(_Families(families))


def _process(status: Summary) -> Iterator[Metric]:
    yield _family("build_info", "Always 1.", [({"version": _VERSION}, 1)])
    yield _family("start_time_seconds", "When this process started.", [({}, _STARTED_AT)])
    yield _family(
        "last_reconcile_timestamp_seconds", "When the figures were last up to date.", [({}, _seconds(status.judged_at))]
    )
    yield _family("window_seconds", "The window of the coverage and window_* figures.", [({}, _seconds(status.window))])
    yield _family("has_inventory", "0 if only tables that a method saw are counted.", [({}, status.has_inventory)])


def _coverage(view: View, status: Summary) -> Iterator[Metric]:
    tallies = sorted(figures.tallies_by_schema(view).items())
    schemas = [({"schema": schema}, figures.coverage_of(tally)) for schema, tally in tallies]
    for level in ("tables", "columns", "partitions"):
        ratios = [(labels, getattr(coverage, level)) for labels, coverage in schemas]
        yield _of(ratios, f"covered_{level}", f"The {level} that have lineage.", lambda ratio: ratio.part)
        yield _of(ratios, f"expected_{level}", f"The {level} that should have lineage.", lambda ratio: ratio.total)
    yield _of(schemas, "confirmed_tables", "Tables with lineage from two or more methods.", lambda c: c.confirmed.part)
    yield _family(
        "method_covered_tables",
        "Tables with lineage from this method.",
        ((labels | {"method": name}, ratio.part) for labels, c in schemas for name, ratio in c.by_method.items()),
    )
    yield _family(
        "tables",
        "Tables with this verdict.",
        ((labels | {"verdict": name}, count) for labels, c in schemas for name, count in c.verdicts.items()),
    )
    yield _family(
        "coverage_target_ratio", "The share of tables that should have lineage.", [({}, view.config.report.target)]
    )
    yield _family(
        "open_gaps", "Gaps that nobody accepted.", (({"kind": kind}, status.open_gaps.get(kind, 0)) for kind in GapKind)
    )


def _worst(view: View, memory: _Memory) -> Iterator[Metric]:
    gaps = gap_heads(view)
    causes = ranked(view, CauseFinder(view).grouped(gaps), memory.cause_reach, _MEASURED_AT_ONCE)[:_WORST]
    each = [
        ({"cause": one.id, "kind": one.kind, "subject": one.subject, "owners": first_few(one.owners, most=3)}, one)
        for one in causes
    ]
    yield _of(each, "worst_cause_tables", "Tables with a gap of one of the worst causes.", lambda one: len(one.tables))
    yield _of(each, "worst_cause_downstream_tables", "Other tables that those feed.", lambda one: one.reach)
    owners = {Group([gap.table]): gap.owner for gap in gaps}
    reach = memory.table_reach.of(view, owners, _MEASURED_AT_ONCE)
    yield _family(
        "worst_table_downstream_tables",
        "Tables fed by one of the tables with a gap that feed the most.",
        (
            ({"table": min(one), "owner": owners[one]}, reach[one][0])
            for one in nlargest(_WORST, reach, key=lambda one: reach[one][0])
        ),
    )


def _capture(sources: Sequence[SourceHealth]) -> Iterator[Metric]:
    ratios = [
        (labels | {"producer": producer, "span": span}, ratio)
        for labels, source in _labelled(sources)
        if source.capture
        for span, producers in (("day", source.capture.day), ("window", source.capture.window))
        for producer, ratio in producers.items()
    ]
    yield _of(ratios, "reported_writes", "Writes that the source reported in the span.", lambda ratio: ratio.part)
    yield _of(ratios, "expected_writes", "Writes that were expected of it in the span.", lambda ratio: ratio.total)


def _passes(view: View, sources: Sequence[SourceHealth]) -> Iterator[Metric]:
    each = _labelled(sources)
    ever = counters.good_passes(view)
    passes = [(labels, ever.get(source.name, Ratio(0, 0))) for labels, source in each]
    yield _family("source_info", "Always 1.", ((labels | {"type": source.type}, 1) for labels, source in each))
    yield _of(each, "source_up", "1 if the last pass ended well.", lambda s: not s.error if s.last_pass_at else None)
    yield _of(passes, "passes_total", "Passes over the source.", lambda ratio: ratio.total)
    yield _of(passes, "failed_passes_total", "Passes that raised or hung.", lambda ratio: ratio.total - ratio.part)
    yield _of(each, "last_pass_timestamp_seconds", "When the last pass ended.", lambda s: _seconds(s.last_pass_at))
    yield _of(
        each, "last_success_timestamp_seconds", "When a pass last ended well.", lambda s: _seconds(s.last_success_at)
    )
    yield _of(
        each, "last_event_timestamp_seconds", "The newest record's own time.", lambda s: _seconds(s.last_event_at)
    )


def _records(sources: Sequence[SourceHealth], memory: _Memory) -> Iterator[Metric]:
    each = _labelled(sources)
    standing = _labelled(source for source in sources if _is_standing(source))
    flowing = _labelled(source for source in sources if not _is_standing(source))
    yield _of(flowing, "records_total", "Records tried.", memory.records)
    yield _of(standing, "present_records", "What a repository or an inventory holds now.", lambda s: s.records)
    yield _of(each, "parse_failures", "Failed records. It falls when they are mended.", lambda s: s.failures)
    yield _of(each, "skipped_records", "Records with no lineage to give.", lambda s: sum(s.skipped.values()))
    yield _of(each, "window_records", "Records tried in the window.", lambda s: s.parse_failures.total)
    yield _of(each, "window_parse_failures", "Failed records in the window.", lambda s: s.parse_failures.part)


def _latency(view: View, sources: Sequence[SourceHealth], memory: _Memory) -> Iterator[Metric]:
    each = _labelled(source for source in sources if not _is_standing(source))
    ever = [(labels, memory.latencies(view, source)) for labels, source in each]
    histogram = HistogramMetricFamily(
        "linemon_latency_seconds", "From a statement's end until it was stored.", labels=("source", "method")
    )
    for labels, buckets in ever:
        measured = {number: bucket for number, bucket in buckets.items() if number != latency.SKEW}
        seconds = sum(bucket.millis for bucket in measured.values()) / SECOND
        histogram.add_metric((labels["source"], labels["method"]), _cumulative(measured), seconds)
    yield histogram
    yield _of(
        ever,
        "clock_skews_total",
        "Records that were stored before their own time.",
        lambda buckets: buckets[latency.SKEW].records if latency.SKEW in buckets else 0,
    )
    yield _family(
        "window_latency_seconds",
        "Latency over the window, as `linemon status` gives it.",
        (
            (labels | {"percentile": str(percent)}, _seconds(source.latency_at(percent / 100)))
            for labels, source in each
            for percent in (50, 95, 99)
        ),
    )


def _cumulative(buckets: _Latencies) -> list[tuple[str, float]]:
    """The store's own buckets are 5% wide, so a bound is that exact."""

    def up_to(seconds: float) -> int:
        last = latency.bucket_of(round(seconds * SECOND))
        return sum(bucket.records for number, bucket in buckets.items() if number <= last)

    everything = sum(bucket.records for bucket in buckets.values())
    return [*((str(float(bound)), up_to(bound)) for bound in _LATENCY_BOUNDS), ("+Inf", everything)]


def _incidents(view: View) -> Iterator[Metric]:
    incidents = alerts.incidents(view)
    counts = Counter(incident.state for incident in incidents)
    states = (state for state in alerts.IncidentState if state is not alerts.IncidentState.RESOLVED)
    yield _family("open_incidents", "Open incidents.", (({"state": state}, counts[state]) for state in states))
    names = ("source", "producer", "kind", "severity", "state")
    # Two series with the same labels would fail the whole scrape; the older incident stands for both.
    starts = {
        tuple(getattr(incident, name) for name in names): incident.since
        for incident in sorted(incidents, key=lambda incident: -incident.since)
    }
    yield _family(
        "incident_start_timestamp_seconds",
        "When an open incident's trouble began.",
        ((dict(zip(names, values, strict=True)), _seconds(since)) for values, since in sorted(starts.items())),
    )


def _routes(view: View) -> Iterator[Metric]:
    each = [({"route": route.name, "channel": route.channel}, route) for route in counters.routes(view)]
    yield _of(each, "outbox_messages", "Messages that wait to be delivered.", lambda route: route.waiting)
    yield _of(
        each, "outbox_oldest_timestamp_seconds", "When the oldest was queued.", lambda r: _seconds(r.waiting_since)
    )
    yield _of(each, "deliveries_total", "Attempts to deliver.", lambda route: route.sent + route.failed)
    yield _of(each, "failed_deliveries_total", "Attempts to deliver that failed.", lambda route: route.failed)


def _family(name: str, help: str, series: Iterable[_Series]) -> Metric:
    """A counter if its name ends in _total, and else a gauge."""
    family = Metric(f"linemon_{name.removesuffix('_total')}", help, "counter" if name.endswith("_total") else "gauge")
    for labels, value in series:
        if value is not None:
            family.add_sample(f"linemon_{name}", dict(labels), float(value))
    return family


def _of(
    subjects: Iterable[tuple[Mapping[str, str], T]], name: str, help: str, value: Callable[[T], float | None]
) -> Metric:
    return _family(name, help, ((labels, value(subject)) for labels, subject in subjects))


def _labelled(sources: Iterable[SourceHealth]) -> list[tuple[dict[str, str], SourceHealth]]:
    return [({"source": source.name, "method": source.method}, source) for source in sources]


def _is_standing(source: SourceHealth) -> bool:
    """Whether its records are what it holds now, rather than all that it ever gave."""
    return source.method not in (Method.HOOK, Method.LOG)


def _seconds(millis: float | None) -> float | None:
    return None if millis is None else millis / SECOND
