"""`demo` and `tui`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from linemon.cli.common import GlobalOptions, open_backend
from linemon.cli.printing import grid, progress_bars, show
from linemon.cli.status import show_status
from monitor.model.errors import UsageError

app = typer.Typer()


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Option(help="Keep the warehouse and its store in this new folder.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives other times and sizes.")] = 1,
    serve: Annotated[bool, typer.Option("--serve", help="Run on without the dashboard, until SIGTERM.")] = False,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where /metrics is served.")] = "127.0.0.1:0",
) -> None:
    """Monitor a simulated warehouse that has faults for you to find."""
    from linemon.cli.collect import serve_until_stopped
    from linemon.demo import Demo

    options: GlobalOptions = context.obj
    with Demo(folder, seed, listen, options.clock(running=True)) as running:
        backend = running.backend
        with progress_bars() as progress:
            running.fill(progress)
        if serve:
            with running.live():
                serve_until_stopped(backend)
        elif sys.stdin.isatty() and sys.stdout.isatty():
            from monitor.service.process import Service
            from tui.app import run

            with running.live(), Service(backend):
                run(backend)
        else:
            with backend.view() as view:
                show_status(view)
        planted = grid(("", ""), (("  -", fault.sentence) for fault in running.scenario.planted))
        show("", "Planted in this warehouse:", planted)


@app.command()
def tui(context: typer.Context) -> None:
    """Open the on-call dashboard."""
    from tui.app import run

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("the dashboard needs a terminal; try `linemon status`")
    with open_backend(context, running=True) as backend:
        run(backend)
