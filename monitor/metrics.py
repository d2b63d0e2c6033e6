"""What /metrics shows."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from collectors.times import SECOND
from monitor.queries import figures
from monitor.station import Station


class _Figures(Collector):
    def __init__(self, station: Station) -> None:
        self._station = station

    def collect(self) -> Iterator[Metric]:
        with self._station.view() as view:
            status = figures.status(view)
        for level in ("tables", "columns", "partitions"):
            ratio = getattr(status.coverage, level)
            yield GaugeMetricFamily(f"linemon_covered_{level}", f"The {level} that have lineage.", ratio.part)
            yield GaugeMetricFamily(f"linemon_expected_{level}", f"The {level} that should have lineage.", ratio.total)
        labels = ("source", "method")
        records = CounterMetricFamily("linemon_records", "Records tried.", labels=labels)
        failures = CounterMetricFamily("linemon_parse_failures", "Records that gave no lineage.", labels=labels)
        last_event = GaugeMetricFamily(
            "linemon_last_event_timestamp_seconds", "Time of the latest record.", labels=labels
        )
        for source in status.sources:
            records.add_metric((source.name, source.method), source.records)
            failures.add_metric((source.name, source.method), source.failures)
            if source.last_event_at:
                last_event.add_metric((source.name, source.method), source.last_event_at / SECOND)
        yield from (records, failures, last_event)


def scrape(station: Station) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(station))
    return generate_latest(registry)
