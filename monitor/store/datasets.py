"""The register of names, and which of them are due to be judged."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection, bindparam, case, select, update

from collectors.model.digest import digest
from collectors.model.names import WILDCARD
from monitor.model.naming import Shape, shape_of, without_catalog
from monitor.store import rows
from monitor.store.schema import datasets, dependencies, results
from monitor.store.schema.column_types import Number

NOW = 0
# A name that was only read is judged after its readers, on whom its result rests.
_AFTER_READERS = 1
_DUE_NOW = {"due_at": NOW, "changes": datasets.c.changes + 1}


class Dependency(IntEnum):
    """How a dataset's result relates to another dataset."""

    MENTIONS = 1  # its facts name the other, so it is due when the other's identity changes
    FOLLOWS = 2  # it takes over the other's facts, so it is due whenever they change
    UPSTREAM = 3  # the other is a reconciled upstream
    FITS = 4  # the other is a pattern that its runs fit
    RESTS_ON = 5  # it is due whenever the other's facts change, as with a scratch table that it is fed through
    READS = 6  # its declared SQL reads the other, which is no upstream


@lru_cache(maxsize=2**16)
def id_of(name: str) -> int:
    return digest(name)


def short_id_of(name: str) -> int | None:
    short = without_catalog(name)
    return id_of(short) if short else None


def register(db: Connection, names: Iterable[str], *, read: bool = False) -> None:
    """Make sure that these names exist. With `read`, note that a run has read them."""
    wanted = {id_of(name): name for name in names}
    query = select(datasets.c.id, datasets.c.was_read)
    was_read = dict(rows.select_in(db, query, datasets.c.id, wanted))
    due_at = _AFTER_READERS if read else NOW
    new = [
        {
            "id": id,
            "name": name,
            "shape": shape_of(name),
            "short_id": short_id_of(name) if shape_of(name) is Shape.TABLE else None,
            "was_read": read,
            "changes": 1,
            "due_at": due_at,
        }
        for id, name in wanted.items()
        if id not in was_read or (read and not was_read[id])
    ]
    rows.upsert(db, datasets, new, put=["was_read", "due_at"], add=["changes"])


def facts_changed(db: Connection, ids: Collection[int]) -> None:
    make_due(db, {*ids, *_followers(db, ids)})


def runs_changed(db: Connection, starts: Iterable[tuple[int, int]]) -> None:
    """Runs came or went. `starts` has the dataset and the start of each."""
    earliest = dict(sorted(starts, reverse=True))
    if earliest:
        start, known = bindparam("start", type_=Number), datasets.c.changed_from
        statement = update(datasets).where(datasets.c.id == bindparam("dataset"))
        statement = statement.values(_DUE_NOW | {"changed_from": case((known < start, known), else_=start)})
        db.execute(statement, [{"dataset": id, "start": at} for id, at in earliest.items()])
        make_due(db, _followers(db, earliest))


def _followers(db: Connection, ids: Iterable[int]) -> set[int]:
    query = select(dependencies.c.dataset_id).where(dependencies.c.kind.in_((Dependency.FOLLOWS, Dependency.RESTS_ON)))
    return {row.dataset_id for row in rows.select_in(db, query, dependencies.c.other_id, ids)}


def wake_unjudged(db: Connection, ids: Collection[int]) -> None:
    """These were read, which may be the first sign that they exist."""
    query = select(results.c.dataset_id).where(results.c.verdict.is_(None))
    make_due(db, [row.dataset_id for row in rows.select_in(db, query, results.c.dataset_id, ids)])


def make_due(db: Connection, ids: Iterable[int]) -> None:
    for batch in rows.batched(ids):
        make_due_where(db, datasets.c.id.in_(batch))


def make_due_where(db: Connection, *conditions: ColumnElement[bool]) -> None:
    db.execute(update(datasets).where(*conditions).values(_DUE_NOW))


def make_due_afresh(db: Connection, *conditions: ColumnElement[bool]) -> None:
    """They are judged from all their runs, with nothing taken over from their last results."""
    db.execute(update(datasets).where(*conditions).values(_DUE_NOW | {"changed_from": 0}))


def in_schema(name: str) -> ColumnElement[bool]:
    """Selects a schema's datasets as a range, which the index serves. "/" is the character after "."."""
    column = datasets.c.name
    within = (column > f"{name}.") & (column < f"{name}/") if name else ~column.contains(".")
    return (datasets.c.shape == Shape.TABLE) & within


def named_like(shape: Shape, pattern: str) -> ColumnElement[bool]:
    """A table's case does not matter, which PostgreSQL's LIKE has to be told."""
    like = datasets.c.name.like if shape is Shape.PATH else datasets.c.name.ilike
    return (datasets.c.shape == shape) & like(as_like(pattern), escape="!")


def as_like(pattern: str) -> str:
    """Turns a pattern into one for LIKE with the escape "!", so that only the wildcard is special."""
    return pattern.replace("!", "!!").replace("%", "!%").replace("_", "!_").replace(WILDCARD, "%")
