"""Finds the tables and columns that a change takes away."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from collectors.model.facts import Kind
from collectors.sql.model import Schemas
from collectors.sql.text.comments import strip_comments
from linemon.review.trees import Account, Declared, Place

_NAME = r'[`"\[]?(\w+)[`"\]]?'
_NO_COLUMN = r"(?!(?:constraint|partition|primary|foreign|index|default|not|to|all|row|if)\b)"
_NEXT_ACTION = r"(?!(?:drop|add|alter|rename|modify|change|set|owner)\b)"
_DROPS = re.compile(
    rf"\bdrop\s+(?:columns?\b\s*)?(?:if\s+exists\s*)?\(?\s*{_NO_COLUMN}({_NAME}(?:\s*,\s*{_NEXT_ACTION}{_NAME})*)"
)
_RENAMES = re.compile(
    rf"\b(?:rename\s+(?:column\s+)?{_NO_COLUMN}{_NAME}\s+to|change\s+(?:column\s+)?{_NAME})\s+{_NAME}"
)


class Loss(NamedTuple):
    table: str
    # This is empty if the whole table goes.
    column: str
    how: str
    place: Place


def losses_between(base: Account, head: Account, stored: Schemas) -> list[Loss]:
    new = new_statements(base, head)
    found = [*_by_statements(new, head), *_of_tables(base, head), *_of_columns(base, head, stored)]
    first = {(loss.table, loss.column): loss for loss in reversed(found)}
    return sorted(loss for (table, column), loss in first.items() if not column or (table, "") not in first)


def new_statements(base: Account, head: Account) -> list[Declared]:
    before = {(one.lineage.target, one.text) for one in base.statements}
    return [one for one in head.statements if (one.lineage.target, one.text) not in before]


def _by_statements(new: list[Declared], head: Account) -> Iterator[Loss]:
    """A migration may take away what an older one, which is still there, has made."""

    def is_made_again(table: str, place: Place) -> bool:
        later = (one.lineage for one in head.statements if one.place.file == place.file and one.place >= place)
        return any(one.target == table and one.kind not in (Kind.DROP, Kind.ALTER) for one in later)

    for lineage, place, text in new:
        if lineage.kind is Kind.DROP and not is_made_again(lineage.target, place):
            yield Loss(lineage.target, "", "dropped", place)
        elif lineage.kind is Kind.RENAME:
            gone = (name for name in lineage.inputs if not is_made_again(name, place))
            yield from (Loss(name, "", f"renamed to {lineage.target}", place) for name in gone)
        elif lineage.kind is Kind.ALTER:
            code = strip_comments(text).lower()
            dropped = (name for found in _DROPS.finditer(code) for name in re.findall(_NAME, found[1]))
            yield from (Loss(lineage.target, name, "dropped", place) for name in dropped)
            for one, other, name in _RENAMES.findall(code):
                if (one or other) != name:
                    yield Loss(lineage.target, one or other, f"renamed to {name}", place)


def _of_tables(base: Account, head: Account) -> Iterator[Loss]:
    for table in base.made.keys() - head.made.keys():
        yield Loss(table, "", "no longer made", base.made[table].place)


def _of_columns(base: Account, head: Account, stored: Schemas) -> Iterator[Loss]:
    for table, columns in head.schemas.items():
        made = head.made[table]
        how = "no longer selected" if made.lineage.inputs else "dropped"
        before = base.schemas.get(table) or (() if table in base.made else stored(table)) or ()
        yield from (Loss(table, name, how, made.place) for name in before if name not in columns)
    # An INSERT defines no columns, but may stop filling one.
    writes = defaultdict(list)
    for one in head.feeding:
        writes[one.lineage.target].append(one)
    for table, column in _filled(base) - _filled(head):
        # The column may still be there, with an origin that cannot be told.
        word = re.compile(rf"(?<!\()\*|\b{re.escape(column)}\b", re.IGNORECASE)
        if writes[table] and not any(word.search(strip_comments(one.text)) for one in writes[table]):
            yield Loss(table, column, "no longer selected", writes[table][0].place)


def _filled(account: Account) -> set[tuple[str, str]]:
    return {
        (one.lineage.target, origin.column)
        for one in account.feeding
        for origin in one.lineage.columns
        if origin.sources
    }
