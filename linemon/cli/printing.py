"""How commands print. Control characters in users' text are escaped on the way."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from collectors.model.times import format_time
from monitor.model.text import escape_controls

if TYPE_CHECKING:
    from monitor.model.progress import TaskProgress
    from monitor.queries.view import View

# Where no terminal limits it, a row stays on one line for grep.
_PIPE_WIDTH = 10_000
_ROWS_HELD = 2000


class TreeEntry(NamedTuple):
    heading: Iterable[Text]
    facts: Iterable[tuple[str, str]]


@contextmanager
def progress_bars() -> Iterator[TaskProgress]:
    """Shows progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress as bars

    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn())
    console = Console(stderr=True)
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, transient=True) as shown:
        tasks: dict[str, bars.TaskID] = {}

        def advance(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                tasks[task] = shown.add_task(escape_controls(task), total=total)
            shown.update(tasks[task], completed=done, total=total)

        yield advance


def show(*parts: Table | Text | str) -> None:
    _allow_any_character()
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        for part in parts:
            console.print(cell(part) if isinstance(part, str) else part)
    print("\n".join(line.rstrip() for line in captured.get().removesuffix("\n").split("\n")))


def show_entries(entries: Iterable[TreeEntry]) -> None:
    for number, (heading, facts) in enumerate(entries):
        rows = (("", label, text) for label, text in facts if text)
        show(*[""] * bool(number), Text("  ").join(heading), grid(("", "", ""), rows))


def or_not_collected(view: View, all_clear: str) -> str:
    """What to say of an empty list, which is no good news before the first pass."""
    from monitor.queries.checks import has_collected

    return all_clear if has_collected(view) else "Nothing has been collected yet; run `linemon collect`."


def show_json(value: object) -> None:
    print(_json_text(value))


def show_json_list(items: Iterable[object]) -> None:
    """Prints each item as it comes, so that a long list takes no memory."""
    before = "[\n"
    for item in items:
        sys.stdout.write(before + "  " + _json_text(item).replace("\n", "\n  "))
        before = ",\n"
    print("[]" if before == "[\n" else "\n]")


def _json_text(value: object) -> str:
    # JSON escapes most control characters, but not the rest of what a terminal acts on.
    text = json.dumps(value, indent=2, ensure_ascii=False)
    is_plain = escape_controls(text) == text and (sys.stdout.encoding or "").lower() == "utf-8"
    return text if is_plain else json.dumps(value, indent=2)


def complain(message: str) -> None:
    print(f"linemon: {escape_controls(message)}", file=sys.stderr)


def cell(text: object, style: str = "") -> Text:
    return text if isinstance(text, Text) else Text(escape_controls(str(text)), style)


def grid(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    """A heading that begins with ">" is of a column of numbers."""
    headings = list(headings)
    table = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for heading in headings:
        table.add_column(heading.removeprefix(">"), justify="right" if heading[:1] == ">" else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    return table


def show_long_grid(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A list too long to hold is printed as it comes, without colour, in the widths that its start needs."""
    rows = iter(rows)
    first = list(islice(rows, _ROWS_HELD))
    if len(first) < _ROWS_HELD:
        show(grid(headings, first))
        return
    widths = [max(len(cell(row[at])) for row in (headings, *first)) for at in range(len(headings))]
    _allow_any_character()
    for row in chain([headings], first, rows):
        print("  ".join(cell(one).plain.ljust(width) for one, width in zip(row, widths, strict=True)).rstrip())


def _allow_any_character() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Under cron the locale is often ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")


def time_json(at: int | None) -> str | None:
    return None if at is None else format_time(at)
