"""`hook spark`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from linemon.cli.printing import show
from monitor.model.errors import UsageError

app = typer.Typer()
hooks = typer.Typer(help="Write one of linemon's own hooks.", no_args_is_help=True)
app.add_typer(hooks, name="hook")

_NAME = "linemon_hook.py"


@hooks.command()
def spark(
    file: Annotated[Path, typer.Argument(help="A file, a folder, or - for standard output.")] = Path(_NAME),
    force: Annotated[bool, typer.Option("--force", help="Overwrite a file that is not the hook.")] = False,
) -> None:
    """Write the PySpark hook, for spark-submit --py-files."""
    from collectors.spark_hook import hook_source

    source = hook_source()
    if str(file) == "-":
        sys.stdout.write(source)
        return
    if file.is_dir():
        file /= _NAME
    if file.suffix != ".py" or not file.stem.isidentifier():
        raise UsageError(f"Python could not import {file.name}; name it like {_NAME}")
    try:
        if file.exists() and not force and b"`linemon hook spark` wrote this file" not in file.read_bytes():
            raise UsageError(f"{file} exists and is not linemon's hook; --force overwrites it")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source.replace("linemon_hook", file.stem), "utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None
    show(
        f"Wrote {file}. Ship it with `spark-submit --py-files {file}`, and add where the session is made:",
        "",
        f'    import {file.stem}; {file.stem}.install(spark, "http://LINEMON_HOST:9750")',
        "",
        'linemon.toml needs a [[source]] with type = "openlineage" and http = true.',
    )
