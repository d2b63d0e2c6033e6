"""`init` and `doctor`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from linemon.cli.common import GlobalOptions, JsonFlag
from linemon.cli.printing import cell, grid, progress_bars, show, show_json
from monitor.model.errors import UsageError

app = typer.Typer()

_STYLES = {"ok": "green", "warning": "yellow", "broken": "bold red"}


@app.command()
def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to look for sources.")] = Path(),
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: ./linemon.toml. - is standard output.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite an existing config.")] = False,
) -> None:
    """Find sources under a folder, and write a config."""
    from collectors.model.records import SourceError
    from linemon.setup.config_text import config_text, relative_path
    from linemon.setup.discovery import discover
    from monitor.config.load import FILE_NAME

    options: GlobalOptions = context.obj
    path = output or options.config or Path(FILE_NAME)
    if path.is_dir():
        path /= FILE_NAME
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder")
    if path.exists() and not force:
        raise UsageError(f"{path} exists; --force overwrites it, and --output names another file")
    try:
        with progress_bars() as progress:
            found = discover(folder.resolve(), partial(progress, "looking"))
    except SourceError as error:
        raise UsageError(str(error)) from None
    home = path.parent.resolve()
    text = config_text(found, home)
    if str(path) == "-":
        print(text, end="")
        return
    try:
        home.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; --output names another file") from None
    rows = [(s.name, s.method, s.files, s.dialect or "", relative_path(s.path, home)) for s in found.sources]
    nothing = f"Nothing under {folder} is in a format that linemon reads, so the config has only a receiver for hooks."
    flag = "" if path == Path(FILE_NAME) else f" --config {path}"
    show(
        grid(("Source", "Method", ">Files", "Dialect", "Path"), rows) if rows else nothing,
        *(f"Note: {note}" for note in found.notes),
        f"Wrote {path}. Next: linemon doctor{flag}",
    )


@app.command()
def doctor(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Try the store, sources and routes, and say what to mend.

    It stores and sends nothing.
    """
    import msgspec

    from linemon.setup.checks import Severity
    from linemon.setup.doctor import examine
    from monitor.config import find_config, load_config

    options: GlobalOptions = context.obj
    checks = list(examine(load_config(find_config(options.config))))
    if as_json:
        show_json(msgspec.to_builtins(checks))
    else:
        rows = ((cell(c.state, _STYLES[c.state]), c.subject, f"{c.detail}\n{c.fix}".strip()) for c in checks)
        show(grid(("", "", ""), rows))
    raise typer.Exit(int(any(check.state is Severity.BROKEN for check in checks)))
