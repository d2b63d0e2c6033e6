"""How much time has provably passed.

What a wrong clock deletes is gone for good, so neither one reading of the clock nor one record's date is believed.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, select

from collectors.model.times import DAY, HOUR
from monitor.store import rows
from monitor.store.schema import activity, marks

# A longer step between two passes may be a jump of the clock.
LONGEST_STEP = 3 * DAY

# There is a mark for each half day with records, and it holds the time of the newest.
_PREFIX = "dated "
_HALF_DAY = DAY // 2
_IS_DATE = marks.c.name.startswith(_PREFIX)
# This many half days with records prove a time, if they are within `_CLOSE` of it and span `LONGEST_STEP`.
_CLOSE_DATES = 4
_CLOSE = 5 * DAY
# This many later half days prove it, however far apart they are.
_SCATTERED_DATES = 8


def note_dates(db: Connection, times: Iterable[int]) -> None:
    """Keeps the times that records gave themselves, and that were not in the future when they came."""
    newest = {f"{_PREFIX}{at // _HALF_DAY}": at for at in sorted(times)}
    known = dict(rows.select_in(db, select(marks), marks.c.name, newest))
    values = [{"name": name, "value": at} for name, at in newest.items() if at > known.get(name, 0)]
    rows.upsert(db, marks, values, put=["value"])


def forget_dates(db: Connection, now: int) -> None:
    """Deletes the dates that are not needed to prove the present."""
    db.execute(delete(marks).where(_IS_DATE, marks.c.value < proven_by_records(db, now) - _CLOSE))


def proven_by_records(db: Connection, now: int | None = None) -> int:
    """The latest time, up to `now`, that a series of records bears out. It is 0 if there is none."""
    stored = db.scalars(select(marks.c.value).where(_IS_DATE).order_by(marks.c.value.desc()))
    dates: list[int] = [at for at in stored if now is None or at <= now]
    for later, at in enumerate(dates):
        close = [other for other in dates[later:] if at - other <= _CLOSE]
        if later >= _SCATTERED_DATES or (len(close) >= _CLOSE_DATES and at - close[-1] >= LONGEST_STEP):
            return at
    return 0


def pass_times(db: Connection) -> list[int]:
    """The start of each hour with a pass, newest first."""
    query = select(activity.c.hour).where(activity.c.passes > 0).distinct().order_by(activity.c.hour.desc())
    return [hour * HOUR for hour in db.scalars(query)]


def horizon(db: Connection, now: int, age: int) -> int:
    """The time before which everything is at least `age` old, as records or linemon's own passes show."""
    return max(proven_by_records(db, now) - age, _horizon_by_passes(db, now, age))


def _horizon_by_passes(db: Connection, now: int, age: int) -> int:
    """Counts back through the passes. The latest jump counts for nothing, and each earlier one for a day."""
    at, jump = now, 0
    for earlier in (one for one in pass_times(db) if one <= now):
        step = at - earlier
        if step > LONGEST_STEP:
            step, jump = jump, DAY
        if step >= age:
            break
        at, age = earlier, age - step
    return at - age
