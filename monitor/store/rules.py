"""Puts together the rules that tables are judged by, from the config and from what each source has reported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, select

from collectors.model.facts import Method
from monitor.config import Config, Source
from monitor.reconcile.facts import Rules, SourceRules
from monitor.store import clock_offsets, schema, systems
from monitor.store.schema.identity import implied_catalogs, source_systems


def load_rules(db: Connection, config: Config, source_ids: Mapping[str, int]) -> Rules:
    reach = defaultdict(list)
    for row in db.execute(select(schema.reach)):
        reach[row.source_id].append(row)
    stored = {row.id: row for row in db.execute(select(schema.sources))}

    grouped = systems.load(db)
    homes = {row.source_id: row.system for row in db.execute(select(source_systems))}

    def rules_of(source: Source) -> SourceRules:
        row, reached = stored[source_ids[source.name]], reach[source_ids[source.name]]
        engines = {one.engine for one in reached}
        since = row.first_event_at or row.first_seen_at
        system = homes.get(row.id, "") if len(grouped.order) > 1 else ""
        # A hook may hear of any system, and says of which.
        prefixes = (system,) if system else grouped.order if source.method is Method.HOOK else ()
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
            system=system,
            prefixes=prefixes,
            clock_offset=clock_offsets.load(db, row.id),
            zone=source.format.settings.timezone,
            advice=source.format.advice,
        )

    return Rules(
        window=config.window,
        sources={source.name: rules_of(source) for source in config.sources},
        roots=config.roots,
        exclude=config.exclude,
        names=config.names,
        owners=config.owners,
        systems=grouped,
        implied_catalogs=frozenset(db.scalars(select(implied_catalogs.c.name))),
    )
