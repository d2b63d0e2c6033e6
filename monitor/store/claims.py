"""Reads a dataset's runs and declarations, with those that it takes over from aliases, renames and scratch tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace
from sqlalchemy import Connection, select

from collectors.model.facts import FEEDING_KINDS, Kind, Method
from collectors.model.names import is_path
from monitor.reconcile.compaction import may_abridge
from monitor.reconcile.facts import NO_REMARKS, DatasetFacts, Declaration, Remarks, Repeats, Rules, Run
from monitor.reconcile.history import window_of
from monitor.reconcile.scratch import declared_feed_of, feed_of, passed_through
from monitor.store import lineages, rows
from monitor.store.aliases import Aliases
from monitor.store.codec import unpack
from monitor.store.datasets import id_of
from monitor.store.histories import HistoryReader, in_order
from monitor.store.namesakes import Namesakes
from monitor.store.schema import declarations

# Lineage follows so many renames, or scratch tables, in a row.
_DEPTH = 5

_Claim = TypeVar("_Claim", Run, Declaration)


class ClaimReader:
    """Serves one read transaction, and keeps what it has read."""

    def __init__(self, db: Connection, rules: Rules, source_ids: Mapping[str, int], now: int) -> None:
        self._db = db
        self._rules = rules
        self._now = now
        self._sources = {source_ids[name]: source for name, source in rules.sources.items()}
        self._histories = HistoryReader(db, self._sources, now)
        self.namesakes = Namesakes(db, rules, source_ids)
        self.aliases = Aliases(db, rules, source_ids, self.namesakes)
        self._runs: dict[str, list[Run]] = {}
        self.declarations: dict[str, list[Declaration]] = {}

    def load(self, names: Iterable[str]) -> None:
        wanted = set(names)
        self._load_runs(wanted - self._runs.keys(), self._rules.window)
        self.load_declarations(wanted)

    def abridged(self, due: Collection[Any]) -> dict[str, tuple[list[Run], list[Repeats]]]:
        """Gives the compacted histories that still hold of these rows of `datasets`."""
        window, names = self._rules.window, {row.id: row.name for row in due}
        self.load_declarations(names.values())
        moved = self.aliases.former_folders(names)
        return {
            names[id]: (self.namesakes.placed(kept), repeats)
            for id, (kept, repeats) in self._histories.abridged(due, window).items()
            if may_abridge(kept, self.declarations[names[id]]) and id not in moved
            if window_of(kept, repeats, window) == window
        }

    def fill(self, facts: DatasetFacts, aliases: list[str]) -> set[str]:
        """Gives the names whose facts it now holds."""
        follows = self._follow(facts, aliases)
        window = window_of(facts.runs, (), self._rules.window)
        if window > self._rules.window:
            self._load_runs(follows, window)
            follows |= self._follow(facts, aliases)
        return follows | set(map(self.namesakes.stored_name, follows))

    def pass_through(self, claim: _Claim, scratch: Mapping[str, str], depth: int = _DEPTH) -> _Claim:
        """`scratch` maps each name of a scratch table to its own. One that nothing is known to fill stays an input."""
        feeds = {}
        if depth and claim.lineage.kind in FEEDING_KINDS:
            for name in scratch.keys() & set(claim.lineage.inputs) - {claim.lineage.target}:
                names = {name, scratch[name]}
                self.load(names)
                if isinstance(claim, Run):
                    runs = sorted((run for each in names for run in self._runs[each]), key=in_order)
                    found = [self.pass_through(run, scratch, depth - 1).lineage for run in feed_of(claim, runs)]
                else:
                    declared = declared_feed_of(claim, [d for each in sorted(names) for d in self.declarations[each]])
                    found = [self.pass_through(d, scratch, depth - 1).lineage for d in declared]
                if found:
                    feeds[name] = found
        return replace(claim, lineage=passed_through(claim.lineage, feeds)) if feeds else claim

    def read_by(self, names: Collection[str]) -> set[str]:
        """Gives all that the statements on these datasets name."""
        self.load(names)
        said = {claim.lineage for name in names for each in (self._runs, self.declarations) for claim in each[name]}
        return {name for lineage in said for name in lineage.names}

    def _follow(self, facts: DatasetFacts, aliases: list[str]) -> set[str]:
        """Fills in its own facts, and those of the tables that were renamed to it."""
        own_names = [facts.name, *aliases]
        follows, parts = set(own_names), self.aliases.parts_among(aliases)
        found = {id(run): run for name in own_names for run in _of_table(self._runs[name], name in parts)}
        declared = [d for name in own_names for d in _of_table(self.declarations[name], name in parts)]
        frontier: list[Run | Declaration] = [*found.values(), *declared]
        targets = set(own_names)
        for _ in range(_DEPTH):
            renames = [c for c in frontier if c.lineage.kind is Kind.RENAME and c.lineage.target in targets]
            targets = {old for rename in renames for old in rename.lineage.inputs} - set(own_names)
            if not targets:
                break
            self.load(targets)
            frontier = []
            for old in sorted(targets):
                follows.add(old)
                moves = [rename for rename in renames if old in rename.lineage.inputs]
                frontier += [run for run in self._runs_before(old, moves) if id(run) not in found]
                frontier += [d for d in self.declarations[old] if not _leaves(d, old) and d not in declared]
            found |= {id(claim): claim for claim in frontier if isinstance(claim, Run)}
            declared += [claim for claim in frontier if isinstance(claim, Declaration)]
        facts.runs = sorted(found.values(), key=in_order)
        facts.declarations = declared
        return follows

    def _runs_before(self, old: str, renames: list[Run | Declaration]) -> list[Run]:
        """The runs on the old name that wrote what was then renamed."""
        history = self._runs[old]
        if not any(_leaves(run, old) for run in history):
            # Only the repository tells of the rename.
            return [run for run in history if run.method is not Method.INVENTORY]
        moments = {rename.ended_at for rename in renames if isinstance(rename, Run) and rename.ended_at <= self._now}
        taken: list[Run] = []
        pending: list[Run] = []
        for run in history:
            if not _leaves(run, old):
                pending.append(run)
                continue
            if run.lineage.kind is Kind.RENAME and run.ended_at in moments:
                taken += pending
            pending = []
        return taken

    def _load_runs(self, names: Collection[str], window: int) -> None:
        ids = {name: id_of(self.namesakes.stored_name(name)) for name in names}
        folders = self.aliases.former_folders(set(ids.values()))
        stored = self._histories.whole({*ids.values(), *(id for each in folders.values() for id in each)}, window)
        self.namesakes.load_for(run for each in stored.values() for run in each)
        for name, id in ids.items():
            renames = [
                run for folder in folders.get(id, ()) for run in stored[folder] if run.lineage.kind is Kind.RENAME
            ]
            runs = self.namesakes.placed(sorted((*stored[id], *renames), key=in_order) if renames else stored[id])
            if renames or self.namesakes.others_of(self.namesakes.stored_name(name)):
                runs = [run for run in runs if name in lineages.touched_by(self._from_table(run).lineage)]
            self._runs[name] = list(map(self._from_table, runs))

    def _from_table(self, run: Run) -> Run:
        """Gives a rename the old table's name in place of its folder."""
        lineage = run.lineage
        if lineage.kind is not Kind.RENAME or is_path(lineage.target) or not any(map(is_path, lineage.inputs)):
            return run
        old = tuple(self.aliases.earlier_owner(folder, lineage.target) for folder in lineage.inputs)
        return replace(run, lineage=replace(lineage, inputs=old))

    def load_declarations(self, names: Iterable[str]) -> None:
        wanted = {id_of(name): name for name in names if name not in self.declarations}
        query = select(*(column for column in declarations.c if column.name != "text"))
        found = list(rows.select_in(self._db, query, declarations.c.dataset_id, wanted))
        known = lineages.load(self._db, {row.lineage_id for row in found})
        loaded = defaultdict(list)
        for row in sorted(found, key=lambda row: (row.valid_from, row.place, row.lineage_id)):
            if (source := self._sources.get(row.source_id)) and source.method is not Method.CATALOG:
                loaded[row.dataset_id].append(
                    Declaration(
                        source=source.name,
                        method=source.method,
                        lineage=known[row.lineage_id],
                        valid_from=row.valid_from,
                        retired_at=row.retired_at,
                        place=row.place,
                        remarks=unpack(row.remarks, Remarks) if row.remarks else NO_REMARKS,
                    )
                )
        self.declarations |= {name: loaded[id] for id, name in wanted.items()}


def _of_table(claims: list[_Claim], is_part: bool) -> list[_Claim]:
    """To make, rename or drop a partition does none of these to its table."""
    return [c for c in claims if c.lineage.kind not in (Kind.CREATE, Kind.RENAME, Kind.DROP)] if is_part else claims


def _leaves(claim: Run | Declaration, name: str) -> bool:
    kind = claim.lineage.kind
    return kind is Kind.DROP or (kind is Kind.RENAME and name in claim.lineage.inputs)
