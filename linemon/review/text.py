"""Words a review, for a terminal or as Markdown for a pull request's comment."""

import re
from collections.abc import Callable, Iterable, Iterator

from linemon.review.findings import Review
from monitor.model.text import escape_controls
from monitor.model.words import counted

_MOST_LINES, _MOST_NAMES = 50, 20

Quote = Callable[[str], str]


def as_text(review: Review) -> str:
    return "\n".join(_lines(review, escape_controls, heading="{}", item="  ", detail="    "))


def as_markdown(review: Review) -> str:
    return "\n".join(_lines(review, _code, heading="### {}", item="- ", detail="  - "))


def _code(text: str) -> str:
    """Nothing in a code span is a link, a mention or a tag."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " * ("`" in text)
    return f"{fence}{space}{' '.join(escape_controls(text).split())}{space}{fence}"


def _lines(review: Review, quote: Quote, heading: str, item: str, detail: str) -> Iterator[str]:
    def names(found: list[str]) -> str:
        more = f" and {len(found) - _MOST_NAMES:,} more" if len(found) > _MOST_NAMES else ""
        return ", ".join(map(quote, found[:_MOST_NAMES])) + more

    def at(file: str, line: int) -> str:
        return quote(f"{file}:{line}")

    def section(title: str, entries: Iterable[str]) -> Iterator[str]:
        if found := list(entries):
            yield from ("", heading.format(title), *(item + entry for entry in found[:_MOST_LINES]))
            yield from [f"{item}and {len(found) - _MOST_LINES:,} more, which `--json` lists"] * (
                len(found) > _MOST_LINES
            )

    def breaks() -> Iterator[str]:
        for one in review.breaks:
            facts = {"Used by": one.used_by, "Further down": one.downstream, "Owners": one.owners}
            facts |= {"Recent readers": one.readers, "Exposures": one.exposures}
            told = (f"\n{detail}{label}: {names(found)}" for label, found in facts.items() if found)
            yield f"{quote(one.name)} is {quote(one.how)} at {at(one.file, one.line)}{''.join(told)}"

    problems = f"{counted(len(review.breaks), 'break')} and {counted(len(review.unknown), 'unknown name')}"
    edges = f"{counted(len(review.added), 'edge')} added, {len(review.removed):,} removed"
    yield f"Lineage against {quote(review.base)}: {problems if review.fails else 'nothing breaks'}; {edges}."
    yield from section("Breaks", breaks())
    yield from section(
        "Unknown", (f"{one.kind} {quote(one.name)} at {at(one.file, one.line)}" for one in review.unknown)
    )
    for title, found in (("Added", review.added), ("Removed", review.removed)):
        yield from section(
            title, (f"{quote(one.upstream)} -> {quote(one.table)} at {at(one.file, one.line)}" for one in found)
        )
    yield from section("Blind spots", (f"{at(one.file, one.line)}: {quote(one.why)}" for one in review.blind_spots))
