"""One dataset's facts, sorted into what happened to it: the ground on which verdicts and gaps stand."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from collectors.facts import WRITE_KINDS, Basis, Kind, Lineage, Method
from monitor.reconcile.facts import CLOCK_SKEW, Declaration, Facts, Now, Rules, Run
from monitor.reconcile.identity import Identity
from monitor.reconcile.jobs import Job, jobs_of, stretched_window
from monitor.reconcile.matching import Occasion, match, unexplained


class History:
    def __init__(self, facts: Facts, rules: Rules, now: Now) -> None:
        self.facts = facts
        self.rules = rules
        self.now = now
        self.identity = Identity(facts)
        # Set once a judgement depends on the time of a catalog's snapshot.
        self.awaits_snapshot = False

        runs = [run for run in facts.runs if now.reached(run.ended_at - CLOCK_SKEW)]
        self.statements = [run for run in runs if run.method is not Method.INVENTORY]
        self.inventory_writes = [run for run in runs if run.method is Method.INVENTORY]
        self.window = window_of(runs, rules.window)
        self.window_start = now.at - self.window

        self.known_declarations = [d for d in facts.declarations if now.reached(d.valid_from)]
        self.declarations = [d for d in self.known_declarations if self.stands(d)]
        self.declared_writes = _without_upkeep(d for d in self.declarations if d.lineage.kind in WRITE_KINDS)

        # Writes that only an inventory shows.
        self.unseen = unexplained(self.inventory_writes, self.statements)
        self.writes = [run for run in self.statements if run.lineage.kind in WRITE_KINDS]
        feeding = [run for run in self.writes if not _is_upkeep(run.lineage)]
        if any(each and each[-1].ended_at > self.window_start for each in (feeding, self.unseen)):
            self.writes = feeding
        self.occasions = match(self.writes)
        self._occasion_of = {id(run): occasion for occasion in self.occasions for run in occasion.runs}
        self.recent = [o for o in (*self.occasions, *self.unseen) if self.in_window(o.ended_at)]
        self.recent.sort(key=lambda occasion: occasion.ended_at)

    def in_window(self, at: int) -> bool:
        return not self.now.reached(at + self.window)

    def stands(self, declaration: Declaration) -> bool:
        return declaration.retired_at is None or not self.now.reached(declaration.retired_at)

    def occasion_of(self, run: Run) -> Occasion:
        return self._occasion_of[id(run)]

    def occasions_of(self, version: Iterable[Run]) -> list[Occasion]:
        return list({id(occasion): occasion for occasion in map(self.occasion_of, version)}.values())

    @cached_property
    def jobs(self) -> list[Job]:
        return jobs_of([run for run in self.writes if run.basis > Basis.WITNESS], self.window, self.window_start)

    @cached_property
    def live_jobs(self) -> list[Job]:
        return self.live_among(self.jobs)

    def live_among(self, jobs: list[Job]) -> list[Job]:
        """Those whose latest version is current. While a table is in the window, its last job stays so."""
        # A statement's fingerprint changes with each edit; a job's name does not, and so knows better.
        outrun = {
            id(self.occasion_of(run))
            for job in jobs
            if job.is_named
            for version in job.versions[:-1]
            for run in version
        } - {id(self.occasion_of(run)) for job in jobs if job.is_named for run in job.latest}
        jobs = [job for job in jobs if job.is_named or id(self.occasion_of(job.latest[-1])) not in outrun]
        live = [job for job in jobs if not self.now.reached(job.dead_at)]
        if live or not jobs:
            return live
        last = max(jobs, key=lambda job: job.last_at)
        return [last] if self.in_window(last.last_at) else []

    def is_hollow(self, run: Run) -> bool:
        """Whether a run without inputs should have had some. Executed SQL is taken at its word."""
        if run.lineage.inputs or run.basis is Basis.EXECUTED or run.lineage.kind is Kind.LOAD:
            return False
        if run.lineage.inputs_lost or self._fed_since.get((run.source, run.job), run.ended_at) < run.ended_at:
            return True
        return bool(self.declared_writes) and all(self.identity.upstreams(d.lineage) for d in self.declared_writes)

    @cached_property
    def _fed_since(self) -> dict[tuple[str, int], int]:
        """When each job first had inputs."""
        return {(run.source, run.job): run.ended_at for run in reversed(self.writes) if run.lineage.inputs}

    def rank(self, run: Run) -> Basis:
        if self.is_hollow(run):
            return Basis.WITNESS
        return min(run.basis, Basis.DECLARED) if run.lineage.inputs_lost else run.basis


def window_of(runs: Iterable[Run], window: int) -> int:
    return stretched_window([run.ended_at for run in runs if run.lineage.kind in WRITE_KINDS], window)


def _is_upkeep(lineage: Lineage) -> bool:
    """A statement that only tidies a table says nothing of where its rows come from."""
    return lineage.kind in (Kind.UPDATE, Kind.DELETE) and set(lineage.inputs) <= {lineage.target}


def _without_upkeep(declarations: Iterable[Declaration]) -> list[Declaration]:
    return [declaration for declaration in declarations if not _is_upkeep(declaration.lineage)]
