"""Stores the addresses under which records name each table."""

from sqlalchemy import Connection, select

from collectors.model.digest import digest
from collectors.model.facts import FEEDING_KINDS, Lineage
from collectors.model.names import is_path, split_namespace
from monitor.model.naming import Scope
from monitor.store import datasets, rows
from monitor.store.datasets import id_of
from monitor.store.schema.identity import addresses, sightings


class SightingBatch:
    """Gathers one chunk."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        # Each key is a table's name and an address.
        self._is_written: dict[tuple[str, str], bool] = {}
        self._locations: dict[tuple[str, str], int] = {}
        self._first_writes: dict[str, int] = {}

    def note_lineage(self, lineage: Lineage) -> None:
        if lineage.address or lineage.addressed:
            spelled = lineage.addressed or lineage
            for name in (spelled.target, *spelled.inputs):
                address, table = split_namespace(name) if lineage.addressed else (lineage.address, name)
                self._note(table, address, is_written=name == spelled.target and lineage.kind in FEEDING_KINDS)

    def note_write(self, lineage: Lineage, at: int) -> None:
        if lineage.address and at < self._first_writes.get(lineage.address, at + 1) and not is_path(lineage.target):
            self._first_writes[lineage.address] = at

    def note_read(self, spelled: str) -> None:
        self._note(self._scope.name(spelled), self._scope.address(spelled), is_written=False)

    def note_location(self, spelled: str, path: str) -> None:
        # Two clusters have the same folders, so here the host counts, which a path's name leaves out.
        name = self._scope.name(path)
        self._locations[self._scope.name(spelled), self._scope.address(spelled)] = digest(
            name if "://" in name else path
        )

    def _note(self, table: str, address: str, *, is_written: bool) -> None:
        if address and not is_path(table):
            self._is_written[table, address] = is_written or self._is_written.get((table, address), False)

    def save(self, db: Connection) -> None:
        if not self._is_written:
            return
        ids = {id_of(table) for table, _ in self._is_written}
        found = rows.select_in(db, select(sightings), sightings.c.dataset_id, ids)
        known = {(row.dataset_id, row.address): (row.is_written, row.location) for row in found}
        values = []
        for (table, address), is_written in self._is_written.items():
            id = id_of(table)
            was_written, location = known.get((id, address), (False, None))
            now = (is_written or was_written, self._locations.get((table, address), location))
            if now != known.get((id, address)):
                values.append({"dataset_id": id, "address": address, "is_written": now[0], "location": now[1]})
        rows.upsert(db, sightings, values, put=["is_written", "location"])
        datasets.facts_changed(db, {id_of(table) for table, at in self._is_written if (id_of(table), at) not in known})
        firsts = {row.address: row.first_write_at for row in db.execute(select(addresses))}
        earliest = [
            {
                "address": at,
                "first_write_at": min(filter(None, (firsts.get(at), self._first_writes.get(at))), default=None),
            }
            for at in {address for _, address in self._is_written}
        ]
        rows.upsert(db, addresses, earliest, put=["first_write_at"])
