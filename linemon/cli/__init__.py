"""The command line. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from linemon.cli.common import GlobalOptions, read_time
from linemon.cli.help import EXAMPLES, GroupedCommands, add_examples
from linemon.cli.log import log_to_stderr
from linemon.cli.printing import complain
from monitor.model.errors import StoreError, UsageError

_PURPOSE = "Tells whether your data lineage can be trusted, by holding static SQL, hooks and logs against each other."
# Any other command is in the module of its own name.
_MODULES = {"init": "setup", "doctor": "setup", "run": "collect", "tui": "demo", "table": "tables"}
_ANYWHERE = ("--config", "--now")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"linemon {version('linemon')}")
        raise typer.Exit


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
    gc.set_threshold(400_000)
    # Nor need it look for them as it exits, which would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        shared, rest = _shared_options(sys.argv[1:] if arguments is None else arguments)
        command_line(rest[0] if rest and rest[0] in EXAMPLES else "")(shared + rest, prog_name="linemon")
    except (UsageError, StoreError) as error:
        logging.getLogger("monitor").debug("the command failed", exc_info=True)
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)


@cache
def command_line(only: str = "") -> Callable[..., object]:
    """Builds every command, or only the one that is about to run, which starts sooner."""
    app = typer.Typer(
        help=_PURPOSE,
        callback=_options,
        no_args_is_help=True,
        cls=GroupedCommands,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in dict.fromkeys(_MODULES.get(name, name) for name in ([only] if only else EXAMPLES)):
        app.add_typer(import_module(f"linemon.cli.{module}").app)
    command = typer.main.get_command(app)
    add_examples(command)
    return command


def _shared_options(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Parts the options that every command shares from the rest, as people also write them after the command."""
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
    return shared, rest
