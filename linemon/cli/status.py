"""`status`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import typer
from msgspec import to_builtins

from collectors.model.times import SECOND, format_age, format_duration
from linemon.cli.common import JsonFlag, OwnerOption, current_view
from linemon.cli.printing import cell, grid, show, show_json, time_json

if TYPE_CHECKING:
    from monitor.queries.figures import Capture, SourceHealth, Summary
    from monitor.queries.ratio import Ratio
    from monitor.queries.source_states import SourceRow
    from monitor.queries.view import View

app = typer.Typer()


@app.command()
def status(context: typer.Context, owner: OwnerOption = "", as_json: JsonFlag = False) -> None:
    """Show coverage, and the health of each source."""
    from monitor.queries import figures
    from monitor.queries.blind_spots import blind_spots
    from monitor.queries.source_states import source_rows

    with current_view(context, owner) as view:
        if as_json:
            show_json(
                _status_json(figures.status(view), source_rows(view)) | {"blind_spots": to_builtins(blind_spots(view))}
            )
        else:
            show_status(view)


def show_status(view: View) -> None:
    from monitor.model.words import counted
    from monitor.queries import alerts
    from monitor.queries.blind_spots import blind_spots
    from monitor.queries.figures import status as summary
    from monitor.queries.source_states import silent_sources, source_rows
    from monitor.reconcile.results import Verdict

    status = summary(view)
    coverage = status.coverage
    methods = [f"{method} {ratio.part:,}" for method, ratio in coverage.by_method.items()]
    verdicts = [f"{count:,} {verdict}" for verdict, count in coverage.verdicts.items() if count]
    captured = ", ".join(f"{method} {ratio}" for method, ratio in status.capture.items())
    figures = [
        ("Tables", coverage.tables),
        ("Capture", f"{captured} in the last day" if captured else "no hook or log"),
        ("Columns", coverage.columns),
        ("Partitions", coverage.partitions),
        ("By method", f"{', '.join(methods)}; {coverage.confirmed.part:,} by two or more"),
        ("Verdicts", ", ".join(verdicts) or "no tables yet"),
        ("Open gaps", ", ".join(f"{count:,} {kind}" for kind, count in status.open_gaps.items()) or "none"),
    ]
    show(
        cell(f"Coverage over {format_duration(status.window)}" + (view.owner and f", of {view.owner}"), "bold"),
        grid(("", ""), figures),
    )
    if not status.has_inventory:
        show(cell("There is no inventory, so only tables that a method saw are counted.", "yellow"))
    if unknown := coverage.verdicts[Verdict.UNKNOWN]:
        show(cell(f"That leaves out {counted(unknown, 'table')} that no source saw written.", "yellow"))
    for spots in blind_spots(view):
        show(cell(str(spots), "yellow"))
    if status.old_since is not None:
        show(cell(f"These figures are old: a source was last read {format_age(status.old_since, status.now)}.", "red"))
    headings = ("Source", "Method", ">Records", ">Failures", "Last event", ">Latency p95", "State")
    show("", grid(headings, (_source_row(row, status.now) for row in source_rows(view))))
    for source in status.sources:
        if source.error:
            show(cell(f"{source.name}: {source.error}", "red"))
        for name, ratio in source.capture.day.items() if source.capture else ():
            if name and ratio.part < ratio.total:
                show(cell(f"{source.name} (producer {name}) reported {ratio} of the last day's writes.", "yellow"))
    for line in silent_sources(view):
        show(cell(line, "yellow"))
    for one in alerts.incidents(view):
        if one.kind is not alerts.AlertKind.COLLECTOR_FAILING:
            style = "red" if one.severity == "critical" else "yellow"
            show(cell(f"#{one.id} {one.state} {one.kind}: {one.evidence}", style))


def _source_row(row: SourceRow, now: int) -> tuple[object, ...]:
    source = row.health
    p95, rate = source.latency_at(0.95), source.parse_failures.share
    state = cell(row.state, "red") if source.error or row.incident else row.state
    return (
        source.name,
        source.method,
        f"{source.parse_failures.total:,}",
        f"{source.parse_failures.part:,}" + (f" ({rate:.1%})" if rate else ""),
        format_age(source.last_event_at, now),
        "-" if p95 is None else format_duration(p95),
        state,
    )


def _status_json(status: Summary, rows: list[SourceRow]) -> dict[str, Any]:
    coverage = status.coverage
    return {
        "coverage": {
            "tables": _ratio_json(coverage.tables),
            "columns": _ratio_json(coverage.columns),
            "partitions": _ratio_json(coverage.partitions),
            "methods": {method: _ratio_json(ratio) for method, ratio in coverage.by_method.items()},
            "confirmed": _ratio_json(coverage.confirmed),
            "verdicts": coverage.verdicts,
        },
        "gaps": status.open_gaps,
        "has_inventory": status.has_inventory,
        "window_s": status.window / SECOND,
        "service_running": status.service_running,
        "sources": [_source_json(row.health) | {"state": row.state} for row in rows],
        "is_old": status.old_since is not None,
    }


def _ratio_json(ratio: Ratio) -> dict[str, int]:
    return {"covered": ratio.part, "total": ratio.total}


def _capture_json(capture: Capture) -> dict[str, Any]:
    nothing = {"covered": 0, "total": 0}
    producers = {
        name: {"day": _ratio_json(capture.day[name]) if name in capture.day else nothing, "window": _ratio_json(ratio)}
        for name, ratio in capture.window.items()
        if name
    }
    return {
        "capture": {"day": _ratio_json(capture.of_day), "window": _ratio_json(capture.of_window)},
        "producers": producers,
    }


def _source_json(source: SourceHealth) -> dict[str, Any]:
    latencies = {percent: source.latency_at(percent / 100) for percent in (50, 95, 99)}
    return {
        "name": source.name,
        "type": source.type,
        "method": source.method,
        "records": source.records,
        "failures": source.failures,
        "skipped": source.skipped,
        "parse_failure_rate": source.parse_failures.share,
        "last_event_at": time_json(source.last_event_at),
        **{f"latency_p{p}_s": None if ms is None else round(ms / SECOND, 3) for p, ms in latencies.items()},
        "clock_skews": source.clock_skews,
        "collection_success": source.passes.share,
        "last_pass_at": time_json(source.last_pass_at),
        "error": source.error,
        **(_capture_json(source.capture) if source.capture else {}),
    }
