"""The command line. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from linemon.cli import (
    alerts,
    check,
    collect,
    db,
    demo,
    export,
    failures,
    gaps,
    grafana,
    hook,
    lineage,
    parse,
    report,
    review,
    setup,
    status,
    tables,
)
from linemon.cli.common import GlobalOptions, read_time
from linemon.cli.help import GroupedCommands, add_examples
from linemon.cli.log import log_to_stderr
from linemon.cli.printing import complain
from monitor.model.errors import StoreError, UsageError

app = typer.Typer(
    help="Tells whether your data lineage can be trusted, by holding static SQL, hooks and logs against each other.",
    no_args_is_help=True,
    cls=GroupedCommands,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (
    demo,
    setup,
    collect,
    status,
    tables,
    gaps,
    failures,
    alerts,
    check,
    lineage,
    report,
    export,
    parse,
    review,
    hook,
    grafana,
    db,
):
    app.add_typer(commands.app)

_ANYWHERE = ("--config", "--now")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"linemon {version('linemon')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(help="The config. Default: $LINEMON_CONFIG, or ./linemon.toml.")
    ] = None,
    now: Annotated[str | None, typer.Option(metavar="TIME", help="Act as if it were this time.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log the traceback of each error.")] = False,
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    context.obj = GlobalOptions(config, read_time(now, "--now") if now is not None else None, verbose)
    if verbose:
        log_to_stderr(logging.DEBUG)


def main(arguments: Sequence[str] | None = None) -> None:
    # Collecting makes many small objects and few cycles; the default would look for those too often.
    gc.set_threshold(100_000)
    # Nor need it look for them as it exits, which would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        _built_app()(_options_first(sys.argv[1:] if arguments is None else arguments), prog_name="linemon")
    except (UsageError, StoreError) as error:
        logging.getLogger("monitor").debug("the command failed", exc_info=True)
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)


@cache
def _built_app() -> Callable[..., object]:
    """Calling `app` would build every command anew each time."""
    command = typer.main.get_command(app)
    add_examples(command)
    return command


def _options_first(arguments: Sequence[str]) -> list[str]:
    """People also write the options that every command shares after the command."""
    shared: list[str] = []
    rest: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            rest += [argument, *remaining]
        elif argument in _ANYWHERE and (value := next(remaining, None)) is not None:
            shared += [argument, value]
        else:
            is_shared = argument == "--verbose" or argument.startswith(tuple(f"{name}=" for name in _ANYWHERE))
            (shared if is_shared else rest).append(argument)
    return shared + rest
