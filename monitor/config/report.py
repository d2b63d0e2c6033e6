"""The `[report]` and `[owners]` tables."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from monitor.config.routes import read_routes
from monitor.config.section import Section, anchor_path, suggestion
from monitor.model.cron import cron_trigger
from monitor.model.errors import UsageError
from monitor.model.naming import matches

FORMATS = ("html", "md", "csv", "json")


@dataclass(frozen=True)
class ReportSettings:
    # The share of tables that should have lineage.
    target: float = 0.9
    timezone: tzinfo = UTC
    # A cron expression in `timezone`. Empty: the service issues no report.
    schedule: str = "0 8 * * mon"
    folder: Path = Path("reports")
    formats: tuple[str, ...] = ("html",)
    # Names of the routes that it is sent to.
    routes: tuple[str, ...] = ()
    # (table pattern, owner), the most specific first.
    owners: tuple[tuple[str, str], ...] = ()

    def owner_of(self, table: str) -> str:
        return next((owner for pattern, owner in self.owners if matches(table, (pattern,))), "")


def read_report(top: Section, folder: Path) -> ReportSettings:
    section, defaults = top.section("report"), ReportSettings()
    section.allow("target", "timezone", "schedule", "folder", "formats", "routes")
    zone = _read_zone(section)
    schedule = section.get("schedule", defaults.schedule)
    if schedule and "schedule" in section:
        try:
            cron_trigger(schedule, zone)
        except ValueError as error:
            raise section.error("schedule", f'"{schedule}" is not a cron expression: {error}') from None
    formats = section.strings("formats") if "formats" in section else defaults.formats
    for name in formats:
        if name not in FORMATS:
            raise section.error("formats", f'no format "{name}"; {suggestion(name, FORMATS)}')
    return ReportSettings(
        target=_read_target(section, defaults.target),
        timezone=zone,
        schedule=schedule,
        folder=anchor_path(section.get("folder", str(defaults.folder)), folder),
        formats=formats,
        routes=_read_route_names(top, section),
        owners=_read_owners(top),
    )


def _read_route_names(top: Section, section: Section) -> tuple[str, ...]:
    """Checked now, and not on Monday morning."""
    names, routing = section.strings("routes"), read_routes(top)
    try:
        return tuple(routing.for_message(name).name for name in names)
    except UsageError as error:
        raise section.error("routes", str(error)) from None


def _read_target(section: Section, default: float) -> float:
    """0.9, 90 and "90%" are all the same."""
    written = str(section.convert(["target"], dict[str, Any]).get("target", default))
    try:
        number = float(written.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise section.error("target", 'must be a share of tables, like 0.9 or "90%"')
    return number / 100 if number > 1 or written.endswith("%") else number


def _read_zone(section: Section) -> tzinfo:
    name = section.get("timezone", "UTC")
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise section.error("timezone", f'"{name}" is not a time zone, like "Europe/Berlin"') from None


def _read_owners(top: Section) -> tuple[tuple[str, str], ...]:
    for pattern, owner in top.get("owners", dict[str, Any]()).items():
        if not isinstance(owner, str | dict):
            raise top.section("owners").error(pattern, 'must name one owner, like "ads.*" = "growth"')
    return tuple(sorted(top.mapping("owners").items(), key=lambda pair: -len(pair[0].replace("*", ""))))
