"""`tables` and `table`."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from collectors.model.times import format_age
from linemon.cli.common import JsonFlag, OwnerOption, TableArgument, current_view
from linemon.cli.printing import cell, grid, show, show_json, show_json_list, show_long_grid, time_json
from monitor.reconcile.results import LINEAGE_METHODS, Assessment, Verdict

if TYPE_CHECKING:
    from monitor.queries.tables import TableRow

app = typer.Typer()

_STYLES = {Verdict.UNCOVERED: "bold red", Verdict.PARTIAL: "yellow", Verdict.COVERED: "green"}
_PARTITIONS_SHOWN = 20


@app.command()
def tables(
    context: typer.Context,
    containing: Annotated[str, typer.Argument(metavar="TEXT", help="Only names that hold this.")] = "",
    verdict: Annotated[list[Verdict] | None, typer.Option(help="Only this verdict. May be repeated.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also dropped tables, declared names and paths.")] = False,
    owner: OwnerOption = "",
    as_json: JsonFlag = False,
) -> None:
    """List tables, worst first, with what each method has on them."""
    from monitor.queries import tables as queries

    with current_view(context, owner) as view:
        found = queries.tables(view, containing=containing, verdicts=verdict or (), unjudged=everything)
        if as_json:
            show_json_list(map(_summary_json, found))
        elif first := next(found, None):
            headings = ("Table", "Verdict", *(method.title() for method in LINEAGE_METHODS), "Gaps", "Owner")
            show_long_grid(headings, map(_matrix_row, chain([first], found)))
        else:
            is_filtered = containing or verdict or owner
            show("No table fits." if is_filtered else "No tables yet; `linemon collect` finds them.")


@app.command()
def table(context: typer.Context, name: TableArgument, as_json: JsonFlag = False) -> None:
    """Show one table's upstreams, columns, partitions and gaps."""
    from monitor.queries import tables as queries

    with current_view(context) as view:
        row, now = queries.table(view, name), view.now
    if as_json:
        show_json(_summary_json(row) | _details_json(row))
    else:
        _show_table(row, now)


def _verdict(report: Assessment) -> Text:
    return cell(report.verdict, _STYLES.get(report.verdict, "")) if report.verdict else cell(report.absence, "dim")


def _matrix_row(row: TableRow) -> tuple[object, ...]:
    kinds = ", ".join(dict.fromkeys(gap.kind for gap in row.report.open_gaps))
    return (
        row.name,
        _verdict(row.report),
        *(row.report.summary(method) for method in LINEAGE_METHODS),
        kinds,
        row.report.owner,
    )


def _show_table(row: TableRow, now: int) -> None:
    report = row.report
    written = "view" if report.is_view else f"last written {format_age(report.last_written_at, now)}"
    show(
        Text("  ").join(
            (cell(row.name, "bold"), _verdict(report), cell(written), cell(report.owner and f"owner {report.owner}"))
        ),
        "",
    )
    names = sorted({*report.upstreams, *(name for account in report.methods.values() for name in account.upstreams)})
    sides = [report.upstreams, *(account.upstreams for account in report.methods.values())]
    if names:
        marks = ((name, *("yes" if name in side else "-" for side in sides)) for name in names)
        show(grid(("Upstream", "Reconciled", *(method.title() for method in report.methods)), marks))
    else:
        show("No upstream tables.")
    if report.paths:
        show(cell(f"Reads {', '.join(report.paths)}"))
    for name, at in report.stale.items():
        show(cell(f"Stale upstream: {name}, last seen {format_age(at, now)}", "yellow"))
    columns: list[tuple[str, object]] = [
        (origin.column, ", ".join(map(".".join, origin.sources)) or "(constant)") for origin in report.columns
    ]
    columns += [(name, cell("(unknown)", "yellow")) for name in report.columns_without_origin]
    if columns and report.upstreams:
        show("", grid(("Column", "Comes from"), columns))
    if report.partitions:
        latest = report.partitions[-_PARTITIONS_SHOWN:]
        title = f"Partition (last {len(latest)} of {len(report.partitions):,})"
        show("", grid((title, "Named by"), ((name, ", ".join(by) or cell("nobody", "yellow")) for name, by in latest)))
    for gap in report.gaps:
        show("", cell(gap.kind + (" (accepted)" if gap.accepted else ""), "yellow"), gap.detail, f"Fix: {gap.fix}")


def _summary_json(row: TableRow) -> dict[str, Any]:
    report = row.report
    return {
        "table": row.name,
        "verdict": report.verdict,
        "absence": report.absence,
        "upstreams": report.upstreams,
        "paths": report.paths,
        "stale_upstreams": {name: time_json(at) for name, at in report.stale.items()},
        "methods": {
            method: {"upstreams": account.upstreams, "runs": account.runs, "sources": account.sources}
            for method, account in report.methods.items()
        },
        "gaps": list(dict.fromkeys(gap.kind for gap in report.open_gaps)),
        "owner": report.owner or None,
        "is_view": report.is_view,
        "family": row.family,
        "last_written_at": time_json(report.last_written_at),
    }


def _details_json(row: TableRow) -> dict[str, Any]:
    report = row.report
    return {
        "columns": [
            [f"{table}.{column}", f"{row.name}.{origin.column}"]
            for origin in report.columns
            for table, column in origin.sources
            if table != row.name
        ],
        "columns_without_origin": report.columns_without_origin,
        "partitions": [{"partition": name, "methods": methods} for name, methods in report.partitions],
    }
