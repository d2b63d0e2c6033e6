"""`grafana export` and `grafana push`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from linemon.cli.printing import complain, show
from monitor.model.errors import UsageError

app = typer.Typer()
_commands = typer.Typer(help="Write or upload Grafana dashboards and Prometheus rules.", no_args_is_help=True)
app.add_typer(_commands, name="grafana")

_Folder = Annotated[str, typer.Option(metavar="TITLE", help="The Grafana folder for the dashboards.")]


@_commands.command()
def export(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is missing.")],
    folder: _Folder = "linemon",
    job: Annotated[str, typer.Option(metavar="NAME", help="The Prometheus job that scrapes linemon.")] = "linemon",
    mounted_at: Annotated[str, typer.Option(metavar="PATH", help="Where Grafana sees DIR, if elsewhere.")] = "",
    prometheus_url: Annotated[str, typer.Option(metavar="URL", help="Also provision this data source.")] = "",
) -> None:
    """Write the dashboards, and the Prometheus rules."""
    from dashboards.export import export

    if not re.fullmatch(r"\w[\w./-]*(:[\w./-]+)*", job):
        raise UsageError(f'--job: "{job}" may hold only letters, digits and . / : _ -')
    target, runbook = _configured(context)
    written = export(
        directory,
        folder=folder,
        job=job,
        target=target,
        runbook=runbook,
        mounted_at=mounted_at,
        prometheus_url=prometheus_url,
    )
    show(*map(str, written))


@_commands.command()
def push(
    context: typer.Context,
    url: Annotated[str, typer.Option("--url", envvar="GRAFANA_URL", metavar="URL", help="Grafana's address.")],
    token: Annotated[
        str, typer.Option("--token", envvar="GRAFANA_TOKEN", metavar="TOKEN", help="Of a service account that edits.")
    ] = "",
    folder: _Folder = "linemon",
) -> None:
    """Upload the dashboards, replacing those of an earlier push."""
    from dashboards.push import PushFailed, push

    if not folder.strip():
        raise UsageError("--folder: needs a title")
    try:
        for address in push(url, token, folder.strip(), _configured(context)[0]):
            show(address)
    except PushFailed as error:
        complain(str(error))
        raise typer.Exit(1) from None


def _configured(context: typer.Context) -> tuple[float, str]:
    """Gives the coverage target and the runbook's URL. These commands also work away from the config."""
    from monitor.config import find_config, load_config
    from monitor.config.report import ReportSettings

    path, usual = None, ReportSettings().target
    try:
        config = load_config(path := find_config(context.obj.config))
    except UsageError as error:
        if path or context.obj.config:
            complain(f"the target is taken to be {usual:.0%}, as the config cannot be read: {error}")
        return usual, ""
    return config.report.target, config.alerts.runbook
