"""Brings the stored results up to date, by judging only the datasets that changed or fell due."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

import msgspec
from sqlalchemy import Connection, func, select

from collectors.digest import digest
from monitor.config import Config, Source
from monitor.reconcile.facts import Rules, SourceRules
from monitor.reconcile.judge import judge
from monitor.store import Store, datasets, results, rows, schema, sources
from monitor.store.facts import FactReader

JUDGED_AT = "judged_at"

_BATCH = 400
# Views or paths that feed one another in a ring could wake each other for ever.
_MOST_VISITS = 25
_RULES = "rules"

# (datasets judged, datasets known to be due)
Progress = Callable[[int, int], None]


def refresh(
    store: Store,
    config: Config,
    now: int,
    progress: Progress | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> int:
    """For the holder of the leader lock. Returns how many judgements it made."""
    with store.write() as db:
        source_ids = sources.register(db, config.sources, now)
        rules = load_rules(db, config, source_ids)
        _expire_outdated(db, rules, now)
        total = db.scalar(select(func.count()).where(schema.datasets.c.due_at <= now)) or 0

    visits: dict[int, int] = defaultdict(int)
    done = 0
    while not should_stop():
        with store.read() as db:
            due = [row for row in results.due(db, now, _BATCH) if visits[row.id] < _MOST_VISITS]
            gathered = FactReader(db, rules, source_ids, now).gather(due) if due else []
        if not due:
            break
        batch = [
            results.Judged(row.id, row.changes, one, judge(one.facts, rules, now))
            for row, one in zip(due, gathered, strict=True)
        ]
        with store.write() as db:
            results.save(db, batch, source_ids, now, only_static=rules.only_static)
        for row in due:
            visits[row.id] += 1
        done += len(due)
        if progress:
            progress(done, max(total, done))
    return done


def load_rules(db: Connection, config: Config, source_ids: Mapping[str, int]) -> Rules:
    reach = defaultdict(list)
    for row in db.execute(select(schema.reach)):
        reach[row.source_id].append(row)
    stored = {row.id: row for row in db.execute(select(schema.sources))}

    def rules_of(source: Source) -> SourceRules:
        row, reached = stored[source_ids[source.name]], reach[source_ids[source.name]]
        engines = {one.engine for one in reached}
        since = row.first_event_at or row.first_seen_at
        return SourceRules(
            name=source.name,
            method=source.method,
            capability=source.format.capability,
            settle=source.settle,
            tables=source.tables,
            warehouses=tuple(sorted({source.scope.warehouse, *(to for _, to in source.scope.warehouses)})),
            sample_rate=source.sample_rate,
            dialect=source.format.settings.dialect,
            engines=(source.engine,) if source.engine else () if "" in engines else tuple(sorted(engines)),
            schemas=frozenset(one.schema for one in reached),
            since=min(since, row.first_seen_at) if source.is_pushed else since,
            is_pushed=source.is_pushed,
        )

    return Rules(config.window, {s.name: rules_of(s) for s in config.sources}, config.roots, config.exclude)


def _expire_outdated(db: Connection, rules: Rules, now: int) -> None:
    """Results hold only under the rules that they were made by, and from the time at which they were."""
    fingerprint = digest(msgspec.json.encode(rules, order="sorted"))
    if rows.get_mark(db, _RULES) != fingerprint:
        rows.set_mark(db, _RULES, fingerprint)
        datasets.make_due_where(db)
    elif now < (rows.get_mark(db, JUDGED_AT) or now):
        later = select(schema.results.c.dataset_id).where(schema.results.c.judged_at > now)
        datasets.make_due_where(db, schema.datasets.c.id.in_(later))
    rows.set_mark(db, JUDGED_AT, now)
