"""`db copy` and `db backup`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linemon.cli.printing import progress_bars, show
from monitor.model.errors import UsageError

if TYPE_CHECKING:
    from monitor.store import Store

app = typer.Typer()
db = typer.Typer(help="Move the store to another database, or back it up.", no_args_is_help=True)
app.add_typer(db, name="db")


@db.command()
def copy(
    context: typer.Context,
    to: Annotated[
        str | None, typer.Argument(metavar="URL", help="An empty database. With --from, the default is store.url.")
    ] = None,
    origin: Annotated[
        str | None, typer.Option("--from", metavar="URL", help="The store to copy. Default: store.url.")
    ] = None,
) -> None:
    """Copy the whole store to an empty database. Stop `linemon run` first."""
    from monitor.store.copying import move

    if to is None and origin is None:
        raise UsageError("name where to copy the store, like `linemon db copy postgresql://linemon@host/linemon`")
    with _unopened(context, origin, "--from") as source, _unopened(context, to, "URL") as target:
        with progress_bars() as progress:
            rows = move(source, target, partial(progress, "copying"))
        show(f"Copied {rows:,} rows from {source.place} to {target.place}.")
        if to is None:
            show("Start linemon again.")
        else:
            url = f'"sqlite:///{target.file}"' if target.file else "that URL"
            show(f"To use the copy, set url under [store] to {url}, and start linemon again.")


@db.command()
def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    force: Annotated[bool, typer.Option("--force", help="Replace the file, once the new backup is whole.")] = False,
) -> None:
    """Write the store to a SQLite file. Safe while `linemon run` is running."""
    from monitor.store.copying import back_up

    with _unopened(context) as source, progress_bars() as progress:
        rows = back_up(source, file, partial(progress, "copying"), replace=force)
    show(f"Backed up {rows:,} rows to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def _unopened(context: typer.Context, url: str | None = None, setting: str = "") -> Store:
    from collectors.transports.endpoints import anchor_url
    from monitor.config import find_config, load_config
    from monitor.store import Store

    if url is None:
        return Store(load_config(find_config(context.obj.config)).store_url, prepare=False)
    return Store(anchor_url(url, Path.cwd()), prepare=False, setting=setting)
