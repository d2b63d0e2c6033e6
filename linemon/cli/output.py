"""`--output`, for the commands that make a document."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from monitor.model.errors import UsageError

OutputOption = Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")]


def write_out(pieces: Iterable[str], output: Path | None) -> None:
    """Writes UTF-8 whatever the locale, which under cron is often ASCII."""
    if output is None or str(output) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        sys.stdout.writelines(pieces)
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("w", encoding="utf-8", newline="") as file:
            file.writelines(pieces)
    except OSError as error:
        raise UsageError(f"--output: {error.filename or output}: {error.strerror}") from None
