"""`review`."""

from enum import StrEnum
from typing import Annotated

import typer
from msgspec import to_builtins

from linemon.cli.common import JsonFlag, current_view
from linemon.cli.printing import show_json

app = typer.Typer()


class Layout(StrEnum):
    TEXT = "text"
    MARKDOWN = "md"


@app.command()
def review(
    context: typer.Context,
    base: Annotated[str, typer.Option(metavar="REF", help="The git ref that the change will be merged into.")],
    layout: Annotated[Layout, typer.Option("--format", help="md suits a pull request's comment.")] = Layout.TEXT,
    as_json: JsonFlag = False,
) -> None:
    """Show what a change to the SQL breaks, before it merges.

    It changes nothing, and exits 1 on a break or an unknown name.
    """
    from linemon.review import compare, text

    with current_view(context) as view:
        found = compare.review(view, base)
    if as_json:
        show_json(to_builtins(found))
    else:
        print(text.as_markdown(found) if layout is Layout.MARKDOWN else text.as_text(found))
    raise typer.Exit(int(found.fails))
