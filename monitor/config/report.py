"""The `[report]` table."""

from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct

from monitor.config.values import Strings, cron_expression, one_of, strings, text, zone

FORMATS = ("html", "md", "chat", "csv", "json")


def _target(value: Any) -> float:
    """0.9, 90 and "90%" are all the same."""
    written = str(value)
    try:
        number = float(written.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise ValueError('must be a share of tables, like 0.9 or "90%"')
    return number / 100 if number > 1 or written.endswith("%") else number


def _formats(value: Any) -> tuple[str, ...]:
    return tuple(one_of(name, FORMATS) for name in strings(value))


class ReportSettings(Struct, frozen=True):
    # The share of tables that should have lineage.
    target: Annotated[float, _target] = 0.9
    timezone: Annotated[tzinfo, zone] = UTC
    # A cron expression in `timezone`. If it is empty, the service issues no report.
    schedule: Annotated[str, cron_expression] = "0 8 * * mon"
    folder: Annotated[Path, lambda value: Path(text(value))] = Path("reports")
    formats: Annotated[tuple[str, ...], _formats] = ("html",)
    # The names of the routes that it is sent to.
    routes: Strings = ()
