"""Stores each distinct lineage once, with the SQL that it was parsed from."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from collectors.interpret import Claim, Interpretation, writes_of
from collectors.model.digest import digest
from collectors.model.facts import Lineage
from collectors.sized_cache import SizedCache
from collectors.sql.model import Analysis, Script
from monitor.model.naming import Scope
from monitor.store import columns, datasets, rows
from monitor.store.codec import compress, decompress, pack
from monitor.store.datasets import id_of
from monitor.store.lineages import defines_columns, load
from monitor.store.schema import lineages, script_needs, scripts

# Ids and lineages under linemon's names, by the lineage as spelled and how it is named.
_named: SizedCache[tuple[int, Lineage]] = SizedCache(10 * 2**20)


class LineageBatch:
    """Gives the claims of one chunk their ids, and stores those that are new."""

    def __init__(self, source_id: int, scope: Scope, *, keep_addresses: bool = False) -> None:
        self._keep_addresses = keep_addresses
        self._source_id = source_id
        self._scope = scope
        self._known: dict[Lineage | tuple[int, int], tuple[int, Lineage]] = {}
        self._scripts: dict[int, tuple[Script, Analysis]] = {}
        self._script_of: dict[int, int] = {}

    def add(self, claim: Claim, reading: Interpretation) -> tuple[int, Lineage]:
        """The claim's id, and its lineage under linemon's names."""
        if claim.position is None:
            return self.add_plain(claim.lineage)
        assert reading.script and reading.analysis
        key = (reading.analysis.key, claim.position)
        if key not in self._known:
            # Named after its script and not its content, so that it can be filled in later.
            script_id = digest(f"{self._source_id} {self._scope} {reading.analysis.key}")
            self._scripts[script_id] = (reading.script, reading.analysis)
            id = _parsed_id(script_id, claim.position)
            self._known[key], self._script_of[id] = (id, self._in_scope(claim.lineage, False)[1]), script_id
        return self._known[key]

    def add_plain(self, spelled: Lineage) -> tuple[int, Lineage]:
        if spelled not in self._known:
            self._known[spelled] = self._in_scope(spelled, self._keep_addresses)
        return self._known[spelled]

    def _in_scope(self, spelled: Lineage, keep_addresses: bool) -> tuple[int, Lineage]:
        key = (self._scope, keep_addresses, spelled)
        named = _named.get(key)
        if named is None:
            lineage = (self._scope.addressed_lineage if keep_addresses else self._scope.lineage)(spelled)
            packed = pack(lineage)
            named = digest(packed), lineage
            _named.put(key, named, 10 * len(packed))
        return named

    def save(self, db: Connection, *, overwrite: bool = False) -> None:
        """`overwrite` stores them afresh, as a newer SQL engine may read the same SQL better."""
        found = dict(self._known.values())
        new = found.keys() if overwrite else rows.absent(db, lineages, found)
        values = [{"id": id, "script_id": self._script_of.get(id), "body": compress(found[id])} for id in new]
        rows.upsert(db, lineages, values, put=["body"])

        fresh = {id: self._scripts[id] for id in rows.absent(db, scripts, self._scripts)}
        rows.insert(
            db,
            scripts,
            [{"id": id, "source_id": self._source_id, "body": compress(script)} for id, (script, _) in fresh.items()],
        )
        analyses = {id: analysis for id, (_, analysis) in (self._scripts if overwrite else fresh).items()}
        _note_needs(db, self._scope, analyses)


def stale_script_ids(db: Connection, source_id: int) -> list[int]:
    return list(db.scalars(select(scripts.c.id).where(scripts.c.stale.is_not(None), scripts.c.source_id == source_id)))


def load_scripts(db: Connection, ids: Iterable[int]) -> dict[int, Script]:
    return {row.id: decompress(row.body, Script) for row in rows.select_in(db, select(scripts), scripts.c.id, ids)}


def revise(db: Connection, scope: Scope, analyses: dict[int, Analysis]) -> None:
    """Replace the lineage of these scripts by what the engine makes of them now."""
    _note_needs(db, scope, analyses)
    revised = {
        _parsed_id(script_id, position): scope.lineage(write.lineage)
        for script_id, analysis in analyses.items()
        for position, (_, write) in enumerate(writes_of(analysis))
    }
    changed = {
        id: revised[id]
        for id, stored in load(db, revised).items()
        if stored != revised[id] and stored.target == revised[id].target
    }
    rows.upsert(db, lineages, [{"id": id, "body": compress(new)} for id, new in changed.items()], put=["body"])
    datasets.facts_changed(db, {id_of(lineage.target) for lineage in changed.values()})
    columns.revise(db, {(new.target, id): new.schema for id, new in changed.items() if defines_columns(new)})


def _note_needs(db: Connection, scope: Scope, analyses: dict[int, Analysis]) -> None:
    """Remember which tables' columns each script asked for, and whether it was told what is now believed."""
    asked = [
        (script_id, id_of(scope.name(table)), answer)
        for script_id, analysis in analyses.items()
        for table, answer in analysis.consulted
    ]
    rows.upsert(db, script_needs, [{"script_id": script, "dataset_id": table} for script, table, _ in asked])
    believed = columns.believed(db, {table for _, table, _ in asked})
    stale = {script for script, table, answer in asked if answer != believed.get(table)}
    for flag, ids in ((True, stale), (None, analyses.keys() - stale)):
        for batch in rows.batched(ids):
            db.execute(scripts.update().where(scripts.c.id.in_(batch)).values(stale=flag))


def _parsed_id(script_id: int, position: int) -> int:
    return digest(f"{script_id} {position}")
