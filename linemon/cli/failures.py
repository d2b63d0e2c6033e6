"""`failures`, `failures retry` and `failures ignore`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from linemon.cli.common import JsonFlag, OwnerOption, open_backend
from linemon.cli.printing import TreeEntry, cell, or_not_collected, show, show_entries, show_json, time_json
from monitor.model.words import counted, listed

if TYPE_CHECKING:
    from monitor.queries.failures import FailureGroup

app = typer.Typer()
failures = typer.Typer(invoke_without_command=True)
app.add_typer(failures, name="failures")

_EXCERPT_WIDTH = 160

SourceOption = Annotated[str, typer.Option(metavar="NAME", help="Only this source's.")]


@failures.callback()
def _list(
    context: typer.Context,
    source: SourceOption = "",
    everything: Annotated[bool, typer.Option("--all", help="Also ignored failures.")] = False,
    owner: OwnerOption = "",
    as_json: JsonFlag = False,
) -> None:
    """List the records that gave no lineage, grouped by cause."""
    if context.invoked_subcommand:
        return
    from monitor.queries.failures import failure_groups

    with open_backend(context) as backend, backend.view() as view:
        found = failure_groups(view.of_owner(owner), source=source and backend.source(source).name, ignored=everything)
        nothing = or_not_collected(view, "No failures.")
    if as_json:
        show_json([_group_json(group) for group in found])
    elif found:
        show_entries(map(_entry, found))
    else:
        show(nothing)


@failures.command()
def retry(
    context: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Default: all but the ignored.")] = None,
    source: SourceOption = "",
) -> None:
    """Replay kept failures, after a fix to the config or an upgrade."""
    from monitor.queries.failures import cause_of

    with open_backend(context) as backend:
        with backend.view() as view:
            causes = [cause_of(view, id) for id in ids or ()]
        tried, mended = backend.retry_failures(causes, source and backend.source(source).name)
    show(f"Retried {counted(tried, 'failure')}: {mended:,} mended, {tried - mended:,} still failing.")


@failures.command()
def ignore(
    context: typer.Context,
    id: Annotated[str, typer.Argument(metavar="ID", help="As `linemon failures` lists it.")],
    reason: Annotated[str, typer.Option(help="Why it does not matter.")],
) -> None:
    """Take a cause out of the queue. Its failures are still kept and counted."""
    from monitor.queries.failures import cause_of

    with open_backend(context) as backend:
        with backend.view() as view:
            cause = cause_of(view, id)
        backend.ignore_failures(cause, reason)
    show(f"Ignoring {id}.")


def _entry(group: FailureGroup) -> TreeEntry:
    facts = [("Error", f"{group.error}: {group.message}"), ("Where", group.where), ("Text", _excerpt(group))]
    if group.tables:
        facts.append(("Affects", listed(group.tables)))
    if group.ignored_because is not None:
        facts.append(("Ignored", group.ignored_because))
    return TreeEntry(
        (cell(group.id, "bold"), cell(group.source), cell(counted(group.count, "failure"), "yellow")), facts
    )


def _excerpt(group: FailureGroup) -> str:
    """The line with the error, cut around its column."""
    lines = group.text.strip("\n").splitlines() or [""]
    line = lines[min(group.line, len(lines)) - 1] if group.line else " ".join(group.text[: 4 * _EXCERPT_WIDTH].split())
    start = max((group.column or 1) - _EXCERPT_WIDTH // 2, 0) if len(line) > _EXCERPT_WIDTH else 0
    return "…" * bool(start) + line[start : start + _EXCERPT_WIDTH].strip() + "…" * (len(line) > start + _EXCERPT_WIDTH)


def _group_json(group: FailureGroup) -> dict[str, Any]:
    return {
        "id": group.id,
        "source": group.source,
        "error": f"{group.error}: {group.message}",
        "count": group.count,
        "where": group.where,
        "text": group.text,
        "tables": group.tables,
        "first_seen_at": time_json(group.first_at),
        "last_seen_at": time_json(group.last_at),
        "ignored": None if group.ignored_because is None else {"reason": group.ignored_because},
    }
