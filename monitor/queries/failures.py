"""The triage queue: failures grouped by cause."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, func, or_, select

from monitor.model.errors import UsageError
from monitor.queries.view import View
from monitor.store.codec import decompress
from monitor.store.failures import FailureBody
from monitor.store.schema import failures, ignored_causes, results

# How many of a cause's latest failures are looked at for the tables that it affects.
_SAMPLE = 50
_ID_LENGTH = 8


class FailureGroup(Struct, kw_only=True):
    cause: int
    source: str
    error: str
    message: str
    count: int
    first_at: int
    last_at: int
    ignored_because: str | None
    # These four are of the latest failure. `line` and `column` are the error's place in `text`.
    where: str
    text: str
    line: int | None
    column: int | None
    tables: tuple[str, ...]

    @property
    def id(self) -> str:
        return short_id(self.cause)


def short_id(cause: int) -> str:
    return f"{cause % 2**64:016x}"[:_ID_LENGTH]


def failure_groups(
    view: View,
    *,
    source: str = "",
    ignored: bool = False,
    containing: str = "",
    lacking: str = "",
    offset: int = 0,
    limit: int | None = None,
) -> list[FailureGroup]:
    """The commonest first. `ignored` adds those that a user has set aside."""
    query = _groups(view, source, ignored, containing, lacking).order_by(func.count().desc(), failures.c.cause)
    return [_group(view, *row) for row in view.db.execute(query.offset(offset).limit(limit)).all()]


def failure_group(view: View, cause: int) -> FailureGroup | None:
    row = view.db.execute(_groups(view, "", True, "", "").where(failures.c.cause == cause)).first()
    return _group(view, *row) if row else None


def count_groups(
    view: View, *, source: str = "", ignored: bool = False, containing: str = "", lacking: str = ""
) -> int:
    groups = _groups(view, source, ignored, containing, lacking).subquery()
    return view.db.scalar(select(func.count()).select_from(groups)) or 0


def _groups(view: View, source: str, ignored: bool, containing: str, lacking: str) -> Select[*tuple[Any, ...]]:
    def mentions(text: str) -> ColumnElement[bool]:
        named = [id for name, id in view.source_ids.items() if text.lower() in name.lower()]
        said = (column.icontains(text, autoescape=True) for column in (failures.c.error, failures.c.message))
        return or_(failures.c.source_id.in_(named), *said)

    ids = [id for name, id in view.source_ids.items() if source in ("", name)]
    times = (func.min(failures.c.at), func.max(failures.c.at))
    query = (
        select(failures.c.cause, func.count(), *times, ignored_causes.c.reason)
        .outerjoin(ignored_causes, ignored_causes.c.cause == failures.c.cause)
        .where(failures.c.source_id.in_(ids), *failures_of_owner(view))
        .group_by(failures.c.cause, ignored_causes.c.reason)
    )
    if not ignored:
        query = query.where(ignored_causes.c.reason.is_(None))
    if containing:
        query = query.where(mentions(containing))
    if lacking:
        query = query.where(~mentions(lacking))
    return query


def failures_of_owner(view: View) -> list[ColumnElement[bool]]:
    return [failures.c.dataset_id.in_(select(results.c.dataset_id).where(*view.owned))] if view.owner else []


def _group(view: View, cause: int, count: int, first_at: int, last_at: int, reason: str | None) -> FailureGroup:
    query = select(failures).where(failures.c.cause == cause).limit(_SAMPLE)
    sample = view.db.execute(query.order_by(failures.c.at.desc(), failures.c.place, failures.c.id)).all()
    bodies = [decompress(row.body, FailureBody) for row in sample]
    return FailureGroup(
        cause=cause,
        source=view.source_names[sample[0].source_id],
        error=sample[0].error,
        message=sample[0].message,
        count=count,
        first_at=first_at,
        last_at=last_at,
        ignored_because=reason,
        where=sample[0].place,
        text=bodies[0].text,
        line=bodies[0].line,
        column=bodies[0].column,
        tables=tuple(sorted({table for body in bodies for table in body.tables})),
    )


def cause_of(view: View, id: str) -> int:
    """The cause whose id begins so. Raises UsageError."""
    causes = view.db.scalars(select(failures.c.cause).distinct())
    found: list[int] = [cause for cause in causes if id and short_id(cause).startswith(id.lower())]
    if len(found) != 1:
        raise UsageError(
            f'{"several failures have" if found else "no failure has"} the id "{id}"; see `linemon failures`'
        )
    return found[0]
