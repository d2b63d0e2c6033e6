"""Reads how addresses are grouped into systems, and which names they share."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, func, select

from monitor.reconcile.facts import Systems
from monitor.store.schema.identity import addresses, sightings


def load(db: Connection) -> Systems:
    labelled = db.execute(select(addresses).where(addresses.c.label.is_not(None))).all()
    ranked = sorted((row.rank, row.system) for row in labelled if row.system)
    return Systems(
        by_address={row.address: row.system for row in labelled if row.system},
        order=tuple(dict.fromkeys(system for _, system in ranked)),
        by_label={row.label: row.system or "" for row in labelled},
    )


def shared_names(db: Connection) -> dict[int, list[Any]]:
    """Gives the sightings of each table that was named under several addresses."""
    found = defaultdict(list)
    if (db.scalar(select(func.count()).select_from(addresses)) or 0) > 1:
        shared = select(sightings.c.dataset_id).group_by(sightings.c.dataset_id).having(func.count() > 1)
        query = select(sightings).where(sightings.c.dataset_id.in_(shared))
        for row in db.execute(query.order_by(sightings.c.dataset_id, sightings.c.address)):
            found[row.dataset_id].append(row)
    return found
