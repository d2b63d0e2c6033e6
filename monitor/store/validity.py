"""Tells whether the stored results still hold, and makes due those that a new config or an earlier clock outdates."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
from sqlalchemy import Connection, select, update

from collectors.model.digest import digest
from collectors.model.facts import Method
from monitor.config import Config
from monitor.reconcile.facts import Rules
from monitor.store import datasets, rows, schema
from monitor.store.rules import load_rules

# The mark that holds the time up to which the results are judged.
JUDGED_AT = "judged_at"
_RULES = "rules"


def is_current(db: Connection, config: Config, source_ids: Mapping[str, int], now: int) -> bool:
    """Whether the stored results hold at this time, under this config."""
    waiting = (
        select(schema.datasets.c.id).where(schema.datasets.c.due_at <= now),
        select(schema.reach.c.schema).where(schema.reach.c.is_new),
    )
    return (
        are_judged_by(db, load_rules(db, config, source_ids))
        and now >= (rows.get_mark(db, JUDGED_AT) or now)
        and not any(db.scalar(select(query.exists())) for query in waiting)
    )


def are_judged_by(db: Connection, rules: Rules) -> bool:
    return rows.get_mark(db, _RULES) == _fingerprint(rules)


def expire_outdated(db: Connection, rules: Rules, now: int) -> None:
    """Results hold only under the rules that they were made by, and from the time at which they were."""
    fingerprint = _fingerprint(rules)
    if rows.get_mark(db, _RULES) != fingerprint:
        rows.set_mark(db, _RULES, fingerprint)
        datasets.make_due_afresh(db)
    elif now < (rows.get_mark(db, JUDGED_AT) or now):
        later = select(schema.results.c.dataset_id).where(schema.results.c.judged_at > now)
        datasets.make_due_afresh(db, schema.datasets.c.id.in_(later))
    rows.set_mark(db, JUDGED_AT, now)

    reach = schema.reach
    for name in db.scalars(select(reach.c.schema).where(reach.c.is_new).distinct()).all():
        datasets.make_due_where(db, datasets.in_schema(name))
    db.execute(update(reach).where(reach.c.is_new).values(is_new=False))


def _fingerprint(rules: Rules) -> int:
    # Which schemas a source reports on matters only to their own tables, and to what catalogs show.
    has_catalog = any(source.method is Method.CATALOG for source in rules.sources.values())
    general = [replace(s, schemas=s.schemas if has_catalog else frozenset()) for s in rules.sources.values()]
    reporting = [bool(source.schemas) for source in rules.sources.values()]
    return digest(msgspec.json.encode((replace(rules, sources={}), general, reporting), enc_hook=str, order="sorted"))
