"""What can be typed after `:`."""

from difflib import get_close_matches
from typing import NamedTuple

from monitor.model.errors import UsageError, suggestion
from monitor.queries import tables
from monitor.queries.lineage import Direction, LineageNode, neighbours
from monitor.queries.view import View
from tui.messages import Walk
from tui.widgets.bars import VIEWS


class Command(NamedTuple):
    takes: str
    does: str


COMMANDS = {
    "gaps": Command("", "A view, by name"),
    "table": Command("NAME", "Open a table"),
    "up": Command("NAME [COL]", "What feeds it"),
    "down": Command("NAME [COL]", "What it feeds"),
    "collect": Command("[SOURCE]", "Collect now"),
    "theme": Command("", "Light or dark"),
    "q": Command("", "Quit"),
}
WORDS = (*VIEWS, "table", "up", "down", "lineage", "collect", "theme", "help", "quit")
_SYNONYMS = {"q!": "quit", "alerts": "incidents", "sources": "overview", "impact": "down", "lineage": "down"}


def parse(line: str) -> tuple[str, str]:
    """The command's full name, and the rest. A name with a dot needs no command. Raises UsageError."""
    first, _, rest = line.strip().partition(" ")
    word = first.lower()
    if "." in word:
        return "table", line.strip()
    if word not in (*WORDS, *_SYNONYMS):
        word = next((name for name in WORDS if name.startswith(word)), word)
    word = _SYNONYMS.get(word, word)
    if word not in WORDS:
        near = get_close_matches(word, WORDS, 1)
        raise UsageError(f'no command "{first}"; ' + (f"did you mean {near[0]}?" if near else "? lists them"))
    if word in ("table", "up", "down") and not rest.strip():
        raise UsageError(f"name a table, as in :{word} dws.orders")
    return word, rest.strip()


def subject_of(view: View, word: str, spelled: str) -> LineageNode | Walk:
    """Raises UsageError, with near matches."""
    node = _node(view, spelled)
    return LineageNode(node.table) if word == "table" else Walk(node, Direction(word))


def _node(view: View, spelled: str) -> LineageNode:
    """A table, or a column after a space or a dot."""
    try:
        return LineageNode(tables.table(view, spelled).name)
    except UsageError:
        name, _, column = spelled.rpartition(" " if " " in spelled else ".")
        if not tables.reports(view, [name, name.lower()]):
            raise
    row = tables.table(view, name)
    known = {one.lower(): one for one in (*(o.column for o in row.report.columns), *row.report.columns_without_origin)}
    if known and column.lower() not in known and not neighbours(view, row.name, column, Direction.DOWN):
        raise UsageError(f'{row.name} has no column "{column}"; {suggestion(column, known)}')
    return LineageNode(row.name, known.get(column.lower(), column))
