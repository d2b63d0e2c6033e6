"""`alerts` and its actions."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from collectors.model.times import format_age
from linemon.cli.common import JsonFlag, OwnerOption, current_view, open_backend, read_expiry
from linemon.cli.printing import TreeEntry, cell, grid, or_not_collected, show, show_entries, show_json, time_json
from monitor.model.errors import UsageError
from monitor.model.incidents import AlertKind, Incident, IncidentState
from monitor.model.words import listed

app = typer.Typer()
alerts = typer.Typer(invoke_without_command=True)
app.add_typer(alerts, name="alerts")


@alerts.callback()
def _list(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also resolved ones, however old.")] = False,
    owner: OwnerOption = "",
    as_json: JsonFlag = False,
) -> None:
    """List open incidents, each with its evidence."""
    if context.invoked_subcommand:
        return
    from monitor.queries import alerts as queries

    with current_view(context, owner) as view:
        found, silences, now = queries.incidents(view, resolved=everything), queries.silences(view), view.now
        nothing = or_not_collected(view, "No incidents." if everything else "No open incidents.")
    if as_json:
        show_json([_incident_json(incident) for incident in found])
        return
    show_entries(_entry(incident, now) for incident in found)
    if not found:
        show(nothing)
    for one in silences:
        reason = f": {one.reason}" if one.reason else "."
        show(f"Silenced {_scope(one.source, one.kind)} until {time_json(one.until)}{reason}")


@alerts.command()
def ack(
    context: typer.Context,
    incident: Annotated[str, typer.Argument(metavar="ID|SOURCE")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who is on it. Default: your login.")] = "",
    note: Annotated[str, typer.Option(metavar="TEXT", help="What others should know.")] = "",
) -> None:
    """Say that someone is on an incident.

    It stays open until its cause is gone, and fires again if it grows.
    """
    from monitor.alerts.actions import acknowledge
    from monitor.queries import alerts as queries

    with open_backend(context) as backend:
        if incident.isdecimal():
            ids = [int(incident)]
        else:
            name = backend.source(incident).name
            with backend.view() as view:
                ids = [one.id for one in queries.incidents(view) if one.source == name]
            if not ids:
                raise UsageError(f"{name} has no open incident")
        changed = [acknowledge(backend, id, by, note) for id in ids]
    show(*(f"Incident {one.id} is {one.state}." for one in changed))


@alerts.command()
def retire(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE")],
    tables: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...", help="Names or patterns.")] = None,
) -> None:
    """Stop expecting a source to report some tables.

    Without a table, it takes those that the source now fails to report.
    """
    from monitor.alerts import actions

    with open_backend(context) as backend:
        retired = actions.retire(backend, source, tuple(tables or ()))
    if not retired:
        raise UsageError(f"{source} has no such stream; `linemon alerts explain {source}` lists them")
    show(f"Retired the streams of {source} on {listed(retired)}. The next pass ends an incident that has no others.")


@alerts.command()
def explain(
    context: typer.Context, source: Annotated[str, typer.Argument(metavar="SOURCE")], as_json: JsonFlag = False
) -> None:
    """Show why a source has an incident, or has none.

    It lists the streams that are watched, and the writes that were excused, with the reason.
    """
    from linemon.cli import explain as printing

    with open_backend(context) as backend, backend.view() as view:
        printing.show_explanation(backend.store, view, backend.source(source), as_json=as_json)


@alerts.command()
def silence(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="ID|SOURCE", help="An incident, or a source.")] = "",
    kind: Annotated[AlertKind | None, typer.Option(help="Only this kind.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every source.")] = False,
    until: Annotated[str, typer.Option("--until", "--for", help="A time, or a duration from now.")] = "4h",
    reason: Annotated[str, typer.Option(help="Why, for whoever is on call next.")] = "",
    lift: Annotated[bool, typer.Option("--lift", help="End that silence now.")] = False,
) -> None:
    """Hold back present and later alerts for a while."""
    from monitor.alerts import actions
    from monitor.queries import alerts as queries

    if bool(target) == everything and (target or not kind):
        raise UsageError("name one incident or source, or else give --kind or --all")
    with open_backend(context) as backend:
        with backend.view() as view:
            named = next((one for one in queries.incidents(view) if str(one.id) == target), None)
            in_force = {(one.source, one.kind) for one in queries.silences(view)}
        if target.isdecimal() and not named and all(source.name != target for source in backend.config.sources):
            raise UsageError(f"there is no open incident {target}; `linemon alerts` lists them")
        source, only = (named.source, kind or named.kind) if named else (target, kind or "")
        if lift and (source, only) not in in_force:
            raise UsageError(f"no silence is for just {_scope(source, only)}; `linemon alerts` lists them")
        expiry = backend.clock() if lift else read_expiry(until, "--until", backend.clock())
        actions.silence(backend, source=source, kind=only, until=expiry, reason=reason)
    what = _scope(source, only)
    show(f"Lifted the silence of {what}." if lift else f"Silenced {what} until {time_json(expiry)}.")


@alerts.command("test")
def _test(context: typer.Context) -> None:
    """Send a test alert on every route. Exits 1 if one fails."""
    from monitor.delivery.dispatcher import Dispatcher

    with open_backend(context) as backend:
        results = Dispatcher(backend).send_test()
        if not results:
            raise UsageError(f"{backend.config.path}: no [[route]] is configured, so alerts go nowhere")
    rows = ((name, cell(error, "red") if error else cell("delivered", "green")) for name, error in results)
    show(grid(("Route", "Result"), rows))
    raise typer.Exit(int(any(error for _, error in results)))


def _scope(source: str, kind: str) -> str:
    return f"{kind or 'all'} alerts of {source or 'every source'}"


def _entry(incident: Incident, now: int) -> TreeEntry:
    urgent = "red" if incident.severity == "critical" else "yellow"
    state = cell(incident.state, urgent if incident.state is IncidentState.FIRING else "dim")
    heading = (cell(f"#{incident.id}"), state, cell(incident.kind, "bold"), cell(incident.source))
    return TreeEntry(heading, _facts(incident, now))


def _facts(incident: Incident, now: int) -> Iterator[tuple[str, str]]:
    yield "What", incident.evidence
    yield "Since", f"{time_json(incident.since)}; noticed {format_age(incident.opened_at, now)}"
    yield from incident.briefing
    if incident.resolved_at:
        yield "Resolved", f"{time_json(incident.resolved_at)}"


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
        **incident.impact.as_json(),
        "acknowledged_by": incident.acknowledgement[0] or None,
        "note": incident.acknowledgement[1] or None,
        "transitions": [
            {
                "at": time_json(step.at),
                "state": step.state,
                "kind": step.kind,
                "note": step.note,
                "by": step.person or None,
            }
            for step in incident.transitions
        ],
    }
