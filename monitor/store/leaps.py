"""Mends what was stored while the clock ran ahead."""

from __future__ import annotations

from sqlalchemy import Connection, delete

from monitor.store.alert_tables import blind_stretches


def forget_future(db: Connection, since: int, now: int) -> None:
    """A leap forward looks like a blind stretch, which would excuse every silence until its end.

    Stretches that ended before `since` are true, even if the clock is now behind them.
    """
    db.execute(delete(blind_stretches).where(blind_stretches.c.ended_at > max(since, now)))
