"""Brings the stored results up to date, by judging only the datasets that changed or fell due."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, select

from monitor.config import Config
from monitor.model.progress import Progress
from monitor.reconcile.facts import Rules
from monitor.reconcile.judge import judge
from monitor.store import Store, clock_offsets, grouping, histories, results, rows, schema, sources
from monitor.store.facts import FactReader
from monitor.store.rules import load_rules
from monitor.store.validity import are_judged_by, expire_outdated, is_current

_BATCH = 400
# Views or paths that feed one another in a ring could wake each other for ever.
_MOST_ROUNDS = 25


class Transactions(Protocol):
    """The store, or a reader's preview of it."""

    def read(self) -> AbstractContextManager[Connection]: ...

    def write(self) -> AbstractContextManager[Connection]: ...


def refresh(
    store: Store,
    config: Config,
    now: int,
    progress: Progress | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> int:
    """Judges all that is due, and gives the number of judgements. The caller holds the leader lock."""
    with store.write() as db:
        source_ids = sources.register(db, config.sources, now)
    return judge_due(store, config, source_ids, now, progress, should_stop)


def judge_due(
    store: Transactions,
    config: Config,
    source_ids: Mapping[str, int],
    now: int,
    progress: Progress | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> int:
    with store.write() as db:
        is_settled = is_current(db, config, source_ids, now)
        rules = load_rules(db, config, source_ids) if is_settled else _settled_rules(db, config, source_ids, now)
        expire_outdated(db, rules, now)
    done = _judge_in_rounds(store, rules, source_ids, now, progress, should_stop)
    if done and not should_stop():
        # Judging finds aliases and misses, which are evidence of systems and of clocks that are off.
        with store.write() as db:
            clock_offsets.settle(db, rules, source_ids, now)
            rules = (
                _settled_rules(db, config, source_ids, now)
                if rules.systems.order
                else load_rules(db, config, source_ids)
            )
            if are_judged_by(db, rules):
                return done
            expire_outdated(db, rules, now)
        done += _judge_in_rounds(store, rules, source_ids, now, None, should_stop)
    return done


def _settled_rules(db: Connection, config: Config, source_ids: Mapping[str, int], now: int) -> Rules:
    grouping.settle(db, load_rules(db, config, source_ids), source_ids, now)
    return load_rules(db, config, source_ids)


def _judge_in_rounds(
    store: Transactions,
    rules: Rules,
    source_ids: Mapping[str, int],
    now: int,
    progress: Progress | None,
    should_stop: Callable[[], bool],
) -> int:
    done = 0
    for round in range(_MOST_ROUNDS):
        with store.read() as db:
            # Runs that come meanwhile wait for the next call, or a busy table would be judged again and again.
            due = results.due_ids(db, now, with_new_runs=round == 0)
        total = done + len(due)
        for ids in _batches(store, due, now - rules.window):
            if should_stop():
                return done
            batch = _judged(store, ids, rules, source_ids, now)
            with store.write() as db:
                results.save(db, batch, source_ids, now, rules)
            done += len(ids)
            if progress:
                progress(done, total)
        if not due:
            break
    return done


def _batches(store: Transactions, ids: Iterable[int], since: int) -> Iterator[list[int]]:
    for some in rows.batched(ids, _BATCH):
        with store.read() as db:
            batches = histories.in_batches(db, some, schema.runs.c.ended_at >= since)
        yield from batches


def _judged(
    store: Transactions,
    ids: Collection[int],
    rules: Rules,
    source_ids: Mapping[str, int],
    now: int,
    *,
    abridge: bool = True,
) -> list[results.Judged]:
    with store.read() as db:
        due = list(rows.select_in(db, select(schema.datasets), schema.datasets.c.id, ids))
        gathered = FactReader(db, rules, source_ids, now).gather(due, abridge=abridge)
    batch = {
        row.id: results.Judged(row.id, row.changes, one, judge(one.facts, rules, now))
        for row, one in zip(due, gathered, strict=True)
    }
    if unfit := [id for id, one in batch.items() if one.gathered.facts.repeats and one.result.compacted is None]:
        batch |= {one.id: one for one in _judged(store, unfit, rules, source_ids, now, abridge=False)}
    return list(batch.values())
