"""`gaps` and `gaps accept`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from linemon.cli.common import JsonFlag, OwnerOption, current_view, open_backend, read_expiry
from linemon.cli.printing import (
    TreeEntry,
    cell,
    or_not_collected,
    show,
    show_entries,
    show_json_list,
    time_json,
)
from monitor.model.errors import UsageError
from monitor.model.words import first_few, listed
from monitor.reconcile.results import GapKind

if TYPE_CHECKING:
    from monitor.queries.causes import CauseSummary
    from monitor.queries.gaps import GapRow

app = typer.Typer()
gaps = typer.Typer(invoke_without_command=True)
app.add_typer(gaps, name="gaps")

_CauseOption = Annotated[str, typer.Option(metavar="ID", help="The gaps of this cause.")]


@gaps.callback()
def _list(
    context: typer.Context,
    cause: _CauseOption = "",
    table: Annotated[str, typer.Option(metavar="TEXT", help="The gaps of tables whose name holds this.")] = "",
    kind: Annotated[GapKind | None, typer.Option(help="Only this kind.")] = None,
    owner: OwnerOption = "",
    everything: Annotated[bool, typer.Option("--all", help="Also accepted gaps.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the causes of open gaps, each with its fix.

    Those that touch the most tables come first. --cause and --table list single gaps.
    """
    if context.invoked_subcommand:
        return
    from monitor.queries import causes, figures
    from monitor.queries.gaps import gap_heads, gap_rows

    with current_view(context, owner) as view:
        heads, finder = (
            gap_heads(view, containing=table, kind=kind or "", accepted=everything),
            causes.CauseFinder(view),
        )
        if cause:
            wanted = set(heads)
            (summary,) = causes.summaries(view, [causes.cause_named(view, cause, accepted=everything)])
            heads = [head for head in summary.gaps if head in wanted]
        if as_json:
            judged_at, rows = figures.judged_at(view), zip(heads, gap_rows(view, heads), strict=True)
            show_json_list(_gap_json(row, finder.cause_of(head)[0], judged_at) for head, row in rows)
        elif not heads:
            show(or_not_collected(view, "No gap fits." if table or kind or owner else "No open gaps."))
        elif cause or table:
            show_entries(map(_entry, gap_rows(view, heads)))
        else:
            show_entries(map(_cause_entry, causes.summaries(view, causes.ranked(view, finder.grouped(heads)))))


@gaps.command()
def accept(
    context: typer.Context,
    reason: Annotated[str, typer.Option(help="Why it can stay.")],
    table: Annotated[str, typer.Argument(metavar="NAME", help="A table, or a pattern like 'ads.*'.")] = "",
    kind: Annotated[GapKind | None, typer.Argument(metavar="KIND", help="Default: all its gaps.")] = None,
    cause: _CauseOption = "",
    method: Annotated[str, typer.Option(help="Only this method's gap.")] = "",
    until: Annotated[str, typer.Option("--until", "--for", help="A time, or a duration from now.")] = "30d",
) -> None:
    """Stop counting some gaps as open, for a while."""
    from monitor.queries.causes import cause_named
    from monitor.queries.gaps import gaps_named

    if bool(table) == bool(cause):
        raise UsageError("name a table or a pattern, or else give --cause")
    with open_backend(context) as backend:
        expiry = read_expiry(until, "--until", backend.clock())
        backend.preview()
        with backend.view() as view:
            if cause:
                chosen = [gap.key for gap in cause_named(view, cause, accepted=True).gaps if method in ("", gap.method)]
            else:
                chosen = gaps_named(view, table, kind or "", method)
        backend.accept_gaps(chosen, reason, expiry)
    kinds, tables = (listed(each) for each in ({gap.kind for gap in chosen}, {gap.table for gap in chosen}))
    show(f"Accepted {kinds} on {tables} until {time_json(expiry)}.")


def _cause_entry(summary: CauseSummary) -> TreeEntry:
    from monitor.queries.reach import reach_in_words

    cause, example = summary.cause, summary.example
    is_single = len(cause.gaps) == 1
    facts = [
        ("What", cause.what(example)),
        ("Fix", cause.fix(example)),
        ("Tables", "" if cause.subject == example.table else first_few(summary.tables)),
        ("Owners", first_few(cause.owners, most=12)),
        ("Accepted", _acceptance(example) if cause.is_accepted else ""),
        ("Gaps" if not is_single else "Cause", cause.id if is_single else f"linemon gaps --cause {cause.id}"),
    ]
    size = f"{cause.size()}, feeding {reach_in_words(cause.reach)}"
    return TreeEntry(
        (cell(cause.subject, "bold"), cell(cause.label, "red" if cause.incident else "yellow"), cell(size)), facts
    )


def _entry(row: GapRow) -> TreeEntry:
    gap = row.gap
    facts = [("What", gap.detail), ("Fix", gap.fix), ("Owner", row.owner), ("Accepted", _acceptance(row))]
    kind = gap.kind + (f" ({gap.method})" if gap.method else "")
    return TreeEntry((cell(row.table, "bold"), cell(kind, "yellow")), facts)


def _acceptance(row: GapRow) -> str:
    return "" if row.reason is None else f"until {time_json(row.accepted_until)}: {row.reason}"


def _gap_json(row: GapRow, cause: str, judged_at: int | None) -> dict[str, Any]:
    gap = row.gap
    return {
        "table": row.table,
        "kind": gap.kind,
        "method": gap.method,
        "cause": cause,
        "owner": row.owner or None,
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
