"""The `[retention]` table."""

from __future__ import annotations

from dataclasses import dataclass

from collectors.model.times import DAY, HOUR, format_duration
from monitor.config.section import Section


@dataclass(frozen=True)
class Retention:
    raw: int = 7 * DAY
    runs: int = 35 * DAY
    versions: int = 400 * DAY


def read_retention(top: Section, window: int) -> Retention:
    section = top.section("retention")
    section.allow("raw", "runs", "versions")
    least = window + DAY
    runs = section.duration("runs", max(Retention.runs, least))
    if runs < least:
        raise section.error("runs", f"must be at least {format_duration(least)}: the window and a day")
    versions = section.duration("versions", max(Retention.versions, runs))
    if versions < runs:
        raise section.error("versions", f"must be at least as long as runs, which is {format_duration(runs)}")
    return Retention(section.duration("raw", Retention.raw, least=HOUR), runs, versions)
