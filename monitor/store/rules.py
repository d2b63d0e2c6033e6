"""Puts together the rules that tables are judged by, from the config and from what each source has reported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, select

from monitor.config import Config, Source
from monitor.reconcile.facts import Rules, SourceRules
from monitor.store import schema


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
            zone=source.format.settings.timezone,
        )

    return Rules(config.window, {s.name: rules_of(s) for s in config.sources}, config.roots, config.exclude)
