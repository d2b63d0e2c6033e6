"""`parse`."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec import to_builtins

from linemon.cli.common import JsonFlag
from linemon.cli.printing import cell, grid, show, show_json
from monitor.model.errors import UsageError

app = typer.Typer()


@app.command()
def parse(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="SQL, Python or shell files, or folders.")],
    dialect: Annotated[str, typer.Option(help="The SQL dialect.")] = "hive",
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help='JSON like {"db.table": ["column"]}.')] = None,
    default_schema: Annotated[str, typer.Option(help="Where unqualified tables go. Default: the dialect's.")] = "",
    var: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable's value. May be repeated.")
    ] = None,
    match: Annotated[str, typer.Option(metavar="PATTERN", help="Paths such as {dataset}/{table}/query.sql.")] = "*",
    target: Annotated[
        str, typer.Option(metavar="NAME", help="What those files' queries fill: {dataset}.{table}.")
    ] = "",
    encoding: Annotated[str, typer.Option(help="What the files are saved in, such as gb18030.")] = "utf-8",
    columns: Annotated[bool, typer.Option("--columns", help="Also list column edges.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the lineage of SQL files, with no config or store. Exits 1 if any has a failure."""
    from collectors.formats.sql_files.rules import FileRule
    from collectors.framing.encoding import encoding_named
    from collectors.model.format import Settings
    from collectors.sql import dialects
    from linemon.parsing import parse_files, read_schema
    from monitor.model.errors import suggestion

    if not dialects.is_known(dialect):
        raise UsageError(f'--dialect: "{dialect}" is unknown; {suggestion(dialect, dialects.names())}')
    if wrong := [pair for pair in var or () if "=" not in pair]:
        raise UsageError(f'--var: "{wrong[0]}" is not NAME=VALUE')
    try:
        encoding = encoding_named(encoding)
    except ValueError as error:
        raise UsageError(f"--encoding: {error}") from None
    variables = dict(pair.split("=", 1) for pair in var or ())
    default_schema = default_schema or dialects.dialect_named(dialect).default_schema
    settings = Settings(dialect.lower(), default_schema=default_schema.lower(), variables=variables, encoding=encoding)
    rules = [FileRule(match, target)] if target or match != "*" else []
    found = parse_files(files, settings, read_schema(schema) if schema else {}, rules)
    if as_json:
        show_json(to_builtins(found))
    for parsed in () if as_json else found:
        edges = [*parsed.tables, *(parsed.columns if columns else ())]
        show(cell(parsed.file, "bold"))
        if edges:
            show(grid(("",) * 4, (("", source, "->", target) for source, target in edges)))
        elif not (parsed.failures or parsed.dynamic or parsed.blind_spots):
            show(f"  {parsed.skipped or 'no table feeds another'}")
        for dynamic in parsed.dynamic:
            wanted = f"; set --var for {', '.join(dynamic.variables)}" if dynamic.variables else ""
            show(cell(f"  {parsed.file}:{dynamic.line}: {dynamic.table} is known only at run time{wanted}", "yellow"))
        for spot in parsed.blind_spots:
            show(cell(f"  {spot}", "yellow"))
        for failure in parsed.failures:
            show(cell(f"  {parsed.file}:{failure.line}: {failure.error}", "red"))
    raise typer.Exit(int(any(parsed.failures for parsed in found)))
