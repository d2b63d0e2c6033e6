"""The figures, held against a user's limits."""

from collections.abc import Iterator
from typing import NamedTuple

from collectors.model.times import format_duration
from monitor.model.incidents import Incident, IncidentState
from monitor.queries import alerts, figures
from monitor.queries.figures import Coverage
from monitor.queries.view import View


class Limits(NamedTuple):
    """The least share that must be covered, and the most of the rest. None is no limit."""

    tables: float | None
    columns: float | None
    partitions: float | None
    capture: float | None
    failure_rate: float | None
    gaps: int | None
    alerts: int


class Check(NamedTuple):
    check: str
    passed: bool
    found: str
    limit: str


def against(view: View, limits: Limits) -> Iterator[Check]:
    status = figures.status(view)
    yield from _coverage(status.coverage, limits)
    if (least := limits.capture) is not None:
        for name, ratio in ((one.name, one.capture.of_day) for one in status.sources if one.capture):
            passed = ratio.share is None or ratio.share >= least
            yield Check(f"capture of {name}", passed, str(ratio), f"at least {least * 100:g}%")
    if status.old_since is not None:
        yield Check("age", False, f"last pass {format_duration(view.now - status.old_since)} ago", "a pass a day")
    if (most := limits.failure_rate) is not None:
        for source in status.sources:
            rate = source.parse_failures
            yield Check(f"failures of {source.name}", (rate.share or 0) <= most, str(rate), f"at most {most * 100:g}%")
    if limits.gaps is not None:
        yield _at_most("open gaps", sum(status.open_gaps.values()), limits.gaps)
    yield _at_most("firing alerts", len(firing(view)), limits.alerts)
    if not has_collected(view):
        yield Check("collection", False, "no pass yet", "run `linemon collect` first")


def firing(view: View) -> list[Incident]:
    return [incident for incident in alerts.incidents(view) if incident.state is IncidentState.FIRING]


def has_collected(view: View) -> bool:
    return any(figures.source_health(view, source).last_pass_at for source in view.config.sources)


def _coverage(coverage: Coverage, limits: Limits) -> Iterator[Check]:
    for level, ratio, least in (
        ("table", coverage.tables, limits.tables),
        ("column", coverage.columns, limits.columns),
        ("partition", coverage.partitions, limits.partitions),
    ):
        if least is not None:
            # No tables at all is a broken setup; no partitions may be how the warehouse is.
            passed = (level != "table" or not least) if ratio.share is None else ratio.share >= least
            yield Check(f"{level} coverage", passed, str(ratio), f"at least {least * 100:g}%")


def _at_most(name: str, count: int, most: int) -> Check:
    return Check(name, count <= most, f"{count:,}", f"at most {most:,}")
