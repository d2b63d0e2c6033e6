"""`report`."""

from enum import StrEnum
from typing import Annotated

import typer

from linemon.cli.common import OwnerOption, open_backend
from linemon.cli.output import OutputOption, write_out
from linemon.cli.printing import progress_bars

app = typer.Typer()


class ReportFormat(StrEnum):
    HTML = "html"
    MD = "md"
    CHAT = "chat"
    CSV = "csv"
    JSON = "json"


@app.command()
def report(
    context: typer.Context,
    week: Annotated[
        str | None, typer.Option(help='Like 2026-W52, or "this". Default: the last finished week, if there is one.')
    ] = None,
    format: Annotated[
        ReportFormat | None, typer.Option(help="Default: as the output file's name ends, or html.")
    ] = None,
    owner: OwnerOption = "",
    output: OutputOption = None,
) -> None:
    """Write the weekly coverage report."""
    from monitor.reports.archive import read_report
    from monitor.reports.formats import render
    from monitor.reports.weeks import Week

    with open_backend(context) as backend, progress_bars() as progress:
        config, now = backend.config, backend.clock()
        chosen = None if week is None else Week.named(week, now, config.report.timezone)
        backend.preview(progress)
        progress("judging the week", 0, None)
        with backend.view() as view:
            found = read_report(view.of_owner(owner), chosen)
    by_name = next((each for each in ReportFormat if output and output.suffix.lower() == f".{each}"), ReportFormat.HTML)
    write_out([render(found, format or by_name)], output)
