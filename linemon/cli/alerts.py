"""`alerts`, its actions, and `check`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from rich.text import Text

from linemon.cli.common import (
    JsonFlag,
    ago,
    cell,
    current_view,
    grid,
    open_station,
    read_expiry,
    show,
    show_json,
    time_json,
)
from monitor.alerts.model import AlertKind, Incident, State
from monitor.errors import UsageError
from monitor.reconcile.words import counted, listed

if TYPE_CHECKING:
    from monitor.queries.figures import Status

app = typer.Typer()
alerts = typer.Typer(invoke_without_command=True)
app.add_typer(alerts, name="alerts")

_TABLES_SHOWN = 4


@alerts.callback()
def _list(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also resolved ones, however old.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List open incidents, each with its evidence."""
    if context.invoked_subcommand:
        return
    from monitor.queries import alerts as queries

    with current_view(context) as view:
        found, silences, now = queries.incidents(view, resolved=everything), queries.silences(view), view.now
    if as_json:
        show_json([_incident_json(incident) for incident in found])
        return
    for number, incident in enumerate(found):
        show(*[""] * bool(number), _heading(incident), grid(("", "", ""), _lines(incident, now)))
    if not found:
        show("No incidents." if everything else "No open incidents.")
    for one in silences:
        reason = f": {one.reason}" if one.reason else "."
        show(f"Silenced {_scope(one.source, one.kind)} until {time_json(one.until)}{reason}")


@alerts.command()
def ack(context: typer.Context, incident: Annotated[str, typer.Argument(metavar="ID|SOURCE")]) -> None:
    """Say that someone is on an incident. It stays open until its cause is gone."""
    from monitor.alerts.actions import acknowledge
    from monitor.queries import alerts as queries

    with open_station(context) as station:
        if incident.isdecimal():
            id = int(incident)
        else:
            name = station.source(incident).name
            with station.view() as view:
                id = next((one.id for one in queries.incidents(view) if one.source == name), 0)
            if not id:
                raise UsageError(f"{name} has no open incident")
        changed = acknowledge(station, id)
    show(f"Incident {changed.id} is {changed.state}.")


@alerts.command()
def silence(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="[ID|SOURCE]", help="An incident, or a source.")] = "",
    kind: Annotated[AlertKind | None, typer.Option(help="Only this kind.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every source.")] = False,
    until: Annotated[str, typer.Option("--until", "--for", help="A time, or a duration from now.")] = "4h",
    reason: Annotated[str, typer.Option(help="Why, for whoever is on call next.")] = "",
    lift: Annotated[bool, typer.Option("--lift", help="End that silence now.")] = False,
) -> None:
    """Hold back alerts for a while, also those that have yet to fire."""
    from monitor.alerts import actions
    from monitor.queries import alerts as queries

    if bool(target) == everything and (target or not kind):
        raise UsageError("name one incident or source, or else give --kind or --all")
    with open_station(context) as station:
        with station.view() as view:
            named = next((one for one in queries.incidents(view) if str(one.id) == target), None)
            in_force = {(one.source, one.kind) for one in queries.silences(view)}
        if target.isdecimal() and not named and all(source.name != target for source in station.config.sources):
            raise UsageError(f"there is no open incident {target}; `linemon alerts` lists them")
        source, only = (named.source, kind or named.kind) if named else (target, kind or "")
        if lift and (source, only) not in in_force:
            raise UsageError(f"no silence is for just {_scope(source, only)}; `linemon alerts` lists them")
        expiry = station.clock() if lift else read_expiry(until, "--until", station.clock())
        actions.silence(station, source=source, kind=only, until=expiry, reason=reason)
    what = _scope(source, only)
    show(f"Lifted the silence of {what}." if lift else f"Silenced {what} until {time_json(expiry)}.")


@alerts.command("test")
def _test(context: typer.Context) -> None:
    """Send a test alert on every route. Exits 1 if one fails."""
    from monitor.delivery.courier import Courier

    with open_station(context) as station:
        results = Courier(station).send_test()
        if not results:
            raise UsageError(f"{station.config.path}: no [[route]] is configured, so alerts go nowhere")
    rows = ((name, cell(error, "red") if error else cell("delivered", "green")) for name, error in results)
    show(grid(("Route", "Result"), rows))
    raise typer.Exit(int(any(error for _, error in results)))


class _Check(NamedTuple):
    check: str
    passed: bool
    found: str
    limit: str


def _share_option(text: str) -> Any:
    return typer.Option(metavar="SHARE", help=text)


@app.command()
def check(
    context: typer.Context,
    min_coverage: Annotated[str, _share_option("Of tables, like 90% or 0.9.")] = "",
    min_column_coverage: Annotated[str, _share_option("Of columns.")] = "",
    min_partition_coverage: Annotated[str, _share_option("Of partitions.")] = "",
    max_failure_rate: Annotated[str, _share_option("Of each source's records in the window.")] = "",
    max_gaps: Annotated[int | None, typer.Option(min=0, help="Open gaps.")] = None,
    max_alerts: Annotated[int, typer.Option(min=0, help="Firing alerts; not acknowledged or silenced ones.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Exit 1 if an alert is firing or a threshold is crossed. Run `collect` first."""
    from monitor.queries import alerts as queries
    from monitor.queries import figures

    floors = {
        "tables": _read_share(min_coverage, "--min-coverage"),
        "columns": _read_share(min_column_coverage, "--min-column-coverage"),
        "partitions": _read_share(min_partition_coverage, "--min-partition-coverage"),
    }
    ceiling = _read_share(max_failure_rate, "--max-failure-rate")
    with current_view(context) as view:
        status = figures.status(view)
        firing = [one for one in queries.incidents(view) if one.state is State.FIRING]
    checks = list(_share_checks(status, floors, ceiling))
    if max_gaps is not None:
        gaps = sum(status.open_gaps.values())
        checks.append(_Check("open gaps", gaps <= max_gaps, f"{gaps:,}", f"at most {max_gaps:,}"))
    checks.append(_Check("firing alerts", len(firing) <= max_alerts, str(len(firing)), f"at most {max_alerts}"))
    if not any(source.last_pass_at for source in status.sources):
        checks.append(_Check("collection", False, "no pass yet", "run `linemon collect` first"))
    if as_json:
        show_json([one._asdict() for one in checks])
    else:
        marks = {True: cell("ok", "green"), False: cell("FAILED", "red")}
        rows = ((marks[one.passed], one.check, one.found, one.limit) for one in checks)
        show(grid(("Result", "Check", "Found", "Limit"), rows), *(f"{one.kind}: {one.evidence}" for one in firing))
    raise typer.Exit(int(not all(one.passed for one in checks)))


def _share_checks(status: Status, floors: dict[str, float | None], ceiling: float | None) -> Iterator[_Check]:
    for name, floor in floors.items():
        if floor is not None:
            ratio = getattr(status.coverage, name)
            # No tables at all is a broken setup; no partitions may be how the warehouse is.
            passed = ratio.share >= floor if ratio.total else name != "tables" or not floor
            yield _Check(f"{name[:-1]} coverage", passed, str(ratio), f"at least {floor * 100:g}%")
    if ceiling is not None:
        for source in status.sources:
            rate = source.parse_failures
            passed = (rate.share or 0) <= ceiling
            yield _Check(f"failures of {source.name}", passed, str(rate), f"at most {ceiling * 100:g}%")


def _read_share(text: str, option: str) -> float | None:
    """0.9, 90 and 90% are all the same."""
    if not text:
        return None
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise UsageError(f'{option}: "{text}" is not a share; write it like 90% or 0.9')
    return number / 100 if text.endswith("%") or number > 1 else number


def _scope(source: str, kind: str) -> str:
    return f"{kind or 'all'} alerts of {source or 'every source'}"


def _heading(incident: Incident) -> Text:
    urgent = "red" if incident.severity == "critical" else "yellow"
    state = cell(incident.state, urgent if incident.state is State.FIRING else "dim")
    return Text("  ").join((cell(f"#{incident.id}"), state, cell(incident.kind, "bold"), cell(incident.source)))


def _lines(incident: Incident, now: int) -> Iterator[tuple[str, str, str]]:
    yield "", "What", incident.evidence
    yield "", "Since", f"{time_json(incident.since)}; noticed {ago(incident.opened_at, now)}"
    if incident.table_count > _TABLES_SHOWN:
        more = counted(incident.table_count - _TABLES_SHOWN, "other")
        yield "", "Tables", f"{', '.join(incident.tables[:_TABLES_SHOWN])} and {more}"
    elif incident.tables:
        yield "", "Tables", listed(incident.tables)
    if incident.resolved_at:
        yield "", "Resolved", f"{time_json(incident.resolved_at)}"


def _incident_json(incident: Incident) -> dict[str, Any]:
    return {
        "id": incident.id,
        "key": incident.key,
        "kind": incident.kind,
        "source": incident.source or None,
        "producer": incident.producer or None,
        "severity": incident.severity,
        "state": incident.state,
        "since": time_json(incident.since),
        "opened_at": time_json(incident.opened_at),
        "resolved_at": time_json(incident.resolved_at),
        "evidence": incident.evidence,
        "tables": incident.tables,
        "table_count": incident.table_count,
        "transitions": [
            {"at": time_json(step.at), "state": step.state, "kind": step.kind, "note": step.note}
            for step in incident.transitions
        ],
    }
