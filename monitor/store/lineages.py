"""Loads stored lineages, and tells what each is a fact about."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from collectors.model.facts import Kind, Lineage
from monitor.store import rows
from monitor.store.codec import decompress
from monitor.store.schema import lineages

_DEFINING_KINDS = (Kind.CREATE, Kind.CTAS, Kind.VIEW)


def defines_columns(lineage: Lineage) -> bool:
    """True also where the columns are not known yet, as they may be once another table's are."""
    return bool(lineage.schema) or lineage.kind in _DEFINING_KINDS


def touched_by(lineage: Lineage) -> Iterable[str]:
    """A rename is a fact about the old name too."""
    return (lineage.target, *lineage.inputs) if lineage.kind is Kind.RENAME else (lineage.target,)


def load(db: Connection, ids: Iterable[int]) -> dict[int, Lineage]:
    found = rows.select_in(db, select(lineages.c.id, lineages.c.body), lineages.c.id, ids)
    return {id: decompress(body, Lineage) for id, body in found}
