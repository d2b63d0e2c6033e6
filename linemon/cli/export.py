"""`export openlineage` and `export prov`."""

import json
import os
import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from linemon.cli.common import AtOption, current_view, read_past
from linemon.cli.output import OutputOption, write_out
from linemon.cli.printing import complain, progress_bars
from monitor.model.words import counted

app = typer.Typer()
export = typer.Typer(help="Write the reconciled lineage for other tools.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(export, name="export")

_TablesOption = Annotated[
    list[str] | None, typer.Option("--tables", metavar="PATTERN", help='Only these, like "ads.*". May be repeated.')
]


class ProvFormat(StrEnum):
    JSON = "json"
    PROVN = "provn"


@export.command()
def openlineage(
    context: typer.Context,
    output: OutputOption = None,
    url: Annotated[str, typer.Option(help="POST the events here, with $OPENLINEAGE_API_KEY as the token.")] = "",
    namespace: Annotated[str, typer.Option(help="The catalog's dataset namespace, like hive://metastore:9083.")] = "",
    patterns: _TablesOption = None,
    at: AtOption = None,
) -> None:
    """Write or send one run event a table, to refill a catalog."""
    from monitor.exports.feeds import feeds
    from monitor.exports.openlineage import Events, endpoint_of, send
    from monitor.queries.graph import Graph

    endpoint = endpoint_of(url) if url else ""
    with current_view(context) as view:
        graph = Graph(view, read_past(at, "--at", view.now))
        events, chosen = Events(view, graph.at, namespace), tuple(patterns or ())
        _warn_if_empty(feeds(graph, chosen), patterns)
        if output or not endpoint:
            write_out((json.dumps(events.of(feed)) + "\n" for feed in feeds(graph, chosen)), output)
        if not endpoint:
            return
        token, total = os.environ.get("OPENLINEAGE_API_KEY", ""), sum(1 for _ in feeds(graph, chosen))
        with progress_bars() as progress:
            sent = send(map(events.of, feeds(graph, chosen)), endpoint, token, lambda n: progress("sending", n, total))
        for problem in sent.problems:
            complain(problem)
        print(f"The endpoint took {sent.taken:,} of {counted(total, 'event')}.", file=sys.stderr)
        if sent.problems:
            raise typer.Exit(1)


@export.command()
def prov(
    context: typer.Context,
    output: OutputOption = None,
    format: Annotated[ProvFormat, typer.Option(help="PROV-JSON or PROV-N.")] = ProvFormat.JSON,
    patterns: _TablesOption = None,
    at: AtOption = None,
) -> None:
    """Write tables, columns and their writes as W3C PROV."""
    from monitor.exports.feeds import feeds
    from monitor.exports.provenance import Provenance
    from monitor.queries.graph import Graph

    with current_view(context) as view:
        graph = Graph(view, read_past(at, "--at", view.now))
        _warn_if_empty(feeds(graph, tuple(patterns or ())), patterns)
        document = Provenance(graph, feeds(graph, tuple(patterns or ())))
    write_out(document.as_json() if format is ProvFormat.JSON else document.as_provn(), output)


def _warn_if_empty(found: Iterator[object], patterns: list[str] | None) -> None:
    if next(found, None) is None:
        complain(
            "no table with upstreams fits --tables" if patterns else "no table has upstreams; try `linemon collect`"
        )
