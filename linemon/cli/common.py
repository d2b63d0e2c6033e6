"""What every command shares: its options, and its backend."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collectors.model.times import parse_duration, parse_time
from linemon.cli.printing import progress_bars
from monitor.model.clock import Clock, shifted_clock, stopped_clock, system_clock
from monitor.model.errors import UsageError

if TYPE_CHECKING:
    from monitor.queries.view import View
    from monitor.service.backend import Backend

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AtOption = Annotated[str | None, typer.Option(metavar="TIME", help="As of this time, or this long ago, like 7d.")]
OwnerOption = Annotated[str, typer.Option(metavar="NAME", help="Only what concerns this owner's tables.")]
TableArgument = Annotated[str, typer.Argument(metavar="NAME", help="A table, like dws.orders.")]


@dataclass(frozen=True)
class GlobalOptions:
    config: Path | None
    now: int | None
    verbose: bool

    def clock(self, *, running: bool = False) -> Clock:
        """`running` is for commands that go on, under which time must pass."""
        if self.now is None:
            return system_clock
        return shifted_clock(self.now) if running else stopped_clock(self.now)


def open_backend(context: typer.Context, *, running: bool = False) -> Backend:
    from monitor.config import find_config, load_config
    from monitor.service.backend import Backend

    options: GlobalOptions = context.obj
    return Backend(load_config(find_config(options.config)), options.clock(running=running))


@contextmanager
def current_view(context: typer.Context, owner: str = "") -> Iterator[View]:
    """The store as of now, also when no service keeps it so."""
    with open_backend(context) as backend:
        with progress_bars() as progress:
            backend.preview(progress)
        with backend.view() as view:
            yield view.of_owner(owner)


def read_time(text: str, option: str) -> int:
    try:
        return parse_time(text)
    except (ValueError, OverflowError):
        raise UsageError(f'{option}: "{text}" is not a time; write it like 2026-12-26T00:00:00Z') from None


def read_expiry(text: str, option: str, now: int) -> int:
    """A time, or a duration from now."""
    try:
        until = now + parse_duration(text)
    except ValueError:
        try:
            until = parse_time(text)
        except ValueError:
            raise UsageError(f'{option}: "{text}" is neither a duration like 30d nor a time like 2027-01-31') from None
    if until <= now:
        raise UsageError(f"{option}: {text} is not in the future")
    return until


def read_past(text: str | None, option: str, now: int) -> int | None:
    """A time, or a duration before now."""
    if text is None:
        return None
    try:
        return max(now - parse_duration(text), 0)
    except ValueError:
        try:
            return parse_time(text)
        except (ValueError, OverflowError):
            raise UsageError(
                f'{option}: "{text}" is neither a time like 2026-12-20T08:00Z nor a span like 7d'
            ) from None
