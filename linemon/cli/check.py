"""`check`."""

from typing import Annotated, Any

import typer

from linemon.cli.common import JsonFlag, OwnerOption, current_view
from linemon.cli.printing import cell, grid, show, show_json
from monitor.model.errors import UsageError

app = typer.Typer()


def _share_option(text: str) -> Any:
    return typer.Option(metavar="SHARE", help=text)


@app.command()
def check(
    context: typer.Context,
    min_coverage: Annotated[str, _share_option("Of tables, like 90% or 0.9.")] = "",
    min_column_coverage: Annotated[str, _share_option("Of columns.")] = "",
    min_partition_coverage: Annotated[str, _share_option("Of partitions.")] = "",
    min_capture: Annotated[str, _share_option("Of each hook's and log's expected writes in the last day.")] = "",
    max_failure_rate: Annotated[str, _share_option("Of each source's records in the window.")] = "",
    max_gaps: Annotated[int | None, typer.Option(min=0, help="Open gaps.")] = None,
    max_alerts: Annotated[int, typer.Option(min=0, help="Firing alerts; not acknowledged or silenced ones.")] = 0,
    owner: OwnerOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Exit 1 if an alert is firing, a threshold is crossed or the figures are old. Run `collect` first."""
    from monitor.queries import checks

    limits = checks.Limits(
        tables=_read_share(min_coverage, "--min-coverage"),
        columns=_read_share(min_column_coverage, "--min-column-coverage"),
        partitions=_read_share(min_partition_coverage, "--min-partition-coverage"),
        capture=_read_share(min_capture, "--min-capture"),
        failure_rate=_read_share(max_failure_rate, "--max-failure-rate"),
        gaps=max_gaps,
        alerts=max_alerts,
    )
    with current_view(context, owner) as view:
        found, firing = list(checks.against(view, limits)), checks.firing(view)
    if as_json:
        show_json([one._asdict() for one in found])
    else:
        marks = {True: cell("ok", "green"), False: cell("FAILED", "red")}
        rows = ((marks[one.passed], one.check, one.found, one.limit) for one in found)
        show(grid(("Result", "Check", "Found", "Limit"), rows), *(f"{one.kind}: {one.evidence}" for one in firing))
    raise typer.Exit(int(not all(one.passed for one in found)))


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
