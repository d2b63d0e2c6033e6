"""How another process asks the lock holder for a pass, and hears how it went."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, delete, select, update

from monitor.store.schema import requests


def ask(db: Connection, source_ids: Iterable[int], reread: bool) -> list[int]:
    statement = requests.insert().returning(requests.c.id)
    return [db.execute(statement, {"source_id": id, "reread": reread}).scalar_one() for id in source_ids]


def waiting(db: Connection) -> Sequence[Any]:
    return db.execute(select(requests).where(requests.c.outcome.is_(None)).order_by(requests.c.id)).all()


def answer(db: Connection, request_id: int, outcome: bytes) -> None:
    db.execute(update(requests).where(requests.c.id == request_id).values(outcome=outcome))


def answers(db: Connection, ids: Sequence[int]) -> list[bytes]:
    answered = requests.c.id.in_(ids) & requests.c.outcome.is_not(None)
    return list(db.scalars(select(requests.c.outcome).where(answered).order_by(requests.c.id)))


def withdraw(db: Connection, ids: Sequence[int]) -> None:
    db.execute(delete(requests).where(requests.c.id.in_(ids)))
