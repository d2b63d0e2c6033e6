"""A heading, and labelled sentences under it."""

from collections.abc import Iterable

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from tui.look import MUTED, lines, text

Fact = tuple[str, Content | str]

_MOST_LINES = 5


def fact_lines(facts: Iterable[Fact], width: int) -> list[Content]:
    """Wraps each value beside its label. Empty ones are left out, and one without a label takes the whole line."""
    told = [(label, text(value) if isinstance(value, str) else value) for label, value in facts if value]
    found = []
    for label, value in told:
        indent = max(len(label) for label, _ in told) + 2 if label else 0
        wrapped = wrap(value, width - indent, _MOST_LINES)
        found += [text(("" if at else label).ljust(indent), MUTED) + line for at, line in enumerate(wrapped)]
    return found


def wrap(words: Content, width: int, most: int) -> list[Content]:
    width = max(width, 2)
    wrapped = words[: width * (most + 1)].wrap(width)
    if len(wrapped) > most:
        wrapped[most - 1 :] = [wrapped[most - 1].rstrip().truncate(width - 1) + "…"]
    return wrapped


class FactSheet(Widget):
    def __init__(self, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._facts: list[Fact] = []

    def show(self, facts: Iterable[Fact]) -> None:
        self._facts = list(facts)
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(fact_lines(self._facts, width))

    def render(self) -> Content:
        return lines(fact_lines(self._facts, self.size.width))
