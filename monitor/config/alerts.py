"""Reads `[alerts]`, and the keys of a source that bear on its alerts."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC

from collectors.model.times import MINUTE, parse_duration
from monitor.config.section import Section
from monitor.model.cron import cron_trigger

SOURCE_KEYS = ("expect", "max_failure_rate", "max_latency")


@dataclass(frozen=True)
class Thresholds:
    max_failure_rate: float = 0.25
    # None: an hour, or more for a source that settles slowly or is always late.
    max_latency: int | None = None
    max_coverage_drop: float = 0.1
    # A rate is judged over at least this many records.
    min_records: int = 20


@dataclass(frozen=True)
class Expect:
    """When a source should have news. With neither field, it may be silent for ever."""

    every: int = 0
    cron: str = ""


@dataclass(frozen=True)
class SourceAlerts:
    """What is None is learned, or taken from `[alerts]`."""

    expect: Expect | None = None
    max_failure_rate: float | None = None
    max_latency: int | None = None


def read_thresholds(top: Section) -> Thresholds:
    section, usual = top.section("alerts"), Thresholds()
    section.allow("max_failure_rate", "max_latency", "max_coverage_drop", "min_records")
    min_records = section.get("min_records", usual.min_records)
    if min_records < 1:
        raise section.error("min_records", "must be at least 1")
    return Thresholds(
        max_failure_rate=_share(section, "max_failure_rate") or usual.max_failure_rate,
        max_latency=_latency(section),
        max_coverage_drop=_share(section, "max_coverage_drop") or usual.max_coverage_drop,
        min_records=min_records,
    )


def read_source_alerts(section: Section) -> SourceAlerts:
    return SourceAlerts(_expect(section), _share(section, "max_failure_rate"), _latency(section))


def _latency(section: Section) -> int | None:
    return section.duration("max_latency", 0, least=MINUTE) or None


def _share(section: Section, key: str) -> float | None:
    if key not in section:
        return None
    share = section.get(key, 0.0)
    if not 0 < share <= 1:
        raise section.error(key, "must be above 0 and at most 1, like 0.25")
    return share


def _expect(section: Section) -> Expect | None:
    if "expect" not in section:
        return None
    text = section.required("expect").strip()
    if text == "never":
        return Expect()
    try:
        if every := parse_duration(text):
            return Expect(every=every)
    except ValueError:
        pass
    try:
        cron_trigger(text, UTC)
    except ValueError as error:
        problem = f'"{text}" is not a duration like "2h", "never", or a cron expression: {error}'
        raise section.error("expect", problem) from None
    return Expect(cron=text)
