"""Gathers all that is known of the datasets that are due."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, reduce
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, select

from collectors.model.facts import WRITE_KINDS, Method
from collectors.model.names import fits
from monitor.model.naming import (
    Shape,
    is_wildcard_table,
    matches,
    schema_of,
    shape_of,
    table_of_branch,
    without_date,
)
from monitor.reconcile.facts import CLOCK_SKEW, PLAIN, DatasetFacts, Declaration, InventoryEntry, Resolution, Rules, Run
from monitor.store import catalogs, columns, rows, schema, streams
from monitor.store.claims import ClaimReader
from monitor.store.codec import unpack
from monitor.store.datasets import Dependency, id_of, named_like
from monitor.store.listed_writes import Listed
from monitor.store.schema import datasets, declarations, dependencies, listings, results, runs


class Gathered(NamedTuple):
    facts: DatasetFacts
    # The names whose facts it took over, and those that its facts name.
    follows: set[str]
    mentions: set[str]
    # Its facts depend on what happens to these too.
    rests_on: set[str]


class FactReader:
    """Serves one read transaction, and keeps what it has read."""

    def __init__(self, db: Connection, rules: Rules, source_ids: Mapping[str, int], now: int) -> None:
        self._db = db
        self._rules = rules
        self._sources = {source_ids[name]: source for name, source in rules.sources.items()}
        self._claims = ClaimReader(db, rules, source_ids, now)
        self._links: dict[str, Resolution] = {}
        self._looked_up: set[str] = set()

    def gather(self, due: Collection[Any], *, abridge: bool = False) -> list[Gathered]:
        """`due` are rows of `datasets`. With `abridge`, compacted histories stand in for the runs that they hold."""
        claims, names = self._claims, [row.name for row in due]
        claims.namesakes.load(map(claims.namesakes.stored_name, names))
        chains = claims.aliases.chains(names)
        tables = [row for row in due if row.name not in chains]
        aliases = self._aliases_of([row.id for row in tables])
        other_names = [name for each in aliases.values() for name in each]
        alone = [row for row in tables if row.id not in aliases and not claims.namesakes.others_of(row.name)]
        abridged = claims.abridged(alone) if abridge else {}
        claims.load([*(row.name for row in tables if row.name not in abridged), *other_names])
        gathered = [
            Gathered(DatasetFacts(name=name, alias_of=chain[-1]), set(), set(chain), set())
            for name, chain in chains.items()
        ]
        for row, facts in zip(tables, self._described(tables, aliases), strict=True):
            follows: set[str] = set()
            if row.name in abridged:
                (facts.runs, facts.repeats), facts.declarations = abridged[row.name], claims.declarations[row.name]
            else:
                follows = claims.fill(facts, aliases.get(row.id, []))
            self._tell_from_namesakes(facts)
            self._add_patterns(facts)
            facts.tasks = self._tasks_during(facts)
            # A name that looks like a branch is one as soon as its table is known.
            gathered.append(Gathered(facts, follows - {row.name}, _mentions(facts), {table_of_branch(row.name)} - {""}))
        self._add_catalogs(gathered)
        self._load_links({name for one in gathered for name in one.mentions})
        for one in gathered:
            self._pass_through_scratch(one)
            one.facts.links = self._links
            for link in filter(None, map(self._links.get, tuple(one.mentions))):
                one.mentions.update(_names_in(link))
        by_name = {one.facts.name: one for one in gathered}
        return [by_name[name] for name in names]

    def _described(self, tables: Collection[Any], aliases: Mapping[int, list[str]]) -> Iterator[DatasetFacts]:
        """Gives the facts other than runs and declarations. What is known of an alias holds for its table."""
        parts = self._claims.aliases.parts_among([name for each in aliases.values() for name in each])
        ids = {row.id: [row.id, *(id_of(n) for n in aliases.get(row.id, ()) if n not in parts)] for row in tables}
        every = {id for each in ids.values() for id in each}
        listed, accepted = self._listings(every), self._acceptances(every)
        known_columns = columns.believed(self._db, every)
        declared_inputs = {
            id
            for kind in (Dependency.UPSTREAM, Dependency.READS)
            if self._rules.only_static
            for id in self._tied_to(ids, kind)
        }
        still_read = self._still_read([row.id for row in tables if row.id not in listed])
        known_streams = streams.load(self._db, ids)
        names = {id: source.name for id, source in self._sources.items()}
        open_runs = streams.open_runs_on(self._db, every, names)
        for row in tables:
            own = ids[row.id]
            # A metastore has only stand-ins for the columns of a table that keeps them in its own log.
            described = sorted(own, key=lambda id: not (id in listed and listed[id].has_commits))
            yield DatasetFacts(
                name=row.name,
                listing=reduce(_joined, (listed[id] for id in own if id in listed), None),
                listed_as_of=self._listed_as_of(row.name),
                columns=next((known_columns[id] for id in described if id in known_columns), ()),
                was_read=row.id in still_read,
                streams=known_streams[row.id],
                open_runs=[run for id in own for run in open_runs[id]],
                is_declared_input=row.id in declared_inputs,
                accepted={gap: until for id in reversed(own) for gap, until in accepted.get(id, {}).items()},
            )

    def _tell_from_namesakes(self, facts: DatasetFacts) -> None:
        namesakes = self._claims.namesakes
        facts.namesakes = namesakes.others_of(facts.name)
        if facts.namesakes or namesakes.stored_name(facts.name) != facts.name:
            facts.is_rewritten = True
            # The stored columns may be those of any of the namesakes.
            if facts.listing is None:
                own = [run.lineage.schema for run in facts.runs if run.lineage.schema]
                declared = [d.lineage.schema for d in facts.declarations if d.lineage.schema]
                facts.columns = next(reversed(declared + own), ())

    def _tasks_during(self, facts: DatasetFacts) -> list[tuple[str, str]]:
        last = next(
            (run for run in reversed(facts.runs) if run.method is Method.LOG and run.lineage.kind in WRITE_KINDS), None
        )
        if last is None or not self._has_tasks:
            return []
        if any(run.method is Method.HOOK and run.ended_at >= last.ended_at - CLOCK_SKEW for run in facts.runs):
            return []
        running = streams.tasks_at(self._db, last.ended_at)
        return [(self._sources[id].name, job) for id, job in running if id in self._sources]

    @cached_property
    def _has_tasks(self) -> bool:
        return streams.has_tasks(self._db)

    def _pass_through_scratch(self, one: Gathered) -> None:
        facts, waiting = one.facts, one.mentions
        scratch: dict[str, str] = {}
        while found := {name: own for name in waiting - scratch.keys() if (own := self._scratch_table(name))}:
            scratch |= found
            waiting = self._claims.read_by({*found, *found.values()}) - {facts.name}
            self._load_links(waiting)
        if scratch:
            facts.runs = [self._claims.pass_through(run, scratch) for run in facts.runs]
            facts.declarations = [self._claims.pass_through(d, scratch) for d in facts.declarations]
            facts.is_rewritten = True
            one.rests_on.update(map(self._claims.namesakes.stored_name, (*scratch, *scratch.values())))
            one.mentions.update(_mentions(facts), scratch)

    def _scratch_table(self, name: str) -> str:
        """Gives the scratch table that a name is, or is an alias of."""
        link = self._links.get(name, PLAIN)
        return name if link.is_scratch else link.same_as if self._links.get(link.same_as, PLAIN).is_scratch else ""

    def _add_catalogs(self, gathered: list[Gathered]) -> None:
        if all(source.method is not Method.CATALOG for source in self._sources.values()):
            return
        # A catalog may have folded a name's case, or keep a family of dated tables as one.
        names = {
            facts.name: {facts.name, facts.name.lower(), without_date(facts.name), *follows}
            for facts, follows, _, _ in gathered
        }
        shown = catalogs.shown(self._db, self._sources, names)
        for facts, _, mentions, _ in gathered:
            if not facts.alias_of:
                facts.catalogs = shown[facts.name]
                claims = (c for one in facts.catalogs for each in (one.claims, *one.beyond.values()) for c in each)
                mentions |= {facts.name.lower(), without_date(facts.name)}
                mentions |= {name for claim in claims for name in claim.lineage.inputs}
                mentions.discard(facts.name)

    def _add_patterns(self, facts: DatasetFacts) -> None:
        name = facts.name
        if shape_of(name) is Shape.PATTERN:
            fitting = self._tied_to([id_of(name)], Dependency.FITS).get(id_of(name), [])
            query = select(results.c.link).where(results.c.link.is_not(None))
            links = (
                unpack(row.link, Resolution) for row in rows.select_in(self._db, query, results.c.dataset_id, fitting)
            )
            facts.fitted = frozenset(statement for link in links for statement in link.fits)
            if is_wildcard_table(name):
                query = select(datasets.c.name).join(results, results.c.dataset_id == datasets.c.id)
                query = query.where(named_like(Shape.TABLE, name), results.c.verdict.is_not(None))
                facts.shards = tuple(sorted(self._db.scalars(query)))
        elif facts.runs:
            patterns = [pattern for pattern in self._patterns if fits(name, pattern)]
            facts.pattern_declarations = [d for pattern in patterns for d in self._claims.declarations[pattern]]

    @cached_property
    def _patterns(self) -> list[str]:
        declared = select(declarations.c.id).where(declarations.c.dataset_id == datasets.c.id).exists()
        names = sorted(self._db.scalars(select(datasets.c.name).where(datasets.c.shape == Shape.PATTERN, declared)))
        self._claims.load_declarations(names)
        return names

    def _listings(self, ids: Collection[int]) -> dict[int, InventoryEntry]:
        query = select(listings.c.dataset_id, listings.c.source_id, listings.c.body, listings.c.gone_at)
        query = query.where(listings.c.source_id.in_(self._sources)).order_by(listings.c.source_id)
        found: dict[int, InventoryEntry] = {}
        for row in rows.select_in(self._db, query, listings.c.dataset_id, ids):
            listed = unpack(row.body, Listed)
            entry = InventoryEntry(
                is_view=listed.is_view,
                partition_keys=listed.partition_keys,
                has_times=_has_times(listed),
                owner=listed.owner,
                gone_at=row.gone_at,
                created_at=listed.contents.created_at,
                has_commits=listed.has_commits,
                counted_since=self._sources[row.source_id].since if listed.contents.counters else None,
            )
            found[row.dataset_id] = _joined(found.get(row.dataset_id), entry)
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
        query = select(datasets.c.id).where(datasets.c.was_read, mentioned.exists() | queried.exists())
        return {row.id for row in rows.select_in(self._db, query, datasets.c.id, ids)}

    def _tied_to(self, ids: Collection[int], kind: Dependency) -> dict[int, list[int]]:
        found = defaultdict(list)
        for row in rows.select_in(
            self._db, select(dependencies).where(dependencies.c.kind == kind), dependencies.c.other_id, ids
        ):
            found[row.other_id].append(row.dataset_id)
        return found

    def _load_links(self, names: set[str]) -> None:
        """Reads what these names resolve to, and so on for the names that they stand for or pass through to."""
        query = select(results.c.name, results.c.link).where(results.c.link.is_not(None))
        while names := names - self._looked_up:
            self._looked_up |= names
            found = rows.select_in(self._db, query, results.c.dataset_id, map(id_of, names))
            new = {name: unpack(link, Resolution) for name, link in found}
            self._links |= new
            names = {name for link in new.values() for name in _names_in(link)}


def _mentions(facts: DatasetFacts) -> set[str]:
    claims: tuple[Run | Declaration, ...] = (*facts.runs, *facts.declarations, *facts.pattern_declarations)
    distinct = {id(claim.lineage): claim.lineage for claim in claims}.values()
    mentions = {each for lineage in distinct for each in (lineage.target, *lineage.inputs)}
    mentions |= {table for one in distinct for origin in one.columns for table, _ in origin.sources}
    return mentions - {facts.name}


def _names_in(link: Resolution) -> tuple[str, ...]:
    """The names in a link that may have links of their own. A view's tables are already expanded."""
    if link.same_as:
        return (link.same_as,)
    return () if link.is_view else link.behind or ()


def _has_times(listed: Listed) -> bool:
    contents = listed.contents
    return any((listed.has_commits, contents.created_at, contents.changed_at, contents.written_at))


def _joined(first: InventoryEntry | None, other: InventoryEntry) -> InventoryEntry:
    """The first inventory that still has a table says what it is, and the others fill in what that lacks."""
    if first is None or (first.gone_at is not None and other.gone_at is None):
        return other
    return replace(
        first,
        partition_keys=first.partition_keys or other.partition_keys,
        has_times=first.has_times or other.has_times,
        owner=first.owner or other.owner,
        has_commits=first.has_commits or other.has_commits,
    )
