"""Prints `alerts explain`."""

from typing import Any

from collectors.model.times import format_age, format_duration
from linemon.cli.printing import cell, grid, show, show_json, time_json
from monitor.alerts import explain
from monitor.alerts.explain import StreamRow
from monitor.config.model import Source
from monitor.model.words import counted
from monitor.queries import alerts
from monitor.queries.view import View
from monitor.store.database import Store

_ROWS_SHOWN = 40
_RULE = (
    "A stream is lost after three missed runs, or after one at its usual time if others are missed too. "
    "A whole producer, three streams that make a twentieth of all, or fifty, are critical."
)


def show_explanation(store: Store, view: View, source: Source, *, as_json: bool) -> None:
    watched = explain.streams_of(store, view, source)
    excused = explain.excused_writes(view, source, watched)
    incidents = [one for one in alerts.incidents(view) if one.source == source.name]
    if as_json:
        writes = [one._asdict() | {"last_at": time_json(one.last_at)} for one in excused]
        show_json({"incidents": [one.id for one in incidents], "streams": list(map(_json, watched)), "excused": writes})
        return
    show(*(cell(f"#{one.id} {one.severity} {one.kind}: {one.evidence}", "bold") for one in incidents))
    show(
        cell(f"{source.name} has {counted(len(watched), 'stream')}{'' if incidents else ' and no open incident'}."),
        _RULE,
    )
    if watched:
        headings = ("Table", "Producer", "Every", "Last report", ">Missed", "State")
        show("", grid(headings, (_cells(row, view.now) for row in watched[:_ROWS_SHOWN])))
    if excused:
        rows = (
            (one.table, f"{one.writes:,}", format_age(one.last_at, view.now), one.reason)
            for one in excused[:_ROWS_SHOWN]
        )
        show("", grid(("Excused on", ">Writes", "Last", "Because"), rows))
    if max(len(watched), len(excused)) > _ROWS_SHOWN:
        show(cell("--json lists them all.", "dim"))


def _cells(row: StreamRow, now: int) -> tuple[object, ...]:
    stream = row.stream
    state = f"lacks {stream.lost}" if row.state == "degraded" else row.state
    every = format_duration(stream.period) if stream.period else "-"
    style = {"reporting": "", "doubted": "yellow"}.get(row.state, "red")
    return (
        row.table,
        stream.producer,
        every,
        format_age(stream.reported_at, now),
        str(stream.missed_writes),
        cell(state, style),
    )


def _json(row: StreamRow) -> dict[str, Any]:
    stream = row.stream
    return {
        "table": row.table,
        "producer": stream.producer or None,
        "state": row.state,
        "users": stream.writer.users,
        "period_s": stream.period / 1000 or None,
        "reported_at": time_json(stream.reported_at),
        "missed_writes": stream.missed_writes,
        "witnesses": stream.witnesses,
        "lacks": stream.lost or None,
    }
