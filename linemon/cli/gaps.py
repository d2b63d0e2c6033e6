"""`gaps` and `gaps accept`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from linemon.cli.common import JsonFlag, TableArgument, current_view, open_backend, read_expiry
from linemon.cli.printing import TreeEntry, cell, or_not_collected, show, show_entries, show_json, time_json
from monitor.reconcile.results import GapKind

if TYPE_CHECKING:
    from monitor.queries.tables import GapRow

app = typer.Typer()
gaps = typer.Typer(invoke_without_command=True)
app.add_typer(gaps, name="gaps")


@gaps.callback()
def _list(
    context: typer.Context,
    table: Annotated[str, typer.Option(metavar="TEXT", help="Only tables whose name holds this.")] = "",
    kind: Annotated[GapKind | None, typer.Option(help="Only this kind.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also accepted gaps.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List open gaps, each with its fix."""
    if context.invoked_subcommand:
        return
    from monitor.queries import figures, tables

    with current_view(context) as view:
        found = tables.gap_rows(view, containing=table, kind=kind or "", accepted=everything)
        judged_at, nothing = (
            figures.judged_at(view),
            or_not_collected(view, "No gap fits." if table or kind else "No open gaps."),
        )
    if as_json:
        show_json([_gap_json(row, judged_at) for row in found])
    elif found:
        show_entries(map(_entry, found))
    else:
        show(nothing)


@gaps.command()
def accept(
    context: typer.Context,
    table: TableArgument,
    reason: Annotated[str, typer.Option(help="Why it can stay.")],
    kind: Annotated[GapKind | None, typer.Argument(metavar="KIND", help="Default: all its gaps.")] = None,
    method: Annotated[str, typer.Option(help="Only this method's gap.")] = "",
    until: Annotated[str, typer.Option("--until", "--for", help="A time, or a duration from now.")] = "30d",
) -> None:
    """Stop counting a table's gap as open, for a while."""
    with open_backend(context) as backend:
        expiry = read_expiry(until, "--until", backend.clock())
        backend.preview()
        for row in backend.accept_gaps(table, kind or "", method, reason, expiry):
            show(f"Accepted {row.gap.kind} on {row.table} until {time_json(expiry)}.")


def _entry(row: GapRow) -> TreeEntry:
    gap = row.gap
    facts = [("What", gap.detail), ("Fix", gap.fix)]
    if row.reason is not None:
        facts.append(("Accepted", f"until {time_json(row.accepted_until)}: {row.reason}"))
    kind = gap.kind + (f" ({gap.method})" if gap.method else "")
    return TreeEntry((cell(row.table, "bold"), cell(kind, "yellow")), facts)


def _gap_json(row: GapRow, judged_at: int | None) -> dict[str, Any]:
    gap = row.gap
    return {
        "table": row.table,
        "kind": gap.kind,
        "method": gap.method,
        "detail": gap.detail,
        "fix": gap.fix,
        "partitions": gap.partitions,
        "probable_runs": {
            partition: {"source": run.source, "ended_at": time_json(run.at)}
            for partition, run in zip(gap.partitions, gap.probable_runs, strict=True)
            if run
        },
        "evidence": [{"source": e.source, "at": time_json(e.at), "where": e.place or None} for e in gap.evidence],
        "first_seen_at": time_json(row.first_seen_at),
        "last_seen_at": time_json(judged_at),
        "accepted": None if row.reason is None else {"reason": row.reason, "until": time_json(row.accepted_until)},
    }
