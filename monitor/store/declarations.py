"""Stores lineage that stands until it is withdrawn: a repository's files, and an inventory's views."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, select, update

from collectors.interpret import Claim, Interpretation
from collectors.model.facts import Basis, Failure, Lineage, Observation
from collectors.model.names import same_table
from collectors.sql.runtime.library import Stored
from monitor.model.naming import Scope
from monitor.model.text import shortened
from monitor.reconcile.facts import NO_REMARKS, Remarks
from monitor.store import columns, datasets, failures, lineages, locations, rows, schema, sources
from monitor.store.codec import pack
from monitor.store.datasets import id_of
from monitor.store.lineage_batch import LineageBatch
from monitor.store.schema import declarations, units


class Unit:
    """All that one file, or one view, declares now. Saving it retires what it declared before."""

    def __init__(self, source_id: int, scope: Scope, name: str, revision: str = "") -> None:
        self._source_id = source_id
        self._scope = scope
        self.name = shortened(name)
        self._revision = revision
        self._batch = LineageBatch(source_id, scope)
        self._claims: dict[int, tuple[Lineage, str, str]] = {}
        self._remarks: dict[int, bytes] = {}
        self._failures: list[failures.FailureEntry] = []
        self._blind_spots: dict[str, str] = {}
        self.statements = 0
        self.definitions: list[Stored] = []

    def add(self, item: Interpretation | Failure) -> None:
        if isinstance(item, Failure):
            self.statements += 1
            self._failures.append(failures.of_record(item, self._scope))
            return
        if kind := item.observation.blind_spot:
            self._blind_spots[shortened(item.observation.where)] = kind
            return
        self.statements += len(item.analysis.statements) if item.analysis else 1
        self.definitions += item.definitions
        self._failures += failures.of_sql(item, self._scope, in_file=True)
        for claim in item.claims:
            lineage_id, lineage = self._batch.add(claim, item)
            self._claims.setdefault(lineage_id, (lineage, *_evidence(claim, item)))
            if (remarks := _remarks(claim.lineage, item.observation)) != NO_REMARKS:
                self._remarks[lineage_id] = pack(remarks)

    def save(self, db: Connection, now: int, *, valid_from: int, overwrite: bool = False) -> None:
        self._batch.save(db, overwrite=overwrite)
        mine = (declarations.c.source_id == self._source_id, declarations.c.unit == self.name)
        standing = db.execute(select(declarations).where(*mine, declarations.c.retired_at.is_(None))).all()
        since = {row.lineage_id: row.valid_from for row in standing}
        retired = [row for row in standing if row.lineage_id not in self._claims]
        for batch in rows.batched(row.id for row in retired):
            db.execute(update(declarations).where(declarations.c.id.in_(batch)).values(retired_at=now))
        # Declarations that stay are written again, as their lines and commit may have moved.
        db.execute(delete(declarations).where(*mine, declarations.c.retired_at.is_(None)))
        values = [
            {
                "source_id": self._source_id,
                "unit": self.name,
                "dataset_id": id_of(name),
                "lineage_id": id,
                "valid_from": since.get(id, valid_from),
                "place": place,
                "revision": self._revision,
                "text": text,
                "remarks": self._remarks.get(id),
            }
            for id, (lineage, place, text) in self._claims.items()
            for name in lineages.touched_by(lineage)
        ]
        rows.insert(db, declarations, values)

        declared = {id: lineage for id, (lineage, _, _) in self._claims.items()}
        datasets.register(db, {name for one in declared.values() for name in (one.target, *one.inputs)})
        touched = {id_of(name) for one in declared.values() for name in lineages.touched_by(one)}
        datasets.facts_changed(db, touched | {row.dataset_id for row in retired})
        # What ran, or what an inventory lists, knows better where a table lies.
        locations.save(db, {name: 0 for one in declared.values() for name in locations.named_in(one)})
        self._save_columns(db, declared, [row.lineage_id for row in retired])
        self._save_failures(db, now)

    def _save_columns(self, db: Connection, declared: dict[int, Lineage], retired: Sequence[int]) -> None:
        accounts = [
            columns.KnownColumns(lineage.target, id, Basis.DECLARED, 0, lineage.schema)
            for id, lineage in declared.items()
            if lineages.defines_columns(lineage)
        ]
        gone = {id: one for id, one in lineages.load(db, retired).items() if lineages.defines_columns(one)}
        # Another file may hold the very same SQL, as when a file is moved.
        query = select(declarations.c.lineage_id).where(declarations.c.retired_at.is_(None))
        tables = {id_of(lineage.target) for lineage in gone.values()}
        kept = {row.lineage_id for row in rows.select_in(db, query, declarations.c.dataset_id, tables)}
        columns.record(db, accounts, [(one.target, id) for id, one in gone.items() if id not in kept])

    def _save_failures(self, db: Connection, now: int) -> None:
        key: dict[str, Any] = {"source_id": self._source_id, "unit": self.name}
        rows.delete_each(db, schema.failures, [key])
        failures.save(
            db,
            [
                failures.row(self._source_id, (self.name, number), entry, now, self.name)
                for number, entry in enumerate(self._failures)
            ],
        )
        rows.delete_each(db, schema.blind_spots, [key])
        rows.insert(
            db, schema.blind_spots, [key | {"place": place, "kind": kind} for place, kind in self._blind_spots.items()]
        )
        rows.delete_each(db, units, [key])
        if self.statements or self._blind_spots:
            rows.insert(db, units, [key | {"records": self.statements, "failures": len(self._failures)}])


def unit_names(db: Connection, source_id: int) -> set[str]:
    return set(db.scalars(select(units.c.unit).where(units.c.source_id == source_id)))


def count_statements(db: Connection, source_id: int) -> None:
    """A repository's figures are over the statements that it has now."""
    sums = (func.coalesce(func.sum(column), 0) for column in (units.c.records, units.c.failures))
    records, failed = db.execute(select(*sums).where(units.c.source_id == source_id)).one()
    sources.change(db, source_id, records=int(records), failures=int(failed))


def _evidence(claim: Claim, reading: Interpretation) -> tuple[str, str]:
    """The claim's place and text."""
    observation, statement = reading.observation, claim.statement
    if statement is None or observation.sql is None:
        return observation.where, observation.raw
    line = observation.sql.line + statement.line - 1
    return f"{observation.where}:{line}", observation.sql.text[statement.start : statement.end]


def _remarks(parsed: Lineage, observation: Observation) -> Remarks:
    listed = [name for write in observation.writes for name in write.lineage.inputs]
    unlisted = tuple(name for name in parsed.inputs if not any(same_table(name, other) for other in listed))
    return Remarks(observation.owner, unlisted if observation.writes and observation.sql else None)
