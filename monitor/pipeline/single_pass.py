"""Makes one pass on request, as `linemon collect` does."""

import time
from collections.abc import Sequence
from functools import partial

from collectors.model.facts import Method
from collectors.sql.engine import SqlEngine
from monitor.collect import Outcome, Runner
from monitor.config import Source
from monitor.model.progress import TaskProgress
from monitor.pipeline.stages import Stages
from monitor.queries.context import AppContext
from monitor.store import requests, sources
from monitor.store.codec import unpack
from monitor.store.lock import LeaderLock

_POLL_SECONDS = 0.1


def collect_once(context: AppContext, chosen: Sequence[Source], reread: bool, progress: TaskProgress) -> list[Outcome]:
    chosen = in_order_of_reading(chosen)
    with LeaderLock(context.store) as lock:
        if not lock.acquire() and (outcomes := _delegate_to_leader(context, lock, chosen, reread, progress)):
            return outcomes
        context = context.on(lock.fenced_store())
        with SqlEngine() as engine:
            runner = Runner(context.store, context.config, engine, context.clock)
            try:
                outcomes = [runner.collect(one, reread=reread, progress=partial(progress, one.name)) for one in chosen]
            finally:
                runner.stop()
            Stages(context, runner, partial(progress, "reconciling")).run()
        return outcomes


def in_order_of_reading(chosen: Sequence[Source]) -> list[Source]:
    """The columns that inventories and repositories know spare the others' SQL a second parse."""
    return sorted(chosen, key=lambda one: (one.method is not Method.INVENTORY, one.method is not Method.STATIC))


def _delegate_to_leader(
    context: AppContext, lock: LeaderLock, chosen: Sequence[Source], reread: bool, progress: TaskProgress
) -> list[Outcome]:
    """Asks the running service to collect these sources, and waits for the outcomes.

    Gives an empty list if the service exits first. The caller then holds the leader lock.
    """
    with context.store.write() as db:
        source_ids = sources.register(db, context.config.sources, context.clock())
        asked = requests.ask(db, [source_ids[source.name] for source in chosen], reread)
    try:
        while not lock.acquire():
            with context.store.read() as db:
                answers = requests.answers(db, asked)
            progress("waiting for the running linemon", len(answers), len(asked))
            if len(answers) == len(asked):
                return [unpack(answer, Outcome) for answer in answers]
            time.sleep(_POLL_SECONDS)
        return []
    finally:
        with context.store.write() as db:
            requests.withdraw(db, asked)
