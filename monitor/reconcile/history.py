"""Sorts one dataset's facts into what happened to it. Verdicts and gaps are worked out from this."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

from collectors.model.facts import WRITE_KINDS, Basis, Kind, Lineage, Method
from monitor.reconcile.amending import amended
from monitor.reconcile.facts import CLOCK_SKEW, DatasetFacts, Declaration, Now, Repeats, Rules, Run
from monitor.reconcile.identity import Identity
from monitor.reconcile.jobs import Job, jobs_of, stretched_window
from monitor.reconcile.matching import MatchedWrite, match, unexplained
from monitor.reconcile.rebuilds import Rebuilds
from monitor.reconcile.repeated_hour import placed


class RunHistory:
    def __init__(self, facts: DatasetFacts, rules: Rules, now: Now) -> None:
        self.facts = facts
        self.rules = rules
        self.now = now
        self.identity = Identity(facts)
        # Set once a judgement depends on the time of a catalog's snapshot.
        self.awaits_snapshot = False

        stored = [run for run in placed(facts.runs, rules, now) if now.reached(run.ended_at - CLOCK_SKEW)]
        runs = amended(stored, facts, rules, self.identity)
        self.is_amended = runs is not stored
        self.statements = [run for run in runs if run.method is not Method.INVENTORY]
        self.inventory_writes = [run for run in runs if run.method is Method.INVENTORY]
        self.rebuilds = Rebuilds(facts, self.statements)
        self.window = window_of(runs, facts.repeats, rules.window)
        self.window_start = now.at - self.window

        self.known_declarations = [d for d in facts.declarations if now.reached(d.valid_from)]
        standing = [d for d in self.known_declarations if self.stands(d)]
        self.declarations = [d for d in standing if not d.lineage.unparsed]
        self.unparsed = [d for d in standing if d.lineage.unparsed]
        self.declared_writes = _without_upkeep(d for d in self.declarations if d.lineage.kind in WRITE_KINDS)

        # Writes that only an inventory shows.
        self.unseen = unexplained(self.inventory_writes, self.statements)
        self.writes = [run for run in self.statements if run.lineage.kind in WRITE_KINDS]
        feeding = [run for run in self.writes if not is_upkeep(run.lineage)]
        if any(each and each[-1].ended_at > self.window_start for each in (feeding, self.unseen)):
            self.writes = feeding
        self.matched_writes = match(self.writes)
        self._matched_write_of = {id(run): matched for matched in self.matched_writes for run in matched.runs}
        self.recent = [o for o in (*self.matched_writes, *self.unseen) if self.in_window(o.ended_at)]
        self.recent.sort(key=lambda matched: matched.ended_at)

    def in_window(self, at: int) -> bool:
        return not self.now.reached(at + self.window)

    def repeats_in_window(self, method: Method) -> int:
        """How many more of the method's runs there are than `writes` holds."""
        count = 0
        for repeats in self.facts.repeats:
            if repeats.method is method:
                recent = repeats.ends[bisect_right(repeats.ends, self.window_start) :]
                count += len(recent) if recent and self.in_window(recent[0]) else 0
        return count

    def first_write_by(self, source: str) -> int | None:
        first = [next((run.ended_at for run in self.writes if run.source == source), None)]
        first += [repeats.ends[0] for repeats in self.facts.repeats if repeats.source == source]
        return min((at for at in first if at is not None), default=None)

    def stands(self, declaration: Declaration) -> bool:
        return declaration.retired_at is None or not self.now.reached(declaration.retired_at)

    def matched_write_of(self, run: Run) -> MatchedWrite:
        return self._matched_write_of[id(run)]

    def matched_writes_of(self, version: Sequence[Run]) -> list[MatchedWrite]:
        """Gives the matched writes.

        Before the window it gives only the last of each lineage, as the other records of earlier ones may not be
        loaded.
        """
        if len(version) == 1:
            return [self.matched_write_of(version[0])]
        last = {id(self.matched_write_of(run)) for run in {run.lineage_id: run for run in version}.values()}
        found = {id(matched): matched for matched in map(self.matched_write_of, version)}
        return [matched for key, matched in found.items() if key in last or self.in_window(matched.ended_at)]

    @cached_property
    def jobs(self) -> list[Job]:
        told = [run for run in self.writes if run.basis > Basis.WITNESS]
        return jobs_of(told, self.facts.repeats, self.window, self.window_start)

    @cached_property
    def live_jobs(self) -> list[Job]:
        return self.live_among(self.jobs)

    def live_among(self, jobs: list[Job]) -> list[Job]:
        """Gives the jobs whose latest version is current.

        A table's last job stays current while the table is in the window.
        """
        jobs = self.standing_among(jobs)
        live = [job for job in jobs if not self.now.reached(job.dead_at)]
        if live or not jobs:
            return live
        last = max(jobs, key=lambda job: job.last_at)
        return [last] if self.in_window(last.last_at) else []

    def standing_among(self, jobs: list[Job]) -> list[Job]:
        """Leaves out the jobs whose edges a later run has ended."""
        # A statement's fingerprint changes with each edit; a job's name does not, and so knows better.
        outrun = {
            id(self.matched_write_of(run))
            for job in jobs
            if job.is_named
            for version in job.versions[:-1]
            for run in version
        } - {id(self.matched_write_of(run)) for job in jobs if job.is_named for run in job.latest}
        jobs = [job for job in jobs if job.is_named or id(self.matched_write_of(job.latest[-1])) not in outrun]
        # While a table is being rebuilt, or once it is gone, its last lineage is all there is.
        return [job for job in jobs if not self.rebuilds.ended(job)] or jobs

    def is_hollow(self, run: Run) -> bool:
        """Whether a run without inputs should have had some. Executed SQL is taken at its word."""
        lineage = run.lineage
        if run.basis is Basis.EXECUTED or lineage.kind is Kind.LOAD:
            return False
        if lineage.inputs:
            # A MERGE takes its rows from somewhere other than its target.
            return lineage.inputs == (lineage.target,) and (lineage.inputs_lost or lineage.kind is Kind.MERGE)
        if run.lineage.inputs_lost or self._fed_since.get((run.source, run.job), run.ended_at) < run.ended_at:
            return True
        return bool(self.declared_writes) and all(self.identity.upstreams(d.lineage) for d in self.declared_writes)

    @cached_property
    def _fed_since(self) -> dict[tuple[str, int], int]:
        """Finds when each job first had inputs."""
        fed = {run.role: run.ended_at for run in reversed(self.writes) if run.lineage.inputs}
        firsts = [*fed.items(), *((each.role, each.ends[0]) for each in self.facts.repeats if each.role in fed)]
        found = {(source, job): at for (source, job, _), at in sorted(firsts, key=lambda first: -first[1])}
        # A job that began after the last one with inputs is that job under a new name.
        fed_until = {run.source: run.ended_at for run in self.writes if run.lineage.inputs}
        began = {(run.source, run.job): run.ended_at for run in reversed(self.writes)}
        for each in self.facts.repeats:
            began[each.source, each.job] = min(each.ends[0], began.get((each.source, each.job), each.ends[0]))
        return {job: fed_until[job[0]] for job, at in began.items() if fed_until.get(job[0], at) < at} | found

    def rank(self, run: Run) -> Basis:
        if self.is_hollow(run):
            return Basis.WITNESS
        if run.lineage.opaque:
            return min(run.basis, Basis.DECLARED)
        return min(run.basis, Basis.DECLARED) if run.lineage.inputs_lost else run.basis


def window_of(runs: Iterable[Run], repeats: Iterable[Repeats], window: int) -> int:
    times = [run.ended_at for run in runs if run.lineage.kind in WRITE_KINDS]
    for each in repeats:
        times += each.ends
    return stretched_window(sorted(times), window)


def is_upkeep(lineage: Lineage) -> bool:
    """A statement that only tidies a table says nothing of where its rows come from."""
    return lineage.kind in (Kind.UPDATE, Kind.DELETE) and set(lineage.inputs) <= {lineage.target}


def _without_upkeep(declarations: Iterable[Declaration]) -> list[Declaration]:
    return [declaration for declaration in declarations if not is_upkeep(declaration.lineage)]
