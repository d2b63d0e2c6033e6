"""Gathers the facts of datasets that are due, following aliases and renames."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, select

from collectors.model.facts import Kind, Method
from collectors.model.names import fits
from monitor.model.naming import Shape, matches, parents_of, schema_of, shape_of
from monitor.reconcile.compaction import may_abridge
from monitor.reconcile.facts import DatasetFacts, Declaration, InventoryEntry, Repeats, Resolution, Rules, Run
from monitor.reconcile.history import window_of
from monitor.store import catalogs, columns, lineages, rows, schema
from monitor.store.codec import unpack
from monitor.store.datasets import Dependency, id_of
from monitor.store.histories import HistoryReader, in_order
from monitor.store.listings import Listed
from monitor.store.schema import datasets, declarations, dependencies, listings, locations, results, runs

# How many renames in a row lineage follows.
_RENAME_DEPTH = 5


class Gathered(NamedTuple):
    facts: DatasetFacts
    # The names whose facts it took over, and those that its facts name.
    follows: set[str]
    mentions: set[str]


class FactReader:
    """Serves one read transaction, and keeps what it has read."""

    def __init__(self, db: Connection, rules: Rules, source_ids: Mapping[str, int], now: int) -> None:
        self._db = db
        self._rules = rules
        self._now = now
        self._sources = {source_ids[name]: source for name, source in rules.sources.items()}
        self._histories = HistoryReader(db, self._sources, now)
        self._runs: dict[int, list[Run]] = {}
        self._declarations: dict[int, list[Declaration]] = {}

    def gather(self, due: Collection[Any], *, abridge: bool = False) -> list[Gathered]:
        """`due` are rows of `datasets`. With `abridge`, stored routines stand in for the runs that they hold."""
        ids = [row.id for row in due]
        aliases = self._aliases_of(ids)
        self._load_declarations(set(ids) - self._declarations.keys())
        abridged = self._abridged([row for row in due if row.id not in aliases]) if abridge else {}
        self._load([*(set(ids) - abridged.keys()), *(id_of(name) for names in aliases.values() for name in names)])
        listed, accepted = self._listings(ids), self._acceptances(ids)
        known_columns = columns.believed(self._db, ids)
        alias_of = self._alias_targets([row for row in due if row.id not in listed])
        declared_inputs = self._tied_to(ids, Dependency.UPSTREAM) if self._rules.only_static else {}
        still_read = self._still_read([row.id for row in due if row.was_read and row.id not in listed])

        gathered = []
        for row in due:
            facts = DatasetFacts(
                name=row.name,
                listing=listed.get(row.id),
                listed_as_of=self._listed_as_of(row.name),
                columns=known_columns.get(row.id, ()),
                was_read=row.id in still_read,
                is_declared_input=row.id in declared_inputs,
                alias_of=alias_of.get(row.id, ""),
                accepted=accepted.get(row.id, {}),
            )
            if facts.alias_of:
                gathered.append(Gathered(facts, set(), set()))
            elif row.id in abridged:
                (facts.runs, facts.repeats), facts.declarations = abridged[row.id], self._declarations[row.id]
                gathered.append(self._with_mentions(facts, set()))
            else:
                gathered.append(self._with_mentions(facts, self._fill_history(facts, aliases.get(row.id, []))))
        self._add_catalogs(gathered)
        links = self._links({name for one in gathered for name in one.mentions})
        for one in gathered:
            one.facts.links = links
            for link in filter(None, map(links.get, tuple(one.mentions))):
                one.mentions.update(_names_in(link))
        return gathered

    def _add_catalogs(self, gathered: list[Gathered]) -> None:
        if all(source.method is not Method.CATALOG for source in self._sources.values()):
            return
        # A catalog may have folded a name's case.
        names = {one.facts.name: {one.facts.name, one.facts.name.lower(), *one.follows} for one in gathered}
        shown = catalogs.shown(self._db, self._sources, names)
        for facts, _, mentions in gathered:
            if not facts.alias_of:
                facts.catalogs = shown[facts.name]
                claims = (c for one in facts.catalogs for each in (one.claims, *one.beyond.values()) for c in each)
                mentions |= {facts.name.lower(), *(name for c in claims for name in c.lineage.inputs)} - {facts.name}

    def _abridged(self, due: Collection[Any]) -> dict[int, tuple[list[Run], list[Repeats]]]:
        window = self._rules.window
        return {
            id: (kept, repeats)
            for id, (kept, repeats) in self._histories.abridged(due, window).items()
            if may_abridge(kept, self._declarations[id]) and window_of(kept, repeats, window) == window
        }

    def _fill_history(self, facts: DatasetFacts, aliases: list[str]) -> set[str]:
        """Returns the names whose facts it holds."""
        follows: set[str] = set()
        self._follow(facts, [facts.name, *aliases], follows)
        window = window_of(facts.runs, (), self._rules.window)
        if window > self._rules.window:
            self._runs |= self._histories.whole([id_of(each) for each in follows], window)
            self._follow(facts, [facts.name, *aliases], follows)
        return follows

    def _with_mentions(self, facts: DatasetFacts, follows: set[str]) -> Gathered:
        name = facts.name
        if shape_of(name) is Shape.PATTERN:
            fitting = self._tied_to([id_of(name)], Dependency.FITS).get(id_of(name), [])
            query = select(results.c.link).where(results.c.link.is_not(None))
            links = (
                unpack(row.link, Resolution) for row in rows.select_in(self._db, query, results.c.dataset_id, fitting)
            )
            facts.fitted = frozenset(statement for link in links for statement in link.fits)
        elif facts.runs:
            patterns = [pattern for pattern in self._patterns if fits(name, pattern)]
            facts.pattern_declarations = [d for pattern in patterns for d in self._declarations[id_of(pattern)]]
        claims: tuple[Run | Declaration, ...] = (
            *facts.runs,
            *facts.declarations,
            *facts.pattern_declarations,
        )
        distinct = {id(claim.lineage): claim.lineage for claim in claims}.values()
        mentions = {each for lineage in distinct for each in (lineage.target, *lineage.inputs)}
        mentions.update(table for one in distinct for origin in one.columns for table, _ in origin.sources)
        return Gathered(facts, follows - {name}, mentions - {name})

    def _follow(self, facts: DatasetFacts, own_names: list[str], follows: set[str]) -> None:
        """Fill in its own facts, and those of the tables that were renamed to it."""
        follows.update(own_names)
        found = {id(run): run for name in own_names for run in self._runs[id_of(name)]}
        declared = [d for name in own_names for d in self._declarations[id_of(name)]]
        frontier: list[Run | Declaration] = [*found.values(), *declared]
        targets = set(own_names)
        for _ in range(_RENAME_DEPTH):
            renames = [c for c in frontier if c.lineage.kind is Kind.RENAME and c.lineage.target in targets]
            targets = {old for rename in renames for old in rename.lineage.inputs} - set(own_names)
            if not targets:
                break
            self._load(map(id_of, targets))
            frontier = []
            for old in sorted(targets):
                follows.add(old)
                moves = [rename for rename in renames if old in rename.lineage.inputs]
                frontier += [run for run in self._runs_before(old, moves) if id(run) not in found]
                frontier += [d for d in self._declarations[id_of(old)] if not _leaves(d, old) and d not in declared]
            found |= {id(claim): claim for claim in frontier if isinstance(claim, Run)}
            declared += [claim for claim in frontier if isinstance(claim, Declaration)]
        facts.runs = sorted(found.values(), key=in_order)
        facts.declarations = declared

    def _runs_before(self, old: str, renames: list[Run | Declaration]) -> list[Run]:
        """The runs on the old name that wrote what was then renamed."""
        history = self._runs[id_of(old)]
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

    def _load(self, ids: Iterable[int]) -> None:
        wanted = set(ids)
        self._runs |= self._histories.whole(wanted - self._runs.keys(), self._rules.window)
        self._load_declarations(wanted - self._declarations.keys())

    def _load_declarations(self, ids: Collection[int]) -> None:
        query = select(*(column for column in declarations.c if column.name != "text"))
        found = list(rows.select_in(self._db, query, declarations.c.dataset_id, ids))
        known = lineages.load(self._db, {row.lineage_id for row in found})
        self._declarations |= {id: [] for id in ids}
        for row in sorted(found, key=lambda row: (row.valid_from, row.place, row.lineage_id)):
            if (source := self._sources.get(row.source_id)) and source.method is not Method.CATALOG:
                self._declarations[row.dataset_id].append(
                    Declaration(
                        source=source.name,
                        method=source.method,
                        lineage=known[row.lineage_id],
                        valid_from=row.valid_from,
                        retired_at=row.retired_at,
                        place=row.place,
                    )
                )

    @cached_property
    def _patterns(self) -> list[str]:
        declared = select(declarations.c.id).where(declarations.c.dataset_id == datasets.c.id).exists()
        names = sorted(self._db.scalars(select(datasets.c.name).where(datasets.c.shape == Shape.PATTERN, declared)))
        self._load_declarations([id_of(name) for name in names])
        return names

    def _listings(self, ids: Collection[int]) -> dict[int, InventoryEntry]:
        query = select(listings.c.dataset_id, listings.c.body, listings.c.gone_at)
        query = query.where(listings.c.source_id.in_(self._sources)).order_by(listings.c.source_id)
        found: dict[int, InventoryEntry] = {}
        for row in rows.select_in(self._db, query, listings.c.dataset_id, ids):
            listed = unpack(row.body, Listed)
            other = found.get(row.dataset_id)
            if other is None or (other.gone_at is not None and row.gone_at is None):
                other = found[row.dataset_id] = InventoryEntry(is_view=listed.is_view, gone_at=row.gone_at)
            found[row.dataset_id] = replace(
                other,
                partition_keys=other.partition_keys or listed.partition_keys,
                has_times=other.has_times or _has_times(listed),
                owner=other.owner or listed.owner,
            )
        return found

    def _listed_as_of(self, table: str) -> int | None:
        covering = self._listed_schemas.get(schema_of(table), ())
        return max((at for only, at in covering if not only or matches(table, only)), default=None)

    @cached_property
    def _listed_schemas(self) -> dict[str, list[tuple[tuple[str, ...], int]]]:
        found = defaultdict(list)
        for row in self._db.execute(select(schema.listed_schemas)):
            if source := self._sources.get(row.source_id):
                found[row.schema].append((source.tables, row.as_of))
        return found

    def _alias_targets(self, unlisted: Collection[Any]) -> dict[int, str]:
        """The table whose location holds each path, and the one listed table that each short name fits."""
        parents = {row.id: list(map(id_of, parents_of(row.name))) for row in unlisted if row.shape == Shape.PATH}
        query = select(locations.c.path_id, locations.c.at, datasets.c.name).join(
            datasets, datasets.c.id == locations.c.dataset_id
        )
        placed = rows.select_in(self._db, query, locations.c.path_id, {p for each in parents.values() for p in each})
        owner = {path: name for path, _, name in sorted(map(tuple, placed))}
        found = {id: next((owner[path] for path in each if path in owner), "") for id, each in parents.items()}

        query = select(listings.c.short_id, datasets.c.name).join(datasets, datasets.c.id == listings.c.dataset_id)
        fuller = defaultdict(set)
        short = [row.id for row in unlisted if row.shape == Shape.TABLE]
        for short_id, name in rows.select_in(self._db, query, listings.c.short_id, short):
            fuller[short_id].add(name)
        return found | {id: min(names) for id, names in fuller.items() if len(names) == 1}

    def _aliases_of(self, ids: Collection[int]) -> dict[int, list[str]]:
        found = defaultdict(list)
        for row in rows.select_in(self._db, select(results.c.same_as, results.c.name), results.c.same_as, ids):
            found[row.same_as].append(row.name)
        return found

    def _acceptances(self, ids: Collection[int]) -> dict[int, dict[tuple[str, str], int]]:
        found: dict[int, dict[tuple[str, str], int]] = defaultdict(dict)
        for row in rows.select_in(self._db, select(schema.acceptances), schema.acceptances.c.dataset_id, ids):
            found[row.dataset_id][row.kind, row.method] = row.until
        return found

    def _still_read(self, ids: Collection[int]) -> set[int]:
        """The run that read a name may since have been replaced by a better reading of its record."""
        mentioned = select(dependencies.c.dataset_id).where(
            dependencies.c.other_id == datasets.c.id, dependencies.c.kind == Dependency.MENTIONS
        )
        queried = select(runs.c.dataset_id).where(runs.c.dataset_id == datasets.c.id, runs.c.lineage_id.is_(None))
        query = select(datasets.c.id).where(mentioned.exists() | queried.exists())
        return {row.id for row in rows.select_in(self._db, query, datasets.c.id, ids)}

    def _tied_to(self, ids: Collection[int], kind: Dependency) -> dict[int, list[int]]:
        found = defaultdict(list)
        for row in rows.select_in(
            self._db, select(dependencies).where(dependencies.c.kind == kind), dependencies.c.other_id, ids
        ):
            found[row.other_id].append(row.dataset_id)
        return found

    def _links(self, names: Collection[str]) -> dict[str, Resolution]:
        """Of these names, and of those that they stand for or pass through to."""
        links: dict[str, Resolution] = {}
        query = select(results.c.name, results.c.link).where(results.c.link.is_not(None))
        while names:
            found = rows.select_in(self._db, query, results.c.dataset_id, map(id_of, names))
            new = {name: unpack(link, Resolution) for name, link in found}
            links |= new
            names = {name for link in new.values() for name in _names_in(link)} - links.keys()
        return links


def _names_in(link: Resolution) -> tuple[str, ...]:
    """The names in a link that may have links of their own. A view's tables are already expanded."""
    if link.same_as:
        return (link.same_as,)
    return () if link.is_view else link.behind or ()


def _leaves(claim: Run | Declaration, name: str) -> bool:
    kind = claim.lineage.kind
    return kind is Kind.DROP or (kind is Kind.RENAME and name in claim.lineage.inputs)


def _has_times(listed: Listed) -> bool:
    contents = listed.contents
    return any((contents.created_at, contents.changed_at, contents.written_at))
