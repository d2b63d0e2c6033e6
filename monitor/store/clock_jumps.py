"""Mends what was stored while the clock ran ahead."""

from sqlalchemy import Connection, delete, select, update

from collectors.model.times import WEEK
from monitor.store import datasets, elapsed, schema, sources
from monitor.store.schema.alerts import blind_stretches

# The times that only the clock gave, and that keep a fact from counting until they are reached.
_CLOCK_TIMES = (
    schema.declarations.c.valid_from,
    schema.declarations.c.retired_at,
    schema.listings.c.gone_at,
    schema.sources.c.first_seen_at,
    schema.sources.c.caught_up_at,
)
# A shorter step ahead may be the time between two real passes.
_LEAST_JUMP = 3 * WEEK


def mend(db: Connection, now: int, runs_kept_for: int) -> None:
    """Call it before taking records."""
    is_behind = elapsed.proven_by_records(db) > now
    # A horizon that is too late refuses new records. It need only cover those that did expire.
    for row in db.execute(select(schema.sources).where(schema.sources.c.expired_until > now - runs_kept_for)).all():
        until = row.expired_until if is_behind else min(row.expired_until, now)
        sources.change(db, row.id, expired_until=sources.newest_before(db, row.id, until) + 1)
    if not is_behind and _is_back_from_a_jump(db, now):
        moved = [db.execute(update(time.table).where(time > now).values({time: now})) for time in _CLOCK_TIMES]
        if any(result.rowcount for result in moved):
            datasets.make_due_afresh(db)


def _is_back_from_a_jump(db: Connection, now: int) -> bool:
    """Whether this pass follows on from earlier ones, and those far ahead of it stand alone.

    A clock that is behind finds passes soon after it, or none soon before it.
    """
    passes = elapsed.pass_times(db)
    ahead = [at for at in passes if at > now]
    before = passes[len(ahead) :]
    return (
        bool(ahead and before)
        and now - before[0] <= elapsed.LONGEST_STEP
        and ahead[-1] - now > _LEAST_JUMP
        and ahead[0] - ahead[-1] <= elapsed.LONGEST_STEP
    )


def forget_future(db: Connection, since: int, now: int) -> None:
    """A leap forward looks like a blind stretch, which would excuse every silence until its end.

    Stretches that ended before `since` are true, even if the clock is now behind them.
    """
    db.execute(delete(blind_stretches).where(blind_stretches.c.ended_at > max(since, now)))
