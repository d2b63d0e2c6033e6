"""`collect` and `run`."""

from __future__ import annotations

import logging
import os
import signal
import threading
from typing import TYPE_CHECKING, Annotated

import typer

from linemon.cli.common import open_backend
from linemon.cli.log import log_to_stderr
from linemon.cli.printing import complain, grid, progress_bars, show

if TYPE_CHECKING:
    from monitor.service.backend import Backend

app = typer.Typer()

_STOP_SECONDS = 20


@app.command()
def collect(
    context: typer.Context,
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE", help="Default: all.")] = None,
    reread: Annotated[bool, typer.Option("--reread", help="Start from the beginning. Nothing is doubled.")] = False,
) -> None:
    """Make one pass: collect, reconcile and exit."""
    from monitor.queries.source_states import silent_sources

    with open_backend(context) as backend, progress_bars() as progress:
        outcomes = backend.collect(sources or (), reread=reread, progress=progress)
        with backend.view() as view:
            notes = list(silent_sources(view))
    rows = ((o.source, f"{o.records:,}", f"{o.failures:,}", "failed" if o.error else "ok") for o in outcomes)
    show(grid(("Source", ">New records", ">Failures", "Pass"), rows))
    for note in notes:
        complain(f"source {note}")
    for outcome in outcomes:
        if outcome.error:
            complain(f"source {outcome.source}: {outcome.error}")
    raise typer.Exit(int(any(outcome.error for outcome in outcomes)))


@app.command()
def run(context: typer.Context) -> None:
    """Run the service: schedules, receivers, /metrics and alerts."""
    with open_backend(context, running=True) as backend:
        serve_until_stopped(backend)


def serve_until_stopped(backend: Backend) -> None:
    from monitor.service.process import Service

    log_to_stderr(logging.INFO)
    stop = threading.Event()
    service = Service(backend)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with service:
        while service.is_alive and not stop.wait(1):
            pass
        # A thread that hangs in a driver would keep the process alive. To end at any moment is safe.
        last_resort = threading.Timer(_STOP_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
    if not stop.is_set():
        raise typer.Exit(1)
