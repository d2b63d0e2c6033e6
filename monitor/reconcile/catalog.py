"""Whether what was collected has reached the catalog that people read."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from collectors.model.facts import Basis, Kind, Lineage, Method
from collectors.model.names import is_path, is_pattern
from monitor.model.naming import matches, schema_of, split_warehouse, without_date
from monitor.model.words import listed, moment
from monitor.reconcile.expectation import covering
from monitor.reconcile.facts import CLOCK_SKEW, CatalogEntry, Declaration, Run
from monitor.reconcile.history import RunHistory
from monitor.reconcile.matching import MatchedWrite
from monitor.reconcile.results import Assessment, Evidence, Gap, GapKind

_LACKING = (
    "Check that this job's events or ingestion reach the catalog. If it has these tables under other names, "
    "set the source's `warehouses` or `default_catalog`."
)
_DEAD = "Remove the dead edge, or the job that no longer runs, from the catalog."


def catalog_gap(history: RunHistory, report: Assessment, defined_at: int | None = None) -> Iterator[Gap]:
    """Gives one gap for all catalogs. For a view, `defined_at` is when it got its present definition."""
    expected = {source.name for source in covering(history.rules, history.facts.name, Method.CATALOG)}
    details, fixes, evidence, drifted = [], set(), [], []
    for catalog in history.facts.catalogs:
        if catalog.source not in expected or not history.now.reached(catalog.as_of - CLOCK_SKEW):
            continue
        drift = _Drift(history, report, catalog, defined_at)
        lacking, dead = drift.lacking(), drift.dead()
        found = (("lacked the", lacking), ("still showed the dead", dead))
        if faults := [f"{fault} edge{'s' * (len(names) > 1)} from {listed(names)}" for fault, names in found if names]:
            details.append(f"at {moment(catalog.as_of)}, {catalog.source} {', and '.join(faults)}")
            drifted.append(catalog.source)
            fixes |= {fix for fix, names in ((_LACKING, lacking), (_DEAD, dead)) if names}
            evidence += sorted(
                {Evidence(catalog.source, place=c.place) for c in catalog.claims}, key=lambda e: e.place
            )[:3]
    if details:
        evidence += [Evidence(run.source, run.ended_at) for run in history.writes[-1:]]
        yield Gap(
            kind=GapKind.CATALOG_DRIFT,
            method=Method.CATALOG,
            detail="; ".join(details),
            fix=" ".join(sorted(fixes)),
            shares=f"catalog {listed(drifted)}",
            evidence=tuple(evidence),
        )


def _key(name: str) -> str:
    """Catalogs fold case, and dated tables are one family."""
    return without_date(name).lower()


class _Drift:
    """Compares one table with one catalog's last whole snapshot."""

    def __init__(self, history: RunHistory, report: Assessment, catalog: CatalogEntry, defined_at: int | None) -> None:
        self._history = history
        self._identity = history.identity
        self._report = report
        self._catalog = catalog
        self._defined_at = defined_at
        self._source = history.rules.sources[catalog.source]
        self._ours = self._keys(report.upstreams)

    def lacking(self) -> list[str]:
        claims = self._catalog.claims
        if self._report.is_view and not claims and Kind.VIEW not in self._source.capability.kinds:
            return []
        lineages = list(self._through(claims))
        named = {name for lineage in lineages for name in self._identity.upstreams(lineage)}
        theirs = self._keys(named)
        # One side may name a view, and the other the tables behind it.
        is_unclear = theirs and self._has_blind_view(named ^ set(self._report.upstreams))
        if is_unclear or any(lineage.inputs_lost for lineage in lineages):
            return []
        lacking = []
        for name in self._report.upstreams:
            missing = {_key(base) for base in self._identity.expanded([name]) if self._is_in_reach(base)} - theirs
            if any(self._has_settled(self._collected_since(key)) for key in missing):
                lacking.append(name)
        return lacking

    def dead(self) -> list[str]:
        if self._has_blind_view(self._report.upstreams):
            return []
        # Where the methods disagree, that is a gap of its own.
        alive = self._ours | self._keys(name for one in self._report.methods.values() for name in one.upstreams)
        dead = set()
        for claim in self._catalog.claims:
            for name in () if claim.lineage.inputs_shared else self._identity.upstreams(claim.lineage):
                if _key(name) in alive or self._has_blind_view([name]) or self._leads_to(name, alive):
                    continue
                bases = [base for base in self._identity.expanded([name]) if self._is_in_reach(base)]
                ends = (self._dead_since(base, claim.valid_from) for base in bases if _key(base) not in alive)
                if any(end is not None and self._has_settled(end) for end in ends):
                    dead.add(name)
        return sorted(dead)

    def _has_settled(self, since: int) -> bool:
        self._history.awaits_snapshot = True
        return since + self._source.settle <= self._catalog.as_of

    def _keys(self, names: Iterable[str]) -> set[str]:
        return set(map(_key, self._identity.expanded(names)))

    def _has_blind_view(self, names: Iterable[str]) -> bool:
        """Whether one is a view whose tables are unknown."""
        return any(link.is_view and link.behind is None for link in map(self._identity.link, names))

    def _is_in_reach(self, name: str) -> bool:
        """Whether the catalog can be expected to know this upstream, and by this name."""
        if is_path(name) or is_pattern(name) or matches(name, self._history.rules.exclude):
            return False
        return split_warehouse(name)[0] in self._source.warehouses

    def _through(self, claims: Sequence[Declaration]) -> Iterator[Lineage]:
        """Gives these tables' lineages, and those of the names on the way that are no tables to linemon, such as
        temporary ones.
        """
        waiting, beyond = list(claims), dict(self._catalog.beyond)
        while waiting:
            lineage = waiting.pop().lineage
            yield lineage
            for name in lineage.inputs:
                if not self._identity.link(name).same_as:
                    waiting += beyond.pop(name, ())

    def _leads_to(self, name: str, keys: set[str]) -> bool:
        lineages = self._through(self._catalog.beyond.get(name, ()))
        return any(not keys.isdisjoint(self._keys(self._identity.upstreams(lineage))) for lineage in lineages)

    def _reads(self, claim: Run | Declaration, key: str) -> bool:
        return key in self._keys(self._identity.upstreams(claim.lineage))

    @cached_property
    def _views_changed_at(self) -> int:
        """A view's new definition changes what earlier runs seem to have read."""
        shown = (name for claim in self._catalog.claims for name in self._identity.upstreams(claim.lineage))
        return max((self._identity.link(name).since for name in (*self._report.upstreams, *shown)), default=0)

    def _collected_since(self, key: str) -> int:
        """Gives the time since which the edge has been there without a break."""
        if self._defined_at is not None:
            return max(self._defined_at, self._views_changed_at)
        history = self._history
        starts = []
        for job in history.live_jobs:
            for version in reversed(job.versions):
                if any(self._reads(run, key) for run in version):
                    starts.append(version[-1].ended_at)
                elif not all(map(history.is_hollow, version)):
                    break
        if not starts:
            # Only the repository names it, and the catalog may hear of it only from a run.
            since = min((d.valid_from for d in history.declared_writes if self._reads(d, key)), default=history.now.at)
            runs = (one.ended_at for one in history.recent if one.ended_at >= since)
            starts.append(next(runs, history.now.at) if history.recent else since)
        return max(min(starts), self._views_changed_at)

    def _dead_since(self, name: str, shown_from: int) -> int | None:
        """Gives when the edge ended, or None if it may live on in a job that is not collected or has yet to run."""
        history, key = self._history, _key(name)
        retired = [d.retired_at for d in history.known_declarations if d.retired_at and self._reads(d, key)]
        ran = [run.ended_at for run in history.statements if self._reads(run, key)]
        if not (ran or retired or self._is_familiar(name)):
            return None
        last = max(shown_from, self._views_changed_at, *(ran or retired))
        if self._defined_at is not None:
            return max(last, self._defined_at)
        if history.rules.only_static:
            return last if retired else None
        least = Basis.DECLARED if ran else Basis.HOOK
        later = [one for one in (*history.matched_writes, *history.unseen) if one.ended_at > last]
        telling = [one.ended_at for one in later if self._tells_all(one, least)]
        if not telling or any(history.in_window(one.ended_at) and not self._tells_all(one, least) for one in later):
            return None
        # If no run was seen to read it, a job that does must first have had its turn.
        return min(telling) + (0 if ran else history.window)

    def _is_familiar(self, name: str) -> bool:
        """A name from a schema that no source knows is likelier another system's table than a dead edge."""
        schemas = {schema_of(one).lower() for one in (self._history.facts.name, *self._ours)}
        schema = schema_of(name)
        if name not in self._catalog.beyond or schema in schemas:
            return True
        return any(schema in source.schemas for source in self._history.rules.sources.values())

    def _tells_all(self, matched: MatchedWrite, least: Basis) -> bool:
        sources = self._history.rules.sources
        return any(
            self._history.rank(run) >= least and sources[run.source].capability.join_only_inputs for run in matched.runs
        )
