"""The reconciled graph, one step at a time: as it is stored now, or as it is judged to have been at a past time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import literal, select

from collectors.model.facts import FEEDING_KINDS, Column, Kind, Lineage, Method
from monitor.queries.view import View
from monitor.reconcile.declared import with_patterns_resolved
from monitor.reconcile.facts import PLAIN, DatasetFacts, Now, Resolution
from monitor.reconcile.history import RunHistory
from monitor.reconcile.judge import assess
from monitor.reconcile.results import Absence, Assessment, GapKind, Verdict
from monitor.store import rows
from monitor.store.codec import decompress, unpack
from monitor.store.datasets import Dependency, id_of
from monitor.store.facts import FactReader
from monitor.store.histories import in_batches
from monitor.store.schema import datasets, dependencies, results, runs
from monitor.store.sources import expired_until

_BATCH = 400
_MOST_KEPT = 5000
_TOLD_BY_VERSIONS = (GapKind.NO_LINEAGE, GapKind.DYNAMIC_SQL, GapKind.MISSING_COLUMNS)


class Judgement(NamedTuple):
    report: Assessment
    link: Resolution = PLAIN

    @property
    def is_other_name(self) -> bool:
        return self.report.absence in (Absence.ALIAS, Absence.RENAMED)

    @property
    def is_affected(self) -> bool:
        """A change upstream cannot break a table that is gone, or that lives only inside a job."""
        return not self.is_other_name and self.report.absence not in (Absence.DROPPED, Absence.SCRATCH)


class ColumnClaims(NamedTuple):
    """Which methods say what of a table's columns. Column names are in lower case."""

    # The key is the source column and this table's column.
    direct: dict[tuple[Column, str], set[Method]]
    # The key is the source column that joins, filters or groups the table's rows.
    indirect: dict[Column, set[Method]]


class Graph:
    """Serves one view, and keeps what it has read. `at` is a past time, or None for the stored results."""

    def __init__(self, view: View, at: int | None = None) -> None:
        self.view = view
        self.at = view.now if at is None else at
        self.is_past = at is not None
        self._judged: dict[str, Judgement] = {}
        self._links_then: dict[str, Resolution] = {}
        self._claims: dict[str, ColumnClaims] = {}

    def __getitem__(self, name: str) -> Judgement:
        if name not in self._judged:
            self.load([name])
        return self._judged[name]

    def load(self, names: Iterable[str]) -> None:
        """Read these together, which is quicker than one by one."""
        wanted = set(names) - self._judged.keys()
        self._judged |= dict.fromkeys(wanted, Judgement(Assessment()))
        self._judged.update(self._read(wanted))

    def everything(self, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, Judgement]]:
        """In order of name, and without keeping them or much of what is read meanwhile."""
        known = sorted(filter(is_wanted, self.view.db.scalars(select(results.c.name))))
        for names in rows.batched(known, _BATCH):
            if len(self._judged) > _MOST_KEPT:
                self._judged.clear()
            yield from sorted(self._read(names))

    def possible_readers(self, names: Collection[str], *, by_column: bool = False) -> dict[str, set[str]]:
        """For each name, the datasets that may be fed by it. Their judgements, which tell, are loaded."""
        kinds = (Dependency.UPSTREAM, Dependency.MENTIONS) if self.is_past or by_column else (Dependency.UPSTREAM,)
        query = select(dependencies.c.other_id, results.c.name).join(
            results, results.c.dataset_id == dependencies.c.dataset_id
        )
        by_id = {id_of(name): name for name in names}
        found: dict[str, set[str]] = {name: set() for name in names}
        for id, reader in rows.select_in(
            self.view.db, query.where(dependencies.c.kind.in_(kinds)), dependencies.c.other_id, by_id
        ):
            found[by_id[id]].add(reader)
        self.load(reader for readers in found.values() for reader in readers)
        return {name: {one for one in readers if self[one].is_affected} for name, readers in found.items()}

    def vouching(self, upstream: str, report: Assessment) -> tuple[Method, ...]:
        """The methods whose own account of a table has this upstream, or all the tables behind it."""
        found = tuple(
            method
            for method, account in report.methods.items()
            if upstream in account.upstreams or self._expanded([upstream]) <= self._expanded(account.upstreams)
        )
        return found or ((Method.INVENTORY,) if report.is_view else ())

    def _expanded(self, names: Collection[str]) -> set[str]:
        self.load(names)
        return {base for name in names for base in self[name].link.behind or (name,)}

    def column_claims(self, names: Collection[str]) -> dict[str, ColumnClaims]:
        """Results keep only the reconciled columns, so each method's own come from the facts."""
        wanted = set(names) - self._claims.keys()
        self._claims |= dict.fromkeys(wanted, ColumnClaims({}, {}))
        for facts in self._facts(wanted):
            history = RunHistory(with_patterns_resolved(facts, self.at)[0], self.view.rules, Now(self.at))
            self._claims[facts.name] = _column_claims(history)
        return {name: self._claims[name] for name in names}

    def _read(self, names: Collection[str]) -> Iterator[tuple[str, Judgement]]:
        query, unread = select(results.c.name, results.c.report, results.c.link), set(names)
        if self.is_past:
            # A result holds from its judgement until it falls due, so a table that has rested since needs no other.
            holds = datasets.c.due_at.is_(None) | (datasets.c.due_at > self.at)
            query = query.join(datasets, datasets.c.id == results.c.dataset_id)
            query = query.where(results.c.judged_at <= self.at, holds, literal(not self._lacks_runs))
        for name, report, link in rows.select_in(self.view.db, query, results.c.dataset_id, map(id_of, names)):
            unread.discard(name)
            yield name, Judgement(decompress(report, Assessment), unpack(link, Resolution) if link else PLAIN)
        for facts in self._facts(unread if self.is_past else ()):
            report, link = assess(facts, self.view.rules, self.at)
            yield facts.name, Judgement(_without_gaps_of_runs(report) if self._lacks_runs else report, link)

    def _facts(self, names: Collection[str]) -> Iterator[DatasetFacts]:
        by_id = {id_of(name): name for name in names}
        loaded = runs.c.ended_at >= self.at - self.view.config.window
        for ids in (ids for some in rows.batched(by_id, _BATCH) for ids in in_batches(self.view.db, some, loaded)):
            batch = self._gather([by_id[id] for id in ids])
            if self.is_past and batch:
                links = self._as_they_were(batch[0].links)
                batch = [replace(facts, links=links) for facts in batch]
            yield from batch

    def _gather(self, names: Collection[str]) -> list[DatasetFacts]:
        due = list(rows.select_in(self.view.db, select(datasets), datasets.c.id, map(id_of, names)))
        reader = FactReader(self.view.db, self.view.rules, self.view.source_ids, self.at)
        return [_before_later_drop(one.facts, self.at) for one in reader.gather(due)] if due else []

    def _as_they_were(self, names: Collection[str]) -> dict[str, Resolution]:
        """Stored links are today's, but a view may have been edited since, or a table renamed."""
        for facts in self._gather(set(names) - self._links_then.keys()):
            self._links_then[facts.name] = assess(facts, self.view.rules, self.at)[1]
        return self._links_then

    @cached_property
    def _lacks_runs(self) -> bool:
        return self.at + 1 - self.view.config.window < expired_until(self.view.db)


def _without_gaps_of_runs(report: Assessment) -> Assessment:
    """Versions do not tell which source saw which run."""
    report = replace(report, gaps=tuple(gap for gap in report.gaps if gap.kind in _TOLD_BY_VERSIONS))
    is_mended = report.verdict is Verdict.PARTIAL and not report.open_gaps
    return replace(report, verdict=Verdict.COVERED) if is_mended else report


def _before_later_drop(facts: DatasetFacts, at: int) -> DatasetFacts:
    """That a later inventory lacks a table does not show that it was gone while it was still being used."""
    if facts.listing is None and (facts.listed_as_of or 0) > at and facts.runs and facts.runs[-1].ended_at > at:
        return replace(facts, listed_as_of=None)
    return facts


def _column_claims(history: RunHistory) -> ColumnClaims:
    claims = ColumnClaims(defaultdict(set), defaultdict(set))
    for method, lineage in _current_statements(history):
        for origin in map(history.identity.origin, lineage.columns):
            for table, column in origin.sources:
                claims.direct[(table, column.lower()), origin.column.lower()].add(method)
        for table, column in lineage.indirect:
            claims.indirect[history.identity.resolve(table), column.lower()].add(method)
    return claims


def _current_statements(history: RunHistory) -> Iterator[tuple[Method, Lineage]]:
    yield from ((d.method, d.lineage) for d in history.declarations if d.lineage.kind in FEEDING_KINDS)
    yield from {run.method: run.lineage for run in history.statements if run.lineage.kind is Kind.VIEW}.items()
    for method in (Method.HOOK, Method.LOG):
        for job in history.live_among([job for job in history.jobs if job.method is method]):
            yield from ((method, run.lineage) for run in job.latest)
